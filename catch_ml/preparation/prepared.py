"""The result of read preparation, and its folder."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.qualities import PHRED_OFFSET, Qualities
from catch_ml.formats.features import write_uniques
from catch_ml.formats.folders import READS, UNIQUES, sample_file
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import create, output_folder, write_json, write_text
from catch_ml.formats.sequences import Records
from catch_ml.formats.sources import Location
from catch_ml.formats.study import Result, Study, study_of
from catch_ml.formats.tsv import as_tsv
from catch_ml.runtime.parallel import chunks
from catch_ml.tidying.dereplication import of_cells


def prepared_files(samples: list[str]) -> list[str]:
    return [UNIQUES, READS, SUMMARY, *map(sample_file, samples)]


@dataclass(frozen=True, repr=False)
class Prepared(Result):
    """Unique sequences with their counts and mean qualities, and what became of the other reads.

    `kept` has the reads of each sample that are left after each step, and `dropped` those lost to each
    cause. A pair counts as one read. `parameters` holds the settings as they were used. `amplicon_of` names
    the amplicon of each sequence, by its primers.
    """

    amplicons: Amplicons
    qualities: Qualities
    kept: pd.DataFrame
    dropped: pd.DataFrame
    parameters: dict[str, Any]
    inputs: list[Path]
    notices: list[str]
    warnings: list[str]
    amplicon_of: list[str]

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "sequences": len(self.amplicons),
            "steps": self.kept.sum().to_dict(),
            "dropped": self.dropped.sum().to_dict(),
            "samples": self.kept.to_dict("index"),
            "parameters": self.parameters,
            "notices": self.notices,
            "warnings": self.warnings,
            "inputs": list(map(str, self.inputs)),
            "versions": {"catch-ml": __version__},
        }

    def write(self, folder: Location) -> None:
        """Write uniques.fasta, a dereplicated FASTQ file for each sample, reads.tsv and summary.json."""
        with output_folder(folder, "prepare", self.inputs) as staging:
            ids = (f"uniq{row + 1}" for row in range(len(self.amplicons)))
            write_uniques(staging / UNIQUES, ids, self.amplicons)
            self._write_samples(staging)
            write_text(staging / READS, as_tsv(self.kept.join(self.dropped).reset_index()))
            write_json(staging / SUMMARY, self.summary)

    def __str__(self) -> str:
        given, *_, kept = self.kept.sum()
        return (
            f"Kept {kept:,} of {given:,} reads ({kept / given:.1%}) as {len(self.amplicons):,} unique "
            f"sequences. Samples: {len(self.kept):,}."
        )

    def as_study(self) -> Study:
        return study_of(self.amplicons, qualities=self.qualities)

    def _write_samples(self, folder: Path) -> None:
        cells = self.amplicons.counts.tocoo()
        order = np.lexsort((-cells.data, cells.col))
        bounds = np.searchsorted(cells.col[order], np.arange(len(self.amplicons.samples) + 1)).tolist()
        for column, sample in enumerate(self.amplicons.samples):
            with create(folder / sample_file(sample)) as fastq:
                for part in chunks(bounds[column], bounds[column + 1], 20_000):
                    chosen = order[part]
                    rows, qualities = cells.row[chosen], of_cells(self.qualities, chosen)
                    text = (qualities.scores + PHRED_OFFSET).tobytes().decode("ascii")
                    scores = [text[start:stop] for start, stop in pairwise(qualities.starts.tolist())]
                    pairs = zip(rows.tolist(), cells.data[chosen].tolist(), strict=True)
                    headers = [f"uniq{row + 1};size={size}" for row, size in pairs]
                    fastq.write(Records(headers, self.amplicons.at(rows), scores).text())
