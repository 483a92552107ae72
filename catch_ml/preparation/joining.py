"""Decide what the pairs are that did not overlap: taxa too long for the reads, or failures of shorter ones.

A taxon at the limit has pairs of both kinds, as spacers or trimming differ. They must give one sequence.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.core.arrays import Bytes, Longs
from catch_ml.core.letters import MATE_GAP, reverse_complement
from catch_ml.tidying.dereplication import SampleUniques, Tally, by_abundance, totals_of

_TILES = 16  # a misreading leaves some of them whole
_NEAR = 0.03  # of bases: what denoisers count with a sequence
_AT_THE_LIMIT = 0.05  # of a taxon's merged reads: fewer failed for their quality, not for their length
_BY_CHANCE = 0.01  # of a taxon's pairs may merge by a misread base or a deletion
_FAILING = 0.01  # of a taxon's reads may fail in one and the same way
_GARBLED, _GARBLED_READS = 0.25, 0.001  # of a pair's bases may be wrong, and of a taxon's reads alike in that
_AMPLE_OVERLAP = 30  # bases
_REPEATED = 3  # reads in a sample: two may be alike by chance


class Gaps(NamedTuple):
    """By the halves of a joined sequence: the sequence that it becomes. The others are dropped."""

    wholes: dict[str, str]
    left: int

    def reads_apart(self, joined: SampleUniques) -> int:
        """Those of a sample that keep their gap."""
        return int(joined.sizes[[MATE_GAP in self.wholes.get(each, "") for each in joined.sequences]].sum())

    def closed(self, merged: SampleUniques, joined: SampleUniques) -> tuple[SampleUniques, int]:
        """One sample's sequences of both kinds, and the number of reads that were dropped."""
        rows = [row for row, halves in enumerate(joined.sequences) if halves in self.wholes]
        dropped = int(joined.sizes.sum() - joined.sizes[rows].sum())
        if not rows:
            return merged, dropped
        sequences, scores, parts = [], joined.scores.reshape(len(joined.sizes), -1), []
        for row in rows:
            sequences.append(whole := self.wholes[joined.sequences[row]])
            left, right = np.split(scores[row], [self.left])
            between = len(whole) - scores.shape[1]
            middle = np.full(max(between, 0), 0 if MATE_GAP in whole else min(left[-1], right[0]), np.uint8)
            parts += [left, middle, right[max(-between, 0) :]]
        added = SampleUniques(sequences, joined.sizes[rows], np.concatenate(parts))
        if all(MATE_GAP in sequence for sequence in sequences):  # then none is among the merged ones
            both = np.append(merged.sizes, added.sizes), np.append(merged.scores, added.scores)
            return SampleUniques(merged.sequences + sequences, *both), dropped
        tally = Tally()
        for part in merged, added:
            tally.add(part.sequences, part.scores, part.sizes)
        return tally.finish(), dropped


def settle_gaps(
    merged: list[SampleUniques], joined: list[SampleUniques], left: int, both_strands: bool
) -> Gaps:
    """By sample. `joined` sequences have `left` bases of the start of an insert, and then some of its end."""
    sizes = by_abundance(totals_of(joined, 1))
    if not sizes:
        return Gaps({}, left)
    halves, reads = list(sizes), np.array(list(sizes.values()))
    right = len(halves[0]) - left
    totals = totals_of(merged, 2)
    if both_strands:
        totals += Counter({reverse_complement(sequence): size for sequence, size in totals.items()})
    wholes: dict[str, str] = {}  # the most abundant merged sequence with some halves
    for sequence in by_abundance(totals):
        if len(sequence) >= max(left, right):
            wholes.setdefault(sequence[:left] + sequence[-right:], sequence)

    # Each joined sequence has a closest merged one, its relative, which may have joined reads of its own.
    bases = _matrix(halves, left + right)
    closest, half_edits = _closest(bases, _matrix(list(wholes), left + right), left)
    edits, relatives = half_edits.sum(axis=1), np.array([*wholes.values(), ""], object)[closest]
    relative_merged = np.array([*map(totals.get, wholes.values()), 0])[closest]
    relative_joined = np.array([*(sizes.get(each, 0) for each in wholes), 0])[closest]

    # A long taxon repeats, and is not its relative, a misreading of that, or that with one mate astray.
    is_relative = (edits == 0) & (relative_merged >= _BY_CHANCE * reads)
    misread = (edits > 0) & (reads <= relative_joined / 2.0 ** np.minimum(2 * edits + 1, 62))  # UNOISE's skew
    thriving = _thriving(merged, joined, dict(zip(halves, relatives, strict=True)))
    astray = (edits > 0) & (half_edits.min(axis=1) == 0) & ~np.array([each in thriving for each in halves])
    # If its relative's mates overlap amply, a rare look-alike failed to merge for errors that qualities hide.
    ample = np.fromiter(map(len, relatives), np.int64) < left + right - _AMPLE_OVERLAP
    rare = reads < np.maximum(_REPEATED, _GARBLED_READS * relative_merged)
    garbled = ample & rare & (edits <= _GARBLED * (left + right))
    long = (reads > 1) & ~is_relative & ~misread & ~astray & ~garbled
    long |= _closest(bases, bases[long], left)[1].sum(axis=1) < edits  # its misreadings
    unrelated = (half_edits > _NEAR * np.array([left, right])).all(axis=1) & ~garbled
    at_the_limit = (relative_joined >= _AT_THE_LIMIT * relative_merged) & (edits <= _NEAR * (left + right))

    results = {}
    for row in np.flatnonzero(long | unrelated | at_the_limit).tolist():
        start, end, whole = halves[row][:left], halves[row][left:], relatives[row]
        filled = whole[left:-right] + end[max(left + right - len(whole), 0) :]
        results[halves[row]] = start + (MATE_GAP + end if long[row] or unrelated[row] else filled)
    return Gaps(results, left)


def _thriving(
    merged: list[SampleUniques], joined: list[SampleUniques], relatives: dict[str, str]
) -> set[str]:
    """The joined sequences that have more reads in some sample than failures of their relative would."""
    thriving = set()
    for whole, apart in zip(merged, joined, strict=True):
        repeated = totals_of([apart], _REPEATED)
        beside = totals_of([whole] if repeated else [], 2)
        for halves, reads in repeated.items():
            relative = relatives[halves]
            if reads > _FAILING * (beside[relative] + beside[reverse_complement(relative)]):
                thriving.add(halves)
    return thriving


def _matrix(sequences: list[str], width: int) -> Bytes:
    return pack(sequences).bases.reshape(-1, width)


def _closest(queries: Bytes, anchors: Bytes, left: int) -> tuple[Longs, Longs]:
    """For each query: the closest anchor that is the first with some part of it, and the edits of each half.

    Without one, the anchor is -1 and all bases are edits.
    """
    width = queries.shape[1]
    closest, edits = np.full(len(queries), -1), np.tile([left, width - left], (len(queries), 1))
    bounds = np.linspace(0, width, _TILES + 1).astype(int).tolist()
    parts = [(0, width), (0, left), (left, width), *pairwise(bounds)]
    for start, stop in parts if len(anchors) else ():
        words, wanted = (
            each[:, start:stop].copy().view(f"S{stop - start}").ravel() for each in (anchors, queries)
        )
        words, firsts = np.unique(words, return_index=True)
        places = np.minimum(np.searchsorted(words, wanted), len(words) - 1)
        rows = np.flatnonzero((words[places] == wanted) & edits.any(axis=1))
        candidates = firsts[places[rows]]
        differing = queries[rows] != anchors[candidates]
        found = np.column_stack([differing[:, :left].sum(axis=1), differing[:, left:].sum(axis=1)])
        better = found.sum(axis=1) < edits[rows].sum(axis=1)
        closest[rows[better]], edits[rows[better]] = candidates[better], found[better]
    return closest, edits
