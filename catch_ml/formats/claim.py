"""A job's hold on its output folder, and every reason to refuse one."""

import os
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from catch_ml.core.errors import CatchError, CatchWarning, listed
from catch_ml.formats.manifest import Manifest, known_by_content
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.swap import settle

UNFINISHED = ".catch-ml-unfinished-"
_LOCK = ".catch-ml.lock"
_FILE_SUFFIXES = (".fasta", ".fa", ".fna", ".fastq", ".fq", ".tsv", ".csv", ".biom", ".qza", ".gz")


class Claim:
    """`earlier` lists the results that were in `folder` when the job took it."""

    def __init__(self, folder: Path, command: str) -> None:
        self.folder = folder
        self.earlier = Manifest.read(folder) or Manifest(command, {})
        self._said: set[str] = set()
        if self.earlier.command != command and self._listed():
            raise CatchError(
                f"{folder}: holds the results of catch-ml {self.earlier.command}; choose another folder"
            )

    def expect(
        self,
        names: Iterable[str],
        inputs: Iterable[Location | Source] = (),
        references: Iterable[Location] = (),
    ) -> list[str]:
        """Refuse to write `names` at the cost of an input or a user's file. Call it before long work.

        `inputs` make the study what it is, and `references` are other files that were read.
        Returns the earlier results that will go.
        """
        folder, inputs = self.folder, list(inputs)
        paths = filter(None, (each.path if isinstance(each, Source) else each for each in inputs))
        with writing(folder):
            ours = self._listed()
            taken = {(folder / name).resolve() for name in ours}
            if lost := next((path for path in [*paths, *references] if Path(path).resolve() in taken), None):
                raise CatchError(f"{lost}: this input would be overwritten; write the results elsewhere")
            intact = [name for name in ours if self.earlier.is_intact(folder, name)]
            edited = set(ours) - set(intact)
            for name in sorted(set(names) - set(intact)):
                self._refuse_if_taken(name, name in edited)
            # Changing a file takes only the permission of its folder, but its own shows what the user wants.
            subfolders = {(folder / name).parent for name in intact}
            closed = [path for path in subfolders if not os.access(path, os.W_OK)]
            closed += (folder / name for name in intact if not (folder / name).stat().st_mode & 0o222)
            if closed:
                raise CatchError(
                    f"{min(closed)}: is write-protected; allow writing, or choose another folder"
                )
            before = self.earlier.inputs
            if intact and before and (now := known_by_content(inputs)) and before.keys() != now.keys():
                self.tell_of_replacing()
        return intact

    def tell_of_edits(self, going: list[str]) -> None:
        if edited := sorted(set(self._listed()) - set(going)):
            self._warn(
                f"{self.folder}: kept, as edited, but no part of the new results: {listed(edited, 3)}."
            )

    def tell_of_replacing(self) -> None:
        names = listed(sorted(self.earlier.inputs.values()), 2)
        what = f"the results of other input ({names})" if names else "earlier results"
        self._warn(f"{self.folder} holds {what}; this job replaces them.")

    def _listed(self) -> list[str]:
        """A manifest can be edited too, and must not lead out of its folder."""
        inside, paths = self.folder.resolve(), ((name, self.folder / name) for name in self.earlier.files)
        return [name for name, path in paths if path.is_file() and path.resolve().is_relative_to(inside)]

    def _refuse_if_taken(self, name: str, edited: bool) -> None:
        subfolders = (self.folder / parent for parent in Path(name).parents[:-1])
        no_folders = (path for path in subfolders if path.is_symlink() or path.is_file())
        if os.path.lexists(path := next(no_folders, self.folder / name)):
            why = "was changed after catch-ml wrote it" if edited else "exists, and catch-ml did not write it"
            raise CatchError(f"{path}: {why}; move it, or choose another folder")

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warnings.warn(message, CatchWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))


_held: ContextVar[Claim | None] = ContextVar("claim", default=None)


@contextmanager
def claim_folder(location: Location, command: str) -> Iterator[Claim]:
    """Keep other jobs out of a folder. A folder made for the purpose goes again if it stays empty."""
    folder = Path(location)
    if (outer := _held.get()) and outer.folder == folder:
        yield outer
        return
    with ExitStack() as cleanup:
        with writing(folder):
            for missing in reversed(_missing_folders(folder, command)):
                missing.mkdir(exist_ok=True)
                cleanup.callback(_remove_if_empty, missing)
            cleanup.enter_context(_locked(folder))
            settle(folder)
            remove_unfinished(folder)
            claim = Claim(folder, command)
        with _held.set(claim):
            yield claim


def expect_results(
    folder: Location,
    command: str,
    names: Iterable[str],
    inputs: Iterable[Location | Source] = (),
    references: Iterable[Location] = (),
) -> None:
    """`Claim.expect`, for a job that has read its input and so knows what it will write."""
    with claim_folder(folder, command) as claim:
        claim.expect(names, inputs, references)


def remove_unfinished(folder: Path) -> None:
    """What killed jobs left in a folder that this one holds."""
    for path in folder.glob(f"{UNFINISHED}*"):
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except UnicodeEncodeError as error:
        raise CatchError(
            f"{target}: this locale cannot spell the names of the files; set PYTHONUTF8=1"
        ) from error
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise CatchError(f"{target}: cannot write the results: {reason}; choose another place") from error


def _missing_folders(folder: Path, command: str) -> list[Path]:
    """Those that must be made, innermost first."""
    if str(folder) == "-":
        raise CatchError(f"catch-ml {command} writes several files, so it cannot print them; name a folder")
    upwards = [folder, *folder.absolute().parents]
    missing = list(takewhile(lambda path: not path.exists(), upwards))
    nearest = upwards[len(missing)]
    if not nearest.is_dir():
        raise CatchError(f"{nearest}: this is a file; name a folder for the results")
    if missing and folder.suffix.lower() in _FILE_SUFFIXES:
        raise CatchError(f"{folder}: is named like a file, but the results are several; name a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise CatchError(f"{nearest}: no permission to write here; choose another folder")
    return missing


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system lifts the lock of a job that dies. The file that stays must not keep other users out."""
    try:
        held = FileLock(folder / _LOCK, mode=0o666).acquire(blocking=False)
    except Timeout as error:
        raise CatchError(
            f"{folder}: another catch-ml job is using this folder; wait for it, or choose another folder"
        ) from error
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                (folder / _LOCK).unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
