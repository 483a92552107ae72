"""How much a table or a sheet may hold. Each limit is checked before the memory is spent."""

from typing import NamedTuple

from catch_ml.core.errors import CatchError
from catch_ml.formats.sources import MAX_UNPACKED, Source

MAX_LINE = 400_000_000  # characters: the header of a DADA2 table holds every sequence
MAX_COLUMNS = 2_000_000  # mothur's shared file has one for each OTU
MAX_WRITTEN_CELLS = 10_000_000_000  # 20 GB of text: 400,000 features in 25,000 samples


class Limit(NamedTuple):
    """`most` is for any file, and `per_megabyte` for each megabyte that it takes on disk, or for less.

    Real data never pack so tightly. Repeats do, and would let a tiny file fill the memory.
    """

    what: str
    most: int
    per_megabyte: int

    def check(self, source: Source, amount: int, remedy: str = "unpack it") -> None:
        if amount > self.most:
            raise CatchError(
                f"{source.name}: has more than the limit of {self.most:,} {self.what}; "
                "split the study, or leave out rare sequences"
            )
        if amount > self.per_megabyte and amount > self.per_megabyte * source.stored_size / 1e6:
            raise CatchError(
                f"{source.name}: has more than the limit of {self.per_megabyte:,} {self.what} for each "
                f"megabyte of the file; if it is not damaged, {remedy}"
            )


ROWS = Limit("rows", 50_000_000, 2_000_000)  # labels and mothur's groups have one for each read
NAMED_READS = ROWS._replace(what="reads")  # in mothur's names file
IDS = ROWS._replace(what="ids")  # in BIOM
COUNTS = Limit("cells with counts", 100_000_000, 10_000_000)  # 100,000 samples with 1,000 features each
CHARACTERS = Limit("characters of text", 2_000_000_000, 200_000_000)  # a million full-length genes
BYTES = Limit("bytes", 25_000_000_000, 500_000_000)  # mostly zeros, which take time but no memory
SHEET_CELLS = Limit("cells", 200_000_000, 10_000_000)  # of a sheet that is held whole
BIOM_BYTES = Limit("bytes", MAX_UNPACKED, 200_000_000)
JSON_VALUES = Limit("JSON values", 100_000_000, 10_000_000)  # four for each count, and 40 bytes each
WORKBOOK_BYTES = Limit("bytes", 2_000_000_000, 100_000_000)
WORKBOOK_CELLS = Limit("filled or empty cells", 30_000_000, 3_000_000)  # 100 bytes each
