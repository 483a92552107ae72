"""The amplicons of a library, each known by its primers, and where to cut each read."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed
from catch_ml.alignment.patterns import LEAST_OVERLAP, Hits, find_pattern, lenient_hits
from catch_ml.core.arrays import Flags, Floats, Longs
from catch_ml.preparation.trimming import Cuts
from catch_ml.tidying.sites import REACH, Site, description_bits

LONG_READ = 600  # beyond what Illumina reads
NO_ASSAY = -1
_UNSEEN_BITS = 4.0 * REACH  # for a primer that a read may lack: more than any match takes
_NEVER_BY_CHANCE = 0.09  # edits per base, for a primer that the read may well not have


class Assay(NamedTuple):
    """An amplicon. A finished read starts after `start` and stops before `end`.

    A read must have both primers if the assay is `closed`, and otherwise `start`, if there is one.
    """

    start: Site | None
    end: Site | None
    closed: bool = False

    @property
    def sites(self) -> list[Site]:
        return [site for site in (self.start, self.end) if site]

    @property
    def name(self) -> str:
        return "/".join(site.primer.name for site in self.sites) or "no primers"

    @property
    def is_bare(self) -> bool:
        """Whether reads without any primer belong to it."""
        return not self.start and not self.closed

    def turned(self) -> Assay:
        return Assay(self.end, self.start, self.closed)


BARE = Assay(None, None)


class Inserts(NamedTuple):
    """By read: what lies between its primers, the number of its assay, and whether it stops at a primer."""

    cuts: Cuts
    assays: Longs
    complete: Flags

    def before(self, seams: Longs) -> Longs:
        """The bases of each insert that come before a place in its raw read, once it is turned."""
        return np.where(self.cuts.turned, self.cuts.stop - seams, seams - self.cuts.first)


def find_inserts(packed: Packed, assays: Sequence[Assay], open_ended: bool) -> Inserts:
    """Each read goes to the assay and strand that describe it best. A tie goes to the earlier one.

    An `open_ended` read stops where the sequencer did: before the far primer, or anywhere past it.
    """
    rows = np.arange(len(packed.starts) - 1)
    least, numbers = np.full(len(rows), np.inf), np.full(len(rows), NO_ASSAY)
    heads, tails = np.zeros((2, len(rows)), np.int64)
    turned = np.zeros(len(rows), bool)
    for turn in (False, True):
        match = cache(partial(_match, packed, rows, open_ended))
        for number, assay in enumerate(assays):
            starts, start_bits = match(assay.start, turn, True)
            stops, stop_bits = match(assay.end, not turn, assay.closed)
            better = (bits := start_bits + stop_bits) < least[rows]
            won = rows[better]
            least[won], numbers[won], turned[won] = bits[better], number, turn
            heads[won], tails[won] = (depths[better] for depths in (starts, stops)[:: -1 if turn else 1])
        rows = rows[(heads[rows] == 0) | (tails[rows] == 0)]  # a read with both primers is settled
    return Inserts(Cuts(heads, packed.lengths - tails, turned), numbers, tails > 0)


def _match(
    packed: Packed, rows: Longs, open_ended: bool, site: Site | None, at_end: bool, needed: bool
) -> tuple[Longs, Floats]:
    """How deep the primer reaches into one end of each read, and the bits that describe that end."""
    if site is None:
        return np.zeros_like(rows), np.full(len(rows), _UNSEEN_BITS)
    hits = _hits(packed, rows, site, at_end, open_ended)
    bits = np.minimum(description_bits(hits, site.primer.sequence), _UNSEEN_BITS - 1)
    return hits.depth, np.where(hits.depth > 0, bits, np.inf if needed else _UNSEEN_BITS)


def _hits(packed: Packed, rows: Longs, site: Site, at_end: bool, open_ended: bool) -> Hits:
    pattern, reach = site.primer.sequence, site.reach
    if at_end and open_ended:
        return find_pattern(
            packed,
            rows,
            pattern,
            at_end=True,
            reach=LONG_READ,
            error_rate=_NEVER_BY_CHANCE,
            min_overlap=LEAST_OVERLAP,
        )
    return lenient_hits(packed, rows, pattern, at_end, reach)
