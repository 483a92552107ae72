"""Merge reads that differ only in where they start and stop, or in unknown bases.

Reads are gathered around abundant seeds, and each seed grows into the form that its copies attest. Then
every read is placed afresh, because a short read often fits several forms, such as a parent and its chimera.
"""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, Packed, decode, pack, sequence_at
from catch_ml.alignment.words import LONG_WORD, hashed, rolled, table_size
from catch_ml.core.arrays import Bytes, Ints, Longs
from catch_ml.runtime.jit import kernel, step

_TRIAL = 2000  # sequences tried first
_WORTHWHILE = 0.02  # the share of those, or of their reads, that must merge for the rest to be searched
_MAX_LOST = 4  # known bases that a read may lose by merging: too few to show a second parent
_HOLDERS = 16  # sequences indexed under one word; the abundant come first
_MAX_SHIFTS = 64  # tried between two reads: a copy is found at the first few, but a repeat offers thousands


class Copies(NamedTuple):
    """Sequence `rows[i]` is a copy of `forms[i]`, and starts at its position `shifts[i]`."""

    rows: Longs
    forms: list[str]
    shifts: Longs


class _Fits(NamedTuple):
    """Per read: the two best-ranked targets that it fits (or -1), its start in the best, and the known
    bases that the best lacks. Per target: the reads that fit it."""

    best: Longs
    second: Longs
    shift: Longs
    lost: Longs
    support: Longs


def find_copies(sequences: list[str], packed: Packed, sizes: Longs, eligible: Longs) -> Copies:
    """The sequences among the rows `eligible` that change. They come most abundant first."""
    sizes = np.maximum(sizes, 1)
    if len(eligible) > _TRIAL:
        trial = eligible[:_TRIAL]
        merged = _merge(sequences, trial, sizes).rows
        if max(len(merged) / _TRIAL, sizes[merged].sum() / sizes[trial].sum()) < _WORTHWHILE:
            # Stray short reads split no abundance, and are judged well as they are.
            ambiguous = np.intersect1d(np.flatnonzero(packed.unknowns), eligible)
            eligible = np.union1d(trial, ambiguous) if len(ambiguous) else trial[:0]
    return _merge(sequences, eligible, sizes)


def _merge(sequences: list[str], rows: Longs, all_sizes: Longs) -> Copies:
    reads = [sequences[row] for row in rows.tolist()]
    packed, sizes = pack(reads), all_sizes[rows]
    known = packed.lengths - packed.unknowns
    order = np.lexsort((-known, -sizes))
    gathered = _fit(packed, order, sizes, np.argsort(order), 0)
    seed_of = np.where(gathered.best < 0, np.arange(len(reads)), gathered.best)
    members = np.flatnonzero(np.bincount(seed_of)[seed_of] > 1)
    if not len(members):
        return Copies(rows[:0], [], rows[:0])

    grown = _grow_seeds(packed, members, seed_of, gathered.shift, sizes)
    seeds = np.flatnonzero(gathered.best < 0)
    seeds = seeds[np.argsort(-np.bincount(seed_of, sizes)[seeds], kind="stable")]
    forms = [grown.get(seed) or reads[seed] for seed in seeds.tolist()]
    lone_sizes = np.where(np.isin(seeds, members), 0, sizes[seeds])
    form_of, shifts = _place(forms, lone_sizes, [reads[row] for row in members.tolist()], sizes[members])
    placed = zip(members.tolist(), form_of.tolist(), strict=True)
    changed = np.flatnonzero([form >= 0 and forms[form] != reads[row] for row, form in placed])
    return Copies(rows[members[changed]], [forms[form] for form in form_of[changed]], shifts[changed])


def _place(forms: list[str], lone_sizes: Longs, reads: list[str], sizes: Longs) -> tuple[Longs, Longs]:
    """The form of each read, or -1 where it is better judged as it is, and its start in that form."""
    count = len(forms)
    packed = pack(forms + reads)
    order = np.arange(count + len(reads))
    weights = np.concatenate([lone_sizes, sizes])
    # Reads that fit two forms add to both, so forms are ranked by the reads that tell them apart.
    support = _fit(packed, order, weights, order, count).support + weights
    fits = _fit(packed, order, weights, np.argsort(np.argsort(-support, kind="stable")), count)
    best, second, shifts, lost = (column[count:] for column in fits[:4])
    owned = np.bincount(best + 1, sizes, count + 1)[1:] + lone_sizes
    pair = np.unique(best * (count + 1) + second, return_inverse=True)[1]
    contested = (second >= 0) & (owned[best] - np.bincount(pair, sizes)[pair] < 2 * owned[second])
    known = packed.lengths - packed.unknowns
    return np.where(contested | (lost > _MAX_LOST) | (2 * known[count:] < known[best]), -1, best), shifts


def _fit(packed: Packed, order: Longs, sizes: Longs, ranks: Longs, targets: int) -> _Fits:
    """Fit reads to the first `targets` rows or, if that is 0, to the earlier reads that fitted none."""
    best, second, last_tried = np.full((3, len(sizes)), -1, np.int64)
    fits = _Fits(best, second, *np.zeros((3, len(sizes)), np.int64))
    latest = np.zeros(table_size(len(packed.bases) // 32), np.int32)
    entries = np.empty((len(packed.bases) // 4 + 2, 3), np.int32)
    _fit_rows(
        packed, order, sizes, ranks, targets, latest, entries, last_tried, np.zeros_like(last_tried), fits
    )
    return fits


@kernel
def _fit_rows(
    packed: Packed,
    order: Longs,
    sizes: Longs,
    ranks: Longs,
    targets: int,
    latest: Ints,
    entries: Ints,
    last_tried: Longs,
    tries: Longs,
    fits: _Fits,
) -> None:
    """`entries` holds chains of (target, position, previous entry), which start at `latest[slot]`."""
    used, (best, second, shifts, lost, support) = 1, fits
    for row in order:
        bases = sequence_at(packed, row)
        for indexing in range(1 if row < targets else 0, 2):
            if indexing and (row >= targets > 0 or best[row] >= 0):
                break
            word = opposite = known = 0
            for position in range(len(bases)):
                word, opposite, known = rolled(word, opposite, known, bases[position])
                mixed = hashed(word)
                if known < LONG_WORD or mixed >> 28:  # an eighth of the words is enough
                    continue
                slot = mixed & len(latest) - 1
                entry, holders = latest[slot], 0
                while entry:
                    target, shift = entries[entry, 0], entries[entry, 1] - position
                    entry, holders = entries[entry, 2], holders + 1
                    attempt = (row << 20) + shift + (1 << 19)
                    if indexing or last_tried[target] == attempt or target == best[row]:
                        continue
                    tries[target] = tries[target] + 1 if last_tried[target] >> 20 == row else 1
                    last_tried[target] = attempt
                    if tries[target] > _MAX_SHIFTS:
                        continue
                    loss = _loss(bases, sequence_at(packed, target), shift)
                    if loss < 0:
                        continue
                    support[target] += sizes[row]
                    if best[row] < 0 or ranks[target] < ranks[best[row]]:
                        second[row], best[row], shifts[row], lost[row] = best[row], target, shift, loss
                    elif second[row] < 0 or ranks[target] < ranks[second[row]]:
                        second[row] = target
                if indexing and holders < _HOLDERS and used < len(entries):
                    entries[used, 0], entries[used, 1], entries[used, 2] = row, position, latest[slot]
                    latest[slot] = used
                    used += 1


@step
def _loss(read: Bytes, target: Bytes, shift: int) -> int:
    """Bases of `read` that `target` does not hold, or -1 if they conflict or share under half of `read`."""
    start = -shift if shift < 0 else 0
    stop = len(target) - shift if len(target) - shift < len(read) else len(read)
    if 2 * (stop - start) < len(read):
        return -1
    ours, theirs = read[start:stop], target[start + shift : stop + shift]
    conflicts = np.uint8(0)
    for position in range(len(ours)):  # no early exit, so that it vectorises
        ours_here, theirs_here = ours[position], theirs[position]
        conflicts |= np.uint8((ours_here != theirs_here) & (np.uint8(ours_here | theirs_here) < UNKNOWN))
    if conflicts:
        return -1
    loss = len(read) - len(ours)
    for position in range(len(ours)):
        loss += ours[position] < theirs[position]
    return loss


def _grow_seeds(
    packed: Packed, members: Longs, seed_of: Longs, shifts: Longs, sizes: Longs
) -> dict[int, str]:
    """Each seed that has copies, with the bases that they add at its ends and in place of its unknowns."""
    members = members[np.argsort(seed_of[members], kind="stable")]
    seeds, firsts = np.unique(seed_of[members], return_index=True)
    before = -np.minimum.reduceat(shifts[members], firsts)
    widths = before + np.maximum.reduceat((shifts + packed.lengths)[members], firsts)
    grown = Packed(np.empty(widths.sum(), np.uint8), np.zeros(len(seeds) + 1, np.int64))
    tally = np.zeros((widths.max(), UNKNOWN + 1), np.int64)
    _grow(
        packed, members, np.append(firsts, len(members)), seeds, before, widths, shifts, sizes, tally, grown
    )
    text, bounds = decode(grown.bases[: grown.starts[-1]]), grown.starts.tolist()
    return {seed: text[bounds[index] : bounds[index + 1]] for index, seed in enumerate(seeds.tolist())}


@kernel
def _grow(
    packed: Packed,
    members: Longs,
    firsts: Longs,
    seeds: Longs,
    before: Longs,
    widths: Longs,
    shifts: Longs,
    sizes: Longs,
    tally: Longs,
    grown: Packed,
) -> None:
    for group in range(len(seeds)):
        for column in range(widths[group]):
            for base in range(UNKNOWN + 1):
                tally[column, base] = 0
        for index in range(firsts[group], firsts[group + 1]):
            row = members[index]
            bases = sequence_at(packed, row)
            for position in range(len(bases)):
                tally[before[group] + shifts[row] + position, bases[position]] += sizes[row]
        seed = sequence_at(packed, seeds[group])
        start, stop = before[group], before[group] + len(seed)
        while start > 0 and _attested(tally, start - 1, start) != UNKNOWN:
            start -= 1
        while stop < widths[group] and _attested(tally, stop, stop - 1) != UNKNOWN:
            stop += 1
        grown.starts[group + 1] = grown.starts[group] + stop - start
        for column in range(start, stop):
            position = column - before[group]
            given = 0 <= position < len(seed) and seed[position] != UNKNOWN
            base = seed[position] if given else _attested(tally, column, column)
            grown.bases[grown.starts[group] + column - start] = base


@step
def _attested(tally: Longs, column: int, neighbour: int) -> int:
    """The base that two thirds of a column's reads give, if they are at least two, and at least a third
    of those that reach `neighbour`: a rare long read, such as a chimera, must not extend a common one."""
    known = reaching = 0
    for base in range(UNKNOWN):
        known += tally[column, base]
        reaching += tally[neighbour, base]
    for base in range(UNKNOWN):
        reads = tally[column, base]
        if reads >= 2 and 3 * reads >= 2 * known and 3 * reads >= reaching + tally[neighbour, UNKNOWN]:
            return base
    return UNKNOWN
