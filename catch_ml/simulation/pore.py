"""The errors of a nanopore and its basecaller."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy.special import ndtri

from catch_ml.alignment.encoding import Packed, decode, pack, sequence_at
from catch_ml.core.arrays import Bytes, Floats, Longs, starts_of
from catch_ml.core.letters import reverse_complement
from catch_ml.runtime.jit import kernel, step

_SUBSTITUTION, _DELETION, _INSERTION = range(3)
_CONTEXTS = 4**5  # a base and two on each side, on the strand that is read
_LONGEST_RUN = 8  # longer homopolymers lose each base no more readily
_PATCH_LENGTHS = (4.0, 100.0)  # from a burst to a long poor stretch
_PATCH_RATES = (0.08, 0.6)  # errors per base that a patch adds
_SKIP_LENGTHS = (10.0, 50.0)  # bases that pass the pore unread
_TYPICAL_RATES = (0.007, 0.1)  # of R10 and R9 pores; traits that differ between them are interpolated
_LEAST_TRIAL_RATE = 0.003  # below it, errors are too few to count and are proportional to their odds

type _RandomState = NDArray[np.uint64]


class _Traits(NamedTuple):
    """The chances are those of a read of average quality, for each base."""

    odds: Floats  # by context and kind of error, relative to `rate`
    rate: float
    run_factors: Floats  # on deletions, by the length of the homopolymer
    wrong_bases: Longs  # by context
    wrong_base_share: float
    transition_share: float
    extension: float  # the chance that an indel goes on for another base
    patch_chance: float
    skip_chance: float


class Pore:
    """The traits of one flow cell, drawn once per study. It makes `rate` edits per base of `genes`."""

    def __init__(self, rng: Generator, rate: float, genes: list[str]) -> None:
        def between(accurate: float, noisy: float) -> float:
            return float(np.interp(np.log(trial_rate), np.log(_TYPICAL_RATES), [accurate, noisy]))

        trial_rate = max(rate, _LEAST_TRIAL_RATE)
        substitutions, deletions = rng.uniform(0.22, 0.46), rng.uniform(0.53, 0.75)
        self.shares = np.array([substitutions, *(1 - substitutions) * np.array([deletions, 1 - deletions])])
        # The better the basecaller, the more its errors gather in a few reads and a few contexts.
        self.read_spread = between(1.0, 0.2) * rng.uniform(0.6, 1.3)
        self.worst_quality = max(0.08 / trial_rate, 1.8)  # quality filters drop worse reads
        context_spreads = between(1.75, 1.35) * rng.uniform(0.85, 1.2) * np.array([1, 0.6, 0.6])
        # A context that is hard to read is so in every way, in part.
        hardness = 0.6 * rng.normal(size=(_CONTEXTS, 1)) + 0.8 * rng.normal(size=(_CONTEXTS, 3))
        odds = np.exp(context_spreads * hardness)
        transition_share = rng.uniform(0.45, 0.8)
        is_transition = rng.random(_CONTEXTS) < transition_share
        changes = np.where(is_transition, 2, rng.choice([1, 3], _CONTEXTS))  # as the exclusive or of codes
        edits_per_patch = _log_uniform_mean(*_PATCH_LENGTHS) * _log_uniform_mean(*_PATCH_RATES)
        skipped_share = rng.uniform(0, between(0.12, 0.05))
        self.traits = _Traits(
            odds=odds / odds.mean(axis=0) * self.shares,
            rate=trial_rate,
            run_factors=np.arange(_LONGEST_RUN + 1, dtype=np.float64)
            ** (between(1.5, 2.4) * rng.uniform(0.75, 1.25)),
            wrong_bases=(np.arange(_CONTEXTS) >> 4 & 3) ^ changes,
            wrong_base_share=rng.uniform(0.5, 0.9),
            transition_share=transition_share,
            extension=rng.uniform(0.2, 0.45),
            patch_chance=trial_rate * rng.uniform(0.15, between(1.6, 1.0)) / edits_per_patch,
            skip_chance=0.0,
        )
        self._calibrate(rng, genes, trial_rate * (1 - skipped_share))
        self.traits = self.traits._replace(
            rate=rate,
            patch_chance=self.traits.patch_chance * rate / trial_rate,
            skip_chance=rate * skipped_share / _log_uniform_mean(*_SKIP_LENGTHS),
        )

    def read(self, rng: Generator, strands: list[str]) -> list[str]:
        """One read of each strand."""
        return self._read(rng, strands, self._qualities(rng.normal(size=len(strands))))[0]

    def _qualities(self, deviations: Floats) -> Floats:
        """Factors on the error rate, one for each read."""
        return np.minimum(np.exp(self.read_spread * (deviations - self.read_spread / 2)), self.worst_quality)

    def _calibrate(self, rng: Generator, genes: list[str], rate: float) -> None:
        """Scale the odds by trial, as hot spots saturate and neighbouring errors cancel in part."""
        count = 2 * round(5000 / rate / np.mean([len(gene) for gene in genes])) + 20
        strands = [genes[row] for row in rng.integers(len(genes), size=count).tolist()]
        strands[::2] = map(reverse_complement, strands[::2])
        qualities = self._qualities(ndtri((np.arange(count) + 0.5) / count))
        wanted = rate * sum(map(len, strands)) * self.shares
        for _ in range(6):
            reads, changed = self._read(rng, strands, qualities)
            edits = process.cpdist(strands, reads, scorer=Levenshtein.distance, score_hint=31).sum()
            self.traits.odds[:] *= wanted / (changed / changed.sum() * edits)

    def _read(self, rng: Generator, strands: list[str], qualities: Floats) -> tuple[list[str], Longs]:
        """The reads, and the bases changed by each kind of error."""
        packed = pack(strands)
        bases = np.empty(2 * len(packed.bases), np.uint8)
        lengths, changed = np.empty(len(strands), np.int64), np.zeros(3, np.int64)
        state = rng.integers(2**63, size=1, dtype=np.uint64)
        _misread_all(packed, qualities, self.traits, state, bases, lengths, changed)
        starts = starts_of(lengths).tolist()
        text = decode(bases[: starts[-1]])
        return [text[start:stop] for start, stop in pairwise(starts)], changed


def _log_uniform_mean(least: float, most: float) -> float:
    return float((most - least) / np.log(most / least))


@kernel
def _misread_all(
    strands: Packed,
    qualities: Floats,
    traits: _Traits,
    state: _RandomState,
    bases: Bytes,
    lengths: Longs,
    changed: Longs,
) -> None:
    """Write the reads end to end in `bases`, which has twice the room of the strands."""
    start = 0
    for row in range(len(lengths)):
        strand = sequence_at(strands, row)
        room = bases[start : start + 2 * len(strand)]
        lengths[row] = _misread(strand, qualities[row], traits, state, room, changed)
        start += lengths[row]


@step
def _misread(
    strand: Bytes, quality: float, traits: _Traits, state: _RandomState, read: Bytes, changed: Longs
) -> int:
    """Write one read, and return its length."""
    size = len(strand)
    length = context = run = run_end = patch_end = lost_until = 0
    patch_rate = 0.0
    for site in range(-2, size):
        context = (4 * context + (int(strand[site + 2]) if site + 2 < size else 0)) & (_CONTEXTS - 1)
        if site == run_end:
            while run_end < size and strand[run_end] == strand[site]:
                run_end += 1
            run = min(run_end - site, _LONGEST_RUN)
        if site < lost_until:
            continue
        draw = _uniform(state)
        if draw < quality * traits.skip_chance:
            lost_until = site + int(_log_uniform(state, _SKIP_LENGTHS))
            continue
        if 1 - draw < quality * traits.patch_chance:
            patch_end = site + int(_log_uniform(state, _PATCH_LENGTHS))
            patch_rate = _log_uniform(state, _PATCH_RATES)
        rate = quality * traits.rate + (patch_rate if site < patch_end else 0.0)
        # Odds, summed up to each kind of error, against 1 for a right base.
        substitution = rate * traits.odds[context, _SUBSTITUTION]
        deletion = substitution + rate * traits.odds[context, _DELETION] * traits.run_factors[run]
        insertion = deletion + rate * traits.odds[context, _INSERTION]
        draw, base = _uniform(state) * (1 + insertion), int(strand[site])
        if draw < substitution:
            base = _wrong_base(base, context, traits, state)
            changed[_SUBSTITUTION] += 1
        elif draw < deletion:
            lost_until = site + _indel_length(traits, state)
            changed[_DELETION] += lost_until - site
            continue
        elif draw < insertion:
            for _ in range(min(_indel_length(traits, state), len(read) - length - (size - site))):
                read[length] = base if _uniform(state) < 0.3 else int(4 * _uniform(state))
                length += 1
                changed[_INSERTION] += 1
        read[length] = base
        length += 1
    return length


@step
def _wrong_base(base: int, context: int, traits: _Traits, state: _RandomState) -> int:
    if _uniform(state) < traits.wrong_base_share:
        return traits.wrong_bases[context]
    if _uniform(state) < traits.transition_share:
        return base ^ 2
    return base ^ (1 if _uniform(state) < 0.5 else 3)


@step
def _indel_length(traits: _Traits, state: _RandomState) -> int:
    length = 1
    while _uniform(state) < traits.extension:
        length += 1
    return length


@step
def _log_uniform(state: _RandomState, limits: tuple[float, float]) -> float:
    return limits[0] * (limits[1] / limits[0]) ** _uniform(state)


@step
def _uniform(state: _RandomState) -> float:
    """SplitMix64. Numba's own generator keeps its state out of the study's reach."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53
