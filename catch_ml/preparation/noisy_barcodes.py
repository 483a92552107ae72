"""Notice several barcodes on noisy long reads. What such a read has at both ends is its barcode."""

from collections import Counter
from functools import cache
from itertools import islice

import numpy as np

from catch_ml.alignment.patterns import find_pattern
from catch_ml.core.arrays import Flags, Longs
from catch_ml.preparation.barcodes import are_many, is_second_sample
from catch_ml.preparation.reads import Reads
from catch_ml.tidying.outer_bases import OUTER_BASES, outer_bases, packed_rows, words_at_both_ends

_WORD, _ERRORS = 16, 0.2  # bases of a barcode, and edits per base in a match
_READS_SEARCHED = 600  # for words, each of which is then sought in as many
_ONE_BARCODE = 0.6  # of the reads with a legible barcode match it, if all have the same
_LEGIBLE = (
    0.25  # of barcoded reads at least. Without barcodes, only the few that fold back have a word twice.
)
_WORDS_TRIED = 32  # the commonest: those of a barcode and of the flanks that all barcodes share
_RARE_WORDS_TRIED = 8


def end_in_several_barcodes(reads: Reads) -> bool:
    outer, every = outer_bases(reads.packed), np.arange(len(reads.lengths))
    ends = packed_rows(outer)
    searched = every[:: len(every) // _READS_SEARCHED + 1]
    twice = words_at_both_ends(outer[np.isin(every, searched).repeat(2)], reads.lengths[searched], _WORD)
    legible = searched[list(twice)]

    def have(word: str, rows: Longs, end: int = 0) -> Flags:
        return find_pattern(ends, 2 * rows + end, word, reach=OUTER_BASES // 2, error_rate=_ERRORS).depth > 0

    def with_both(word: str) -> Longs:
        rows = every[have(word, every, end=1)]
        return rows[have(word, rows)]

    @cache
    def is_rare(word: str) -> bool:
        return bool(have(word, legible).mean() < _ONE_BARCODE)

    others = sum(any(map(is_rare, words)) for words in twice.values())
    if are_many(others, max(len(twice), int(_LEGIBLE * len(searched)))):
        return True
    # Fewer count if they have one barcode at both ends and lack the usual one, unlike chimeras and folds.
    ranked = [word for word, _ in Counter(word for words in twice.values() for word in words).most_common()]
    usual = [word for word in ranked[:_WORDS_TRIED] if not is_rare(word)]
    for second in map(with_both, islice(filter(is_rare, ranked), _RARE_WORDS_TRIED)):
        if is_second_sample(len(second), len(every) * len(twice) // len(searched)) and any(
            have(word, second).mean() < 1 - _ONE_BARCODE and len(with_both(word)) >= _LEGIBLE * len(every)
            for word in usual
        ):
            return True
    return False
