"""Excel's workbooks, as the text of the one worksheet that has data."""

import csv
import io
import re
import zipfile
from contextlib import suppress
from functools import cache, reduce
from xml.parsers import expat

from catch_ml.core.errors import CatchError, brief, listed
from catch_ml.formats.sources import Source, reading
from catch_ml.formats.table_limits import CHARACTERS, WORKBOOK_BYTES, WORKBOOK_CELLS

_REMEDY = "delete what lies outside the table, or save it as CSV"


def is_workbook(source: Source) -> bool:
    if source.first_bytes().startswith(b"PK\x03\x04"):
        with source.open() as stream, suppress(zipfile.BadZipFile), zipfile.ZipFile(stream) as archive:
            return "xl/workbook.xml" in archive.namelist()
    return False


def worksheet_as_tsv(source: Source) -> bytes:
    from python_calamine import CalamineError, load_workbook

    content = io.BytesIO(source.read_bytes())
    try:
        _Measure(source).check(zipfile.ZipFile(content))
        content.seek(0)
        book = load_workbook(content)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except CatchError:
        raise
    except (CalamineError, expat.ExpatError, zipfile.error, IndexError, RuntimeError, ValueError) as error:
        raise CatchError(
            f"{source.name}: the workbook is damaged ({brief(str(error))}); save it again"
        ) from error
    # A single column holds notes, as any table has names and something about them.
    filled = [sheet for sheet in sheets if sheet.width > 1] or [sheet for sheet in sheets if sheet.width]
    if len(filled) > 1:
        raise CatchError(
            f"{source.name}: the worksheets {listed(sheet.name for sheet in filled)} all have data; "
            "save the one to use in a file of its own"
        )
    rows = filled[0].to_python(skip_empty_area=False, preserve_errors=True) if filled else []
    csv.writer(text := io.StringIO(), "excel-tab").writerows(map(_as_shown, row) for row in rows)
    return text.getvalue().encode()


def _as_shown(cell: object) -> object:
    """Excel has only floats, and an error such as #DIV/0! must not pass for an empty cell."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return getattr(cell, "value", cell)


class _Measure:
    """What a workbook will take once it is read, which its size on disk does not show.

    The reader fills the rectangle up to a sheet's farthest cell, and copies a shared text into each cell that
    uses it. It ends the process if that takes too much memory.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.shared_lengths: list[int] = []
        self.cells = self.letters = 0

    def check(self, archive: zipfile.ZipFile) -> None:
        WORKBOOK_BYTES.check(self.source, sum(part.file_size for part in archive.infolist()), _REMEDY)
        parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
        for name in sorted(parts, key=lambda name: "sharedstrings" not in name.lower()):
            self.row = self.column = self.height = self.width = 0
            self.tag, self.shared = "", False
            parser = expat.ParserCreate()
            parser.buffer_text = True
            parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
            with reading(self.source.name), archive.open(name) as part:
                parser.ParseFile(part)
            self.cells += self.height * self.width

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag = tag.rpartition(":")[2]
        if tag == "c":
            self.shared = attributes.get("t") == "s"
            self.column += 1
            if place := re.fullmatch(r"([A-Za-z]+)(\d+)", attributes.get("r", "")):
                self.column, self.row = _column_number(place[1]), int(place[2])
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "si":
            self.shared_lengths.append(0)
        elif tag in ("v", "is") and (self.row > self.height or self.column > self.width):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            WORKBOOK_CELLS.check(self.source, self.cells + self.height * self.width, _REMEDY)

    def _text(self, text: str) -> None:
        if self.shared and self.tag == "v" and text.strip():
            self.letters += self.shared_lengths[int(text)]
            CHARACTERS.check(self.source, self.letters, _REMEDY)
        elif self.tag == "t" and self.shared_lengths and not self.row:
            self.shared_lengths[-1] += len(text)


@cache
def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + int(letter, 36) - 9, letters[:9], 0)
