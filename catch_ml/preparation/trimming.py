"""Cut reads down to their inserts, and filter them by length and expected errors."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from catch_ml.alignment.encoding import UNKNOWN, decode
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Bytes, Flags, Floats, Longs
from catch_ml.preparation.losses import KEPT, MANY_ERRORS, TOO_LONG, TOO_SHORT, UNKNOWN_BASES
from catch_ml.preparation.merging import ERROR_RATES, turn_read
from catch_ml.preparation.reads import Reads
from catch_ml.runtime.jit import kernel
from catch_ml.tidying.ends import END_ZONE

_CLEAR_END = 0.2  # expected errors


class Cuts(NamedTuple):
    """Per read: keep the bases from `first` up to `stop`, then reverse-complement them if `turned`."""

    first: Longs
    stop: Longs
    turned: Flags

    def only(self, chosen: Flags, lengths: Longs) -> Cuts:
        """The reads that are not `chosen` stay whole."""
        return Cuts(self.first * chosen, np.where(chosen, self.stop, lengths), self.turned & chosen)


def cut(reads: Reads, cuts: Cuts) -> Reads:
    return _pieces(reads, reads.starts[:-1] + cuts.first, np.maximum(cuts.stop - cuts.first, 0), cuts.turned)


def take(reads: Reads, rows: Longs) -> Reads:
    return _pieces(reads, reads.starts[rows], reads.lengths[rows], np.zeros(len(rows), bool))


def oriented(reads: Reads, turned: Flags) -> Reads:
    return _pieces(reads, reads.starts[:-1], reads.lengths, turned)


def window(reads: Reads, first: int | Longs, stop: int | Longs) -> Reads:
    """The bases from `first` up to `stop` of each read, as far as it has them."""
    lengths = reads.lengths
    return cut(
        reads, Cuts(np.minimum(lengths, first), np.minimum(lengths, stop), np.zeros(len(lengths), bool))
    )


def outer_parts(reads: Reads, chosen: Flags, left: int, right: int) -> Reads:
    """The `chosen` reads keep only their first `left` bases and their last `right`."""
    firsts = np.column_stack([reads.starts[:-1], reads.starts[1:] - right * chosen]).ravel()
    lengths = np.column_stack([np.where(chosen, left, reads.lengths), right * chosen]).ravel()
    parts = _pieces(reads, firsts, lengths, np.zeros(len(firsts), bool))
    return parts._replace(starts=parts.starts[::2].copy())


def passing_lengths(reads: Reads, max_errors: float) -> Longs:
    """How many of each read's first bases get through the filter."""
    lengths = np.empty(len(reads.starts) - 1, np.int64)
    _count_passing(reads, ERROR_RATES, float(max_errors), lengths)
    return lengths


def has_clear_ends(reads: Reads, only_start: bool) -> Flags:
    """Whether a read's primers would seldom be misread."""
    firsts = [np.zeros_like(reads.lengths), np.maximum(reads.lengths - END_ZONE, 0)][: 2 - only_start]
    errors = [expected_errors(window(reads, first, first + END_ZONE)) for first in firsts]
    return np.max(errors, axis=0) <= _CLEAR_END


def expected_errors(reads: Reads) -> Floats:
    """Infinite for a read with an unknown base."""
    errors = np.empty(len(reads.starts) - 1)
    _sum_errors(reads, ERROR_RATES, errors)
    return errors


def filtered(errors: Floats, fates: Bytes, short: Flags, long: Flags, max_errors: Floats) -> Bytes:
    """`fates`, with the first test that each read so far kept fails. `errors` are `expected_errors`."""
    tests = [short, long, np.isinf(errors), errors > max_errors]
    causes = np.select(tests, [TOO_SHORT, TOO_LONG, UNKNOWN_BASES, MANY_ERRORS], KEPT)
    return np.where(fates == KEPT, causes, fates).astype(np.uint8)


def sequences_of(reads: Reads, rows: Longs) -> list[str]:
    text = decode(reads.bases)
    spans = zip(reads.starts[rows].tolist(), reads.starts[rows + 1].tolist(), strict=True)
    return [text[start:stop] for start, stop in spans]


def distinct(reads: Reads, chosen: Flags) -> Amplicons:
    return counted(Counter(sequences_of(reads, np.flatnonzero(chosen & (reads.lengths > 0)))))


def counted(sequences: Counter[str]) -> Amplicons:
    sizes = np.array(list(sequences.values()), np.int64).reshape(-1, 1)
    return Amplicons.merged(list(sequences), coo_array(sizes), ["survey"])


def _pieces(reads: Reads, firsts: Longs, lengths: Longs, turned: Flags) -> Reads:
    kept = Reads.empty(lengths)
    _copy(reads, firsts, turned, kept)
    return kept


@kernel
def _copy(reads: Reads, firsts: Longs, turned: Flags, kept: Reads) -> None:
    for row in range(len(firsts)):
        start, stop = kept.starts[row], kept.starts[row + 1]
        first, last = firsts[row], firsts[row] + stop - start
        bases, kept_bases = reads.bases[first:last], kept.bases[start:stop]
        scores, kept_scores = reads.scores[first:last], kept.scores[start:stop]
        if turned[row]:
            turn_read(bases, scores, kept_bases, kept_scores)
        else:
            for position in range(len(bases)):
                kept_bases[position], kept_scores[position] = bases[position], scores[position]


@kernel
def _sum_errors(reads: Reads, rates: Floats, errors: Floats) -> None:
    for row in range(len(errors)):
        start, stop = reads.starts[row], reads.starts[row + 1]
        bases, scores = reads.bases[start:stop], reads.scores[start:stop]
        total, seen = 0.0, np.uint8(0)
        for position in range(len(bases)):
            total += rates[scores[position]]
            seen |= bases[position]
        errors[row] = np.inf if seen >= UNKNOWN else total


@kernel
def _count_passing(reads: Reads, rates: Floats, max_errors: float, lengths: Longs) -> None:
    for row in range(len(lengths)):
        place, stop, total = reads.starts[row], reads.starts[row + 1], 0.0
        while place < stop and reads.bases[place] != UNKNOWN:
            total += rates[reads.scores[place]]
            if total > max_errors:
                break
            place += 1
        lengths[row] = place - reads.starts[row]
