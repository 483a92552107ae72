"""The text of the tables that we write, in which a user's text never becomes a spreadsheet's formula."""

import re
from itertools import chain

import numpy as np
import pandas as pd

# A sign alone stays text, and a signed number is a number.
_FORMULA = re.compile(r"\s*+(?:[=@]|[-+](?!(?:(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?%?)?\s*\Z))")


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would compute this cell instead of showing it."""
    return _FORMULA.match(cell) is not None


def as_text(cell: str) -> str:
    """The cell with an apostrophe in front, if it needs one to stay text."""
    return f"'{cell}" if is_formula(cell) else cell


def as_tsv(frame: pd.DataFrame, header: bool = True) -> str:
    """Like `to_csv`, but several times as fast, as each distinct number is formatted once.

    Flags become `true` and `false`, and missing values become empty cells.
    """
    rows = zip(*(_texts(column) for _, column in frame.items()), strict=True) if len(frame) else ()
    return "\n".join([*map("\t".join, chain([_quoted(list(frame))] if header else [], rows)), ""])


def _texts(column: pd.Series) -> list[str]:
    if not pd.api.types.is_numeric_dtype(column):
        return _quoted(column.to_numpy(object, na_value="").tolist())
    codes, distinct = pd.factorize(column)
    texts = [str(value).lower() for value in distinct.tolist()]
    return np.array([*texts, ""], object)[codes].tolist()


def _quoted(cells: list[str]) -> list[str]:
    def special(text: str) -> bool:
        return '"' in text or "\t" in text or "\n" in text

    if not special("".join(cells)):
        return cells
    return ['"' + cell.replace('"', '""') + '"' if special(cell) else cell for cell in cells]
