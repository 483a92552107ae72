"""The hidden list of a folder's results, which tells them from a user's files and from a user's edits."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import xxhash

from catch_ml.formats.sources import Location, Source

MANIFEST = ".catch-ml.json"
SUMMARY = "summary.json"
_COPYING = 2  # seconds by which a copy of a folder may put its files after their manifest


@dataclass(frozen=True)
class Manifest:
    """`files` has each result's size and `digests` its content, by name. `inputs` are names, by digest.

    The first release wrote neither digests nor inputs, so there the `time` of the manifest shows an edit.
    """

    command: str
    files: dict[str, int]
    digests: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    time: float = 0

    @classmethod
    def of_files(cls, folder: Path, command: str, inputs: dict[str, str]) -> Manifest:
        names = files_under(folder)
        sizes = {name: (folder / name).stat().st_size for name in names}
        return cls(command, sizes, {name: content_digest(folder / name) for name in names}, inputs)

    @classmethod
    def read(cls, folder: Path) -> Manifest | None:
        """`None` if it is missing or damaged, so that no file counts as ours."""
        try:
            entries = json.loads((folder / MANIFEST).read_bytes())
            files, digests, inputs = (dict(entries.get(part, {})) for part in ("files", "digests", "inputs"))
            return cls(entries["command"], files, digests, inputs, (folder / MANIFEST).stat().st_mtime)
        except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError:
            return None

    @property
    def content(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "time"}

    def within(self, subfolder: str) -> Manifest:
        def moved[Value](entries: dict[str, Value]) -> dict[str, Value]:
            parts = ((*name.partition("/"), value) for name, value in entries.items())
            return {rest: value for first, _, rest, value in parts if first == subfolder}

        return replace(self, files=moved(self.files), digests=moved(self.digests))

    def is_intact(self, folder: Path, name: str) -> bool:
        """Whether a file is listed, and still as it was written."""
        path = folder / name
        if not path.is_file() or path.stat().st_size != self.files.get(name):
            return False
        if name in self.digests:
            return self.digests[name] == content_digest(path)
        return path.stat().st_mtime <= self.time + _COPYING


def files_under(folder: Path) -> list[str]:
    paths = (root / name for root, _, names in folder.walk() for name in names)
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def known_by_content(inputs: Iterable[Location | Source]) -> dict[str, str]:
    """The names of some inputs, by their digests. There are none if one of them cannot be known again."""
    known = {}
    for each in inputs:
        source = each if isinstance(each, Source) else Source(str(each), Path(each))
        if source.path and source.path.is_file():
            known[input_digest(source.path)] = Path(source.name).name
        elif source.content:
            known[xxhash.xxh3_128_hexdigest(source.content)] = source.name
        else:
            return {}
    return dict(sorted(known.items()))


def input_digest(path: Path) -> str:
    """Raw reads are large, so a file is read again only if the system says that it was touched."""
    status = path.stat()
    return _remembered(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _remembered(path: Path, *stamp: int) -> str:
    return content_digest(path)


def content_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
