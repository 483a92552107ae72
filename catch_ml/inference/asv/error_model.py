"""DADA2's error model: the rate of each substitution as a function of quality."""

import numpy as np

from catch_ml.core.arrays import Floats, Longs
from catch_ml.core.qualities import MAX_SCORE

SHAPE = (4, 4, MAX_SCORE + 1)
_LEAST_RATE, _GREATEST_RATE = 1e-7, 0.25  # DADA2's bounds
_SPAN, _CELL = 0.75, 0.2  # the defaults of R's loess
_FEWEST_LEVELS = 7  # with fewer, a neighbourhood cannot hold a parabola
# Next to a bin, a real variant may be all that has a mean score, and would pass for that score's errors.
# So scores share their counts, as far as half way to the next of four bins. Less lost variants in simulation.
_WINDOW = 1 - np.abs(np.arange(-6, 7)) / 7


def fit_rates(transitions: Longs, binned: bool = False) -> Floats:
    """`rates[true, read, quality]` from counts of that shape: smoothed or, if `binned`, in falling steps."""
    rates = np.zeros(SHAPE)
    for true in range(4):
        counts, others = transitions[true], np.arange(4) != true
        levels = np.flatnonzero(counts.sum(axis=0))
        if binned:
            counts = np.array([np.convolve(row, _WINDOW, "same") for row in counts])
        totals = counts.sum(axis=0)
        observed = (counts[others][:, levels] + 1) / totals[levels]
        # PacBio's highest score stands for all better ones too, so it lies off the curve.
        smooth = levels < MAX_SCORE
        if not binned and smooth.sum() >= _FEWEST_LEVELS:
            curves = 10 ** loess(levels[smooth], np.log10(observed[:, smooth]), totals[levels[smooth]])
            curves[:, levels[~smooth]] = observed[:, ~smooth]
        elif len(levels):
            curves = np.array([_falling(levels, curve, totals[levels]) for curve in observed])
        else:
            curves = np.full((3, MAX_SCORE + 1), _GREATEST_RATE)
        rates[true, others] = np.clip(curves, _LEAST_RATE, _GREATEST_RATE)
        rates[true, true] = 1 - rates[true].sum(axis=0)
    return rates


def _falling(levels: Longs, rates: Floats, weights: Longs) -> Floats:
    """The rate at every score, with neighbours pooled until none rises with quality.

    Merging and averaging put few bases, and many of them wrong, on the scores between bins. A curve or a
    line through those would misjudge the common scores beside them a hundredfold.
    """
    from scipy.optimize import isotonic_regression  # slow to import, and only bins need it

    pooled = isotonic_regression(rates, weights=weights, increasing=False).x
    return np.exp(np.interp(np.arange(MAX_SCORE + 1), levels, np.log(pooled)))


def loess(levels: Longs, curves: Floats, weights: Longs) -> Floats:
    """Each curve at every score, flat beyond `levels`: local parabolas at a few knots, and cubics between.

    The knots are those of R's `loess`, which cuts the levels at medians into small cells.
    """
    margin = 0.005 * (levels[-1] - levels[0])  # R's
    cuts = _cuts(levels, int(len(levels) * _SPAN * _CELL))
    knots = np.array([levels[0] - margin, *cuts, levels[-1] + margin])
    offsets = levels - knots[:, None]
    radii = np.sort(np.abs(offsets))[:, int(_SPAN * len(levels)) - 1, None]
    roots = np.sqrt(weights * np.clip(1 - (np.abs(offsets) / radii) ** 3, 0, None) ** 3)
    design = roots[..., None] * offsets[..., None] ** np.arange(3)
    heights, slopes, _ = (np.linalg.pinv(design) @ (roots[..., None] * curves.T)).transpose(1, 2, 0)
    scores = np.clip(np.arange(MAX_SCORE + 1), levels[0], levels[-1])
    right = np.searchsorted(knots, scores)
    left, width = right - 1, knots[right] - knots[right - 1]
    along = (scores - knots[left]) / width
    from_left = heights[:, left] * (1 + 2 * along) + slopes[:, left] * width * along
    from_right = heights[:, right] * (3 - 2 * along) - slopes[:, right] * width * (1 - along)
    return from_left * (1 - along) ** 2 + from_right * along**2


def _cuts(levels: Longs, most: int) -> list[float]:
    if len(levels) <= max(most, 1):
        return []
    half = (len(levels) + 1) // 2
    return [*_cuts(levels[:half], most), levels[half - 1], *_cuts(levels[half:], most)]
