"""Are these uncorrected reads, as Nanopore's are? The letters tell, as qualities may be placeholders.

Such reads hardly repeat, and each differs from its nearest neighbour by short gaps amid matching bases. Real
genes seldom differ so, and the gaps of PacBio and 454 only change the length of a homopolymer.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.banded import GAP
from catch_ml.alignment.encoding import UNKNOWN, encode, pack
from catch_ml.alignment.pairwise import align_pair
from catch_ml.alignment.words import count_words
from catch_ml.core.arrays import Longs
from catch_ml.core.letters import reverse_complement
from catch_ml.tidying.flanks import drawn_by_hash
from catch_ml.tidying.outer_bases import adapter_depths, learn_adapter_words, outer_bases
from catch_ml.tidying.short_noise import COMPARED, ShortReads, surely

LEAST_NOISY_LENGTH = 310  # bases, which Illumina's single reads do not reach
_AT_LAST_CYCLE = 0.8  # of Illumina's reads; the junk that follows a dimer can pass for a pore's errors
_FAIR_DEPTH = 2000  # reads: among many more, even the errors of short reads repeat
_MOST_REPEATED = 0.3  # of the reads
_DRAWN = 100  # reads
_WORD = 9  # bases
_EXACT = 6  # matching bases on each side of an isolated gap
_ISOLATED_GAP = re.compile(f"(?<=={{{_EXACT}}})(?:I{{1,3}}|D{{1,3}})(?=={{{_EXACT}}})".encode())
_EXACT_STRETCH = re.compile(f"={{{2 * _EXACT + 1},}}".encode())
_ODD_RATE = 0.0004  # odd gaps per site: the best Nanopore reads have twice as many, and genes half
_ODD_SHARE = 0.25  # of the gaps
_GAPPED_SHARE = 0.6  # of the pairs: a database has a few poor sequences, but a run has no others
_RAGGED = 12  # bases between the quartiles of the adapters' depths


class _Gaps(NamedTuple):
    """Of two aligned reads: the `sites` where an isolated gap would show, and the gaps that do.

    An `odd` one is more than a base gained or lost beside its like.
    """

    sites: int
    isolated: int
    odd: int


def looks_noisy(sequences: list[str], sizes: Longs) -> bool:
    """`sizes` are the reads of each sequence. The order does not matter."""
    # Most distinct reads occur once, however deep the run. The ASVs of a table do not.
    if not sizes.any() or np.median(counted := sizes[sizes > 0]) > counted.min():
        return False
    lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
    short = np.median(lengths) < LEAST_NOISY_LENGTH
    if short and np.mean(lengths >= lengths.max() - 1) > _AT_LAST_CYCLE:
        return False
    if mostly_repeat(sizes, _FAIR_DEPTH if short else None):
        return False
    if len(reads := drawn_by_hash(sequences, COMPARED if short else _DRAWN)) <= 2:
        return False
    if short:
        if (compared := ShortReads.of(reads)).have_pore_errors:
            return True
        # Flanks can hide the errors among their own variants, but reads with flanks come on both strands.
        if not (compared.lie_on_both_strands and compared.have_wide_gaps):
            return False
    return _have_odd_gaps(reads) or _have_ragged_adapters(reads)


def mostly_repeat(sizes: Longs, depth: int | None = None) -> bool:
    """Whether so many reads have a copy, among all or among `depth` of them, that abundances tell much."""
    least = sizes[sizes > 0].min()  # every record may be there twice
    repeats = sizes[sizes > least]
    missed = 1 - min(1, depth * least / sizes.sum()) if depth else 0
    return bool((repeats * (1 - missed ** (repeats / least - 1))).sum() > _MOST_REPEATED * sizes.sum())


def _have_odd_gaps(reads: list[str]) -> bool:
    pairs = np.array([_gaps(*pair) for pair in _neighbours(reads)])
    # A gap is often counted twice, once from each of its reads. So one poor sequence spoils two pairs.
    sites, isolated, odd = pairs[np.argsort(pairs[:, -1], kind="stable")[:-2]].T
    return bool(
        surely(odd.sum()) > _ODD_RATE * sites.sum()
        and odd.sum() >= _ODD_SHARE * isolated.sum()
        and np.count_nonzero(isolated) >= _GAPPED_SHARE * np.count_nonzero(sites)
    )


def _have_ragged_adapters(reads: list[str]) -> bool:
    """Other platforms start each read at the same base of its adapter."""
    packed = pack(reads)
    outer = outer_bases(packed)
    depths = adapter_depths(outer, learn_adapter_words(outer, packed.lengths))
    depths = depths[depths > 0]
    return len(depths) > len(reads) and bool(np.ptp(np.quantile(depths, [0.25, 0.75])) >= _RAGGED)


def _neighbours(reads: list[str]) -> Iterator[tuple[str, str]]:
    """Each read, and the other that shares most words with it, turned to its strand."""
    both = [*reads, *map(reverse_complement, reads)]
    words = count_words(pack(both), _WORD).sign()
    for row, shared in enumerate((words[: len(reads)] @ words.T).toarray()):
        shared[[row, row + len(reads)]] = -1
        yield reads[row], both[shared.argmax()]


def _gaps(read: str, other: str) -> _Gaps:
    opposite, inserted, start = align_pair(read, other)
    bases, gaps = encode(read), np.repeat(np.arange(len(inserted)), inserted)
    kinds = np.select([opposite == GAP, (opposite == bases) & (bases < UNKNOWN)], list(b"I="), ord("X"))
    columns = np.insert(kinds, gaps, ord("D")).astype(np.uint8)
    # By column: the read's base, or the other's where the read has none.
    letters, missing = np.insert(bases, gaps, UNKNOWN), columns == ord("D")
    places = start + np.cumsum(np.insert(opposite <= UNKNOWN, gaps, True)) - 1
    letters[missing] = encode(other)[places[missing]]
    text = columns.tobytes()
    spans = [gap.span() for gap in _ISOLATED_GAP.finditer(text)]
    odd = sum(stop > first + 1 or letters[first] not in letters[[first - 1, stop]] for first, stop in spans)
    exact = sum(len(stretch) - 2 * _EXACT for stretch in _EXACT_STRETCH.findall(text))
    return _Gaps(exact + len(spans), len(spans), odd)
