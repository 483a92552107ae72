"""Split a pile into the groups of reads that share substitutions."""

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN
from catch_ml.core.arrays import Bytes, Flags, Longs
from catch_ml.templates.errors import Errors, Strands
from catch_ml.templates.piles import tally_columns

MIN_READS = 4  # of a template: the consensus of fewer is little better than a read
_SITES = 160  # the most variable ones, among which linked ones are sought
_APART = 4  # columns: closer differences may be one event
_LINKED = 2.0  # standard deviations by which two variants meet more often than by chance
_REGROUPINGS = 3


def split_pile(opposite: Bytes, turned: Flags, errors: Errors) -> list[Longs]:
    """The rows of each group. `turned` gives the strand on which each was read."""
    groups, waiting = [], [np.arange(len(opposite))]
    while waiting:
        rows = waiting.pop()
        if (apart := _split(opposite, rows, turned[rows], errors)) is None:
            groups.append(rows)
        else:
            waiting += [part for part in (rows[apart], rows[~apart]) if len(part) >= MIN_READS]
    return groups


def _split(opposite: Bytes, rows: Longs, turned: Flags, errors: Errors) -> Flags | None:
    """Grow a group from the variant that is best linked to others, or else from the commonest."""
    if len(rows) <= MIN_READS:
        return None
    tallies = tally_columns(opposite, rows)
    second = np.argsort(tallies[:, :UNKNOWN], axis=1, kind="stable")[:, -2]
    counts = tallies[np.arange(len(second)), second]
    sites = np.argsort(-counts, kind="stable")[: min(_SITES, np.count_nonzero(counts > 1))]
    if not len(sites):
        return None
    carriers = opposite[np.ix_(rows, sites)] == second[sites]
    as_numbers = carriers.astype(np.float32)
    expected = np.outer(counts[sites], counts[sites]) / len(rows)
    excess = (as_numbers.T @ as_numbers - expected) / np.sqrt(expected + 0.5) - _LINKED
    links = (np.maximum(excess, 0) * (np.abs(sites[:, None] - sites) >= _APART)).sum(axis=1)
    for seed in dict.fromkeys([int(links.argmax()), 0]):
        apart, differing = _regrouped(opposite, rows, tallies, carriers[:, seed])
        events = int(np.count_nonzero(np.diff(differing, prepend=-_APART) >= _APART))
        fewer, more = sorted((Strands.of(turned[apart]), Strands.of(turned[~apart])))
        if fewer.reads and errors.tell_apart(events, fewer, more, opposite.shape[1]):
            return apart
    return None


def _regrouped(opposite: Bytes, rows: Longs, tallies: Longs, apart: Flags) -> tuple[Flags, Longs]:
    """Move each read to the group that it is more like. Also returns the columns in which they differ."""
    for _ in range(_REGROUPINGS):
        inside = tally_columns(opposite, rows[apart])
        (own, sure), (other, also_sure) = _majority(inside), _majority(tallies - inside)
        differing = np.flatnonzero((own != other) & (sure | also_sure))
        bases = opposite[np.ix_(rows, differing)]
        before, apart = apart, (bases == own[differing]).sum(axis=1) > (bases == other[differing]).sum(axis=1)
        if np.array_equal(before, apart):
            break
    return apart, np.flatnonzero((own != other) & sure)


def _majority(tallies: Longs) -> tuple[Longs, Flags]:
    """Each column's commonest base, and whether two reads in three have it."""
    bases = tallies[:, :UNKNOWN]
    return bases.argmax(axis=1), 3 * bases.max(axis=1) > 2 * tallies.sum(axis=1) - 1
