"""Find the amplicons of a library: the pairs of primers that its reads show, the commonest first."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import IUPAC
from catch_ml.preparation.assays import NO_ASSAY, Assay, find_inserts
from catch_ml.preparation.primers import Given
from catch_ml.tidying.ends import Ends
from catch_ml.tidying.primers import lenient_hits
from catch_ml.tidying.sites import REACH, SHORT_LEAD, Evidence, Site, Sites, primers_seen

_FEWEST_READS = 4  # that make an amplicon
_MOST_ROUNDS = 60  # each finds an amplicon or sets some reads aside; panels have a dozen or two
_PARTNER_SHARE = 0.1  # of a primer's reads: fewer may have another's site at their far end by accident
_VARIANT_SHARE = 0.03  # of all reads, for an amplicon whose primers are like those of earlier ones
_MANY_LONE = 0.2  # of a primer's reads: fewer have only misread the other one


class Surveyed(NamedTuple):
    """Distinct reads, the most abundant first. Only `open_ended` ones may stop short of the far primer.

    `whole` marks those that are not known to stop at the sequencer's last cycle.
    """

    packed: Packed
    sizes: Longs
    open_ended: bool
    whole: Flags


def find_assays(reads: Surveyed, given: Given, known: list[Assay], probed: int) -> list[Assay]:
    """The assays of reads that are not of the `known` ones. Listed primers are tried on about `probed` reads.

    If primers are `given`, an assay must have one of them.
    """
    finder = _Finder(reads, given, known)
    rows = np.arange(len(reads.sizes))
    for _ in range(_MOST_ROUNDS):
        group = _commonest(reads, rows, given, probed) if len(rows) else None
        if not group:
            break
        rows = np.setdiff1d(rows, group.rows, assume_unique=True)
        if assay := finder.add(group):
            # With a longer lead, a read may be of another amplicon that has these sites further in.
            start, end = (site and site._replace(reach=site.lead) for site in (assay.start, assay.end))
            taken = find_inserts(reads.packed, [Assay(start, end, assay.closed)], reads.open_ended)
            rows = rows[((taken.assays == NO_ASSAY) | (assay.is_bare & ~taken.complete))[rows]]
    return finder.found


class _Group(NamedTuple):
    """Reads with the same sites. `spanning` is the share that has one at the far end."""

    rows: Longs
    start: Site | None
    end: Site | None
    spanning: float
    whole: bool


def _commonest(reads: Surveyed, rows: Longs, given: Given, probed: int) -> _Group | None:
    """Those of the `rows` with the commonest site at their start, and then at their end."""
    sizes, own = reads.sizes[rows], [*given.forward, *given.reverse]
    fewest = min(_FEWEST_READS, max(reads.sizes.sum() / 2, 1))

    def sites(at_end: bool) -> Sites:
        ends, partly = Ends(reads.packed, rows, sizes, at_end), at_end and reads.open_ended
        return Sites(ends, own + ([] if all(given) else primers_seen(ends, probed, partly)), own, partly)

    starts, stops = sites(False), sites(True)
    led = starts.commonest(np.ones(len(rows), bool))
    led &= sizes[led].sum() >= fewest
    candidates = led if led.any() else np.ones(len(rows), bool)
    whole = bool(sizes[candidates & reads.whole[rows]].sum() >= fewest)
    candidates = candidates & (reads.whole[rows] | (not whole))
    both = stops.commonest(candidates)
    both &= sizes[both].sum() >= max(fewest, _PARTNER_SHARE * sizes[candidates & led].sum())
    if not led.any() and not both.any():
        return None
    spanning = sizes[led & stops.found].sum() / sizes[led].sum() if led.any() else 1
    # One primer may have several partners, which only whole reads show.
    group = both if both.any() and not (led.any() and (reads.open_ended or spanning <= 0.5)) else led
    start, end = starts.best(group) if led.any() else None, stops.best(both) if both.any() else None
    return _Group(rows[group], start, end, spanning, whole)


class _Finder:
    """Decides whether the sites of a group are primers, and make a new assay."""

    def __init__(self, reads: Surveyed, given: Given, known: list[Assay]) -> None:
        self.found: list[Assay] = []
        self._reads, self._given, self._known = reads, given, known

    def add(self, group: _Group) -> Assay | None:
        assay = self._of_open_reads(group) if self._reads.open_ended else self._of_whole_reads(group)
        if not assay or (any(self._given) and not self._given.has_any(*assay.sites)):
            return None
        earlier = [site for each in self._known + self.found for site in each.sites]
        if all(any(_covers(other, site) for other in earlier) for site in assay.sites):
            # Faulty copies of a primer can pass for a similar one, and chimeras mix those of two amplicons.
            if self._known or self._count(group) < _VARIANT_SHARE * self._reads.sizes.sum():
                return None
        self.found.append(assay)
        return assay

    def _of_whole_reads(self, group: _Group) -> Assay | None:
        start, end = (site if site and site.evidence else None for site in (group.start, group.end))
        if start and end:
            opposed = start.primer.forward != end.primer.forward or self._given.has_any(start, end)
            if not opposed or start.primer == end.primer or start.evidence + end.evidence < Evidence.SURE:
                return None
            # A read whose primer is damaged past knowing may have the site of another further in.
            inner = any(site.lead > SHORT_LEAD and not self._given.has_any(site) for site in (start, end))
            if inner and (self._is_residue(start, group) or self._is_residue(end, group)):
                return None
            return self._directed(Assay(start, end, True)) if group.spanning > 0.5 else Assay(start, end)
        lone = start or end
        if not lone or lone.evidence < Evidence.SURE or self._is_residue(lone, group):
            return None
        if all(self._given):
            return Assay(lone, self._given.partner(lone))
        return self._directed(Assay(start, end, True))

    def _of_open_reads(self, group: _Group) -> Assay | None:
        start, end = group.start, group.end
        if end and (start and start.primer == end.primer or not self._ends_reads(start, end, group.whole)):
            end = None
        if not start or start.evidence + (end.evidence if end else Evidence.DOUBTFUL) < Evidence.SURE:
            lone = end and end.evidence >= Evidence.SURE and not self._is_residue(end, group)
            return Assay(None, end) if lone else None
        if self._is_residue(start, group):
            return None
        assay = Assay(start, end or self._given.partner(start))
        # Reads that start at the reverse primer and stop short of the forward one keep their direction.
        return self._directed(assay) if end and group.spanning > 1 - _PARTNER_SHARE else assay

    @staticmethod
    def _ends_reads(start: Site | None, end: Site, whole: bool) -> bool:
        """At the last cycle, reads may end in a site of the gene. What follows that differs between taxa."""
        degenerate = bool(end.primer.sequence.strip("ACGT"))
        if whole or degenerate or not start or start.primer.marker != end.primer.marker:
            return end.evidence >= (Evidence.FAIR if whole else Evidence.PROVEN)
        return end.evidence >= (Evidence.FAIR if end.lead > SHORT_LEAD else Evidence.LIKELY)

    def _is_residue(self, site: Site, group: _Group) -> bool:
        """Whether the group has only the few reads with this primer that an earlier assay left over."""
        if any(_overlap(site, other) for assay in self._known for other in assay.sites):
            return True
        if not any(_overlap(site, other) for assay in self.found for other in assay.sites):
            return False
        packed, sizes, *_ = self._reads
        rows, pattern = np.arange(len(sizes)), site.primer.sequence
        depths = sum(lenient_hits(packed, rows, pattern, end, site.reach).depth for end in (False, True))
        return bool(self._count(group) < _MANY_LONE * sizes[depths > 0].sum())

    def _count(self, group: _Group) -> int:
        return int(self._reads.sizes[group.rows].sum())

    def _directed(self, assay: Assay) -> Assay:
        """With the forward primer first. A given one has the direction that the user gave it."""
        deciding = max(assay.sites, key=self._given.has_any)
        return assay.turned() if deciding.primer.forward == (deciding is assay.end) else assay


def _covers(earlier: Site, site: Site) -> bool:
    """The same primer after a longer lead has the barcode of a sample that the survey missed."""
    return site.lead <= earlier.reach if earlier.primer == site.primer else _overlap(earlier, site)


def _overlap(first: Site, second: Site) -> bool:
    """Whether two primers bind the same stretch of one strand, in part."""
    patterns = first.primer.sequence, second.primer.sequence
    plain = pack(["".join(IUPAC[letter][0] for letter in pattern) for pattern in patterns])
    return any(
        lenient_hits(plain, np.array([1 - number]), pattern, False, REACH).depth[0]
        for number, pattern in enumerate(patterns)
    )
