"""Exchange one set of files for another so that, whenever the process dies, a folder holds just one of them.

The folder itself cannot be renamed: it may be a mount point or a shell's working folder, and hold a user's
files. So each name first becomes a symbolic link that leads through one further link, `current`, to the old
file. Pointing that link at the new files changes them all at once. Then each name becomes a file again.

Without links, the old files move out and then the new ones in. Whichever set is whole can be put in place.
"""

import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from catch_ml.formats.manifest import SUMMARY, files_under

_SWAP = ".catch-ml-swap"


def swap_in(folder: Path, staging: Path, earlier: Collection[str]) -> None:
    """Put the files of `staging`, which lies in `folder`, in place of the `earlier` ones."""
    swap, names = folder / _SWAP, files_under(staging)
    try:
        swap.mkdir()
        if not _takes_links(staging / names[0], swap):
            for name in sorted(earlier, key=lambda name: name != SUMMARY):
                (folder / name).rename(_with_parents(swap / "outgoing" / name))
                _remove(folder, name)
            staging.rename(swap / "incoming")
            return
        for name in earlier:
            try:
                _with_parents(swap / "old" / name).hardlink_to(folder / name)
            except PermissionError:  # Linux lets no one link another user's file
                shutil.copy2(folder / name, swap / "old" / name)
        staging.rename(swap / "new")
        for name in {*earlier, *names}:
            _point(_with_parents(folder / name), _link_of(name), swap)
        _point(swap / "current", "new", swap)
    finally:
        _to_the_end(lambda: settle(folder))


def settle(folder: Path) -> None:
    """Turn the links back into files, or move the files in. That also mends what a killed job left."""
    swap = folder / _SWAP
    if (swap / "incoming").exists():
        shutil.rmtree(swap / "outgoing", ignore_errors=True)
    for waiting in "incoming", "outgoing":
        _move_in(folder, swap / waiting)
    for name in {*files_under(swap / "old"), *files_under(swap / "new")}:
        path, content = folder / name, swap / "current" / name
        linked = path.is_symlink() and path.readlink().as_posix() == _link_of(name)
        if linked and content.exists():
            _spare_name(swap).hardlink_to(content)
            (swap / "next").replace(path)
        elif linked or not path.exists(follow_symlinks=False):
            _remove(folder, name)
    shutil.rmtree(swap, ignore_errors=True)


def _takes_links(file: Path, swap: Path) -> bool:
    """Memory sticks, Windows shares and cloud buckets do not."""
    try:
        (swap / "current").symlink_to("old", target_is_directory=True)
        _spare_name(swap).hardlink_to(file)
    except OSError:
        return False
    return True


def _move_in(folder: Path, waiting: Path) -> None:
    """The summary comes last, so that no part passes for a result. A file that a user put there stays."""
    for name in sorted(files_under(waiting), key=lambda name: name == SUMMARY):
        if not (folder / name).exists(follow_symlinks=False):
            (waiting / name).rename(_with_parents(folder / name))


def _to_the_end(action: Callable[[], None]) -> None:
    """Ctrl-C and SIGTERM wait for an `action` that can be begun again."""
    try:
        action()
    except KeyboardInterrupt, SystemExit:
        _to_the_end(action)
        raise


def _link_of(name: str) -> str:
    """Relative, so that the folder can be moved."""
    return f"{'../' * name.count('/')}{_SWAP}/current/{name}"


def _point(path: Path, target: str, swap: Path) -> None:
    _spare_name(swap).symlink_to(target)
    (swap / "next").replace(path)


def _spare_name(swap: Path) -> Path:
    """Links cannot be made over a name, only renamed to it."""
    (swap / "next").unlink(missing_ok=True)
    return swap / "next"


def _with_parents(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _remove(folder: Path, name: str) -> None:
    """With its subfolder, if that is left empty."""
    (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
