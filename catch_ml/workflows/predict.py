"""`predict`: from a user's files to verdicts, and back to files."""

import os
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import IO, Any, Unpack

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.errors import CatchError, NoAbundances
from catch_ml.ensemble.judgement import Judgement
from catch_ml.ensemble.judging import judge
from catch_ml.ensemble.model import Model
from catch_ml.formats.claim import expect_results
from catch_ml.formats.filtered import filtered_files, flagged_records, write_filtered, write_table
from catch_ml.formats.folders import FORWARD_WORDS, PREDICTIONS
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.sources import Location
from catch_ml.formats.study import Result, Study
from catch_ml.formats.tsv import check_exact
from catch_ml.formats.uchimeout import uchimeout_lines
from catch_ml.report.explanation import Explanation, explain, find_record
from catch_ml.report.files import MULTIQC, REPORT, write_report
from catch_ml.runtime.parallel import Progress, no_progress, on_scheduler
from catch_ml.tidying.dereplication import of_part
from catch_ml.workflows.inputs import Counts, Input, is_noisy_study, read_unscreened

_UCHIMEOUT, _ACCNOS = "uchimeout.tsv", "chimeras.accnos"


def predict(
    reads: Input,
    *,
    mode: str = "auto",
    reference: Location | None = None,
    model: Location | Model | None = None,
    specificity: float | None = None,
    per_sample: bool = False,
    denoised: bool | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    **counts: Unpack[Counts],
) -> Prediction:
    """Find the chimeras among amplicon reads.

    Parameters
    ----------
    reads
        Files, sequences or counts in memory, or the result of another command: see `read_study`.
    mode
        Where parents are sought: `denovo`, `reference`, `combined`, or `auto` to go by the input.
    reference
        A FASTA file of chimera-free sequences, in place of the bundled one.
    model
        One that `train` made, or its folder, in place of the shipped ones.
    specificity
        The share of real sequences to keep, in place of the model's default.
    per_sample
        Remove a sequence only from the samples in which it is a chimera.
    denoised
        Whether the sequences are ASVs, whose near joins are then judged too. By default the data tell.
    threads
        All cores by default. The result does not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers then search for parents. The result is the same.
    **counts
        `table`, `names`, `groups` and `underscore_sizes`, as for `read_study`.
    """
    settings: dict[str, Any] = {
        "mode": mode,
        "reference": None if reference is None else Path(reference),
        "model": Path(model) if isinstance(model, str | os.PathLike) else model,
        "specificity": specificity,
        "per_sample": per_sample,
        "denoised": denoised,
    }
    with on_scheduler(scheduler):
        study = read_unscreened(reads, progress=progress, **counts)
        own = settings["reference"]
        if own and own.exists() and any(map(own.samefile, study.paths)):
            raise CatchError(f"{own}: the input cannot be its own reference; leave out --reference")
        if per_sample and study.table and study.table.whole_rows_only:
            raise CatchError(
                f"{study.table.source.name}: reads cannot be removed per sample from a names file; "
                "make a count table with mothur's count.seqs and give it with --table"
            )
        try:
            noisy = not denoised and is_noisy_study(study)
            judgement = judge(study.amplicons, **settings, noisy=noisy, threads=threads, progress=progress)
        except NoAbundances as error:
            raise NoAbundances(
                f"{study.name}: no abundances found (every read is unique); give counts with --table or "
                ";size=N, use --underscore-sizes if ids end in _N for N reads, or use --mode reference with "
                "a --reference"
            ) from error
    return Prediction(
        study, judgement, settings | {"underscore_sizes": counts.get("underscore_sizes", False)}
    )


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """The verdicts on a study. Writing reads the input files again, so they must stay as they are."""

    study: Study
    judgement: Judgement
    settings: dict[str, Any]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each input record, as in predictions.tsv."""
        return self._rows(list(self.study.ids))

    @cached_property
    def clean(self) -> Amplicons:
        """The sequences and reads that are left, ready for inference."""
        amplicons = self.study.amplicons
        return amplicons.take(self._rows_left, amplicons.counts - self.judgement.removed)

    def as_study(self) -> Study:
        study, kept = self.study, self.study.filtered(self._rows_left, self.clean, self._counts_left)
        qualities = study.qualities and of_part(study.amplicons, study.qualities, self.clean)
        return replace(
            kept, qualities=qualities, screened=True, noisy=self.judgement.model.noisy or study.noisy
        )

    @cached_property
    def removed(self) -> Flags:
        """For each record, whether it goes. Under per-sample removal, those with reads left stay."""
        chimera = self.judgement.table["chimera"].to_numpy(bool)[self.study.amplicons.unique_of_record]
        if not self.settings["per_sample"]:
            return chimera
        return np.where(self.study.sizes > 0, self._reads_removed == self.study.sizes, chimera)

    @property
    def notices(self) -> list[str]:
        """What was noticed about the input, or chosen for the user."""
        return self.study.notices + self.judgement.notices

    @property
    def warnings(self) -> list[str]:
        empty = [] if self.study.amplicons.sizes.any() else [f"{self.study.name} holds no reads."]
        return self.study.warnings + empty + self.judgement.warnings

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json. Sequences are distinct sequences; records are entries of the input."""
        amplicons, removed = self.study.amplicons, self.judgement.removed
        uniques = amplicons.unique_of_record
        not_judged = self.judgement.table["probability"].isna().to_numpy()[uniques] & ~self.removed
        samples = pd.DataFrame(
            {
                "sequences": (amplicons.counts > 0).sum(axis=0),
                "chimeric_sequences": (removed > 0).sum(axis=0),
                "reads": amplicons.depths,
                "chimeric_reads": removed.sum(axis=0),
                "chimeric_read_rate": (removed.sum(axis=0) / np.maximum(amplicons.depths, 1)).round(6),
            },
            pd.Index(amplicons.samples, object),
        )
        libraries = (name for name in ("numpy", "scipy", "pandas", "numba") if name in sys.modules)
        return {
            "sequences": len(amplicons),
            "chimeric_sequences": int(
                (np.bincount(uniques[~self.removed], minlength=len(amplicons)) == 0).sum()
            ),
            "reads": int(amplicons.sizes.sum()),
            "chimeric_reads": int(removed.sum()),
            "records": len(uniques),
            "chimeric_records": int(self.removed.sum()),
            "not_judged": int(not_judged.sum()),
            "mode": self.judgement.mode,
            "samples": samples.to_dict("index"),
            "notices": self.notices,
            "warnings": self.warnings,
            "inputs": [source.name for source in self.study.sources],
            "parameters": {name: _as_json(value) for name, value in self.settings.items()}
            | ({FORWARD_WORDS: words} if (words := self.study.forward_words) else {}),
            "model": self.judgement.model_summary,
            "versions": {"catch-ml": __version__, "python": sys.version.split()[0]}
            | {name: sys.modules[name].__version__ for name in libraries},
        }

    def explain(self, id: str, sample: str | None = None) -> Explanation:
        """The evidence for one record's call; print it. `sample` is needed only where samples reuse ids."""
        record = find_record(self.study, str(id), sample)
        row, name = self.study.amplicons.unique_of_record[record], self.study.ids.at([record])[0]
        return explain(self.study, self.judgement, row, name, bool(self.removed[record]))

    def write(
        self,
        folder: Location,
        *,
        report: bool = False,
        uchimeout: bool = False,
        accnos: bool = False,
        progress: Progress = no_progress,
    ) -> None:
        """Write all results, or none, to `folder`; those of an earlier run are replaced.

        `report` adds an HTML page and a table for MultiQC, `uchimeout` vsearch's 18-column table, and
        `accnos` mothur's list of the removed ids.
        """
        _check_ids(self.study, uchimeout, accnos)
        with output_folder(
            folder, "predict", self.study.sources, filter(None, [self.settings["reference"]])
        ) as staging:
            write_filtered(self.study, staging, self.removed, self._counts_left, progress=progress)
            write_text(staging / PREDICTIONS, self.study.ids.tables(self._rows))
            write_json(staging / SUMMARY, self.summary)
            if report:
                write_report(staging, self)
            if uchimeout:
                scores, references = self.judgement.uchime_table(), self.judgement.reference_ids
                write_text(
                    staging / _UCHIMEOUT, uchimeout_lines(self.study, scores, references, self.removed)
                )
            if accnos:
                write_text(staging / _ACCNOS, (f"{name}\n" for name in self._ids_removed_everywhere()))

    def write_clean(self, stream: IO[bytes]) -> None:
        """Write the one input file, without its chimeras, to a binary stream such as standard output."""
        check_printable(self.study)
        if self.study.files:
            for records, removed in flagged_records(self.study, self.removed, self._counts_left.sum(axis=1)):
                stream.write(records.text((~removed).tolist()).encode())
            return
        with tempfile.TemporaryDirectory() as scratch:
            write_table(self.study, Path(scratch), self.removed, self._counts_left)
            for path in Path(scratch).iterdir():
                with path.open("rb") as table:
                    stream.writelines(table)

    def __str__(self) -> str:
        summary = self.summary
        shares = [
            f"{summary[f'chimeric_{unit}']:,} of {summary[unit]:,} {unit} "
            f"({summary[f'chimeric_{unit}'] / max(summary[unit], 1):.1%})"
            for unit in ("sequences", "reads")
        ]
        not_judged = f" Not judged, and kept: {summary['not_judged']:,}." if summary["not_judged"] else ""
        return f"Chimeras ({summary['mode']} mode): {', '.join(shares)}.{not_judged}"

    @cached_property
    def _rows_left(self) -> Longs:
        return np.unique(self.study.amplicons.unique_of_record[~self.removed])

    @cached_property
    def _counts_left(self) -> csr_array:
        counts = self.study.counts.copy()
        records = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
        if not self.settings["per_sample"]:
            counts.data[self.removed[records]] = 0
        elif counts.nnz:
            uniques = self.study.amplicons.unique_of_record[records]
            counts.data[self.judgement.removed[uniques, counts.indices] > 0] = 0
        counts.eliminate_zeros()
        return counts

    @cached_property
    def _reads_removed(self) -> Longs:
        return self.study.sizes - self._counts_left.sum(axis=1)

    @cached_property
    def _verdicts(self) -> pd.DataFrame:
        """The columns of predictions.tsv that are the same for all records of a unique sequence."""
        table = self.judgement.table
        names = np.array([*self.study.unique_ids, *self.judgement.reference_ids, ""], object)
        parents = {column: names[table[column].to_numpy(np.int64)] for column in ("parent_a", "parent_b")}
        columns = ["probability", "chimera", *parents, "breakpoint_min", "breakpoint_max", "note"]
        return table[columns].assign(probability=table["probability"].round(4), **parents)

    def _rows(self, ids: list[str], records: slice = slice(None)) -> pd.DataFrame:
        study = self.study
        rows = self._verdicts.take(study.amplicons.unique_of_record[records]).reset_index(drop=True)
        rows["chimera"] = self.removed[records]
        # Nearly every sequence has a best pair of parents, which means nothing unless reads were removed.
        whole = ~self.removed[records] & (self._reads_removed[records] == 0)
        rows.loc[whole, ["parent_a", "parent_b"]] = ""
        rows.loc[whole, ["breakpoint_min", "breakpoint_max"]] = pd.NA
        rows.insert(0, "id", pd.Series(ids, dtype=object))
        rows.insert(1, "size", study.sizes[records])
        if study.sample_of_record is not None:
            rows["sample"] = np.array(study.amplicons.samples, object)[study.sample_of_record[records]]
        if self.settings["per_sample"]:
            rows["reads_removed"] = self._reads_removed[records]
        return rows

    def _ids_removed_everywhere(self) -> list[str]:
        """An id can recur in several samples, and stay in some of them."""
        gone = dict.fromkeys(compress(self.study.ids, self.removed.tolist()))
        for name in compress(self.study.ids, (~self.removed).tolist()):
            gone.pop(name, None)
        return list(gone)


def expect_prediction(
    folder: Location, study: Study, reference: Location | None, report: bool, uchimeout: bool, accnos: bool
) -> None:
    """Make now the refusals that `Prediction.write` would bring."""
    _check_ids(study, uchimeout, accnos)
    extras = [REPORT, MULTIQC] * report + [_UCHIMEOUT] * uchimeout + [_ACCNOS] * accnos
    names = [*filtered_files(study), PREDICTIONS, SUMMARY, *extras]
    expect_results(folder, "predict", names, study.sources, filter(None, [reference]))


def check_printable(study: Study) -> None:
    """Make the refusals of `Prediction.write_clean`."""
    if len(study.files) > 1:
        raise CatchError("several input files cannot share standard output; name a folder with -o")
    if study.table and not study.files:
        study.table.check_writable()


def _check_ids(study: Study, uchimeout: bool, accnos: bool) -> None:
    if study.table:
        study.table.check_writable()
    if accnos and study.ids_clash:
        raise CatchError(
            f"{study.name}: ids stand for different sequences in different samples, so a list of "
            "them would remove real ones; leave out --accnos, or give every record its own id"
        )
    for ids in study.ids.batches() if uchimeout else ():
        check_exact(ids, "id", study.name)


def _as_json(setting: object) -> object:
    if setting is None or isinstance(setting, str | bool | float | int):
        return setting
    return str(setting) if isinstance(setting, Path) else type(setting).__name__
