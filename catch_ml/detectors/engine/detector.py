"""What a detector declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from catch_ml.core.arrays import Flags, Longs, Structs
from catch_ml.detectors.engine.evidence import Evidence


def fields(integers: str = "", reals: str = "", flags: str = "") -> np.dtype[np.void]:
    """A row type from blank-separated names. Rows start as zeros, which must mean "no evidence"."""
    kinds = ((integers, np.int32), (reals, np.float32), (flags, np.bool_))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


class Vote(NamedTuple):
    """A verdict to show to users, with the fields that hold it and its score."""

    title: str
    score: str
    verdict: str


@dataclass(frozen=True)
class Detector:
    """`score(evidence, candidates, rows)` fills a row per query, using only that query's set of candidates.

    Field `f` of `row_type` becomes column `{name}_{f}`. De novo, `may_parent(parent reads, query
    reads)` narrows the candidates, and reads flagged in the field `bars_parents` are left out.
    One that is `only` for the reference is given that first: `score(reference, evidence, candidates, rows)`.
    It runs on `accurate` reads, on `noisy` ones, or on `any`.
    """

    name: str
    row_type: np.dtype[np.void]
    score: Callable[..., None]
    only: Literal["denovo", "reference"] | None = None
    may_parent: Callable[[Longs, Longs], Flags] = lambda parent, query: parent >= 2 * query
    bars_parents: str | None = None
    votes: tuple[Vote, ...] = ()
    reads: Literal["accurate", "noisy", "any"] = "accurate"

    def rows(self, evidence: Evidence, allowed: Flags, reference: object = None) -> Structs:
        """`allowed` is queries by candidates, and may leave out unused columns."""
        candidates: Longs = allowed @ (1 << np.arange(allowed.shape[1]))
        rows = np.zeros(len(candidates), self.row_type)
        self.score(*[reference] * (self.only == "reference"), evidence, candidates, rows)
        return rows
