"""Amplicons that came from no file, as a table."""

from itertools import compress
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags
from catch_ml.formats.features import write_counts
from catch_ml.formats.folders import TABLE
from catch_ml.formats.sources import Source
from catch_ml.formats.tables.base import Table


class AmpliconTable(Table):
    """Without `ids` the sequences are named `seq1`, `seq2` and so on, from the most abundant."""

    def __init__(self, amplicons: Amplicons, ids: list[str] | None) -> None:
        ids = ids or [f"seq{number}" for number in range(1, len(amplicons) + 1)]
        super().__init__(Source("amplicons"), ids, amplicons.samples, amplicons.counts.tocoo(copy=True))
        self.letters = amplicons.sequences

    @property
    def file_names(self) -> list[str]:
        return [TABLE]

    def _write(self, paths: list[Path], keep: Flags, counts: csr_array) -> None:
        rows = np.flatnonzero(keep)
        write_counts(paths[0], ["id", *self.samples], list(compress(self.ids, keep)), counts[rows])
