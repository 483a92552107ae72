"""What all count tables have in common."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array

from catch_ml.core.amplicons import MAX_COUNT, are_counts
from catch_ml.core.arrays import Flags
from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.sources import Source
from catch_ml.formats.tsv import check_exact, is_formula

_SEQUENCE = re.compile(r"[-.]*(?:[ACGTURYSWKMBDHVN][-.]*){20,}+", re.IGNORECASE)


class Table(ABC):
    """`counts` is features by samples. `letters` has each feature's sequence, if the table gives it."""

    letters: list[str] | None = None
    notices: Sequence[str] = ()
    whole_rows_only = False

    def __init__(self, source: Source, ids: list[str], samples: list[str], cells: coo_array) -> None:
        self.source, self.ids, self.samples = source, ids, samples
        for kind, names in (("id", ids), ("sample name", samples)):
            if len(set(names)) < len(names):
                twice = next(name for name, uses in Counter(names).items() if uses > 1)
                raise CatchError(f"{source.name}: the {kind} '{brief(twice)}' is used twice; rename one")
        if not (whole := are_counts(cells.data)).all():
            cell = np.argmin(whole)
            value = cells.data[cell]
            raise CatchError(
                f"{source.name}: the table holds {'fractions' if 0 < value < MAX_COUNT else 'a bad value'} "
                f"({value:g} for {brief(ids[cells.row[cell]])} in {brief(samples[cells.col[cell]])}), but "
                "read counts are needed; give them unnormalised and without thousands separators"
            )
        self.counts = csr_array(cells, dtype=np.int64)
        self.counts.eliminate_zeros()

    @property
    @abstractmethod
    def file_names(self) -> list[str]:
        """The files that `write` creates."""

    def check_writable(self) -> None:
        """Ids and sample names must match other files, so no apostrophe can keep one from being a formula."""
        for kind, names in self._names_in_cells().items():
            # An aligned sequence may start with a gap, but has nothing to compute.
            suspects = [name for name in filter(is_formula, names) if not is_sequence(name)]
            check_exact(suspects, kind, self.source.name)

    def write(self, folder: Path, keep: Flags, counts: csr_array) -> None:
        """Write the features to `keep`, with their rows of `counts`. All else is left as it was."""
        self.check_writable()
        self._write([folder / name for name in self.file_names], keep, counts)

    @abstractmethod
    def _write(self, paths: list[Path], keep: Flags, counts: csr_array) -> None: ...

    def _names_in_cells(self) -> dict[str, Iterable[str]]:
        return {"id": self.ids, "sample name": self.samples}


def is_sequence(cell: str) -> bool:
    return _SEQUENCE.fullmatch(cell.strip()) is not None


def sparse_cells(values: ArrayLike, rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> coo_array:
    places = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return coo_array((np.asarray(values, np.float64), places), shape=shape)


def cells_of_row(counts: csr_array, row: int) -> dict[int, int]:
    """The reads of one feature, by the number of each sample that has any."""
    span = slice(*counts.indptr[row : row + 2])
    cells = zip(counts.indices[span].tolist(), counts.data[span].tolist(), strict=True)
    return {sample: reads for sample, reads in sorted(cells) if reads}
