"""How well OTUs agree with known species, by the measures of Chen et al. (2013)."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catch_ml import __version__
from catch_ml.evaluation.diversity import shannon
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.sources import Location
from catch_ml.formats.study import Result
from catch_ml.formats.tsv import as_tsv

RUN_COLUMNS = ["method", "threshold", "subsample"]


def overlaps(species: ArrayLike, clusters: ArrayLike, reads: ArrayLike = 1) -> pd.DataFrame:
    """A row for each `species` and `cluster` that share `reads`, with Chen's `precision` and `recall`.

    They are those reads as a share of the cluster, and of the species. Missing labels are left out.
    """
    items = pd.DataFrame(
        {"species": np.asarray(species), "cluster": np.asarray(clusters), "reads": np.asarray(reads)}
    )
    cells = items[items["reads"] > 0].groupby(["species", "cluster"], as_index=False)["reads"].sum()
    for measure, whole in (("precision", "cluster"), ("recall", "species")):
        cells[measure] = cells["reads"] / cells.groupby(whole)["reads"].transform("sum")
    return cells


def cluster_agreement(cells: pd.DataFrame) -> dict[str, float]:
    """From `overlaps`: the `nid`, and the `precision` and `recall` of the average read."""
    if cells.empty:
        return dict.fromkeys(["nid", "precision", "recall"], math.nan)
    entropies = [shannon(cells.groupby(whole)["reads"].sum()) for whole in ("species", "cluster")]
    # The larger entropy less the mutual information is the joint entropy less the smaller one.
    distance = (shannon(cells["reads"]) - min(entropies)) / max(entropies) if max(entropies) else 0.0
    means = {name: float(np.average(cells[name], weights=cells["reads"])) for name in ("precision", "recall")}
    return {"nid": max(distance, 0.0)} | means


_TABLES = ("scores", "means", "best", "cells")
CLUSTER_FILES = (*(f"{name}.tsv" for name in _TABLES), SUMMARY)


@dataclass(frozen=True, repr=False)
class ClusterAssessment(Result):
    """`scores` has a row for each method, threshold and subsample, and `cells` has the `overlaps` of each."""

    scores: pd.DataFrame
    cells: pd.DataFrame
    parameters: dict[str, Any]
    paths: list[Path]
    notices: list[str]
    warnings: list[str]

    @cached_property
    def means(self) -> pd.DataFrame:
        """The scores of each method and threshold, averaged over the subsamples, with `nid_sd`."""
        groups = self.scores.drop(columns="subsample").groupby(RUN_COLUMNS[:2], sort=False, dropna=False)
        return groups.mean().assign(nid_sd=groups["nid"].std()).reset_index()

    @cached_property
    def best(self) -> pd.DataFrame:
        """Each method's first row of `means` with the least NID.

        `nid_mean_below` and `nid_sd_below` go over the thresholds up to that one, as Chen's do.
        """
        rows = []
        for _, curve in self.means.groupby("method", sort=False):
            below = curve.iloc[: curve["nid"].fillna(math.inf).round(12).argmin() + 1]
            spread = {"nid_mean_below": below["nid"].mean(), "nid_sd_below": below["nid"].std()}
            rows.append(below.iloc[-1].to_dict() | spread)
        return pd.DataFrame(rows)

    def write(self, folder: Location) -> None:
        """Write scores.tsv, means.tsv, best.tsv, cells.tsv and summary.json."""
        with output_folder(folder, "evaluate clusters", self.paths) as staging:
            for name in _TABLES:
                write_text(staging / f"{name}.tsv", as_tsv(getattr(self, name).round(6)))
            messages = {"notices": self.notices, "warnings": self.warnings}
            write_json(
                staging / SUMMARY,
                messages | {"parameters": self.parameters, "versions": {"catch-ml": __version__}},
            )

    def __str__(self) -> str:
        best = self.best.sort_values("nid", kind="stable").iloc[0]
        where = (
            ""
            if math.isnan(best["threshold"])
            else f", the least, by {best['method']} at {best['threshold']:g}"
        )
        return f"NID {best['nid']:.4f}{where}: {best['otus']:,.0f} OTUs for {best['species']:,.0f} species."
