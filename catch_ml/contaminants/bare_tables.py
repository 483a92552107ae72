"""Count tables that come without sequences, so that no FASTA file shows which way round they lie."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress

import pandas as pd

from catch_ml.contaminants.metadata import Metadata
from catch_ml.core.errors import CatchError, brief, listed
from catch_ml.formats import qiime2
from catch_ml.formats.delimited import Sheet, plain
from catch_ml.formats.folders import own_samples
from catch_ml.formats.headers import match_key
from catch_ml.formats.labels import named_samples
from catch_ml.formats.sequences import sequence_format
from catch_ml.formats.sources import Source, only_path
from catch_ml.formats.tables import Known, TextTable, open_table
from catch_ml.formats.tables.base import Table
from catch_ml.formats.tables.layout import find_layout, has_our_ids, is_shared_file
from catch_ml.formats.workbooks import is_workbook

_OTU_TABLE = re.compile(r"(otu|feature)id")
_TOTAL = re.compile(r"(grand|column)?(totals?|sum)(reads|counts?)?")


def read_bare_table(features: object, sheet: Metadata | None, blanks: Iterable[str]) -> Table | None:
    """The input, if it is a table without sequences. The names in `sheet` or `blanks` are its samples."""
    path = only_path(features)
    given = features if isinstance(features, pd.DataFrame) else path if path and path.is_file() else None
    if given is None:
        return None
    source = Source.at(given)
    kinds = qiime2.TABLES + qiime2.SEQUENCES
    if not is_workbook(source) and sequence_format(qiime2.unwrap(source, kinds)):
        return None
    if not isinstance(table := open_table(source), Table):
        if (known := _known_of(table, sheet, blanks)) is None:
            return None
        table = TextTable(table, known)
    if total := next((name for name in table.ids if _TOTAL.fullmatch(plain(name))), None):
        raise CatchError(f"{source.name}: '{brief(total)}' would count as a feature; remove the totals")
    return table


def _known_of(table: Sheet, sheet: Metadata | None, blanks: Iterable[str]) -> Known | None:
    """Where the samples are, and which names surely stand for one. None if the table has its sequences."""
    if is_shared_file(table):  # which has its samples once for each cutoff
        if len(labels := dict.fromkeys(row.cells[0] for row in table.rows())) > 1:
            raise CatchError(
                f"{table.source.name}: has OTUs at the labels {listed(labels)}; keep the rows of one"
            )
        return Known()
    # Ids that are numbers, as Greengenes' are, would otherwise pass for counts.
    has_ids = _OTU_TABLE.fullmatch(plain(table.names[0]))
    known = Known([match_key(row.cells[0]) for row in table.rows()] if has_ids else [])
    layout = find_layout(table, known)
    if layout.transposed or layout.sequence_column is not None:
        return None

    def described(names: list[str]) -> tuple[float, list[str]]:
        """How well the names fit those of the samples, and the ones that do."""
        names = list(dict.fromkeys(names))
        if sheet:
            found = set(sheet.matching(names)[1]) - {-1}
            return len(found) / max(len(names), 1), [names[number] for number in found]
        with suppress(CatchError):
            chosen = named_samples(blanks, names, table.source.name)
            return float(chosen.any()), list(compress(names, chosen))
        return 0, []

    across, in_header = described([name for n, name in enumerate(table.names) if n != layout.id_column])
    own = own_samples(table.source.path)
    if not (own and set(own) <= set(table.names)) and not (table.names[0] and has_our_ids(table)):
        down, in_rows = described([row.cells[layout.id_column].strip() for row in table.rows()])
        if down > across:
            return Known(samples=in_rows, samples_in_rows=True)
    return known._replace(samples=in_header)
