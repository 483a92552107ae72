"""Notice primers that were left on sequences, and find how much to cut from each."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed
from catch_ml.alignment.patterns import find_pattern, lenient_hits
from catch_ml.core.arrays import Longs
from catch_ml.core.letters import IUPAC
from catch_ml.runtime.parallel import chunks, in_threads
from catch_ml.tidying.ends import (
    END_ZONE,
    SPLIT,
    ReadEnds,
    minority_share,
    sample_rows,
    tells_templates_apart,
)
from catch_ml.tidying.sites import REACH, Sites, Support, primers_seen

_MIN_SHARE = 0.1  # of sequences: some samples of a study may have been trimmed already
_UNKNOWN_PATTERN = 16  # letters: about the shortest primer in use
_LETTERS = {frozenset(bases): letter for letter, bases in IUPAC.items()}


class Attached(NamedTuple):
    """A primer found on one end, after at most `reach` bases. Its last `spared` bases are not cut."""

    name: str
    pattern: str
    at_end: bool
    reach: int
    spared: int = 0


def find_primers(packed: Packed, sizes: Longs, at_end: bool, unlisted: bool = True) -> list[Attached]:
    """The primers that are attached to one end of the reads, which come most abundant first."""
    rows = sample_rows(len(sizes), 2000)
    enough = _MIN_SHARE * len(rows)
    attached: list[Attached] = []
    while len(rows) >= enough:
        ends = ReadEnds(packed, rows, sizes[rows], at_end)
        primer = _known_primer(ends, enough)
        # Far from the end, more templates must agree: that is where genes vary too.
        for zone, templates in ((REACH + 20, 6), (END_ZONE, 3)) if unlisted else ():
            primer = primer or _unknown_primer(ends, enough, zone, templates)
        if primer is None:
            break
        attached.append(primer)
        rows = rows[_depths(packed, rows, primer) == 0]
    return attached


def cut_lengths(packed: Packed, primers: list[Attached], threads: int | None) -> Longs:
    """Bases to cut from one end of each read: the first of `primers` that it holds, and all before it."""

    def measure(chunk: slice) -> Longs:
        rows = np.arange(chunk.start, chunk.stop)
        cuts = np.zeros(len(rows), np.int64)
        for primer in primers:
            uncut = np.flatnonzero(cuts == 0)
            cuts[uncut] = np.maximum(_depths(packed, rows[uncut], primer) - primer.spared, 0)
        return cuts

    return np.concatenate(list(in_threads(measure, chunks(0, len(packed.starts) - 1, 50_000), threads)))


def _depths(packed: Packed, rows: Longs, primer: Attached) -> Longs:
    return lenient_hits(packed, rows, primer.pattern, primer.at_end, primer.reach).depth


def _known_primer(ends: ReadEnds, enough: float) -> Attached | None:
    """The commonest listed primer that is attached."""
    sites = Sites(ends, primers_seen(ends, 100))
    open_rows = np.ones(len(ends.rows), bool)
    while (open_rows & sites.found).sum() >= max(enough, 1):
        commonest = sites.commonest(open_rows)
        if commonest.sum() >= enough and (site := sites.best(commonest)).evidence >= Support.LIKELY:
            return Attached(site.primer.name, site.primer.sequence, ends.at_end, site.reach)
        open_rows &= ~commonest
    return None


def _unknown_primer(ends: ReadEnds, enough: float, zone: int, templates: int) -> Attached | None:
    """Learn a primer from outer columns in which nearly every abundant template splits into variants."""
    if np.median(ends.packed.lengths[ends.rows]) < 2 * zone + END_ZONE:
        return None
    tallies = ends.tallies(np.full(len(ends.rows), zone), zone)
    tallies = tallies[tallies.sum(axis=-1).max(axis=-1) >= 10][:20]  # abundant enough for a split to show
    split = minority_share(tallies) >= SPLIT
    splitting = np.flatnonzero(split.any(axis=1))
    if len(splitting) < max(templates, 0.7 * len(tallies)):  # a primer splits nearly all
        return None
    # Spacers shift the primer, so each template proposes a pattern, and the one that cuts deepest wins.
    proposals = []
    for template in splitting:
        cut = int(np.flatnonzero(split[template])[-1]) + 1
        stop = min(max(cut + 2, _UNKNOWN_PATTERN), zone)
        columns = tallies[template, stop - _UNKNOWN_PATTERN : stop]
        common = columns >= SPLIT / 2 * columns.sum(axis=1, keepdims=True)
        pattern = "".join(_LETTERS[frozenset(np.array(list("ACGT"))[column])] for column in common)
        depths = find_pattern(
            ends.packed, ends.rows, pattern, at_end=ends.at_end, reach=zone, error_rate=0.13
        ).depth
        hits = np.flatnonzero(depths)
        if len(hits) < max(enough, len(depths) / 2):
            continue
        holders, cuts = ends.only(hits), depths[hits] + cut - stop
        aligned = holders.tallies(cuts, _UNKNOWN_PATTERN - (stop - cut))[: len(tallies)]
        if (
            (minority_share(aligned[:, -1]) >= SPLIT).sum() >= templates
            and holders.varies_freely(cuts, 1)[0]
            and not tells_templates_apart(aligned).any()
        ):
            reach = int(depths.max()) - _UNKNOWN_PATTERN
            proposals.append((np.median(cuts), len(hits), pattern, max(reach, 0), stop - cut))
    if not proposals:
        return None
    *_, pattern, reach, spared = max(proposals)
    return Attached(f"an unlisted primer with {pattern}", pattern, ends.at_end, reach, spared)
