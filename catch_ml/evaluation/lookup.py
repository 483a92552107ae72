"""Where features lie in references, on either strand: exactly, or within a few differences."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.banded import DADA2_SCORES
from catch_ml.alignment.comparison import compare_pairs
from catch_ml.alignment.encoding import Packed, pack
from catch_ml.alignment.words import count_words, list_words
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import MATE_GAP, halves_of, reverse_complement
from catch_ml.runtime.parallel import chunks

_SHORTEST = 30  # bases; anything shorter could match part of a target by chance
_WORD, _LONG_WORD = 8, 16  # bases: to bound distances, and to open an exact match
_FILTER_SIZE = 4_194_301  # a prime, so that all bases of a word decide its remainder
_CELLS_AT_ONCE = 2_000_000  # bounds the memory
_WORTH_REALIGNING = 20  # edits
_LEAST_OVERLAP = 0.6  # of the shorter sequence
_FLANK_DONORS = 5000  # features: a mock's members are among the most abundant


class Neighbours(NamedTuple):
    """Pairs of a query and a target at the least distance that the query has. Ties give several pairs."""

    queries: Longs
    targets: Longs
    distances: Longs


def nearest(queries: Sequence[str], targets: Sequence[str], reach: int, threads: int | None) -> Neighbours:
    """For each query, the closest targets within `reach`.

    The distance counts mismatches, inner gaps, and bases of the query that are ambiguous or stick out.
    Joined mates have that of both halves. A very short query is near only to a target that it equals.
    """
    pairs = _Pairs(queries, targets, threads)
    found = [np.zeros((3, 0), np.int64)]
    for rows, shared in pairs.shared_words():
        # A difference spoils at most `_WORD` words, which gives each pair a least distance.
        floors = -((shared - pairs.lengths[rows, np.newaxis] + _WORD - 1) // _WORD)
        for place in np.flatnonzero(pairs.lengths[rows] < _SHORTEST):
            floors[place] = [0 if it == queries[rows.start + place] else reach + 1 for it in pairs.strands]
        hopeful = np.flatnonzero(floors.min(axis=1) <= reach)
        limits = np.full(len(floors), reach)
        likeliest = pairs.distances(rows.start + hopeful, shared[hopeful].argmax(axis=1))
        limits[hopeful] = np.minimum(likeliest, reach)
        places, strands = np.nonzero(floors <= limits[:, np.newaxis])
        distances = pairs.distances(rows.start + places, strands)
        np.minimum.at(limits, places, distances)
        closest = np.stack([rows.start + places, strands // 2, distances])[:, distances == limits[places]]
        found.append(np.unique(closest, axis=1))
    return Neighbours(*np.concatenate(found, axis=1))


def with_flanks(references: Sequence[str], features: Sequence[str], threads: int | None) -> list[str]:
    """Lengthen each reference to cover the first feature that agrees with it wherever the two overlap.

    `features` come most abundant first. A reference that covers that feature already stays as it is.
    """
    halves = list(map(halves_of, features[:_FLANK_DONORS]))
    completed = _lengthened(references, [each[0] for each in halves], threads)
    if any(len(each) > 1 for each in halves):
        completed = _lengthened(completed, [each[-1] for each in halves], threads)
    return completed


def _lengthened(references: Sequence[str], features: Sequence[str], threads: int | None) -> list[str]:
    pairs = _Pairs(features, references, threads)
    completed, settled = list(references), np.zeros(len(references), bool)
    for rows, shared in pairs.shared_words():
        overlaps = _LEAST_OVERLAP * np.minimum(pairs.lengths[rows, np.newaxis], pairs.target_lengths)
        places, strands = np.nonzero((shared > overlaps.clip(_SHORTEST) - _WORD) & ~settled.repeat(2))
        matches, mismatches, gaps, _, heads, tails = pairs.columns(rows.start + places, strands)
        for pair in np.flatnonzero((mismatches + gaps == 0) & (matches >= overlaps[places, strands])):
            if not settled[reference := strands[pair] // 2]:
                feature = features[rows.start + places[pair]]
                before, after = feature[: max(-heads[pair], 0)], feature[len(feature) + min(tails[pair], 0) :]
                completed[reference] = before + pairs.strands[strands[pair]] + after
                settled[reference] = True
    return completed


def contained(queries: Sequence[str], database: Iterable[Sequence[str]]) -> Flags:
    """Whether each query is part of some sequence of a database, which comes in batches and is not held."""
    strands = {strand for strand in _both_strands(queries) if len(strand) >= _SHORTEST}
    mates = defaultdict[str, list[str]](list)
    for first, *second in map(halves_of, strands):
        mates[first] += second
    patterns = sorted(mates)
    seen: set[str] = set()
    prefixes, longest = _longest_prefixes(patterns), max(map(len, patterns), default=0)
    openings = np.zeros(_FILTER_SIZE, bool)
    openings[_hashed_words("".join(pattern[:_LONG_WORD] for pattern in patterns))[::_LONG_WORD]] = True
    for batch in database if patterns else ():
        text = " ".join(batch) + " "
        windows = defaultdict(list)
        for start in np.flatnonzero(openings[_hashed_words(text)]).tolist():
            windows[text[start : start + longest]].append(start)
        for window, starts in windows.items():
            # Whatever starts the window also starts the last pattern that sorts before it.
            place = bisect_right(patterns, window) - 1
            while place >= 0:
                if window.startswith(first := patterns[place]):
                    seen.add(first)
                    if mates[first]:
                        rests = " ".join(text[start : text.index(" ", start)] for start in starts)
                        seen.update(first + MATE_GAP + second for second in mates[first] if second in rests)
                place = prefixes[place]
    return np.array([query in seen or reverse_complement(query) in seen for query in queries], bool)


class _Pairs:
    """Queries against `strands`, which has each target followed by its reverse complement."""

    def __init__(self, queries: Sequence[str], targets: Sequence[str], threads: int | None) -> None:
        self.queries, self.strands, self.threads = queries, _both_strands(targets), threads
        halves = list(map(halves_of, queries))
        self.joined = np.array([len(each) > 1 for each in halves], bool)
        # A whole query is its own first half, and has an empty second one.
        firsts, seconds = [each[0] for each in halves], ["".join(each[1:]) for each in halves]
        self.packed = pack([*firsts, *seconds, *self.strands])
        self.half_lengths, self.target_lengths = np.split(self.packed.lengths, [2 * len(queries)])
        self.ambiguous, self.target_ambiguous = np.split(self.packed.unknowns, [2 * len(queries)])
        self.lengths = self.half_lengths.reshape(2, -1).sum(axis=0)

    def shared_words(self) -> Iterator[tuple[slice, Longs]]:
        """For some queries at a time, how many of their words each strand has, or might have."""
        if not self.strands:
            return
        holders = count_words(_as_known(self.strands), _WORD).sign().T.tocsr()
        size = 1 + _CELLS_AT_ONCE // max(len(self.strands), int(self.lengths.max(initial=0)))
        for rows in chunks(0, len(self.queries), size):
            shared = (count_words(_as_known(self.queries[rows]), _WORD) @ holders).toarray()
            yield rows, shared + _WORD * (self.target_ambiguous + self.joined[rows, np.newaxis])

    def columns(self, rows: Longs, strands: Longs) -> Longs:
        """A row for each field of `Columns`, and a column for each pair. The scores are Caruso's."""
        pairs = np.column_stack([rows, strands + 2 * len(self.queries)])
        return compare_pairs(self.packed, pairs, DADA2_SCORES, _WORTH_REALIGNING, self.threads, eager=True)

    def distances(self, rows: Longs, strands: Longs) -> Longs:
        distances, joined = self._half_distances(rows, strands), self.joined[rows]
        distances[joined] += self._half_distances(rows[joined] + len(self.queries), strands[joined])
        return distances

    def _half_distances(self, rows: Longs, strands: Longs) -> Longs:
        matches, mismatches, gaps, *_ = self.columns(rows, strands)
        lengths, edits = self.half_lengths[rows], mismatches + gaps
        return np.where(matches + edits < lengths, lengths - matches, edits) + self.ambiguous[rows]


def _both_strands(sequences: Sequence[str]) -> list[str]:
    return [strand for sequence in sequences for strand in (sequence, reverse_complement(sequence))]


def _as_known(sequences: Sequence[str]) -> Packed:
    """Ambiguous bases read as A, so that every position starts a word."""
    packed = pack(sequences)
    return packed._replace(bases=packed.bases & np.uint8(3))


def _hashed_words(text: str) -> Longs:
    return list_words(_as_known([text]), np.arange(1), _LONG_WORD)[0] % _FILTER_SIZE


def _longest_prefixes(patterns: list[str]) -> list[int]:
    """For each of some sorted patterns, the longest other one that it starts with, or -1."""
    prefixes: list[int] = []
    for place, pattern in enumerate(patterns):
        earlier = place - 1
        while earlier >= 0 and not pattern.startswith(patterns[earlier]):
            earlier = prefixes[earlier]
        prefixes.append(earlier)
    return prefixes
