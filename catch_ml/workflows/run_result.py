"""The result of `run`, and its folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import vstack

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.letters import MATE_GAP
from catch_ml.evaluation.mock import MockAssessment
from catch_ml.formats.features import write_features
from catch_ml.formats.folders import READS
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.sources import Location
from catch_ml.formats.tsv import as_tsv
from catch_ml.inference.methods import METHODS
from catch_ml.inference.result import NamedFeatures
from catch_ml.preparation.losses import LOSSES
from catch_ml.report.files import write_page
from catch_ml.report.page import Html, Section
from catch_ml.report.run import run_sections
from catch_ml.workflows.lost_reads import LATER_LOSSES
from catch_ml.workflows.stages import Notes

AMPLICON_TABLE, MOCK_FOLDER = "amplicons.tsv", "mock"


def in_one_table(features: Mapping[str, Amplicons]) -> tuple[Amplicons, list[str]]:
    """The features of all amplicons, and the amplicon of each.

    Two that start alike can give the same feature if a method cuts reads short. That one has both names.
    """
    parts = list(features.values())
    if len(parts) == 1:
        return parts[0], [*features] * len(parts[0])
    sequences = [sequence for part in parts for sequence in part.sequences]
    counts = vstack([part.counts for part in parts], "csr")
    table = Amplicons.merged(sequences, counts, parts[0].samples, parts[0].has_abundances)
    names: dict[str, list[str]] = {}
    for name, part in features.items():
        for sequence in part.sequences:
            names.setdefault(sequence, []).append(name)
    return table, [" + ".join(names[sequence]) for sequence in table.sequences]


def sizes_by_amplicon(features: Mapping[str, Amplicons]) -> dict[str, dict[str, int]]:
    return {
        name: {
            "features": len(own),
            "features_with_mate_gap": sum(MATE_GAP in sequence for sequence in own.sequences),
            "reads": int(own.sizes.sum()),
        }
        for name, own in features.items()
    }


@dataclass(frozen=True, repr=False)
class Run(NamedFeatures):
    """`features` are the ASVs or OTUs, and `amplicon_of` names the amplicon of each.

    `amplicon_sizes` has the features and reads of each amplicon. `notes` go by step, in order; those in
    `reused` were not redone.
    """

    features: Amplicons
    amplicon_of: list[str]
    amplicon_sizes: Mapping[str, Mapping[str, int]]
    method: str
    notes: Mapping[str, Notes]
    inputs: list[Path]
    references: list[Path]
    reused: list[str]
    mock: MockAssessment | None = None

    @cached_property
    def kept(self) -> pd.DataFrame:
        """Each sample's reads after each step, as in reads.tsv."""
        columns = {step: reads for notes in self.notes.values() for step, reads in notes.kept.items()}
        return pd.DataFrame(columns, pd.Index(self.features.samples, object, name="sample"))

    @cached_property
    def dropped(self) -> pd.DataFrame:
        """Each sample's reads that were lost to each cause: the columns of reads.tsv after `kept`."""
        columns: dict[str, Any] = {}
        for causes in self._dropped_by_step.values():
            for cause, reads in causes.items():
                columns[cause] = columns.get(cause, 0) + np.array(reads, np.int64)
        later = [cause for cause in LATER_LOSSES if cause in columns]
        order = [*self.notes["preparation"].summary["dropped"], *later]
        return pd.DataFrame({cause: columns[cause] for cause in order}, self.kept.index)

    @cached_property
    def amplicon_table(self) -> pd.DataFrame:
        """By feature, as in amplicons.tsv: its `amplicon`, and whether it has a `mate_gap`."""
        gaps = np.array([MATE_GAP in sequence for sequence in self.features.sequences], bool)
        columns = {"amplicon": np.array(self.amplicon_of, object), "mate_gap": gaps}
        return pd.DataFrame(columns, pd.Index(self.ids, object, name="id"))

    @property
    def chimeric_reads(self) -> int:
        """Those that CATCh removed in either step, and those of what the method's own filter dropped."""
        return sum(map(self._chimeric_reads_of, self.amplicon_sizes))

    @property
    def notices(self) -> list[str]:
        mock = [*self.mock.notices, str(self.mock)] if self.mock else []
        return [notice for notes in self.notes.values() for notice in notes.notices] + mock

    @property
    def warnings(self) -> list[str]:
        mock = self.mock.warnings if self.mock else []
        return [warning for notes in self.notes.values() for warning in notes.warnings] + mock

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "method": self.method,
            "order": list(self.notes),
            "features": len(self.features),
            "reads": int(self.features.sizes.sum()),
            "chimeric_reads": self.chimeric_reads,
            "steps": self.kept.sum().to_dict(),
            "dropped": self.dropped.sum().to_dict(),
            "samples": self.kept.to_dict("index"),
            "amplicons": {name: self._summary_of(name) for name in self.amplicon_sizes},
            **{name: notes.summary for name, notes in self.notes.items()},
            **({"mock": self.mock.summary} if self.mock else {}),
            "notices": self.notices,
            "warnings": self.warnings,
            "inputs": list(map(str, self.inputs + self.references)),
            "versions": {"catch-ml": __version__},
        }

    def write(self, folder: Location, *, biom: bool = False) -> None:
        """Write all results, or none, to `folder`; those of an earlier run are replaced."""
        references = self.references + (self.mock.inputs if self.mock else [])
        with output_folder(folder, "run", self.inputs, references) as staging:
            if self.mock:
                self.mock.write_tables(staging / MOCK_FOLDER)
            several = len(self.amplicon_sizes) > 1
            write_features(staging, self.ids, self.features, biom, self.amplicon_of if several else None)
            texts = {name: text for notes in self.notes.values() for name, text in notes.files.items()}
            texts[READS] = as_tsv(self.kept.join(self.dropped).reset_index())
            texts[AMPLICON_TABLE] = as_tsv(self.amplicon_table.reset_index())
            for name, text in texts.items():
                write_text(staging / name, text)
            source = Path(os.path.commonpath(self.inputs)).name
            sections = run_sections(self.summary, self.kept, self._causes, self.features, self.mock)
            sections += [
                Section(title, [Html(html)]) for title, html in self.notes["chimeras"].sections.items()
            ]
            write_page(staging, "Amplicon report", source, sections)
            write_json(staging / SUMMARY, self.summary)

    def __str__(self) -> str:
        kept, given = self.summary["reads"], self.summary["steps"]["input"]
        return (
            f"{self.method}: {len(self.features):,} {METHODS[self.method].unit}s hold {kept:,} of {given:,} "
            f"reads ({kept / given:.1%}); {self.chimeric_reads:,} reads were chimeric."
        )

    @cached_property
    def _dropped_by_step(self) -> dict[str, dict[str, list[int]]]:
        return {step: causes for notes in self.notes.values() for step, causes in notes.dropped.items()}

    @property
    def _causes(self) -> dict[str, dict[str, int]]:
        """By step, the reads that were lost to each cause, which is given in words."""
        words = {loss.name: loss.what for loss in LOSSES.values()} | LATER_LOSSES
        return {
            step: {words[cause]: sum(reads) for cause, reads in causes.items()}
            for step, causes in self._dropped_by_step.items()
        }

    def _chimeric_reads_of(self, amplicon: str) -> int:
        summaries = (notes.summary_of(amplicon) for notes in self.notes.values())
        return sum(summary.get("details", summary).get("chimeric_reads", 0) for summary in summaries)

    def _summary_of(self, amplicon: str) -> dict[str, Any]:
        return {
            "mode": self.notes["chimeras"].summary_of(amplicon)["mode"],
            "prepared_reads": self.notes["preparation"].summary_of(amplicon)["reads"],
            "chimeric_reads": self._chimeric_reads_of(amplicon),
            **self.amplicon_sizes[amplicon],
        }
