"""Stream every sample through the plan, on threads or a cluster, into a tally of its unique sequences."""

import math
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from catch_ml.core.arrays import Longs
from catch_ml.formats.fastq import Batch
from catch_ml.formats.metering import check_unpacking
from catch_ml.preparation.dropped import LostReads, LostSequence, Strays
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.losses import FATES, KEPT
from catch_ml.preparation.multiplexing import PoolWatch
from catch_ml.preparation.plan import Plan
from catch_ml.preparation.reads import decoded
from catch_ml.preparation.survey import Survey
from catch_ml.preparation.trimming import sequences_of, take
from catch_ml.runtime.parallel import Progress, remote_threads, spread
from catch_ml.tidying.dereplication import SampleUniques, Tally

STAGE = "Preparing reads"
MOST_STRAYS = 10_000  # reads without primers, among which a rare amplicon shows
_STRAYS_A_SAMPLE = 200  # at least
_THREADS_A_SAMPLE = 4  # more would wait for the one that decompresses


class Streamed(NamedTuple):
    """A sample's kept reads, those that are `joined` apart from the others, and what it lost.

    In a library of several assays, `assays` has a bit for each that gave a sequence.
    """

    name: str
    merged: SampleUniques
    joined: SampleUniques
    assays: dict[str, int]
    fates: Longs
    strays: Strays
    lost: list[LostSequence]
    warnings: list[str]


class _SurveyedLane(NamedTuple):
    lane: Lane
    offset: int
    keeps_bare: bool


class _Sample:
    """`workers` threads each call `work` once: they take turns to read, and to add to the tally."""

    def __init__(
        self, lanes: list[_SurveyedLane], plan: Plan, watch: PoolWatch, strays: int, workers: int = 1
    ) -> None:
        self.stopped = False
        self._lanes, self._plan, self._strays, self._workers = lanes, plan, strays, workers
        self._watch, self._warnings = watch, list[str]()
        self._batches: Iterator[tuple[_SurveyedLane, Iterable[Batch]]] = (
            (surveyed, records)
            for surveyed in lanes
            for records in watch.batches(surveyed.lane, self._warnings)
        )
        self._tallies, self._dropped = [Tally(), Tally()], LostReads()
        self._assays: dict[str, int] = {}
        self._fates = np.zeros(FATES, np.int64)
        self._packed, self._unpacked = sum(each.lane.size for each in lanes), 0
        self._reading, self._adding = threading.Lock(), threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts the sample afresh, and does all of it."""
        return _Sample, (self._lanes, self._plan, self._watch, self._strays)

    def work(self) -> Streamed | None:
        """The last call to end has the result."""
        while not self.stopped:
            with self._reading:
                if not (batch := next(self._batches, None)):
                    break
            self._add(*batch)
        with self._adding:
            self._workers -= 1
            if self._workers:
                return None
            merged, joined = (tally.finish() for tally in self._tallies)
            dropped, self._tallies, self._dropped = self._dropped, [], LostReads()
            lost = dropped.abundant([merged, joined], int(self._fates.sum()))
            return Streamed(
                self._lanes[0].lane.sample,
                merged,
                joined,
                self._assays,
                self._fates,
                dropped.strays,
                lost,
                self._warnings,
            )

    def _add(self, surveyed: _SurveyedLane, records: Iterable[Batch]) -> None:
        lane, offset, keeps_bare = surveyed
        mates = [decoded(batch, offset, file) for batch, file in zip(records, lane.files, strict=True)]
        fragments = self._plan.fragments(mates)
        finished = self._plan.finish(fragments, keeps_bare)
        dropped, kinds = LostReads.of(finished, fragments, self._plan), []
        for joined in (False, True):
            rows = np.flatnonzero((finished.fates == KEPT) & (finished.joined == joined))
            reads = take(finished.reads, rows)
            kinds.append((sequences_of(reads, np.arange(len(rows))), reads.scores, finished.assays[rows]))
        with self._adding:
            self._unpacked += sum(mate.bases.size + mate.scores.size for mate in mates)
            check_unpacking(lane.forward.name, self._packed, self._unpacked)
            for tally, (sequences, scores, assays) in zip(self._tallies, kinds, strict=True):
                tally.add(sequences, scores)
                for sequence, assay in (
                    zip(sequences, assays.tolist(), strict=True) if self._plan.marks else ()
                ):
                    self._assays[sequence] = self._assays.get(sequence, 0) | 1 << assay
            self._dropped.add(dropped, self._strays)
            self._fates += np.bincount(finished.fates, minlength=FATES)


def stream(
    lanes: list[Lane], survey: Survey, watch: PoolWatch, threads: int, progress: Progress
) -> dict[str, Streamed]:
    by_sample: dict[str, list[_SurveyedLane]] = {}
    for lane, offset, keeps_bare in zip(lanes, survey.offsets, survey.keep_bare, strict=True):
        # Reverse reads that play no part need not be read, or even match.
        unused = not survey.plan.merges and not survey.plan.swapper and lane.reverse != lane.forward
        surveyed = _SurveyedLane(lane._replace(reverse=None) if unused else lane, offset, keeps_bare)
        by_sample.setdefault(lane.sample, []).append(surveyed)
    sizes = {name: sum(each.lane.size for each in own) for name, own in by_sample.items()}
    total, most_workers = sum(sizes.values()) + 1, 1 if remote_threads() else _THREADS_A_SAMPLE
    tasks, strays = [], max(MOST_STRAYS // len(by_sample), _STRAYS_A_SAMPLE)
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        workers = min(max(math.ceil(threads * sizes[name] / total), 1), most_workers)
        tasks += [_Sample(by_sample[name], survey.plan, watch, strays, workers)] * workers
    finished = {}
    try:
        for result in filter(None, spread(_Sample.work, [], tasks, threads)):
            finished[result.name] = result
            progress(STAGE, len(finished), len(by_sample))
    finally:
        for sample in tasks:
            sample.stopped = True  # or an error or Ctrl-C would wait for the samples under way
    return {name: finished[name] for name in by_sample}
