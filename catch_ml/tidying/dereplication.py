"""Dereplication that keeps the mean base qualities.

Give each sample's reads to a `Tally`, then `pool` what the tallies `finish` with.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Bytes, Flags, Longs, starts_of
from catch_ml.core.errors import CatchError
from catch_ml.core.qualities import Qualities
from catch_ml.runtime.jit import kernel

MAX_COPIES = 40_000_000  # of one sequence in one sample, so that summed scores fit in 32 bits
_Sums = NDArray[np.uint32]


class SampleUniques(NamedTuple):
    """The unique sequences of one sample. `scores` has their mean qualities, end to end."""

    sequences: list[str]
    sizes: Longs
    scores: Bytes


class Tally:
    """Dereplicates one sample, batch by batch. Its memory grows with the unique sequences only."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._starts = np.zeros(1, np.int64)
        self._sizes = np.zeros(0, np.int64)
        self._sums = np.zeros(0, np.uint32)

    def add(self, sequences: Sequence[str], scores: Bytes, sizes: Longs | None = None) -> None:
        """`scores` has the reads' Phred scores end to end. A read with a size counts that many times."""
        known = self._rows
        rows = np.array([known.setdefault(sequence, len(known)) for sequence in sequences], np.int64)
        starts = starts_of(np.fromiter(map(len, sequences), np.int64, len(sequences)))
        if starts[-1] != len(scores):
            raise ValueError(f"{starts[-1]} bases came with {len(scores)} scores")
        self._starts = _with_room(self._starts, len(known) + 1)
        self._sizes = _with_room(self._sizes, len(known))
        self._sums = _with_room(self._sums, int(self._starts.max()) + len(scores))
        weights = np.ones(len(rows), np.int64) if sizes is None else np.require(sizes, np.int64, ["C", "W"])
        scores = np.require(scores, np.uint8, ["C", "W"])
        _accumulate(rows, weights, scores, starts, self._starts, self._sizes, self._sums)

    def finish(self) -> SampleUniques:
        sizes = self._sizes[: len(self._rows)].copy()
        if sizes.max(initial=0) > MAX_COPIES:
            raise CatchError(f"a sample has over {MAX_COPIES:,} reads of one sequence; subsample or split it")
        means = np.empty(self._starts[len(sizes)], np.uint8)
        _average(self._sums, self._starts, sizes, means)
        return SampleUniques(list(self._rows), sizes, means)


def pool(samples: Mapping[str, SampleUniques]) -> tuple[Amplicons, Qualities]:
    """Join one or more samples. `unique_of_record` of the result is the identity."""
    parts = list(samples.values())
    sequences = list(chain.from_iterable(part.sequences for part in parts))
    sizes = np.concatenate([part.sizes for part in parts])
    columns = np.repeat(np.arange(len(parts)), [len(part.sizes) for part in parts])
    counts = csr_array((sizes, columns, np.arange(len(sizes) + 1)), shape=(len(sizes), len(parts)))
    amplicons = Amplicons.merged(sequences, counts, list(samples))
    lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
    qualities = Qualities(np.concatenate([part.scores for part in parts]), starts_of(lengths))
    repeated = not len(sizes) or bool(sizes.max() > 1)
    cells = np.argsort(amplicons.unique_of_record, kind="stable")
    return (
        replace(amplicons, unique_of_record=np.arange(len(amplicons)), has_abundances=repeated),
        of_cells(qualities, cells[sizes[cells] > 0]),
    )


def totals_of(samples: Iterable[SampleUniques], least: int) -> Counter[str]:
    """The reads of each sequence, in the samples where it has at `least` so many."""
    totals: Counter[str] = Counter()
    for sample in samples:
        for row in np.flatnonzero(sample.sizes >= least).tolist():
            totals[sample.sequences[row]] += int(sample.sizes[row])
    return totals


def by_abundance(totals: Counter[str]) -> dict[str, int]:
    return dict(sorted(totals.items(), key=lambda item: (-item[1], item[0])))


def of_cells(qualities: Qualities, cells: Longs) -> Qualities:
    lengths = np.diff(qualities.starts)[cells]
    return _pieces(qualities, qualities.starts[cells], lengths, np.zeros(len(cells), bool))


def of_part(amplicons: Amplicons, qualities: Qualities, part: Amplicons) -> Qualities:
    """The qualities of what is left of `amplicons` after whole cells of their counts were removed."""
    row_of = {sequence: row for row, sequence in enumerate(amplicons.sequences)}
    rows = np.array([row_of[sequence] for sequence in part.sequences], np.int64)
    before, after = amplicons.counts.tocoo(), part.counts.tocoo()
    places = np.ravel_multi_index((before.row, before.col), before.shape)
    wanted = np.ravel_multi_index((rows[after.row], after.col), before.shape)
    return of_cells(qualities, np.searchsorted(places, wanted))


def of_forms(
    amplicons: Amplicons, qualities: Qualities, forms: Amplicons, turned: Flags, offsets: Longs
) -> Qualities:
    """The qualities of `forms`, which are the `amplicons` turned and cut as `Tidied` describes."""
    cells, samples = amplicons.counts.tocoo(), {}
    order = np.argsort(cells.col, kind="stable")
    bounds = np.searchsorted(cells.col[order], np.arange(1, len(amplicons.samples)))
    for name, own in zip(amplicons.samples, np.split(order, bounds), strict=True):
        rows, tally = cells.row[own], Tally()
        form_rows = forms.unique_of_record[rows]
        lengths = forms.lengths[form_rows]
        skipped = np.where(turned[rows], amplicons.lengths[rows] - offsets[rows] - lengths, offsets[rows])
        pieces = _pieces(qualities, qualities.starts[own] + skipped, lengths, turned[rows])
        tally.add(forms.at(form_rows), pieces.scores, cells.data[own])
        samples[name] = tally.finish()
    return pool(samples)[1]


def _pieces(qualities: Qualities, firsts: Longs, lengths: Longs, turned: Flags) -> Qualities:
    pieces = Qualities(np.empty(lengths.sum(), np.uint8), starts_of(lengths))
    _gather(qualities.scores, firsts, turned, pieces.scores, pieces.starts)
    return pieces


def _with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    if size <= len(array):
        return array
    grown = np.zeros(size + size // 2, array.dtype)
    grown[: len(array)] = array
    return grown


@kernel
def _accumulate(
    rows: Longs, weights: Longs, scores: Bytes, starts: Longs, row_starts: Longs, sizes: Longs, sums: _Sums
) -> None:
    """New rows come in the order of their numbers, so each starts where the one before it stops."""
    for read in range(len(rows)):
        row, weight = rows[read], weights[read]
        given = scores[starts[read] : starts[read + 1]]
        row_starts[row + 1] = row_starts[row] + len(given)
        sizes[row] += weight
        totals = sums[row_starts[row] : row_starts[row + 1]]
        for position in range(len(given)):
            totals[position] += weight * given[position]


@kernel
def _average(sums: _Sums, starts: Longs, sizes: Longs, means: Bytes) -> None:
    for row in range(len(sizes)):
        totals, rounded = sums[starts[row] : starts[row + 1]], means[starts[row] : starts[row + 1]]
        size = float(sizes[row] or 1)
        for position in range(len(totals)):
            rounded[position] = np.int32(totals[position] / size + 0.5)


@kernel
def _gather(scores: Bytes, firsts: Longs, turned: Flags, gathered: Bytes, starts: Longs) -> None:
    for cell in range(len(firsts)):
        source, target = scores[firsts[cell] :], gathered[starts[cell] : starts[cell + 1]]
        if turned[cell]:
            for position in range(len(target)):
                target[position] = source[len(target) - 1 - position]
        else:
            for position in range(len(target)):
                target[position] = source[position]
