"""Notice several barcodes at the start of accurate reads.

Reads that were demultiplexed may still have their barcodes, and some stray from one file to another. A blank
consists of such strays, so the other files of the study have a say.
"""

import zipfile
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN
from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.formats.sources import Source
from catch_ml.preparation.adapters import ADAPTERS, adapter_starts
from catch_ml.preparation.artefacts import lit_lengths
from catch_ml.preparation.barcodes import (
    IN_DOUBT,
    MIN_OTHERS,
    Others,
    as_words,
    distinct_rows,
    is_second_sample,
    other_barcodes,
    other_tags,
    seem_random,
)
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.primers import Given
from catch_ml.preparation.probes import GLANCE, Drawn, first_reads
from catch_ml.preparation.read_starts import ReadStarts, Zone
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.trimming import window

_LANES_ASKED = 384  # the largest. A study with more has the same barcodes again.
_DEEPER = 2  # times as large as a blank, which a sample is; a pool is seldom the smaller
_FEW_COPIES = 30  # among fewer reads that repeat a template, a tenth with another barcode may not show
_OWN_SHARE = 0.25  # of a sample's reads have its barcode: on mixed strands, each mate has two


class _Tagged(NamedTuple):
    """What a lane has in some zone: its `own` barcodes, or bases that are `random`."""

    size: int
    own: Bytes
    random: bool


class InlineBarcodes:
    """`lanes` come largest first."""

    def __init__(self, lanes: list[Lane], settings: ReadSettings) -> None:
        self._lanes, self._settings, self._learns = lanes[:_LANES_ASKED], settings, True
        self._given = [primer.sequence for group in Given.of(settings) for primer in group]
        self._tagged: dict[tuple[int, Zone], list[_Tagged]] = {}
        # By primer's site. The gene's own bases before one would put every lane in doubt.
        self._in_gene: dict[tuple[str, int], bool] = {}

    def settled(self) -> InlineBarcodes:
        """One that learns no more, so that threads may ask it in any order."""
        settled = InlineBarcodes(self._lanes, self._settings)
        settled._in_gene, settled._learns = self._in_gene, False
        return settled

    def are_possible(self, glance: Drawn) -> bool:
        for starts in self._starts(glance, whole=True):
            for zone in starts.zones(
                [each for each in starts.primers if not self._in_gene.get(starts.site(each))]
            ):
                tags, groups = starts.tags(zone)
                others, among = other_tags(tags, groups)
                if (others >= IN_DOUBT and not seem_random(tags)) or (
                    among < _FEW_COPIES and not starts.primers
                ):
                    return True
        return False

    def file_with_several(self, lane: Lane, probe: Drawn) -> Source | None:
        """A tag jumps at one end at a time, so fewer reads count if they have other barcodes at both."""
        seconds: list[list[Others]] = []
        for mate, starts in enumerate(self._starts(probe)):
            seconds.append([])
            for zone, tags, groups in self._varied_tags(starts):
                tags[self._are_explained(tags, mate, zone, _DEEPER * _size(lane))] = UNKNOWN
                if (others := other_barcodes(tags, groups)).are_many:
                    return lane.files[mate]
                strays = self._are_explained(tags, mate, zone, 0)
                seconds[mate].append(others._replace(unlike=others.unlike & ~strays))
        pairs = product(*seconds) if len(seconds) == 2 else ()
        return lane.forward if any(_at_both_ends(*pair).have_second_sample for pair in pairs) else None

    def _varied_tags(self, starts: ReadStarts) -> Iterator[tuple[Zone, Bytes, Longs]]:
        for zone in starts.zones(starts.primers):
            tags, groups = starts.tags(zone)
            if not is_second_sample(*other_tags(tags, groups)):
                continue
            if self._learns and zone.primer and (site := starts.site(zone.primer)) not in self._in_gene:
                self._in_gene[site] = not starts.precedes_primer(zone)
            others = other_barcodes(tags, groups)
            if others.may_be_samples and starts.is_outside_gene(zone, others.unlike):
                yield zone, tags, groups

    def _starts(self, probe: Drawn, whole: bool = False) -> list[ReadStarts]:
        """Only `whole` reads keep their adapters and dark tails, which take long to find."""
        starts = []
        for reads, (first, _) in zip(probe.mates, self._settings.windows, strict=False):
            stops = (
                reads.lengths
                if whole
                else np.minimum(adapter_starts(reads, list(ADAPTERS)), lit_lengths(reads))
            )
            starts.append(ReadStarts(window(reads, first, stops), self._given))
        return starts

    @cached_property
    def _glances(self) -> list[tuple[int, list[ReadStarts]]]:
        return [(_size(lane), self._starts(first_reads(lane, GLANCE))) for lane in self._lanes]

    def _are_explained(self, tags: Bytes, mate: int, zone: Zone, least_size: float) -> Flags:
        """As the barcodes of lanes so large, or as their random bases, of which few molecules have few."""
        if (mate, zone) not in self._tagged:
            glances = [(size, starts[mate]) for size, starts in self._glances if mate < len(starts)]
            self._tagged[mate, zone] = [_tagged(size, starts, zone) for size, starts in glances]
        lanes = [lane for lane in self._tagged[mate, zone] if lane.size >= least_size]
        owned = np.concatenate([tags[:0], *(lane.own for lane in lanes)])
        return np.isin(as_words(tags), as_words(owned)) | (
            least_size > 0 and any(lane.random for lane in lanes)
        )


def _at_both_ends(first: Others, second: Others) -> Others:
    words = np.unique(first.words * len(second.words) + second.words, return_inverse=True)[1]
    return Others(first.unlike & second.unlike, words, max(first.among, second.among))


def _tagged(size: int, starts: ReadStarts, zone: Zone) -> _Tagged:
    tags, groups = starts.tags(zone)
    words, word_of_read = distinct_rows(tags[(tags != UNKNOWN).all(axis=1)])
    others, among = other_tags(tags, groups)
    own = words[np.bincount(word_of_read) >= _OWN_SHARE * len(word_of_read)]
    return _Tagged(size, own, others >= max(MIN_OTHERS, among / 2))


def _size(lane: Lane) -> int:
    """`Lane.size` counts the whole archive for each of its members."""
    if not (lane.forward.member and lane.forward.path):
        return lane.size
    with zipfile.ZipFile(lane.forward.path) as archive:
        return archive.getinfo(lane.forward.member).compress_size
