"""The files that a user means by some folders, files and QIIME 2 archives."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from catch_ml.core.errors import CatchError, brief
from catch_ml.formats import qiime2
from catch_ml.formats.manifest import MANIFEST, Manifest
from catch_ml.formats.sources import Location, Source

FASTQ_NAME = re.compile(r"[^.].*\.(fastq|fq)(\.(gz|bz2|xz|zst))?", re.IGNORECASE)


class Listing:
    """`samples` has the names that QIIME 2's `manifests` give to some of the `files`."""

    def __init__(self, locations: Iterable[Location], notices: list[str]) -> None:
        self.samples: dict[Source, str] = {}
        self.manifests: list[Source] = []
        found: dict[str, Source] = {}
        for location in locations:
            for file in self._files_at(location, notices):
                found[os.path.abspath(file.name)] = file  # noqa: PTH100
        self.files = [found[name] for name in sorted(found, key=natural)]
        by_folder: dict[Path, list[Source]] = {}
        for file in self.files:
            by_folder.setdefault(Path(file.name).parent, []).append(file)
        for folder, files in by_folder.items():
            if os.path.isfile(folder / qiime2.FILE_LIST):  # noqa: PTH113
                self._read_manifest(Source.at(folder / qiime2.FILE_LIST), files)

    def _files_at(self, location: Location, notices: list[str]) -> list[Source]:
        if Path(location).is_dir():
            return list(map(Source.at, _fastq_in(Path(location), notices)))
        source = Source.at(location)
        if FASTQ_NAME.fullmatch(Path(source.name).name) or (
            (members := qiime2.demultiplexed_files(source)) is None
        ):
            return [source]
        if not (files := [file for file in members if FASTQ_NAME.fullmatch(Path(file.name).name)]):
            raise CatchError(f"{source.name}: the archive holds no FASTQ files; make it again")
        for member in members:
            if Path(member.name).name == qiime2.FILE_LIST:
                self._read_manifest(member, files)
        return files

    def _read_manifest(self, manifest: Source, files: list[Source]) -> None:
        samples = qiime2.samples_by_file(manifest)
        self.manifests.append(manifest)
        for file in files:
            if (sample := samples.get(Path(file.name).name)) is not None:
                if not is_file_name(sample):
                    raise CatchError(
                        f"{manifest.name}: the sample name {brief(sample)} cannot be a file's name; rename it"
                    )
                self.samples[file] = sample


def natural(name: str) -> list[str]:
    """A key that sorts sample2 before sample10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()), name]


def is_file_name(sample: str) -> bool:
    """Outputs are named after samples."""
    return sample.isprintable() and not re.search(r"^$|^\.|[/\\]", sample)


def _fastq_in(folder: Path, notices: list[str]) -> list[Path]:
    """The FASTQ files of a folder or, if it has none, of its subfolders."""
    files = [path for path in folder.iterdir() if FASTQ_NAME.fullmatch(path.name) and not path.is_dir()]
    below = list(_in_subfolders(folder, follow_links=not files))
    if files and below:
        notices.append(
            f"Left out {len(below):,} FASTQ files in subfolders of {folder}; name those to use them."
        )
    if not files and not below:
        raise CatchError(f"{folder}: holds no .fastq or .fq files, plain or compressed; check the path")
    return files or below


def _in_subfolders(folder: Path, follow_links: bool) -> Iterator[Path]:
    """Our own results are left out, and so is a second way to the same folder."""
    seen: set[Path] = set()
    results: set[Path] = set()
    for root, folders, names in os.walk(folder, followlinks=follow_links):
        if (real := Path(root).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        if MANIFEST in names and (manifest := Manifest.read(Path(root))):
            results.update(Path(root, name) for name in manifest.files)
        if Path(root) != folder:
            paths = (Path(root, name) for name in names if FASTQ_NAME.fullmatch(name))
            yield from (path for path in paths if path not in results)
