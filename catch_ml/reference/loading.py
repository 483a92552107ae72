"""Read a reference FASTA, through a cache of indexes that is keyed by the file's content."""

import os
from collections.abc import Iterator
from pathlib import Path

from catch_ml.core.errors import CatchError
from catch_ml.core.letters import MIN_JUDGED, as_dna
from catch_ml.formats.headers import ids_of
from catch_ml.formats.manifest import content_digest
from catch_ml.formats.sequences import read_records
from catch_ml.formats.sources import Location, Source, reading
from catch_ml.reference.database import Reference, build_reference
from catch_ml.reference.isolates import ISOLATES_PATH
from catch_ml.reference.taxonomy import Lineage, lineage_of
from catch_ml.runtime.cache import keep, recall
from catch_ml.runtime.parallel import Progress, no_progress

MAX_SEQUENCES = 600_000  # SILVA's NR 99 fits
MAX_BASES = 1_000_000_000  # likewise
_CACHED_REFERENCES = 4  # each takes hundreds of megabytes
_MIN_CACHED_BASES = 1_000_000  # smaller ones are indexed in no time

# A job checks a user's reference before it reads, and may then judge twice, so the last one stays in memory.
_last_own: dict[str, Reference] = {}


def load_reference(location: Location | None = None, progress: Progress = no_progress) -> Reference:
    """The indexed database in a FASTA file, by default the bundled one."""
    if not isinstance(location, str | os.PathLike | None):
        raise CatchError(f"a reference is the path of a FASTA file, not a {type(location).__name__}")
    source = Source.at(ISOLATES_PATH if location is None else location)
    with reading(source.name):
        name = f"{content_digest(Path(str(source.path)))}.index"
    if reference := _last_own.get(name):
        return reference
    _last_own.clear()
    if not (reference := recall(__name__, name)):
        reference = _build(source, progress)
        if len(reference.sequences.bases) >= _MIN_CACHED_BASES:
            keep(__name__, name, reference, _CACHED_REFERENCES)
    if location is not None:
        _last_own[name] = reference
    return reference


def _build(source: Source, progress: Progress) -> Reference:
    _check_size(source)
    progress("Indexing the reference", 0, 0)
    ids: list[str] = []
    sequences: list[str] = []
    lineages: list[Lineage] = []
    known: dict[Lineage, Lineage] = {}
    for name, header, sequence in _usable_records(source):
        lineage = lineage_of(header)
        ids.append(name)
        sequences.append(sequence)
        lineages.append(known.setdefault(lineage, lineage))
    if not ids:
        raise CatchError(f"{source.name}: no sequence of {MIN_JUDGED} bases or more; give a FASTA reference")
    return build_reference(ids, sequences, lineages)


def _check_size(source: Source) -> None:
    """In a pass of its own, which holds nothing and is short beside the indexing."""
    bases = 0
    for count, (_, _, sequence) in enumerate(_usable_records(source), 1):
        bases += len(sequence)
        if count > MAX_SEQUENCES or bases > MAX_BASES:
            raise CatchError(
                f"{source.name}: a reference may hold {MAX_SEQUENCES:,} sequences and {MAX_BASES:,} bases; "
                "use a non-redundant release, such as SILVA's NR 99"
            )


def _usable_records(source: Source) -> Iterator[tuple[str, str, str]]:
    """The id, header and sequence of each."""
    for records in read_records(source):
        letters = as_dna(records.letters, records.headers, source.name)
        rows = zip(ids_of(records.headers), records.headers, letters, strict=True)
        yield from (row for row in rows if len(row[2]) >= MIN_JUDGED)
