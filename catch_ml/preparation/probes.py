"""A few of a lane's reads, to see whether they are those of one sample."""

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


def first_reads(lane: Lane, block: int, noisy: bool = False) -> Probe:
    return _probe(lane, list(next(lane.batches(block), [])), noisy)


def reads_throughout(lane: Lane, noisy: bool) -> Probe:
    """Evenly spread, as the samples of a pool may follow one another."""
    if lane.reverse != lane.forward:  # this pass comes on top of the work, so a second file is spared
        lane = lane._replace(reverse=None)
    parts: list[Probe] = []
    step, seen = 1, 0
    for batches in lane.batches():
        while seen + batches[0].records > step * MOST_TAGS:
            parts, step = [_halved(_joined(parts))] if parts else [], 2 * step
        parts.append(_probe(lane, [batch.part(slice(-seen % step, None, step)) for batch in batches], noisy))
        seen += batches[0].records
    return _joined(parts)


def _probe(lane: Lane, batches: list[Batch], noisy: bool) -> Probe:
    mates = [
        within_limit(batch, file) if noisy else decoded(batch, PHRED_OFFSET, file)
        for batch, file in zip(batches, lane.files, strict=False)
    ]
    return Probe(batches[0].headers() if batches else [], mates)


def _joined(parts: list[Probe]) -> Probe:
    mates = zip(*(part.mates for part in parts), strict=True)
    headers = [header for part in parts for header in part.headers]
    return Probe(headers, [Reads.joined(list(mate)) for mate in mates])


def _halved(probe: Probe) -> Probe:
    return Probe(probe.headers[::2], [take(mate, np.arange(0, len(mate.lengths), 2)) for mate in probe.mates])
