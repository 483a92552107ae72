"""`train` and `features`: from a user's labelled reads to a model of their own protocol."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from catch_ml.core.arrays import Floats, Longs
from catch_ml.core.errors import CatchError, brief
from catch_ml.ensemble.findings import Findings
from catch_ml.ensemble.model import Model, check_specificity
from catch_ml.ensemble.training.examples import examples_of, labels_by_row, shipped_examples
from catch_ml.ensemble.training.mock_labels import label_mock
from catch_ml.evaluation.chimeras import agreement
from catch_ml.formats.labels import read_labels
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.study import Study
from catch_ml.reference.loading import load_reference
from catch_ml.runtime.parallel import Progress, no_progress
from catch_ml.workflows.inputs import Counts, Input, read_unscreened
from catch_ml.workflows.predict import predict

MIN_PER_CLASS = 10  # two for each of the five folds
_MIN_CORRELATION = 0.2  # Matthews': labels that belong to the reads give far more
_SPECIES_DISTANCE = 0.03  # the usual radius of an OTU
# Beside the shipped data, a lab's rows count three times, but never for more than a third as much in all.
_OWN_ROW_WEIGHT, _MAX_OWN_WEIGHT = 3, 1 / 3


def features(
    reads: Input,
    *,
    mode: str = "auto",
    reference: Location | None = None,
    denoised: bool | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **counts: Unpack[Counts],
) -> pd.DataFrame:
    """The feature matrix that a model sees, by distinct sequence, followed by each detector's own columns.

    `Model.columns` names the features, in which counts, lengths and ratios are capped logarithms. The
    detectors' columns, such as `mosaic_edits`, are plain. The keywords mean what they do in `predict`.
    """
    shared: dict[str, Any] = {"threads": threads, "progress": progress, **counts}
    result = predict(reads, mode=mode, reference=reference, denoised=denoised, **shared)
    # Parents are row numbers that mean nothing outside; `predict` names them.
    matrix = result.judgement.features.filter(
        regex="^(?!.*(_parent_[ab]|mosaic_(closest|rarest|end_parent))$)"
    )
    return matrix.set_axis(pd.Index(result.study.unique_ids, name="id"))


def train(
    reads: Input,
    *,
    labels: Location | pd.DataFrame | None = None,
    mock_reference: Location | None = None,
    mode: str = "auto",
    reference: Location | None = None,
    denoised: bool | None = None,
    shipped_data: bool = True,
    specificity: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = no_progress,
    **counts: Unpack[Counts],
) -> Model:
    """Train a model. `model.training["held_out"]` compares it with the shipped one on the given reads.

    Parameters
    ----------
    reads
        As for `predict`, but each of several paths is a community of its own.
    labels
        A table with the columns `id`, `label` (`chimera`, `good` or `unclear`) and optionally `community`.
    mock_reference
        In place of labels, a FASTA file of the sequences that the mock community truly holds.
    mode, reference, denoised, **counts
        As for `predict`.
    shipped_data
        Train together with the simulated studies behind the shipped model, so that few reads do no harm.
    specificity
        The share of real sequences that the model's default cutoff keeps.
    trials
        How many settings of C, omega and sigma Optuna tries.
    """
    from catch_ml.ensemble.training.tuning import fit_model  # scikit-learn and Optuna take a second to import

    if (labels is None) == (mock_reference is None):
        raise CatchError("give either --labels or --mock-reference")
    if seed < 0 or (trials is not None and trials < 1):
        raise CatchError("trials must be 1 or more, and the seed 0 or more")
    if specificity is not None:
        check_specificity(specificity)
    truth = None if labels is None else read_labels(Source.at(labels))
    members = None if mock_reference is None else load_reference(mock_reference, progress)
    shares_counts = any(counts.get(name) is not None for name in ("table", "names", "groups"))
    studies = [
        read_unscreened(each, progress=progress, **counts) for each in _communities(reads, shares_counts)
    ]
    if not studies:
        raise CatchError("give at least one file of reads")
    truths = [None] * len(studies) if truth is None else _labels_of_each(truth, studies)
    judgements, shared = [], dict[str, Any](reference=reference, threads=threads, progress=progress)
    for study in studies:
        judgements.append(predict(study, mode=mode, denoised=denoised, **shared).judgement)
        mode = judgements[-1].mode  # the first community settles `auto` for all
    denoised = all(found.findings.denoised for found in judgements)
    noisy = judgements[0].model.noisy
    if any(found.model.noisy != noisy for found in judgements):
        raise CatchError(
            "some of the files hold noisy long reads and some do not; train a model for each kind"
        )
    if noisy and members:
        raise CatchError("noisy long reads cannot be labelled from --mock-reference; give --labels")
    communities = []
    for study, found, truth in zip(studies, judgements, truths, strict=True):
        records = pd.DataFrame(
            {"id": list(study.ids), "row": found.tidy_rows[study.amplicons.unique_of_record]}
        )
        if members:
            of_row = label_mock(found.tidied.amplicons, members, threads, progress, denoised)
            records["label"] = of_row[records["row"]]
        else:
            records = records.merge(truth, on="id")
        findings = replace(found.findings, denoised=denoised)
        communities.append(_Community.of(study.name, findings, records.drop_duplicates()))
    own = _checked(communities)
    examples = _beside_shipped(own, shipped_examples(mode, denoised, noisy)) if shipped_data else own
    model, held_out = fit_model(
        examples, mode, specificity=specificity, trials=trials, seed=seed, threads=threads, progress=progress
    )
    shipped = Model.shipped(mode, denoised, noisy)
    figures = {
        "this model": _agreement(communities, held_out[: len(own)], model.operating_point()),
        "shipped model": _agreement(
            communities, shipped.probability(own), shipped.operating_point(specificity)
        ),
    }
    for row in figures.values():
        row["mcc"] = float(np.nan_to_num(row["mcc"]))  # undefined if all calls are alike, and JSON has no NaN
    if figures["this model"]["mcc"] < _MIN_CORRELATION or figures["shipped model"]["mcc"] < -_MIN_CORRELATION:
        raise CatchError(
            "the labels do not go with the evidence for chimeras; check that the labels or the mock's "
            "sequences belong to these reads, and are not swapped"
        )
    return replace(model, training=model.training | {"shipped_data": shipped_data, "held_out": figures})


def _communities(reads: Input, shares_counts: bool) -> list[Input]:
    paths = (
        isinstance(reads, Sequence)
        and not isinstance(reads, str)
        and all(isinstance(each, str | os.PathLike) for each in reads)
    )
    return sorted(set(reads), key=str) if paths and not shares_counts else [reads]  # type: ignore[arg-type]


def _labels_of_each(truth: pd.DataFrame, studies: list[Study]) -> list[pd.DataFrame]:
    """Each file's labels. Where an id means different things, only its community can say which is meant."""
    named = pd.concat(
        pd.DataFrame(
            {
                "id": list(study.ids),
                "sequence": np.array(study.amplicons.sequences, object)[study.amplicons.unique_of_record],
            }
        )
        for study in studies
    ).drop_duplicates()
    if len(strays := truth["id"][~truth["id"].isin(named["id"])]):
        raise CatchError(
            f"the labels name {len(strays):,} ids that are not in {studies[0].name}, the first being "
            f"{brief(strays.iloc[0])}; give the labels of these reads"
        )
    ambiguous = named["id"][named["id"].duplicated() & named["id"].isin(truth["id"])]
    if not len(ambiguous):
        return [truth] * len(studies)
    community = truth.get("community", pd.Series("", truth.index))
    paths = [Path(study.name) for study in studies]
    belongs = [
        community.isin([str(path), path.name, path.name.split(".")[0], path.parent.name or None])
        for path in paths
    ]
    if any(study.ids_clash for study in studies) or (np.sum(belongs, axis=0) != 1).any():
        raise CatchError(
            f"the id {brief(ambiguous.iloc[0])} stands for several sequences; give each sample a file, and "
            "add a community column that holds each file's name to the labels"
        )
    return [truth[rows] for rows in belongs]


class _Community(NamedTuple):
    """`records` has the `label` and the tidy `row` of each input record that has a label."""

    findings: Findings
    records: pd.DataFrame
    examples: pd.DataFrame

    @classmethod
    def of(cls, name: str, findings: Findings, records: pd.DataFrame) -> _Community:
        known = labels_by_row(records, len(findings.amplicons))
        return cls(findings, records, examples_of(findings, known["label"], known.get("community", name)))


def _agreement(
    communities: list[_Community], probabilities: Floats, point: dict[str, float]
) -> dict[str, Any]:
    """How the verdicts of `predict` would agree with the labels, were these the model's probabilities."""
    stops = np.cumsum([len(community.examples) for community in communities])
    records = pd.concat(
        records.assign(
            called=findings.rules.decide(part, point["cutoff"])["chimera"].to_numpy()[records["row"]]
        )
        for (findings, records, _), part in zip(communities, np.split(probabilities, stops[:-1]), strict=True)
    ).query("label != 'unclear'")
    return agreement(records["label"] == "chimera", records["called"])


def _checked(communities: list[_Community]) -> pd.DataFrame:
    """All rows, with numbered groups: the communities or, within a single one, the parent species."""
    own = pd.concat([community.examples for community in communities])
    labelled = own[own["weight"] > 0]
    chimeras, good = int(labelled["chimera"].sum()), int((~labelled["chimera"]).sum())
    if min(chimeras, good) < MIN_PER_CLASS:
        raise CatchError(
            f"training needs at least {MIN_PER_CLASS} chimeras and {MIN_PER_CLASS} good sequences besides "
            f"those that rules settle, and there are {chimeras:,} and {good:,}; label more reads, or "
            "check that the labels or the mock's sequences belong to them"
        )
    if labelled["group"].nunique() == 1:
        own["group"] = np.concatenate([_parent_species(each.examples, each.findings) for each in communities])
    return own.assign(group=pd.factorize(own["group"], sort=True)[0]).reset_index(drop=True)


def _parent_species(examples: pd.DataFrame, findings: Findings) -> Longs:
    """Number the species behind the rows: by closest reference, or by clusters of their sources."""
    rows = examples.index.to_numpy()
    fit = findings.denovo_fit
    if fit is None:
        assert findings.reference_fit
        return findings.reference_fit["closest"][rows]
    derived = fit.found & (fit.clear_chimera | (fit.single_edits <= _SPECIES_DISTANCE * fit.lengths))
    sources, source_of_row = np.unique(
        np.where(derived, fit["closest"], np.arange(len(derived)))[rows], return_inverse=True
    )
    founders: list[str] = []
    species = []
    for sequence in findings.amplicons.at(sources):
        near = process.extractOne(
            sequence,
            founders,
            scorer=Levenshtein.distance,
            score_cutoff=int(_SPECIES_DISTANCE * len(sequence)),
        )
        species.append(near[2] if near else len(founders))
        if not near:
            founders.append(sequence)
    return np.array(species)[source_of_row]


def _beside_shipped(own: pd.DataFrame, shipped: pd.DataFrame) -> pd.DataFrame:
    factor = min(_OWN_ROW_WEIGHT, _MAX_OWN_WEIGHT * shipped["weight"].sum() / own["weight"].sum())
    return pd.concat(
        [own.assign(weight=own["weight"] * factor, group=-1 - own["group"]), shipped], ignore_index=True
    )
