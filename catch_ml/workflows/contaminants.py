"""`find_contaminants`: which features came from reagents and not from the samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from catch_ml import __version__
from catch_ml.contaminants.bare_tables import read_bare_table
from catch_ml.contaminants.controls import read_controls
from catch_ml.contaminants.metadata import Metadata
from catch_ml.contaminants.scores import score_features
from catch_ml.core.arrays import Flags
from catch_ml.core.errors import CatchError, brief
from catch_ml.formats import qiime2
from catch_ml.formats.filtered import qiime2_commands, write_filtered
from catch_ml.formats.folders import BIOM, CONTAMINANT_READS, STEMS
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.study import Result, Study
from catch_ml.formats.tables.base import Table
from catch_ml.formats.tsv import as_tsv
from catch_ml.runtime.parallel import Progress, no_progress
from catch_ml.workflows.inputs import Counts, Input, read_study

TESTS = ("auto", "frequency", "prevalence", "combined", "either", "both")
_SCORES = "scores.tsv"
CONTAMINANT_FILES = (_SCORES, CONTAMINANT_READS, SUMMARY)  # beside the filtered input


def find_contaminants(
    features: Input,
    samples: Location | pd.DataFrame | None = None,
    *,
    blanks: str | Iterable[str] = (),
    test: str = "auto",
    threshold: float = 0.1,
    concentration_column: str | None = None,
    dilution_column: str | None = None,
    blank_column: str | None = None,
    batch_column: str | None = None,
    progress: Progress = no_progress,
    **counts: Unpack[Counts],
) -> Contaminants:
    """Flag contaminants by the tests of decontam (Davis et al. 2018).

    Parameters
    ----------
    features
        A table of counts, with or without sequences; the result of `infer` or `run`; or its folder.
    samples
        A sheet with a row for each sample, and its DNA concentration or dilution, or whether it is a blank.
    blanks
        The names of the negative controls, which may hold `*`. They take the place of the sheet's column.
    test
        `frequency`, `prevalence`, their `combined` score, `either` or `both`. `auto` uses what is known.
    threshold
        A feature that scores below it is a contaminant.
    concentration_column, dilution_column, blank_column
        For columns whose names are not the usual ones.
    batch_column
        Test each batch apart, and take a feature's lowest score.
    **counts
        As for `read_study`.
    """
    if test not in TESTS:
        raise CatchError(f"test must be one of {', '.join(TESTS)}, not {brief(test)}")
    if not 0 < threshold < 1:
        raise CatchError(f"the threshold must lie between 0 and 1, not {threshold:g}; 0.1 and 0.5 are usual")
    blanks = [blanks] if isinstance(blanks, str) else list(blanks)
    sheet = None if samples is None else Metadata(Source.at(samples))
    is_alone = all(counts.get(name) is None for name in ("table", "names", "groups"))
    alone = read_bare_table(features, sheet, blanks) if is_alone else None
    data = alone or read_study(features, progress=progress, **counts)
    ids, sample_names, table = _contents(data)
    columns = {"concentration": concentration_column, "dilution": dilution_column}
    columns |= {"blank": blank_column, "batch": batch_column}
    reads = pd.Series(table.sum(axis=0), pd.Index(sample_names, object, name="sample"))
    controls = read_controls(reads, _name_of(data), sheet, blanks, columns, test)
    test = controls.supported(test, threshold)

    scores = score_features(table[:, np.flatnonzero(controls.samples["tested"])], controls.tested, test)
    scores.insert(0, "id", pd.Series(ids, dtype=object))
    scores.insert(1, "reads", table.sum(axis=1))
    scores["contaminant"] = scores["score"] < threshold
    removed = scores["contaminant"].to_numpy(np.int64) @ table
    by_sample = controls.samples.assign(
        reads=reads, contaminant_reads=removed, contaminant_share=removed / reads
    )
    return Contaminants(
        scores,
        by_sample if batch_column else by_sample.drop(columns="batch"),
        data,
        {"test": test, "threshold": threshold},
        [sheet.sheet.source.path] if sheet and sheet.sheet.source.path else [],
        [*data.notices, *controls.notices],
        [*(data.warnings if isinstance(data, Study) else []), *controls.warnings],
    )


@dataclass(frozen=True, repr=False)
class Contaminants(Result):
    """`scores` has a row for each feature, and `samples` one for each sample. `data` is what was read."""

    scores: pd.DataFrame
    samples: pd.DataFrame
    data: Study | Table
    settings: dict[str, Any]
    sheet_paths: list[Path]
    notices: list[str]
    warnings: list[str]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The features that are left, by samples."""
        ids, samples, counts = _contents(self.data)
        rows = np.flatnonzero(~self.scores["contaminant"])
        return pd.DataFrame(counts[rows].toarray(), [ids[row] for row in rows.tolist()], samples)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "features": len(self.scores),
            "contaminant_features": int(self.scores["contaminant"].sum()),
            "not_tested": int(self.scores["score"].isna().sum()),
            "reads": int(self.samples["reads"].sum()),
            "contaminant_reads": int(self.samples["contaminant_reads"].sum()),
            "samples": self.samples[["blank", "reads", "contaminant_reads"]].to_dict("index"),
            "notices": self.notices,
            "warnings": self.warnings,
            "parameters": self.settings,
            "versions": {"catch-ml": __version__},
        }

    @property
    def qiime2_commands(self) -> list[str]:
        """What to run in the output folder, if the inputs were QIIME 2 archives."""
        if isinstance(self.data, Study):
            return qiime2_commands(self.data, STEMS[CONTAMINANT_READS][0])
        source = self.data.source
        return [qiime2.import_command(source, BIOM)] if isinstance(source, qiime2.Artifact) else []

    def write(self, folder: Location) -> None:
        """Write all results, or none, to `folder`; those of an earlier run are replaced."""
        data, flagged = self.data, self.scores["contaminant"].to_numpy(bool)
        inputs = data.sources if isinstance(data, Study) else [data.source]
        with output_folder(folder, "contaminants", inputs, self.sheet_paths) as staging:
            if isinstance(data, Study):
                write_filtered(
                    data, staging, _of_records(flagged, data), data.counts, STEMS[CONTAMINANT_READS]
                )
            else:
                data.write(staging, ~flagged, data.counts)
            for name, frame in ((_SCORES, self.scores), (CONTAMINANT_READS, self.samples.reset_index())):
                write_text(staging / name, as_tsv(frame))
            write_json(staging / SUMMARY, self.summary)

    def __str__(self) -> str:
        real, summary = self.samples[~self.samples["blank"]], self.summary
        share = real["contaminant_reads"].sum() / real["reads"].sum()
        return (
            f"{summary['contaminant_features']:,} of {summary['features']:,} features are contaminants "
            f"(test: {self.settings['test']}), with {share:.1%} of the reads outside blanks; "
            f"{summary['not_tested']:,} are in too few samples to test, and were kept."
        )

    def as_study(self) -> Study:
        if not isinstance(study := self.data, Study):
            return super().as_study()
        kept = ~_of_records(self.scores["contaminant"].to_numpy(bool), study)
        rows = np.unique(study.amplicons.unique_of_record[kept])
        return study.filtered(rows, study.amplicons.take(rows), csr_array(study.counts * kept[:, None]))


def _contents(data: Study | Table) -> tuple[list[str], list[str], csr_array]:
    """Ids, sample names and counts. Without a table, the features are the distinct sequences."""
    if isinstance(data, Table):
        return data.ids, data.samples, data.counts
    if data.table:
        return list(data.ids), data.amplicons.samples, data.counts
    return data.unique_ids, data.amplicons.samples, data.amplicons.counts


def _name_of(data: Study | Table) -> str:
    counted = data if isinstance(data, Table) else data.table
    return counted.source.name if counted else cast(Study, data).name


def _of_records(flagged: Flags, study: Study) -> Flags:
    return flagged if study.table else flagged[study.amplicons.unique_of_record]
