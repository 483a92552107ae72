"""An approximation of UPARSE (Edgar 2013): greedy OTUs that drop what earlier OTUs explain as chimeras.

Candidate parents come from the search of `predict`, not from USEARCH's.
"""

import numpy as np

from catch_ml.alignment.search import build_index
from catch_ml.core.arrays import Longs
from catch_ml.detectors.engine.evidence import Evidence, read_at, uncovered_bases
from catch_ml.detectors.engine.fitting import best_mosaic, segment_at
from catch_ml.detectors.engine.shortlist import POOL_WORD
from catch_ml.inference.engine.bimeras import evidence_batches
from catch_ml.inference.engine.greedy import map_reads
from catch_ml.inference.engine.job import NONE, Found, Job
from catch_ml.runtime.jit import kernel, typed
from catch_ml.runtime.parallel import chunks, in_threads

# An exact chimera stays on as a hidden centroid, which takes up its own noisy copies.
_MEMBER, _NOISY_CHIMERA, _HIDDEN, _OTU = range(4)
_SWITCH_COST = typed(3)  # differences, as in UPARSE's parsimony score
_MAX_SEGMENTS = 3  # as in USEARCH
_SMALLEST_BATCH, _CHUNK = 256, 1024  # neither changes the result


def uparse(job: Job, *, threshold: float = 0.03, min_size: int = 2) -> Found:
    rows = job.rows(min_size)
    centroids = otus = chimeras = rows[:0]
    done = 0
    while done < len(rows):
        batch = rows[done : done + max(_SMALLEST_BATCH, done // 2)]
        done += len(batch)
        batch = batch[map_reads(job, batch, centroids, threshold, stage=None)[batch] == NONE]
        verdicts = _settle(job, centroids, batch, threshold)
        centroids = np.append(centroids, batch[verdicts >= _HIDDEN])
        otus = np.append(otus, batch[verdicts == _OTU])
        chimeras = np.append(chimeras, batch[np.isin(verdicts, [_NOISY_CHIMERA, _HIDDEN])])
        job.progress("Clustering", done, len(rows))
    mapped = map_reads(job, job.rows(), otus, threshold)
    job.note_chimeras(job.unmapped(chimeras, mapped))
    return job.by_centroid(mapped)


def _settle(job: Job, centroids: Longs, batch: Longs, threshold: float) -> Longs:
    """The verdicts that judging a batch one by one would give.

    Each round judges all against the last round's centroids. A verdict depends only on earlier ones, so
    those up to the first that changes are final.
    """
    verdicts, final = np.full(len(batch), _MEMBER, np.int64), 0
    while final < len(batch):
        founders = verdicts >= _HIDDEN
        pool = np.append(centroids, batch[founders])
        verdicts[final:] = _judge_all(job, pool, batch[final:], threshold)
        changed = np.flatnonzero(founders != (verdicts >= _HIDDEN))
        final = changed[0] + 1 if len(changed) else len(batch)
    return verdicts


def _judge_all(job: Job, pool: Longs, queries: Longs, threshold: float) -> Longs:
    index, eligible = build_index(job.sequences, pool, POOL_WORD), np.searchsorted(pool, queries)

    def work(part: slice) -> list[Longs]:
        verdicts = []
        for evidence in evidence_batches(job.sequences, index, queries[part], eligible[part]):
            verdicts.append(np.empty(len(evidence.queries), np.int64))
            _judge(evidence, threshold, verdicts[-1])
        return verdicts

    parts = in_threads(work, chunks(0, len(queries), _CHUNK), job.threads)
    return np.concatenate([verdicts for part in parts for verdicts in part])


@kernel
def _judge(evidence: Evidence, threshold: float, verdicts: Longs) -> None:
    for query in range(len(verdicts)):
        read, count = read_at(evidence, query), evidence.counts[query]
        length, verdict = len(read.bases), _OTU
        for candidate in range(count):
            if (
                read.edits[candidate, length]
                <= threshold * (length - uncovered_bases(read, candidate)) + 1e-9
            ):
                verdict = _MEMBER
        if verdict == _OTU and count > 1:
            segments, differences = best_mosaic(read, (1 << count) - 1, _SWITCH_COST), 0
            for segment in range(segments):
                parent, start, stop = segment_at(read, segment)
                differences += read.edits[parent, stop] - read.edits[parent, start]
            if 2 <= segments <= _MAX_SEGMENTS and differences <= 1:
                verdict = _NOISY_CHIMERA if differences else _HIDDEN
            elif segments == 2 and differences <= threshold * length + 1e-9:
                verdict = _NOISY_CHIMERA
        verdicts[query] = verdict
