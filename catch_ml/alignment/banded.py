"""The one aligner with affine gaps (Gotoh 1982), in a band: between anchors, or over whole sequences."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN
from catch_ml.core.arrays import Bytes, Ints, Shorts
from catch_ml.runtime.jit import step, typed

# What stands opposite a query base, beside the base codes.
GAP = UNKNOWN + 1
UNCOVERED = UNKNOWN + 2

# Where a path must begin and end: at both corners, only at the origin, or anywhere on the edges.
CLOSED, OPEN, FREE = map(typed, range(3))

MAX_CELLS = 1 << 18  # between two anchors: a stretch that needs more is unrelated anyway
WIDEST_BAND = 512  # over whole sequences; ITS relatives differ by shorter inserts
_IMPOSSIBLE = -(1 << 28)  # far below any score, with room to fall in 32 bits
_FROM_ABOVE, _FROM_LEFT, _ABOVE_GOES_ON, _LEFT_GOES_ON = 1, 2, 4, 8  # the bits of a move


class Scoring(NamedTuple):
    """Scores of a pair of bases, and costs of gaps. Opening includes the first position."""

    match: int
    mismatch: int
    gap_open: int
    gap_extend: int
    end_open: int
    end_extend: int


OWN_SCORES = Scoring(2, -3, 7, 2, 7, 2)  # BLASTN's defaults
NOISY_SCORES = Scoring(2, -3, 4, 2, 4, 2)  # a gap costs as much as a mismatch, being as common an error
VSEARCH_SCORES = Scoring(2, -4, 20, 2, 2, 1)  # its defaults
DADA2_SCORES = Scoring(5, -4, 8, 8, 0, 0)  # its defaults


class Band(NamedTuple):
    """Scratch space. Column `k` of row `i` pairs `i` query bases with `i + shifts[0] + k` parent bases."""

    best: Ints
    above: Ints
    moves: Bytes


class Stretch(NamedTuple):
    """Bases to align: they run from the two origins in `direction`, which is 1 or -1."""

    query_origin: int
    parent_origin: int
    query_length: int
    parent_length: int
    direction: int


def new_band(longest: int) -> Band:
    moves = np.empty(max(MAX_CELLS, (longest + 1) * WIDEST_BAND), np.uint8)
    return Band(np.empty(MAX_CELLS, np.int32), np.empty(MAX_CELLS, np.int32), moves)


@step
def align_band(
    query: Bytes,
    parent: Bytes,
    stretch: Stretch,
    scoring: Scoring,
    ends: int,
    shifts: tuple[int, int],
    band: Band,
    opposite: Bytes,
    inserted: Shorts,
) -> tuple[int, int, int]:
    """Write the best path into `Alignment`'s rows. Its parent less query position stays within `shifts`.

    Returns the query and parent bases used up to its end, and the parent bases that a `FREE` path skips.
    """
    lowest, width = shifts[0], shifts[1] - shifts[0] + 1
    row, used = end = _fill(query, parent, stretch, scoring, ends, lowest, width, band)
    going_up = going_left = False
    while min(row, used) > 0 or (ends != FREE and row + used > 0):
        along_edge = _FROM_ABOVE if row else _FROM_LEFT
        move = band.moves[row * width + used - row - lowest] if min(row, used) > 0 else along_edge
        position = stretch.query_origin + stretch.direction * (row - 1)
        if going_left or (not going_up and move & _FROM_LEFT):
            inserted[position + (stretch.direction > 0)] += 1
            going_left, used = bool(move & _LEFT_GOES_ON), used - 1
        elif going_up or move & _FROM_ABOVE:
            opposite[position] = GAP
            going_up, row = bool(move & _ABOVE_GOES_ON), row - 1
        else:
            opposite[position] = parent[stretch.parent_origin + stretch.direction * (used - 1)]
            row, used = row - 1, used - 1
    return end[0], end[1], used


@step
def _end_gap(scoring: Scoring, length: int) -> int:
    return scoring.end_open + scoring.end_extend * (length - 1) if length else 0


@step
def _fill(
    query: Bytes, parent: Bytes, span: Stretch, scoring: Scoring, ends: int, low: int, width: int, band: Band
) -> tuple[int, int]:
    """Note the best move into each cell, and return the cell at which to stop. Ties favour pairing."""
    best, above, rows, columns = band.best, band.above, span.query_length, span.parent_length
    anchored = ends != FREE
    # Beside an anchor an N in the query matches, or gaps would be opened to dodge a run of them.
    unknown_base, unknown_other = (scoring.match, scoring.mismatch) if anchored else (0, 0)
    for place in range(width + 1):
        inside = place < width and 0 <= low + place <= columns
        best[place], above[place] = -_end_gap(scoring, low + place) if inside else _IMPOSSIBLE, _IMPOSSIBLE
    end, end_score = (rows, columns) if anchored else (0, 0), _IMPOSSIBLE
    for row in range(1, rows + 1):
        first, stop = max(0, 1 - row - low), min(width, columns - row - low + 1)
        score = left = _IMPOSSIBLE
        if 0 < first <= width:  # the band reaches the edge, where no parent base is used yet
            best[first - 1] = -_end_gap(scoring, row)
            score = best[first - 1] if anchored else score
        base = query[span.query_origin + span.direction * (row - 1)]
        position = span.parent_origin + span.direction * (row + low + first - 1)
        for signed_column in range(first, stop):
            column, next_column = np.uint64(signed_column), np.uint64(signed_column + 1)
            other, position = parent[np.uint64(position)], position + span.direction
            pair = unknown_other if other == UNKNOWN else scoring.match if base == other else scoring.mismatch
            paired = best[column] + (unknown_base if base == UNKNOWN else pair)
            opened, extended = best[next_column] - scoring.gap_open, above[next_column] - scoring.gap_extend
            above[column] = up = max(opened, extended)
            move = _ABOVE_GOES_ON * (extended > opened) | _FROM_ABOVE * (up > paired)
            opened, extended = score - scoring.gap_open, left - scoring.gap_extend
            left = max(opened, extended)
            move |= _LEFT_GOES_ON * (extended > opened) | _FROM_LEFT * (left > max(paired, up))
            band.moves[np.uint64(row * width + signed_column)] = move
            best[column] = score = max(paired, up, left)
        first -= anchored and first > 0
        for last in range(first if row == rows else max(first, stop - 1), stop if ends != CLOSED else 0):
            used = row + low + last
            score = best[last] - (0 if anchored else _end_gap(scoring, rows - row + columns - used))
            # Of equal ends an open path takes the first, and a free one the last.
            if (row == rows or used == columns) and score + (not anchored) > end_score:
                end, end_score = (row, used), score
    return end
