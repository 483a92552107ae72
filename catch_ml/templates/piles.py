"""Reads laid over a draft, and their consensus."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.anchors import index_query
from catch_ml.alignment.banded import GAP, UNCOVERED
from catch_ml.alignment.encoding import UNKNOWN, Packed, decode, encode, pack, sequence_at
from catch_ml.alignment.pairwise import Aligner, align, new_aligner
from catch_ml.core.arrays import Bytes, Longs, Shorts
from catch_ml.runtime.jit import kernel, step

# Reads lose bases more often than they gain them, so a base needs under half of them: the noisier, the fewer.
_ENOUGH_FOR_A_BASE, _LEAST_FOR_A_BASE = 0.45, 0.35
LONG_GAP = 8  # bases: errors seldom shift a read so far, and hardly ever several at one place
LONG_GAP_SITES = 5  # the substitutions for which one counts
_GAP_REACH = 2 * LONG_GAP_SITES + 2  # columns on either side of it
_MOST_ROUNDS = 3  # later ones only go back and forth


class Pile(NamedTuple):
    """By read: its `Alignment` with the draft as the query, each gap as far on as a homopolymer allows."""

    opposite: Bytes
    inserted: Shorts
    starts: Longs


def pile_up(draft: str, reads: list[str]) -> Pile:
    packed, shape = pack(reads), (len(reads), len(draft))
    pile = Pile(
        np.empty(shape, np.uint8), np.empty((shape[0], shape[1] + 1), np.int16), np.empty(shape[0], np.int64)
    )
    _align_all(encode(draft), packed, new_aligner(max(len(draft), packed.longest), noisy=True), pile)
    return pile


def polished(draft: str, reads: list[str], error_rate: float) -> str:
    """The consensus of reads, from a draft that may be one of them, or a relative's gene."""
    share = max(_ENOUGH_FOR_A_BASE - error_rate, _LEAST_FOR_A_BASE)
    for _ in range(_MOST_ROUNDS):
        before, draft = draft, _voted(draft, reads, pile_up(draft, reads), share)
        if draft == before:
            break
    return draft


def variants_in(draft: str, reads: list[str]) -> Bytes:
    """A pile's `opposite`, in which a long gap reads as a run of substitutions."""
    pile = pile_up(draft, reads)
    _mark_long_gaps(encode(draft), pile, np.empty(len(draft) + 1, np.int64))
    return pile.opposite


def tally_columns(opposite: Bytes, rows: Longs) -> Longs:
    """By column and code: how many of those reads have it."""
    tallies = np.zeros((UNCOVERED + 1, opposite.shape[1]), np.int64)
    _tally(opposite, rows, tallies)
    return tallies.T  # NumPy is slow to reduce short rows that lie side by side


def _voted(draft: str, reads: list[str], pile: Pile, share: float) -> str:
    tallies, own = tally_columns(pile.opposite, np.arange(len(reads))), encode(draft)
    cover = len(reads) - tallies[:, UNCOVERED]
    if not len(covered := np.flatnonzero(2 * cover >= len(reads))):
        return draft
    first, stop = int(covered[0]), int(covered[-1]) + 1
    support = 2 * tallies[:, :UNKNOWN] + (own[:, None] == np.arange(UNKNOWN))  # the draft breaks ties
    letters = list(decode(support.argmax(axis=1).astype(np.uint8)))
    needed = share * cover
    for column in np.flatnonzero(cover - tallies[:, GAP] < needed):
        letters[column] = ""
    # By read, where it stands after each column.
    places = pile.starts[:, None] + np.cumsum(pile.inserted[:, :-1] + (pile.opposite < GAP), axis=1)
    for column in np.flatnonzero(np.count_nonzero(pile.inserted[:, 1:], axis=0) > needed):
        spans = zip(reads, places[:, column].tolist(), pile.inserted[:, column + 1].tolist(), strict=True)
        letters[column] += _shared_start([read[at : at + size] for read, at, size in spans], needed[column])
    heads = [read[:start] for read, start in zip(reads, pile.starts.tolist(), strict=True)]
    tails = [read[at:] for read, at in zip(reads, places[:, -1].tolist(), strict=True)]
    head, tail = (sorted(ends, key=len)[(len(ends) - 1) // 2] for ends in (heads, tails))
    return head * (first == 0) + "".join(letters[first:stop]) + tail * (stop == len(draft))


def _shared_start(inserts: list[str], needed: float) -> str:
    letters = ""
    while (
        len(next_ones := [insert[len(letters)] for insert in inserts if len(insert) > len(letters)]) > needed
    ):
        letters += max("ACGT", key=next_ones.count)
    return letters


@kernel
def _align_all(draft: Bytes, reads: Packed, aligner: Aligner, pile: Pile) -> None:
    index_query(draft, aligner.anchors)
    for row in range(len(pile.starts)):
        read, opposite, inserted = sequence_at(reads, row), pile.opposite[row], pile.inserted[row]
        pile.starts[row] = align(draft, read, aligner, opposite, inserted)
        _push_gaps(draft, read, pile.starts[row], opposite, inserted)


@step
def _push_gaps(draft: Bytes, read: Bytes, place: int, opposite: Bytes, inserted: Shorts) -> None:
    """Equal errors must fall in one column, or none of them would have the majority."""
    for column in range(len(draft)):
        if inserted[column] and opposite[column] < GAP and read[place] == draft[column]:
            opposite[column] = read[place]
            inserted[column], inserted[column + 1] = 0, inserted[column + 1] + inserted[column]
        place += inserted[column]
        if opposite[column] == GAP:
            after = column
            while after < len(draft) - 1 and opposite[after] == GAP and not inserted[after + 1]:
                after += 1
            if opposite[after] == draft[column]:
                opposite[column], opposite[after] = opposite[after], GAP
        place += opposite[column] < GAP


@kernel
def _mark_long_gaps(draft: Bytes, pile: Pile, shifts: Longs) -> None:
    """Cheap gaps break a long one into pieces, so it shows in the shift over a window."""
    for row in range(len(pile.starts)):
        opposite, inserted = pile.opposite[row], pile.inserted[row]
        shifts[0] = 0
        for column in range(len(draft)):
            shifts[column + 1] = shifts[column] + inserted[column] - (opposite[column] == GAP)
        for column in range(_GAP_REACH, len(draft) - _GAP_REACH):
            shift = shifts[column + _GAP_REACH] - shifts[column - _GAP_REACH]
            if abs(shift) >= LONG_GAP:
                opposite[column] = (draft[column] + 1 + (shift < 0)) % UNKNOWN


@kernel
def _tally(opposite: Bytes, rows: Longs, tallies: Longs) -> None:
    for row in rows:
        codes = opposite[row]
        for column in range(len(codes)):
            tallies[codes[column], column] += 1
