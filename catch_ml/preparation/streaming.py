"""Stream every sample through the plan, on threads or a cluster, into a tally of its unique sequences."""

import math
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from catch_ml.core.arrays import Longs
from catch_ml.core.errors import CatchError
from catch_ml.formats.fastq import Batch
from catch_ml.formats.metering import check_unpacking
from catch_ml.formats.study import as_counted
from catch_ml.preparation.lanes import Lane, Layout
from catch_ml.preparation.losses import FATES, KEPT, account, loss_warnings, main_cause
from catch_ml.preparation.multiplexing import check_demultiplexed
from catch_ml.preparation.plan import Needs, Plan
from catch_ml.preparation.prepared import Prepared
from catch_ml.preparation.reads import decoded
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.survey import Survey
from catch_ml.preparation.trimming import sequences_of
from catch_ml.runtime.parallel import Progress, remote_threads, spread, thread_count
from catch_ml.tidying.dereplication import SampleUniques, Tally, pool
from catch_ml.tidying.steps import trim

_STAGE = "Preparing reads"
_THREADS_A_SAMPLE = 4  # more would wait for the one that decompresses


def prepare_samples(
    layout: Layout, settings: ReadSettings, threads: int | None, progress: Progress
) -> Prepared:
    progress(_STAGE, 0, len(layout.samples))
    doubts = check_demultiplexed(layout, settings)
    survey = Survey(layout.lanes, settings)
    samples = _stream(layout.lanes, survey, thread_count(threads), progress)
    fates = np.array([sample.fates for sample in samples.values()])
    if not fates[:, KEPT].any():
        raise CatchError(f"{layout.lanes[0].forward.name}: no read was kept. {main_cause(fates.sum(axis=0))}")
    notices = [*layout.notices, *survey.notices]
    amplicons, qualities = pool({name: sample.uniques for name, sample in samples.items()})
    if survey.plan.mixed_strands:
        turned = trim(amplicons, qualities, threads, keep_primers=True, mixed=True)
        amplicons, qualities = as_counted(turned.amplicons), turned.qualities or qualities
        notices += turned.notices
    kept, dropped = account(fates, list(samples), survey.plan.merges)
    warnings = doubts + survey.warnings + loss_warnings(fates, list(samples))
    names = [survey.plan.primers.names or "no primers"] * len(amplicons)
    parameters = survey.plan.described()
    return Prepared(amplicons, qualities, kept, dropped, parameters, layout.paths, notices, warnings, names)


class _SurveyedLane(NamedTuple):
    lane: Lane
    offset: int
    needs: Needs


class _Finished(NamedTuple):
    name: str
    uniques: SampleUniques
    fates: Longs


class _Sample:
    """`workers` threads each call `work` once: they take turns to read, and to add to the tally."""

    def __init__(self, lanes: list[_SurveyedLane], plan: Plan, workers: int = 1) -> None:
        self.stopped = False
        self._lanes, self._plan, self._workers = lanes, plan, workers
        self._batches: Iterator[tuple[_SurveyedLane, Iterable[Batch]]] = (
            (surveyed, records) for surveyed in lanes for records in surveyed.lane.batches()
        )
        self._tally, self._fates = Tally(), np.zeros(FATES, np.int64)
        self._packed, self._unpacked = sum(each.lane.size for each in lanes), 0
        self._reading, self._adding = threading.Lock(), threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts the sample afresh, and does all of it."""
        return _Sample, (self._lanes, self._plan)

    def work(self) -> _Finished | None:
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
            uniques, self._tally = self._tally.finish(), Tally()
            return _Finished(self._lanes[0].lane.sample, uniques, self._fates)

    def _add(self, surveyed: _SurveyedLane, records: Iterable[Batch]) -> None:
        lane, offset, needs = surveyed
        mates = [decoded(batch, offset, file) for batch, file in zip(records, lane.files, strict=True)]
        reads, fates = self._plan.finish(mates, needs)
        sequences = sequences_of(reads, np.flatnonzero(fates == KEPT))
        with self._adding:
            self._unpacked += sum(mate.bases.size + mate.scores.size for mate in mates)
            check_unpacking(lane.forward.name, self._packed, self._unpacked)
            self._tally.add(sequences, reads.scores)
            self._fates += np.bincount(fates, minlength=FATES)


def _stream(lanes: list[Lane], survey: Survey, threads: int, progress: Progress) -> dict[str, _Finished]:
    by_sample: dict[str, list[_SurveyedLane]] = {}
    for lane, offset, needs in zip(lanes, survey.offsets, survey.needs, strict=True):
        # Reverse reads that play no part need not be read, or even match.
        unused = not survey.plan.merges and not survey.plan.swaps_mates and lane.reverse != lane.forward
        surveyed = _SurveyedLane(lane._replace(reverse=None) if unused else lane, offset, needs)
        by_sample.setdefault(lane.sample, []).append(surveyed)
    sizes = {name: sum(each.lane.size for each in own) for name, own in by_sample.items()}
    total, most_workers = sum(sizes.values()) + 1, 1 if remote_threads() else _THREADS_A_SAMPLE
    tasks = []
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        workers = min(max(math.ceil(threads * sizes[name] / total), 1), most_workers)
        tasks += [_Sample(by_sample[name], survey.plan, workers)] * workers
    finished = {}
    try:
        for result in filter(None, spread(_Sample.work, [], tasks, threads)):
            finished[result.name] = result
            progress(_STAGE, len(finished), len(by_sample))
    finally:
        for sample in tasks:
            sample.stopped = True  # or an error or Ctrl-C would wait for the samples under way
    return {name: finished[name] for name in by_sample}
