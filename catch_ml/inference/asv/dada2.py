"""DADA2 (Callahan et al. 2016): learn the error rates, partition each sample, and drop consensus bimeras."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from catch_ml.alignment.encoding import Packed
from catch_ml.core.arrays import Bytes, Flags, Floats, Longs
from catch_ml.core.errors import CatchError
from catch_ml.core.qualities import MAX_SCORE, Qualities
from catch_ml.inference.asv.error_model import SHAPE, fit_rates
from catch_ml.inference.asv.misreads import Sample
from catch_ml.inference.asv.partitions import Partitioning, partition
from catch_ml.inference.engine.bimeras import consensus_bimeras
from catch_ml.inference.engine.job import NONE, Found, Job, alphabetical_ranks
from catch_ml.runtime.parallel import spread
from catch_ml.tidying.dereplication import Tally, of_cells

_MAX_ROUNDS = 10  # of learning, as in DADA2
_MAX_BINS = 12  # four bins give this many levels once pairs are merged
_UNBROKEN = 10  # scores in a row: eight bins give over twenty levels once merged, but no such run
_BASES_TO_FIND_BINS = 1_000_000  # enough to meet every quality that is in common use
_PRIOR_PREVALENCE = 2  # samples, as in DADA2's pseudo-pooling


def dada2(
    job: Job,
    *,
    omega_a: float = 1e-40,
    omega_c: float = 1e-40,
    pool: Literal["no", "pseudo", "yes"] = "no",
    error_fit: Literal["auto", "loess", "binned"] = "auto",
    learning_bases: int = 100_000_000,
    keep_chimeras: bool = False,
) -> Found:
    if job.qualities is None:
        raise CatchError(
            "dada2 needs base qualities, and the input has none; give FASTQ files, or use --method unoise3"
        )
    if max(omega_a, omega_c) >= 1:
        raise CatchError("omega_a and omega_c are probabilities, such as 1e-40; give values below 1")
    centroids = np.full(job.amplicons.counts.nnz, NONE, np.int64)
    cells = _usable_cells(job)
    if not cells:
        return job.by_cell(centroids)
    samples = [_sample_of(job, job.qualities, part) for part in cells]
    bases = np.cumsum([sample.sizes @ job.lengths[sample.rows] for sample in samples])
    teachers = samples[: np.searchsorted(bases, learning_bases, "right") + 1]
    rates, results = _learn(job, teachers, omega_a, _are_binned(job, teachers, error_fit))
    if pool == "yes":
        cells, results = [np.sort(np.concatenate(cells))], []
        samples = [_pooled(job, job.qualities, cells[0])]
    results += _partition_all(job, "Denoising", samples[len(results) :], rates, omega_a)
    if pool == "pseudo":
        centres = [
            sample.rows[np.unique(each.centres)] for sample, each in zip(samples, results, strict=True)
        ]
        priors = np.bincount(np.concatenate(centres), minlength=len(job.amplicons)) >= _PRIOR_PREVALENCE
        results = _partition_all(job, "Denoising again", samples, rates, omega_a, priors)
    centroid_of_row = np.empty(len(job.amplicons), np.int64)
    for part, sample, result in zip(cells, samples, results, strict=True):
        plausible = result.log_p >= (math.log(omega_c) if omega_c else -math.inf)
        # The first centre passed no test, so a lone read would be an ASV with all its errors.
        plausible &= (sample.sizes[0] > 1) | (result.centres > 0)
        centroid_of_row[sample.rows] = np.where(plausible, sample.rows[result.centres], NONE)
        centroids[part] = centroid_of_row[job.row_of_cell[part]]
    found = job.by_cell(centroids)
    if keep_chimeras or found.feature_of_cell is None:
        return found
    job.steps["denoised"] = found.features.depths
    chimeras = consensus_bimeras(found.features, job.threads)
    job.note_chimeras(found.features.counts[np.flatnonzero(chimeras)])
    return job.by_cell(np.where(np.append(chimeras, True)[found.feature_of_cell], NONE, centroids))


def _usable_cells(job: Job) -> list[Longs]:
    """The cells of each sample that has any, most reads first. Samples come by name."""
    counts, names = job.amplicons.counts, job.amplicons.samples
    usable = job.sequences.unknowns == 0
    if ambiguous := int(job.amplicons.sizes[~usable].sum()):
        job.note_step("unambiguous", usable)
        job.warnings.append(
            f"Reads left out for having ambiguous bases, which dada2 cannot use: {ambiguous:,}."
        )
    alphabetical = alphabetical_ranks(job.amplicons)
    cells = np.flatnonzero(usable[job.row_of_cell])
    sample = np.argsort(np.argsort(names))[counts.indices[cells]]
    order = np.lexsort((alphabetical[job.row_of_cell[cells]], -counts.data[cells], sample))
    return np.split(cells[order], np.flatnonzero(np.diff(sample[order])) + 1) if len(cells) else []


def _sample_of(job: Job, qualities: Qualities, cells: Longs) -> Sample:
    sizes = job.amplicons.counts.data[cells]
    return Sample(job.sequences, job.row_of_cell[cells], sizes, qualities.scores, qualities.starts[cells])


def _pooled(job: Job, qualities: Qualities, cells: Longs) -> Sample:
    rows, tally = job.row_of_cell[cells], Tally()
    tally.add(job.amplicons.at(rows), of_cells(qualities, cells).scores, job.amplicons.counts.data[cells])
    uniques, rows = tally.finish(), np.unique(rows)
    return Sample(
        job.sequences, rows, uniques.sizes, uniques.scores, np.cumsum(job.lengths[rows]) - job.lengths[rows]
    )


def _are_binned(job: Job, samples: Sequence[Sample], error_fit: str) -> bool:
    """Only singletons show the scores in use: means fall between the bins."""
    seen = np.zeros(MAX_SCORE + 1, np.int64)
    for sample in samples:
        single = sample.sizes == sample.sizes[-1]
        for first, length in zip(sample.firsts[single], job.lengths[sample.rows[single]], strict=True):
            if seen.sum() > _BASES_TO_FIND_BINS:
                break
            seen += np.bincount(sample.scores[first : first + length], minlength=len(seen))
    bins = np.flatnonzero(seen)
    unbroken = len(bins) > _MAX_BINS and (bins[_UNBROKEN - 1 :] - bins[: 1 - _UNBROKEN] < _UNBROKEN).any()
    if error_fit == "loess" or (error_fit == "auto" and unbroken):
        return False
    job.details["quality_bins"] = bins.tolist()
    job.notices.append("Qualities are binned, so error rates were fitted in steps that fall with quality.")
    return True


def _learn(job: Job, samples: list[Sample], omega: float, binned: bool) -> tuple[Floats, list[Partitioning]]:
    """Partition and fit by turns. Returns the rates and, if they settled, the partitions that they give."""
    tried: list[Floats] = []
    rates = np.ones(SHAPE)
    for done in range(_MAX_ROUNDS + 1):
        stage = f"Learning error rates, round {done + 1}"
        results = _partition_all(job, stage, samples, rates, omega if done else 0.0)
        tried.append(rates)
        rates = fit_rates(np.sum([result.transitions for result in results], axis=0), binned)
        if not done:
            rates[range(4), range(4)] = 1
        if any(np.array_equal(rates, earlier) for earlier in tried):
            break
    job.details["learning_rounds"] = done
    return rates, results if np.array_equal(rates, tried[-1]) else []


def _partition_all(
    job: Job, stage: str, samples: Sequence[Sample], rates: Floats, omega: float, priors: Flags | None = None
) -> list[Partitioning]:
    """The samples are parts of one study: they have the same `sequences` and `scores`."""
    if not samples:
        return []
    # The largest go first, so that no thread is left to finish one alone.
    order = sorted(range(len(samples)), key=lambda place: -len(samples[place].rows))
    tasks = [
        (sample.rows, sample.sizes, sample.firsts, None if priors is None else priors[sample.rows])
        for sample in (samples[place] for place in order)
    ]
    work, shared = partial(_partition_one, rates, omega), [samples[0].sequences, samples[0].scores]
    results = {}
    for place, result in zip(order, spread(work, shared, tasks, job.threads), strict=True):
        results[place] = result
        job.progress(stage, len(results), len(samples))
    return [results[place] for place in range(len(samples))]


def _partition_one(
    rates: Floats,
    omega: float,
    sequences: Packed,
    scores: Bytes,
    task: tuple[Longs, Longs, Longs, Flags | None],
) -> Partitioning:
    rows, sizes, firsts, priors = task
    return partition(Sample(sequences, rows, sizes, scores, firsts), rates, omega, priors)
