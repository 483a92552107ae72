"""Which noisy long reads are kept. The limits follow from all reads of the study."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catch_ml.core.arrays import Bytes, Flags, Floats, Longs
from catch_ml.core.letters import MAX_LENGTH
from catch_ml.preparation.losses import KEPT, NO_PRIMER
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.trimming import filtered

_PRIMED_SHARE = 0.1  # of the reads have both primers in a sample with primers
# A length is usual if this share of the reads come so near to it: a share of it, and the bases of a flank.
_USUAL_SHARE, _NEAR_SHARE, _NEAR_BASES = 0.01, 0.03, 50
_BARE_SHARE = 0.005  # without primers, only its length shows an amplicon of 1% that lies inside another
_WORSE = 3  # times the median error rate of a sample
_NEVER_POOR = 0.02  # expected errors per base


class Measured(NamedTuple):
    """By read: the numbers of its sample and amplicon, and its core's length, expected errors and primers.

    It was `flanked` if anything was cut off.
    """

    samples: Longs
    amplicons: Longs
    lengths: Longs
    errors: Floats
    primed: Longs
    flanked: Flags


def noisy_fates(reads: Measured, least_lengths: list[int], settings: ReadSettings) -> tuple[Bytes, str]:
    """Each read's fate, and the rule in words. `least_lengths` go by amplicon."""
    lengths, fates = reads.lengths, np.full(len(reads.lengths), KEPT, np.uint8)
    least = np.array([settings.min_length or each for each in least_lengths])
    short = lengths < least[reads.amplicons]
    rules = [f"{least.min():,} bases or more"]
    for amplicon in range(len(least)):
        rows = np.flatnonzero((reads.amplicons == amplicon) & ~short)
        own, samples, whole = lengths[rows], reads.samples[rows], reads.primed[rows] == 2
        primed = _by_sample(whole, samples, "mean") > _PRIMED_SHARE
        if primed.any():
            # The others were trimmed before, unless they have adapters, as a blank without primers does.
            primed |= _by_sample(reads.flanked[rows], samples, "mean") > 0.5
            fates[rows[primed & ~whole & ~are_usual(own, own[whole])]] = NO_PRIMER
            rules.append("both primers or else a length like that of the reads with both")
        if not primed.all() and not settings.min_length:
            halves = _by_sample(own, samples, "median") // 2
            short[rows] = ~primed & (own < halves) & ~are_usual(own, own[~primed], _BARE_SHARE)
            rules.append("without primers, half the sample's median length or else a common length")
    if settings.max_length:
        rules.append(f"at most {settings.max_length:,} bases")
    if settings.max_errors is None:
        max_errors = _error_limits(reads, ~short) * np.maximum(lengths, 1)
        rules.append(f"up to {_NEVER_POOR:.0%} expected errors, or {_WORSE} times the sample's median")
    else:
        max_errors = np.full(len(lengths), settings.max_errors)
        rules.append(f"at most {settings.max_errors:g} expected errors")
    long = lengths > (settings.max_length or MAX_LENGTH)
    return filtered(reads.errors, fates, short, long, max_errors), "; ".join(dict.fromkeys(rules))


def are_usual(lengths: Longs, others: Longs, share: float = _USUAL_SHARE) -> Flags:
    margins = length_margin(lengths.astype(float))
    firsts, stops = np.searchsorted(np.sort(others), [lengths - margins, lengths + margins])
    return stops - firsts > max(share * len(others), 1)


def length_margin[Length: (float, Floats)](length: Length) -> Length:
    return _NEAR_SHARE * length + _NEAR_BASES


def _error_limits(reads: Measured, telling: Flags) -> Floats:
    """By read, per base. Samples may come from different flow cells, or have lost their qualities."""
    rates = np.where(telling, reads.errors / np.maximum(reads.lengths, 1), np.nan)
    return np.fmax(_WORSE * _by_sample(rates, reads.samples, "median"), _NEVER_POOR)


def _by_sample(values: ArrayLike, samples: Longs, statistic: Literal["mean", "median"]) -> Floats:
    """By read: that of its sample."""
    return pd.Series(np.asarray(values, float)).groupby(samples).transform(statistic).to_numpy()
