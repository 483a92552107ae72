"""Delimited text as people save it: any separator, quotes, titles above the header, empty rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.lines import Lines
from catch_ml.formats.sources import MAX_RECORD, Location, Source
from catch_ml.formats.table_limits import MAX_COLUMNS, SHEET_CELLS

_SEPARATORS = "\t,; "
_ROWS_PROBED = 30  # enough that titles above the header are a minority
_CHARACTERS_PROBED = 5_000_000  # bounds the memory
_MAX_LEFT_OUT = 10_000_000  # cells that short rows lack: each takes time, but no room in the file


class Row(NamedTuple):
    """`text` is the row as written. `cells` have lost their quotes, but may have blanks around them."""

    line: int
    text: str
    cells: list[str]


def number_in(cell: str) -> float:
    """NaN unless the cell is a finite number."""
    try:
        number = float(cell)
    except ValueError:
        return np.nan
    return number if abs(number) < np.inf else np.nan


class Sheet:
    """A text table or workbook whose separator and header have been found. Its rows can be read often.

    `names` has a name for each column. R leaves the first one out of the header, which sets `short_header`.
    """

    def __init__(self, location: Location | Source) -> None:
        self.source = Source.at(location)
        self.lines = Lines(self.source)
        self.separator = "\t" if self.lines.is_workbook else _separator_of(self.lines)
        top = _first_few(self._all_rows(), lambda row: row.text)
        if not top:
            raise CatchError(f"{self.source.name}: the table is empty; it needs at least a header row")
        position = _header_position(top)
        self.preamble, self.header, below = top[:position], top[position], top[position + 1 :]
        self.short_header = sum(_extent(row) > len(self.header.cells) for row in below) > len(below) / 2
        self.names = [""] * self.short_header + [cell.strip() for cell in self.header.cells]

    @property
    def top(self) -> list[Row]:
        """The first few rows below the header."""
        return _first_few(self.rows(), lambda row: row.text)

    def rows(self) -> Iterator[Row]:
        """The rows below the header, each with a cell for every name."""
        width, left_out = len(self.names), 0
        for row in islice(self._all_rows(), len(self.preamble) + 1, None):
            if len(row.cells) != width:
                if _extent(row) > width:
                    raise self.error(row.line, "has more cells than the header; check its separators")
                if (left_out := left_out + max(width - len(row.cells), 0)) > _MAX_LEFT_OUT:
                    raise self.error(
                        row.line,
                        f"passes the limit of {_MAX_LEFT_OUT:,} cells missing from short rows; fill them in",
                    )
                row = row._replace(cells=(row.cells + [""] * width)[:width])
            yield row

    def frame(self) -> pd.DataFrame:
        """All rows as stripped text, indexed by line number, with numbered columns."""
        SHEET_CELLS.check(self.source, self.lines.count * len(self.names))
        rows = {row.line: [cell.strip() for cell in row.cells] for row in self.rows()}
        return pd.DataFrame(list(rows.values()), list(rows), range(len(self.names)), object)

    def written_cells(self, row: Row) -> list[str]:
        """The cells of a row with their quotes, so that joining them gives the row back."""
        if '"' not in row.text:
            return row.text.split(self.separator)
        return _cell_pattern(self.separator).findall(row.text + self.separator)

    def error(self, line: int, problem: str) -> CatchError:
        return CatchError(f"{self.source.name}: line {line} {problem}")

    def _all_rows(self) -> Iterator[Row]:
        lines = iter(self.lines)
        for number, text in lines:
            if len(text) >= MAX_COLUMNS and text.count(self.separator) >= MAX_COLUMNS:
                raise self.error(
                    number, f"has more cells than the limit of {MAX_COLUMNS:,}; put the features in rows"
                )
            row = self._quoted_row(number, text, lines) if '"' in text else None
            row = row or Row(number, text, text.split(self.separator))
            if len(text) > MAX_RECORD and max(map(len, row.cells)) > MAX_RECORD:
                raise self.error(
                    number,
                    f"has a cell longer than the limit of {MAX_RECORD:,} characters; check its separators",
                )
            if any(map(str.strip, row.cells)) and not text.startswith(("```", "#q2:")):
                yield row

    def _quoted_row(self, number: int, text: str, following: Iterator[tuple[int, str]]) -> Row:
        taken = [text]

        def continued() -> Iterator[str]:
            yield text + "\n"
            room = csv.field_size_limit()
            for _, line in following:
                if (room := room - len(line)) < 0:
                    break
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
    return sheet.frame().set_axis(names, axis="columns")


def plain(name: str) -> str:
    """A name without case, blanks and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    return re.compile(rf'((?: *"(?:[^"]+|"")*+")?[^{separator}]*){separator}')


def _first_few[T](items: Iterator[T], text_of: Callable[[T], str]) -> list[T]:
    """Fewer if they are very long, but at least a title, a header and a row."""
    few, characters = [], 0
    for item in islice(items, _ROWS_PROBED):
        few.append(item)
        if (characters := characters + len(text_of(item))) > _CHARACTERS_PROBED and len(few) > 2:
            break
    return few


def _separator_of(lines: Lines) -> str:
    top = _first_few((line[:_CHARACTERS_PROBED] for _, line in lines), str)
    return max(_SEPARATORS, key=lambda separator: _regularity(top, separator))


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
