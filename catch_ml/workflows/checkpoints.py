"""The checkpoints that let a later run take up what the steps of `run` handed on."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Bytes
from catch_ml.core.errors import CatchError
from catch_ml.core.qualities import Qualities
from catch_ml.formats.claim import remove_unfinished
from catch_ml.formats.manifest import files_under, input_digest
from catch_ml.formats.output import output_file
from catch_ml.formats.sources import Source
from catch_ml.workflows.stages import Notes, Part, Stage

FOLDER = "checkpoints"
_SPARSE_PARTS = ("data", "indices", "indptr")


class Checkpoints:
    """A file for each step, which holds as long as all that led up to it stays the same.

    `reused` names the steps that were read back. The caller holds the `output` folder; without one,
    nothing is saved.
    """

    def __init__(self, output: Path | None) -> None:
        self.reused: list[str] = []
        self._folder = output and output / FOLDER
        self._history = hashlib.sha256()
        if self._folder:
            if self._folder.is_file():
                raise CatchError(
                    f"{self._folder}: this file is in the way; move it, or choose another folder"
                )
            self._history.update(_code_version())
            remove_unfinished(self._folder)

    def step(self, name: str, depends_on: object, work: Callable[[], Stage]) -> Stage:
        """`depends_on` is the step's settings. A `Path` or `Source` in them stands for its content."""
        if self._folder is None:
            return work()
        self._history.update(json.dumps([name, depends_on], default=_fingerprint, sort_keys=True).encode())
        path, key = self._folder / f"{name}.npz", self._history.hexdigest()
        if stage := _load(path, key):
            self.reused.append(name)
            return stage
        stage = work()
        with output_file(path) as staged:
            _save(staged, key, stage)
        return stage


def _fingerprint(setting: object) -> object:
    """Sizes and times would not do: files from one archive can agree in both."""
    if isinstance(setting, np.generic):
        return setting.item()
    if isinstance(setting, Source):
        return [setting.member, _fingerprint(setting.path)]
    if isinstance(setting, Path) and setting.is_file():
        return [setting.name, input_digest(setting)]
    if isinstance(setting, Path) and setting.is_dir():
        return {name: _fingerprint(setting / name) for name in files_under(setting)}
    return os.urandom(8).hex()  # an object in memory or a pipe cannot be known again


def _code_version() -> bytes:
    """Installations from two commits can have one version number."""
    package = Path(__file__).parents[1]
    files = sorted(
        path for path in package.rglob("*") if path.suffix in (".py", ".html", ".xz", ".tsv", ".fasta")
    )
    return " ".join([__version__, *map(input_digest, files)]).encode()


def _save(path: Path, key: str, stage: Stage) -> None:
    first = next(iter(stage.parts.values())).amplicons
    abundances = {name: part.amplicons.has_abundances for name, part in stage.parts.items()}
    about = [key, first.samples, abundances, vars(stage.notes)]
    arrays: dict[str, Any] = {"about": _encoded(json.dumps(about))}
    for number, own in enumerate(stage.parts.values()):
        for name, amplicons in ((f"{number}.kept", own.amplicons), (f"{number}.chimeras", own.chimeras)):
            if amplicons is not None:
                arrays[name] = _encoded("\n".join([*amplicons.sequences, ""]))
                arrays |= {f"{name}.{part}": getattr(amplicons.counts, part) for part in _SPARSE_PARTS}
        if own.qualities:
            arrays |= {f"{number}.{name}": array for name, array in vars(own.qualities).items()}
    np.savez(path, **arrays)


def _load(path: Path, key: str) -> Stage | None:
    """`None` if the file is missing, damaged or from other inputs."""

    def amplicons(name: str, has_abundances: bool) -> Amplicons:
        sequences = arrays[name].tobytes().decode().split("\n")[:-1]
        cells = tuple(arrays[f"{name}.{part}"] for part in _SPARSE_PARTS)
        counts = csr_array(cells, shape=(len(sequences), len(samples)))
        return Amplicons(sequences, counts, samples, np.arange(len(sequences)), has_abundances)

    def part(number: int, has_abundances: bool) -> Part:
        scores, starts, chimeras = (f"{number}.{name}" for name in ("scores", "starts", "chimeras"))
        return Part(
            amplicons(f"{number}.kept", has_abundances),
            Qualities(arrays[scores], arrays[starts]) if scores in arrays else None,
            amplicons(chimeras, has_abundances) if chimeras in arrays else None,
        )

    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            saved_key, samples, abundances, notes = json.loads(arrays["about"].tobytes())
            if saved_key != key:
                return None
            parts = {name: part(number, abundances[name]) for number, name in enumerate(abundances)}
            return Stage(parts, Notes(**notes))
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        return None


def _encoded(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8)
