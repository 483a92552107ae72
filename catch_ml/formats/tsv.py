"""The text of the tables that we write, in which a user's text never becomes a spreadsheet's formula."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter

import numpy as np
import pandas as pd

from catch_ml.core.errors import CatchError, brief

# A sign alone stays text, and a signed number is a number.
_FORMULA = re.compile(r'[\s"]*+(?:[=@]|[-+](?!(?:(?:\d++[.,]?\d*+|\.\d++)(?:[eE][-+]?\d++)?%?)?\s*+\Z))')
_NOT_UTF8 = re.compile(r"[\ud800-\udfff]")  # how Python keeps such bytes of a file's name


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would compute this cell instead of showing it."""
    return _FORMULA.match(cell) is not None


def formulas_in(cells: Sequence[str]) -> list[str]:
    """Nearly always none, as the first characters show."""
    starts = set(map(itemgetter(slice(1)), cells)) - {""}
    return [] if all(map(str.isalnum, starts)) else list(filter(is_formula, cells))


def as_text(cell: str) -> str:
    """The cell with an apostrophe in front, if it needs one to stay text."""
    return f"'{cell}" if is_formula(cell) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and is_formula(cell[1:]) else cell


def check_exact(names: Sequence[str], kind: str, origin: str) -> None:
    """Refuse ids or sample names that must match other files, but cannot stand in a table as they are."""
    if formulas := formulas_in(names):
        raise CatchError(
            f"{origin}: the {kind} '{brief(formulas[0])}' would be a formula in a spreadsheet, and other "
            "files need it unchanged; rename it so that it does not start with =, +, - or @"
        )
    if _NOT_UTF8.search("".join(names)):
        name = next(filter(_NOT_UTF8.search, names))
        raise CatchError(f"{origin}: the {kind} '{brief(name)}' is not UTF-8 text; rename its file")


def as_tsv(frame: pd.DataFrame, header: bool = True) -> str:
    """Like `to_csv`, but several times as fast, as each distinct number is formatted once.

    Flags become `true` and `false`, and missing values become empty cells.
    """
    rows = zip(*(_texts(column) for _, column in frame.items()), strict=True) if len(frame) else ()
    return "\n".join([*map("\t".join, chain([as_cells(frame)] if header else [], rows)), ""])


def as_cells(texts: Iterable[str]) -> list[str]:
    """Kept as text, and quoted where that is needed."""

    def special(text: str) -> bool:
        return '"' in text or "\t" in text or "\n" in text or "\r" in text

    cells = list(texts)
    cells = list(map(as_text, cells)) if formulas_in(cells) else cells
    if not special("".join(cells)):
        return cells
    return ['"' + cell.replace('"', '""') + '"' if special(cell) else cell for cell in cells]


def _texts(column: pd.Series) -> list[str]:
    if not pd.api.types.is_numeric_dtype(column):
        return as_cells(column.to_numpy(object, na_value="").tolist())
    codes, distinct = pd.factorize(column)
    texts = [str(value).lower() for value in distinct.tolist()]
    return np.array([*texts, ""], object)[codes].tolist()
