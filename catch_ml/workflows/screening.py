"""The chimera steps of `run`: one on the reads or the features, and one for near joins after denoising."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, vstack

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags
from catch_ml.core.errors import UnlikeReference
from catch_ml.ensemble.features.fit import NEAR_EDITS
from catch_ml.formats.sequences import Records
from catch_ml.formats.study import Study, study_of
from catch_ml.formats.tsv import as_tsv
from catch_ml.report.chimeras import chimera_sections
from catch_ml.report.files import MULTIQC, multiqc_table
from catch_ml.report.page import joined
from catch_ml.workflows.lost_reads import CHIMERIC, NEAR_JOIN
from catch_ml.workflows.predict import Prediction, predict
from catch_ml.workflows.stages import Notes, Part, Stage, for_each_amplicon

CHIMERA_FILES = ("chimeras.tsv", "chimera_parents.fasta")
NEAR_JOIN_FILES = ("near_joins.tsv", "near_join_parents.fasta")


@dataclass(frozen=True)
class Screening:
    """Keywords of `predict`: `judging` has the user's choice of mode, reference and model."""

    judging: Mapping[str, Any]
    others: Mapping[str, Any]

    def without_chimeras(self, before: Stage, denoised: bool, noisy: bool) -> Stage:
        """An amplicon that is unlike the chosen reference is judged by the defaults, unless all are."""
        numbers, by_sample = count(1), []
        misfits: dict[str, str] = {}
        candidates = sum(len(part.amplicons) > 0 for part in before.parts.values())

        def work(name: str, reads: Amplicons) -> tuple[Part, Notes]:
            study = replace(_numbered(reads, numbers), noisy=noisy)
            try:
                prediction = predict(study, **self.judging, denoised=denoised, **self.others)
            except UnlikeReference as error:
                misfits[name] = before.about(name, str(error))
                if len(misfits) == candidates:
                    raise UnlikeReference(next(iter(misfits.values()))) from None
                counted = replace(study, amplicons=replace(study.amplicons, has_abundances=True))
                prediction = predict(counted, denoised=denoised, **self.others)
            by_sample.append(pd.DataFrame.from_dict(prediction.summary["samples"], "index"))
            return _screened(prediction, _label(before, name))

        stage = for_each_amplicon(before, work)
        samples = sum(by_sample[1:], by_sample[0])
        samples["chimeric_read_rate"] = (samples["chimeric_reads"] / samples["reads"].clip(lower=1)).round(6)
        stage.notes.files[MULTIQC] = json.dumps(multiqc_table(samples.to_dict("index")))
        for name in misfits:
            unlike = (
                "The reference does not fit this amplicon, so it was judged as without --reference, --mode "
                f"and --model, in {stage.notes.summary_of(name)['mode']} mode."
            )
            stage.notes.notices.append(stage.about(name, unlike))
        return stage

    def without_near_joins(self, before: Stage, screened: Notes, set_aside: Mapping[str, Amplicons]) -> Stage:
        """`screened` and `set_aside` are the notes and the plain chimeras of `without_chimeras`."""
        numbers = count(1)

        def work(name: str, features: Amplicons) -> tuple[Part, Notes]:
            first = screened.summary_of(name)
            if first["mode"] == "reference" or not len(features):
                return Part(features), Notes({}, {}, {}, [], [])
            # A model of raw reads knows no near joins, so the shipped one stands in.
            own_model = first["model"]["denoised"] and not first["model"]["shipped"]
            again = {
                "mode": first["mode"],
                "reference": first["parameters"]["reference"] and self.judging["reference"],
                "model": self.judging["model"] if own_model else None,
            }
            table = _numbered(_beside_chimeras(features, set_aside[name]), numbers)
            try:
                prediction = predict(table, **again, denoised=True, **self.others)
            except UnlikeReference:  # most reads were like it, but most ASVs are not
                prediction = predict(table, mode="denovo", denoised=True, **self.others)
            return _screened_again(features, prediction, _label(before, name))

        return for_each_amplicon(before, work)


def _numbered(amplicons: Amplicons, numbers: Iterator[int]) -> Study:
    """The numbers run on from one amplicon to the next, since all share a file."""
    return study_of(amplicons, [f"seq{number}" for number in islice(numbers, len(amplicons))])


def _label(stage: Stage, name: str) -> dict[str, str]:
    """The column that the lists have if there are several amplicons."""
    return {"amplicon": name} if len(stage.parts) > 1 else {}


def _screened(prediction: Prediction, label: dict[str, str]) -> tuple[Part, Notes]:
    beside = ("samples", "notices", "warnings", "inputs", "versions", "records", "chimeric_records")
    summary = {name: value for name, value in prediction.summary.items() if name not in beside}
    files = _listed(prediction, prediction.removed, label, *CHIMERA_FILES)
    # The run's own overview takes the place of the first section.
    sections: dict[str, str] = {
        f"Chimeras: {section.title.lower()}": joined(section.parts)
        for section in chimera_sections(prediction)[1:]
        if section.parts
    }
    step, clean = "chimera-free", prediction.clean
    dropped = {step: {CHIMERIC: (prediction.study.amplicons.depths - clean.depths).tolist()}}
    messages = prediction.notices, prediction.warnings
    notes = Notes({step: clean.depths.tolist()}, dropped, summary, *messages, sections, files)
    return Part(clean, chimeras=_denoised_chimeras(prediction)), notes


def _denoised_chimeras(prediction: Prediction) -> Amplicons:
    """The removed exact joins with the reads of their misreadings, as a denoiser would have left them."""
    judgement = prediction.judgement
    amplicons, fit, verdicts = judgement.findings.amplicons, judgement.findings.denovo_fit, judgement.verdicts
    cells = amplicons.counts.tocoo()
    counts = coo_array(
        (cells.data, (verdicts["deciding"].to_numpy()[cells.row], cells.col)), shape=cells.shape
    ).tocsr()
    exact = fit.edits == 0 if fit else False
    rows = np.flatnonzero(verdicts["chimera"] & exact & (counts.sum(axis=1) > 1))  # denoisers drop singletons
    return amplicons.take(rows, counts)


def _beside_chimeras(features: Amplicons, chimeras: Amplicons) -> Amplicons:
    """The table that would have been without the first step. Its plain chimeras show each PCR's rate."""
    if not len(chimeras):
        return features
    counts = vstack([features.counts, chimeras.counts], "csr")
    return Amplicons.merged(features.sequences + chimeras.sequences, counts, features.samples)


def _screened_again(features: Amplicons, prediction: Prediction, label: dict[str, str]) -> tuple[Part, Notes]:
    """`prediction` is on `_beside_chimeras`. Joins further from a parent were judged among the reads."""
    judgement = prediction.judgement
    fit, table = judgement.findings.denovo_fit, judgement.amplicons
    assert fit
    row_of = {sequence: row for row, sequence in enumerate(table.sequences)}
    rows = np.array([row_of[sequence] for sequence in features.sequences], np.int64)
    goes = (prediction.removed & (fit.single_edits <= NEAR_EDITS)[judgement.tidy_rows])[rows]
    step, clean = "without near joins", features.take(np.flatnonzero(~goes))
    summary = {"chimeric_sequences": int(goes.sum()), "chimeric_reads": int(features.sizes[goes].sum())}
    files = _listed(prediction, np.isin(np.arange(len(table)), rows[goes]), label, *NEAR_JOIN_FILES)
    dropped = {step: {NEAR_JOIN: (features.depths - clean.depths).tolist()}}
    return Part(clean), Notes({step: clean.depths.tolist()}, dropped, summary, [], [], {}, files)


def _listed(
    prediction: Prediction, removed: Flags, label: dict[str, str], table: str, fasta: str
) -> dict[str, str]:
    """A table of the removed sequences, and the parents among the reads that it names."""
    rows = prediction.predictions.assign(sequence=prediction.study.amplicons.sequences, **label)
    parents = rows[rows["id"].isin(rows["parent_a"][removed]) | rows["id"].isin(rows["parent_b"][removed])]
    records = Records(parents["id"].tolist(), parents["sequence"].tolist())
    return {table: as_tsv(rows[removed]), fasta: records.text()}
