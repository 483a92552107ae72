"""Settle what the user left open, from the first reads of every file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.core.arrays import Flags
from catch_ml.core.errors import CatchError, listed
from catch_ml.core.letters import MAX_LENGTH
from catch_ml.core.qualities import PHRED_OFFSET
from catch_ml.formats.headers import sizes_of
from catch_ml.preparation.adapters import ADAPTERS, adapter_starts
from catch_ml.preparation.artefacts import lit_lengths
from catch_ml.preparation.assays import BARE, LONG_READ, Inserts, find_inserts
from catch_ml.preparation.attribution import SOME_TURNED, Attribution
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.lengths import DIMER, SHORTEST_HALF, common_length, halves_to_keep, least_length
from catch_ml.preparation.losses import KEPT, PHIX
from catch_ml.preparation.plan import Fragments, Plan
from catch_ml.preparation.reads import Reads, decoded
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.swapping import Swapper
from catch_ml.preparation.trimming import (
    cut,
    distinct,
    expected_errors,
    passing_lengths,
    sequences_of,
    take,
    window,
)
from catch_ml.tidying.primers import LEAST_OVERLAP
from catch_ml.tidying.strands import find_reversed

_BYTES_SURVEYED = 1 << 21  # a few thousand reads in all
_BYTES_OF_A_FILE = 1 << 15  # at least
_OLD_OFFSET = 64  # Illumina before 2011
_SOME_ADAPTERS = 0.005  # of reads: more than match by chance
_FEW_BASES = 10_000  # a few good reads may truly have one quality throughout
_PRIMER = 20  # bases
_AT_LAST_CYCLE = 0.9  # of raw reads have the greatest length; far fewer of those that were merged before
_PAIRS_MEASURED = 1000


class Survey:
    """`plan` serves every lane. `offsets` and `keep_bare` have an entry for each."""

    def __init__(self, lanes: list[Lane], settings: ReadSettings) -> None:
        self.plan = Plan(settings)
        self._notices: list[str] = []
        self._warnings: list[str] = []
        self._lanes = lanes
        block = max(_BYTES_SURVEYED // len(lanes), _BYTES_OF_A_FILE)
        self.offsets, heads = zip(*(_first_reads(lane, block) for lane in lanes), strict=True)
        filled = [head for head in heads if head]
        if not filled:
            raise CatchError(f"{lanes[0].forward.name}: holds no reads, nor does any other input; check them")
        self._lane_of_read = np.repeat(np.arange(len(lanes)), [len(h[0].lengths) if h else 0 for h in heads])
        self._mates = [Reads.joined(list(parts)) for parts in zip(*filled, strict=False)]
        self._read_length = int(np.median(self._mates[0].lengths))
        self._check_qualities(heads)
        self._fragments = self._choose_fragments()
        self._usable = _are_usable(self._fragments)
        self._attribution = Attribution(lanes, settings, self.plan.open_ended)
        if not settings.keep_primers and len(rows := np.flatnonzero(self._usable)):
            self._attribution.settle(
                take(self._fragments.reads, rows), self._whole[rows], self._lane_of_read[rows]
            )
        self._choose_limits()

    @property
    def keep_bare(self) -> list[bool]:
        return self._attribution.keep_bare.tolist()

    @property
    def notices(self) -> list[str]:
        return self._notices + self._attribution.described + self._cutting

    @property
    def warnings(self) -> list[str]:
        return self._warnings + self._attribution.warnings

    def reconsider(self, strays: Counter[str], share: float, kept: list[str]) -> bool:
        """Whether the plan has changed, to keep an amplicon too rare for the survey. See `Attribution`."""
        if changed := self._attribution.reconsider(strays, share, kept):
            self._choose_limits()
        return changed

    def _check_qualities(self, heads: Sequence[list[Reads]]) -> None:
        if flat := [
            lane for lane, head in zip(self._lanes, heads, strict=True) if head and _is_flat(head[0])
        ]:
            self._warnings.append(
                f"In {listed(dict.fromkeys(lane.sample for lane in flat), 3)}, each read has one quality for "
                "all its bases, so the real ones were lost (as in SRA Lite). Poor bases cannot be told from "
                "good ones, which costs reads; use the original files if you can."
            )
        if old := self.offsets.count(_OLD_OFFSET):
            self._notices.append(f"Read the qualities of {old:,} samples as Phred+64.")

    def _choose_fragments(self) -> Fragments:
        """Merge pairs unless the reverse reads failed. Single reads may run into adapters."""
        plan, settings = self.plan, self.plan.settings
        if self._has_pairs() and not settings.forward_only:
            plan.merges = True
            fragments = plan.fragments(self._mates)
            if settings.forward_only is not None or not self._reverse_reads_failed(fragments):
                return fragments
            plan.merges = False
        if len(self._mates) == 2:
            plan.swapper = self._swapper()
        plan.open_ended = self._read_length <= LONG_READ
        if plan.open_ended:
            reads = self._mates[0]
            shares = {name: np.mean(adapter_starts(reads, [name]) < reads.lengths) for name in ADAPTERS}
            plan.adapters = [name for name, share in shares.items() if share >= _SOME_ADAPTERS]
            self._notices += [f"Cut {name} adapters off reads that run into them." for name in plan.adapters]
        return plan.fragments(self._mates)

    def _has_pairs(self) -> bool:
        filled = [self._lanes[lane] for lane in np.unique(self._lane_of_read)]
        paired = next((lane for lane in filled if lane.reverse), None)
        single = next((lane for lane in filled if not lane.reverse), None)
        if paired and single and not self.plan.settings.forward_only:
            raise CatchError(
                f"{single.forward.name}: has no mate, but {paired.forward.name} has one, so their reads "
                "would not be comparable; prepare them apart, or use --forward-only"
            )
        return bool(paired)

    def _reverse_reads_failed(self, fragments: Fragments) -> bool:
        forward, reverse = (
            np.minimum(passing_lengths(window(mate, 0, 2 * SHORTEST_HALF), 1), lit_lengths(mate))
            >= SHORTEST_HALF + _PRIMER
            for mate in self._mates
        )
        good = forward & (fragments.fates != PHIX) & (fragments.reads.lengths > fragments.seams / 2)
        failed = good & fragments.apart & ~reverse
        if 2 * failed.sum() <= good.sum():
            return False
        self._warnings.append(
            f"In {failed.sum() / good.sum():.0%} of the pairs, the reverse read is too poor or short to merge or "
            "join, so only the forward reads were used; --merge keeps only the pairs that overlap."
        )
        return True

    def _swapper(self) -> Swapper | None:
        """Either mate may be the forward one: the primers tell, or else the words that reads share."""
        first, second = self._mates
        pairs = self._end_to_end()
        assays = Attribution(self._lanes, self.plan.settings, False).find(
            pairs, np.ones(len(first.lengths), bool)
        )
        inserts = find_inserts(pairs.packed, [*assays, BARE], False)
        turned = inserts.cuts.turned
        if np.mean(bare := inserts.assays == len(assays)) > 0.5:
            sequences = sequences_of(pairs, np.arange(len(bare)))
            turned = np.where(bare, find_reversed(sequences, pairs.packed), turned)
        if not SOME_TURNED < turned.mean() < 1 - SOME_TURNED:
            return None
        self._notices.append("Pairs come in both directions, so the mate from the forward end was used.")
        return Swapper.learned(first, second, turned)

    def _end_to_end(self) -> Reads:
        settings = replace(self.plan.settings, min_overlap=2 * MAX_LENGTH)
        return Plan(settings, merges=True).fragments(self._mates).reads

    @property
    def _whole(self) -> Flags:
        """The reads that are not known to stop at the last cycle. Those that ran into an adapter do not."""
        lengths, cycles = self._fragments.reads.lengths, self._mates[0].lengths
        if not self.plan.open_ended:
            return np.ones(len(lengths), bool)
        if self.plan.adapters:
            return (
                lengths
                < np.minimum(cycles, self.plan.settings.windows[0][1] or MAX_LENGTH)
                - self.plan.settings.windows[0][0]
            ) & ~self._fragments.dark
        return np.full(len(lengths), np.mean(cycles == cycles.max()) < _AT_LAST_CYCLE)

    def _choose_limits(self) -> None:
        """All that depends on the assays."""
        plan, settings, fragments = self.plan, self.plan.settings, self._fragments
        plan.assays, plan.halves, plan.common_length = self._attribution.assays, None, None
        plan.marks = len(plan.assays) - (not any(self.keep_bare)) > 1
        inserts = plan.inserts(fragments.reads)
        usable = self._usable & (self._attribution.keep_bare[self._lane_of_read] | ~plan.are_bare(inserts))
        trimmed = cut(fragments.reads, inserts.cuts)
        plan.min_lengths = [
            settings.min_length
            or least_length(
                assay,
                sequences_of(trimmed, np.flatnonzero(usable & (inserts.assays == number))),
                self._read_length,
            )
            for number, assay in enumerate(plan.assays)
        ]
        usual_errors = max(
            2.0, round(self._read_length / 500, 1)
        )  # Caruso et al.'s 2, and more for long reads
        plan.max_errors = plan.max_joined_errors = (
            usual_errors if settings.max_errors is None else settings.max_errors
        )
        self._cutting: list[str] = []
        if plan.open_ended and settings.truncate is None:
            self._choose_common_length(inserts, usable)
        reads, fates, *_ = plan.finish(fragments, keeps_bare=True)
        kept = usable & (fates == KEPT)
        # The poorest reads found most of the spurious OTUs, so halve the limit where that costs few.
        # Joined pairs keep it, as no overlap mends their errors.
        if settings.max_errors is None and kept.any():
            plan.max_errors /= 1 + (np.mean(expected_errors(reads)[kept] <= plan.max_errors / 2) >= 0.8)
        bare = usable & plan.are_bare(inserts) & (kept | fragments.apart)
        plan.mixed_strands = bool(bare.any()) and _lie_on_both_strands(reads, kept | bare)
        if plan.merges and settings.forward_only is None:
            self._choose_halves(usable)

    def _choose_common_length(self, inserts: Inserts, usable: Flags) -> None:
        plan, fragments = self.plan, self._fragments
        whole = self._whole & bool(plan.adapters)
        rows = np.flatnonzero(usable & ~inserts.complete & ~whole & ~fragments.dark)
        adapter = max((len(ADAPTERS[name]) for name in plan.adapters), default=0)
        margin = LEAST_OVERLAP if inserts.complete[usable].mean() >= _SOME_ADAPTERS else adapter
        chosen = common_length(fragments.reads, inserts, rows, plan.assays, margin, plan.max_errors)
        if chosen and chosen[0] >= max(plan.min_lengths):
            plan.common_length = chosen[0]
            self._cutting = ["Cut reads to {} bases, as their ends are {}.".format(*chosen)]

    def _choose_halves(self, usable: Flags) -> None:
        """From all pairs that are longer than a read, as the survey may have none that is too long."""
        plan, fragments = self.plan, self._fragments
        pairs = self._end_to_end()
        long = usable & (fragments.reads.lengths >= fragments.seams) & ~fragments.dark
        rows = np.flatnonzero(long if long.any() else usable)[:: 1 + len(usable) // _PAIRS_MEASURED]
        pairs, seams = take(pairs, rows), fragments.seams[rows]
        left, right = halves_to_keep(pairs, seams, plan.inserts(pairs), plan.assays, plan.max_joined_errors)
        if min(left, right) >= SHORTEST_HALF:
            # Without primers, a pair is turned only later, and must then equal the others.
            plan.halves = (min(left, right),) * 2 if plan.mixed_strands else (left, right)


def _are_usable(fragments: Fragments) -> Flags:
    """The reads to learn from."""
    merged = fragments.fates == KEPT
    return (merged | (fragments.apart & ~fragments.dark)) & (fragments.reads.lengths >= DIMER)


def _lie_on_both_strands(reads: Reads, chosen: Flags) -> bool:
    uniques = distinct(reads, chosen)
    turned = find_reversed(uniques.sequences, pack(uniques.sequences)) if len(uniques) else chosen[:0]
    return bool(turned.any() and not turned.all())


def _is_flat(reads: Reads) -> bool:
    """SRA Lite gives a whole read 30, or 3 if it was rejected."""
    changes = np.flatnonzero(np.diff(reads.scores)) + 1
    return len(reads.scores) > _FEW_BASES and bool(np.isin(changes, reads.starts).all())


def _first_reads(lane: Lane, block: int) -> tuple[int, list[Reads]]:
    """The lane's Phred offset and its first reads, for each mate. An empty lane has none."""
    records = next(lane.batches(block), [])
    if records and any(sizes_of([records[0].header(0)])):
        raise CatchError(
            f"{lane.forward.name}: the reads are dereplicated already (;size=); give raw reads here, "
            "or give this file to predict or infer"
        )
    mates = [decoded(batch, PHRED_OFFSET, file) for batch, file in zip(records, lane.files, strict=False)]
    if not mates or not len(scores := mates[0].scores):
        return PHRED_OFFSET, mates
    # No Illumina run goes past 50, and no run of long reads stays between 31 and 74.
    shift = _OLD_OFFSET - PHRED_OFFSET
    if scores.min() >= shift and 60 < scores.max() <= shift + 43 and np.median(mates[0].lengths) <= LONG_READ:
        return _OLD_OFFSET, [
            decoded(b, _OLD_OFFSET, file) for b, file in zip(records, lane.files, strict=True)
        ]
    return PHRED_OFFSET, mates
