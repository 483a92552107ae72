"""`evaluate_chimeras`: verdicts against known labels."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from catch_ml.core.errors import CatchError, brief
from catch_ml.evaluation.chimeras import agreement
from catch_ml.formats.delimited import number_in, read_columns
from catch_ml.formats.folders import PREDICTIONS
from catch_ml.formats.headers import match_key
from catch_ml.formats.labels import read_labels
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.tsv import from_text

if TYPE_CHECKING:
    from catch_ml.workflows.predict import Prediction

type Calls = Prediction | pd.DataFrame | Location


def evaluate_chimeras(predictions: Calls, labels: pd.DataFrame | Location) -> pd.DataFrame:
    """The `agreement` of predictions with labels, in two rows: by `sequences` and by `reads`.

    `predictions` is the result of `predict`, its table, or its output folder. A sequence is an id here.
    What is labelled `unclear`, or not at all, is left out and counted as `not_scored`.
    """
    if not isinstance(predictions, pd.DataFrame | str | os.PathLike):
        from catch_ml.workflows.predict import Prediction  # which files do without, and Numba too

        if not isinstance(predictions, Prediction):
            raise CatchError(f"a {type(predictions).__name__} has no verdicts; give the result of predict")
        predictions = predictions.predictions
    elif not isinstance(predictions, pd.DataFrame) and Path(predictions).is_dir():
        predictions = Path(predictions) / PREDICTIONS
    called_source, labels_source = Source.at(predictions), Source.at(labels)
    calls, truth = _read_calls(called_source), read_labels(labels_source)
    truth["id"] = truth["id"].map(from_text)
    keys = ["id"]
    if "sample" in calls and "community" in truth and truth["community"].isin(calls["sample"]).all():
        truth, keys = truth.rename(columns={"community": "sample"}), ["id", "sample"]
    truth = truth[[*keys, "label"]].drop_duplicates()
    for problem, faulty in {
        "has different labels in different communities": truth.duplicated(keys),
        f"is not in {called_source.name}": ~truth["id"].isin(calls["id"]),
    }.items():
        if faulty.any():
            raise CatchError(
                f"{labels_source.name}: {brief(truth['id'][faulty.idxmax()])} {problem} "
                f"({faulty.sum():,} such ids); give the labels of the reads that were judged"
            )
    calls = calls.groupby([*keys, "chimera"], as_index=False)[["size", "reads_removed"]].sum()
    calls = calls.merge(truth, "left", on=keys)
    scored, chimera = calls["label"].isin(["chimera", "good"]), calls["label"] == "chimera"
    if not scored.any():
        raise CatchError(f"{labels_source.name}: no record is labelled chimera or good; label at least one")
    tallies = {
        "sequences": (calls["chimera"].astype(int), pd.Series(1, calls.index)),
        "reads": (calls["reads_removed"], calls["size"]),
    }
    rows = [
        agreement(chimera[scored], flagged[scored], totals[scored])
        | {"not_scored": int(totals[~scored].sum())}
        for flagged, totals in tallies.values()
    ]
    return pd.DataFrame(rows, pd.Index(list(tallies), name="by"))


def _read_calls(source: Source) -> pd.DataFrame:
    required = ("id", "size", "chimera")
    text = read_columns(source, dict.fromkeys([*required, "sample", "reads_removed"], ()), required)
    calls = text.assign(id=text["id"].map(from_text).map(match_key))
    if "sample" in text:
        calls["sample"] = text["sample"].map(from_text)
    for column in {"size", "reads_removed"} & set(text):
        calls[column] = text[column].map(number_in)
    calls["chimera"] = text["chimera"].map(lambda cell: {"true": True, "false": False}.get(cell.lower()))
    if (faulty := calls.isna().any(axis=1)).any():
        raise CatchError(
            f"{source.name}: line {faulty.idxmax()} needs a number for size and true or false for chimera; "
            "give the predictions.tsv that predict wrote"
        )
    calls["chimera"] = calls["chimera"].astype(bool)
    return calls if "reads_removed" in calls else calls.assign(reads_removed=calls["size"] * calls["chimera"])
