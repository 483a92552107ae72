"""Sample sheets: ours, nf-core's, QIIME 2's manifests and mothur's .files."""

import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.delimited import Sheet, read_columns
from catch_ml.formats.lines import Lines
from catch_ml.formats.sources import Source, check_permission
from catch_ml.preparation.listing import FASTQ_NAME, is_file_name

_COLUMNS = {
    "sample": ("sample-id", "sample name", "name", "id", "group"),
    "forward": (
        *("forward-absolute-filepath", "absolute-filepath", "forward reads", "fastq_1", "fq1", "R1"),
        *("read 1", "forward file", "fwd", "filename", "file", "fastq", "path", "reads"),
    ),
    "reverse": (
        *("reverse-absolute-filepath", "reverse reads", "fastq_2", "fq2", "R2"),
        *("read 2", "reverse file", "rev"),
    ),
    "direction": (),
}
# mothur's lists have no header. Their columns go by their number, and by whether the first is a file.
_UNNAMED_COLUMNS = ["forward", "reverse", "forward index", "reverse index"]
_NAMED_COLUMNS = ["sample", "forward", "reverse"]


class Entry(NamedTuple):
    """A row of a sheet. `sample` is `None` if the sheet names no samples."""

    sample: str | None
    forward: Source
    reverse: Source | None
    indexes: list[Source]


def read_sheet(sheet: Source) -> list[Entry]:
    """Rows of one sample are its lanes."""
    rows = _rows(sheet)
    if rows.empty:
        raise CatchError(f"{sheet.name}: the sample sheet has no rows; add one for each sample")
    entries = []
    spellings: dict[str, str] = {}
    lines: dict[Path, int] = {}
    for line, row in zip(rows.index, rows.to_dict("records"), strict=True):
        sample, problem = row.get("sample"), None
        cells = {
            name: row[name] for name in _UNNAMED_COLUMNS if row.get(name, "").upper() not in ("", "NONE")
        }
        if sample == "" or "forward" not in cells:
            problem = "needs both a sample name and a file"
        elif sample and not is_file_name(sample):
            problem = f"has the sample name {brief(sample)}, which cannot be a file's name; rename it"
        elif sample and (other := spellings.setdefault(sample.casefold(), sample)) != sample:
            problem = (
                f"has the sample {brief(sample)}, but an earlier one has {brief(other)}; spell them alike"
            )
        paths = {name: _path(cell, sheet) for name, cell in cells.items()}
        for path in paths.values():
            if not path.is_file():
                check_permission(path)
                problem = f"names {path}, which is not a file; give paths from the sheet's folder"
            elif path.resolve() in lines:
                problem = f"names {path}, as line {lines[path.resolve()]} does; give each file once"
            lines[path.resolve()] = line
        if problem:
            raise CatchError(f"{sheet.name}: line {line} {problem}")
        files = {name: Source.at(path) for name, path in paths.items()}
        entries.append(Entry(sample, files.pop("forward"), files.pop("reverse", None), list(files.values())))
    return entries


def _rows(source: Source) -> pd.DataFrame:
    sheet = Sheet(source)
    if sheet.separator == " " or source.plain_name.suffix.lower() in (".files", ".file"):
        # mothur takes any run of blanks and tabs for a separator.
        lines = ((number, line) for number, line in Lines(source) if not line.startswith("#"))
        cells = {number: _words(line, source) for number, line in lines}
        if cells and _lists_files(next(iter(cells.values())), source):
            return _without_header(cells, source)
    if _lists_files(sheet.names, source):
        every_row = [*sheet.preamble, sheet.header, *sheet.rows()]
        listed = (
            row for row in every_row if row.line >= sheet.header.line or _lists_files(row.cells, source)
        )
        return _without_header({row.line: [cell.strip() for cell in row.cells] for row in listed}, source)
    rows = read_columns(source, _COLUMNS, ["sample", "forward"])
    for name, cells in rows.items() if "reverse" not in rows else ():
        if name not in _COLUMNS and any(_is_reads(cell, source) for cell in cells[cells != rows["forward"]]):
            raise CatchError(
                f"{source.name}: the column {brief(str(name))} names FASTQ files too; call it reverse if "
                "they are the mates, or else remove it"
            )
    rows = rows.loc[~rows["sample"].str.startswith("#"), rows.columns.isin(_COLUMNS)]
    return _one_row_a_pair(rows, source) if "direction" in rows else rows


def _words(line: str, sheet: Source) -> list[str]:
    """Names may hold blanks where tabs separate them."""
    cells = [cell.strip() for cell in line.split("\t") if cell.strip()]
    tabbed = len(cells) > 1 and all(" " not in cell or _path(cell, sheet).is_file() for cell in cells[1:])
    return cells if tabbed and not _lists_files(cells[0].split(), sheet) else line.split()


def _lists_files(cells: list[str], sheet: Source) -> bool:
    return len(cells) > 1 and _is_file(cells[1].strip(), sheet)


def _is_file(cell: str, sheet: Source) -> bool:
    """Or is meant to be one."""
    return bool(FASTQ_NAME.fullmatch(Path(cell).name)) or _path(cell, sheet).is_file()


def _is_reads(cell: str, sheet: Source) -> bool:
    return bool(FASTQ_NAME.fullmatch(Path(cell).name)) and _path(cell, sheet).is_file()


def _without_header(rows: dict[int, list[str]], sheet: Source) -> pd.DataFrame:
    unnamed = all(_is_file(cells[0], sheet) for cells in rows.values())
    columns = _UNNAMED_COLUMNS if unnamed else _NAMED_COLUMNS
    for line, cells in rows.items():
        if any(cells[len(columns) :]):
            raise CatchError(
                f"{sheet.name}: line {line} has more columns than {', '.join(columns)}; "
                "remove the others, or add a header row"
            )
    padded = [(cells + [""] * len(columns))[: len(columns)] for cells in rows.values()]
    return pd.DataFrame(padded, list(rows), columns, object)


def _one_row_a_pair(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """QIIME 2's older manifests have a row for each file, with its direction."""
    is_reverse = rows["direction"].str.lower() == "reverse"
    forwards, reverses = rows[~is_reverse], rows[is_reverse]
    if forwards.empty or reverses.empty:
        return rows
    if reverses["sample"].duplicated().any() or sorted(forwards["sample"]) != sorted(reverses["sample"]):
        raise CatchError(f"{source.name}: each sample needs one forward and one reverse row; check the sheet")
    return forwards.assign(reverse=forwards["sample"].map(reverses.set_index("sample")["forward"]))


def _path(cell: str, sheet: Source) -> Path:
    """Relative paths start from the sheet's folder or, failing that, from the working folder."""
    path = Path(os.path.expandvars(cell.replace("$PWD", str(Path.cwd())))).expanduser()
    beside = Path(sheet.name).parent / path
    return path if not beside.is_file() and path.is_file() else beside
