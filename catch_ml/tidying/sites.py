"""Which listed primer fits one end of the reads best, and whether it is attached or a site in the gene."""

import math
from collections.abc import Collection, Sequence
from enum import IntEnum
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from catch_ml.alignment.encoding import decode, pack
from catch_ml.alignment.patterns import MAX_PATTERN, Hits, find_pattern, lenient_hits, patterns_seen
from catch_ml.core.arrays import Flags, Floats, Longs
from catch_ml.core.letters import IUPAC, reverse_complement
from catch_ml.tidying.ends import SPLIT, ReadEnds, minority_share, sample_rows, tells_templates_apart
from catch_ml.tidying.known_primers import PRIMERS, Primer

REACH = 80  # bases of adapter, barcode and spacer that may come before a primer
SHORT_LEAD = 16  # bases: a pad or barcode may be so long, but no other primer and a part of the gene
_LISTED = tuple(primer.sequence for primer in PRIMERS)
_STRICT = 0.1  # edits per base, so that nothing matches by chance
SEEN_PART = 15  # letters of a primer inside which a read stops: fewer would match by chance
_SPARE_REACH = 12  # for the longer spacers and barcodes of samples that were not seen
_RARE_SPACER = 4  # bases more than the others; a still longer lead is some artefact
_BARCODE_COLUMNS = 3  # barcodes differ in at least so many, so that one error cannot turn one into another
_MANY_READS = 8  # among so many, a degenerate base shows
_EDIT_BITS = 8
_CONSERVED_BITS = 0.5  # what a base that follows a primer's site takes to describe
RIVAL_BITS = 2 * _EDIT_BITS  # a primer that costs so much more lies at another site
RARE_BITS = 3  # the odds of 8 to 1 against a primer that is not common
_FOLLOWING = 10  # bases
_RIVAL_SHARE = 0.7  # of the reads, which a primer must fit to be theirs
# The end of the 18S gene and most of 5.8S, where the sites of primers follow one another and hardly vary.
_SSU_END = "CTTGGTCATTTAGAGGAAGTAAAAGTCGTAACAAGGTTTCCGTAGGTGAACCTGCGGAAGGATCATTA"
_5_8S = (
    "AACTTTCAACAACGGATCTCTTGGTTCTGGCATCGATGAAGAACGCAGCGAAATGCGATAAGTAATGTGAATTGCAGAATTCAGTGAATCATCGAATCTTTG"
    "AACGCACATTGCGCCC"
)
_CROWDED = pack([_SSU_END, _5_8S, reverse_complement(_SSU_END), reverse_complement(_5_8S)])
_TELLING_LEAD = 5  # bases: so many are not those of the gene by chance
_CROWDED_EDITS = 0.2  # per base of the lead, by which a taxon may differ from these


class Support(IntEnum):
    """For a site's being an attached primer."""

    NONE = 0  # the site differs between templates, as only the gene does
    DOUBTFUL = 1
    FAIR = 2  # a long lead that all templates share, or a short one that may be their samples' barcodes
    LIKELY = 3  # a short lead that all templates share
    SURE = 4  # the reads begin with it, or with spacers or barcodes
    PROVEN = 5  # copies of one template differ at its degenerate positions


class Site(NamedTuple):
    """Nearly all reads have at most `lead` bases before the primer, and less than 0 if they begin inside it.

    It is sought after up to `reach` bases.
    """

    primer: Primer
    lead: int
    reach: int
    evidence: Support

    @classmethod
    def trusted(cls, primer: Primer, lead: int = 0) -> Site:
        return cls(primer, lead, REACH, Support.PROVEN)


def primers_seen(ends: ReadEnds, reads: int, partly: bool = False) -> list[Primer]:
    """The listed primers that are worth seeking in all reads, as one of about so many `reads` has them."""
    rows = ends.rows[sample_rows(len(ends.rows), reads)]
    return list(compress(PRIMERS, patterns_seen(ends.packed, rows, _LISTED, **_limits(ends, partly))))


def _limits(ends: ReadEnds, partly: bool) -> dict[str, Any]:
    return {"at_end": ends.at_end, "reach": REACH, "error_rate": _STRICT, "min_overlap": SEEN_PART * partly}


def description_bits(hits: Hits, pattern: str) -> Floats:
    """By read: the bits that its end takes to describe with this primer, less a constant; inf without a hit.

    Leads, degenerate letters and edits all cost. So of the primers at one site, the one that explains most
    wins, and an outer site wins over an inner one.
    """
    letters = sum(math.log2(len(IUPAC[letter])) for letter in pattern)
    lead = np.abs(hits.depth - len(pattern))
    bits = 2 * lead + letters + _EDIT_BITS * hits.edits - _CONSERVED_BITS * hits.depth
    return np.where(hits.depth > 0, bits, np.inf)


class Sites:
    """Where each of some primers lies in the `ends`. Those that are `trusted` need no evidence.

    Reads that stop at the last cycle may have one only `partly`.
    """

    def __init__(
        self,
        ends: ReadEnds,
        primers: Sequence[Primer],
        trusted: Collection[Primer] = (),
        partly: bool = False,
    ) -> None:
        self._ends, self._primers, self._trusted = ends, primers, trusted
        self._depths = np.zeros((len(primers), len(ends.rows)), np.int64)
        self._bits = np.zeros(self._depths.shape)
        for number, primer in enumerate(primers):
            if primer in trusted:
                hits = lenient_hits(ends.packed, ends.rows, primer.sequence, ends.at_end, REACH)
            else:
                hits = find_pattern(ends.packed, ends.rows, primer.sequence, **_limits(ends, partly))
            self._depths[number] = hits.depth
            self._bits[number] = description_bits(hits, primer.sequence) - 4 * REACH * (primer in trusted)
        self._least = self._bits.min(axis=0, initial=np.inf)
        self.found: Flags = np.isfinite(self._least)

    def commonest(self, chosen: Flags) -> Flags:
        """Those of the `chosen` reads that have the commonest site."""
        if not (chosen := chosen & self.found).any():
            return chosen
        votes = np.bincount(self._bits[:, chosen].argmin(axis=0), self._ends.sizes[chosen])
        return chosen & (self._bits[votes.argmax()] <= self._least + RIVAL_BITS)

    def best(self, chosen: Flags) -> Site:
        """The primer of some reads that have one site."""
        bits, sizes = self._bits[:, chosen], self._ends.sizes[chosen]
        totals = np.minimum(bits, self._least[chosen] + RIVAL_BITS) @ sizes
        shares = np.isfinite(bits) @ sizes / sizes.sum()
        means = np.where(shares >= min(_RIVAL_SHARE, shares.max()), totals / sizes.sum(), np.inf)
        presumed = int((means + [RARE_BITS * (not primer.common) for primer in self._primers]).argmin())
        number = int(means.argmin())
        number = number if number == presumed or self._gene_varies_after(number, chosen) else presumed
        primer, hits = self._primers[number], np.flatnonzero(chosen & (self._depths[number] > 0))
        leads = self._depths[number, hits] - len(primer.sequence)
        lead = int(leads[leads <= np.quantile(leads, 0.99) + _RARE_SPACER].max())
        if primer in self._trusted:
            return Site.trusted(primer, lead)
        evidence = _evidence(self._ends.only(hits), leads, primer.sequence)
        return Site(primer, lead, max(lead, 0) + _SPARE_REACH, evidence)

    def depths(self, site: Site) -> Longs:
        return self._depths[self._primers.index(site.primer)]

    def _gene_varies_after(self, number: int, chosen: Flags) -> bool:
        """If so, the constant bases up to there are no conserved stretch of it, but the longer primer."""
        hits = np.flatnonzero(chosen & (self._depths[number] > 0))
        tallies = self._ends.only(hits).tallies(self._depths[number, hits] + _FOLLOWING, _FOLLOWING)
        return bool(tells_templates_apart(tallies).mean() >= 0.3)


def _evidence(ends: ReadEnds, leads: Longs, pattern: str) -> Support:
    longest = max(int(np.quantile(leads, 0.9)), 0)
    depths, width, short = leads + len(pattern), longest + len(pattern), longest <= SHORT_LEAD
    degenerate = np.array([letter not in "ACGT" for letter in pattern])
    tallies = ends.tallies(depths, width)
    free_lead, free_site = np.split(ends.varies_freely(depths, width), [longest])
    telling_lead, telling_site = (part.any() for part in np.split(tells_templates_apart(tallies), [longest]))
    # Deep inside a read, one position that varies may be two strains.
    needed = 1 if short else min(max(degenerate.sum(), 1), 2)
    if free_site[degenerate].sum() >= needed and not telling_site:
        return Support.PROVEN
    crowded = longest > 1 and _is_crowded(tallies.sum(axis=0).argmax(axis=1), longest)
    if crowded and longest >= _TELLING_LEAD:
        return Support.DOUBTFUL
    staggered = np.quantile(leads, 0.1) < longest and short and _are_spacers(ends, leads, len(pattern))
    barcoded = free_lead.sum() >= _BARCODE_COLUMNS and not telling_lead and not telling_site
    if longest <= 1 or staggered or barcoded:
        return Support.SURE
    varying = minority_share(tallies.sum(axis=0))[longest:][degenerate] >= SPLIT
    never_varies = degenerate.any() and ends.sizes.sum() >= _MANY_READS and not varying.any()
    if telling_site and not short:
        return Support.NONE
    if (telling_lead and not short) or never_varies or crowded:
        return Support.DOUBTFUL
    return Support.FAIR if telling_lead or telling_site or not short else Support.LIKELY


def _is_crowded(lead_and_site: Longs, lead: int) -> bool:
    pattern = decode(lead_and_site[-MAX_PATTERN:].astype(np.uint8))
    rate = min(lead, len(pattern) // 2) * _CROWDED_EDITS / len(pattern)
    return bool(find_pattern(_CROWDED, np.arange(4), pattern, reach=len(_5_8S), error_rate=rate).depth.any())


def _are_spacers(ends: ReadEnds, leads: Longs, length: int) -> bool:
    """Leads of several lengths are random bases or a fixed set, where ragged reads have the gene's own."""
    if ends.varies_freely(leads + length, SHORT_LEAD + length, nearby=True)[:SHORT_LEAD].sum() >= 2:
        return True
    # A fixed set shows even where each template was read once.
    bases = ends.columns(leads - SHORT_LEAD, SHORT_LEAD)
    kinds, counts = np.unique(np.column_stack([leads, bases]), axis=0, return_counts=True)
    lengths = np.unique(kinds[:, 0])
    usual = sum(counts[kinds[:, 0] == each].max() for each in lengths)
    return bool(usual >= 0.9 * len(leads) and len(leads) >= 2 * len(lengths))  # errors aside
