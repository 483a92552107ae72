"""A few of a lane's reads, to see whether they are those of one sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catch_ml.core.qualities import PHRED_OFFSET
from catch_ml.formats.fastq import Batch
from catch_ml.preparation.barcodes import MOST_TAGS
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.reads import Reads, decoded, within_limit
from catch_ml.preparation.trimming import take

GLANCE = 1 << 16  # bytes: a hundred short reads, which show whether there is anything to look into
CLOSE_LOOK = 1 << 20  # in 1,700 reads, each of 384 barcodes comes several times


class Probe(NamedTuple):
    """An empty lane has no `mates`."""

    headers: list[str]
    mates: list[Reads]

    def every(self, step: int) -> Probe:
        mates = [take(mate, np.arange(0, len(mate.lengths), step)) for mate in self.mates]
        return Probe(self.headers[::step], mates)


class Spread:
    """Reads from all over a lane, as the samples of a pool may follow one another."""

    def __init__(self, lane: Lane, noisy: bool) -> None:
        self._lane, self._noisy = lane, noisy
        self._parts: list[Probe] = []
        self._step, self._seen = 1, 0

    def add(self, batches: Sequence[Batch]) -> None:
        while self._seen + batches[0].records > self._step * MOST_TAGS:
            self._parts, self._step = [self.probe.every(2)] if self._parts else [], 2 * self._step
        rows = slice(-self._seen % self._step, None, self._step)
        self._parts.append(_probe(self._lane, [batch.part(rows) for batch in batches], self._noisy))
        self._seen += batches[0].records

    @property
    def probe(self) -> Probe:
        mates = zip(*(part.mates for part in self._parts), strict=True)
        headers = [header for part in self._parts for header in part.headers]
        return Probe(headers, [Reads.joined(list(mate)) for mate in mates])


def first_reads(lane: Lane, block: int, noisy: bool = False) -> Probe:
    return _probe(lane, list(next(lane.batches(block), [])), noisy)


def _probe(lane: Lane, batches: list[Batch], noisy: bool) -> Probe:
    mates = [
        within_limit(batch, file) if noisy else decoded(batch, PHRED_OFFSET, file)
        for batch, file in zip(batches, lane.files, strict=False)
    ]
    return Probe(batches[0].headers() if batches else [], mates)
