"""What is left of a noisy long read without its adapters, barcodes and primers, and on which strand it is."""

import heapq
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.core.arrays import Flags, Longs, Shorts
from catch_ml.runtime.parallel import chunks, in_threads
from catch_ml.tidying.attached import PrimerPlace, learn_attached, primer_depths
from catch_ml.tidying.known_primers import PRIMERS, Primer
from catch_ml.tidying.outer_bases import adapter_depths, add_words_before, learn_adapter_words, outer_bases
from catch_ml.tidying.strand_votes import learn_strand_words, voted_strands

_LEARNED_READS = 1000
_CHUNK = 2000  # reads


class Cores(NamedTuple):
    """By read: the bases to cut from its start and its end as given, and how many ends had a primer.

    A core that is `turned` must be reverse-complemented to lie on the common strand.
    """

    heads: Longs
    tails: Longs
    primed: Longs
    turned: Flags


@dataclass(frozen=True)
class LearnedFlanks:
    """What a library has around its genes. The arrays are by word."""

    attached: list[PrimerPlace]
    is_adapter: Flags | None
    strand_votes: Shorts

    @classmethod
    def learn(
        cls, sequences: Iterable[str], given: Sequence[Primer] = (), listed: Sequence[Primer] = PRIMERS
    ) -> LearnedFlanks:
        """A `given` primer may lie anywhere near an end, but a `listed` one only outside the gene."""
        sample = learning_sample(sequences)
        outer = outer_bases(sample)
        is_adapter = learn_adapter_words(outer, sample.lengths)
        attached = learn_attached(outer, adapter_depths(outer, is_adapter), given, listed)
        return cls.around(sample, attached, is_adapter)

    @classmethod
    def around(cls, sample: Packed, attached: list[PrimerPlace], is_adapter: Flags | None) -> LearnedFlanks:
        """Learn the PCR tails and the strand, once primers and adapters are known."""
        if attached and is_adapter is not None:
            outer, is_adapter = outer_bases(sample), is_adapter.copy()
            depths, _ = primer_depths(outer, adapter_depths(outer, is_adapter), attached)
            add_words_before(outer, depths - max(len(each.primer.sequence) for each in attached), is_adapter)
        cuts, _, strands = _cut(sample, is_adapter, attached)
        return cls(attached, is_adapter, learn_strand_words(sample, cuts, strands))

    def cores(self, packed: Packed) -> Cores:
        cuts, primed, strands = _cut(packed, self.is_adapter, self.attached)
        strands = voted_strands(packed, cuts, strands, self.strand_votes)
        return Cores(cuts[:, 0].copy(), cuts[:, 1].copy(), primed, strands < 0)

    @property
    def description(self) -> str:
        """What is cut, as in "adapters and the primers 27F and 1492R"; empty if nothing is."""
        return described([self])

    @property
    def primers(self) -> list[Primer]:
        """The forward ones first."""
        return sorted((each.primer for each in self.attached), key=lambda primer: not primer.forward)


def described(flanks: Sequence[LearnedFlanks]) -> str:
    """The `description` of several at once."""
    names = dict.fromkeys(primer.name for each in flanks for primer in each.primers)
    parts = ["adapters"] * any(each.is_adapter is not None for each in flanks)
    return " and ".join(parts + [f"the primer{'s' * (len(names) > 1)} {' and '.join(names)}"] * bool(names))


def find_cores(sequences: list[str], threads: int | None, keep_primers: bool = False) -> tuple[Cores, str]:
    """The cores, and the `description` of what is cut."""
    flanks = LearnedFlanks.learn(sequences, listed=() if keep_primers else PRIMERS)
    parts = chunks(0, max(len(sequences), 1), _CHUNK)
    found = in_threads(lambda part: flanks.cores(pack(sequences[part])), parts, threads)
    return Cores(*map(np.concatenate, zip(*found, strict=True))), flanks.description


def learning_sample(sequences: Iterable[str]) -> Packed:
    return pack(drawn_by_hash(sequences, _LEARNED_READS))


def drawn_by_hash(sequences: Iterable[str], count: int) -> list[str]:
    """Up to `count` distinct sequences, the same whatever their order."""
    return heapq.nsmallest(count, set(sequences), key=lambda each: (zlib.crc32(each.encode()), each))


def _cut(packed: Packed, is_adapter: Flags | None, attached: list[PrimerPlace]) -> tuple[Longs, Longs, Longs]:
    """By read: the bases to cut at both ends, its primers, and the strand that they show, or 0."""
    outer = outer_bases(packed)
    adapters = adapter_depths(outer, is_adapter)
    depths, numbers = primer_depths(outer, adapters, attached)
    cuts = np.where(numbers >= 0, depths, adapters).reshape(-1, 2)
    cuts[:, 0] = np.minimum(cuts[:, 0], packed.lengths)
    cuts[:, 1] = np.minimum(cuts[:, 1], packed.lengths - cuts[:, 0])
    directions = np.array([*(1 if each.primer.forward else -1 for each in attached), 0])
    heads, tails = directions[numbers].reshape(-1, 2).T
    # One primer alone may be a chance match, or that of a stray piece.
    return cuts, np.abs(heads) + np.abs(tails), np.where(heads == -tails, heads, 0)
