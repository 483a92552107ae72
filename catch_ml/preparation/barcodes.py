"""Which of the tags on some reads are barcodes, and when there are too many for one sample.

Barcodes are a few words, each of them common and unlike the others. That tells them from misread copies of
one barcode, which are rare beside it, and from random bases, whose every variant is about as common.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, encode
from catch_ml.core.arrays import Bytes, Flags, Longs

MOST_TAGS = 2000  # however short the reads, as each common tag is compared with every other
MIN_OTHERS = 10  # reads: fewer prove nothing
OTHER_SHARE = 0.1  # of reads under further barcodes: tags that jump make a few percent
_SECOND_SHARE = 0.02  # under one further barcode: misassigned reads are spread over many
_MIN_COPIES = 3  # random words seldom come so often
IN_DOUBT = 3  # reads with other tags in a glance: chimeras make one or two
_MIN_DIFFERENCES = 3  # between barcodes, so that one error cannot turn one into another
# An index that was not read, as PhiX has none, comes out as a run of one base.
_UNREAD = re.compile(r"(.)\1{5}|[^ACGT]|^$")


def are_many(others: int, reads: int) -> bool:
    return others >= max(MIN_OTHERS, OTHER_SHARE * reads)


def is_second_sample(under_one_barcode: int, reads: int) -> bool:
    """Only for barcodes that no jump of a tag explains."""
    return under_one_barcode >= max(MIN_OTHERS, _SECOND_SHARE * reads)


class Others(NamedTuple):
    """The reads that are `unlike` the usual one of their group, `among` so many that could be.

    `words` has the same number for reads with the same tag.
    """

    unlike: Flags
    words: Longs
    among: int

    @property
    def are_many(self) -> bool:
        return are_many(int(self.unlike.sum()), self.among)

    @property
    def have_second_sample(self) -> bool:
        return is_second_sample(int(np.bincount(self.words[self.unlike]).max(initial=0)), self.among)

    @property
    def may_be_samples(self) -> bool:
        return self.are_many or self.have_second_sample


def other_tags(tags: Bytes, groups: Longs) -> tuple[int, int]:
    """The tags that are unlike the first of their group, and those that could be.

    This is quick, and for a few reads, in which barcodes cannot be told from random bases.
    """
    known = (tags != UNKNOWN).all(axis=1)
    tags, groups = tags[known], groups[known]
    unlike, among = _unlike_first(tags, groups)
    if unlike.sum() >= IN_DOUBT:  # the first may be the odd one
        unlike = min(unlike, _unlike_first(tags[::-1], groups[::-1])[0], key=np.count_nonzero)
    return int(unlike.sum()), among


def seem_random(tags: Bytes) -> bool:
    """In a glance: barcodes repeat more often than they differ in one base, and random bases do not."""
    tags = tags[(tags != UNKNOWN).all(axis=1)]
    differences = (tags[:, None] != tags).sum(axis=2)[np.triu_indices(len(tags), 1)]
    repeats, variants = np.bincount(differences, minlength=2)[:2].tolist()
    return bool(repeats < max(IN_DOUBT, variants))


def other_barcodes(tags: Bytes, groups: Longs) -> Others:
    """None, unless most `tags` are barcodes."""
    known = (tags != UNKNOWN).all(axis=1)
    known[MOST_TAGS:] = False
    words, word_of_read = distinct_rows(tags)
    copies = np.bincount(word_of_read[known], minlength=len(words))
    common, seen = np.flatnonzero(copies >= _MIN_COPIES), np.flatnonzero(copies)
    variants = ((words[common, None] != words[seen]).sum(axis=2) == 1) @ copies[seen]
    coded = known & np.isin(word_of_read, common[variants < copies[common] / 2])
    rows = np.flatnonzero(coded & (2 * coded.sum() > known.sum()))
    _, kinds, alike = np.unique(
        groups[rows] * len(tags) + word_of_read[rows], return_inverse=True, return_counts=True
    )
    rows, unlike = rows[np.argsort(-alike[kinds], kind="stable")], np.zeros(len(tags), bool)
    unlike[rows], among = _unlike_first(tags[rows], groups[rows])
    return Others(unlike, word_of_read, among)


def index_tags(indexes: Sequence[str]) -> Bytes:
    """Two indexes that are joined by `+` make one tag."""
    words: dict[str, int] = {}
    word_of_read = [words.setdefault(index, len(words)) for index in indexes]
    texts = ["N" if any(map(_UNREAD.search, word.split("+"))) else word.replace("+", "") for word in words]
    width = max([1, *map(len, texts)])
    return encode("".join(text.ljust(width, "A") for text in texts)).reshape(len(texts), width)[word_of_read]


def distinct_rows(rows: Bytes) -> tuple[Bytes, Longs]:
    """The distinct rows, and which of them each row is."""
    _, firsts, inverse = np.unique(as_words(rows), return_index=True, return_inverse=True)
    return rows[firsts], inverse


def as_words(rows: Bytes) -> np.ndarray:
    """One value for each row: a number if it fits, as those sort faster."""
    width = rows.shape[1]
    return np.ascontiguousarray(rows, np.uint8).view(np.int64 if width == 8 else f"V{width}").ravel()


def _unlike_first(tags: Bytes, groups: Longs) -> tuple[Flags, int]:
    _, firsts, group_of_tag = np.unique(groups, return_index=True, return_inverse=True)
    return (tags != tags[firsts[group_of_tag]]).sum(axis=1) >= _MIN_DIFFERENCES, len(tags) - len(firsts)
