"""Do short reads have Nanopore's errors? Most input is short and accurate, so this look compiles nothing.

Each read is set beside the one most like it. Illumina's reads and genes differ by substitutions. Those
of 454 and Ion Torrent gain or lose single bases, mostly in homopolymers, and have hardly any substitutions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from catch_ml.alignment.encoding import encode
from catch_ml.core.letters import reverse_complement

COMPARED = 300  # reads
_GLANCE = 60  # pairs, which rule out nearly all accurate reads
_WORD = 6  # bases
_EXACT = 4  # matching bases on each side of an isolated edit
_LONGEST_GAP = 3
_GAPPED = 0.35  # of the pairs
_LEAST_GAPS = 40  # fewer may be those between a few related spacers
_BOTH_STRANDS = 0.2  # of the pairs
# Shares of the gaps:
_MOST_SUBSTITUTIONS = 2.2  # genes differ by three to twenty times as many
_ODD = 0.3  # do more than change a homopolymer's length
_WIDE = 0.07  # do so with several bases
_MISREAD = 0.12  # substitutions that are errors


@dataclass(frozen=True)
class _Pair:
    """The isolated edits of two reads, with the bases around: each gap's, and each substitution's in both."""

    distance: float
    turned: bool  # a read of the other strand would have done nearly as well
    gaps: list[str]
    substitutions: list[tuple[str, str]]


@dataclass(frozen=True)
class ShortReads:
    """Up to `COMPARED` distinct reads and their reverse complements. Few `pairs` with gaps count as none."""

    strands: list[str]
    pairs: list[_Pair]

    @classmethod
    def of(cls, reads: list[str]) -> ShortReads:
        strands = [*reads, *map(reverse_complement, reads)]
        waiting = _neighbours(strands)
        first = list(islice(waiting, _GLANCE))
        gapped = sum(bool(pair.gaps) for pair in first) >= _GAPPED * len(first)
        return cls(strands, [*first, *waiting] if gapped else [])

    @property
    def lie_on_both_strands(self) -> bool:
        return sum(pair.turned for pair in self.pairs) > _BOTH_STRANDS * len(self.pairs)

    @property
    def have_wide_gaps(self) -> bool:
        gaps = set(self._gaps)  # one true variant may recur in many pairs
        wide = sum(len(gap) > 2 * _EXACT + 1 and _is_odd(gap) for gap in gaps)
        return len(self._gaps) >= _LEAST_GAPS and surely(wide) > _WIDE * len(gaps)

    @property
    def have_pore_errors(self) -> bool:
        # The closer pairs are those of one template, if any are.
        close = sorted(self.pairs, key=lambda pair: pair.distance)[: (len(self.pairs) + 1) // 2]
        gaps = sum(len(pair.gaps) for pair in close)
        substitutions = [words for pair in close for words in pair.substitutions]
        if len(substitutions) >= _MOST_SUBSTITUTIONS * surely(gaps):
            return False
        if self.have_wide_gaps:
            return True
        if surely(sum(map(_is_odd, self._gaps))) <= _ODD * len(self._gaps):
            return False
        # A substitution that no other read has is an error, though among few reads it may be a rare gene's.
        text = " ".join(self.strands)
        telling = len(self.strands) == 2 * COMPARED or self.lie_on_both_strands
        return telling and sum(1 in map(text.count, words) for words in substitutions) > _MISREAD * gaps

    @property
    def _gaps(self) -> list[str]:
        return [gap for pair in self.pairs for gap in pair.gaps]


def surely(count: float) -> float:
    """A count less its standard error. An edit is often counted twice, once from each of its reads."""
    return count - sqrt(2 * count)


def _is_odd(gap: str) -> bool:
    """Whether it does more than change the length of a homopolymer."""
    return len(set(gap[_EXACT - 1 : -_EXACT])) > 1 and len(set(gap[_EXACT : 1 - _EXACT])) > 1


def _neighbours(strands: list[str]) -> Iterator[_Pair]:
    words, count = _word_bits(strands), len(strands) // 2
    for row in range(count):
        unshared = np.bitwise_count(words ^ words[row]).sum(axis=1)
        unshared[[row, row + count]] = 4**_WORD
        other, opposite = int(unshared.argmin()), count + int(unshared[count:].argmin())
        shared = np.bitwise_count(words[[other, opposite]] & words[row]).sum(axis=1)
        yield _compared(strands[row], strands[other], bool(2 * shared[1] > shared[0]))


def _word_bits(reads: list[str]) -> NDArray[np.uint64]:
    """By read, a bit for each word. The few that run on into the next read do no harm."""
    bases = (encode("".join(reads) + "A" * (_WORD - 1)) & 3).astype(np.int16)
    owners = np.repeat(np.arange(len(reads)), list(map(len, reads)))
    present = np.zeros((len(reads), 4**_WORD), bool)
    present[owners, sum(bases[place : place + len(owners)] << 2 * place for place in range(_WORD))] = True
    return np.packbits(present, axis=1).view(np.uint64)


def _compared(read: str, other: str, turned: bool) -> _Pair:
    from rapidfuzz.distance import Levenshtein  # most input never gets this far

    steps, gaps, substitutions = Levenshtein.opcodes(read, other).as_list(), [], []
    for before, (kind, start, stop, other_start, other_stop), after in zip(
        steps, steps[1:], steps[2:], strict=False
    ):
        if all(side[0] == "equal" and side[2] - side[1] >= _EXACT for side in (before, after)):
            words = read[start - _EXACT : stop + _EXACT], other[other_start - _EXACT : other_stop + _EXACT]
            if kind == "replace":
                substitutions.append(words)
            elif len(longer := max(words, key=len)) <= 2 * _EXACT + _LONGEST_GAP:
                gaps.append(longer)
    return _Pair(Levenshtein.normalized_distance(read, other), turned, gaps, substitutions)
