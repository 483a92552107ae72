"""Settle what the user left open, from the first reads of every file."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.core.arrays import Flags
from catch_ml.core.errors import CatchError, listed
from catch_ml.core.letters import SHORTEST_HALF
from catch_ml.core.qualities import PHRED_OFFSET
from catch_ml.formats.headers import sizes_of
from catch_ml.preparation.adapters import ADAPTERS, adapters_met
from catch_ml.preparation.artefacts import lit_lengths
from catch_ml.preparation.assays import BARE, LONG_READ, find_inserts
from catch_ml.preparation.attribution import SOME_TURNED, Attribution
from catch_ml.preparation.discovery import Surveyed, find_assays
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.limits import set_limits
from catch_ml.preparation.losses import PHIX
from catch_ml.preparation.plan import Fragments, Plan
from catch_ml.preparation.primers import Given
from catch_ml.preparation.reads import Reads, decoded
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.swapping import Swapper
from catch_ml.preparation.trimming import counted, distinct, passing_lengths, sequences_of, take, window
from catch_ml.tidying.strands import find_reversed

_BYTES_SURVEYED = 1 << 21  # a few thousand reads in all
_BYTES_OF_A_FILE = 1 << 15  # at least
_OLD_OFFSET = 64  # Illumina before 2011
_FEW_BASES = 10_000  # a few good reads may truly have one quality throughout
_GOOD_MATE = 20 + SHORTEST_HALF  # bases that pass the filter: a primer, and enough to join
_AT_LAST_CYCLE = 0.9  # of raw reads have the greatest length; far fewer of those that were merged before


class Survey:
    """`plan` serves every lane. `offsets` and `keep_bare` have an entry for each."""

    def __init__(self, lanes: list[Lane], settings: ReadSettings) -> None:
        self.plan = Plan(settings)
        self._notices: list[str] = []
        self._warnings: list[str] = []
        self._limit_notices: list[str] = []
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
        self._attribution = Attribution(lanes, settings, self.plan.open_ended)
        if not settings.keep_primers and len(rows := np.flatnonzero(self._fragments.usable)):
            reads = take(self._fragments.reads, rows)
            self._attribution.settle(reads, self._whole()[rows], self._lane_of_read[rows])
        self._set_limits()

    @property
    def keep_bare(self) -> list[bool]:
        return self._attribution.keep_bare.tolist()

    @property
    def notices(self) -> list[str]:
        return self._notices + self._attribution.described + self._limit_notices

    @property
    def warnings(self) -> list[str]:
        return self._warnings + self._attribution.warnings

    def reconsider(self, strays: Counter[str], share: float, kept: list[str]) -> bool:
        """Whether the plan has changed, to keep an amplicon too rare for the survey. See `Attribution`."""
        uniques, open_ended = counted(strays), self.plan.open_ended
        whole = (uniques.lengths < _AT_LAST_CYCLE * self._read_length) | (not open_ended)
        if changed := self._attribution.reconsider(uniques, whole, share, kept):
            if open_ended and whole.any():
                self.plan.adapters = list(ADAPTERS)
            self.plan.mixed_strands |= any(self.keep_bare)  # the survey has too few of these reads to tell
            self._set_limits()
        return changed

    def _check_qualities(self, heads: Sequence[list[Reads]]) -> None:
        if flat := [lane for lane, head in zip(self._lanes, heads, strict=True) if head and is_flat(head[0])]:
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
            plan.adapters = adapters_met(self._mates[0])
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
            np.minimum(passing_lengths(window(mate, 0, _GOOD_MATE), 1), lit_lengths(mate)) == _GOOD_MATE
            for mate in self._mates
        )
        good = forward & (fragments.fates != PHIX) & (fragments.reads.lengths > fragments.seams / 2)
        failed = good & fragments.apart & ~reverse
        if 2 * failed.sum() <= good.sum():
            return False
        self._warnings.append(
            f"In {failed.sum() / good.sum():.0%} of the pairs, the reverse read is too poor or short to "
            "merge or join, so only the forward reads were used; --merge keeps the pairs that overlap."
        )
        return True

    def _swapper(self) -> Swapper | None:
        """Either mate may be the forward one: the primers tell, or else the words that reads share."""
        pairs = self.plan.end_to_end(self._mates)
        whole = np.ones(len(pairs.lengths), bool)
        assays = find_assays(Surveyed.of(pairs, False, whole), Given.of(self.plan.settings))
        inserts = find_inserts(pairs.packed, [*assays, BARE], False)
        turned = inserts.cuts.turned
        if np.mean(bare := inserts.assays == len(assays)) > 0.5:
            uniques = distinct(pairs, whole).sequences
            opposite = set(compress(uniques, find_reversed(uniques, pack(uniques))))
            turned = np.where(
                bare, [it in opposite for it in sequences_of(pairs, np.arange(len(bare)))], turned
            )
        if not SOME_TURNED < turned.mean() < 1 - SOME_TURNED:
            return None
        self._notices.append("Pairs come in both directions, so the mate from the forward end was used.")
        return Swapper.learned(self._mates[0], self._mates[1], turned)

    def _whole(self) -> Flags:
        """The reads that are not known to stop at the last cycle. Those that ran into an adapter do not."""
        if self.plan.adapters:
            return self._fragments.at_adapter
        cycles = self._mates[0].lengths
        raw = self.plan.open_ended and np.mean(cycles == cycles.max()) >= _AT_LAST_CYCLE
        return np.full(len(cycles), not raw)

    def _set_limits(self) -> None:
        plan, keep_bare = self.plan, self._attribution.keep_bare
        plan.assays = self._attribution.assays
        plan.marks = len(plan.assays) - (not keep_bare.any()) > 1
        self._limit_notices = set_limits(plan, self._mates, self._fragments, keep_bare[self._lane_of_read])


def is_flat(reads: Reads) -> bool:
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
