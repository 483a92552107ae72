"""The settled steps that turn a batch of raw records into finished reads."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.core.letters import MAX_LENGTH
from catch_ml.preparation.adapters import adapter_starts, are_dimers
from catch_ml.preparation.artefacts import from_phix, lit_lengths
from catch_ml.preparation.assays import BARE, Assay, Inserts, find_inserts
from catch_ml.preparation.lengths import DIMER
from catch_ml.preparation.losses import AMBIGUOUS_OVERLAP, DARK, KEPT, NO_OVERLAP, NO_PRIMER, PHIX, TOO_SHORT
from catch_ml.preparation.merging import merge
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.swapping import Swapper
from catch_ml.preparation.trimming import cut, expected_errors, filtered, outer_parts, window


class Fragments(NamedTuple):
    """A read for each record or pair, and its fate so far.

    Mates that are `apart` follow one another, and the forward one stops at the `seam`. A read that went
    `dark` has lost its tail of G. A `short` one fell short of `--truncate`. A single read may stop
    `at_adapter`.
    """

    reads: Reads
    fates: Bytes
    apart: Flags
    seams: Longs
    dark: Flags
    short: Flags
    at_adapter: Flags

    @property
    def usable(self) -> Flags:
        """The reads to learn from."""
        return ((self.fates == KEPT) | (self.apart & ~self.dark)) & (self.reads.lengths >= DIMER)


class Finished(NamedTuple):
    """Each read as far as it came, its fate and its assay. A `joined` one is its halves, with no gap."""

    reads: Reads
    fates: Bytes
    assays: Longs
    joined: Flags


@dataclass
class Plan:
    """`open_ended` reads stop where the sequencer did. `common_length` cuts inserts but drops none.

    `halves` are the bases kept from each end of a pair that does not overlap. `min_lengths` go by assay.
    If reads of several assays can be kept, the plan `marks` each sequence with its own.
    """

    settings: ReadSettings
    merges: bool = False
    open_ended: bool = False
    swapper: Swapper | None = None
    adapters: list[str] = field(default_factory=list)
    assays: list[Assay] = field(default_factory=lambda: [BARE])
    halves: tuple[int, int] | None = None
    common_length: int | None = None
    min_lengths: list[int] = field(default_factory=lambda: [1])
    max_errors: float = 2.0
    max_joined_errors: float = 2.0
    mixed_strands: bool = False
    marks: bool = False

    def finish(self, fragments: Fragments, keeps_bare: bool) -> Finished:
        """Reads without primers are dropped unless their lane `keeps_bare` ones."""
        reads, fates, apart = fragments.reads, fragments.fates.copy(), fragments.apart
        inserts = self.inserts(reads)
        reads = reads if self.assays == [BARE] else cut(reads, inserts.cuts)
        lengths, joined = reads.lengths, np.zeros(len(fates), bool)
        if self.halves and apart.any():
            lefts = inserts.before(fragments.seams)
            joined = apart & (lefts >= self.halves[0]) & (lengths - lefts >= self.halves[1])
            reads, fates[joined] = outer_parts(reads, joined, *self.halves), KEPT
        if self.common_length:
            reads = window(reads, 0, self.common_length)
            lengths = reads.lengths
        ends_well = np.where(apart, joined, self.merges | inserts.complete | (lengths == self.common_length))
        fates[fragments.dark & ~ends_well & (fates != PHIX) & (fates != TOO_SHORT)] = DARK
        if not keeps_bare:
            fates[self.are_bare(inserts) & (fates == KEPT)] = NO_PRIMER
        fates[fragments.short & (fates == KEPT)] = TOO_SHORT
        longest = min(self.settings.max_length or MAX_LENGTH, MAX_LENGTH)
        shortest = np.array(self.min_lengths)[inserts.assays] * ~joined  # whose length is unknown
        max_errors = np.where(joined, self.max_joined_errors, self.max_errors)
        fates = filtered(expected_errors(reads), fates, lengths < shortest, lengths > longest, max_errors)
        return Finished(reads, fates, inserts.assays, joined)

    def fragments(self, mates: list[Reads]) -> Fragments:
        """Merge the pairs, or else cut the adapters off single reads."""
        mates = [self.swapper.forward_mates(*mates)] if self.swapper else mates[: 1 + self.merges]
        mates, dark, short, at_adapter = self._windows(mates)
        reads, fates = mates[0], np.full(len(short), KEPT, np.uint8)
        if self.merges:
            reads, fates = merge(mates[0], mates[1], self.settings.min_overlap, self.settings.max_differences)
        fates[from_phix(reads)] = PHIX
        apart = (fates == NO_OVERLAP) | (fates == AMBIGUOUS_OVERLAP)
        if self.merges and self.settings.min_overlap > ReadSettings.min_overlap:
            # Mates that overlap by less than the user asks are not joined either.
            apart &= merge(mates[0], mates[1], ReadSettings.min_overlap, None)[1] != KEPT
        if (dimers := are_dimers(reads, apart)).any():
            reads, fates[dimers], apart[dimers] = window(reads, 0, reads.lengths * ~dimers), TOO_SHORT, False
        return Fragments(reads, fates, apart, mates[0].lengths, dark, short, at_adapter)

    def end_to_end(self, mates: list[Reads]) -> Reads:
        """The pairs as if none of them overlapped."""
        forward, reverse = self._windows(mates)[0]
        return merge(forward, reverse, 2 * MAX_LENGTH, None)[0]

    def _windows(self, mates: list[Reads]) -> tuple[list[Reads], Flags, Flags, Flags]:
        """What is used of each mate, and the flags of `Fragments`."""
        used, (dark, short, at_adapter) = [], np.zeros((3, len(mates[0].lengths)), bool)
        for reads, (first, stop) in zip(mates, self.settings.windows, strict=False):
            lit, stops = lit_lengths(reads), adapter_starts(reads, self.adapters)
            at_adapter |= stops < reads.lengths
            short |= reads.lengths < stop
            dark |= lit < (stops := np.minimum(stops, stop or MAX_LENGTH))
            stops = np.minimum(stops, lit)
            used.append(window(reads, first, stops) if first or (stops < reads.lengths).any() else reads)
        return used, dark, short, at_adapter

    def inserts(self, reads: Reads) -> Inserts:
        return find_inserts(reads.packed, self.assays, self.open_ended)

    def are_bare(self, inserts: Inserts) -> Flags:
        return np.array([assay.is_bare for assay in self.assays])[inserts.assays]

    def described(self) -> dict[str, Any]:
        """The settings as they were used, for the summary."""
        trim_left, truncate = map(list, zip(*self.settings.windows[: 1 + self.merges], strict=True))
        starts, ends, _ = zip(*self.assays, strict=True)
        return {
            "merged": self.merges,
            "forward_primers": list(dict.fromkeys(site.primer.sequence for site in starts if site)),
            "reverse_primers": list(dict.fromkeys(site.primer.sequence for site in ends if site)),
            "adapters": self.adapters,
            "trim_left": trim_left,
            "truncate": truncate,
            "min_overlap": self.settings.min_overlap,
            "max_differences": self.settings.max_differences,
            "joined_halves": self.halves and list(self.halves),
            "common_length": self.common_length,
            "min_length": min(self.min_lengths[:-1] or self.min_lengths),
            "max_length": self.settings.max_length,
            "max_errors": self.max_errors,
        }
