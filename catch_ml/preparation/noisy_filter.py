"""Which noisy long reads are kept. The limits follow from all reads of the study."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Bytes, Flags, Floats, Longs
from catch_ml.core.letters import MAX_LENGTH
from catch_ml.preparation.lengths import USUAL_SHORTEST
from catch_ml.preparation.losses import KEPT, NO_PRIMER
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.trimming import filtered
from catch_ml.tidying.flanks import LearnedFlanks

_PRIMED_SHARE = 0.1  # of the reads have both primers in a library with primers
# A length is usual if this share of the reads come so near to it: a share of it, and the bases of a flank.
_USUAL_SHARE, _NEAR_SHARE, _NEAR_BASES = 0.01, 0.03, 50
_WORSE = 3  # times the median error rate of a sample
_NEVER_POOR = 0.02  # expected errors per base


class Measured(NamedTuple):
    """By read: its sample's number, and its core's length, expected errors and primers."""

    samples: Longs
    lengths: Longs
    errors: Floats
    primed: Longs


def noisy_fates(reads: Measured, flanks: LearnedFlanks, settings: ReadSettings) -> tuple[Bytes, str]:
    """Each read's fate, and the rule in words."""
    lengths, fates = reads.lengths, np.full(len(reads.lengths), KEPT, np.uint8)
    shortest = settings.min_length or min(
        (it.primer.shortest for it in flanks.attached), default=USUAL_SHORTEST
    )
    short, rules = lengths < shortest, [f"{shortest:,} bases or more"]
    whole = (reads.primed == 2) & ~short
    if whole.sum() > _PRIMED_SHARE * np.count_nonzero(~short):
        fates[~short & ~whole & ~_are_usual(lengths, lengths[whole])] = NO_PRIMER
        rules.append("both primers or else a length like that of the reads with both")
    elif not settings.min_length and not short.all():
        half = int(np.median(lengths[~short])) // 2
        short |= (lengths < half) & ~_are_usual(lengths, lengths[~short])
        rules = [f"{max(half, shortest):,} bases or more, or else a common length"]
    if settings.max_length:
        rules.append(f"at most {settings.max_length:,} bases")
    if settings.max_errors is None:
        max_errors = _error_limits(reads, ~short) * lengths
        rules.append(f"up to {_NEVER_POOR:.0%} expected errors, or {_WORSE} times the sample's median")
    else:
        max_errors = np.full(len(lengths), settings.max_errors)
        rules.append(f"at most {settings.max_errors:g} expected errors")
    long = lengths > (settings.max_length or MAX_LENGTH)
    return filtered(reads.errors, fates, short, long, max_errors), "; ".join(rules)


def _are_usual(lengths: Longs, others: Longs) -> Flags:
    margins = _NEAR_SHARE * lengths + _NEAR_BASES
    firsts, stops = np.searchsorted(np.sort(others), [lengths - margins, lengths + margins])
    return stops - firsts > max(_USUAL_SHARE * len(others), 1)


def _error_limits(reads: Measured, telling: Flags) -> Floats:
    """By read, per base. Samples may come from different flow cells, or have lost their qualities."""
    rates = pd.Series(np.where(telling, reads.errors / np.maximum(reads.lengths, 1), np.nan))
    return np.fmax(_WORSE * rates.groupby(reads.samples).transform("median").to_numpy(), _NEVER_POOR)
