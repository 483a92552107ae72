"""Deblur (Amir et al. 2017): in each sample, subtract the most errors that each sequence could have caused.

An approximation in two ways: pairs are aligned, not the whole sample, and phiX and adapters are not sought.
"""

import numpy as np
from scipy.sparse import coo_array

from catch_ml.alignment.banded import VSEARCH_SCORES
from catch_ml.alignment.comparison import Comparer, begin_query, compare, new_comparer
from catch_ml.alignment.encoding import Packed, pack, sequence_at
from catch_ml.alignment.tiles import Probe, TileIndex, build_tile_index, find_near, new_probe
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Floats, Longs
from catch_ml.core.errors import CatchError
from catch_ml.inference.engine.bimeras import clear_bimeras
from catch_ml.inference.engine.job import MIN_INFERRED, Found, Job, by_sample
from catch_ml.runtime.jit import kernel, typed
from catch_ml.runtime.parallel import in_threads

# The most reads with 0, 1, 2... substitutions, for each read that is free of them.
ERROR_PROFILE = np.array([1, 0.06, 0.02, 0.02, 0.01, 0.005, 0.005, 0.005, 0.001, 0.001, 0.001, 0.0005])
_MAX_INDELS, _INDEL_RATE = 3, 0.01  # Deblur's defaults
_LEAST_EFFECT = 0.1  # reads, as in Deblur
_SHARE_CUT_SHORT = 0.01  # of reads may be lost, so that stray short ones do not set the length
_FIRST = typed(0)


def deblur(
    job: Job,
    *,
    trim_length: int | None = None,
    min_size: int = 2,
    min_reads: int = 10,
    mean_error: float = 0.005,
    keep_chimeras: bool = False,
) -> Found:
    """`min_size` counts in one sample, and `min_reads` over all. `trim_length` spares joined mates."""
    length = _usual_length(job) if trim_length is None or job.joined else trim_length
    if length < MIN_INFERRED or mean_error > 0.02:
        raise CatchError(f"deblur needs a trim_length of {MIN_INFERRED} or more, and a mean_error up to 0.02")
    job.details["trim_length"] = length
    job.note_step("as long as the trim length", job.lengths >= length)
    rows = np.flatnonzero(job.lengths >= length)
    cut = [job.amplicons.sequences[row][:length] for row in rows.tolist()]
    trimmed = Amplicons.merged(cut, job.amplicons.counts[rows], job.amplicons.samples)
    sequences, profile = pack(trimmed.sequences), ERROR_PROFILE / (1 - mean_error) ** length

    def work(sample: tuple[Longs, Longs]) -> Longs:
        rows, sizes = (column[sample[1] >= min_size] for column in sample)
        rows, sizes = _survivors(sequences, rows, sizes, profile, length)
        chimeras = np.zeros(len(rows), bool) if keep_chimeras else clear_bimeras(sequences, rows, sizes)
        return np.array([rows, sizes, chimeras])

    results = []
    for result in in_threads(work, by_sample(trimmed), job.threads):
        results.append(result)
        job.progress("Deblurring", len(results), len(trimmed.samples))
    rows, sizes, chimeras = np.concatenate(results, axis=1)
    samples = np.repeat(np.arange(len(results)), [result.shape[1] for result in results])
    if not keep_chimeras:
        dropped = coo_array((sizes * chimeras, (rows, samples)), shape=trimmed.counts.shape).tocsr()
        job.note_chimeras(dropped[np.flatnonzero(dropped.sum(axis=1))])
    counts = coo_array((sizes * (1 - chimeras), (rows, samples)), shape=trimmed.counts.shape).tocsr()
    job.steps["deblurred"] = counts.sum(axis=0)
    rows = np.flatnonzero(counts.sum(axis=1) >= max(min_reads, 1))
    return Found(trimmed.take(rows, counts))


def _usual_length(job: Job) -> int:
    rows = job.rows()
    reads_up_to = np.bincount(job.lengths[rows], job.amplicons.sizes[rows]).cumsum()
    length = int(np.searchsorted(reads_up_to, _SHARE_CUT_SHORT * reads_up_to[-1], "right"))
    if job.lengths[rows].min() < job.lengths[rows].max():
        job.notices.append(
            f"deblur needs one length: reads were cut to {length} bases, which 99% of them reach. "
            "Choose another with --set trim_length=N."
        )
    return length


def _survivors(
    sequences: Packed, rows: Longs, sizes: Longs, profile: Floats, length: int
) -> tuple[Longs, Longs]:
    """The rows that have reads left, and those reads, most first."""
    index, left = build_tile_index(sequences, rows, (len(profile) - 1) / length), sizes.astype(float)
    _subtract(index, profile, left, new_probe(index), new_comparer(length))
    sizes = np.rint(np.maximum(left, 0)).astype(np.int64)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return rows[order], sizes[order]


@kernel
def _subtract(index: TileIndex, profile: Floats, left: Floats, probe: Probe, comparer: Comparer) -> None:
    members, most = index.words.members, len(profile) - 1
    for rank in range(len(left)):
        if left[rank] * profile[1] < _LEAST_EFFECT:
            continue
        source = sequence_at(index.sequences, members[rank])
        begin_query(source, comparer)
        for other in probe.ranks[: find_near(index, source, _FIRST, len(left), probe)]:
            if other == rank or left[other] <= 0:
                continue
            columns = compare(
                source, sequence_at(index.sequences, members[other]), VSEARCH_SCORES, most, comparer
            )
            # Reads are cut to one length, so an overhang at the end only mirrors an earlier gap.
            indels = columns.gaps + abs(columns.head)
            if (
                columns.matches
                and indels <= _MAX_INDELS
                and columns.mismatches + indels + abs(columns.tail) <= most
            ):
                left[other] -= left[rank] * profile[columns.mismatches] * (_INDEL_RATE if indels else 1)
