"""Settle what the user left open, from the first reads of every file."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, pack
from catch_ml.core.arrays import Flags, Floats
from catch_ml.core.errors import CatchError, listed
from catch_ml.core.qualities import PHRED_OFFSET
from catch_ml.formats.headers import sizes_of
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.losses import KEPT, NO_OVERLAP
from catch_ml.preparation.merging import ERROR_RATES
from catch_ml.preparation.plan import Needs, Plan
from catch_ml.preparation.primers import (
    ADAPTERS,
    LONG_READ,
    SOME_TURNED,
    Inserts,
    Primers,
    adapter_starts,
    choose_primers,
    distinct,
    given_primers,
    starts_with_known_primer,
)
from catch_ml.preparation.reads import Reads, decoded
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.trimming import cut, expected_errors, sequences_of, take, window
from catch_ml.tidying.strands import find_reversed

_BYTES_SURVEYED = 1 << 21  # a few thousand reads in all
_BYTES_OF_A_FILE = 1 << 15  # at least
_OLD_OFFSET = 64  # Illumina before 2011
_SHORTEST_INSERT = 50  # bases: shorter ones are mostly primer dimers
_SOME_ADAPTERS = 0.005  # of reads: more than match by chance
# The share of reads that are prefixes of others. Few suffice if most reads stop at the last cycle.
_RAGGED = {True: 0.01, False: 0.15}
_WORTH_CUTTING = 1.1  # times the bases must pass the filter, to pay for shorter reads
_FIRST_WORD = 8  # bases after a primer, which are conserved but seldom met by chance
_FEW_BASES = 10_000  # a few good reads may truly have one quality throughout
_READS_PROBED = 20  # of each lane: a majority is plain among so few


class Survey:
    """`plan` serves every lane. `offsets` and `needs` have an entry for each."""

    def __init__(self, lanes: list[Lane], settings: ReadSettings) -> None:
        self.plan = Plan(settings)
        self.notices: list[str] = []
        self.warnings: list[str] = []
        self.needs = [Needs()] * len(lanes)
        self._lanes = lanes
        self._given = Primers(given_primers(settings.forward_primer), given_primers(settings.reverse_primer))
        block = max(_BYTES_SURVEYED // len(lanes), _BYTES_OF_A_FILE)
        self.offsets, heads = zip(*(_first_reads(lane, block) for lane in lanes), strict=True)
        filled = [head for head in heads if head]
        if not filled:
            raise CatchError(f"{lanes[0].forward.name}: holds no reads, nor does any other input; check them")
        self._lane_of_read = np.repeat(np.arange(len(lanes)), [len(h[0].lengths) if h else 0 for h in heads])
        self._mates = [Reads.joined(list(parts)) for parts in zip(*filled, strict=False)]
        self._check_qualities(heads)
        self._choose_merging()
        self._choose_limits()
        if not settings.keep_primers:
            self._choose_primers()
        if self.plan.open_ended and settings.truncate is None:
            self._choose_common_length()
        reads, fates = self.plan.finish(self._mates, Needs(any(self.plan.primers)))
        if settings.max_errors is None and (fates == KEPT).any():
            self._tighten_filter(expected_errors(reads)[fates == KEPT])
        self._check_strands(reads, fates == KEPT)

    def _check_qualities(self, heads: Sequence[list[Reads]]) -> None:
        if flat := [
            lane for lane, head in zip(self._lanes, heads, strict=True) if head and _is_flat(head[0])
        ]:
            self.warnings.append(
                f"In {listed(dict.fromkeys(lane.sample for lane in flat), 3)}, each read has one quality for "
                "all its bases, so the real ones were lost (as in SRA Lite). Poor bases cannot be told from "
                "good ones, which costs reads; use the original files if you can."
            )
        if old := self.offsets.count(_OLD_OFFSET):
            self.notices.append(f"Read the qualities of {old:,} samples as Phred+64.")

    def _choose_merging(self) -> None:
        """Merge unless most of the good pairs do not overlap."""
        plan, settings = self.plan, self.plan.settings
        filled = [self._lanes[lane] for lane in np.unique(self._lane_of_read)]
        paired = [lane for lane in filled if lane.reverse]
        if not paired or settings.forward_only:
            return
        if single := next((lane for lane in filled if not lane.reverse), None):
            raise CatchError(
                f"{single.forward.name}: has no mate, but {paired[0].forward.name} has one, so their reads "
                "would not be comparable; prepare them apart, or use --forward-only"
            )
        plan.merges = True
        if settings.forward_only is None and not settings.truncate:
            merged, fates, _ = plan.fragments(self._mates)
            good = expected_errors(window(self._mates[0], 0, 100)) <= 1
            apart = np.count_nonzero(good & (fates == NO_OVERLAP))
            together = np.count_nonzero(good & (merged.lengths > self._mates[0].lengths / 2))
            if apart > together:
                plan.merges = False
                self.warnings.append(
                    f"{apart / (apart + together):.0%} of good pairs do not overlap, so only the forward "
                    "reads were used. The amplicon is too long for the reads, or the reverse reads failed; "
                    "--merge keeps only the pairs that do overlap."
                )

    def _choose_limits(self) -> None:
        plan, settings, reads = self.plan, self.plan.settings, self._mates[0]
        usual = int(np.median(reads.lengths))
        shortest = usual // 2 if usual > LONG_READ else min(_SHORTEST_INSERT, usual // 2)
        plan.min_length = settings.min_length or max(shortest, 1)
        usual_errors = max(2.0, round(usual / 500, 1))  # Caruso et al.'s 2, and more for long reads
        plan.max_errors = usual_errors if settings.max_errors is None else settings.max_errors
        plan.open_ended = not plan.merges and usual <= LONG_READ
        if plan.open_ended:
            shares = {name: np.mean(adapter_starts(reads, [name]) < reads.lengths) for name in ADAPTERS}
            plan.adapters = [name for name, share in shares.items() if share >= _SOME_ADAPTERS]
            self.notices += [f"Cut {name} adapters off reads that run into them." for name in plan.adapters]

    def _choose_primers(self) -> None:
        plan = self.plan
        reads = plan.fragments(self._mates).reads
        if not (usable := reads.lengths >= plan.min_length).any():
            return
        # Single reads that ran into an adapter surely hold the far primer, however few they are.
        whole = usable & (reads.lengths < self._mates[0].lengths) if plan.adapters else usable
        plan.primers = choose_primers(reads, whole, self._given, plan.open_ended)
        if not any(plan.primers) and len(rows := np.flatnonzero(self._in_lanes_led_by_primers(reads))):
            plan.primers = choose_primers(take(reads, rows), whole[rows], self._given, plan.open_ended)
        if not any(plan.primers):
            return
        inserts = plan.inserts(reads)
        self._check_given(inserts, reads, usable)
        if (
            plan.primers.forward
            and inserts.has_forward.sum() < (inserts.has_reverse & inserts.cuts.turned).sum() / 5
        ):
            # Reads that start at the reverse primer and stop short of the forward one keep their direction.
            plan.primers = Primers(plan.primers.reverse, plan.primers.forward)
        elif len(self._mates) == 2 and not plan.merges and inserts.cuts.turned.mean() > SOME_TURNED:
            plan.swaps_mates = True
            reads = plan.fragments(self._mates).reads
        inserts = plan.inserts(reads)
        self._choose_needs(inserts, reads, usable)
        turned = inserts.cuts.turned[usable].mean()
        found = "" if all(self._given) else ", as found in the reads"
        self.notices.append(f"Cut off the primers {plan.primers.names}{found}.")
        if turned > SOME_TURNED or plan.swaps_mates:
            self.notices.append(
                "Reads come in both directions, and were turned to start at the forward primer."
            )

    def _in_lanes_led_by_primers(self, reads: Reads) -> Flags:
        """A few untrimmed samples among many trimmed ones are too small a share of the survey to show."""
        lanes = self._lane_of_read
        rows = np.flatnonzero(np.arange(len(lanes)) - np.searchsorted(lanes, lanes) < _READS_PROBED)
        led = np.bincount(lanes[rows], starts_with_known_primer(reads, rows))
        return (led > np.bincount(lanes[rows]) / 2)[lanes]

    def _check_given(self, inserts: Inserts, reads: Reads, usable: Flags) -> None:
        shares = inserts.has_forward[usable].mean(), inserts.has_reverse[usable].mean()
        absent = Primers(
            *(group * bool(share < 0.01) for group, share in zip(self._given, shares, strict=True))
        )
        # Reads that stop short of the far primer rightly lack one of the two.
        if any(absent) and (not self.plan.open_ended or absent == self._given):
            seen = choose_primers(reads, usable, Primers([], []), self.plan.open_ended)
            remedy = (
                f"the reads hold {seen.names}; check the sequence, which goes 5' to 3' as ordered"
                if any(seen)
                else "check the sequence or, if the primers are already off, leave the option out"
            )
            raise CatchError(f"{self._lanes[0].forward.name}: hardly any read holds {absent.names}; {remedy}")

    def _choose_needs(self, inserts: Inserts, reads: Reads, usable: Flags) -> None:
        """A lane without primers is kept if its reads start as the others do once theirs are cut off."""
        led = inserts.has_forward & usable
        words = set(sequences_of(window(cut(reads, inserts.cuts), 0, _FIRST_WORD), np.flatnonzero(led)))
        firsts = sequences_of(window(reads, 0, _FIRST_WORD), np.arange(len(led)))
        counts, leds, alike = (
            np.bincount(self._lane_of_read, flags & usable, len(self._lanes))
            for flags in (usable, led, np.array([word in words for word in firsts]))
        )
        # Few have primers, and many begin as inserts do.
        bare = (leds < 0.1 * counts) & (alike >= 0.2 * counts)
        usual = bool(self._given.forward) or leds[~bare].sum() >= counts[~bare].sum() / 2
        closed = not self.plan.open_ended and inserts.has_reverse[led].sum() > led.sum() / 2
        needed = (usual | (leds > counts / 2)) & ~bare & led.any()
        self.needs = [
            Needs(not off, need, bool(need and closed))
            for off, need in zip(bare.tolist(), needed.tolist(), strict=True)
        ]
        if bare.any():
            first = self._lanes[int(bare.argmax())].sample
            self.notices.append(f"The primers were already off in {bare.sum():,} samples, such as {first}.")

    def _choose_common_length(self) -> None:
        """Where ends are ragged or poor, cut to the length that brings the most bases through the filter."""
        plan = self.plan
        reads = plan.fragments(self._mates).reads
        inserts = plan.inserts(reads)
        rows = np.flatnonzero(~inserts.has_reverse & (reads.lengths >= plan.min_length))
        if len(rows) <= 0.2 * len(reads.lengths):  # nearly all reach the far primer
            return
        piled = np.mean(reads.lengths[rows] >= reads.lengths[rows].max() - 3) >= 0.5
        reads = take(cut(reads, inserts.cuts), rows)
        pairs = pairwise(sorted(set(sequences := sequences_of(reads, np.arange(len(rows))))))
        prefixes = {shorter for shorter, longer in pairs if longer.startswith(shorter)}
        ragged = np.mean([sequence in prefixes for sequence in sequences]) >= _RAGGED[bool(piled)]
        rates = np.where(reads.bases == UNKNOWN, plan.max_errors + 1, ERROR_RATES[reads.scores])
        errors = np.concatenate([[0], np.cumsum(rates)])
        stops = np.searchsorted(errors, errors[reads.starts[:-1]] + plan.max_errors, "right") - 1
        passing = np.minimum(stops - reads.starts[:-1], reads.lengths)
        yields = np.cumsum(np.bincount(passing)[::-1])[::-1] * np.arange(passing.max() + 1)
        poor = piled and yields.max() > _WORTH_CUTTING * passing[passing == reads.lengths].sum()
        if (ragged or poor) and yields.argmax() >= plan.min_length:
            plan.common_length = int(yields.argmax())
            self.notices.append(
                f"Cut reads to {plan.common_length} bases, as their ends are {'poor' if poor else 'ragged'}."
            )

    def _tighten_filter(self, errors: Floats) -> None:
        """The poorest reads found most of the spurious OTUs, so halve the limit where that costs few."""
        if np.mean(errors <= self.plan.max_errors / 2) >= 0.8:
            self.plan.max_errors /= 2

    def _check_strands(self, reads: Reads, kept: Flags) -> None:
        if all(needs.forward for needs in self.needs) and len(self.plan.primers.forward) == 1:
            return
        if len(uniques := distinct(reads, kept)):
            turned = find_reversed(uniques.sequences, pack(uniques.sequences))
            self.plan.mixed_strands = bool(turned.any() and not turned.all())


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
