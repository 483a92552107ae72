"""Stop unpacking sequences that are compressed better than reads can be, before they fill the memory."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, cast

import numpy as np

from catch_ml.core.errors import CatchError
from catch_ml.formats.sources import Source

# For each compressed byte. With xz, even error-free reads of eight species stay under 100 bytes and one line.
MAX_BYTES_PER_BYTE, MAX_LINES_PER_BYTE = 500, 10
FREE_BYTES, FREE_LINES = 100_000_000, 4_000_000  # so few are read in seconds, and held in under a gigabyte

_LAST_LINE_END = ord("\r")  # below it are only the line feed and the tab, in text
_FIRST_GAP = np.uint8(ord("-"))  # "." follows it
_GAPS_PER_BYTE = 10  # bzip2 packs reads in SILVA's 50,000 columns 3,000-fold, and their gaps are not held


def check_unpacking(name: str, packed: int, size: int, lines: int = 0) -> None:
    for unit, count, free, most in (
        ("bytes", size, FREE_BYTES, MAX_BYTES_PER_BYTE),
        ("lines", lines, FREE_LINES, MAX_LINES_PER_BYTE),
    ):
        if count > max(free, most * packed):
            raise CatchError(
                f"{name}: unpacks to more than the limit of {most} {unit} for each of its bytes, "
                "which reads do not; if the file is sound, decompress it first"
            )


class _Meter(io.BufferedIOBase):
    """Compares as it goes, so that a long file is stopped as soon as a short one."""

    def __init__(self, name: str, stream: IO[bytes], file: IO[bytes]) -> None:
        self.name, self.stream, self.file = name, stream, file
        self.bytes = self.lines = self.packed = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        block = self.stream.read(-1 if size is None else size)
        self.packed = self.file.tell()
        codes = np.frombuffer(block, np.uint8)
        gaps = int(np.count_nonzero(codes - _FIRST_GAP < 2))
        self.lines += int(np.count_nonzero(codes <= _LAST_LINE_END))
        self.add(len(block) - gaps + gaps // _GAPS_PER_BYTE)
        return block

    def add(self, size: int) -> None:
        self.bytes += size
        check_unpacking(self.name, self.packed, self.bytes, self.lines)

    read1 = read


@dataclass(frozen=True)
class Metered(Source):
    """The bytes of `original`, held to the limits."""

    original: Source = field(kw_only=True)
    _meters: list[_Meter] = field(default_factory=list, kw_only=True)

    @classmethod
    def of(cls, source: Source) -> Metered:
        return cls(source.name, source.path, source.member, source.content, original=source)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.original.open_with_file() as streams:
            self._meters.append(meter := _Meter(self.name, *streams))
            yield cast(IO[bytes], meter)

    def add(self, headers: list[str]) -> None:
        """Headers are held with all their dots and dashes, which were taken for gaps."""
        self._meters[-1].add(sum(map(len, headers)))

    @property
    def share_read(self) -> float:
        """How far the latest reading has come."""
        return self._meters[-1].packed / self.stored_size
