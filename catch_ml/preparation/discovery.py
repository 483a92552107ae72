"""Find the amplicons of a library: the pairs of primers that its reads show, the commonest first."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.alignment.patterns import LEAST_OVERLAP, lenient_hits
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import IUPAC
from catch_ml.preparation.assays import NO_ASSAY, Assay, find_inserts
from catch_ml.preparation.primers import Given
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import distinct, sequences_of
from catch_ml.tidying.ends import ReadEnds
from catch_ml.tidying.sites import REACH, SHORT_LEAD, Site, Sites, Support, primers_seen

PROBED = 200  # reads in which all listed primers are sought, of those that have no assay yet
_FEWEST_READS = 4  # that make an amplicon
_MOST_ROUNDS = 60  # each finds an amplicon or sets some reads aside; panels have a dozen or two
_PARTNER_SHARE = 0.1  # of a primer's reads: fewer may have another's site at their far end by accident
_VARIANT_SHARE = 0.03  # of all reads, for an amplicon whose primers are like those of earlier ones
_MOSTLY = 3  # times as many reads must start at the reverse primer, for that end to be kept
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
            start, end = (
                site and site._replace(reach=max(site.lead, 0)) for site in (assay.start, assay.end)
            )
            taken = find_inserts(reads.packed, [Assay(start, end, assay.closed)], reads.open_ended)
            rows = rows[((taken.assays == NO_ASSAY) | (assay.is_bare & ~taken.complete))[rows]]
    return finder.in_one_direction() if reads.open_ended else list(finder.found)


class _Group(NamedTuple):
    """Reads with the same sites. `spanning` is the share that has one at the far end.

    That site is `shifting` if it lies at several distances from the end. `whole` reads showed it, if any.
    """

    rows: Longs
    start: Site | None
    end: Site | None = None
    spanning: float = 0
    whole: bool = False
    shifting: bool = False


def _commonest(reads: Surveyed, rows: Longs, given: Given, probed: int) -> _Group | None:
    """Those of the `rows` with the commonest site at their start, and then at their end."""
    sizes, own = reads.sizes[rows], [*given.forward, *given.reverse]
    fewest, everything = min(_FEWEST_READS, max(reads.sizes.sum() / 2, 1)), np.ones(len(rows), bool)

    def sites(at_end: bool, telling: Flags) -> Sites:
        ends, partly = ReadEnds(reads.packed, rows, sizes, at_end), at_end and reads.open_ended
        seen = [] if all(given) else primers_seen(ends.only(np.flatnonzero(telling)), probed, partly)
        return Sites(ends, own + seen, own, partly)

    starts = sites(False, everything)
    led = starts.commonest(everything)
    led &= sizes[led].sum() >= fewest
    among = led if led.any() else everything
    whole = bool(sizes[among & reads.whole[rows]].sum() >= fewest)
    candidates = among & (reads.whole[rows] | (not whole))
    stops = sites(True, candidates)
    both = stops.commonest(candidates)
    both &= sizes[both].sum() >= max(fewest, _PARTNER_SHARE * sizes[candidates & led].sum())
    if not both.any():
        return _Group(rows[led], starts.best(led)) if led.any() else None
    whole &= bool(
        2 * sizes[candidates & stops.found].sum() > sizes[candidates].sum()
    )  # or they are just ragged
    end, spanning = stops.best(both), sizes[among & stops.found].sum() / sizes[among].sum()
    shifting = bool((np.bincount(stops.depths(end)[both], sizes[both])[1:] >= fewest).sum() > 1)
    if not led.any():
        return _Group(rows[both], None, end, spanning, whole, shifting)
    # One primer may have several partners, which only whole reads show.
    group = led if reads.open_ended or spanning <= 0.5 else both
    start = starts.best(group)
    # In a short read, the search from the far end finds the first primer as its twin on the other strand.
    if (
        np.median((reads.packed.lengths[rows] - starts.depths(start) - stops.depths(end))[both])
        <= -LEAST_OVERLAP
    ):
        return _Group(rows[led], start)
    return _Group(rows[group], start, end, spanning, whole, shifting)


class _Finder:
    """Decides whether the sites of a group are primers, and make a new assay. `found` counts reads."""

    def __init__(self, reads: Surveyed, given: Given, known: Sequence[Assay]) -> None:
        self.found: dict[Assay, int] = {}
        self._reads, self._given, self._known = reads, given, known

    def add(self, group: _Group) -> Assay | None:
        assay = self._of_open_reads(group) if self._reads.open_ended else self._of_whole_reads(group)
        if not assay or (any(self._given) and not self._given.has_any(*assay.sites)):
            return None
        earlier = [site for each in (*self._known, *self.found) for site in each.sites]
        if self._known or self._count(group) < _VARIANT_SHARE * self._reads.sizes.sum():
            # Faulty copies of a primer can pass for a similar one, and chimeras mix those of two amplicons.
            if all(any(_covers(other, site) for other in earlier) for site in assay.sites):
                return None
            # A read whose primer is damaged past knowing may have the site of another further in.
            usual = max([0, *(site.lead for each in (*self._known, *self.found) if (site := each.start))])
            outer = assay.sites[: 1 if self._reads.open_ended else 2]
            if any(site.lead > usual + SHORT_LEAD and not self._given.has_any(site) for site in outer):
                return None
        self.found[assay] = self.found.get(assay, 0) + self._count(group)
        return assay

    def in_one_direction(self) -> list[Assay]:
        """Single reads from both ends of an amplicon would give each taxon twice, so one end is kept."""
        assays = {assay: assay for assay in self.found}
        for first, second in permutations(self.found, 2):
            forward, reverse = first.start, second.start
            if not (forward and reverse and first in assays and second in assays):
                continue
            if (
                forward.primer.forward > reverse.primer.forward
                and forward.primer.marker == reverse.primer.marker
            ):
                mostly_reverse = self.found[second] > _MOSTLY * self.found[first]
                kept, dropped = (second, first) if mostly_reverse else (first, second)
                assays[kept] = kept._replace(end=kept.end or dropped.start)
                del assays[dropped]
        return list(assays.values())

    def _of_whole_reads(self, group: _Group) -> Assay | None:
        start, end = (site if site and site.evidence else None for site in (group.start, group.end))
        if start and end:
            opposed = start.primer.forward != end.primer.forward or self._given.has_any(start, end)
            weaker, stronger = sorted((start.evidence, end.evidence))
            if (
                not opposed
                or start.primer == end.primer
                or (weaker < Support.FAIR and stronger < Support.SURE)
            ):
                return None
            return self._directed(Assay(start, end, True)) if group.spanning > 0.5 else Assay(start, end)
        lone = start or end
        least = Support.SURE if lone and lone.lead <= SHORT_LEAD else Support.PROVEN
        if not lone or lone.evidence < least or self._is_residue(lone, group):
            return None
        if all(self._given):
            return Assay(lone, self._given.partner(lone))
        return self._directed(Assay(start, end, True))

    def _of_open_reads(self, group: _Group) -> Assay | None:
        """The far primer is no evidence for the first, as some protocols start to read after that."""
        start = group.start
        least = Support.FAIR if start and start.lead <= SHORT_LEAD and group.end else Support.LIKELY
        start = start if start and start.evidence >= least else None
        end = group.end if self._ends_in_primer(start, group) else None
        if not start or (start.evidence < Support.LIKELY and not end):
            return Assay(None, end) if end and not self._is_residue(end, group) else None
        if self._is_residue(start, group):
            return None
        assay = Assay(start, end or self._given.partner(start))
        # Reads that start at the reverse primer and stop short of the forward one keep their direction.
        return self._directed(assay) if end and group.spanning > 1 - _PARTNER_SHARE else assay

    def _ends_in_primer(self, start: Site | None, group: _Group) -> bool:
        """At the last cycle, the reads of some taxa end in a site of the gene, or soon after one."""
        end = group.end
        if not end or (start and start.primer == end.primer):
            return False
        if end.evidence == Support.PROVEN:
            return True
        if group.whole:
            near = end.lead <= 2 * SHORT_LEAD + (start.lead if start else 0)
            return near and end.evidence >= (Support.FAIR if start else Support.SURE)
        if (
            start and end.lead == 0 and group.spanning > 1 - _PARTNER_SHARE
        ):  # merged before, all of one length
            return True
        # What follows a primer is the same in all taxa. A degenerate one would have been proven.
        shared = end.evidence >= (Support.LIKELY if end.lead <= SHORT_LEAD else Support.FAIR)
        if end.primer.sequence.strip("ACGT") or not shared:
            return False
        of_its = end.primer.marker == "ITS"  # whose inner sites are known; other genes have too many
        if start:
            return start.primer.marker == end.primer.marker and (of_its or group.spanning > 0.5)
        return of_its and group.shifting

    def _is_residue(self, site: Site, group: _Group) -> bool:
        """Whether the group has only the few reads with this primer that an earlier assay left over."""
        if any(_overlap(site, other) for assay in self._known for other in assay.sites):
            return True
        earlier = (other for assay in self.found for other in assay.sites)
        if not any(other.primer.marker == site.primer.marker and _overlap(site, other) for other in earlier):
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
