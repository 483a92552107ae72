"""The places near the start of accurate reads where a barcode may lie, and the tags that they hold."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from catch_ml.alignment.encoding import UNKNOWN, pack
from catch_ml.alignment.patterns import find_pattern
from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.preparation.barcodes import OTHER_SHARE, distinct_rows
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import distinct
from catch_ml.tidying.ends import ReadEnds
from catch_ml.tidying.primers import find_primers
from catch_ml.tidying.sites import REACH, primers_seen

_WIDTH = 8  # bases compared at a time, as random ones or a spacer may lie beside the barcode
_SHORTEST = 4  # bases of an inline barcode
_NEAR = 24  # bases of barcode and spacer. Further in, what varies may well be the gene.
_TEMPLATE = 100  # bases after those, which stand for the template
_UNRELATED = 10  # differences in these, which are more than errors and the copies of a gene have
_TEMPLATES_ASKED, _TEMPLATES_NEEDED = 20, 3
_READS_JUDGED = 1000  # at most, for whether a primer is attached
_MIN_LED = 0.2  # of reads: on mixed strands each primer leads half, less those that misread it
_SPACER_LENGTHS, _SPACER_SHARE = 4, 0.05  # at least so many lengths have so many of the reads each
# Some reads are searched for every known primer, to see which are worth seeking in all.
_READS_FOR_ONE_SEARCHED, _READS_SEARCHED = 20, (10, 40)


class Zone(NamedTuple):
    """A tag ends `offset` bases before the `primer`. Without one, it begins so far after the `pad`."""

    offset: int
    primer: str = ""
    pad: int = 0


class ReadStarts:
    """Those of one mate. `given` are the user's primers."""

    def __init__(self, reads: Reads, given: Sequence[str]) -> None:
        self._reads, self._given, self._rows = reads, given, np.arange(len(reads.lengths))
        self._known_leads: dict[str, Longs] = {}
        self._known_templates: dict[int, tuple[Bytes, Longs]] = {}

    @cached_property
    def primers(self) -> list[str]:
        """Those that many reads have, be it as a site in the gene."""
        ends = ReadEnds(self._reads.packed, self._rows, np.ones_like(self._rows), False)
        searched = int(np.clip(len(self._rows) // _READS_FOR_ONE_SEARCHED, *_READS_SEARCHED))
        seen = [primer.sequence for primer in primers_seen(ends, searched)]
        primers: list[str] = []
        for primer in sorted([*self._given, *seen], key=self._rank):
            new = self._leads(primer) >= 0
            for variant in primers:  # of one primer, which begin at the same base
                new &= self._leads(primer) != self._leads(variant)
            if self._are_many(new):
                primers.append(primer)
        return primers

    def zones(self, primers: list[str]) -> Iterator[Zone]:
        """Spacers differ too, but each has a length of its own, so only reads in step are compared."""
        if any(self._are_spacers(self._leads(primer)) for primer in self.primers):
            return
        for pad in dict.fromkeys([0, self._pad]):
            yield from (Zone(offset, pad=pad) for offset in (0, _WIDTH // 2, _WIDTH))
        # Counted back from the primer, as spacers may come before the barcode or after it.
        for primer in primers:
            for offset in range(0, REACH - _SHORTEST + 1, _WIDTH // 2):
                if not self._are_many(self._leads(primer) >= offset + _SHORTEST):
                    break
                yield Zone(offset, primer)

    def tags(self, zone: Zone) -> tuple[Bytes, Longs]:
        """By read: its tag, UNKNOWN if it has none, and a group within which one sample has one tag."""
        if zone.primer:
            groups = self._leads(zone.primer)
            places = groups[:, None] - zone.offset - 1 - np.arange(_WIDTH)
            tags = np.where(places >= 0, self._columns[self._rows[:, None], np.maximum(places, 0)], 0)
            tagged = groups >= zone.offset + _SHORTEST
        else:
            # Whatever the primer is, a gene's own bases do not vary between copies of one template.
            groups = self._templates(zone.pad)[1]
            tags = self._columns[:, zone.pad + zone.offset :][:, :_WIDTH]
            tagged = self._reads.lengths >= zone.pad + _NEAR + _TEMPLATE / 2
        return np.where(tagged[:, None], tags, UNKNOWN).astype(np.uint8), groups

    def is_outside_gene(self, zone: Zone, unlike: Flags) -> bool:
        """`unlike` are the reads whose tag is not the usual one of their group."""
        if zone.primer:
            return self.precedes_primer(zone)
        return not zone.pad or self._split_unrelated_templates(zone.pad, unlike)

    def precedes_primer(self, zone: Zone) -> bool:
        if zone.primer in self._given and self.site(zone.primer)[1] <= _NEAR:
            return True
        # Samples may share few templates. Then the primer tells, unless it is only a site in the gene.
        leads = self._leads(zone.primer)
        stops = np.where(leads >= 0, leads - zone.offset, np.inf)
        return any(self._are_many(self._leads(primer) >= stops) for primer in self._attached)

    def _rank(self, primer: str) -> tuple[bool, int]:
        return primer not in self._given, int(np.count_nonzero(self._leads(primer) < 0))

    def site(self, primer: str) -> tuple[str, int]:
        """The primer with its usual lead."""
        leads = self._leads(primer)
        return primer, int(np.bincount(leads[leads >= 0]).argmax())

    @cached_property
    def _attached(self) -> list[str]:
        uniques = distinct(self._reads, self._rows % (len(self._rows) // _READS_JUDGED + 1) == 0)
        return [each.pattern for each in find_primers(pack(uniques.sequences), uniques.sizes, at_end=False)]

    @cached_property
    def _columns(self) -> Bytes:
        """The first bases of each read, UNKNOWN past its end."""
        reads, width = self._reads, REACH + _NEAR + _TEMPLATE
        rows = sliding_window_view(np.append(reads.bases, np.zeros(width, np.uint8)), width)[
            reads.starts[:-1]
        ]
        return np.where(np.arange(width) < reads.lengths[:, None], rows, np.uint8(UNKNOWN))

    @cached_property
    def _pad(self) -> int:
        """The first bases that the reads have in common, unless a tag near the start reaches past them."""
        cells = self._columns[:, :REACH] + np.arange(REACH) * (UNKNOWN + 1)
        tallies = np.bincount(cells.ravel(), minlength=REACH * (UNKNOWN + 1)).reshape(REACH, -1).T[:UNKNOWN]
        common = tallies.max(axis=0) > (1 - OTHER_SHARE) * tallies.sum(axis=0)
        pad = int(np.append(common, False).argmin())
        return pad if pad > _WIDTH else 0

    def _leads(self, primer: str) -> Longs:
        """The bases before it in each read, below 0 in those without it."""
        if primer not in self._known_leads:
            depths = find_pattern(self._reads.packed, self._rows, primer, reach=REACH).depth
            self._known_leads[primer] = depths - len(primer)
        return self._known_leads[primer]

    def _templates(self, pad: int) -> tuple[Bytes, Longs]:
        if pad not in self._known_templates:
            self._known_templates[pad] = distinct_rows(self._columns[:, pad + _NEAR :][:, :_TEMPLATE])
        return self._known_templates[pad]

    def _are_many(self, chosen: Flags) -> bool:
        return bool(np.count_nonzero(chosen) >= max(_MIN_LED * len(chosen), 1))

    def _are_spacers(self, leads: Longs) -> bool:
        """They have many lengths, some with no room for a barcode. Each amplicon may have its own set."""
        counts = np.bincount(leads[leads >= 0])
        lengths = np.flatnonzero(counts >= _SPACER_SHARE * counts.sum())
        if len(lengths) < _SPACER_LENGTHS:
            return False
        return any(0 <= lengths[0] - pad < _SHORTEST for pad in (0, self._pad))

    def _split_unrelated_templates(self, pad: int, unlike: Flags) -> bool:
        """Barcodes do. The copies of a gene in one genome, which may differ as much, split only its own."""
        templates, template_of_read = self._templates(pad)
        copies = np.bincount(template_of_read)
        others = np.bincount(template_of_read, unlike)
        split: list[int] = []
        for each in np.argsort(-copies, kind="stable")[:_TEMPLATES_ASKED]:
            unrelated = ((templates[split] != templates[each]).sum(axis=1) >= _UNRELATED).all()
            if unrelated and others[each] >= max(OTHER_SHARE * copies[each], 2):
                split.append(each)
        return len(split) >= _TEMPLATES_NEEDED
