"""Find the amplicons of a library: the pairs of primers that its reads show, the commonest first."""

from typing import Any, NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed
from catch_ml.alignment.patterns import find_pattern
from catch_ml.core.arrays import Flags, Longs
from catch_ml.preparation.assays import NO_ASSAY, Assay, find_inserts
from catch_ml.preparation.primers import Given
from catch_ml.tidying.ends import Ends
from catch_ml.tidying.known_primers import PRIMERS
from catch_ml.tidying.primers import LEAST_OVERLAP, lenient_hits
from catch_ml.tidying.sites import SHORT_LEAD, Evidence, Site, Sites, primers_seen

_FEWEST_READS = 4  # that make an amplicon
_MOST_ROUNDS = 60  # each finds an amplicon or sets some reads aside; panels have a dozen or two
_PARTNER_SHARE = 0.1  # of a primer's reads: fewer may have another's site at their far end by accident
_CROSS_SHARE = 0.05  # the same for two primers that belong to other amplicons, which chimeras bring together
_MANY_LONE = 0.2  # of a primer's reads: fewer have only misread the other one
_DAMAGED = 0.3  # edits per base: a faulty copy of a primer, which must not pass for a similar one


class Surveyed(NamedTuple):
    """Distinct reads, the most abundant first. Only `open_ended` ones may stop short of the far primer.

    `whole` marks those that are not known to stop at the sequencer's last cycle.
    """

    packed: Packed
    sizes: Longs
    open_ended: bool
    whole: Flags


def find_assays(reads: Surveyed, given: Given, known: list[Assay], probed: int) -> list[Assay]:
    """The `known` assays, and those of the other reads. Listed primers are tried on about `probed` reads.

    If primers are `given`, an assay must have one of them at each end that was given any.
    """
    assays, rows = list(known), np.arange(len(reads.sizes))
    for assay in known:
        rows = _without(reads, rows, assay)
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            break
        assay, seen = _Round(reads, rows, given, assays, probed).commonest()
        if not seen.any():
            break
        rows = rows[~seen]
        if assay:
            assays.append(assay)
            rows = _without(reads, rows, assay)
    return assays


def _without(reads: Surveyed, rows: Longs, assay: Assay) -> Longs:
    """The rows that are not of this assay, even with faulty primers."""
    taken = find_inserts(reads.packed, [assay], reads.open_ended)
    rows = rows[(taken.assays[rows] == NO_ASSAY) | (assay.is_bare & ~taken.complete[rows])]

    if not (assay.closed and assay.start and assay.end):
        return rows

    def resembles(site: Site, at_end: bool) -> Flags:
        limits: dict[str, Any] = {"reach": site.reach, "error_rate": _DAMAGED, "min_overlap": LEAST_OVERLAP}
        return find_pattern(reads.packed, rows, site.primer.sequence, at_end=at_end, **limits).depth > 0

    straight, turned = (
        resembles(assay.start, turn) & resembles(assay.end, not turn) for turn in (False, True)
    )
    return rows[~straight & ~turned]


class _Round:
    """The sites at both ends of the reads that no assay has taken yet."""

    def __init__(self, reads: Surveyed, rows: Longs, given: Given, assays: list[Assay], probed: int) -> None:
        self._reads, self._rows, self._given, self._assays = reads, rows, given, assays
        self._sizes = reads.sizes[rows]
        own = [*given.forward, *given.reverse]
        ends = [Ends(reads.packed, rows, self._sizes, at_end) for at_end in (False, True)]
        self._starts, self._stops = (
            Sites(each, own + ([] if all(given) else primers_seen(each, PRIMERS, probed)), own)
            for each in ends
        )

    def commonest(self) -> tuple[Assay | None, Flags]:
        """The reads with the commonest sites, and their assay if the sites are primers."""
        everything = np.ones(len(self._rows), bool)
        led = self._starts.commonest(everything)
        if self._count(led) < self._fewest:
            led = np.zeros_like(led)
        candidates = led if led.any() else ~self._starts.found
        if self._reads.open_ended and (candidates & self._reads.whole[self._rows]).sum() >= _FEWEST_READS:
            candidates = candidates & self._reads.whole[self._rows]
        both = self._stops.commonest(candidates)
        share = _PARTNER_SHARE * self._count(candidates) if led.any() else 0
        if self._count(both) < max(self._fewest, share):
            both = np.zeros_like(both)
        if not self._reads.open_ended and both.any():
            spanning = 2 * self._count(self._stops.found & candidates) > self._count(candidates)
            group = both if spanning or not led.any() else led
            start = self._starts.best(group) if led.any() else None
            return self._of_whole_reads(start, self._stops.best(both), group, spanning), group
        start, end = self._starts.best(led) if led.any() else None, None
        if not self._reads.open_ended:
            return self._of_whole_reads(start, None, led, False), led
        end = self._stops.best(both) if both.any() else None
        group = led if led.any() else both
        return self._of_open_reads(start, end, group, both), group

    @property
    def _fewest(self) -> float:
        return min(_FEWEST_READS, max(self._reads.sizes.sum() / 2, 1))

    def _count(self, chosen: Flags) -> int:
        return int(self._sizes[chosen].sum())

    def _of_whole_reads(
        self, start: Site | None, end: Site | None, group: Flags, spanning: bool
    ) -> Assay | None:
        start, end = (site if site and site.evidence > Evidence.NONE else None for site in (start, end))
        if start and end:
            shares = [self._share(site, group) for site in (start, end)]
            if start.primer.forward == end.primer.forward and not self._given.has_any(start, end):
                return None
            if start.primer == end.primer or max(shares) < _CROSS_SHARE:
                return None
            # A read whose primer is damaged past knowing may have the site of another further in.
            inner = max(start.lead, end.lead) > SHORT_LEAD and min(shares) < _MANY_LONE
            if start.evidence + end.evidence < Evidence.SURE or (inner and not any(self._given)):
                return None
            return (self._directed if spanning else self._allowed)(Assay(start, end, spanning))
        lone = start or end
        if not lone or lone.evidence < Evidence.SURE or self._share(lone, group) < _MANY_LONE:
            return None
        if all(self._given):
            return Assay(lone, self._given.partner(lone))
        return self._directed(Assay(start, end, True))

    def _of_open_reads(self, start: Site | None, end: Site | None, group: Flags, both: Flags) -> Assay | None:
        # At the last cycle, the reads of some taxa end in a site of the gene.
        needed = Evidence.FAIR if self._reads.whole[self._rows[both]].all() else Evidence.PROVEN
        end = end if end and end.evidence >= needed and (not start or end.primer != start.primer) else None
        if not start or start.evidence + (end.evidence if end else 1) < Evidence.SURE:
            usable = end and end.evidence >= Evidence.SURE and self._share(end, both) >= _MANY_LONE
            return self._allowed(Assay(None, end)) if usable else None
        if self._share(start, group) < _MANY_LONE:
            return None
        assay = Assay(start, end or self._given.partner(start))
        # Reads that start at the reverse primer and stop short of the forward one keep their direction.
        spanning = self._count(group & self._stops.found) > (1 - _PARTNER_SHARE) * self._count(group)
        return self._directed(assay) if end and spanning else self._allowed(assay)

    def _share(self, site: Site, group: Flags) -> float:
        """The group's part of the reads with this primer, if an earlier assay has it too."""
        if all(site.primer != other.primer for assay in self._assays for other in assay.sites):
            return 1.0
        packed, sizes, *_ = self._reads
        rows = np.arange(len(sizes))
        depths = (
            lenient_hits(packed, rows, site.primer.sequence, end, site.reach).depth for end in (False, True)
        )
        return self._count(group) / max(int(sizes[sum(depths) > 0].sum()), 1)

    def _directed(self, assay: Assay) -> Assay | None:
        """With the forward primer first. A given one has the direction that the user gave it."""
        deciding = max(assay.sites, key=self._given.has_any)
        turn = deciding.primer.forward == (deciding is assay.end)
        return self._allowed(assay.turned() if turn else assay)

    def _allowed(self, assay: Assay) -> Assay | None:
        return assay if not any(self._given) or self._given.has_any(*assay.sites) else None
