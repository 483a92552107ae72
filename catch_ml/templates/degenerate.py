"""Degenerate primers that stay on noisy reads. Each of their forms would become a template of its own.

A primer's bases vary among the reads of nearly every gene, and each by itself. A gene's variants do neither.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from catch_ml.alignment.encoding import UNKNOWN, pack
from catch_ml.alignment.patterns import find_pattern, lenient_hits
from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.core.letters import IUPAC, reverse_complement
from catch_ml.templates.bare_reads import BareReads
from catch_ml.templates.gathered import Gathered
from catch_ml.templates.piles import pile_up, tally_columns
from catch_ml.tidying.ends import SPLIT, minority_share

_ZONE = 60  # bases that a primer and its tail take
_SHORTEST, _LONGEST = 16, 26  # bases of a primer
_TEMPLATES, _GENES = 100, 12  # the commonest
_LEAST_READS, _MOST_READS = 16, 200  # of a gene
_CONSENSUS_ERRORS = 0.2  # of a read's, at most
_HOT_SPOT = 2  # times the error rate, on top of the `SPLIT` of accurate reads
_MOST_GENES, _LEAST_GENES = 0.7, 3
_LETTERS = {frozenset(bases): letter for letter, bases in IUPAC.items()}


class Degenerate(NamedTuple):
    """`lead` is the commonest form of an end, read inwards to the last base that varies.

    `pattern` finds it, and goes on for `spared` more bases.
    """

    at_end: bool
    lead: str
    pattern: str
    spared: int

    def levelled(self, reads: list[str]) -> list[str]:
        hits = lenient_hits(pack(reads), np.arange(len(reads)), self.pattern, self.at_end, _ZONE)
        cuts = zip(reads, (hits.depth - self.spared).tolist(), strict=True)
        if self.at_end:
            tail = reverse_complement(self.lead)
            return [read[:-cut] + tail if cut > 0 else read for read, cut in cuts]
        return [self.lead + read[cut:] if cut > 0 else read for read, cut in cuts]


@dataclass(frozen=True)
class LevelledReads(BareReads):
    """These all have the same form of the `primers`."""

    primers: list[Degenerate]

    def at(self, rows: Longs) -> list[str]:
        reads = super().at(rows)
        for primer in self.primers:
            reads = primer.levelled(reads)
        return reads


class _End(NamedTuple):
    """One end of a gene, read inwards: its reads' bases by column, and the columns where they are `split`."""

    letters: str
    bases: Bytes
    tallies: Longs
    split: Flags

    def minor(self, column: int) -> Flags:
        return np.asarray(self.bases[:, column] != self.tallies[column].argmax())

    def up_to(self, column: int, at_end: bool) -> Degenerate:
        stop = max(column + 1, _SHORTEST)  # the gene may begin right after it
        pattern, lead = list(self.letters[:stop]), list(self.letters[: column + 1])
        for site in np.flatnonzero(self.split[: column + 1]).tolist():
            tally = dict(zip("ACGT", self.tallies[site].tolist(), strict=True))
            common = frozenset(base for base in tally if tally[base] >= SPLIT / 2 * len(self.bases))
            pattern[site], lead[site] = _LETTERS.get(common, "N"), max(tally, key=tally.__getitem__)
        return Degenerate(at_end, "".join(lead), "".join(pattern[-_LONGEST:]), stop - column - 1)


def find_degenerate(reads: BareReads, gathered: Gathered) -> list[Degenerate]:
    """None are sought unless some templates differ only near their ends."""
    genes = _genes(gathered)
    if all(len(forms) == 1 for forms in genes):
        return []
    drawn, ends = reads.drawn[gathered.alike[reads.drawn]], []
    for forms in genes:
        if len(rows := drawn[np.isin(gathered.closest[drawn], forms)][:_MOST_READS]) >= _LEAST_READS:
            ends.append(_ends(gathered.templates[forms[0]], reads.at(rows), gathered.errors.rate))
    return [primer for at_end in (False, True) for primer in _primers(ends, at_end)]


def _genes(gathered: Gathered) -> list[list[int]]:
    """The templates of the commonest genes."""
    templates, genes = gathered.templates[:_TEMPLATES], list[list[int]]()
    least = 100 * (1 - _CONSENSUS_ERRORS * gathered.errors.rate)
    for number, template in enumerate(templates):
        if (zone := _zone(template)) < _SHORTEST:
            continue
        inner = template[zone:-zone]
        same = (each for each in genes if fuzz.partial_ratio(inner, templates[each[0]], score_cutoff=least))
        if gene := next(same, None):
            gene.append(number)
        elif len(genes) < _GENES:
            genes.append([number])
    return genes


def _zone(template: str) -> int:
    return min(_ZONE, len(template) // 4)


def _ends(template: str, reads: list[str], error_rate: float) -> list[_End]:
    bases, zone, ends = pile_up(template, reads).opposite, _zone(template), []
    turned = np.where(bases < UNKNOWN, 3 - bases, bases)[:, ::-1]
    for letters, columns in ((template, bases), (reverse_complement(template), turned)):
        outer = np.ascontiguousarray(columns[:, :zone])
        tallies = tally_columns(outer, np.arange(len(reads)))[:, :UNKNOWN]
        split = minority_share(tallies.astype(float)) >= SPLIT + _HOT_SPOT * error_rate
        ends.append(_End(letters[:zone], outer, tallies, split))
    return ends


def _primers(genes: list[list[_End]], at_end: bool) -> Iterator[Degenerate]:
    """Each gene that has no primer yet proposes its split columns, the innermost first."""
    ends = [both[at_end] for both in genes]
    packed, waiting = pack([end.letters for end in ends]), np.arange(len(ends))
    for number, end in enumerate(ends):
        for column in np.flatnonzero(end.split)[::-1].tolist() if number in waiting else ():
            primer = end.up_to(column, at_end)
            depths = find_pattern(packed, waiting, primer.pattern, reach=_ZONE).depth
            holders, columns = waiting[depths > 0], depths[depths > 0] - primer.spared - 1
            split = sum(ends[holder].split[place] for holder, place in zip(holders, columns, strict=True))
            in_most = split >= max(_LEAST_GENES, _MOST_GENES * len(ends))
            # With few genes, or several amplicons, a primer must show by itself, and lie at the very end.
            unlinked = column < _LONGEST and _is_unlinked(genes[number], end, column)
            if in_most or (unlinked and split >= max(1, _MOST_GENES * len(holders))):
                waiting = waiting[depths == 0]
                yield primer
                break


def _is_unlinked(both: list[_End], own: _End, column: int) -> bool:
    """Whether the column's bases and those of another split one occur in every combination."""
    minor = own.minor(column)
    for end in both:
        for other in np.flatnonzero(end.split[:_LONGEST]).tolist():
            seen = np.bincount(2 * minor + end.minor(other), minlength=4).reshape(2, 2)
            if (2 * seen * len(minor) > np.outer(seen.sum(axis=1), seen.sum(axis=0))).all():
                return True
    return False
