"""The lengths that finished reads get: the least, the one of single reads, and those of joined mates."""

from collections import Counter
from itertools import pairwise

import numpy as np

from catch_ml.core.arrays import Longs
from catch_ml.core.letters import SHORTEST_HALF
from catch_ml.preparation.assays import LONG_READ, Assay, Inserts
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import cut, oriented, passing_lengths, sequences_of, take
from catch_ml.tidying.sites import Site

DIMER = 8  # bases: no marker's insert is shorter
USUAL_SHORTEST = 50  # bases: for most markers, shorter inserts are primer dimers
_SPREAD = 4  # times the shortest insert that is common may outgrow a rare one
_FLANK = 4  # bases
_COMMON = 0.005, 3  # a share of the reads, and a number
_TOO_POOR, _TOO_SHORT = 0.1, 0.03  # of each mate's reads, for the halves that are kept
# The share of reads that are prefixes of others. Few suffice if most reads stop at the last cycle.
_RAGGED = {True: 0.01, False: 0.15}
_WORTH_CUTTING = 1.1  # times the bases must pass the filter, to pay for shorter reads
_FEW_UNFINISHED = 0.2  # of reads that were merged or trimmed before: these only misread the far primer


def least_length(assay: Assay, inserts: list[str], read_length: int) -> int:
    """That of the marker, if its primers are listed, and otherwise one that suits its common `inserts`."""
    enough = max(_COMMON[0] * len(inserts), _COMMON[1])
    common = [insert for insert, reads in Counter(inserts).items() if reads >= enough]
    usual = int(np.median(list(map(len, inserts)) or [0]))
    if min(usual, read_length) > LONG_READ:
        return min([usual, *(len(each) for each in common if len(each) >= USUAL_SHORTEST)]) // 2
    if listed := [site.primer.shortest for site in assay.sites if site.primer.marker]:
        return max(min(*listed, read_length // 2), 1)
    # A short marker has conserved ends around stretches of several lengths; a dimer has no such relatives.
    ends = Counter(flanks for flanks, _ in {((each[:_FLANK], each[-_FLANK:]), len(each)) for each in common})
    real = [each for each in common if len(each) >= USUAL_SHORTEST or ends[each[:_FLANK], each[-_FLANK:]] > 1]
    shortest = min(map(len, real or common or inserts), default=LONG_READ)
    return max(min(USUAL_SHORTEST, max(shortest // _SPREAD, DIMER), read_length // 2), 1)


def halves_to_keep(
    pairs: Reads, seams: Longs, inserts: Inserts, assays: list[Assay], max_errors: float
) -> tuple[int, int]:
    """The bases from each end of the insert that nearly all pairs have, and get through the filter.

    Their mates follow one another. Spacers and quality would otherwise split a taxon by length.
    """
    raw_lefts = np.where(inserts.cuts.turned, pairs.lengths - seams, seams)
    reads, lefts = cut(pairs, inserts.cuts), inserts.before(seams)
    starts, ends, _ = zip(*assays, strict=True)
    sides = (
        (reads, lefts, raw_lefts, starts),
        (oriented(reads, np.ones(len(seams), bool)), reads.lengths - lefts, pairs.lengths - raw_lefts, ends),
    )
    halves = []
    for side, lengths, cycles, sites in sides:
        passing = np.minimum(passing_lengths(side, max_errors / 2), lengths)
        good = passing >= SHORTEST_HALF
        if not good.any():
            return 0, 0
        room = np.minimum(lengths, cycles - max(map(_taken, sites)))
        halves.append(int(min(np.quantile(passing[good], _TOO_POOR), np.quantile(room[good], _TOO_SHORT))))
    return halves[0], halves[1]


def common_length(
    reads: Reads, inserts: Inserts, rows: Longs, assays: list[Assay], margin: int, max_errors: float
) -> tuple[int, str] | None:
    """For single reads: the length that brings the most bases through the filter, and why one is needed.

    `rows` stop short of the far primer. Their last `margin` bases may be too little of one to recognise.
    """
    cycles = reads.lengths[rows]
    if not len(rows):
        return None
    piled = bool(np.mean(cycles >= cycles.max() - 3) >= 0.5)
    if len(rows) <= _FEW_UNFINISHED * len(reads.lengths) and not (
        piled and cycles.max() == reads.lengths.max()
    ):
        return None
    reads = take(cut(reads, inserts.cuts), rows)
    pairs = pairwise(sorted(set(sequences := sequences_of(reads, np.arange(len(rows))))))
    prefixes = {shorter for shorter, longer in pairs if longer.startswith(shorter)}
    ragged = np.mean([sequence in prefixes for sequence in sequences]) >= _RAGGED[piled]
    passing = passing_lengths(reads, max_errors)
    yields = np.cumsum(np.bincount(passing)[::-1])[::-1] * np.arange(passing.max() + 1)
    poor = piled and yields.max() > _WORTH_CUTTING * passing[passing == reads.lengths].sum()
    staggered = any(assay.start and assay.start.lead > 1 for assay in assays)
    if not (ragged or poor or (piled and (margin or staggered))):
        return None
    longest = (
        int(np.median(cycles)) - max(_taken(assay.start) for assay in assays) - margin if piled else LONG_READ
    )
    return min(int(yields.argmax()), longest), "poor" if poor else "ragged"


def _taken(site: Site | None) -> int:
    return site.lead + len(site.primer.sequence) if site else 0
