"""What an Illumina machine adds to a library: runs of G where a cluster went dark, and the PhiX control."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, Packed, encode, sequence_at
from catch_ml.alignment.words import hashed, pushed
from catch_ml.core.arrays import Bytes, Flags, Longs, Shorts
from catch_ml.core.letters import reverse_complement
from catch_ml.preparation.reads import Reads
from catch_ml.runtime.jit import kernel, step

_G = 2
_DARK_SCORE = 10  # in Gs: real genes hardly ever hold such a run
_LIT_COST = 5  # in Gs, of another base in a tail; at less, G-rich stems of rRNA would pass for one
_GIVE_UP = 4 * _LIT_COST  # so far below its best, a tail's score does not recover

_PHIX_PATH = Path(__file__).parents[1] / "data" / "phix174.fasta"
_SEED = 12  # bases: a read of 50 holds four, so three errors leave one whole
_SEEDS = 10  # from the start of a read, where it is best
_SLOTS = 1 << 17  # twelve for each seed of the genome, so that most look-ups end at once
_MISMATCH_COST = 2  # in matches
_PHIX_SCORE = 32  # in matches: 50 bases with six errors reach it, and chance never does


class _Phix(NamedTuple):
    """The two `strands`, and by hash the seeds that start at each place of them; -1 marks a free slot."""

    strands: Bytes
    seeds: Longs
    slots: Shorts


def lit_lengths(reads: Reads) -> Longs:
    """Each read's length without its tail of G, which is how a two-colour machine reads no light."""
    lengths = reads.lengths
    _drop_dark_tails(reads.packed, lengths)
    return lengths


def from_phix(reads: Reads) -> Flags:
    """Which reads are of the PhiX174 genome, on either strand."""
    found = np.zeros(len(reads.starts) - 1, bool)
    _find_phix(reads.packed, _phix(), found)
    return found


@kernel
def _drop_dark_tails(packed: Packed, lengths: Longs) -> None:
    for row in range(len(lengths)):
        bases = sequence_at(packed, row)
        score = best = 0
        for position in range(len(bases) - 1, -1, -1):
            score += 1 if bases[position] == _G else 0 if bases[position] == UNKNOWN else -_LIT_COST
            if score > best:
                best = score
                if best >= _DARK_SCORE:
                    lengths[row] = position
            elif score < best - _GIVE_UP:
                break


@cache
def _phix() -> _Phix:
    genome = "".join(_PHIX_PATH.read_text("ascii").splitlines()[1:])
    strands = np.stack([encode(genome), encode(reverse_complement(genome))])
    phix = _Phix(strands, np.empty(strands.size, np.int64), np.full(_SLOTS, -1, np.int16))
    _index_seeds(phix)
    return phix


@kernel
def _index_seeds(phix: _Phix) -> None:
    size = phix.strands.shape[1]
    for place in range(len(phix.seeds)):
        seed = 0
        for position in range(place, place + _SEED):
            seed = pushed(seed, phix.strands[place // size, position % size], _SEED)  # it is a circle
        phix.seeds[place] = seed
        slot = hashed(seed) % _SLOTS
        while phix.slots[slot] >= 0:
            slot = (slot + 1) % _SLOTS
        phix.slots[slot] = place


@kernel
def _find_phix(packed: Packed, phix: _Phix, found: Flags) -> None:
    size = phix.strands.shape[1]
    for row in range(len(found)):
        bases = sequence_at(packed, row)
        for start in range(0, min(len(bases) // _SEED, _SEEDS) * _SEED, _SEED):
            seed = 0
            for position in range(start, start + _SEED):
                seed = pushed(seed, bases[np.uint64(position)], _SEED)
            slot = hashed(seed) % _SLOTS
            while not found[row] and phix.slots[slot] >= 0:
                place = phix.slots[slot]
                if phix.seeds[place] == seed:
                    found[row] = _runs_along(bases, phix.strands[place // size], place - start)
                slot = (slot + 1) % _SLOTS


@step
def _runs_along(bases: Bytes, circle: Bytes, first: int) -> bool:
    """Whether a long stretch of the read matches, with its first base laid at `first` and no gaps."""
    score = 0
    for position in range(len(bases)):
        if bases[position] != UNKNOWN:
            matches = bases[position] == circle[(first + position) % len(circle)]
            score = score + 1 if matches else max(score - _MISMATCH_COST, 0)
        if score >= _PHIX_SCORE:
            return True
    return False
