"""Amplicons that cover the same stretch of a gene, as V4 and V3-V4 do. Inference would merge their taxa."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs
from catch_ml.tidying.shared_words import SharedWords

_COMMONEST = 200  # sequences of each amplicon
_FEWEST_READS, _LEAST_SHARE = 100, 0.05  # in some sample: less is cross-talk, which may go to its taxon
_MUCH = 0.3  # of a sequence's words, as the methods need half of it to overlap
_MOST = 0.9  # of the sequences: a few may be strays, or chimeras of both amplicons


def overlapping_amplicons(amplicons: Amplicons, rows: Mapping[str, Longs]) -> list[str]:
    """Two names, or none. `rows` are those of each amplicon."""
    common, needed = {}, np.maximum(_FEWEST_READS, _LEAST_SHARE * amplicons.depths)
    for name, own in rows.items():
        if (amplicons.counts[own].sum(axis=0) >= needed).any():
            common[name] = amplicons.at(own[:_COMMONEST])
    # Twice, as a word must recur.
    words = {name: SharedWords.of(2 * own) for name, own in common.items()}
    for inner, outer in permutations(common, 2):
        if np.quantile(words[outer].shares(pack(common[inner])), _MOST) >= _MUCH:
            return [inner, outer]
    return []
