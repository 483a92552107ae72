"""The amplicons of a library of noisy long reads, and to which of them each read belongs."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.preparation.assays import BARE
from catch_ml.preparation.lengths import USUAL_SHORTEST
from catch_ml.preparation.noisy_filter import are_usual
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import take, window
from catch_ml.tidying.attached import PrimerPlace, outermost_primers
from catch_ml.tidying.flanks import Cores, LearnedFlanks
from catch_ml.tidying.known_primers import Primer
from catch_ml.tidying.outer_bases import adapter_depths, outer_bases
from catch_ml.tidying.shared_words import SharedWords
from catch_ml.tidying.strand_votes import telling_words

RELATED = 0.01  # of a read's words: it shares fewer with another gene


class LibraryEnds(NamedTuple):
    """What tells the amplicons of a library apart: its adapters, and the primers of all."""

    is_adapter: Flags | None
    attached: list[PrimerPlace]

    def of(self, outer: Bytes) -> tuple[Longs, Longs]:
        """By read and end: the bases of the flank, and the number of its primer or -1."""
        adapters = adapter_depths(outer, self.is_adapter)
        depths, numbers = outermost_primers(outer, adapters, self.attached)
        return np.where(numbers >= 0, depths, adapters).reshape(-1, 2), numbers.reshape(-1, 2)


class NoisyAmplicon(NamedTuple):
    """`sites` number its primers among the library's. `words` and `lengths` are those of its genes."""

    flanks: LearnedFlanks
    sites: list[int]
    words: SharedWords
    lengths: Longs

    @property
    def name(self) -> str:
        ends = ([it.name for it in self.flanks.primers if it.forward == end] for end in (True, False))
        return " + ".join(map("/".join, product(*filter(None, ends)))) or BARE.name

    @property
    def shortest(self) -> int:
        return min((primer.shortest for primer in self.flanks.primers), default=USUAL_SHORTEST)


@dataclass(frozen=True)
class NoisyLibrary:
    """Amplicons without primers have one name, but each has its own lengths."""

    ends: LibraryEnds
    amplicons: list[NoisyAmplicon]

    @property
    def primers(self) -> list[Primer]:
        return list(dict.fromkeys(primer for each in self.amplicons for primer in each.flanks.primers))

    @property
    def forward_words(self) -> dict[str, list[str]]:
        """By amplicon: some that mark the strand of its forward primer."""
        words: dict[str, list[str]] = {}
        for each in self.amplicons:
            if each.flanks.attached:
                words.setdefault(each.name, []).extend(telling_words(each.flanks.strand_votes))
        return words

    def cores(self, reads: Reads) -> tuple[Longs, Cores]:
        """By read: the number of its amplicon, and its core by the flanks of that one alone."""
        if len(self.amplicons) == 1:
            return np.zeros_like(reads.lengths), self.amplicons[0].flanks.cores(reads.packed)
        cuts, sites = self.ends.of(outer_bases(reads.packed))
        primed = np.array([np.isin(sites, each.sites).sum(axis=1) for each in self.amplicons])
        paired = (primed == 2) & (sites[:, 0] != sites[:, 1])
        numbers, rows = paired.argmax(axis=0), np.flatnonzero(paired.sum(axis=0) != 1)
        genes = window(take(reads, rows), cuts[rows, 0], reads.lengths[rows] - cuts[rows, 1])
        numbers[rows] = self._likeliest(genes, primed[:, rows])
        parts = [
            each.flanks.cores(take(reads, np.flatnonzero(numbers == number)).packed)
            for number, each in enumerate(self.amplicons)
        ]
        places = np.argsort(np.argsort(numbers, kind="stable"))
        cores = Cores(*(np.concatenate(field)[places] for field in zip(*parts, strict=True)))
        # A ligation ends in the primer of another amplicon, which may pass for a misread one of its own.
        foreign = (sites >= 0).sum(axis=1) - primed[numbers, np.arange(len(numbers))]
        return numbers, cores._replace(primed=np.minimum(cores.primed, 2 - foreign))

    def _likeliest(self, genes: Reads, primed: Longs) -> Longs:
        """For reads without a pair of primers: by words and, among nested amplicons, one primer or length."""
        shares = np.array([each.words.shares(genes.packed) for each in self.amplicons])
        related = shares >= np.maximum(shares.max(axis=0) / 2, RELATED)
        usual = np.array([are_usual(genes.lengths, each.lengths) for each in self.amplicons])
        return np.lexsort((-shares, ~usual, -primed, ~related), axis=0)[0]
