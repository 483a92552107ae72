"""A read with a sequencing error or two shares the verdict of the more abundant sequence that it copies."""

from typing import NamedTuple

import numpy as np

from catch_ml.arrays import Flags, Floats, Longs
from catch_ml.detectors.fitting import RAGGED_BASES
from catch_ml.ensemble.fit_features import Fit

MAX_COPY_EDITS = 2
_NEAR_SHARE = 0.016


class Lineage(NamedTuple):
    """`source` is each row's closest more abundant row, or itself where none is near.

    A `copy` is too close to its source to be told apart as a chimera, and takes the source's probability.
    Other rows take the higher of their own and the source's.
    """

    source: Longs
    copy: Flags

    @classmethod
    def of(cls, fit: Fit, closest: Longs) -> Lineage:
        covered = fit.found & (fit["unseen"] <= RAGGED_BASES)
        copy = covered & (fit.single_edits <= MAX_COPY_EDITS)
        near = covered & (copy | (fit.single_edits <= _NEAR_SHARE * fit.lengths))
        return cls(np.where(near, closest, np.arange(len(copy))), copy)

    @classmethod
    def unrelated(cls, rows: int) -> Lineage:
        return cls(np.arange(rows), np.zeros(rows, bool))

    def without(self, independent: Flags) -> Lineage:
        """The same, but the given rows take nothing from their sources."""
        return Lineage(
            np.where(independent, np.arange(len(self.source)), self.source), self.copy & ~independent
        )

    def deciding_rows(self, own: Floats) -> Longs:
        """For each row, the one along its line of sources whose own probability is the highest."""
        own = np.where(self.copy, -1.0, own)
        best, ancestor = np.arange(len(own)), self.source
        while True:
            best = np.where(own[best[ancestor]] > own[best], best[ancestor], best)
            if (ancestor[ancestor] == ancestor).all():
                return np.where(own[ancestor] > own[best], ancestor, best)
            ancestor = ancestor[ancestor]
