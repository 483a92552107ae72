"""A few of a lane's reads, to see whether they are those of one sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Longs
from catch_ml.core.letters import MAX_LENGTH
from catch_ml.core.qualities import PHRED_OFFSET
from catch_ml.formats.fastq import LENGTH, Batch
from catch_ml.formats.headers import flow_cell_run_of
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.reads import Reads, decoded
from catch_ml.preparation.trimming import take

GLANCE = 1 << 16  # bytes: a hundred short reads, which show whether there is anything to look into
CLOSE_LOOK = 1 << 20  # in 1,700 reads, each of 384 barcodes comes several times
_MOST_WAITING = 8  # batches: those of a shallow lane are decoded only if there is a doubt


class Drawn(NamedTuple):
    """An empty lane has no `mates`."""

    headers: list[str]
    mates: list[Reads]

    def only(self, rows: Longs) -> Drawn:
        return Drawn([self.headers[row] for row in rows], [take(mate, rows) for mate in self.mates])

    def by_run(self) -> list[Drawn]:
        """A sample that was sequenced twice may have another barcode in each run."""
        runs, names = pd.factorize(np.array(list(map(flow_cell_run_of, self.headers)), object))
        return [self.only(np.flatnonzero(runs == run)) for run in range(len(names))]


class Spread:
    """Up to `most` reads from all over a lane, as the samples of a pool may follow one another."""

    def __init__(self, lane: Lane, most: int, noisy: bool) -> None:
        self._lane, self._most, self._noisy = lane, most, noisy
        self._waiting: list[Sequence[Batch]] = []
        self._parts: list[Drawn] = []
        self._step, self._seen = 1, 0

    def add(self, batches: Sequence[Batch]) -> None:
        self._waiting.append(batches)
        if len(self._waiting) > _MOST_WAITING:
            self._draw()

    def probe(self) -> Drawn:
        self._draw()
        return _joined(self._parts)

    def _draw(self) -> None:
        while self._seen + sum(batches[0].records for batches in self._waiting) > self._step * self._most:
            self._parts, self._step = [_halved(_joined(self._parts))] if self._parts else [], 2 * self._step
        for batches in self._waiting:
            rows = slice(-self._seen % self._step, None, self._step)
            self._parts.append(_probe(self._lane, [batch.part(rows) for batch in batches], self._noisy))
            self._seen += batches[0].records
        self._waiting = []


def first_reads(lane: Lane, block: int, noisy: bool = False) -> Drawn:
    return _probe(lane, list(next(lane.batches(block), [])), noisy)


def _probe(lane: Lane, batches: list[Batch], noisy: bool) -> Drawn:
    if noisy:  # a real run holds a few reads past the limit
        batches = [Batch(it.text, it.places[it.places[:, LENGTH] <= MAX_LENGTH]) for it in batches]
    mates = [decoded(batch, PHRED_OFFSET, file) for batch, file in zip(batches, lane.files, strict=False)]
    return Drawn(batches[0].headers() if batches else [], mates)


def _joined(parts: list[Drawn]) -> Drawn:
    mates = zip(*(part.mates for part in parts), strict=True)
    headers = [header for part in parts for header in part.headers]
    return Drawn(headers, [Reads.joined(list(mate)) for mate in mates])


def _halved(probe: Drawn) -> Drawn:
    return probe.only(np.arange(0, len(probe.headers), 2))
