"""A run's errors, as its reads show them, and which differences they can explain."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catch_ml.core.arrays import Flags, Floats, Longs

_BEST_SHARE = 0.3  # of reads: these have a template of their own, even where most are rare or chimeric
_SUBSTITUTION_SHARES = 0.25, 0.6  # of errors, in any run; beyond that the templates are wrong
_SHARE_SPREAD = 0.04  # between reads
_MAX_SURPRISE = 3.0  # standard deviations
_WORST_READ = 0.19  # errors per base
_USUAL_RATE = 0.08  # presumed where no read has a template to show it
# In one read, a second parent saves a share of the edits by luck. It saves a few more, or a share of the
# length, if the read is a rare gene copy: those of a genome are mosaics of each other.
_CHANCE_SHARE, _COPY_EDITS, _COPY_SHARE = 0.025, 3, 0.0035
_MAX_CROWDING = 12.0  # log odds, which a poor stretch of a read seldom passes
_HOT_SPOT_FOLD, _HOTTEST = 6, 0.3  # the worst site is misread so much more often than the mean, up to that
_SITES_PER_RATE = 30  # at one error in ten, three sites can all be hot spots of one strand
_SUPPORT = 0.8  # of a variant's reads show it at any one site
_ONE_SIDED = 3.0  # standard deviations
_STRAND_SITES, _STRAND_SITES_PER_ERROR = 6, 0.15  # at no more do most reads of a strand share an error


class Strands(NamedTuple):
    """A group of reads, and how many of them were read on the other strand."""

    reads: float
    turned: float

    @classmethod
    def of(cls, turned: Flags, scale: float = 1) -> Strands:
        return cls(scale * len(turned), scale * int(turned.sum()))

    def lean_from(self, others: Strands) -> bool:
        """Whether these reads keep to one strand far more than the `others` do."""
        total = self.reads + others.reads
        share = (self.turned + others.turned) / total
        spread = math.sqrt(self.reads * share * (1 - share) * others.reads / total)
        least = max(_ONE_SIDED * spread, self.reads * min(share, 1 - share) / 2)
        return abs(self.turned - self.reads * share) > least


@dataclass(frozen=True)
class Errors:
    """`rate` is a typical read's edits per base, and `share` that of substitutions among its errors."""

    rate: float
    share: float

    @classmethod
    def shown_by(cls, placed: pd.DataFrame, rows: Longs) -> Errors:
        """From the table that `place` gives for some `rows`.

        Most short reads can be flawless, and their median would be no error. So such repeats only dilute.
        """
        found = placed["found"].to_numpy()
        repeats = found & (placed["single_edits"] == 0).to_numpy() & pd.Index(rows).duplicated()
        placed = placed[found & ~repeats]
        if placed.empty:
            return cls(_USUAL_RATE, _SUBSTITUTION_SHARES[1])
        rates = edit_rates(placed)
        best = placed[rates <= np.quantile(rates, _BEST_SHARE)]
        substitutions, gaps = best["substitutions"].sum() + 1, best["gaps"].sum() + 1
        share = float(np.clip(substitutions / (substitutions + gaps), *_SUBSTITUTION_SHARES))
        plain = cls(0, share).surprise(placed["substitutions"], placed["gaps"]) < _MAX_SURPRISE / 2
        rate = np.median(rates[plain] if plain.any() else rates) * (len(placed) / found.sum())
        return cls(max(float(rate), 1e-3), share)

    def excess(self, substitutions: ArrayLike, gaps: ArrayLike) -> Floats:
        """The substitutions beyond those that a read's gaps foretell."""
        return np.subtract(substitutions, np.multiply(gaps, self.share / (1 - self.share)))

    def surprise(self, substitutions: ArrayLike, gaps: ArrayLike) -> Floats:
        """The `excess`, in standard deviations."""
        events = np.add(substitutions, gaps, dtype=float)
        variance = events * self.share * (1 - self.share) + (_SHARE_SPREAD * events) ** 2
        return np.asarray(self.excess(substitutions, gaps) * (1 - self.share) / np.sqrt(variance + 0.5))

    def explain(self, placed: pd.DataFrame, model: str = "") -> Flags:
        """Whether errors are all that the closest template leaves, or with `joined_` the best two."""
        substitutions, gaps = placed[f"{model}substitutions"], placed[f"{model}gaps"]
        likely = self.surprise(substitutions, gaps) < _MAX_SURPRISE
        few = substitutions + gaps <= _WORST_READ * placed["span"]
        return np.asarray(placed["found"] & likely & few)

    def explain_closely(self, placed: pd.DataFrame, model: str = "") -> Flags:
        """The same, and no stretch looks like another organism's."""
        return self.explain(placed, model) & (placed[f"{model}crowding"] < _MAX_CROWDING).to_numpy()

    def tell_apart(self, sites: int, group: Strands, source: Strands, length: int) -> bool:
        """Whether a `group` of reads shares so many substitutions that they are no misreadings of a `source`.

        Errors recur, so the sites are taken for the worst of the sequence, and the reads for the luckiest.
        They also depend on the bases just read, so those that recur keep to one strand.
        """
        if sites <= int(_SITES_PER_RATE * self.rate):
            return False
        if sites < _STRAND_SITES + _STRAND_SITES_PER_ERROR * self.rate * length and group.lean_from(source):
            return False
        reads, others = group.reads, source.reads
        ranks = np.arange(1, sites + 1)
        chances = min(_HOTTEST, _HOT_SPOT_FOLD * self.rate) / np.sqrt(ranks)
        evidence = np.sum(-_SUPPORT * reads * np.log(chances) - np.log(3 * length / ranks))
        choices = math.lgamma(reads + others + 1) - math.lgamma(reads + 1) - math.lgamma(others + 1)
        return bool(evidence > choices)


def edit_rates(placed: pd.DataFrame) -> Floats:
    return (placed["single_edits"] / placed["span"].clip(lower=1)).to_numpy()


def gains_by_joining(placed: pd.DataFrame) -> Flags:
    gain = placed["single_edits"] - placed["edits"] - 2 * (placed["segments"] - 2).clip(lower=0)
    as_copy = np.maximum(_COPY_EDITS, _COPY_SHARE * placed["span"])
    return np.asarray(gain > as_copy + _CHANCE_SHARE * placed["edits"])
