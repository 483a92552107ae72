"""The chimera steps of `run`: one on the reads or the features, and one for near joins after denoising."""

import json

import numpy as np
from scipy.sparse import coo_array, vstack

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags
from catch_ml.ensemble.features.fit import NEAR_EDITS
from catch_ml.formats.sequences import Records
from catch_ml.formats.tsv import as_tsv
from catch_ml.report.chimeras import chimera_sections
from catch_ml.report.files import MULTIQC, multiqc_table
from catch_ml.report.page import joined
from catch_ml.workflows.checkpoints import Notes, Stage
from catch_ml.workflows.predict import Prediction

CHIMERA_FILES = ("chimeras.tsv", "chimera_parents.fasta")
NEAR_JOIN_FILES = ("near_joins.tsv", "near_join_parents.fasta")


def without_chimeras(prediction: Prediction) -> Stage:
    beside = ("samples", "notices", "warnings", "inputs", "versions", "records", "chimeric_records")
    summary = {name: value for name, value in prediction.summary.items() if name not in beside}
    files = {
        **_listed(prediction, prediction.removed, *CHIMERA_FILES),
        MULTIQC: json.dumps(multiqc_table(prediction.summary["samples"])),
    }
    # The run's own overview takes the place of the first section.
    sections: dict[str, str] = {
        f"Chimeras: {section.title.lower()}": joined(section.parts)
        for section in chimera_sections(prediction)[1:]
        if section.parts
    }
    kept = {"chimera-free": prediction.clean.depths.tolist()}
    notes = Notes(kept, summary, prediction.notices, prediction.warnings, sections, files)
    return Stage(prediction.clean, notes, chimeras=_denoised_chimeras(prediction))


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


def beside_chimeras(features: Amplicons, chimeras: Amplicons) -> Amplicons:
    """The table that would have been without the first step. Its plain chimeras show each PCR's rate."""
    counts = vstack([features.counts, chimeras.counts], "csr")
    return Amplicons.merged(features.sequences + chimeras.sequences, counts, features.samples)


def without_near_joins(features: Amplicons, prediction: Prediction) -> Stage:
    """`prediction` is on `beside_chimeras`. Joins further from a parent were judged among the reads."""
    judgement = prediction.judgement
    fit, table = judgement.findings.denovo_fit, judgement.amplicons
    assert fit
    row_of = {sequence: row for row, sequence in enumerate(table.sequences)}
    rows = np.array([row_of[sequence] for sequence in features.sequences], np.int64)
    goes = (prediction.removed & (fit.single_edits <= NEAR_EDITS)[judgement.tidy_rows])[rows]
    clean = features.take(np.flatnonzero(~goes))
    summary = {"chimeric_sequences": int(goes.sum()), "chimeric_reads": int(features.sizes[goes].sum())}
    files = _listed(prediction, np.isin(np.arange(len(table)), rows[goes]), *NEAR_JOIN_FILES)
    return Stage(clean, Notes({"without near joins": clean.depths.tolist()}, summary, [], [], {}, files))


def _listed(prediction: Prediction, removed: Flags, table: str, fasta: str) -> dict[str, str]:
    """A table of the removed sequences, and the parents among the reads that it names."""
    rows = prediction.predictions.assign(sequence=prediction.study.amplicons.sequences)
    parents = rows[rows["id"].isin(rows["parent_a"][removed]) | rows["id"].isin(rows["parent_b"][removed])]
    records = Records(parents["id"].tolist(), parents["sequence"].tolist())
    return {table: as_tsv(rows[removed]), fasta: records.text()}
