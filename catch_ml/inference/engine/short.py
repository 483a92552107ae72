"""Sequences too short for the methods, whose end gaps are free: here they are compared whole."""

from typing import NamedTuple

import numpy as np

from catch_ml.core.arrays import Flags, Longs
from catch_ml.inference.engine.job import MIN_INFERRED, NONE, Job
from catch_ml.inference.engine.one_edit import one_edit_pairs

MIN_SHORT = 8  # bases: the shortest trnL P6 loops
_MAX_SHORT = 60  # bases: up to here, the few that two taxa share at their ends are much of either
_MIN_READS, _SKEW = 8, 8  # UNOISE3's least size, and its skew for one difference
_LEEWAY, _ALIKE_SHARE = 0.1, 0.95  # a marker has about one length if so many reads are this near the median
_STRAY_SHARE = 0.05  # of a study's reads: fewer short ones are taken for fragments of the others
_ABUNDANT_SHARE = 0.001  # of some sample's reads, which a feature then needs


class Short(NamedTuple):
    """Sequences `taken` from the method, and the row that stands for each or NONE. `limit` is a length."""

    taken: Flags
    centroids: Longs
    limit: int


def settle_short(job: Job) -> Short:
    """Each abundant sequence of under `limit` bases is a feature, with the reads that are misread from it."""
    lengths, sizes = job.lengths, job.amplicons.sizes
    # Misreadings may be a base or two longer or shorter than their source.
    rows = np.flatnonzero((lengths >= MIN_SHORT - 1) & (lengths <= _MAX_SHORT + 2) & (sizes > 0))
    sources = np.arange(len(sizes))
    if len(rows):
        sources[rows] = rows[_sources(job, rows)]
    stands = (sources == np.arange(len(sizes))) & (sizes >= _MIN_READS) & (lengths >= MIN_SHORT)
    limit = _limit(job)
    stray = sizes[lengths < limit].sum() < _STRAY_SHARE * sizes.sum()
    if not stray and not stands[lengths < limit].any():  # too shallow for abundance to tell anything
        limit = MIN_INFERRED
    is_short = lengths < limit
    stands &= is_short | _nested(job, stands, limit)
    if stands.any():
        stands &= job.sequences.unknowns == 0
        if stray:
            counts = job.amplicons.counts
            abundant = counts.data >= _ABUNDANT_SHARE * job.amplicons.depths[counts.indices]
            stands &= np.bincount(job.row_of_cell, abundant, len(sizes)) > 0
    centroids = np.where(stands[sources], sources, NONE)
    taken = (centroids != NONE) | (is_short & is_short[sources]) | (lengths < MIN_INFERRED)
    return Short(taken, centroids, limit)


def _sources(job: Job, rows: Longs) -> Longs:
    """By place in `rows`: where the chain of misreadings that leads to each begins."""
    sizes, sources = job.amplicons.sizes[rows], np.arange(len(rows))
    larger, smaller = np.sort(one_edit_pairs(job, rows), axis=0)
    misread = (sizes[smaller] < _MIN_READS) | (_SKEW * sizes[smaller] <= sizes[larger])
    np.minimum.at(sources, smaller[misread], larger[misread])
    while (sources[sources] != sources).any():
        sources = sources[sources]
    return sources


def _limit(job: Job) -> int:
    """The methods keep a marker of about one length, such as V6, and reads that have no abundances."""
    lengths, sizes = job.lengths, job.amplicons.sizes
    if not job.amplicons.has_abundances or not sizes.any():
        return MIN_INFERRED
    usual = np.quantile(lengths, 0.5, weights=sizes, method="inverted_cdf")
    alike = np.abs(lengths - usual) <= _LEEWAY * usual
    if sizes[alike].sum() < _ALIKE_SHARE * sizes.sum():
        return _MAX_SHORT + 1
    return int(np.clip(lengths[alike].min(), MIN_INFERRED, _MAX_SHORT + 1))


def _nested(job: Job, stands: Flags, limit: int) -> Flags:
    """The taxa left to the method that are part of another, and that it would take for that."""
    rows = np.flatnonzero(stands & (job.lengths >= limit) & (job.lengths <= _MAX_SHORT))
    nested = np.zeros(len(stands), bool)
    text = " ".join(job.amplicons.at(np.flatnonzero(stands))) if len(rows) else ""
    nested[rows] = [text.count(taxon) > 1 for taxon in job.amplicons.at(rows)]
    return nested
