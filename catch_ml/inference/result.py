"""The results of `infer` and `sweep`, and their files."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs
from catch_ml.formats.claim import expect_results
from catch_ml.formats.features import feature_files, write_features
from catch_ml.formats.folders import MEMBERS
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.sources import Location
from catch_ml.formats.study import Result, Study, as_counted, study_of
from catch_ml.formats.tsv import as_tsv, check_exact
from catch_ml.inference.methods import METHODS

_SWEEP = "sweep.tsv"


def expect_inference(
    folder: Location, study: Study, method: str, biom: bool, thresholds: list[float] | None
) -> None:
    """Make now the refusals that writing the features of a study would bring."""
    check_exact(study.amplicons.samples, "sample name", study.name)
    names = [*feature_files(biom), SUMMARY] + [MEMBERS] * METHODS[method].members
    if thresholds:
        names = [*(f"{at}/{name}" for at in thresholds for name in names), _SWEEP, SUMMARY]
    expect_results(folder, "infer", names, study.sources)


class NamedFeatures(Result):
    """The ids of the features that a method found, and what goes by them."""

    features: Amplicons
    method: str

    @cached_property
    def ids(self) -> list[str]:
        return [f"{METHODS[self.method].unit}{number}" for number in range(1, len(self.features) + 1)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Features by samples, as in table.tsv."""
        return pd.DataFrame(self.features.counts.toarray(), self.ids, self.features.samples)

    @cached_property
    def sequences(self) -> dict[str, str]:
        """The sequence of each feature's id."""
        return dict(zip(self.ids, self.features.sequences, strict=True))

    def as_study(self) -> Study:
        return study_of(as_counted(self.features), self.ids)


@dataclass(frozen=True, repr=False)
class Inference(NamedFeatures):
    """`features` are the ASVs or OTU centroids, most reads first, with their counts by sample.

    `steps` gives each sample's reads after each step. `feature_of_unique` goes by the rows of the input's
    amplicons, and `feature_of_record` by the records of `study`; -1 means left out. `dada2` and `deblur`
    have neither. `chimeric` has each sample's reads that the method's own filter dropped.
    """

    features: Amplicons
    feature_of_unique: Longs | None
    method: str
    settings: dict[str, Any]
    steps: dict[str, Longs]
    notices: list[str]
    warnings: list[str]
    details: dict[str, Any]
    study: Study
    chimeric: Longs | int = 0
    feature_of_record: Longs | None = None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "method": self.method,
            "features": len(self.features),
            "reads": int(self.features.sizes.sum()),
            "steps": {step: int(reads.sum()) for step, reads in self.steps.items()},
            "samples": pd.DataFrame(self.steps, pd.Index(self.features.samples, object)).to_dict("index"),
            "notices": self.notices,
            "warnings": self.warnings,
            "inputs": [source.name for source in self.study.sources],
            "parameters": self.settings,
            "details": self.details,
            "versions": {"catch-ml": __version__},
        }

    def write(self, folder: Location, *, biom: bool = False) -> None:
        """Write all results, or none, to `folder`; those of an earlier run are replaced."""
        with output_folder(folder, "infer", self.study.sources) as staging:
            self.write_into(staging, biom=biom)

    def write_into(self, staging: Path, *, biom: bool = False) -> None:
        """Write the files straight into a folder, for callers that have their own `output_folder`."""
        write_features(staging, self.ids, self.features, biom)
        if self.feature_of_record is not None:
            write_text(
                staging / MEMBERS, self.study.ids.tables(partial(self._members, self.feature_of_record))
            )
        write_json(staging / SUMMARY, self.summary)

    def _members(self, features: Longs, ids: list[str], records: slice) -> pd.DataFrame:
        columns = {"id": ids, "feature": np.array([*self.ids, ""], object)[features[records]]}
        if (samples := self.study.sample_of_record) is not None:
            columns["sample"] = np.array(self.features.samples, object)[samples[records]]
        return pd.DataFrame(columns, dtype=object)

    def __str__(self) -> str:
        kept, given = int(self.features.sizes.sum()), int(self.steps["input"].sum())
        return (
            f"{self.method}: {len(self.features):,} {METHODS[self.method].unit}s hold "
            f"{kept:,} of {given:,} reads ({kept / max(given, 1):.1%})."
        )


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    """The result at each threshold, from the narrowest up. `sweep[0.03]` gives one."""

    results: dict[float, Inference]

    def __getitem__(self, threshold: float) -> Inference:
        return self.results[round(threshold, 9)]

    @property
    def overview(self) -> pd.DataFrame:
        """The columns `threshold`, `features` and `reads`, as in sweep.tsv."""
        rows = [(at, len(each.features), int(each.features.sizes.sum())) for at, each in self.results.items()]
        return pd.DataFrame(rows, columns=["threshold", "features", "reads"])

    @property
    def notices(self) -> list[str]:
        return list(dict.fromkeys(text for result in self.results.values() for text in result.notices))

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(text for result in self.results.values() for text in result.warnings))

    def write(self, folder: Location, *, biom: bool = False) -> None:
        """Write sweep.tsv and, in a folder named after each threshold, what `infer` writes."""
        first = next(iter(self.results.values()))
        with output_folder(folder, "infer", first.study.sources) as staging:
            for threshold, result in self.results.items():
                (staging / str(threshold)).mkdir()
                result.write_into(staging / str(threshold), biom=biom)
            write_text(staging / _SWEEP, as_tsv(self.overview))
            write_json(staging / SUMMARY, {"method": first.method, "sweep": self.overview.to_dict("records")})

    def __str__(self) -> str:
        counts = (f"{len(result.features):,} at {threshold}" for threshold, result in self.results.items())
        return f"Features by {next(iter(self.results.values())).method}: {', '.join(counts)}."
