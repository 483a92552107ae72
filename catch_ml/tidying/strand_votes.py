"""The strand of a noisy read, by a vote of its words. Those of `strands` are too long for it."""

import numpy as np

from catch_ml.alignment.encoding import Packed, decode, sequence_at
from catch_ml.alignment.words import pushed
from catch_ml.core.arrays import Bytes, Longs, Shorts
from catch_ml.core.letters import reverse_complement
from catch_ml.runtime.jit import kernel, step, view
from catch_ml.tidying.outer_bases import are_overlong

_WORD = 11  # bases: odd, so that no word is its own reverse complement
_ROUNDS = 3
_TELLING_WORDS = 30


def learn_strand_words(sample: Packed, cuts: Longs, known: Longs) -> Shorts:
    """Each word's vote for the common strand. The `cuts` at each read's start and end have no say.

    Reads keep a strand that is `known`, as 1 or -1. If it is 0 for all, the common one is the majority's.
    """
    votes, strands = np.zeros(4**_WORD, np.int16), np.zeros(len(known), np.int64)
    # Concatemers come last, or one that folds back could set a species against the others.
    _settle(sample, cuts, np.lexsort((are_overlong(sample.lengths), known == 0)), known, votes, strands)
    return -votes if strands.sum() < 0 and not known.any() else votes


def voted_strands(packed: Packed, cuts: Longs, known: Longs, votes: Shorts) -> Longs:
    """The `known` strands, with a vote wherever that is 0."""
    strands = known.copy()
    _vote_all(packed, cuts, votes, strands)
    return strands


def telling_words(votes: Shorts) -> list[str]:
    """A few that mark the common strand, for `facing_words` once the primers are gone."""
    words = np.flatnonzero(votes > 0)
    best = words[np.argsort(-votes[words], kind="stable")[:_TELLING_WORDS], None]
    return [decode(word) for word in (best >> 2 * np.arange(_WORD)[::-1] & 3).astype(np.uint8)]


def facing_words(sequences: list[str], words: list[str]) -> list[str]:
    """Each sequence on the strand that holds more of the words. Without any, it goes as most others do."""
    opposites = list(map(reverse_complement, sequences))
    own, other = (
        np.array([sum(word in each for word in words) for each in strand], np.int64)
        for strand in (sequences, opposites)
    )
    lead = np.where(np.abs(own - other) > 1, own - other, (own - other).sum())
    return [turned if it < 0 else each for each, turned, it in zip(sequences, opposites, lead, strict=True)]


@kernel
def _settle(sample: Packed, cuts: Longs, order: Longs, known: Longs, votes: Shorts, strands: Longs) -> None:
    """Each read in turn takes the strand that the others vote for."""
    for _ in range(_ROUNDS):
        for row in order:
            bases = _core(sample, cuts, row)
            _cast(bases, -strands[row], votes)
            strands[row] = known[row] if known[row] else _strand(bases, votes)
            _cast(bases, strands[row], votes)


@kernel
def _vote_all(packed: Packed, cuts: Longs, votes: Shorts, strands: Longs) -> None:
    for row in range(len(strands)):
        if not strands[row]:
            strands[row] = _strand(_core(packed, cuts, row), votes)


@view
def _core(packed: Packed, cuts: Longs, row: int) -> Bytes:
    bases = sequence_at(packed, row)
    return bases[cuts[row, 0] : len(bases) - cuts[row, 1]]


@step
def _cast(bases: Bytes, strand: int, votes: Shorts) -> None:
    word = opposite = 0
    for position in range(len(bases) if strand else 0):
        word = pushed(word, bases[position], _WORD)
        opposite = opposite >> 2 | (3 - (bases[position] & 3)) << 2 * _WORD - 2
        if position >= _WORD - 1:
            votes[word] += strand
            votes[opposite] -= strand


@step
def _strand(bases: Bytes, votes: Shorts) -> int:
    word = 0
    total = 0.0
    for position in range(len(bases)):
        word = pushed(word, bases[position], _WORD)
        if position >= _WORD - 1:
            # By the root, a chance word of an abundant amplicon cannot outvote the many of a rare one.
            total += np.sign(votes[word]) * np.sqrt(np.float32(abs(votes[word])))
    return -1 if total < 0 else 1
