"""Inputs that can be read twice: files, pipes, members of archives and text in memory.

Records are never held in memory. Writers read the source again and copy what is kept.
"""

import io
import lzma
import os
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pandas as pd
from xopen import xopen

from catch_ml.core.errors import CatchError

type Location = str | os.PathLike[str]

BLOCK = 1 << 19  # characters read at a time
MAX_RECORD = 1_000_000  # characters, gaps included; SILVA's alignment has 50,000 columns
MAX_UNPACKED = 2_000_000_000  # bytes of a file that must be held whole
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


@dataclass(frozen=True)
class Source:
    """`name` is for messages. The bytes are `content`, or else the file `path` or its zip `member`."""

    name: str
    path: Path | None = None
    member: str | None = None
    content: bytes = b""
    stamp: tuple[int, int] | None = None

    @classmethod
    def at(cls, location: Location | Source | pd.DataFrame) -> Source:
        """The file at `location`; `-` is standard input. A frame becomes the text of a table."""
        if isinstance(location, Source):
            return location
        if isinstance(location, pd.DataFrame):
            return cls("DataFrame", content=location.to_csv(sep="\t").encode())
        if not isinstance(location, str | os.PathLike):
            raise CatchError(f"a {type(location).__name__} cannot be read here; give a path or a DataFrame")
        name, path = os.fspath(location), Path(location)
        if name == "-":
            return cls._spooled("stdin", sys.stdin.buffer)
        with reading(name):
            if path.is_dir():
                raise CatchError(f"{name}: this is a folder; name a file")
            if path.is_file():
                return cls(name, path.absolute(), stamp=_stamp(path))
            with path.open("rb") as pipe:
                return cls._spooled(name, pipe)

    @classmethod
    def _spooled(cls, name: str, pipe: IO[bytes]) -> Source:
        descriptor, spool = tempfile.mkstemp(prefix="catch-ml-")
        path = Path(spool)
        weakref.finalize(source := cls(name, path), path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return source

    @property
    def plain_name(self) -> Path:
        """The file's name without folders and without a compression suffix."""
        name = Path(Path(self.name).name)
        return Path(name.stem) if name.suffix.lower() in COMPRESSIONS else name

    @property
    def stored_size(self) -> int:
        """Bytes before unpacking. A member of an archive counts as the whole of it."""
        return self.path.stat().st_size if self.path else len(self.content)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed according to their content. Do nothing but read inside the block."""
        with self.open_with_file() as (stream, _):
            yield stream

    @contextmanager
    def open_with_file(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The same, and the file that they are unpacked from, whose position shows how far that has come."""
        with reading(self.name), ExitStack() as stack:
            stream: IO[bytes] = io.BytesIO(self.content)
            if self.path:
                if self.stamp and self.stamp != _stamp(self.path):
                    raise CatchError(f"{self.name}: the file changed while it was in use; run again")
                # A stream without a name keeps xopen from trusting the suffix.
                stream = stack.enter_context(os.fdopen(os.open(self.path, os.O_RDONLY), "rb"))
            file = stream
            if self.member:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
            yield stack.enter_context(xopen(stream, "rb", threads=0)), file

    def first_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read(1 << 16)

    def read_bytes(self) -> bytes:
        """Everything, for formats that cannot be streamed. It is measured before it is held."""
        with self.open() as stream:
            size = 0
            while block := stream.read(BLOCK):
                check_unpacked_size(self, size := size + len(block))
        with self.open() as stream:
            return stream.read()

    def blocks(self, boundary: str, longest: int, too_long: str) -> Iterator[str]:
        """The text in large blocks, cut at `boundary`, whose leading line end is dropped.

        Line ends of every kind become `\\n`. When a stretch without a boundary passes `longest`
        characters, reading stops with `too_long`, in which `{start}` stands for its first word.
        """
        with self.open() as stream, io.TextIOWrapper(stream, "utf-8-sig") as text:
            pending: list[str] = []
            while block := text.read(BLOCK):
                if block.endswith("\n"):
                    block += text.read(len(boundary) - 1)
                if (cut := block.rfind(boundary)) >= 0:
                    yield "".join([*pending, block[:cut]])
                    pending, block = [], block[cut + 1 :]
                pending.append(block)
                if sum(map(len, pending)) > longest:
                    start = "".join(pending[:2])[:60].lstrip(">@").partition("\n")[0]
                    raise CatchError(f"{self.name}: {too_long.format(start=start)}")
            if rest := "".join(pending):
                yield rest


def only_path(reads: object) -> Path | None:
    """The path, if the whole input is one path."""
    first = reads[0] if isinstance(reads, list | tuple) and len(reads) == 1 else reads
    return Path(first) if isinstance(first, str | os.PathLike) else None


def check_permission(path: Path) -> None:
    """For a path that seems to be missing: pathlib says that too of one in a folder that is closed to us."""
    try:
        path.stat()
    except PermissionError as error:
        raise CatchError(f"{path}: permission denied; check who may open the folders above it") from error
    except OSError, ValueError:
        pass


def check_unpacked_size(source: Source, size: int) -> None:
    if size > MAX_UNPACKED:
        raise CatchError(
            f"{source.name}: unpacks to more than the limit of {MAX_UNPACKED / 1e9:.0f} GB; "
            "export it as FASTA or as a text table"
        )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise CatchError(f"{name}: this is not UTF-8 text; save it again as UTF-8") from error
    except EOFError as error:
        raise CatchError(f"{name}: the file is truncated; download or copy it again") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise CatchError(f"{name}: {error.strerror.lower()}; check the path") from error
        # xopen picks among decompressors, and those outside the standard library have their own errors.
        damage = OSError | zlib.error | lzma.LZMAError | zipfile.BadZipFile
        if isinstance(error, damage) or type(error).__name__ in ("IsalError", "ZstdError", "error"):
            raise CatchError(f"{name}: the file is damaged or truncated ({error}); copy it again") from error
        raise
