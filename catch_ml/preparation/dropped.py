"""Keep an eye on the reads that a sample loses, lest a whole taxon or amplicon go unnoticed."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple
from zlib import crc32

import numpy as np

from catch_ml.core.errors import listed
from catch_ml.preparation.adapters import ADAPTERS, adapter_starts
from catch_ml.preparation.assays import BARE, Assay, find_inserts
from catch_ml.preparation.lengths import DIMER
from catch_ml.preparation.losses import DARK, KEPT, LOSSES, NO_PRIMER, PHIX
from catch_ml.preparation.plan import Finished, Fragments, Plan
from catch_ml.preparation.trimming import cut, has_clear_ends, sequences_of, take, window
from catch_ml.tidying.dereplication import SampleUniques

_FRONT = 60  # bases that are good even where the rest of a read fails
_SHARE, _READS = 0.01, 10  # of a sample: a sequence with so many is abundant
_SHOWN = 30  # bases of it
# The start gathers reads that fail later, and both ends the pairs that do not meet.
# The whole tells close relatives apart.
_KEYS: list[Callable[[str], str]] = [lambda it: it[:_FRONT], lambda it: it[:_FRONT] + it[-_FRONT:], str]


class LostSequence(NamedTuple):
    """Most reads in a sample that begin with `sequence` were dropped, mainly for one `fate`."""

    reads: int
    sequence: str
    fate: int


class Dropped:
    """The reads that one sample has lost so far. `strays` are the good ones that lack their primers."""

    def __init__(self) -> None:
        self.strays: Counter[str] = Counter()
        self._fates: Counter[tuple[str, int]] = Counter()

    @classmethod
    def of(cls, finished: Finished, fragments: Fragments, plan: Plan) -> Dropped:
        dropped, fates = cls(), finished.fates
        rows = np.flatnonzero((fates != KEPT) & (fates != PHIX) & (finished.reads.lengths >= DIMER))
        reads, fates = take(finished.reads, rows), fates[rows]
        if (lacking := fates == NO_PRIMER).any():
            strays = take(fragments.reads, rows[lacking])
            strays = window(strays, 0, adapter_starts(strays, list(ADAPTERS) * plan.open_ended))
            dropped.strays.update(
                sequences_of(strays, np.flatnonzero(has_clear_ends(strays, plan.open_ended)))
            )
            # Without the one primer that it may have, a read begins as the kept ones do.
            lone = [Assay(assay.start, None) for assay in plan.assays if assay.start]
            cuts = find_inserts(reads.packed, [*lone, BARE], plan.open_ended).cuts
            reads = cut(reads, cuts.only(lacking, reads.lengths))
        dropped._fates.update(zip(sequences_of(reads, np.arange(len(rows))), fates.tolist(), strict=True))
        return dropped

    def add(self, other: Dropped) -> None:
        self.strays.update(other.strays)
        self._fates.update(other._fates)

    def abundant(self, kept: list[SampleUniques], depth: int) -> list[LostSequence]:
        """The sequences that had many reads and lost most of them."""
        enough, lost = max(_SHARE * depth, _READS), dict[str, LostSequence]()
        if self._fates.total() < enough:
            return []
        for key in _KEYS:
            totals: Counter[str] = Counter()
            for (sequence, _), reads in self._fates.items():
                totals[key(sequence)] += reads
            balance = {each: reads for each, reads in totals.items() if reads >= enough}
            for sample in kept if balance else ():
                for each, reads in zip(map(key, sample.sequences), sample.sizes.tolist(), strict=True):
                    if each in balance:
                        balance[each] -= reads
            causes = {each: Counter[int]() for each, reads in balance.items() if reads > 0}
            for (sequence, fate), reads in self._fates.items() if causes else ():
                causes.get(key(sequence), Counter())[fate] += reads
            for each in sorted(causes):
                fate = max(LOSSES, key=causes[each].__getitem__)
                # Where the light fails says nothing of the taxon.
                if fate != DARK or (key is _KEYS[0] and len(each) == _FRONT):
                    lost.setdefault(each[:_FRONT], LostSequence(totals[each], each[:_FRONT], fate))
        return list(lost.values())


def some_of(strays: Counter[str], count: int) -> Counter[str]:
    """The most abundant, and then any, whatever order they came in."""
    ranked = sorted(strays.items(), key=lambda item: (-item[1], crc32(item[0].encode())))
    return Counter(dict(ranked[:count]))


def taxon_warnings(lost: dict[str, Iterable[LostSequence]]) -> list[str]:
    """A warning for each cause, from the abundant sequences that each sample lost."""
    warnings = []
    for fate, loss in LOSSES.items():
        totals: Counter[str] = Counter()
        samples = {}
        for sample, sequences in lost.items():
            for each in sequences:
                if each.fate == fate:
                    totals[each.sequence] += each.reads
                    samples[sample] = True
        if totals:
            first = min(totals, key=lambda sequence: (-totals[sequence], sequence))
            others = f" The same goes for {len(totals) - 1:,} more." * (len(totals) > 1)
            warnings.append(
                f"A taxon may be missing in {listed(samples, 3)}: most reads of {first[:_SHOWN]}... "
                f"({totals[first]:,}) {loss.what}: {loss.why}.{others}"
            )
    return warnings
