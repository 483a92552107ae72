"""Decide what the pairs are that did not overlap: taxa too long for the reads, or failures of shorter ones.

A taxon at the limit has pairs of both kinds, as spacers or trimming differ. They must give one sequence.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.core.arrays import Bytes, Longs
from catch_ml.core.letters import MATE_GAP, reverse_complement
from catch_ml.tidying.dereplication import SampleUniques, Tally

_TILES = 8  # a misreading leaves some of them whole
_NEAR = 0.03  # of bases: what denoisers count with a sequence
_AT_THE_LIMIT = 0.05  # of a taxon's merged reads: fewer failed for their quality, not for their length
_BY_CHANCE = 0.01  # of a taxon's pairs may merge by a misread base or a deletion
_FAILING = 64  # merged reads for each that fails in the same way, at the least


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
    merged: Iterable[SampleUniques], joined: Iterable[SampleUniques], left: int, both_strands: bool
) -> Gaps:
    """`joined` sequences have `left` bases of the start of an insert, and then some of its end."""
    sizes = _ranked(_totals(joined, 1))
    if not sizes:
        return Gaps({}, left)
    halves, reads = list(sizes), np.array(list(sizes.values()))
    right = len(halves[0]) - left
    totals = _totals(merged, 2)
    if both_strands:
        totals += Counter({reverse_complement(sequence): size for sequence, size in totals.items()})
    wholes: dict[str, str] = {}  # the most abundant merged sequence with some halves
    for sequence in _ranked(totals):
        if len(sequence) >= max(left, right):
            wholes.setdefault(sequence[:left] + sequence[-right:], sequence)
    merged_reads = np.array([totals[sequence] for sequence in wholes.values()] + [0])
    exact_reads = np.array([sizes.get(each, 0) for each in wholes] + [0])

    bases, anchors = _matrix(halves, left + right), _matrix(list(wholes), left + right)
    closest, edits = _closest(bases, anchors, left)
    by_chance = merged_reads[closest] < _BY_CHANCE * reads
    no_misreading = reads > exact_reads[closest] / 2.0 ** np.minimum(2 * edits.sum(axis=1) + 1, 62)
    failure = (edits.min(axis=1) == 0) & (_FAILING * reads <= merged_reads[closest])
    own = (reads > 1) & np.where(edits.any(axis=1), no_misreading & ~failure, by_chance)
    own |= _closest(bases, bases[own], left)[1].sum(axis=1) < edits.sum(axis=1)

    at_the_limit = exact_reads[closest] >= _AT_THE_LIMIT * merged_reads[closest]
    filled = ~own & at_the_limit & (edits.sum(axis=1) <= _NEAR * (left + right))
    kept = own | (edits > _NEAR * np.array([left, right])).all(axis=1)
    fills, results = list(wholes.values()), {}
    for row in np.flatnonzero(filled | kept).tolist():
        start, end = halves[row][:left], halves[row][left:]
        if filled[row]:
            whole = fills[closest[row]]
            results[halves[row]] = start + whole[left:-right] + end[max(left + right - len(whole), 0) :]
        else:
            results[halves[row]] = start + MATE_GAP + end
    return Gaps(results, left)


def _totals(samples: Iterable[SampleUniques], least: int) -> Counter[str]:
    totals: Counter[str] = Counter()
    for sample in samples:
        for row in np.flatnonzero(sample.sizes >= least).tolist():
            totals[sample.sequences[row]] += int(sample.sizes[row])
    return totals


def _ranked(totals: Counter[str]) -> dict[str, int]:
    return dict(sorted(totals.items(), key=lambda item: (-item[1], item[0])))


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
