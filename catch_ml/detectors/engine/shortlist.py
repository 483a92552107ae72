"""Choose each query's candidate parents by k-mer search, and align them."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.anchors import index_query
from catch_ml.alignment.banded import UNCOVERED
from catch_ml.alignment.encoding import UNKNOWN, Packed, sequence_at
from catch_ml.alignment.pairwise import Aligner, align, differs, new_aligner
from catch_ml.alignment.search import NO_LEADER, WordIndex, clear_tally, hash_words, rank_of, tally_word
from catch_ml.core.arrays import Ints, Longs
from catch_ml.detectors.engine.evidence import (
    MAX_CANDIDATES,
    Evidence,
    Read,
    new_evidence,
    read_at,
    uncovered_bases,
)
from catch_ml.detectors.engine.fitting import RAGGED_BASES, best_bimera, closest_parent
from catch_ml.runtime.jit import kernel, step, typed

POOL_WORD = 16  # bases: among reads of one gene, shorter words are held by nearly all
NOISY_WORD = 12  # at one error in ten, a third of these are still whole
_PARTS = 6  # prefixes and suffixes that each nominate a parent
_MAX_SHORTLIST = 16  # the 12 nominees of `_PARTS`, and four for the edits that they leave
_GLANCE = 16  # a first look credits one in so many of the holders that a search may
_FEW_EDITS = 2  # so few that the words around them lead to any second parent
_MAX_EDITS_PER_GAP = 30  # a long insert is one event, and must not outweigh the rest of the read
_NO_CANDIDATES = typed(0)
_FORWARD, _BACKWARD = typed(1), typed(-1)


class Search(NamedTuple):
    """A pool of parents, how hard to search it, and one thread's scratch space."""

    sequences: Packed
    word_index: WordIndex
    stride: int
    max_holders: int
    aligner: Aligner
    words: Ints
    tally: Ints
    nominees: Longs


def new_search(
    sequences: Packed, index: WordIndex, stride: int, max_holders: int, longest: int, noisy: bool = False
) -> Search:
    words = np.empty(longest + index.word_length, np.int32)
    tally, nominees = np.empty(len(index.members), np.int32), np.empty(2 * _PARTS, np.int64)
    return Search(sequences, index, stride, max_holders, new_aligner(longest, noisy), words, tally, nominees)


def gather_evidence(search: Search, queries: Longs, eligible: Longs, reads: Packed | None = None) -> Evidence:
    """Each query's parents come from the first `eligible` ranks of the pool.

    Queries are rows of `reads`, which by default are the pool's own sequences.
    """
    evidence = new_evidence(reads or search.sequences, queries)
    _gather(search, eligible, evidence)
    return evidence


@kernel
def _gather(search: Search, eligible: Longs, evidence: Evidence) -> None:
    for query in range(len(evidence.queries)):
        evidence.counts[query] = _shortlist(read_at(evidence, query), search, eligible[query])


@step
def _shortlist(read: Read, search: Search, eligible: int) -> int:
    """The best match comes first. If it leaves differences, parents that might explain them follow."""
    words = search.words[: begin_search(read, search)]
    # A glance at the commonest holders of each word finds the source of most reads.
    _nominate(search, words, eligible, _FORWARD, search.max_holders // _GLANCE, search.nominees[:_PARTS])
    count = _add_nominee(read, search, _NO_CANDIDATES, search.nominees[_PARTS - 1])
    if count == 0 or not _settled_at_a_glance(read, search, words, eligible, count):
        _nominate(search, words, eligible, _FORWARD, search.max_holders // 2, search.nominees[:_PARTS])
        _nominate(search, words, eligible, _BACKWARD, search.max_holders // 2, search.nominees[_PARTS:])
        for nominee in search.nominees:
            count = _add_nominee(read, search, count, nominee)
    while 0 < count < _MAX_SHORTLIST:
        level_unseen(read, count)
        nominee = _nominate_for_remainder(read, search, words, eligible, count)
        before, count = count, _add_nominee(read, search, count, nominee)
        if count == before:
            return count
    level_unseen(read, count)
    return count


@step
def _settled_at_a_glance(read: Read, search: Search, words: Ints, eligible: int, count: int) -> bool:
    edits = read.edits[0, len(read.bases)]
    if edits > _FEW_EDITS or read.unseen[0] > RAGGED_BASES:
        return False
    # If others hold the words around two edits, a rarer relative of the match may be the source.
    return edits < _FEW_EDITS or _nominate_for_remainder(read, search, words, eligible, count) == NO_LEADER


@step
def begin_search(read: Read, search: Search) -> int:
    """Prepare to search and align a query. Returns the number of its words."""
    index_query(read.bases, search.aligner.anchors)
    return hash_words(read.bases, search.word_index, search.words)


@step
def _nominate(
    search: Search, words: Ints, eligible: int, direction: int, max_holders: int, nominees: Longs
) -> None:
    """Walk the query from one end, noting who leads the tally after each part."""
    clear_tally(search.tally[:eligible])
    leader = NO_LEADER
    tiles = (len(words) - 1) // search.stride + 1
    for part in range(_PARTS):
        for tile in range(part * tiles // _PARTS, (part + 1) * tiles // _PARTS):
            word = words[tile * search.stride if direction > 0 else len(words) - 1 - tile * search.stride]
            leader = tally_word(search.word_index, word, eligible, max_holders, search.tally, leader)
        nominees[part] = leader


@step
def _nominate_for_remainder(read: Read, search: Search, words: Ints, eligible: int, count: int) -> int:
    """Who holds the words around the differences that the best two parents leave."""
    bimera = best_bimera(read, (1 << count) - 1)
    leader = NO_LEADER
    if bimera.edits == 0:
        return leader
    clear_tally(search.tally[:eligible])
    word_length, untallied = search.word_index.word_length, 0
    for position in range(len(read.bases)):
        edits = read.edits[bimera.a if position < bimera.first_cut else bimera.b]
        if edits[position + 1] == edits[position]:
            continue
        # The first and last word over a difference serve a segment that ends or begins right there.
        for word in range(position, position + word_length, (word_length - 1) // 3):
            if word >= untallied:
                leader = tally_word(
                    search.word_index, words[word], eligible, search.max_holders, search.tally, leader
                )
                untallied = word + 1
    return leader


@step
def _add_nominee(read: Read, search: Search, count: int, nominee: int) -> int:
    """Returns the new number of candidates."""
    return max(count, add_candidate(read, search, count, rank_of(nominee)) + 1) if nominee else count


@step
def add_candidate(read: Read, search: Search, count: int, rank: int) -> int:
    """A pool member's place among the `count` candidates, which is `count` if it had to be aligned now.

    Returns -1 if there is no room, or if the alignment spans less than half of the shorter sequence.
    """
    for candidate in range(count):
        if read.ranks[candidate] == rank:
            return candidate
    if count == MAX_CANDIDATES:
        return -1
    bases, parent = read.bases, sequence_at(search.sequences, search.word_index.members[rank])
    opposite, inserted, edits = read.opposite[count], read.inserted[count], read.edits[count]
    align(bases, parent, search.aligner, opposite, inserted)
    if 2 * (len(bases) - uncovered_bases(read, count)) < min(len(bases), len(parent)):
        return -1
    totals, unseen = edits[1:], 0
    for position in range(len(bases)):
        gap = min(inserted[position], _MAX_EDITS_PER_GAP)
        totals[position] = differs(bases[position], opposite[position]) + gap
        unseen += _is_unseen(opposite[position])
    total = edits[0] = 0
    for position in range(len(bases)):
        total += totals[position]
        totals[position] = total
    read.ranks[count], read.parents[count], read.unseen[count] = rank, search.word_index.members[rank], unseen
    return count


@step
def _is_unseen(opposite: int) -> bool:
    return (opposite == UNKNOWN) | (opposite == UNCOVERED)


@step
def level_unseen(read: Read, count: int) -> None:
    """Where a parent is unknown or falls short of the query, it fares as the closest does: no better."""
    closest = closest_parent(read, (1 << count) - 1)
    for candidate in range(count):
        if candidate == closest or read.unseen[candidate] == 0:
            continue
        opposite, edits = read.opposite[candidate], read.edits[candidate]
        total = before = 0
        for position in range(len(read.bases)):
            own, before = edits[position + 1] - before, edits[position + 1]
            if _is_unseen(opposite[position]):
                own = read.edits[closest, position + 1] - read.edits[closest, position]
            total += own
            edits[position + 1] = total
