"""Find the amplicons of a library: the pairs of primers that its reads show, the commonest first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import IUPAC
from catch_ml.preparation.assays import NO_ASSAY, Assay, find_inserts
from catch_ml.preparation.primers import Given
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import distinct, sequences_of
from catch_ml.tidying.ends import ReadEnds
from catch_ml.tidying.primers import LEAST_OVERLAP, lenient_hits
from catch_ml.tidying.sites import REACH, SHORT_LEAD, Site, Sites, Support, primers_seen

PROBED = 200  # reads in which all listed primers are sought, of those that have no assay yet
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

    @classmethod
    def of(cls, reads: Reads, open_ended: bool, whole: Flags) -> Surveyed:
        uniques = distinct(reads, np.ones(len(whole), bool))
        unfinished = set(sequences_of(reads, np.flatnonzero(~whole)))
        whole = np.array([sequence not in unfinished for sequence in uniques.sequences], bool)
        return cls(pack(uniques.sequences), uniques.sizes, open_ended, whole)

    def holders(self, site: Site) -> Flags:
        """The reads with this primer at either end."""
        rows, pattern = np.arange(len(self.sizes)), site.primer.sequence
        starts, stops = (lenient_hits(self.packed, rows, pattern, end, site.reach) for end in (False, True))
        return starts.depth + stops.depth > 0


def find_assays(
    reads: Surveyed, given: Given, known: Sequence[Assay] = (), probed: int = PROBED
) -> list[Assay]:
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
        ends, partly = ReadEnds(reads.packed, rows, sizes, at_end), at_end and reads.open_ended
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
    if start and end:
        # In a short read, the search from the far end finds the first primer as its twin on the other strand.
        between = reads.packed.lengths[rows] - starts.depths(start) - stops.depths(end)
        if np.median(between[both]) <= -LEAST_OVERLAP:
            return _Group(rows[led], starts.best(led), None, 0, whole)
    return _Group(rows[group], start, end, spanning, whole)


class _Finder:
    """Decides whether the sites of a group are primers, and make a new assay."""

    def __init__(self, reads: Surveyed, given: Given, known: Sequence[Assay]) -> None:
        self.found: list[Assay] = []
        self._reads, self._given, self._known = reads, given, known

    def add(self, group: _Group) -> Assay | None:
        assay = self._of_open_reads(group) if self._reads.open_ended else self._of_whole_reads(group)
        if not assay or (any(self._given) and not self._given.has_any(*assay.sites)):
            return None
        earlier = [site for each in (*self._known, *self.found) for site in each.sites]
        # Faulty copies of a primer can pass for a similar one, and chimeras mix those of two amplicons.
        rare = self._known or self._count(group) < _VARIANT_SHARE * self._reads.sizes.sum()
        if rare and all(any(_covers(other, site) for other in earlier) for site in assay.sites):
            return None
        self.found.append(assay)
        return assay

    def _of_whole_reads(self, group: _Group) -> Assay | None:
        start, end = (site if site and site.evidence else None for site in (group.start, group.end))
        if start and end:
            opposed = start.primer.forward != end.primer.forward or self._given.has_any(start, end)
            if not opposed or start.primer == end.primer or start.evidence + end.evidence < Support.SURE:
                return None
            # A read whose primer is damaged past knowing may have the site of another further in.
            inner = any(site.lead > SHORT_LEAD and not self._given.has_any(site) for site in (start, end))
            if inner and (self._is_residue(start, group) or self._is_residue(end, group)):
                return None
            return self._directed(Assay(start, end, True)) if group.spanning > 0.5 else Assay(start, end)
        lone = start or end
        if not lone or lone.evidence < Support.SURE or self._is_residue(lone, group):
            return None
        if all(self._given):
            return Assay(lone, self._given.partner(lone))
        return self._directed(Assay(start, end, True))

    def _of_open_reads(self, group: _Group) -> Assay | None:
        start, end = group.start, group.end if self._ends_in_primer(group) else None
        if not start or start.evidence + (end.evidence if end else Support.DOUBTFUL) < Support.SURE:
            lone = end and end.evidence >= Support.SURE and not self._is_residue(end, group)
            return Assay(None, end) if lone else None
        if self._is_residue(start, group):
            return None
        assay = Assay(start, end or self._given.partner(start))
        # Reads that start at the reverse primer and stop short of the forward one keep their direction.
        return self._directed(assay) if end and group.spanning > 1 - _PARTNER_SHARE else assay

    def _ends_in_primer(self, group: _Group) -> bool:
        """At the last cycle, the reads of some taxa end in a site of the gene, or soon after one."""
        start, end = group.start, group.end
        if not end or (start and start.primer == end.primer):
            return False
        if group.whole or end.evidence == Support.PROVEN:
            return end.evidence >= Support.FAIR
        if not start or start.evidence < Support.LIKELY or group.spanning <= 0.5:
            return False
        if end.lead == 0 and group.spanning > 1 - _PARTNER_SHARE:  # merged before, and all of one length
            return True
        # What follows a primer is the same in all taxa. A degenerate one would have been proven.
        plain = start.primer.marker == end.primer.marker and not end.primer.sequence.strip("ACGT")
        return plain and end.evidence >= (Support.FAIR if end.lead > SHORT_LEAD else Support.LIKELY)

    def _is_residue(self, site: Site, group: _Group) -> bool:
        """Whether the group has only the few reads with this primer that an earlier assay left over."""
        if any(_overlap(site, other) for assay in self._known for other in assay.sites):
            return True
        if not any(_overlap(site, other) for assay in self.found for other in assay.sites):
            return False
        return bool(self._count(group) < _MANY_LONE * self._reads.sizes[self._reads.holders(site)].sum())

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
