"""Before joined mates are sought in a reference, their gap is filled from the closest gene.

Left at ten bases, it would count as a long deletion, which two genes often explain better than one.
Filled with N, it would lead the search to the genes that hold a run of N, and away from the read's own.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from catch_ml.alignment.banded import GAP, UNCOVERED
from catch_ml.alignment.encoding import Packed, pack, sequence_at
from catch_ml.alignment.pairwise import align_pair
from catch_ml.alignment.search import NO_LEADER, WordIndex, clear_tally, hash_words, rank_of, tally_word
from catch_ml.core.arrays import Ints, Longs
from catch_ml.core.letters import MATE_GAP, MAX_LENGTH, halves_of, reverse_complement
from catch_ml.reference.database import Reference
from catch_ml.runtime.jit import kernel
from catch_ml.runtime.parallel import chunks, in_threads

_MAX_HOLDERS = 2000  # genes: a commoner word tells few apart, and would take most of the time
_READS_AT_ONCE = 200  # a thread's task
_POSITIONS = "mosaic_first_cut", "mosaic_last_cut", "mosaic_clean_end"


class Filled(NamedTuple):
    """The `sequences` to seek. Those at `rows` have `gaps` between `halves` of these two lengths."""

    sequences: list[str]
    rows: Longs
    halves: Longs
    gaps: Longs

    def as_given(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The detectors' `scores` for them, with positions as they lie in the sequences that were given."""
        if not len(self.rows):
            return scores
        columns = {name: scores[name].to_numpy(copy=True) for name in _POSITIONS}
        first, last, clean = (column[self.rows] for column in columns.values())
        head = np.where(scores["reversed"].to_numpy()[self.rows], self.halves[:, 1], self.halves[:, 0])
        shorter, added = self.halves.min(axis=1), self.gaps - len(MATE_GAP)
        given = (
            # The filling is no evidence, so a switch that may lie in it may lie anywhere in the gap.
            np.where(first <= head + np.maximum(self.gaps, 0), np.minimum(first, head), first - added),
            np.where(last < head, last, np.maximum(last - added, head + len(MATE_GAP))),
            np.where(clean <= shorter, clean, np.maximum(clean - added, shorter)),  # it is of either end
        )
        for column, places in zip(columns.values(), given, strict=True):
            column[self.rows] = places
        return scores.assign(**columns)


def fill_gaps(sequences: list[str], queries: Longs, reference: Reference, threads: int | None) -> Filled:
    """Of the rows `queries`, those change that are joined mates."""
    rows = [row for row in queries.tolist() if len(halves_of(sequences[row])) == 2]
    joined, filled = [sequences[row] for row in rows], list(sequences)
    tasks = [joined[part] for part in chunks(0, len(rows), _READS_AT_ONCE)]
    wholes = [whole for part in in_threads(partial(_fill, reference), tasks, threads) for whole in part]
    for row, whole in zip(rows, wholes, strict=True):
        filled[row] = whole
    halves = np.array([len(half) for each in joined for half in halves_of(each)], np.int64).reshape(-1, 2)
    gaps = np.fromiter(map(len, wholes), np.int64) - halves.sum(axis=1)
    return Filled(filled, np.array(rows, np.int64), halves, gaps)


def _fill(reference: Reference, joined: list[str]) -> list[str]:
    strands = [strand for sequence in joined for strand in (sequence, reverse_complement(sequence))]
    reads, index = pack(strands), reference.word_index
    words = np.empty(reads.longest + index.word_length, np.int32)
    leaders, ranks = np.empty((2, len(strands)), np.int64)
    _find_closest(reads, index, words, np.empty(len(index.members), np.int32), leaders, ranks)
    facing = 2 * np.arange(len(joined)) + leaders.reshape(-1, 2).argmax(axis=1)
    genes = (reference.sequence(row) for row in index.members[ranks[facing]])
    wholes = (_filled_from(gene, strands[strand]) for gene, strand in zip(genes, facing, strict=True))
    return [
        reverse_complement(whole) if strand % 2 else whole
        for whole, strand in zip(wholes, facing, strict=True)
    ]


@kernel
def _find_closest(
    reads: Packed, index: WordIndex, words: Ints, tally: Ints, leaders: Longs, ranks: Longs
) -> None:
    """By shared words alone, which the gap does not disturb."""
    for row in range(len(leaders)):
        clear_tally(tally)
        leader = NO_LEADER
        for bucket in words[: hash_words(sequence_at(reads, row), index, words)]:
            if index.starts[bucket + 1] - index.starts[bucket] <= _MAX_HOLDERS:
                leader = tally_word(index, bucket, len(tally), len(tally), tally, leader)
        leaders[row], ranks[row] = leader, rank_of(leader) if leader else 0


def _filled_from(gene: str, joined: str) -> str:
    """Halves that overlap are merged. The gap stays if they do not lie along the gene in their order."""
    first, second = halves_of(joined)
    left, right = _span(first, gene), _span(second, gene)
    if left and right and left.start < right.start and left.stop < right.stop <= left.start + MAX_LENGTH:
        return first + gene[left.stop : max(right.start, 0)] + second[max(left.stop - right.start, 0) :]
    return joined


def _span(half: str, gene: str) -> range:
    """Where `half` lies along the gene, overhangs included. Empty if nowhere."""
    opposite, inserted, start = align_pair(half, gene)
    covered = np.flatnonzero(opposite != UNCOVERED)
    if not len(covered):
        return range(0)
    start -= int(covered[0])
    return range(start, start + len(half) + int(inserted.sum()) - int(np.count_nonzero(opposite == GAP)))
