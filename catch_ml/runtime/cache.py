"""What a job keeps on disk for the next. Whatever goes wrong with an entry, it is only made again."""

import atexit
import os
import pickle
import re
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_128

from catch_ml.core.arrays import Bytes

_UNUSED_SECONDS = 30 * 24 * 3600  # a version that rests for longer loses only a minute
_OWN_FOLDER = re.compile("[0-9a-f]{16}")
_WORD = 16  # bytes of the checksum and of a part's size; parts start at multiples, so arrays stay aligned


def recall(module: str, name: str) -> Any:
    """What this very version of a module has kept under a name, or None unless that is whole."""
    with suppress(OSError):
        path = _folder(module) / name
        content = np.fromfile(path, np.uint8)
        checksum = xxh3_128(name.encode())
        checksum.update(content[:-_WORD].data)
        if checksum.digest() == content[-_WORD:].tobytes():
            with suppress(OSError):  # a cache that is read-only still serves
                os.utime(path.parent)
                os.utime(path)
            head, *arrays = _parts(content[:-_WORD])
            return pickle.loads(head.data, buffers=arrays)
    return None


def keep(module: str, name: str, value: object, most: int | None = None) -> None:
    """Save an entry if that is possible. Of the module's entries, the `most` that were used last stay."""
    arrays: list[pickle.PickleBuffer] = []  # apart from the pickle, so that they are never copied
    head = pickle.dumps(value, 5, buffer_callback=arrays.append)
    with suppress(OSError):
        folder = _folder(module)
        folder.mkdir(parents=True, exist_ok=True)
        if most:
            others = sorted(set(folder.iterdir()) - {folder / name}, key=os.path.getmtime, reverse=True)
            for other in others[most - 1 :]:
                other.unlink(missing_ok=True)
        unfinished = folder / f"{uuid.uuid4().hex}.tmp"
        try:
            _write(unfinished, name, [memoryview(head), *(array.raw() for array in arrays)])
            unfinished.replace(folder / name)
        finally:
            unfinished.unlink(missing_ok=True)


def _write(path: Path, name: str, parts: list[memoryview]) -> None:
    checksum = xxh3_128(name.encode())
    with path.open("wb") as stream:
        for part in parts:
            for piece in (len(part).to_bytes(_WORD), part, bytes(-len(part) % _WORD)):
                checksum.update(piece)
                stream.write(piece)
        stream.write(checksum.digest())


def _parts(content: Bytes) -> Iterator[Bytes]:
    while len(content):
        size = int.from_bytes(content[:_WORD].tobytes())
        yield content[_WORD : _WORD + size]
        content = content[_WORD + size + -size % _WORD :]


def _folder(module: str) -> Path:
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = Path(os.path.expanduser(home), "catch-ml")  # noqa: PTH111 (pathlib raises if there is no home)
    if root.parts[0] == "~":
        raise FileNotFoundError(home)
    _prune_at_exit(root)
    return root / _source_digest(module)


@cache
def _source_digest(module: str) -> str:
    """Hash a module with all that it imports from us: Numba misses changes to callees in other files."""
    source = Path(str(sys.modules[module].__file__)).read_text("utf-8")
    imported = re.findall(r"^from (catch_ml\.[\w.]+) import", source, re.MULTILINE)
    versions = numba.__version__, np.__version__, os.environ.get("NUMBA_BOUNDSCHECK", "")
    return xxh3_64_hexdigest("".join([*versions, source, *map(_source_digest, imported)]).encode())


@cache
def _prune_at_exit(root: Path) -> None:
    """No sooner, or a job after a long rest would remove what it is about to use."""
    atexit.register(prune, root)


def prune(root: Path) -> None:
    """Remove the folders that no version has used for long. One in use costs a single `stat`."""
    long_ago = time.time() - _UNUSED_SECONDS
    with suppress(OSError):
        for folder in root.iterdir():
            with suppress(OSError):
                if _OWN_FOLDER.fullmatch(folder.name) and folder.lstat().st_mtime < long_ago:
                    # A job that may not mark the folder, or does not, leaves the time when it read a file.
                    files = (path.stat() for path in folder.rglob("*") if path.is_file())
                    if all(max(file.st_atime, file.st_mtime) < long_ago for file in files):
                        shutil.rmtree(folder)
