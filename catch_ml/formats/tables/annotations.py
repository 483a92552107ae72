"""Which columns of numbers are samples, and which only describe the features.

A column is set aside where its numbers show what it is, with its name as a hint. Where they could as well be
reads, the table is refused.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from catch_ml.core.amplicons import are_counts
from catch_ml.core.arrays import Flags, Floats, Longs
from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.delimited import plain
from catch_ml.formats.tables.hints import Suggestion, suggested_by
from catch_ml.formats.tables.layout import NOTE, SAMPLE
from catch_ml.formats.tables.shapes import FULL, correlation, is_level, is_like_reads, is_measured, is_skewed

# Numbers of features.
_BEYOND_CHANCE = 5  # an equation that holds for fewer may do so by chance
_SHOWS_SHAPE = 20  # fewer may be the members of a mock, which are as even as any annotation
_BEYOND_MOCK = 50  # with this many, some are rare: no sample has them all in like numbers

_MOST_NOTES = 100  # of one kind: more are samples, and the work for each grows with the table
_RELATED = 0.4  # rank correlation with abundance: by chance, 20 features pass it once in 25 times
_NAMED = (Suggestion.TOTAL, Suggestion.SUMMARY, Suggestion.PROPERTY, Suggestion.JARGON)


class Facts(NamedTuple):
    """By feature, where known: the length of its sequence, and the size in its header."""

    lengths: Longs | None
    sizes: Longs | None


class _Verdict(Enum):
    SAMPLE = auto()
    UNCLEAR = auto()
    LIKELY_NOTE = auto()  # though a sample that was pooled or made up could look the same
    NOTE = auto()


def describes_samples(name: str) -> bool:
    """For a column among those of features. A total is left for the caller to refuse as no feature."""
    words = plain(name)
    named = suggested_by(name) in _NAMED or re.fullmatch(r"depth|num(otu|asv)s", words) is not None
    return name.startswith(NOTE) or (named and not re.search("total|sum", words))


class Candidates:
    """`numbers` is features by candidates. `strays` counts the cells of each that are no numbers.

    Candidates have the same number in `blocks` if no column of text stands between them.
    """

    def __init__(
        self, file_name: str, names: list[str], numbers: csc_array, strays: Longs, blocks: Longs
    ) -> None:
        self.file_name, self.names, self.numbers, self.strays = file_name, names, numbers, strays
        self.features, self.blocks = numbers.shape[0], blocks
        uses = Counter(hints := [suggested_by(name) for name in names])
        self.hints = [hint if uses[hint] <= _MOST_NOTES else Suggestion.NONE for hint in hints]
        self.filled, self.depths = np.diff(numbers.indptr), numbers.sum(axis=0)

    def choose(self, chosen: Flags, sure: Collection[str], facts: Callable[[], Facts], wary: bool) -> Flags:
        """The samples among those `chosen` so far, of which some names are `sure` to be.

        If `wary`, the table may be ours, so that a likely note is an unclear one.
        """
        sure, self.wary = set(sure), wary
        self.chosen = chosen & np.array([not name.startswith(NOTE) for name in self.names], bool)
        # Numbers without a name are left for the reader to refuse.
        self.open = np.array(
            [bool(n) and n not in sure and not n.startswith(SAMPLE) for n in self.names], bool
        )
        self.named = self.open & np.array([hint in _NAMED for hint in self.hints], bool)
        if not self.features:
            self.chosen &= ~self.named | (self.named >= self.chosen).all()
            return self.chosen
        self._settle(self._suspects(self.named | self._full() | (self.strays > 0)), self._by_cells)
        if self.chosen.sum() < 2:
            return self.chosen
        self.lengths, self.sizes = facts()
        if self._add_up(self.chosen):
            return self.chosen
        self._settle(self._suspects(self.named | self._full()), self._by_features)
        # One summary hides another: a total is the sum only of what is left without the mean.
        while self._settle(self._summaries(), self._by_other_samples):
            pass
        if self._add_up(self.chosen & ~self.named):
            self.chosen &= ~self.named | (self.filled == 0)
        self._judge_shapes()
        self._judge_places()
        if self.sizes is not None:
            excess = self._sums(self.chosen) - self.sizes
            self._settle(
                self._suspects((self.depths == excess.sum()) & (self.depths > 0) & ~self._numbered),
                # It describes the features, or its reads were left out of the sizes.
                lambda _, values: _Verdict.UNCLEAR if (values == excess).all() else _Verdict.SAMPLE,
            )
        return self.chosen

    def totals(self, chosen: Flags) -> list[int]:
        """Those set aside that must change along with the counts."""
        sums = self._sums(chosen) if not chosen.all() else np.zeros(0)
        return [
            column
            for column in np.flatnonzero(~chosen & (self.strays == 0)).tolist()
            if (self._values(column) == sums).all()
            or (self.hints[column] is Suggestion.TOTAL and (self._values(column) >= sums).all())
        ]

    def _settle(self, columns: list[int], judge: Callable[[int, Floats], _Verdict]) -> bool:
        """Set the notes aside, and say whether there were any."""
        left = before = int(self.chosen.sum())
        for column in columns:
            verdict = judge(column, self._values(column)) if left > 1 else _Verdict.SAMPLE
            if verdict is _Verdict.UNCLEAR or (verdict is _Verdict.LIKELY_NOTE and self.wary):
                name = brief(self.names[column])
                raise CatchError(
                    f"{self.file_name}: cannot tell whether '{name}' is a sample or describes the features; "
                    f"in the table, rename it to '{SAMPLE}{name}' or to '{NOTE}{name}'"
                )
            self.chosen[column] = verdict is _Verdict.SAMPLE
            left -= verdict is not _Verdict.SAMPLE
        return left < before

    def _by_cells(self, column: int, values: Floats) -> _Verdict:
        """Cells that no sample can have. Where they may be a sample's faults, the reader refuses them."""
        broken, strays = np.count_nonzero(~are_counts(values)), self.strays[column]
        mostly_text = 2 * strays > self.features
        if self.named[column]:
            has_zeros = self.filled[column] + strays < self.features
            gappy = strays and self.hints[column] is Suggestion.PROPERTY and (mostly_text or not has_zeros)
            lacking = self.hints[column] is Suggestion.JARGON and (strays or not values.any())
            return _Verdict.NOTE if broken or gappy or lacking else _Verdict.SAMPLE
        if 2 * broken > self.features >= _BEYOND_CHANCE and not self._numbered[column]:
            return _Verdict.SAMPLE if self._is_normalised else _Verdict.NOTE
        return _Verdict.SAMPLE

    @cached_property
    def _is_normalised(self) -> bool:
        """With fractions in most columns."""
        fractional = np.unique(self.numbers.tocoo().col[~are_counts(self.numbers.data)])
        unnamed = self.chosen & ~self.named
        return bool(2 * unnamed[fractional].sum() >= unnamed.sum())

    def _by_features(self, column: int, values: Floats) -> _Verdict:
        """Lengths, the sizes in the headers, and running numbers."""
        named, enough = self.named[column], self.features >= _BEYOND_CHANCE
        if self.lengths is not None and (named or enough):
            varied, excess = np.ptp(self.lengths) > 0, values - self.lengths
            # Primers that were cut since add the same to each.
            if not excess.any() or (varied and enough and np.ptp(excess) == 0):
                return _Verdict.NOTE if named or varied else _Verdict.LIKELY_NOTE
        if self.sizes is not None and self.hints[column] is Suggestion.TOTAL and (values == self.sizes).all():
            return _Verdict.NOTE
        if values.min() in (0, 1) and self.features > 2 and (np.diff(np.sort(values)) == 1).all():
            if named or self.features >= _SHOWS_SHAPE:
                return _Verdict.NOTE if named and enough else _Verdict.LIKELY_NOTE
            if enough and (np.diff(values) == 1).all():
                return _Verdict.LIKELY_NOTE
        return _Verdict.SAMPLE

    def _summaries(self) -> list[int]:
        """Those named as summaries, and those with the depth that a total, a mean or a prevalence has."""
        covering = self._suspects(self._covering())
        off_mean = abs(self.depths - self.depths[self.chosen].mean())
        typical = sorted(self._suspects(self.chosen), key=off_mean.__getitem__)
        # The work for each grows with the table, and no table has many.
        return sorted({*self._suspects(self.named), *covering[:3], *covering[-3:], *typical[:2]})

    def _by_other_samples(self, column: int, values: Floats) -> _Verdict:
        """Totals, means, prevalences and the like."""
        hint, named = self.hints[column], self.named[column]
        for others in self._possible_samples(column, values):
            count, sums = int(others.sum()), self._sums(others)
            if not sums.any():
                continue
            if (values == sums).all():
                if self.features >= _BEYOND_CHANCE and (named or count > 1):
                    return _Verdict.LIKELY_NOTE
                if hint is Suggestion.TOTAL:
                    return _Verdict.LIKELY_NOTE if count > 1 else _Verdict.UNCLEAR
            if any(self._summary_fits(values, sums, others, hint is Suggestion.SUMMARY)):
                return _Verdict.NOTE if self.features >= _SHOWS_SHAPE else _Verdict.LIKELY_NOTE
        return _Verdict.SAMPLE

    def _summary_fits(self, values: Floats, sums: Floats, others: Flags, named: bool) -> Iterator[bool]:
        """Whether the values are the mean, the prevalence or the maximum of the `others`."""

        def equal(exact: Floats) -> bool:
            return bool((abs(values - exact) <= 0.5).all() or (values == np.floor(exact)).all())

        count = others.sum()
        # Copies of one sample are each other's mean and maximum, and so are samples with hardly any reads.
        copied = values.sum() in self.depths[others]
        if named or (self.features >= _SHOWS_SHAPE and count > 1 and values.max() > 1 and not copied):
            yield equal(sums / count)
            like_maximum = ((sums <= count * values) & (values <= sums)).all()
            if (
                named or like_maximum or values.sum() == self.filled[others].sum()
            ):  # spares most tables the work
                part = self.numbers[:, others]
                present = np.bincount(part.indices, minlength=self.features).astype(np.float64)
                yield from map(equal, (present, 100 * present / count, part.max(axis=1).toarray()))

    def _possible_samples(self, column: int, values: Floats) -> Iterator[Flags]:
        """The sets of other columns that this one could sum up."""
        others = self.chosen & (np.arange(len(self.names)) != column)
        sets = [others, others & ~self.named, others & ~self.named & ~self._covering()]
        if self.hints[column] is Suggestion.TOTAL:  # of a group of samples
            exceeding = self.numbers.tocoo().col[self.numbers.data > values[self.numbers.indices]]
            sets.append(others & ~self.named & ~np.isin(np.arange(len(others)), exceeding))
        return iter({each.tobytes(): each for each in sets}.values())

    def _judge_shapes(self) -> None:
        """What is left can be told only by how its numbers lie, beside those of the plain samples."""
        columns = self._suspects(self.named | (2 * self.filled > self.features))
        odd = [column for column in columns if self.named[column] or is_level(self._values(column))]
        if len(odd) > _MOST_NOTES:
            odd = self._suspects(self.named)
        plain_samples = self.chosen & ~np.isin(np.arange(len(self.names)), odd)
        if not plain_samples.any():
            plain_samples = self.chosen & ~self.named

        def judge(column: int, values: Floats) -> _Verdict:
            others = plain_samples.copy() if plain_samples.any() else self.chosen.copy()
            others[column] = False
            sums = self._sums(others)
            if self.named[column]:
                return self._by_shape_and_name(column, values, sums, int(others.sum()))
            if self.hints[column] is Suggestion.MOCK or self._numbered[column]:
                return _Verdict.SAMPLE
            return self._by_shape_alone(values, sums)

        self._settle(odd, judge)

    def _judge_places(self) -> None:
        """Samples stand side by side. Numbers beyond a taxonomy or a sequence mostly belong to that."""
        sizes = np.bincount(self.blocks[self.chosen])
        apart = sizes[np.minimum(self.blocks, len(sizes) - 1)] < sizes.max()
        if not apart.any() or self._add_up(self.chosen):
            return
        unread = self._sums(self.chosen & ~apart) == 0

        def judge(column: int, values: Floats) -> _Verdict:
            # A table lists the features that have reads, so these would be the column's own.
            is_sample = self.hints[column] is Suggestion.MOCK or values[unread].any() or not values.any()
            return _Verdict.SAMPLE if is_sample else _Verdict.UNCLEAR

        self._settle(self._suspects(apart & ~self._numbered), judge)

    def _by_shape_and_name(self, column: int, values: Floats, sums: Floats, others: int) -> _Verdict:
        hint = self.hints[column]
        related, level = correlation(values, sums) > _RELATED, is_level(values)
        if hint is Suggestion.JARGON and (level or not related or self.features < _BEYOND_MOCK):
            return _Verdict.NOTE if level and self.features >= _BEYOND_MOCK else _Verdict.LIKELY_NOTE
        if not values.any() or not sums.any():
            return _Verdict.SAMPLE
        if hint is Suggestion.PROPERTY and values.max() == 1 and not values[sums == 0].any():
            return _Verdict.LIKELY_NOTE  # yes or no
        if hint is Suggestion.TOTAL and (values >= sums).all():
            # A total from before some samples were dropped still equals the sum for many features.
            ties = np.count_nonzero((values == sums) & (sums > 0))
            stale = others > 1 and ties >= _BEYOND_CHANCE and 4 * ties > self.features
            return _Verdict.LIKELY_NOTE if stale else _Verdict.UNCLEAR
        shows = self.features >= _SHOWS_SHAPE and is_like_reads(sums)
        if hint is Suggestion.SUMMARY:
            # A summary is 0 where the samples have no reads, and no more than their sum or a percentage.
            beyond = values[sums == 0].any() or (values > np.maximum(sums, max(others, 100))).any()
            return _Verdict.SAMPLE if beyond or not (related or shows) else _Verdict.UNCLEAR
        if level and shows and not related:
            if is_measured(values):
                return _Verdict.NOTE if self.features >= _BEYOND_MOCK else _Verdict.LIKELY_NOTE
            # An even mock varies about as much as chance makes it, or brings features of its own.
            like_mock = values.std() < values.mean() / 4 or not sums.all() or hint is Suggestion.TOTAL
            return _Verdict.UNCLEAR if like_mock else _Verdict.LIKELY_NOTE
        if hint is Suggestion.PROPERTY and level and self.features >= _BEYOND_CHANCE and is_measured(values):
            return _Verdict.LIKELY_NOTE
        if hint is Suggestion.TOTAL or (related and not is_measured(values)):
            return _Verdict.SAMPLE
        if self._full()[column] or level:
            return _Verdict.UNCLEAR if self.features >= _BEYOND_CHANCE or level else _Verdict.SAMPLE
        fills_gaps = not sums.all() and (values + sums).all()  # a table lists the features that have reads
        return (
            _Verdict.SAMPLE if fills_gaps or not shows or is_skewed(values[values > 0]) else _Verdict.UNCLEAR
        )

    def _by_shape_alone(self, values: Floats, sums: Floats) -> _Verdict:
        # A constant may be a made-up mock.
        measured = is_measured(values) and values.min() < values.max()
        needed = _SHOWS_SHAPE // 2 if measured else _SHOWS_SHAPE
        if self.features < needed or not is_like_reads(sums) or correlation(values, sums) > _RELATED:
            return _Verdict.SAMPLE
        is_note = measured and self.features >= _BEYOND_MOCK and values.all() and sums.all()
        return _Verdict.LIKELY_NOTE if is_note else _Verdict.UNCLEAR

    def _suspects(self, among: Flags) -> list[int]:
        """Those that are still open, the shallowest first."""
        columns = np.flatnonzero(among & self.open & self.chosen)
        return columns[np.argsort(self.depths[columns], kind="stable")].tolist()

    def _add_up(self, columns: Flags) -> bool:
        """Whether they have just the reads that the headers state."""
        return self.sizes is not None and bool((self._sums(columns) == self.sizes).all())

    @cached_property
    def _numbered(self) -> Flags:
        """One of a series, such as S1 to S9, is what the others are."""
        return pd.Index([re.sub(r"\d+", "0", name) for name in self.names]).duplicated(keep=False)

    def _full(self) -> Flags:
        return self.filled >= min(FULL * self.features, self.features - 1)

    def _covering(self) -> Flags:
        """Those that may have a number wherever a sample has reads."""
        return self.filled >= np.count_nonzero(self._sums(self.chosen & ~self.named & ~self._full()))

    def _sums(self, columns: Flags) -> Floats:
        return self.numbers @ columns.astype(np.float64)

    def _values(self, column: int) -> Floats:
        span, values = slice(*self.numbers.indptr[column : column + 2]), np.zeros(self.features)
        values[self.numbers.indices[span]] = self.numbers.data[span]
        return values
