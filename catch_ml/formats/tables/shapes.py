"""How the numbers of one column lie: like the reads of a community, or like something else."""

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Floats

FULL = 0.9  # the share of features with a number, in a column that has one for nearly each


def is_skewed(values: Floats) -> bool:
    """In communities, a tenth of the features has most reads. Of evenly spread numbers it has a fifth."""
    return bool(np.sort(values)[-(len(values) // 10 + 1) :].sum() > 0.3 * values.sum())


def is_like_reads(sums: Floats) -> bool:
    """Skewed, or else mostly singletons."""
    return bool(sums.any() and (is_skewed(sums) or np.median(sums) <= 1))


def is_level(values: Floats) -> bool:
    """Percentages; or nearly without zeros, and either not skewed or like the codes of taxa."""
    largest = np.sort(values)[-max(len(values) // 10, 10) :]
    repeated = largest[0] > 1000 and len(np.unique(largest)) < 0.7 * len(largest)  # so many reads seldom tie
    full = np.count_nonzero(values) >= FULL * len(values)
    return _piles_up_at_100(values) or bool(full and (repeated or not is_skewed(values)))


def _piles_up_at_100(values: Floats) -> bool:
    return bool(values.max() == 100 and np.count_nonzero(values == 100) > max(len(values) / 10, 2))


def is_measured(values: Floats) -> bool:
    """Percentages, or too even: sampling alone gives reads a variance as large as their mean."""
    return _piles_up_at_100(values) or bool(values.var() < values.mean() / 2)


def correlation(values: Floats, sums: Floats) -> float:
    """Of ranks, and 0 for a constant."""
    if np.ptp(values) == 0 or np.ptp(sums) == 0:
        return 0
    return float(np.corrcoef(pd.Series(values).rank(), pd.Series(sums).rank())[0, 1])
