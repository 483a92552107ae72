"""The one FASTQ parser: a batch of records is a block of the file's bytes and the places of their lines.

Biopython reads whatever is not laid out in four lines. It takes several times as long over raw reads, as it
makes strings of every record.
"""

import io
from collections.abc import Generator, Iterator
from functools import partial
from itertools import batched, chain, dropwhile, islice
from typing import IO, NamedTuple, cast

import numpy as np

from catch_ml.core.arrays import Bytes, Longs
from catch_ml.core.errors import CatchError, brief
from catch_ml.core.letters import PAST_MAX_LENGTH
from catch_ml.formats.sources import MAX_RECORD, Source

FASTQ_BLOCK = 1 << 21  # bytes: thousands of reads, so that the work for each batch is small beside theirs
HEADER, LETTERS, QUALITIES, LENGTH = range(4)

_NEWLINE, _RETURN, _BLANK, _AT, _PLUS = b"\n\r @+"


class Batch(NamedTuple):
    """`places` has, by record, where its header, letters and qualities start in `text`, and its length."""

    text: Bytes
    places: Longs

    @property
    def records(self) -> int:
        return len(self.places)

    def part(self, rows: slice) -> Batch:
        return Batch(self.text, np.ascontiguousarray(self.places[rows]))

    def header(self, row: int) -> str:
        start, stop = self.places[row, [HEADER, LETTERS]]
        return self.text[start:stop].tobytes().decode(errors="replace").strip()

    def headers(self) -> list[str]:
        text, spans = self.text.data, self.places[:, [HEADER, LETTERS]].tolist()
        return [str(text[start:stop], "utf-8", "replace").strip() for start, stop in spans]

    def letters(self) -> list[str]:
        """In upper case."""
        text, spans = self.text.data, self.places[:, [LETTERS, LENGTH]].tolist()
        return [bytes(text[start : start + length]).upper().decode("latin-1") for start, length in spans]


def fastq_batches(source: Source, block: int = FASTQ_BLOCK) -> Generator[Batch]:
    """The records of a file, about `block` bytes at a time. No batch is empty."""
    done, rest = 0, b""
    with source.open() as stream:
        # The last line may lack its end.
        for fresh in chain(iter(partial(stream.read, block), b""), [b"\n"]):
            text = bytearray().join([rest, fresh])
            batch, regular = _indexed(text)
            done, rest = done + batch.records, bytes(text[len(batch.text) :])
            if batch.records:
                yield batch
            if not regular or len(rest) > MAX_RECORD:
                break
        else:
            if not rest.strip():
                return
    for records in batched(_irregular_records(source, done), block // 2048 + 1, strict=False):
        lines = "".join(f"@{header}\n{letters}\n+\n{scores}\n" for header, letters, scores in records)
        batch, regular = _indexed(bytearray(lines, "utf-8"))
        if not regular:
            raise CatchError(
                f"{source.name}: record {brief(records[batch.records][0])} has no proper quality for each "
                "base; the file is damaged, so make it again"
            )
        yield batch


def _indexed(block: bytearray) -> tuple[Batch, bool]:
    """The leading four-line records, and whether only a partial one follows."""
    text = np.frombuffer(block, np.uint8)
    line_ends = np.flatnonzero(text == _NEWLINE)
    header, letters, plus, qualities = line_ends[: len(line_ends) // 4 * 4].reshape(-1, 4).T
    starts = np.append(0, qualities + 1)
    lengths = letters - header - 1 - (text[letters - 1] == _RETURN)
    regular = (text[starts[:-1]] == _AT) & (text[letters + 1] == _PLUS) & (text[header + lengths] != _BLANK)
    regular &= lengths == qualities - plus - 1 - (text[qualities - 1] == _RETURN)
    count = int(np.append(regular, False).argmin())
    places = np.column_stack([starts[:-1] + 1, header + 1, plus + 1, lengths])[:count]
    return Batch(text[: starts[count]], places), count == len(regular)


class _Lines(io.TextIOBase):
    """A file's lines for Biopython. `record` has those of the one being read, and is held to the limit."""

    def __init__(self, source: Source, skipped: int) -> None:
        blocks = source.blocks("\n", MAX_RECORD, f"the line {{start}}... {PAST_MAX_LENGTH}")
        lines = chain.from_iterable(io.StringIO(f"{block}\n") for block in blocks)
        self.lines = dropwhile(str.isspace, islice(lines, skipped, None))
        self.name, self.record, self.size, self.scored = source.name, list[str](), 0, False

    def read(self, size: int | None = -1) -> str:
        return ""  # only asked to see that this is text

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        self.record.append(line := next(self.lines, ""))
        self.size += len(line)
        if self.size > 2 * MAX_RECORD:
            raise CatchError(f"{self.name}: record {brief(self.record[0])} {PAST_MAX_LENGTH}")
        if line.startswith("+") and not self.scored:  # Biopython would want the header repeated exactly
            self.scored, line = True, "+\n"
        return line


def _irregular_records(source: Source, done: int) -> Iterator[tuple[str, str, str]]:
    """After `done` regular ones: wrapped lines, blank lines, trailing blanks or a byte-order mark."""
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    lines = _Lines(source, 4 * done)
    try:
        for record in FastqGeneralIterator(cast(IO[str], lines)):
            lines.record, lines.size, lines.scored = lines.record[-1:], 0, False  # the next header is read
            yield record
    except CatchError:
        raise
    except ValueError as error:
        raise CatchError(
            f"{source.name}: the file is truncated in record {brief(lines.record[0])} or damaged there "
            f"({brief(str(error), 120)}); it needs one quality for each base, so copy or make it again"
        ) from error
