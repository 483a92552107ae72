"""Primers at the ends of noisy reads: which are attached, and where each read has its own."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed
from catch_ml.alignment.patterns import Hits, find_pattern, lenient_hits, patterns_seen
from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.core.letters import IUPAC
from catch_ml.tidying.known_primers import Primer
from catch_ml.tidying.outer_bases import OUTER_BASES, packed_rows
from catch_ml.tidying.sites import RARE_BITS, RIVAL_BITS, description_bits

_ERROR_RATE = 0.13  # edits per base, while it is open which primers there are
_SCOUTED_ENDS = 400
# The bases that may lie before an attached primer:
_BARE_LEAD = 4  # at the very end
_ADAPTER_LEAD = 60  # after an adapter: a barcode and a PCR tail
_PAIRED_LEAD = 70  # the same without an adapter, if the other end has its primer too
_LEAST_SHARE, _LEAST_ENDS = 0.02, 2  # of the reads, for a primer to count
_PLACED_SHARE = 0.3  # of the ends that have a primer's site at all
_SLACK = 12  # bases by which a primer may lie deeper than usual
# A match is worth the bits of the primer, less those of its edits, less what chance gives where it is sought.
_EDIT_BITS = 5
_CHANCE_ANYWHERE, _CHANCE_AT_END, _CHANCE_AFTER_ADAPTER = 22, 17, 7


class PrimerPlace(NamedTuple):
    """Up to about `lead` bases lie between the primer and the adapter, or the end of a read without one."""

    primer: Primer
    lead: int


def learn_attached(
    outer: Bytes,
    adapters: Longs,
    given: Sequence[Primer],
    listed: Sequence[Primer],
    enough: int | None = None,
) -> list[PrimerPlace]:
    """The primers that the ends confirm. The `given` ones come first, and need only be there.

    With `enough`, so many ends suffice for a primer, and the caller must weed out the sites of the gene.
    """
    ends, rows = packed_rows(outer), np.arange(len(outer))
    primers = list(given)
    if patterns := tuple(primer.sequence for primer in listed):
        scouted = rows if enough else rows[:_SCOUTED_ENDS]
        primers += compress(listed, patterns_seen(ends, scouted, patterns, reach=OUTER_BASES // 2))
    if not primers:
        return []
    hits = [clear_hits(ends, primer) for primer in primers]
    found = np.array([each.depth > 0 for each in hits])
    leads = (
        np.array([each.depth - len(it.sequence) for each, it in zip(hits, primers, strict=True)]) - adapters
    )
    placed = found & _lie_outside_gene(primers, found, leads, adapters)
    placed[: len(given)] = found[: len(given)]
    needed = min(max(_LEAST_ENDS, _LEAST_SHARE * len(rows) / 2), enough or np.inf)
    chosen = [number for number in range(len(given)) if found[number].sum() >= needed]
    # Chance matches in a common amplicon outnumber the primers of a rare one.
    share = 0 if enough else _PLACED_SHARE
    chosen += _best_at_each_site(primers, hits, placed, ~placed[chosen].any(axis=0), needed, share)
    return [PrimerPlace(primers[number], _usual_lead(leads[number, placed[number]])) for number in chosen]


def clear_hits(ends: Packed, primer: Primer) -> Hits:
    """Those that are evidence for a primer. Once it is known to be there, poorer ones count."""
    rows = np.arange(len(ends.lengths))
    return find_pattern(ends, rows, primer.sequence, reach=OUTER_BASES, error_rate=_ERROR_RATE)


def _usual_lead(leads: Longs) -> int:
    return int(np.clip(np.quantile(leads, 0.8), 0, _PAIRED_LEAD))


def _lie_outside_gene(primers: list[Primer], found: Flags, leads: Longs, adapters: Longs) -> Flags:
    """By primer and end. Trimmed reads have sites near one end, as 68F is, but hardly near both."""
    forward, common = np.array([(primer.forward, primer.common) for primer in primers]).T
    shallow = found & (leads <= _PAIRED_LEAD) & common[:, None]
    other_ends = np.arange(len(adapters)) ^ 1
    opposed = np.where(forward[:, None], shallow[~forward].any(axis=0), shallow[forward].any(axis=0))
    return (leads <= np.where(adapters > 0, _ADAPTER_LEAD, _BARE_LEAD)) | (shallow & opposed[:, other_ends])


def _best_at_each_site(
    primers: list[Primer],
    hits: list[Hits],
    placed: Flags,
    open_ends: Flags,
    needed: float,
    placed_share: float,
) -> list[int]:
    bits = np.array([description_bits(each, it.sequence) for each, it in zip(hits, primers, strict=True)])
    bits = np.where(placed, bits + [[RARE_BITS * (not primer.common)] for primer in primers], np.inf)
    least, chosen = bits.min(axis=0), list[int]()
    found = np.array([each.depth > 0 for each in hits])
    while True:
        # A site that mostly comes with a chosen primer shows alone only where errors hide that one.
        support = (placed & open_ends).sum(axis=1)
        support[2 * support < placed.sum(axis=1)] = 0
        # Reads that start anywhere in the gene have each of its sites near an end now and then.
        support[support < placed_share * (found & open_ends).sum(axis=1)] = 0
        if support.max() < needed:
            return chosen
        site = placed[support.argmax()] & open_ends
        totals = np.minimum(bits[:, site], least[site] + RIVAL_BITS).sum(axis=1)
        chosen.append(int(np.where(support >= needed, totals, np.inf).argmin()))
        open_ends &= ~site & ~placed[chosen[-1]]


def outermost_primers(outer: Bytes, adapters: Longs, attached: Sequence[PrimerPlace]) -> tuple[Longs, Longs]:
    """`primer_depths` among several amplicons, where a primer far inside may be a site of another's gene."""
    depths, numbers = primer_depths(outer, adapters, attached)
    if len(attached) <= 2:
        return depths, numbers
    lengths = np.array([len(each.primer.sequence) for each in attached])
    inside = depths - lengths[numbers] - adapters > _PAIRED_LEAD
    return np.where(inside, 0, depths), np.where(inside, -1, numbers)


def primer_depths(outer: Bytes, adapters: Longs, attached: Sequence[PrimerPlace]) -> tuple[Longs, Longs]:
    """By end: the bases up to and including its primer, and the primer's number; or 0 and -1."""
    ends, rows = packed_rows(outer), np.arange(len(outer))
    depths, numbers, best = np.zeros(len(rows), np.int64), np.full(len(rows), -1), np.zeros(len(rows))
    for number, (primer, lead) in enumerate(attached):
        pattern = primer.sequence
        bits = sum(2 - math.log2(len(IUPAC[letter])) for letter in pattern)
        starts = np.maximum(adapters - _SLACK, 0)
        places = np.minimum(starts[:, None] + np.arange(lead + len(pattern) + 2 * _SLACK), OUTER_BASES - 1)
        expected = packed_rows(outer[rows[:, None], places])
        near = find_pattern(expected, rows, pattern, reach=OUTER_BASES, error_rate=1)
        anywhere = find_pattern(ends, rows, pattern, reach=OUTER_BASES, error_rate=1)
        partial = lenient_hits(ends, rows, pattern, False, 0)
        for hits, offsets, worth in (
            (near, starts, bits - np.where(adapters > 0, _CHANCE_AFTER_ADAPTER, _CHANCE_AT_END)),
            (anywhere, 0, max(bits - _CHANCE_ANYWHERE, 1)),
            (partial, 0, np.where(adapters > 0, 0, _EDIT_BITS * partial.edits + 0.1)),
        ):
            scores = np.where(hits.depth > 0, worth - _EDIT_BITS * hits.edits, 0)
            better = scores > best
            depths[better], numbers[better] = (hits.depth + offsets)[better], number
            best[better] = scores[better]
    return depths, numbers
