"""The words that noisy reads have in common, which tell whether another read is of the same gene."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.alignment.words import list_words
from catch_ml.core.arrays import Flags, Floats, Longs, starts_of
from catch_ml.core.letters import reverse_complement

_WORD = 15  # bases: hardly shared by chance, and a fifth are whole even with one error in ten
_STRIDE = 4  # neighbouring words say much the same


class SharedWords(NamedTuple):
    """In order, each with the number of times that it occurs on either strand. That is twice or more."""

    words: Longs
    counts: Longs

    @classmethod
    def of(cls, sequences: list[str]) -> SharedWords:
        strands = pack([*sequences, *map(reverse_complement, sequences)])
        words, _ = list_words(strands, np.arange(2 * len(sequences)), _WORD)
        words, counts = np.unique(words.astype(np.int32), return_counts=True)
        # The last word is none of any read, so that every search ends at some place.
        return cls(np.append(words[counts > 1], 4**_WORD), np.append(counts[counts > 1], 0))

    def occurrences(self, words: Longs) -> Longs:
        places = np.searchsorted(self.words, words)
        return self.counts[places] * (self.words[places] == words)

    def shares(self, reads: Packed) -> Floats:
        """By read: the share of its words that are among these."""
        words, owners = words_of(reads, _STRIDE)
        return _shares(self.occurrences(words) > 0, owners, reads)


def repeated_shares(reads: Packed) -> Floats:
    """By read: the share of its words that it has more than once, as a pore's stutter does."""
    words, owners = words_of(reads)
    _, places, counts = np.unique(owners * 4**_WORD + words, return_inverse=True, return_counts=True)
    return _shares(counts[places] > 1, owners, reads)


def _shares(chosen: Flags, owners: Longs, reads: Packed) -> Floats:
    some, every = (np.bincount(owners, weights, len(reads.lengths)) for weights in (chosen, None))
    return some / np.maximum(every, 1)


def words_of(reads: Packed, stride: int = 1) -> tuple[Longs, Longs]:
    """Some or all words of each read, and the row of each word."""
    rows = np.arange(len(reads.lengths))
    words, starts = list_words(reads, rows, _WORD)
    counts = np.diff(starts) // stride
    owners = np.repeat(rows, counts)
    steps = np.arange(len(owners)) - starts_of(counts)[owners]
    return words[starts[owners] + stride * steps], owners
