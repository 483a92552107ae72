"""The one door: whatever a user passes as reads becomes a checked `Study` here."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

import numpy as np
import pandas as pd

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import CatchError, brief, check_settings
from catch_ml.formats.folders import FEATURES, Contents, check_together, contents_of, counts_beside
from catch_ml.formats.mates import LONG_FOLD, RECORDS_PROBED, short_records, usual_fold
from catch_ml.formats.records import MERGE_FIRST
from catch_ml.formats.sources import Location, Source, only_path
from catch_ml.formats.study import Result, Study, as_counted, join_sources, study_of
from catch_ml.formats.tsv import formulas_in
from catch_ml.runtime.parallel import Progress, no_progress
from catch_ml.tidying.both_strands import have_both_strands
from catch_ml.tidying.noise import looks_noisy

if TYPE_CHECKING:
    from Bio.SeqRecord import SeqRecord

type Input = (
    Location
    | Iterable[Location]
    | Iterable[SeqRecord]
    | Mapping[str, int]
    | pd.Series
    | pd.DataFrame
    | Amplicons
    | Study
    | Result
)


class Counts(TypedDict, total=False):
    """The keywords of `read_study` that say where the counts are."""

    table: Location | pd.DataFrame | None
    names: Location | None
    groups: Location | None
    underscore_sizes: bool


def read_study(reads: Input, *, progress: Progress = no_progress, **counts: Unpack[Counts]) -> Study:
    """Read sequences and their abundances in any of the supported forms.

    Parameters
    ----------
    reads
        A path, several paths (a sample each), SeqRecords, a mapping of sequence to count, `Amplicons`, a
        DataFrame of counts that is labelled with sequences, or the result or the folder of another command.
    **counts
        `table`, or mothur's `names` and `groups`, give counts by sample. Without them counts come from the
        headers, or from how often a sequence is repeated. `underscore_sizes` reads an id's final `_N` as one.
    """
    check_settings("this call", counts, Counts.__annotations__)
    underscores = counts.pop("underscore_sizes", False)
    beside = {name: Source.at(given) for name, given in cast(Any, counts).items() if given is not None}
    if isinstance(reads, Amplicons | Study | Result):
        if beside:
            raise CatchError(f"{type(reads).__name__} has its own counts; leave out table, names and groups")
        return _of_object(reads)
    if (path := only_path(reads)) and _is_folder(path):
        study = _of_folder(path, beside, underscores, progress)
    else:
        study = join_sources(_sources_of(reads), beside, underscores, progress)
        if path and not study.table and study.sizes.max(initial=0) == 1:
            study = _with_own_counts(study, path, progress)
    _refuse_mates_end_to_end(study)
    study.warnings.extend(_formula_warnings(study))
    return study


def read_unscreened(reads: Input, **options: Any) -> Study:
    """For calls that judge reads, and would find no chimeras in what `predict` kept."""
    if (study := read_study(reads, **options)).screened:
        name = only_path(reads) or "the input"
        raise CatchError(f"{name}: holds the results of predict; give the input that predict was given")
    return study


def is_noisy_study(study: Study) -> bool:
    amplicons = study.amplicons
    return looks_noisy(amplicons.sequences, amplicons.sizes) if study.noisy is None else study.noisy


def _of_object(reads: Amplicons | Study | Result) -> Study:
    if not isinstance(reads, Amplicons):
        return reads if isinstance(reads, Study) else reads.as_study()
    # Checked again, as they may have been built or changed by hand.
    amplicons = Amplicons.from_records(reads.sequences, reads.counts, reads.samples, reads.has_abundances)
    return study_of(as_counted(amplicons) if reads.has_abundances else amplicons)


def _of_folder(folder: Path, beside: dict[str, Source], underscores: bool, progress: Progress) -> Study:
    found = contents_of(folder, with_counts=not beside)
    notices = _check_amplicons(folder, found)
    beside = beside or {name: Source.at(path) for name, path in found.counts.items()}
    sources = list(map(Source.at, found.files))
    study = join_sources(sources, beside, underscores or found.underscore_sizes, progress)
    named_by_us = [[source.plain_name.stem] for source in (*sources, *beside.values())]
    if study.amplicons.samples in named_by_us and len(found.samples) == 1:
        study = replace(study, amplicons=replace(study.amplicons, samples=found.samples))
    study.notices.extend(notices)
    screened = found.command == "predict"
    return replace(study, screened=screened, noisy=found.noisy, forward_words=found.forward_words)


def _check_amplicons(folder: Path, found: Contents) -> list[str]:
    remedy = f"give each subfolder in turn: {', '.join(found.subfolders)}"
    return check_together(str(folder), found.overlapping, remedy) if found.subfolders else []


def _with_own_counts(study: Study, path: Path, progress: Progress) -> Study:
    """Where we wrote a table, the headers beside it may have no sizes. The ids must confirm it."""
    if beside := {name: Source.at(table) for name, table in counts_beside(path).items()}:
        with suppress(CatchError):
            study = join_sources(study.sources, beside, False, progress)
            study.notices.append(f"Took the counts of {path.name} from {study.sources[1].name}.")
    if (beside or path.name == FEATURES) and not study.amplicons.has_abundances:
        study.warnings.append(f"{path}: each sequence counts as one read; give its counts with --table.")
    return study


def _refuse_mates_end_to_end(study: Study) -> None:
    """The commonest sequences show it, or else a few from all over each file of single reads."""
    amplicons = study.amplicons
    # One or two may be reads that fold back, as in a blank.
    telling = min(RECORDS_PROBED, len(study.ids))
    probes = [(study.name, amplicons.sequences[:RECORDS_PROBED])] * amplicons.has_abundances
    for file in study.files:
        if len(sizes := study.sizes[file.records]) >= telling and sizes.max(initial=0) == 1:
            rows = np.sort(amplicons.unique_of_record[file.records])
            probes.append((file.source.name, amplicons.at(rows[:: len(rows) // RECORDS_PROBED + 1])))
    for name, sequences in probes:
        if usual_fold(records := short_records(sequences)) >= LONG_FOLD or have_both_strands(records):
            raise CatchError(f"{name}: each record holds both mates end to end; {MERGE_FIRST}")


def _formula_warnings(study: Study) -> list[str]:
    """The apostrophe would make a program miss those rows."""
    names = chain(study.ids.batches(), [study.amplicons.samples] * (study.sample_of_record is not None))
    return [
        f"{study.name}: a spreadsheet would take names such as {brief(formulas[0])} for formulas, so lists "
        "of the records have them with an apostrophe in front."
        for formulas in islice(filter(None, map(formulas_in, names)), 1)
    ]


def _sources_of(reads: object) -> list[Source]:
    """Objects in memory become the text of a file."""
    if isinstance(reads, pd.DataFrame):
        return [Source.at(reads)]
    if isinstance(reads, Mapping | pd.Series):
        if any(isinstance(sequence, float) for sequence, _ in reads.items()):  # NaN would spell three bases
            raise CatchError("a count has no sequence; label each count with its sequence")
        pairs = (("".join(str(sequence).split()), size) for sequence, size in reads.items())
        text = "".join(f">{sequence};size={size}\n{sequence}\n" for sequence, size in pairs)
        return [Source("sequences", content=text.encode())]
    items: list[Any] = list(reads) if isinstance(reads, Iterable) and not isinstance(reads, str) else [reads]
    if not items:
        raise CatchError("no input was given; pass at least one file or record")
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [Source.at(file) for path in items for file in _files_at(path)]
    from Bio import SeqIO  # which files do without, and save a tenth of a second
    from Bio.SeqRecord import SeqRecord

    if not all(isinstance(item, SeqRecord) for item in items):
        raise CatchError("reads must be paths, SeqRecords, a mapping of sequence to count, or a DataFrame")
    kind = "fastq" if all("phred_quality" in record.letter_annotations for record in items) else "fasta"
    SeqIO.write(items, stream := io.StringIO(), kind)
    return [Source("records", content=stream.getvalue().encode())]


def _files_at(path: Location) -> Sequence[Location]:
    """Among several inputs, only a folder of `prepare` can stand: its files carry their counts and names."""
    if not _is_folder(Path(path)):
        return [path]
    found = contents_of(Path(path), with_counts=False)
    if found.command != "prepare":
        raise CatchError(f"{path}: this folder of results is a whole study; give it alone")
    _check_amplicons(Path(path), found)
    return found.files


def _is_folder(path: Path) -> bool:
    return str(path) != "-" and path.is_dir()
