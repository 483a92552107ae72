"""The lines of a table or a sheet, in any encoding that Excel writes, or from a workbook."""

import io
from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice
from math import inf

import numpy as np

from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.sources import BLOCK, Source
from catch_ml.formats.table_limits import BYTES, CHARACTERS, COUNTS, MAX_LINE, ROWS
from catch_ml.formats.workbooks import is_workbook, worksheet_as_tsv

# Excel's "CSV UTF-8", "Unicode Text" and "CSV", each with the codec that drops its byte-order mark.
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
_OTHER_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .ods and .xlsb; .xls and any with a password
# What is left of a cell after this starts with a 1 if the cell is a number other than 0.
_SKELETON = bytes.maketrans(b',; "23456789', b"\t\t\t\t11111111"), b"\x000.+-"


class Lines:
    """The lines that are not blank, with their numbers. They are read afresh for each loop, never held."""

    def __init__(self, source: Source) -> None:
        self.source, self.is_workbook = source, is_workbook(source)
        if source.first_bytes().startswith(_OTHER_WORKBOOKS) and not self.is_workbook:
            raise CatchError(
                f"{source.name}: this is a zip file, or a workbook that is locked, damaged or not .xlsx; "
                "save the sheet as CSV or .xlsx"
            )
        self._text = Source(source.name, content=worksheet_as_tsv(source)) if self.is_workbook else source
        self.count, beyond_ascii = _survey(self._text)
        self._encoding = _encoding_of(beyond_ascii, source) if beyond_ascii else "ascii"

    def spelling_notices(self, names: Iterable[str]) -> list[str]:
        """Other code pages look the same as this one, so only the user can tell if `names` came out right."""
        doubtful = filterfalse(str.isascii, names if self._encoding == "cp1252" else ())
        return [
            f"{self.source.name} is not Unicode, so it was read as Windows-1252; if '{brief(name)}' is "
            "misspelt, save it as CSV UTF-8."
            for name in islice(doubtful, 1)
        ]

    def __iter__(self) -> Iterator[tuple[int, str]]:
        name, first = self.source.name, 1
        with self._text.open() as stream, io.TextIOWrapper(stream, self._encoding) as text:
            while block := text.read(BLOCK):
                lines = block.split("\n")
                lines[-1] += text.readline(MAX_LINE + 1).removesuffix("\n")
                if len(lines[-1]) > MAX_LINE:
                    raise CatchError(
                        f"{name}: line {first + len(lines) - 1} is longer than the limit of {MAX_LINE:,} "
                        "characters; put the sequences in rows"
                    )
                if "\0" in block or "\0" in lines[-1]:
                    raise CatchError(f"{name}: this is no text (it holds NUL); save it as UTF-8 CSV")
                yield from (each for each in enumerate(lines, first) if each[1] and not each[1].isspace())
                first += len(lines)


def _survey(source: Source) -> tuple[int, bytes]:
    """Check the limits in one quick pass. Gives the number of lines, and the first stretch beyond ASCII."""
    size = feeds = returns = counts = letters = 0
    beyond_ascii = b""
    with source.open() as stream:
        while block := stream.read(BLOCK):
            if not beyond_ascii and not block.isascii():
                # It must end with a whole character, and before an even, ASCII byte one always ends.
                rest = stream.read(BLOCK)
                beyond_ascii = block + next((rest[:n] for n in range(0, len(rest), 2) if rest[n] < 128), rest)
                block += rest
            codes = np.frombuffer(block.translate(*_SKELETON), np.uint8)
            separators = codes == ord("\t")
            BYTES.check(source, size := size + len(block))
            feeds += int(np.count_nonzero(codes == ord("\n")))
            returns += int(np.count_nonzero(codes == ord("\r")))
            ROWS.check(source, max(feeds, returns))
            counts += int(np.count_nonzero(separators[:-1] & (codes[1:] == ord("1"))))
            COUNTS.check(source, counts)
            letters += len(codes) - int(np.count_nonzero(separators))
            CHARACTERS.check(source, letters)
    return max(feeds, returns), beyond_ascii


def _encoding_of(stretch: bytes, source: Source) -> str:
    from charset_normalizer import from_bytes

    # The library ranks by how much like prose the text looks, which misjudges names. So we go by order.
    fitting = from_bytes(stretch, cp_isolation=list(_ENCODINGS), threshold=inf, preemptive_behaviour=False)
    for name, codec in _ENCODINGS.items():
        if any(name in match.could_be_from_charset for match in fitting):
            return codec
    raise CatchError(f"{source.name}: this is no text in a known encoding; save it as UTF-8 CSV")
