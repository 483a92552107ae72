"""Training rows: features with a label, a weight and a group, and their files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from catch_ml.ensemble.features.fit import NEAR_EDITS, log_count
from catch_ml.ensemble.features.reference import PREFIX, WORST_COMPANY
from catch_ml.ensemble.findings import Findings
from catch_ml.ensemble.model import bundled, is_denoised, is_noisy, shipped_name

# Rows of one `group` stay in one fold. Every other column is a feature.
BOOKKEEPING = ["chimera", "weight", "group"]
_SIZE_DAMPING = 0.7  # 0 would weigh all rows alike, and 1 all communities
# Among denoised sequences the reads say most, and further reference features only blur the kernel.
_REFERENCE_FEATURES_WHEN_DENOISED = (
    *("uchime_log_score", "slayer_support", "pintail_log_excess", "decipher_log_tiles"),
    *("single_edits", "edits", "segments", "gain", "net_gain", "gain_share"),
    *("sample_exact_matches", "sample_novelty"),
)


def labels_by_row(records: pd.DataFrame, rows: int) -> pd.DataFrame:
    """The labels of records, by their tidy `row`. A row whose records disagree, or have none, is unclear."""
    by_row = records.sort_values(list(records.columns)).groupby("row")
    table = by_row.first().assign(label=by_row["label"].first().where(by_row["label"].nunique() == 1))
    return table.reindex(range(rows)).fillna("unclear")


def examples_of(findings: Findings, labels: ArrayLike, groups: ArrayLike) -> pd.DataFrame:
    """The rows of one community that are left to the model.

    One that has no clear label, or is a chimera's misreading, weighs nothing. Others weigh less the larger
    their community is, so that a few deep ones do not rule the model.
    """
    labels, rules = np.asarray(labels), findings.rules
    chimera = labels == "chimera"
    inherits = (rules.sources != np.arange(len(labels))) & chimera[rules.sources]
    usable = (chimera | (labels == "good")) & rules.in_doubt & ~inherits
    weight = usable * (1000 / (usable.sum() + 100)) ** _SIZE_DAMPING  # one of 900 rows weighs 1 a row
    if findings.errors:  # a template's verdict is that of all its reads
        weight = weight * np.sqrt(findings.cases.reads)
    bookkeeping = pd.DataFrame({"chimera": chimera, "weight": weight, "group": groups})
    features = findings.features
    if findings.denoised:
        wanted = [PREFIX + name for name in _REFERENCE_FEATURES_WHEN_DENOISED]
        features = features[[name for name in features if name in wanted or not name.startswith(PREFIX)]]
    if (
        not findings.denovo_fit and not findings.errors
    ):  # a model clips its features to the range that it learned from
        features = features.assign(
            **{name: features[name].clip(upper=most) for name, most in WORST_COMPANY.items()}
        )
    return pd.concat([features, bookkeeping], axis=1)[rules.in_doubt]


def thinned(examples: pd.DataFrame, rows: int, rng: Generator) -> pd.DataFrame:
    """A sample of about that many rows, which favours the hard ones and makes up for it by weight."""
    examples = examples[examples["weight"] > 0]
    explained = examples.filter(regex="gain_share$").max(axis=1).to_numpy()
    hard = np.where(examples["chimera"], explained < 0.8, explained > 0)
    favour = np.ones(len(examples))
    if is_noisy(examples):  # templates are few, and matter most
        favour = np.exp(examples["reads"].to_numpy())
    if is_denoised(examples):
        hard |= examples["single_edits"].to_numpy() <= log_count(NEAR_EDITS, NEAR_EDITS)
        # Abundant joins and their look-alikes are few, and matter most.
        suspect = examples["chimera"] | (examples["yield_relative_excess"] < np.log(1000))
        favour = np.where(suspect, np.exp(examples["reads"] / 2), 1)
    strata = 2 * examples["chimera"].to_numpy() + hard
    quotas = rows * np.array([0.15, 0.4, 0.1, 0.35])  # good: easy, hard; chimeras: easy, hard
    chance = np.minimum(1, favour * (quotas / np.maximum(np.bincount(strata, favour, 4), 1))[strata])
    return examples.assign(weight=examples["weight"] / chance)[rng.random(len(chance)) < chance]


def write_examples(path: Path, communities: Sequence[pd.DataFrame]) -> None:
    """Half precision is ample for features, and halves the files."""
    table = pd.concat(communities)
    kinds = {"chimera": np.bool_, "weight": np.float32, "group": np.int32}
    np.savez_compressed(path, **{name: table[name].to_numpy(kinds.get(name, np.float16)) for name in table})


def shipped_examples(mode: str, denoised: bool = False, noisy: bool = False) -> pd.DataFrame:
    with np.load(bundled("training_data") / f"{shipped_name(mode, denoised, noisy)}.npz") as arrays:
        table = pd.DataFrame(dict(arrays))
    return table.astype({name: np.float32 for name in table if name not in BOOKKEEPING})
