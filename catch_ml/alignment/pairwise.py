"""Pairwise alignment with free end gaps, written in the query's coordinates.

Exact matches are chained, and only the stretches between them are aligned base by base, so time
grows with the length and not with its square. Alignments of close sequences are optimal.
"""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.anchors import Anchors, chain_anchors, find_anchors, index_query, new_anchors
from catch_ml.alignment.banded import (
    CLOSED,
    GAP,
    MAX_CELLS,
    NOISY_SCORES,
    OPEN,
    OWN_SCORES,
    UNCOVERED,
    Band,
    Scoring,
    Stretch,
    align_band,
    new_band,
)
from catch_ml.alignment.encoding import UNKNOWN, encode
from catch_ml.core.arrays import Bytes, Shorts
from catch_ml.runtime.jit import kernel, step, typed

_INNER_MARGIN = 3  # beyond the two anchors' diagonals, for a short gap that another undoes
_END_MARGIN = 8  # wider, as no second anchor says how far an end is shifted
_FORWARD, _BACKWARD = typed(1), typed(-1)


class _Gaps(NamedTuple):
    """When to open them. A stretch is variable rather than shifted if it has a `few` mismatches, or up to a
    share: `inner` between anchors, and `outer` at an end.
    """

    scoring: Scoring
    few: int
    inner: float
    outer: float


_BETWEEN_GENES = _Gaps(OWN_SCORES, 3, 0.5, 0.4)  # two gaps cost more than three mismatches
_IN_NOISY_READS = _Gaps(NOISY_SCORES, 2, 0.0, 0.0)


class Aligner(NamedTuple):
    """Scratch space for one thread."""

    anchors: Anchors
    band: Band
    gaps: _Gaps


class Alignment(NamedTuple):
    """`opposite[i]` is the parent's code, GAP or UNCOVERED at query base `i`.

    `inserted[i]` counts parent bases that lie before query base `i`; it has one more entry than the
    query has bases. The aligned part of the parent begins at `parent_start`.
    """

    opposite: Bytes
    inserted: Shorts
    parent_start: int


def new_aligner(longest: int, noisy: bool = False) -> Aligner:
    """Among `noisy` reads, most differences are short gaps."""
    return Aligner(new_anchors(longest), new_band(longest), _IN_NOISY_READS if noisy else _BETWEEN_GENES)


def align_pair(query: str, parent: str) -> Alignment:
    """Align two sequences. Without a shared 8-mer, the whole query is UNCOVERED."""
    opposite, inserted = np.empty(len(query), np.uint8), np.empty(len(query) + 1, np.int16)
    aligner = new_aligner(max(len(query), len(parent)))
    parent_start = _align_once(encode(query), encode(parent), aligner, opposite, inserted)
    return Alignment(opposite, inserted, parent_start)


@kernel
def _align_once(query: Bytes, parent: Bytes, aligner: Aligner, opposite: Bytes, inserted: Shorts) -> int:
    index_query(query, aligner.anchors)
    return align(query, parent, aligner, opposite, inserted)


@step
def align(query: Bytes, parent: Bytes, aligner: Aligner, opposite: Bytes, inserted: Shorts) -> int:
    """Fill an `Alignment`'s rows and return its `parent_start`. Call `index_query` first, once per query."""
    clear_rows(len(query), opposite, inserted)
    anchors, band, gaps = aligner
    count = find_anchors(query, parent, anchors)
    if count == 0:
        return 0
    anchor = chain_anchors(anchors, count)
    start = anchors.stop[anchor]
    parent_start = start + anchors.shift[anchor]
    tail = Stretch(start, parent_start, len(query) - start, len(parent) - parent_start, _FORWARD)
    _align_stretch(query, parent, tail, OPEN, gaps, band, opposite, inserted)
    while anchor >= 0:
        stop, shift, previous = anchors.stop[anchor], anchors.shift[anchor], anchors.previous[anchor]
        between = Stretch(stop, stop + shift, start - stop, parent_start - stop - shift, _FORWARD)
        _align_stretch(query, parent, between, CLOSED, gaps, band, opposite, inserted)
        start = max(anchors.start[anchor], anchors.stop[previous] if previous >= 0 else 0)
        parent_start = start + shift
        _copy(parent[parent_start : stop + shift], opposite[start:stop])
        anchor = previous
    head = Stretch(start - 1, parent_start - 1, start, parent_start, _BACKWARD)
    return parent_start - _align_stretch(query, parent, head, OPEN, gaps, band, opposite, inserted)


@step
def clear_rows(length: int, opposite: Bytes, inserted: Shorts) -> None:
    for position in range(length):
        opposite[position] = UNCOVERED
    for position in range(length + 1):
        inserted[position] = 0


@step
def _copy(source: Bytes, target: Bytes) -> None:
    for position in range(len(source)):
        target[position] = source[position]


@step
def _align_stretch(
    query: Bytes,
    parent: Bytes,
    stretch: Stretch,
    ends: int,
    gaps: _Gaps,
    band: Band,
    opposite: Bytes,
    inserted: Shorts,
) -> int:
    """Align without gaps where that fits well, else within a band. Returns the parent bases used."""
    paired = min(stretch.query_length, stretch.parent_length)
    surplus = stretch.parent_length - stretch.query_length
    mismatches = 0
    for offset in range(paired):
        position = np.uint64(stretch.query_origin + stretch.direction * offset)
        opposite[position] = parent[np.uint64(stretch.parent_origin + stretch.direction * offset)]
        mismatches += differs(query[position], opposite[position])
    if ends == OPEN:
        if mismatches <= max(1, gaps.outer * paired):
            return paired
        shifts = -_END_MARGIN, _END_MARGIN
    else:
        if surplus == 0 and mismatches <= max(gaps.few, gaps.inner * paired):
            return paired
        shifts = min(0, surplus) - _INNER_MARGIN, max(0, surplus) + _INNER_MARGIN
    if (stretch.query_length + 2) * (shifts[1] - shifts[0] + 1) <= MAX_CELLS:
        end = align_band(query, parent, stretch, gaps.scoring, ends, shifts, band, opposite, inserted)
        for offset in range(end[0], paired):
            opposite[stretch.query_origin + stretch.direction * offset] = UNCOVERED
        return end[1]
    if ends == CLOSED:  # hundreds of unrelated bases: one gap anywhere will do
        for offset in range(paired, stretch.query_length):
            opposite[stretch.query_origin + offset] = GAP
        inserted[stretch.query_origin + paired] += max(0, surplus)
    return paired


@step
def differs(base: int, opposite: int) -> bool:
    """A substitution or a gap. Unknown and uncovered bases are no difference."""
    return (opposite == GAP) | ((opposite != base) & (opposite < UNKNOWN) & (base < UNKNOWN))
