"""Pick the forward mate of each pair, where only one is used and the library has both directions."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from catch_ml.alignment.words import count_words
from catch_ml.core.arrays import Flags, Floats
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import take, window

_WORD = 8
_FRONT = 100  # bases, which are good in either mate


class Swapper(NamedTuple):
    """`leaning` is positive for the words of forward mates, and negative for those of reverse ones.

    Both directions of one template compare the same two mates, so they agree even if its words are new.
    """

    leaning: Floats

    @classmethod
    def learned(cls, first: Reads, second: Reads, turned: Flags) -> Swapper:
        votes = np.where(turned, -1.0, 1.0) @ (_words(first) - _words(second))
        return cls(np.sign(votes) * np.log1p(np.abs(votes)))

    def forward_mates(self, first: Reads, second: Reads) -> Reads:
        turned = (_words(first) - _words(second)) @ self.leaning < 0
        return take(Reads.joined([first, second]), np.arange(len(turned)) + len(turned) * turned)


def _words(reads: Reads) -> csr_array:
    return count_words(window(reads, 0, _FRONT).packed, _WORD)
