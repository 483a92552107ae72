"""Tell from a few sequences that most are of another gene than the reference, without seeking them all."""

import math

import numpy as np

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags
from catch_ml.detectors.scans.by_reference import scan_few
from catch_ml.ensemble.features.fit import Fit
from catch_ml.ensemble.features.reference import resembles_reference
from catch_ml.ensemble.mate_gaps import fill_gaps
from catch_ml.reference.database import Reference

_SAMPLE_SIZES = 4, 40, 256, 1024  # the first ends it for the right gene; the others settle ever closer calls
_MAX_SAMPLED_SHARE = 0.25  # with more, little would be saved
_RISK = 1e-9  # that a sample misleads


def unlike_in_sample(
    amplicons: Amplicons, among: Flags, reference: Reference, share: float, threads: int | None
) -> tuple[int, int] | None:
    """How many of how many sampled sequences are unlike the reference, if that proves it of over `share`.

    Rows of `Amplicons` do not follow the input's order, so neither does the sample.
    """
    rows, unlike, sampled = np.flatnonzero(among), 0, 0
    sizes = [size for size in _SAMPLE_SIZES if size <= _MAX_SAMPLED_SHARE * len(rows)]
    if not sizes or not _proves(sizes[-1], sizes[-1], share):
        return None
    sample = np.random.default_rng(0).choice(rows, sizes[-1], replace=False)
    for size in sizes:
        fresh = sample[sampled:size]
        filled = fill_gaps(amplicons.at(fresh), np.arange(len(fresh)), reference, threads)
        fit = Fit(filled.as_given(scan_few(filled.sequences, reference, threads)), amplicons.lengths[fresh])
        unlike, sampled = unlike + int(np.count_nonzero(~resembles_reference(fit))), size
        if unlike <= share * sampled:
            break
        if _proves(unlike, sampled, share):
            return unlike, sampled
    return None


def _proves(unlike: int, sampled: int, share: float) -> bool:
    """Whether over `share` of a sample can hardly be chance, by Chernoff's bound."""
    sides = (unlike, share), (sampled - unlike, 1 - share)
    surprise = sum(count * math.log(count / sampled / expected) for count, expected in sides if count)
    return surprise > -math.log(_RISK)
