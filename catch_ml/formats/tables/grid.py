"""The cells of a text table as a sparse matrix, and which of its columns hold counts."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import chain, islice

import numpy as np
import pandas as pd

from catch_ml.core.errors import brief
from catch_ml.formats.delimited import Sheet, number_in, plain
from catch_ml.formats.tables.base import sparse_cells
from catch_ml.formats.tables.layout import NOTE, Arrangement

_CELLS_AT_ONCE = 200_000  # bounds the memory
_MAX_REPEATS = 100  # rows of one name: any repeat is refused in the end, but these need not be read on
_SPOILED_NUMBER = re.compile(r"[\d.,'\s]+%?")


class Grid:
    """`numbers` is rows by columns. `texts` has the cells of ids and sequences, which count as 0.

    So do other cells that are no numbers. `strays` counts them for each column, and `strays_in_row` for each
    row, there only among the columns of features.
    """

    def __init__(self, sheet: Sheet, layout: Arrangement) -> None:
        text_columns = [column for column in {layout.id_column, layout.sequence_column} if column is not None]
        self.sheet = sheet
        width = len(sheet.names)
        self.texts: dict[int, list[str]] = {column: [] for column in text_columns}
        self.lines: list[int] = []
        # For each column, how many cells are not numbers, and how many of those are blanks and words.
        self.strays, self._blanks, self._words = np.zeros((3, width), np.int64)
        self.strays_in_row: Counter[int] = Counter()
        is_feature = np.isin(np.arange(width), layout.feature_columns)
        parts = [(np.zeros(0), np.zeros(0, np.int32), np.zeros(0, np.int32))]
        rows = sheet.rows()
        while batch := list(islice(rows, _CELLS_AT_ONCE // width + 1)):
            flat = chain.from_iterable(row.cells for row in batch)
            cells = np.fromiter(flat, object, len(batch) * width).reshape(-1, width)
            for column, texts in self.texts.items():
                texts.extend(map(str.strip, cells[:, column]))
            if (
                len(latest := self.texts[layout.id_column][-_MAX_REPEATS:]) == _MAX_REPEATS
                and len(set(latest)) == 1
            ):
                raise sheet.error(
                    batch[-1].line, f"repeats the name '{brief(latest[0])}'; give each row its own"
                )
            cells[:, text_columns] = "0"
            down, across = (place.astype(np.int32) for place in np.nonzero(cells != "0"))
            codes, distinct = pd.factorize(cells[down, across])
            values = np.array([number_in(cell) for cell in distinct])[codes]
            if (other := np.isnan(values)).any():
                blank = np.array([plain(cell) in ("", "na", "nan") for cell in distinct])[codes]
                word = np.array([not _SPOILED_NUMBER.fullmatch(cell) for cell in distinct])[codes] & ~blank
                for tally, kind in ((self.strays, other), (self._blanks, blank), (self._words, word)):
                    tally += np.bincount(across[other & kind], minlength=width)
                self.strays_in_row.update((down[other & is_feature[across]] + len(self.lines)).tolist())
            counted = ~other & (values != 0)
            parts.append((values[counted], down[counted] + len(self.lines), across[counted]))
            self.lines += (row.line for row in batch)
        values, down, across = map(np.concatenate, zip(*parts, strict=True))
        self.numbers = sparse_cells(values, down, across, (len(self.lines), width)).tocsc()

    def count_columns(self) -> list[int]:
        """Columns with at least as many numbers as words: stray words must not hide a sample."""
        names, numbers = self.sheet.names, len(self.lines) - self._blanks - self._words
        numeric = (numbers >= self._words) & (numbers > 0) if self.lines else [name != "" for name in names]
        return [
            column
            for column in np.flatnonzero(numeric).tolist()
            if column not in self.texts
            and (column > 0 or names[column])  # R and pandas put unnamed row numbers first
        ]

    def word_columns(self) -> list[int]:
        """Those mostly of text, in order. An empty one is none."""
        return sorted({*self.texts, *np.flatnonzero(2 * self._words > len(self.lines)).tolist()})

    def check(self, count_columns: list[int], other_rows: Collection[int]) -> None:
        """Rows need their texts. `count_columns` need names, and numbers in all but the `other_rows`."""
        sheet = self.sheet
        if self.lines and not count_columns:
            raise sheet.error(sheet.header.line, "names no column of read counts; check the separators")
        if any(not sheet.names[column] for column in count_columns):
            raise sheet.error(sheet.header.line, "has no name for a column of numbers; name or remove it")
        faulty = [column for column in count_columns if self.strays[column]]
        for number, row in enumerate(sheet.rows()) if faulty else ():
            for column in () if number in other_rows else faulty:
                if np.isnan(number_in(cell := row.cells[column])):
                    raise sheet.error(
                        row.line,
                        f"has '{brief(cell)}' in column '{brief(sheet.names[column])}', where a number of "
                        "reads is needed; write a plain whole number, 0 for none (or, if these are no reads, "
                        f"put {NOTE} before their name)",
                    )
        for column, texts in self.texts.items():
            if "" in texts:
                raise sheet.error(
                    self.lines[texts.index("")],
                    f"has nothing in column {column + 1}; fill it in, or remove the row if it holds totals",
                )
