"""Which way round a text table lies, and which of its columns name things."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from catch_ml.core.arrays import Longs
from catch_ml.formats.delimited import Row, Sheet, number_in, plain
from catch_ml.formats.headers import match_key
from catch_ml.formats.tables.base import is_sequence

# What a user puts before a name to say whether its numbers are reads.
SAMPLE, NOTE = "sample:", "note:"
# Names as `plain` gives them.
_ID_NAMES = re.compile(r"(otu|zotu|asv|feature|seq|sequence|sample)?(id|name)?|group|representativesequence")
_SHARED_HEADER = re.compile(r"label group num[a-z]+")
_OUR_ID = re.compile(r"(ASV|OTU)\d+")


class Known(NamedTuple):
    """What other inputs say about a table.

    `ids` are those of its sequence file, as `match_key` gives them. `sequences` and the headers' `sizes` are
    in the same order. `samples` are names that surely stand for samples, if the table has them.
    """

    ids: Sequence[str] = ()
    sequences: Sequence[str] = ()
    sizes: Longs | None = None
    samples: Collection[str] = ()
    samples_in_rows: bool = False


class Arrangement(NamedTuple):
    """`id_column` names the rows: features, or samples if the table is `transposed`."""

    id_column: int
    sequence_column: int | None
    feature_columns: list[int]
    transposed: bool


def is_shared_file(sheet: Sheet) -> bool:
    """mothur's third heading is numOtus, numASVs or the like."""
    return _SHARED_HEADER.fullmatch(" ".join(map(plain, sheet.names[:3]))) is not None


def has_our_ids(sheet: Sheet) -> bool:
    """Whether the first column is headed and filled as in the tables that we write."""
    return sheet.names[0] in ("#OTU ID", "") and all(_OUR_ID.fullmatch(row.cells[0]) for row in sheet.top)


def may_be_ours(sheet: Sheet) -> bool:
    """We write the ids in the order of their numbers. vsearch sorts the same ids as text."""
    if not has_our_ids(sheet) or not (sheet.names[0] or sheet.source.name == "DataFrame"):
        return False
    ids = [row.cells[0] for row in sheet.top]
    return ids == sorted(ids, key=lambda name: (len(name), name))


def find_layout(sheet: Sheet, known: Known) -> Arrangement:
    """Find the features by the ids of the sequence file, or else by their looking like sequences."""

    def is_id(cell: str) -> bool:
        return match_key(cell) in record_ids

    names, top, record_ids = sheet.names, sheet.top, frozenset(known.ids)
    if is_shared_file(sheet):
        return Arrangement(1, None, [column for column in range(3, len(names)) if names[column]], True)
    if known.samples_in_rows:
        return Arrangement(_name_column(sheet, top, [], None), None, [], True)
    in_header = [column for column, name in enumerate(names) if is_sequence(name) or is_id(name)]
    id_column, sequence_column = _best_column(top, is_id), _best_column(top, is_sequence)
    if id_column is None and top and has_our_ids(sheet) and (names[0] or not record_ids):
        id_column = 0
    if id_column is None:
        # Samples named after their barcodes look like sequences too, but short ones.
        in_rows = 0 if sequence_column is None else max(len(row.cells[sequence_column]) for row in top)
        transposed = any(len(names[column]) > 2 * in_rows for column in in_header)
    else:
        # Ids such as 1, 2, 3 also match counts and sample names, so they must fit in number as well.
        transposed = len(in_header) >= len(record_ids) > 0 and len(record_ids) != sum(1 for _ in sheet.rows())
    if transposed:
        return Arrangement(_name_column(sheet, top, in_header, None), None, in_header, True)
    if id_column in in_header or sequence_column in in_header:
        raise sheet.error(sheet.header.line, "holds data; add a header row that names the samples")
    if id_column is None:
        id_column = _name_column(sheet, top, [], sequence_column)
        if (
            top
            and sequence_column is None
            and not any(np.isnan(number_in(row.cells[id_column])) for row in top)
        ):
            raise sheet.error(
                sheet.header.line, "names no column that holds the sequences or their ids; add one"
            )
    return Arrangement(id_column, sequence_column, [], False)


def _best_column(top: list[Row], fits: Callable[[str], bool]) -> int | None:
    """The first column in which most of the cells fit, if there is one."""
    for column, cells in enumerate(islice(zip(*(row.cells for row in top), strict=True), 10_000)):
        if 2 * sum(map(fits, set(cells))) > len(cells):
            return column
    return None


def _name_column(sheet: Sheet, top: list[Row], features: list[int], sequence_column: int | None) -> int:
    """The column that names the rows, when no sequence file shows it."""
    names, taken = sheet.names, {*features, sequence_column}
    free = [column for column in range(len(names)) if column not in taken]
    distinct = [
        column for column in free if len({row.cells[column].strip() for row in top} - {""}) == len(top)
    ]
    named = [column for column in distinct if _ID_NAMES.fullmatch(plain(names[column]))]
    # R adds unnamed row numbers before a real id column.
    if named:
        return max(named, key=lambda column: names[column] != "")
    if not free and sequence_column is None:
        raise sheet.error(sheet.header.line, "has no column for the names of the samples; add one in front")
    if sequence_column is None:
        return free[0]
    first_is_words = 0 in distinct and all(np.isnan(number_in(row.cells[0])) for row in top)
    return 0 if first_is_words else sequence_column
