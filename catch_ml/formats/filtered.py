"""A study written back in the form that it came in, split into what stays and what goes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from catch_ml.core.arrays import Flags, Longs
from catch_ml.formats import qiime2
from catch_ml.formats.folders import BIOM, PREDICTIONS, STEMS
from catch_ml.formats.headers import with_size
from catch_ml.formats.output import create, write_text
from catch_ml.formats.records import SequenceFile
from catch_ml.formats.sequences import Records
from catch_ml.formats.sources import COMPRESSIONS
from catch_ml.formats.study import Study
from catch_ml.runtime.parallel import Progress, no_progress

QIIME2_SCRIPT = "import-into-qiime2.sh"


def filtered_files(study: Study) -> list[str]:
    """The names that `write_filtered` uses by default."""
    files: list[SequenceFile | None] = [*study.files]
    names = [_output_name(study, file, stem) for file in files or [None] for stem in STEMS[PREDICTIONS]]
    return (
        names
        + (study.table.file_names if study.table else [])
        + [QIIME2_SCRIPT] * bool(qiime2_commands(study))
    )


def write_filtered(
    study: Study,
    folder: Path,
    removed: Flags,
    counts: csr_array,
    stems: tuple[str, str] = STEMS[PREDICTIONS],
    progress: Progress = no_progress,
) -> None:
    """Write every record under one of `stems`, and the table with the `counts` that are left.

    `removed` and `counts` have a row for each record.
    """
    files: list[SequenceFile | None] = [*study.files]
    sizes = counts.sum(axis=1)
    for file in files or [None]:
        kept_path, removed_path = (folder / _output_name(study, file, stem) for stem in stems)
        done = file.records.start if file else 0
        with create(kept_path) as kept_stream, create(removed_path) as removed_stream:
            for records, flags in flagged_records(study, removed, sizes, file):
                kept_stream.write(records.text((~flags).tolist()))
                removed_stream.write(records.text(flags.tolist()))
                progress("Writing", done := done + len(records), len(removed))
    write_table(study, folder, removed, counts)
    if commands := qiime2_commands(study, stems[0]):
        write_text(
            folder / QIIME2_SCRIPT, (f"{line}\n" for line in ["set -e", 'cd "$(dirname "$0")"', *commands])
        )


def write_table(study: Study, folder: Path, removed: Flags, counts: csr_array) -> None:
    if study.table and (records := study.record_of_feature) is not None:
        study.table.write(folder, ~removed[records], counts[records])


def flagged_records(
    study: Study, removed: Flags, sizes: Longs, file: SequenceFile | None = None
) -> Iterator[tuple[Records, Flags]]:
    """Each batch of records, of one file or of all, with its share of `removed`.

    A record that stays with fewer reads has the `sizes` that are left in its header.
    """
    first = file.records.start if file else 0
    for records in study.records(file):
        span, headers = slice(first, first := first + len(records)), list(records.headers)
        for row in np.flatnonzero(~removed[span] & (sizes[span] != study.sizes[span])).tolist():
            headers[row] = with_size(headers[row], sizes[span][row])
        yield replace(records, headers=headers), removed[span]


def qiime2_commands(study: Study, stem: str = STEMS[PREDICTIONS][0]) -> list[str]:
    """For inputs that were QIIME 2 archives, the commands that import the outputs, run in their folder."""
    outputs = [(file.source, _output_name(study, file, stem)) for file in study.files]
    if study.table:
        outputs.append((study.table.source, BIOM))
    return [
        qiime2.import_command(source, name) for source, name in outputs if isinstance(source, qiime2.Artifact)
    ]


def _output_name(study: Study, file: SequenceFile | None, stem: str) -> str:
    """One input gives `stem.fasta`. Several give a folder of files, compressed like their inputs."""
    if file is None or len(study.files) == 1:
        return f"{stem}.{file.format if file else 'fasta'}"
    suffix = Path(file.source.name).suffix.lower()
    return f"{stem}/{file.sample}.{file.format}{suffix if suffix in COMPRESSIONS else ''}"
