"""Outputs that appear whole or not at all: files are written in a hidden folder, and then swapped in."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from catch_ml.formats.claim import UNFINISHED, claim_folder, writing
from catch_ml.formats.manifest import MANIFEST, Manifest, known_by_content
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.swap import swap_in


@contextmanager
def output_folder(
    folder: Location,
    command: str,
    inputs: Iterable[Location | Source] = (),
    references: Iterable[Location] = (),
) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the earlier results of `command` in `folder` at the end.

    Nothing appears if the block fails. Other files in `folder` are left alone, and so are `inputs`,
    `references` and results that were edited: where that cannot be done, `CatchError` is raised.
    """
    folder, inputs = Path(folder), list(inputs)
    with claim_folder(folder, command) as claim, _staging(folder, folder) as staging:
        yield staging
        new, old = Manifest.of_files(staging, command, known_by_content(inputs)), claim.earlier
        write_json(staging / MANIFEST, new.content)
        going = claim.expect(new.files, inputs, references)
        if going and not (old.inputs and new.inputs) and old.digests != new.digests:
            claim.tell_of_replacing()  # an object in memory cannot be known again, but its results can
        claim.tell_of_edits(going)
        swap_in(folder, staging, going + [MANIFEST] * (folder / MANIFEST).is_file())


@contextmanager
def output_file(path: Location) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder; the file is moved to `path` at the end."""
    path = Path(path)
    with _staging(path.parent, path) as staging:
        yield staging / path.name
        (staging / path.name).replace(path)


def create(path: Path) -> IO[str]:
    """A new text file, compressed if its suffix says so. Paths in messages may not be UTF-8."""
    path.parent.mkdir(exist_ok=True)
    return xopen(
        path, "wt", compresslevel=1, threads=0, encoding="utf-8", errors="backslashreplace", newline="\n"
    )


def write_text(path: Path, *parts: str | Iterable[str]) -> None:
    with create(path) as stream:
        for part in parts:
            stream.writelines([part] if isinstance(part, str) else part)


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False), "\n")


@contextmanager
def _staging(parent: Path, target: Path) -> Iterator[Path]:
    staging = parent / f"{UNFINISHED}{os.urandom(6).hex()}"
    with writing(target):
        try:
            staging.mkdir(parents=True)
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
