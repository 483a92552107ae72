"""How well a feature table recovers a community of known strains."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags
from catch_ml.core.errors import listed
from catch_ml.evaluation.categories import CATEGORIES, Categorised
from catch_ml.evaluation.strains import Strains
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.sources import Location
from catch_ml.formats.study import Result
from catch_ml.formats.tsv import as_tsv

_NAMED_AS_MOCK = r"(?i)mock|zymo|(?<![a-z])pos(?:itive)?[ ._-]?(?:control|ctrl)"

MOCK_TABLES = ("samples.tsv", "features.tsv", "strains.tsv", "rarefaction.tsv")
MOCK_FILES = (*MOCK_TABLES, SUMMARY)


@dataclass(frozen=True, repr=False)
class MockAssessment(Result):
    """The tables that `write` saves under their names.

    `samples` has the scores of each sample, `features` the category of each feature in each sample,
    `strains` the reads that match each strain exactly, and `rarefaction` the curves.
    """

    samples: pd.DataFrame
    features: pd.DataFrame
    strains: pd.DataFrame
    rarefaction: pd.DataFrame
    settings: dict[str, Any]
    inputs: list[Path]
    notices: list[str]
    input_warnings: list[str]

    @property
    def warnings(self) -> list[str]:
        if self.samples.empty:
            problem = f"No sample resembles {self.settings['reference']}; name the mocks with --mock-sample."
            return [*self.input_warnings, problem]
        if not self.samples["reference"].any():
            return [
                *self.input_warnings,
                f"No feature of {listed(self.samples.index)} matches {self.settings['reference']} exactly. "
                "Check that these are mock samples, and that the references cover the sequenced region.",
            ]
        return self.input_warnings

    def positive_controls(self) -> MockAssessment:
        """Only the samples that are named as mocks, or in which half the strains hold half the reads."""
        scores = self.samples
        alike = (scores["strain_recall"] >= 0.5) & (
            scores["reference_share"] + scores["ref_noisy_share"] >= 0.5
        )
        return self._only((alike | scores.index.str.contains(_NAMED_AS_MOCK)).to_numpy())

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json. Undefined and infinite scores are null."""
        return {
            "samples": json.loads(self.samples.to_json(orient="index")),
            "missing_strains": {
                name: reads.index[reads == 0].tolist() for name, reads in self.strains.items()
            },
            "notices": self.notices,
            "warnings": self.warnings,
            "parameters": self.settings,
            "versions": {"catch-ml": __version__},
        }

    def write(self, folder: Location) -> None:
        """Write all results, or none, to `folder`; those of an earlier run are replaced."""
        with output_folder(folder, "evaluate mock", self.inputs) as staging:
            self.write_tables(staging)
            write_json(staging / SUMMARY, self.summary)

    def write_tables(self, folder: Path) -> None:
        """Write the four tables straight into a folder, for callers that have their own `output_folder`."""
        strains = self.strains.reset_index(allow_duplicates=True)
        frames = self.samples.reset_index(), self.features, strains, self.rarefaction
        for name, frame in zip(MOCK_TABLES, frames, strict=True):
            write_text(folder / name, as_tsv(frame.round(6)))

    def _only(self, chosen: Flags) -> MockAssessment:
        kept = self.samples.index[chosen]
        return replace(
            self,
            samples=self.samples[chosen],
            features=self.features[self.features["sample"].isin(kept)],
            strains=self.strains.loc[:, chosen],
            rarefaction=self.rarefaction[self.rarefaction["sample"].isin(kept)],
        )

    def __str__(self) -> str:
        if self.samples.empty:
            return "No positive control was found."

        def span(column: str) -> str:
            return " to ".join(f"{value:,}" for value in self.samples[column].agg(["min", "max"]).unique())

        where = listed(self.samples.index) if len(self.samples) == 1 else f"{len(self.samples):,} samples"
        return (
            f"{where}: {span('strains_found')} of {len(self.strains):,} strains found; "
            f"{span('reference')} exact matches among {span('features')} features."
        )


def caruso_scores(categories: pd.DataFrame, strains: int) -> pd.DataFrame:
    """Recall and both precisions, from a column of feature counts for each category."""
    true = categories["reference"]
    return pd.DataFrame(
        {
            "recall": true / true.clip(lower=strains),
            "overall_precision": true / categories.sum(axis=1),
            "technical_precision": true / (true + categories["ref_noisy"]),
        }
    )


def scores_by_sample(cells: pd.DataFrame, by_strain: pd.DataFrame, strains: int | None) -> pd.DataFrame:
    samples = pd.Index(by_strain.columns, object, name="sample")
    tallies = np.zeros((2, len(samples), len(CATEGORIES)), np.int64)
    for tally, amounts in zip(tallies, (1, cells["reads"].to_numpy()), strict=True):
        np.add.at(tally, (cells["sample"], cells["category"]), amounts)
    features, reads = (pd.DataFrame(tally, samples, CATEGORIES) for tally in tallies)
    found = (by_strain > 0).sum()
    parts = [
        features.sum(axis=1).rename("features"),
        features,
        found.rename("strains_found"),
        (found / len(by_strain)).rename("strain_recall"),
        caruso_scores(features, strains or len(by_strain)),
        reads.div(reads.sum(axis=1), axis=0).add_suffix("_share"),
    ]
    return pd.concat(parts, axis=1).set_axis(samples)


def _strain_links(found: Categorised, members: Strains) -> pd.DataFrame:
    features, targets, distances = found.members
    links = {"feature": features, "strain": np.array(members.names, object)[targets], "distance": distances}
    return pd.DataFrame(links).drop_duplicates().sort_values(["feature", "strain"])


def reads_by_strain(found: Categorised, mocks: Amplicons, members: Strains) -> pd.DataFrame:
    """A feature that several strains share counts in full for each."""
    exact = found.cells.merge(_strain_links(found, members).query("distance == 0"))
    strains = pd.Index(sorted(set(members.names)), object, name="strain")
    reads = np.zeros((len(strains), len(mocks.samples)), np.int64)
    np.add.at(reads, (strains.get_indexer(exact["strain"]), exact["sample"]), exact["reads"])
    return pd.DataFrame(reads, strains, mocks.samples)


def categories_by_feature(
    found: Categorised, ids: NDArray[np.object_], samples: list[str], members: Strains
) -> pd.DataFrame:
    closest = (
        _strain_links(found, members)
        .groupby("feature")
        .agg(strain=("strain", ", ".join), distance=("distance", "min"))
    )
    cells = found.cells.sort_values(["sample", "reads", "feature"], ascending=[True, False, True])
    cells = cells.join(closest.astype({"distance": "Int64"}), on="feature").assign(
        sample=np.array(samples, object)[cells["sample"]],
        id=ids[cells["feature"]],
        category=np.array(CATEGORIES, object)[cells["category"]],
    )
    return cells[["sample", "id", "reads", "category", "strain", "distance"]].reset_index(drop=True)
