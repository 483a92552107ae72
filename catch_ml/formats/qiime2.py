"""QIIME 2 archives: a zip with `metadata.yaml` and a folder of data."""

import csv
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO

from xopen import xopen

from catch_ml.core.errors import CatchError
from catch_ml.formats.lines import Lines
from catch_ml.formats.sources import Source, check_unpacked_size, reading

SEQUENCES = ("FeatureData[Sequence]", "FeatureData[AlignedSequence]", "FeatureData[RNASequence]")
TABLES = ("FeatureTable[Frequency]",)
FILE_LIST = "MANIFEST"

_READS = tuple(f"SampleData[{kind}SequencesWithQuality]" for kind in ("PairedEnd", "", "Joined"))
_MULTIPLEXED = ("EMP", "RawSequences", "Multiplexed")


@dataclass(frozen=True)
class Artifact(Source):
    """The data file of an archive. Holding the archive keeps its copy alive if it came from a pipe."""

    semantic_type: str = ""
    archive: Source | None = field(default=None, repr=False)


@dataclass(frozen=True)
class _Member(Source):
    """One of many files in an archive, whose list of files would take too long to read again for each."""

    archive: Source = field(kw_only=True, repr=False)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            reading(self.name),
            _opened(self.path, self.stamp).open(self.member or "") as packed,
            xopen(packed, "rb", threads=0) as stream,
        ):
            yield stream


@lru_cache(maxsize=4)  # samples are read one after another, so few archives are in use at a time
def _opened(path: Path, stamp: tuple[int, int] | None) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def unwrap(source: Source, wanted: tuple[str, ...]) -> Source:
    """The data inside an archive of a `wanted` type. Any other kind of file is returned as it is."""
    if not (sizes := _sizes(source)):
        return source
    if not (semantic_type := _semantic_type(source, sizes)):
        raise CatchError(
            f"{source.name}: this is a spreadsheet or a zip file, not a QIIME 2 archive; "
            "save it as CSV, or unpack it"
        )
    if not semantic_type.startswith(wanted):
        remedy = (
            "give raw reads to catch-ml run or catch-ml prepare"
            if semantic_type in _READS
            else "give the sequences as the input and the table with --table"
        )
        raise CatchError(f"{source.name}: holds {semantic_type} where {wanted[0]} is needed; {remedy}")
    data = [name for name in sizes if re.fullmatch(r"[^/]+/data/[^/.][^/]*\.(fasta|biom)", name)]
    if len(data) != 1:
        raise CatchError(f"{source.name}: the archive has no single data file; export it from QIIME 2 again")
    check_unpacked_size(source, sizes[data[0]])
    return Artifact(source.name, source.path, data[0], source.content, source.stamp, semantic_type, source)


def demultiplexed_files(source: Source) -> list[Source] | None:
    """The files in an archive of reads, as if it were their folder. `None` if `source` is no archive."""
    if not (semantic_type := _semantic_type(source, sizes := _sizes(source))):
        return None
    if semantic_type.startswith(_MULTIPLEXED):
        raise CatchError(
            f"{source.name}: holds {semantic_type}, reads that were never demultiplexed; split them by "
            "sample with qiime demux or qiime cutadapt, and give the archive that results"
        )
    if semantic_type not in _READS:
        raise CatchError(
            f"{source.name}: holds {semantic_type} where {_READS[0]} or its like is needed; "
            "give the demultiplexed reads (catch-ml predict takes sequences and tables)"
        )
    return [
        _Member(f"{source.name}/{found[1]}", source.path, name, stamp=source.stamp, archive=source)
        for name in sizes
        if (found := re.fullmatch(r"[^/]+/data/([^/]+)", name))
    ]


def samples_by_file(manifest: Source) -> dict[str, str]:
    """What the MANIFEST of an archive or an export says. Another program's file of that name says nothing."""
    if not manifest.first_bytes().startswith(b"sample-id,filename,direction"):
        return {}
    rows = csv.reader(line for _, line in Lines(manifest) if not line.startswith("#"))
    return {row[1]: row[0] for row in rows if len(row) == 3}


def import_command(artifact: Artifact, file_name: str) -> str:
    """The command that turns one of our outputs into an archive like `artifact`."""
    semantic_type = next(known for known in SEQUENCES + TABLES if artifact.semantic_type.startswith(known))
    archive = f"{file_name.partition('.')[0]}.qza"
    return f"qiime tools import --type '{semantic_type}' --input-path {file_name} --output-path {archive}"


def _sizes(source: Source) -> dict[str, int]:
    """The members of a zip file, unpacked. Any other file has none."""
    if not source.first_bytes().startswith(b"PK\x03\x04"):
        return {}
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        return {member.filename: member.file_size for member in archive.infolist()}


def _semantic_type(source: Source, members: Iterable[str]) -> str | None:
    described = next((name for name in members if re.fullmatch(r"[^/]+/metadata\.yaml", name)), None)
    if not described:
        return None
    found = re.search(rb"^type: *(.*\S)", replace(source, member=described).first_bytes(), re.MULTILINE)
    return found[1].decode(errors="replace").strip("'\"") if found else "no semantic type"
