"""Tables of read counts. Each can write itself back, in its own format, with fewer reads."""

import re

from catch_ml.core.errors import CatchError
from catch_ml.formats import qiime2
from catch_ml.formats.delimited import Sheet
from catch_ml.formats.sources import Source
from catch_ml.formats.tables.base import Table
from catch_ml.formats.tables.biom import Hdf5Biom, JsonBiom
from catch_ml.formats.tables.layout import Known
from catch_ml.formats.tables.memory import AmpliconTable
from catch_ml.formats.tables.mothur import CompressedCountTable, NamesAndGroups
from catch_ml.formats.tables.text import TextTable
from catch_ml.formats.workbooks import is_workbook

__all__ = ["AmpliconTable", "Known", "NamesAndGroups", "Table", "TextTable", "open_table", "read_table"]


def read_table(source: Source) -> Table:
    """Read a table in any format, going by its content."""
    opened = open_table(source)
    return opened if isinstance(opened, Table) else TextTable(opened, Known())


def open_table(source: Source) -> Table | Sheet:
    """A table whose format says what is what, or else the sheet for a `TextTable`."""
    if is_workbook(source):
        return Sheet(source)
    source = qiime2.unwrap(source, qiime2.TABLES)
    start = source.first_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"\x89HDF"):
        return Hdf5Biom(source)
    if start.startswith(b"{"):
        return JsonBiom(source)
    if start.startswith(b"#Compressed Format"):
        return CompressedCountTable(source)
    if re.match(rb"(RD[XA]\d\n)?X\n\0\0\0", start):
        raise CatchError(
            f"{source.name}: R's own format cannot be read; in R, load the table and run "
            'write.csv(seqtab, "seqtab.csv")'
        )
    if start.startswith((b">", b"@")):
        raise CatchError(f"{source.name}: holds sequences, not counts; give it as the input, not as --table")
    return Sheet(source)
