"""Our own evidence on noisy reads: whether the differences that parents leave can be the read's own errors.

Errors are mostly short gaps, and strike anywhere. Genes differ mostly by substitutions, crowded in their
variable stretches. So a read's gaps tell how many substitutions to expect of it.
"""

import math

from catch_ml.alignment.banded import GAP, UNCOVERED
from catch_ml.alignment.encoding import UNKNOWN
from catch_ml.core.arrays import Longs, Struct, Structs
from catch_ml.detectors.engine.detector import Detector, fields
from catch_ml.detectors.engine.evidence import (
    ALL_DIFFER,
    LIKE_A,
    LIKE_B,
    Evidence,
    Read,
    compare_parents,
    read_at,
)
from catch_ml.detectors.engine.fitting import Bimera, best_bimera, closest_parent
from catch_ml.runtime.jit import kernel, step

_APART = 3  # bases: closer differences may be one event, such as a gap that was misplaced
_FOREIGN_RATE = 0.03  # lone substitutions per base in a stretch from another organism
_LONE_PER_GAP = 0.5  # lone substitutions among errors, about

# `start` and `stop` bound the part of the query that the closest parent covers; `span` is that of the parent.
# The query's longest stretch with mostly nothing opposite runs from `spare_start` to `spare_stop`.
# Four fields describe what the closest parent leaves, and again, after `joined_`, what the best two leave:
# `gaps` counts runs of any length, and `lone` the substitutions with no difference shortly before them.
# `crowding` is the log odds that the worst stretch is from another organism.
# Where those two parents differ, the query follows the one of that side (`yes`), the other (`no`) or neither.
_ROW = fields(
    integers="""start stop span spare_start spare_stop gaps substitutions lone
        joined_gaps joined_substitutions joined_lone left_yes left_no right_yes right_no neither""",
    reals="crowding joined_crowding",
)


@kernel
def _score(evidence: Evidence, candidates: Longs, rows: Structs) -> None:
    for query in range(len(rows)):
        if candidates[query]:
            read, row = read_at(evidence, query), rows[query]
            closest, bimera = closest_parent(read, candidates[query]), best_bimera(read, candidates[query])
            _describe_cover(read, closest, row)
            left = _left_by(read, Bimera(closest, closest, 0, len(read.bases), 0))
            row["gaps"], row["substitutions"], row["lone"], row["crowding"] = left
            if bimera.a != bimera.b:
                left = _left_by(read, bimera)
                _vote(read, bimera, row)
            row["joined_gaps"], row["joined_substitutions"], row["joined_lone"], row["joined_crowding"] = left


@step
def _describe_cover(read: Read, candidate: int, row: Struct) -> None:
    opposite, inserted = read.opposite[candidate], read.inserted[candidate]
    start, stop, span = 0, len(read.bases), 0
    while start < stop and opposite[start] == UNCOVERED:
        start += 1
    while stop > start and opposite[stop - 1] == UNCOVERED:
        stop -= 1
    for position in range(start, stop):
        span += (opposite[position] != GAP) + inserted[position]
    row["start"], row["stop"], row["span"] = start, stop, span
    first = surplus = most = 0
    for position in range(len(read.bases)):
        surplus += 1 if opposite[position] >= GAP else -1
        if surplus <= 0:
            first, surplus = position + 1, 0
        elif surplus > most:
            row["spare_start"], row["spare_stop"], most = first, position + 1, surplus


@step
def _left_by(read: Read, model: Bimera) -> tuple[int, int, int, float]:
    """Gaps, substitutions, the lone ones among those, and their crowding."""
    gaps = substitutions = lone = 0
    last, in_gap, places = -_APART - 1, False, read.scratch[0]
    for position in range(len(read.bases)):
        parent = model.a if position < model.first_cut else model.b
        base, opposite = read.bases[position], read.opposite[parent, position]
        gapped = opposite == GAP or read.inserted[parent, position] > 0
        gaps += gapped and not in_gap
        in_gap = opposite == GAP
        if opposite != base and max(opposite, base) < UNKNOWN:
            substitutions += 1
            places[lone] = position
            lone += position - last > _APART and not gapped
            last = position
        if gapped:
            last = position
    expected = _LONE_PER_GAP * (gaps + 4) / len(read.bases)
    worth, odds, most, last = math.log1p(_FOREIGN_RATE / expected), 0.0, 0.0, 0
    for place in places[:lone]:
        odds = max(odds - _FOREIGN_RATE * (place - last), 0.0) + worth
        most, last = max(most, odds), place
    return gaps, substitutions, lone, most


@step
def _vote(read: Read, bimera: Bimera, row: Struct) -> None:
    compare_parents(read, bimera.a, bimera.b)
    for position in range(len(read.bases)):
        column, left = read.columns[position], position < bimera.first_cut
        if column == LIKE_A:
            row["left_yes"] += left
            row["right_no"] += not left
        elif column == LIKE_B:
            row["left_no"] += left
            row["right_yes"] += not left
        row["neither"] += column == ALL_DIFFER


MISFIT = Detector("misfit", _ROW, _score, may_parent=lambda parent, query: parent > 0, reads="noisy")
