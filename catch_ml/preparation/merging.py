"""Merge the mates of a pair, with the posterior qualities of Edgar and Flyvbjerg (2015).

Shared words propose overlaps without gaps. Each is scored by its log odds given the qualities, so that a
mismatch in a poor tail costs little and one between good bases much. Poor merges are left to the
expected-error filter, which sees every mismatch as a low posterior quality.
"""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, turn
from catch_ml.alignment.words import pushed
from catch_ml.core.arrays import Bytes, Floats, Ints, Longs, Shorts
from catch_ml.core.qualities import MAX_SCORE
from catch_ml.preparation.losses import AMBIGUOUS_OVERLAP, KEPT, MANY_DIFFERENCES, NO_OVERLAP
from catch_ml.preparation.reads import Reads
from catch_ml.runtime.jit import kernel, step

MAX_POSTERIOR = 41  # vsearch's cap
ERROR_RATES: Floats = np.minimum(10 ** (-np.arange(MAX_SCORE + 1) / 10), 0.75)

_WORD = 6  # bases: the shortest overlap holds several words
_COPIES_TRIED = 8  # of one word, so that homopolymers do not take quadratic time
_MIN_VOTES = 3  # the words in 8 bases, the least that --min-overlap allows
_MOST_SHIFTS = 1024  # scored for a pair: more than Illumina's reads have in all, and only a repeat needs them
_UNIT = 64  # scores are in 64ths of a bit
_PERFECT_COLUMN = 1.75 * _UNIT  # what a column of the shortest allowed overlap must score
_UNSEEN_ERRORS = 0.005  # the share of mismatches that qualities do not predict


class _Tables(NamedTuple):
    """Flat, by `_cell`: whether two bases agree, and their qualities."""

    odds: Shorts
    posteriors: Bytes


class _Scratch(NamedTuple):
    """`latest[word]` and `earlier[position]` chain the places of a word in the forward reads, plus one."""

    bases: Bytes
    scores: Bytes
    latest: Ints
    earlier: Ints
    votes: Ints


def _tables() -> _Tables:
    rates = np.pad(ERROR_RATES, (0, 128 - len(ERROR_RATES)), mode="edge")
    low, high = np.minimum.outer(rates, rates), np.maximum.outer(rates, rates)
    agreeing = 1 - low - high + 4 * low * high / 3
    wrong = np.stack([low * (1 - high / 3) / (1 - agreeing), low * high / 3 / agreeing])
    expected = agreeing * (1 - _UNSEEN_ERRORS)
    odds = np.log2(np.stack([(1 - expected) / 0.75, expected / 0.25]))
    posteriors = np.clip(np.round(-10 * np.log10(wrong)), 0, MAX_POSTERIOR)
    return _Tables(np.round(_UNIT * odds).astype(np.int16).ravel(), posteriors.astype(np.uint8).ravel())


_TABLES = _tables()


def merge(
    forward: Reads, reverse: Reads, min_overlap: int, max_differences: int | None
) -> tuple[Reads, Bytes]:
    """A read per pair, and each pair's fate. Mates that do not merge follow one another, on one strand.

    What a read has beyond the start of its mate is adapter, and is dropped.
    """
    room, pairs = len(forward.bases) + len(reverse.bases), len(forward.starts) - 1
    longest = int(max(forward.lengths.max(initial=0), reverse.lengths.max(initial=0)))
    merged = Reads(np.empty(room, np.uint8), np.empty(room, np.uint8), np.zeros(pairs + 1, np.int64))
    fates = np.empty(pairs, np.uint8)
    bases, scores = np.empty((2, longest), np.uint8)
    latest, earlier, votes = (np.zeros(size, np.int32) for size in (4**_WORD, longest, 2 * longest))
    limit = longest if max_differences is None else max_differences
    scratch = _Scratch(bases, scores, latest, earlier, votes)
    _merge_pairs(forward, reverse, min_overlap, limit, _TABLES, scratch, merged, fates)
    used: Longs = merged.starts[-1]
    return Reads(merged.bases[:used], merged.scores[:used], merged.starts), fates


@kernel
def _merge_pairs(
    forward: Reads,
    reverse: Reads,
    min_overlap: int,
    max_differences: int,
    tables: _Tables,
    scratch: _Scratch,
    merged: Reads,
    fates: Bytes,
) -> None:
    for pair in range(len(fates)):
        start, stop = reverse.starts[pair], reverse.starts[pair + 1]
        mate, mate_scores = scratch.bases[: stop - start], scratch.scores[: stop - start]
        turn_read(reverse.bases[start:stop], reverse.scores[start:stop], mate, mate_scores)
        start, stop = forward.starts[pair], forward.starts[pair + 1]
        bases, scores = forward.bases[start:stop], forward.scores[start:stop]
        _vote(bases, start, mate, scratch)
        shift, fate = _best_shift(bases, scores, mate, mate_scores, min_overlap, scratch.votes, tables.odds)
        shift, end = shift if fate == KEPT else len(bases), merged.starts[pair]
        joined, joined_scores = merged.bases[end:], merged.scores[end:]
        if _join(bases, scores, mate, mate_scores, shift, tables, joined, joined_scores) > max_differences:
            fate = MANY_DIFFERENCES
        fates[pair], merged.starts[pair + 1] = fate, end + shift + len(mate)


@step
def turn_read(bases: Bytes, scores: Bytes, turned: Bytes, turned_scores: Bytes) -> None:
    turn(bases, turned)
    for position in range(len(scores)):
        turned_scores[position] = scores[np.uint64(len(scores) - 1 - position)]


@step
def _vote(bases: Bytes, start: int, mate: Bytes, scratch: _Scratch) -> None:
    """Count shared words by `shift + len(mate)`, where the mate begins at `shift` in the forward read.

    Places count from the start of the batch, so those of earlier reads need no clearing.
    """
    latest, earlier, votes = scratch.latest, scratch.earlier, scratch.votes[: len(bases) + len(mate)]
    for diagonal in range(len(votes)):
        votes[diagonal] = 0
    word = 0
    for position in range(len(bases)):
        word = pushed(word, bases[position], _WORD)
        earlier[position] = latest[word]
        latest[word] = start + position + 1
    for position in range(len(mate)):
        word = pushed(word, mate[position], _WORD)
        place, tried = latest[word] - start - 1, 0
        while place >= _WORD - 1 and position >= _WORD - 1 and tried < _COPIES_TRIED:
            votes[np.uint64(place - position + len(mate))] += 1
            place, tried = earlier[place] - start - 1, tried + 1


@step
def _best_shift(
    bases: Bytes, scores: Bytes, mate: Bytes, mate_scores: Bytes, min_overlap: int, votes: Ints, odds: Shorts
) -> tuple[int, int]:
    """Where the mate begins in the forward read, and the pair's fate."""
    votes = votes[: len(bases) + len(mate)]
    most = np.int32(0)
    for diagonal in range(len(votes)):
        most = votes[diagonal] if votes[diagonal] > most else most
    enough = most // 4 if most // 4 > _MIN_VOTES else _MIN_VOTES
    best = second = best_shift = scored = 0
    for diagonal in range(len(votes)):
        if votes[diagonal] < enough:
            continue
        shift = diagonal - len(mate)
        first, skipped, columns = _overlap(len(bases), len(mate), shift)
        if columns < min_overlap:
            continue
        scored += 1
        if scored > _MOST_SHIFTS:
            return 0, AMBIGUOUS_OVERLAP
        score = _score(bases[first:], scores[first:], mate[skipped:], mate_scores[skipped:], columns, odds)
        if score > best:
            best, second, best_shift = score, best, shift
        elif score > second:
            second = score
    needed = _PERFECT_COLUMN * (min_overlap if min_overlap < 12 else 12)
    if best < needed:
        return 0, NO_OVERLAP
    # Mates that meet inside a tandem repeat fit at several shifts, and the longest is no likelier.
    return best_shift, AMBIGUOUS_OVERLAP if second >= needed and second > 0.75 * best else KEPT


@step
def _overlap(length: int, mate_length: int, shift: int) -> tuple[int, int, int]:
    """The overlap's first place in the forward read and in the mate, and its columns."""
    first = shift if shift > 0 else 0
    return first, first - shift, (length if length < shift + mate_length else shift + mate_length) - first


@step
def _cell(agree: bool, score: int, mate_score: int) -> np.uint64:
    return np.uint64(agree << 14 | score << 7 | mate_score)


@step
def _score(bases: Bytes, scores: Bytes, mate: Bytes, mate_scores: Bytes, columns: int, odds: Shorts) -> int:
    total = 0
    for column in range(columns):
        if bases[column] | mate[column] < UNKNOWN:
            total += odds[_cell(bases[column] == mate[column], scores[column], mate_scores[column])]
    return total


@step
def _join(
    bases: Bytes,
    scores: Bytes,
    mate: Bytes,
    mate_scores: Bytes,
    shift: int,
    tables: _Tables,
    joined: Bytes,
    joined_scores: Bytes,
) -> int:
    """Write the merged read and count the mismatches. As in vsearch, a tie goes to the reverse read."""
    first, skipped, columns = _overlap(len(bases), len(mate), shift)
    for position in range(first):
        joined[position], joined_scores[position] = bases[position], scores[position]
    bases, scores = bases[first:], scores[first:]
    joined, joined_scores = joined[first:], joined_scores[first:]
    mate, mate_scores = mate[skipped:], mate_scores[skipped:]
    for column in range(len(mate)):
        joined[column], joined_scores[column] = mate[column], mate_scores[column]
    differences = 0
    for column in range(columns):
        base, score, mate_base, mate_score = bases[column], scores[column], mate[column], mate_scores[column]
        if base | mate_base < UNKNOWN:
            joined_scores[column] = tables.posteriors[_cell(base == mate_base, score, mate_score)]
            if base != mate_base:
                differences += 1
                joined[column] = base if score > mate_score else mate_base
        elif mate_base == UNKNOWN:
            joined[column], joined_scores[column] = base, score
    return differences
