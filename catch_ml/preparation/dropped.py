"""Keep an eye on the reads that a sample loses, lest a whole taxon or amplicon go unnoticed."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

import numpy as np

from catch_ml.core.errors import listed
from catch_ml.preparation.adapters import ADAPTERS, adapter_starts
from catch_ml.preparation.assays import BARE, Assay, find_inserts
from catch_ml.preparation.lengths import DIMER
from catch_ml.preparation.losses import DARK, KEPT, LOSSES, NO_PRIMER, PHIX, is_abundant
from catch_ml.preparation.plan import Finished, Fragments, Plan
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import cut, expected_errors, has_clear_ends, sequences_of, take, window
from catch_ml.tidying.dereplication import SampleUniques

_FRONT = 60  # bases that are good even where the rest of a read fails
_SHOWN = 30  # of those, in a warning
# What the reads of one taxon share: the start if they fail later, and both ends if mates do not meet.
# Only the whole tells close relatives apart.
_KEYS: list[Callable[[str], str]] = [lambda it: it[:_FRONT], lambda it: it[:_FRONT] + it[-_FRONT:], str]

type Strays = Counter[tuple[int, str]]
"""Reads without their primers, each under a number by which a fair sample is drawn in any order."""


class LostSequence(NamedTuple):
    """Most reads in a sample that begin with `sequence` were dropped, mainly for one `fate`."""

    reads: int
    sequence: str
    fate: int


@dataclass
class LostReads:
    """Those of one sample or batch. `repeats` has, for each kind of key, the reads by key and fate."""

    strays: Strays = field(default_factory=Counter)
    repeats: list[Counter[tuple[str, int]]] = field(default_factory=lambda: [Counter() for _ in _KEYS])

    @classmethod
    def of(cls, finished: Finished, fragments: Fragments, plan: Plan) -> LostReads:
        lost, fates = cls(), finished.fates
        rows = np.flatnonzero((fates != KEPT) & (fates != PHIX) & (finished.reads.lengths >= DIMER))
        reads, fates = take(finished.reads, rows), fates[rows]
        if (lacking := fates == NO_PRIMER).any():
            lost.strays = _as_strays(take(fragments.reads, rows[lacking]), plan.open_ended)
            # Without the one primer that it may have, a read begins as the kept ones do.
            lone = [Assay(assay.start, None) for assay in plan.assays if assay.start]
            cuts = find_inserts(reads.packed, [*lone, BARE], plan.open_ended).cuts
            reads = cut(reads, cuts.only(lacking, reads.lengths))
        sequences = sequences_of(reads, np.arange(len(rows)))
        for key, repeats in zip(_KEYS, lost.repeats, strict=True):
            # An abundant sequence comes more than once in a batch. The others would only fill the memory.
            copies = Counter(keys := list(map(key, sequences)))
            repeats.update(pair for pair in zip(keys, fates.tolist(), strict=True) if copies[pair[0]] > 1)
        return lost

    def add(self, other: LostReads, most_strays: int) -> None:
        self.strays.update(other.strays)
        self.strays = fair_sample(self.strays, most_strays)
        for repeats, more in zip(self.repeats, other.repeats, strict=True):
            repeats.update(more)

    def abundant(self, kept: list[SampleUniques], depth: int) -> list[LostSequence]:
        """The sequences that had many reads and lost most of them."""
        lost: dict[str, LostSequence] = {}
        for key, repeats in zip(_KEYS, self.repeats, strict=True):
            totals: Counter[str] = Counter()
            for (each, _), reads in repeats.items():
                totals[each] += reads
            balance = {each: reads for each, reads in totals.items() if is_abundant(reads, depth)}
            for sample in kept if balance else ():
                for each, reads in zip(map(key, sample.sequences), sample.sizes.tolist(), strict=True):
                    if each in balance:
                        balance[each] -= reads
            for each in sorted(each for each, reads in balance.items() if reads > 0):
                _, fate = max((repeats[each, fate], fate) for fate in LOSSES)
                # Where the light fails says nothing of the taxon.
                if fate != DARK or (key is _KEYS[0] and len(each) == _FRONT):
                    lost.setdefault(each[:_FRONT], LostSequence(totals[each], each[:_FRONT], fate))
        return list(lost.values())


def _as_strays(reads: Reads, open_ended: bool) -> Strays:
    """Those whose primers would be legible. Qualities go into the number, so that copies are drawn apart."""
    reads = window(reads, 0, adapter_starts(reads, list(ADAPTERS) if open_ended else []))
    rows = np.flatnonzero(has_clear_ends(reads, open_ended))
    pairs = zip(sequences_of(reads, rows), expected_errors(reads)[rows].tolist(), strict=True)
    return Counter((crc32(f"{errors}{sequence}".encode()), sequence) for sequence, errors in pairs)


def fair_sample(strays: Strays, most: int) -> Strays:
    return strays if len(strays) <= most else Counter(dict(sorted(strays.items())[:most]))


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
