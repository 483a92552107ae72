"""What a method is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.qualities import Qualities
from catch_ml.runtime.parallel import Progress, no_progress

MIN_INFERRED = 32  # no method sees shorter reads: they would match almost anything, as end gaps are free
NONE = -1


class Found(NamedTuple):
    """The features, and where the reads went: a row of `features`, or NONE.

    Cells are the stored counts of the input, in CSR order. A method that treats samples apart has no
    `feature_of_unique`, and one that only subtracts reads has neither map.
    """

    features: Amplicons
    feature_of_cell: Longs | None = None
    feature_of_unique: Longs | None = None


@dataclass
class Job:
    """A method may add to `steps` (reads left by sample), `notices`, `warnings` and `details`.

    `chimeric` has the reads that its own filter dropped, by sample. A `joined` job has pairs whose gap was
    taken out. A method for noisy reads gets no packed `sequences`, and cuts the reads itself.
    """

    amplicons: Amplicons
    sequences: Packed
    qualities: Qualities | None = None
    threads: int | None = None
    progress: Progress = no_progress
    memo: dict[str, Any] = field(default_factory=dict)
    steps: dict[str, Longs] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    chimeric: Longs | int = 0
    joined: bool = False
    keep_primers: bool = False

    @cached_property
    def lengths(self) -> Longs:
        return self.sequences.lengths

    @cached_property
    def row_of_cell(self) -> Longs:
        return np.repeat(np.arange(len(self.amplicons)), np.diff(self.amplicons.counts.indptr))

    def rows(self, min_size: int = 1) -> Longs:
        """The sequences that have at least `min_size` reads, most reads first."""
        return np.flatnonzero(self.amplicons.sizes >= max(min_size, 1))

    def part(self, name: str, amplicons: Amplicons, qualities: Qualities | None) -> Job:
        """A job of its own for some of the reads."""
        sharing = self.threads, self.progress, self.once(name, dict[str, Any])
        return Job(amplicons, pack(amplicons.sequences), qualities, *sharing)

    def once[Kept](self, name: str, make: Callable[[], Kept]) -> Kept:
        """In a sweep, what the widest threshold made serves the others, which come after it."""
        if name not in self.memo:
            self.memo[name] = make()
        return self.memo[name]

    def note_step(self, name: str, kept: Flags) -> None:
        """Record the reads left after a step, given the sequences that are `kept`."""
        self.steps[name] = self.amplicons.counts.T @ kept.astype(np.int64)

    def note_chimeras(self, counts: csr_array) -> None:
        """Record the reads that were lost with each sequence that the method's own filter dropped."""
        self.chimeric = self.chimeric + counts.sum(axis=0)
        for key, count in (("chimeric_features", counts.shape[0]), ("chimeric_reads", counts.sum())):
            self.details[key] = self.details.get(key, 0) + int(count)

    def unmapped(self, rows: Longs, centroids: Longs) -> csr_array:
        """The counts of some rows, less those that have a centroid."""
        return csr_array(self.amplicons.counts[rows] * (centroids[rows, None] == NONE))

    def by_centroid(self, centroids: Longs) -> Found:
        """Features from the row that stands for each sequence, or NONE."""
        features, feature_of_row = self._summed(centroids[self.row_of_cell])
        feature_of_unique = feature_of_row[centroids]
        return Found(features, feature_of_unique[self.row_of_cell], feature_of_unique)

    def by_cell(self, centroids: Longs) -> Found:
        """Features from the row that stands for each cell, or NONE."""
        features, feature_of_row = self._summed(centroids)
        return Found(features, feature_of_row[centroids])

    def _summed(self, centroids: Longs) -> tuple[Amplicons, Longs]:
        """The second result has an extra entry, so that it maps NONE to NONE."""
        amplicons, kept = self.amplicons, centroids != NONE
        rows, records = np.unique(centroids[kept], return_inverse=True)
        counts = coo_array(
            (amplicons.counts.data[kept], (records, amplicons.counts.indices[kept])),
            shape=(len(rows), len(amplicons.samples)),
        )
        features = Amplicons.merged(amplicons.at(rows), counts, amplicons.samples, amplicons.has_abundances)
        feature_of_row = np.full(len(amplicons) + 1, NONE, np.int64)
        feature_of_row[rows] = features.unique_of_record
        return features, feature_of_row


def by_sample(amplicons: Amplicons) -> list[tuple[Longs, Longs]]:
    """The rows that each sample has and their reads there: most reads first, then alphabetically."""
    counts = amplicons.counts.tocsc()
    rows, sizes = counts.indices.astype(np.int64), counts.data
    samples = np.repeat(np.arange(len(amplicons.samples)), np.diff(counts.indptr))
    order = np.lexsort((alphabetical_ranks(amplicons)[rows], -sizes, samples))
    return [(rows[part], sizes[part]) for part in np.split(order, counts.indptr[1:-1])]


def alphabetical_ranks(amplicons: Amplicons) -> Longs:
    """Breaks ties within a sample in a way that other samples do not affect."""
    return np.argsort(sorted(range(len(amplicons)), key=amplicons.sequences.__getitem__))
