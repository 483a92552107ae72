"""The two ends of noisy reads, each read inwards, and the adapters and barcodes that they have in common."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, Packed, decode, sequence_at, turn
from catch_ml.alignment.words import list_words, pushed
from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.runtime.jit import kernel

OUTER_BASES = 270
_WORD = 12  # bases
_OVERLONG = 1.4  # times the median length
# For a barcode's word:
_BARCODE_DEPTHS = 150, 90  # bases from a read's start, and from its end, which has little of an adapter
_LEAST_SHARE, _LEAST_READS = 0.01, 2
_BOTH_ENDS = 0.05  # of its reads have it twice: errors hide many, but fewer are reads that fold back
# For a word of the adapter with which reads begin:
_LEADING_DEPTH = 50
_LEADING_SHARE, _LEADING_READS = 0.05, 12
_ONE_SIDED = 20  # times as often at one end as at the other
_ONE_STRAND = 0.1  # of the words at the reads' ends: if more never lie at a start, reads are on one strand
_LED = 0.6  # of the reads have some such word; fewer have an error that is peculiar to one strand
_TAIL_ENDS = 5
_LEAST_WORDS = 6  # fewer may be the two sides of a stem in the gene
_SURE_RUN = 4  # words in a row, which are no chance match
_NEAR = 50  # bases after the last word or the read's end, within which a lone one counts


def outer_bases(packed: Packed) -> Bytes:
    """Row `2 * i` is the start of read `i`, the next that of its reverse complement. UNKNOWN pads them."""
    outer = np.full((2 * len(packed.lengths), OUTER_BASES), UNKNOWN, np.uint8)
    _copy_outer(packed, outer)
    return outer


def packed_rows(bases: Bytes) -> Packed:
    return Packed(np.ascontiguousarray(bases).ravel(), np.arange(len(bases) + 1) * bases.shape[1])


def are_overlong(lengths: Longs) -> Flags:
    return lengths > _OVERLONG * np.median(lengths) if len(lengths) else lengths > 0


def learn_adapter_words(outer: Bytes, lengths: Longs) -> Flags | None:
    """By word: whether it belongs to an adapter or a barcode. None if there are none.

    A barcode lies at both ends of one read, and an adapter at the start of the reads of both strands. A word
    of the gene does neither.
    """
    single = ~are_overlong(lengths)  # a concatemer that folds back has the gene's words at both ends
    words = np.concatenate([_barcode_words(outer[single.repeat(2)], lengths[single]), _leading_words(outer)])
    if len(words) < _LEAST_WORDS:
        return None
    is_adapter = np.zeros(4**_WORD, bool)
    is_adapter[words] = True
    return is_adapter


def add_words_before(outer: Bytes, stops: Longs, is_adapter: Flags) -> None:
    """Take the frequent words before the primers, which begin at `stops`, for adapters too: PCR tails are."""
    leads = _Words.of(np.where(np.arange(OUTER_BASES) < stops[:, None], outer, UNKNOWN))
    words = leads.distinct
    is_adapter[words[leads.rows_by_word(words) >= max(_TAIL_ENDS, _LEAST_SHARE * len(outer))]] = True


def words_at_both_ends(outer: Bytes, lengths: Longs, length: int) -> dict[int, list[str]]:
    """By read, for those that have any."""
    found = {}
    for read, ends in enumerate(zip(*_barcode_zones(outer, lengths), strict=True)):
        head, tail = map(decode, ends)
        words = (tail[start : start + length] for start in range(len(tail) - length + 1))
        if shared := [word for word in words if word in head and "N" not in word]:
            found[read] = shared
    return found


def _barcode_zones(outer: Bytes, lengths: Longs) -> list[Bytes]:
    """Those of the starts and those of the ends. They do not meet, or a hairpin would lie in both."""
    halves = np.where(np.arange(OUTER_BASES) < np.repeat(lengths // 2, 2)[:, None], outer, UNKNOWN)
    return [halves[end::2, :depth] for end, depth in enumerate(_BARCODE_DEPTHS)]


def _barcode_words(outer: Bytes, lengths: Longs) -> Longs:
    heads, tails = map(_Words.of, _barcode_zones(outer, lengths))
    both = _Words(np.intersect1d(heads.keys, tails.keys), len(lengths))
    words = both.distinct
    fewer = np.minimum(heads.rows_by_word(words), tails.rows_by_word(words))
    twice = both.rows_by_word(words) >= np.maximum(_LEAST_READS, _BOTH_ENDS * fewer)
    return words[twice & (fewer >= _LEAST_SHARE * len(lengths))]


def _leading_words(outer: Bytes) -> Longs:
    heads, tails = (_Words.of(outer[end::2, :_LEADING_DEPTH]) for end in (0, 1))
    deep_heads, deep_tails = (_Words.of(outer[end::2]) for end in (0, 1))
    least = max(_LEADING_READS, _LEADING_SHARE * heads.rows)
    first, last = (it.distinct[it.rows_by_word(it.distinct) >= least] for it in (heads, tails))
    leading = first[heads.rows_by_word(first) >= _ONE_SIDED * deep_tails.rows_by_word(first)]
    trailing = last[tails.rows_by_word(last) >= _ONE_SIDED * deep_heads.rows_by_word(last)]
    both_strands = tails.rows_by_word(trailing).sum() < _ONE_STRAND * tails.rows_by_word(last).sum()
    return leading if both_strands and heads.rows_with_any(leading) >= _LED * heads.rows else leading[:0]


def adapter_depths(outer: Bytes, is_adapter: Flags | None) -> Longs:
    """By end: the bases up to and including its innermost adapter word."""
    depths = np.zeros(len(outer), np.int64)
    if is_adapter is not None:
        _find_innermost(outer, is_adapter, depths)
    return depths


class _Words(NamedTuple):
    """Which of so many `rows` have which words. `keys` are `word * rows + row`, in order and each once."""

    keys: Longs
    rows: int

    @classmethod
    def of(cls, bases: Bytes) -> _Words:
        rows = np.arange(len(bases))
        words, starts = list_words(packed_rows(bases), rows, _WORD)
        return cls(np.unique(words * len(rows) + np.repeat(rows, np.diff(starts))), len(rows))

    @property
    def distinct(self) -> Longs:
        return np.unique(self.keys // self.rows)

    def rows_by_word(self, words: Longs) -> Longs:
        firsts, stops = np.searchsorted(self.keys, [words * self.rows, (words + 1) * self.rows])
        return stops - firsts

    def rows_with_any(self, words: Longs) -> int:
        return len(np.unique(self.keys[np.isin(self.keys // self.rows, words)] % self.rows))


@kernel
def _copy_outer(packed: Packed, outer: Bytes) -> None:
    for row in range(len(outer) // 2):
        bases = sequence_at(packed, row)
        width = min(len(bases), OUTER_BASES)
        for position in range(width):
            outer[2 * row, position] = bases[position]
        turn(bases[len(bases) - width :], outer[2 * row + 1])


@kernel
def _find_innermost(outer: Bytes, is_adapter: Flags, depths: Longs) -> None:
    for row in range(len(outer)):
        word = known = run = 0
        for position in range(OUTER_BASES):
            word = pushed(word, outer[row, position], _WORD)
            known = known + 1 if outer[row, position] < UNKNOWN else 0
            run = run + 1 if known >= _WORD and is_adapter[word] else 0
            if run >= _SURE_RUN or (run and position < depths[row] + _NEAR):
                depths[row] = position + 1
