"""Which of the proposed templates stand for a molecule of their own."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Flags, Longs
from catch_ml.templates.errors import Errors, Strands
from catch_ml.templates.gathered import ALIKE_IN_LENGTH, LONGEST_FLANK, UNRELATED_RATE
from catch_ml.templates.ligations import find_ligated
from catch_ml.templates.piles import LONG_GAP, LONG_GAP_SITES
from catch_ml.templates.placing import place

PARENT_FOLD = 8  # a join with fewer reads than this part of each parent's is no gene copy
_BLURRED = 0.06  # of a read's errors: a join that is no further from a parent would draw the parent's reads
_NEAR, _FAR = 3, 10  # edits from a parent: fewer are for the step on near joins, and no gene copy has more
_FRAGMENT_FOLD = 20  # reads break anywhere, so far fewer than this part of them break at one place


def pruned(proposed: dict[str, Strands], errors: Errors, threads: int | None) -> list[str]:
    """Most reads first, less each that is a commoner one again, a piece of one, or a rare join of two.

    The reads of such a join are then judged one by one, or pass for copies of a parent.
    """
    templates = sorted(proposed, key=lambda template: (-proposed[template].reads, template))
    groups, placed = [proposed[template] for template in templates], _among_commoner(templates, threads)
    ligated = find_ligated(partial(_at, templates), placed, templates, threads)

    def stands(rank: int, fit: Any) -> bool:
        own, length = groups[rank], len(templates[rank])
        if not fit.found or length - fit.span > LONGEST_FLANK or fit.single_edits > UNRELATED_RATE * fit.span:
            return not ligated[rank]
        if length < ALIKE_IN_LENGTH * len(templates[fit.closest]) and fit.span > ALIKE_IN_LENGTH * length:
            return _FRAGMENT_FOLD * own.reads > groups[fit.closest].reads
        sites = fit.lone + LONG_GAP_SITES * (fit.single_indels - fit.gaps >= LONG_GAP - 1)
        if not errors.tell_apart(sites, own, groups[fit.closest], length):
            return False
        if fit.bimera_edits == fit.single_edits:
            return True
        rarer = min(groups[fit.parent_a], groups[fit.parent_b])
        clear = fit.single_edits - fit.bimera_edits > _BLURRED * errors.rate * length
        common = PARENT_FOLD * own.reads > rarer.reads
        return (clear and common) or errors.tell_apart(fit.joined_lone, own, rarer, length)

    return [templates[rank] for rank, fit in enumerate(placed.itertuples()) if stands(rank, fit)]


def exact_joins(templates: list[str], reads: Longs, threads: int | None) -> Flags:
    """Those that commoner ones spell, and that are too rare or too far from them to be gene copies.

    The templates come most reads first.
    """
    placed = _among_commoner(templates, threads)
    commoner = np.maximum(reads[placed["parent_a"]], reads[placed["parent_b"]])
    least = np.where(commoner >= PARENT_FOLD * reads, _NEAR, _FAR)
    return np.asarray((placed["edits"] == 0) & (placed["single_edits"] >= least))


def _among_commoner(templates: list[str], threads: int | None) -> pd.DataFrame:
    ranks = np.arange(len(templates))
    return place(partial(_at, templates), ranks, templates, threads, eligible=ranks)


def _at(templates: list[str], rows: Longs) -> list[str]:
    return [templates[row] for row in rows.tolist()]
