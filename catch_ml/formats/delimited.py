"""Delimited text as people save it: any separator, quotes, titles above the header, empty rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.sources import Location, Source

MAX_LINE = 400_000_000  # the header of a DADA2 table holds every sequence
_SEPARATORS = "\t,; "
ROWS_PROBED = 30  # enough that titles above the header are a minority


class Row(NamedTuple):
    """`text` is the row as written. `cells` have lost their quotes, but may have blanks around them."""

    line: int
    text: str
    cells: list[str]


def numbered_lines(source: Source) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    too_long = f"a line is longer than the limit of {MAX_LINE:,} characters; put the sequences in rows"
    lines = (line for block in source.blocks("\n", MAX_LINE, too_long) for line in block.split("\n"))
    return ((number, line) for number, line in enumerate(lines, 1) if line and not line.isspace())


def number_in(cell: str) -> float:
    """NaN unless the cell is a finite number."""
    try:
        number = float(cell)
    except ValueError:
        return np.nan
    return number if abs(number) < np.inf else np.nan


class Sheet:
    """A text table whose separator and header row have been found. Its rows can be read many times.

    `names` has a name for each column. R leaves the first one out of the header, which sets `short_header`.
    """

    def __init__(self, location: Location | Source) -> None:
        self.source = Source.at(location)
        lines = [line for _, line in islice(numbered_lines(self.source), ROWS_PROBED)]
        self.separator = max(_SEPARATORS, key=lambda separator: _regularity(lines, separator))
        top = list(islice(self._all_rows(), ROWS_PROBED))
        if not top:
            raise CatchError(f"{self.source.name}: the table is empty; it needs at least a header row")
        position = _header_position(top)
        self.preamble, self.header, below = top[:position], top[position], top[position + 1 :]
        self.short_header = sum(_extent(row) > len(self.header.cells) for row in below) > len(below) / 2
        self.names = [""] * self.short_header + [cell.strip() for cell in self.header.cells]

    def rows(self) -> Iterator[Row]:
        """The rows below the header, each with a cell for every name."""
        width = len(self.names)
        for row in islice(self._all_rows(), len(self.preamble) + 1, None):
            if len(row.cells) != width:
                if _extent(row) > width:
                    raise self.error(row.line, "has more cells than the header; check its separators")
                row = row._replace(cells=(row.cells + [""] * width)[:width])
            yield row

    def written_cells(self, row: Row) -> list[str]:
        """The cells of a row with their quotes, so that joining them gives the row back."""
        if '"' not in row.text:
            return row.text.split(self.separator)
        return _cell_pattern(self.separator).findall(row.text + self.separator)

    def error(self, line: int, problem: str) -> CatchError:
        return CatchError(f"{self.source.name}: line {line} {problem}")

    def _all_rows(self) -> Iterator[Row]:
        lines = numbered_lines(self.source)
        for number, text in lines:
            row = self._quoted_row(number, text, lines) if '"' in text else None
            row = row or Row(number, text, text.split(self.separator))
            if any(map(str.strip, row.cells)) and not text.startswith(("```", "#q2:")):
                yield row

    def _quoted_row(self, number: int, text: str, following: Iterator[tuple[int, str]]) -> Row:
        taken = [text]

        def continued() -> Iterator[str]:
            yield text + "\n"
            for _, line in following:
                taken.append(line)
                yield line + "\n"
            raise csv.Error

        try:
            cells = next(csv.reader(continued(), delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise self.error(number, "opens a quote that is never closed; remove or close it") from error
        return Row(number, "\n".join(taken), cells)


def read_columns(
    location: Location | Source, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> pd.DataFrame:
    """A table as stripped text, indexed by line number.

    `columns` gives, for each column that the caller knows, the other names that it may go by. Case, blanks
    and punctuation in names do not count. Unknown columns keep their names.
    """
    sheet = Sheet(location)
    names = list(sheet.names)
    plain_names = [plain(name) for name in names]
    for column, synonyms in columns.items():
        found = next((name for name in map(plain, [column, *synonyms]) if name in plain_names), None)
        if found is not None:
            if found and plain_names.count(found) > 1:
                raise sheet.error(sheet.header.line, f"has two columns named {column}; remove one")
            names[plain_names.index(found)] = column
        elif column in required:
            raise sheet.error(
                sheet.header.line,
                f"has no column named {column}, only {brief(', '.join(sheet.names), 100)}; "
                f"the header row needs {', '.join(required)}",
            )
    rows = {row.line: [cell.strip() for cell in row.cells] for row in sheet.rows()}
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)


def plain(name: str) -> str:
    """A name without case, blanks and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    return re.compile(rf'((?: *"(?:[^"]+|"")*+")?[^{separator}]*){separator}')


def _regularity(lines: list[str], separator: str) -> tuple[bool, bool, int]:
    """How well a separator fits. Tabs are seldom part of a cell, and blanks often are."""
    widths = Counter(re.sub(r'"[^"]*"', "", line).strip(" ").count(separator) for line in lines)
    usual = widths.pop(0, 0) <= len(lines) / 2
    if separator == "\t":
        return usual, True, len(lines)
    return usual, separator != " ", max(widths.values(), default=0)


def _extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next(end for end in range(len(row.cells), 0, -1) if row.cells[end - 1].strip())


def _header_position(top: list[Row]) -> int:
    """The first row that is about as full as the rest. Titles and export details are emptier."""
    filled = [sum(map(bool, map(str.strip, row.cells))) for row in top]
    usual = sorted(filled)[len(filled) // 2]
    for position, row in enumerate(top[:-1]):
        below = top[position + 1]
        numbers_follow = not all(np.isnan(number_in(cell)) for cell in below.cells)
        if _extent(row) == 1 < _extent(below) and not numbers_follow:
            continue  # a title, even where most rows fill only one cell
        # One name may be missing, as R and pandas give none to the row names.
        if filled[position] >= usual or (
            filled[position] == usual - 1 and not row.text.startswith("#") and numbers_follow
        ):
            return position
    return len(top) - 1
