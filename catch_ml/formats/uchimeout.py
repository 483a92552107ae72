"""The 18-column table that vsearch writes with `--uchimeout`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Flags
from catch_ml.formats.study import Study
from catch_ml.formats.tsv import as_text

_PARENTS = ["parent_a", "parent_b", "closest"]
_IDENTITIES = [f"identity_{pair}" for pair in ("model", "a", "b", "ab", "closest")]
_VOTES = [f"{side}_{vote}" for side in ("left", "right") for vote in ("yes", "no", "abstain")]
_NO_MODEL = "\t".join("*" * 8 + "0" * 6 + "*")


def uchimeout_lines(
    study: Study, scores: pd.DataFrame, reference_ids: Sequence[str], removed: Flags
) -> Iterator[str]:
    """A row for each record, most abundant sequence first. `scores` has a row for each unique sequence."""
    labels = [header.split(maxsplit=1)[0] for records in study.records() for header in records.headers]
    names = [
        *(labels[record] for record in study.representatives.tolist()),
        *map(as_text, reference_ids),
        "*",
    ]
    scores = scores.fillna(0)
    modelled = (scores["parent_a"] >= 0) & (scores["parent_b"] >= 0)
    cells = zip(
        *([names[row] for row in scores[column].tolist()] for column in _PARENTS),
        *([f"{value:.1f}" for value in scores[column].tolist()] for column in _IDENTITIES),
        *([f"{value:.0f}" for value in scores[column].tolist()] for column in _VOTES),
        [f"{value:.1f}" for value in scores["divergence"].tolist()],
        strict=True,
    )
    models = ["\t".join(row) if found else _NO_MODEL for row, found in zip(cells, modelled, strict=True)]
    score, uniques = scores["score"].tolist(), study.amplicons.unique_of_record
    for record in np.argsort(uniques, kind="stable").tolist():
        unique, verdict = uniques[record], "Y" if removed[record] else "N"
        yield f"{score[unique]:.4f}\t{labels[record]}\t{models[unique]}\t{verdict}\n"
