"""Reads as they stand to a set of templates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Flags, Longs
from catch_ml.templates.errors import Errors, edit_rates, gains_by_joining

LONGEST_FLANK = 250  # bases: adapter, barcode and primer, if they could not be cut
UNRELATED_RATE = 0.3  # edits per base
ALIKE_IN_LENGTH = 0.85
_MAX_LOOSE_ENDS = 0.04  # of a template: a read that lacks more is a fragment


@dataclass(frozen=True)
class Gathered:
    """`placed` is the table of `place`. It and the flags go by read."""

    templates: list[str]
    placed: pd.DataFrame
    errors: Errors

    @property
    def closest(self) -> Longs:
        return self.placed["closest"].to_numpy(np.int64)

    @property
    def overhangs(self) -> Longs:
        """The bases of each read before its closest template, and those after it."""
        placed = self.placed
        return np.stack([placed["start"], placed["length"] - placed["stop"]]) * placed["found"].to_numpy()

    @cached_property
    def copies(self) -> Flags:
        """The closest template, or a part of it, with errors and no sign of anything else."""
        inside = self.overhangs.max(axis=0) <= LONGEST_FLANK
        return inside & self.errors.explain_closely(self.placed) & ~gains_by_joining(self.placed)

    @cached_property
    def alike(self) -> Flags:
        """Those that lie along their closest template, however much they differ from it."""
        placed = self.placed
        along = placed["span"] >= ALIKE_IN_LENGTH * np.maximum(self._lengths, placed["length"])
        return np.asarray(placed["found"] & along & (edit_rates(placed) < UNRELATED_RATE))

    @cached_property
    def whole_copies(self) -> Flags:
        return (
            self.copies
            & self.alike
            & (self.placed["span"].to_numpy() >= (1 - _MAX_LOOSE_ENDS) * self._lengths)
        )

    def support(self, weights: Longs | int = 1) -> Longs:
        """By template, its `whole_copies`."""
        whole, support = self.whole_copies, np.zeros(len(self.templates), np.int64)
        np.add.at(support, self.closest[whole], (whole * weights)[whole])
        return support

    @property
    def _lengths(self) -> Longs:
        return np.array([*map(len, self.templates), 0])[self.closest]
