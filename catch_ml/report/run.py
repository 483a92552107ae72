"""The sections of the report that follow the reads from the sequencer to the feature table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from catch_ml.core.amplicons import Amplicons
from catch_ml.evaluation.mock import MockAssessment
from catch_ml.inference.methods import METHODS
from catch_ml.report.charts import Axis, histogram, scatter
from catch_ml.report.chimeras import LISTED_SAMPLES, overview, percent
from catch_ml.report.mock import mock_section
from catch_ml.report.page import Section, paragraph, table

type Causes = Mapping[str, Mapping[str, int]]


def run_sections(
    summary: dict[str, Any],
    kept: pd.DataFrame,
    causes: Causes,
    features: Amplicons,
    mock: MockAssessment | None,
) -> list[Section]:
    """From the attributes of these names in the result of `run`. `causes` has each step's losses."""
    return [
        _overview(summary),
        _amplicons(summary),
        _steps(summary["steps"], causes),
        _samples(kept, features),
        mock_section(mock),
        _lengths(features),
    ]


def _overview(summary: dict[str, Any]) -> Section:
    method, kept, given = summary["method"], summary["reads"], summary["steps"]["input"]
    chimeric, judged = summary["chimeric_reads"], summary["steps"]["filtered"]
    figures = [
        (f"{summary['features']:,}", f"{METHODS[method].unit}s", f"by {method}"),
        (percent(kept, given), "of reads kept", f"{kept:,} of {given:,}"),
        (percent(chimeric, judged), "of reads chimeric", f"{chimeric:,} of {judged:,}"),
    ]
    return overview(figures, [f"Warning: {warning}" for warning in summary["warnings"]], summary["notices"])


def _amplicons(summary: dict[str, Any]) -> Section:
    units = f"{METHODS[summary['method']].unit}s"
    columns = {
        "prepared_reads": "Prepared reads",
        "chimeric_reads": "Chimeric",
        "reads": "In the table",
        "features": units,
        "features_with_mate_gap": "With a gap",
    }
    rows = (
        [name, own["mode"], *(f"{own[column]:,}" for column in columns)]
        for name, own in summary["amplicons"].items()
    )
    text = (
        "Each amplicon is judged on its own, and amplicons.tsv gives that of each feature. A gap of N stands "
        "between mates that do not meet."
    )
    return Section("Amplicons", [paragraph(text), table(["Primers", "Mode", *columns.values()], rows, 2)])


def _steps(totals: Mapping[str, int], causes: Causes) -> Section:
    rows, before = [], totals["input"]
    for step, left in totals.items():
        why = "; ".join(f"{reads:,} {what}" for what, reads in causes.get(step, {}).items() if reads)
        rows.append([step, why, f"{before - left:,}", f"{left:,}", percent(left, totals["input"])])
        before = left
    header = ["Step", "Causes", "Dropped", "Left", "Of the input"]
    return Section("Reads kept", [paragraph("A pair counts as one read."), table(header, rows, 2)])


def _samples(kept: pd.DataFrame, features: Amplicons) -> Section:
    given = kept["input"].to_numpy(float)
    if len(given) < 2:
        return Section("Reads kept by sample", [])
    shares = features.depths / np.maximum(given, 1)
    axes = Axis("Raw reads in the sample", given.max(), logarithmic=True), Axis("Reads kept", 1, ".0%")
    lowest = np.argsort(shares, kind="stable")[:LISTED_SAMPLES]
    rows = (
        [name, *(f"{left:,}" for left in steps), percent(steps[-1], steps[0])]
        for name, *steps in kept.iloc[lowest].itertuples()
    )
    text = "Reads left after each step, from the sample that kept the smallest share. reads.tsv has them all."
    chart = scatter(given, shares, np.zeros(len(given), bool), *axes)
    return Section("Reads kept by sample", [paragraph(text), chart, table(["Sample", *kept, "Kept"], rows)])


def _lengths(features: Amplicons) -> Section:
    if not len(features):
        return Section("Lengths", [])
    lengths, sizes = features.lengths.astype(float), features.sizes.astype(float)
    chart = histogram(lengths, Axis("Length in bases", lengths.max() + 1), "Reads", sizes)
    return Section("Lengths", [paragraph("The reads in the table, by the length of their feature."), chart])
