"""Records that hold both mates end to end, as fastq-dump writes them unless told to split.

No amplicon has both strands of its gene. Such a record does: its second mate repeats the overlap turned
round, and has the gene's conserved sites on the other strand.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from catch_ml.alignment.encoding import UNKNOWN, encode
from catch_ml.core.arrays import Bytes, Floats, Longs
from catch_ml.core.errors import CatchError
from catch_ml.core.qualities import PHRED_OFFSET
from catch_ml.formats.fastq import LENGTH, LETTERS, QUALITIES, Batch
from catch_ml.formats.heads import Head, first_batch
from catch_ml.formats.mates import LONG_FOLD, LONGEST_PAIR, fold_of, short_records, usual_fold
from catch_ml.preparation.adapters import ADAPTERS
from catch_ml.tidying.both_strands import between_strands, have_both_strands

SPLIT_ADVICE = "write the reads again with fasterq-dump, or with fastq-dump --split-files"
_WORD = 14  # bases of an overlap: too many to match by chance
_SHORTEST = 100  # bases: two reads of 50
_BYTES_MEASURED = 1 << 18  # a few hundred records, of a file that seems to need it
_FIRST_CYCLES = 5  # of each read, whose qualities a MiSeq caps below those of the next
MIN_RECORDS = 50  # so that the best quality at each place is its cap
_TWO_READS = (302, 502, 602)  # bases: more than one read has, and twice what the usual kits give
_GOOD_SCORE = 20  # a mismatch between poorer bases says little
_MISMATCH = 4  # what one costs in matches, so that unrelated bases cost far more than they gain
_CHANCE_BASES = 3  # the overlap may go on for so many by chance, even in every record
_START = 16  # bases of the second mate that mark its start: a primer, or the conserved part after it
_CODES = np.full(256, UNKNOWN, np.uint8)
_CODES[list(b"ACGTacgt")] = encode("ACGTACGT")


class Junction(NamedTuple):
    """A whole record has `length` bases, and `starts` are those that follow `first_length` in some."""

    first_length: int
    length: int
    starts: Bytes

    def split(self, batch: Batch) -> tuple[Batch, Batch]:
        firsts, seconds = batch.places.copy(), batch.places.copy()
        firsts[:, LENGTH] = cuts = self._cuts(batch)
        seconds[:, [LETTERS, QUALITIES]] += cuts[:, None]
        seconds[:, LENGTH] -= cuts
        return Batch(batch.text, firsts), Batch(batch.text, seconds)

    def _cuts(self, batch: Batch) -> Longs:
        """In a record of another length either mate may differ, so seek the start of the second."""
        lengths = batch.places[:, LENGTH]
        cuts = np.minimum(lengths, self.first_length)
        for length in np.unique(lengths[lengths != self.length]).tolist():
            rows = np.flatnonzero(lengths == length)
            low, high = sorted([self.first_length, self.first_length + length - self.length])
            tried = np.arange(max(low, 0), min(high, length - _START) + 1)
            if len(tried):
                words = sliding_window_view(_bases(batch, rows, length), _START, axis=1)[:, tried]
                cuts[rows] = tried[self._likeness(words).argmax(axis=1)]
        return cuts

    def _likeness(self, words: Bytes) -> Floats:
        """A start that was seen before beats any other. The rest go by how usual each of their bases is."""
        counts = (self.starts[:, :, None] == np.arange(UNKNOWN + 1)).sum(axis=0)
        fits = np.log1p(counts)[np.arange(_START), words].sum(axis=-1)
        weights = (UNKNOWN + 1) ** np.arange(_START)
        return fits + np.isin(words @ weights, self.starts @ weights) * fits.max()


@dataclass(frozen=True)
class FirstRecords:
    """A few hundred of a file that has any. `rows` are those of the greatest usual `length`."""

    batch: Batch
    length: int
    rows: Longs

    @classmethod
    def of(cls, head: Head) -> FirstRecords:
        batch = first_batch(head.source, _BYTES_MEASURED)
        assert batch
        counts = Counter(batch.places[:, LENGTH].tolist())
        # Trimming only shortens, so the longest usual records have both mates whole.
        length = max((length for length in counts if counts[length] >= batch.records / 10), default=0)
        return cls(batch, length, np.flatnonzero(batch.places[:, LENGTH] == length))

    @property
    def are_alike(self) -> bool:
        return len(self.rows) == self.batch.records

    @property
    def bases(self) -> Bytes:
        return _bases(self.batch, self.rows, self.length)

    @property
    def scores(self) -> Bytes:
        return self.batch.text[self.batch.places[self.rows, QUALITIES, None] + np.arange(self.length)]

    @cached_property
    def caps(self) -> Bytes:
        """The best quality at each place."""
        return self.scores.max(axis=0)

    def is_read_start(self, place: int) -> bool:
        opening, following = np.split(self.caps[place : place + 3 * _FIRST_CYCLES], [_FIRST_CYCLES])
        return bool(opening.max() < min(following[0], np.median(following)))


def find_junctions(heads: Sequence[Head]) -> dict[Head, Junction]:
    """For the files that need one. A blank has too few good reads to show it, and goes by the others."""
    junctions = {head: junction for head in heads if (junction := _junction_of(head))}
    by_length = {junction.length: junction for junction in junctions.values()}
    for head in heads if junctions else ():
        if head.letters and (junction := by_length.get(max(map(len, head.letters)))):
            junctions.setdefault(head, junction)
    return junctions


def _junction_of(head: Head) -> Junction | None:
    if not (probed := short_records(head.letters)):
        return None
    folded, has_both_strands = usual_fold(probed), have_both_strands(probed)
    if not (folded or has_both_strands or head.accession):
        return None
    records, cut = FirstRecords.of(head), None
    length = records.length
    if _SHORTEST <= length <= LONGEST_PAIR:
        cut = _end_of_overlap(records) if folded else None
        cut = cut or (_second_start(records) if head.accession else None)
    if not cut and has_both_strands and records.are_alike and length % 2 == 0:
        cut = length // 2 if all(length // 2 in gap for gap in map(between_strands, probed) if gap) else None
    if cut:
        return Junction(cut, length, records.bases[:, cut : cut + _START])
    if has_both_strands or folded >= LONG_FOLD:
        raise CatchError(
            f"{head.source.name}: each record holds both mates end to end, and it is unclear where they "
            f"meet; {SPLIT_ADVICE}"
        )
    return None


def _second_start(records: FirstRecords) -> int | None:
    """The start of a second read in an archive's records, even where the gene is unknown and too long."""
    length = records.length
    if len(records.rows) < MIN_RECORDS:
        return None
    if records.is_read_start(0):
        cap = records.caps[:_FIRST_CYCLES].max()
        places = np.arange(length // 5, length * 4 // 5)
        highest = sliding_window_view(records.caps, _FIRST_CYCLES).max(axis=1)
        dips = (highest[places] < highest[places - _FIRST_CYCLES]) & (highest[places] <= cap + 1)
        if len(starts := list(filter(records.is_read_start, places[dips].tolist()))) == 1:
            return int(starts[0])
    return length // 2 if length in _TWO_READS and records.are_alike else None


def _end_of_overlap(records: FirstRecords) -> int | None:
    """The cut at which the two parts overlap best, if most records then do so to their very ends."""
    letters, rows, length = records.batch.letters(), records.rows, records.length
    bases, good = records.bases, records.scores >= PHRED_OFFSET + _GOOD_SCORE
    gains = []
    for row, own, sure in zip(rows.tolist(), bases, good, strict=True):
        total, words = fold_of(letters[row])
        if words:
            lefts = np.arange(max(total - length + 1, 0), (total + 1) // 2)
            rights = total - lefts
            worth = np.where(own[lefts] + own[rights] == 3, 1, -_MISMATCH * (sure[lefts] & sure[rights]))
            # Two places are in the overlap for every cut between them.
            steps = np.bincount(lefts + 1, worth, length + 1) - np.bincount(rights + 1, worth, length + 1)
            gains.append(np.cumsum(steps))
    if len(gains) <= len(rows) / 2:
        return None
    by_cut = np.mean(gains, axis=0)
    # The parts fit as well if the first mate is taken to end where the amplicon does, or the other way
    # round. An adapter shows that the amplicon is the shorter.
    runs_on = sum(any(adapter[:12] in letters[row] for adapter in ADAPTERS.values()) for row in rows)
    tied = np.flatnonzero(by_cut == by_cut.max())
    cut = int(tied[-1] if runs_on > len(rows) / 2 else tied[0])
    middle = max((length + 1) // 2, length // 2, key=lambda cut: by_cut[cut])
    if abs(middle - cut) <= _CHANCE_BASES or (
        runs_on <= len(rows) / 2 and by_cut[middle] >= by_cut[cut] - _CHANCE_BASES
    ):
        cut = middle
    overlapping = sum(gain[cut] >= _WORD for gain in gains) > len(rows) / 2
    # One barcode on both ends of an amplicon also pairs with itself, but close to the ends.
    return cut if overlapping and length / 5 <= cut <= length * 4 / 5 else None


def _bases(batch: Batch, rows: Longs, length: int) -> Bytes:
    return _CODES[batch.text[batch.places[rows, LETTERS, None] + np.arange(length)]]
