"""Features of noisy reads and their templates. Each sets the evidence against the read's own errors."""

import numpy as np
import pandas as pd

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags
from catch_ml.ensemble.features.denovo import Cases
from catch_ml.ensemble.features.fit import Features, Fit, log_count, log_within, share_among_others
from catch_ml.ensemble.features.reference import PREFIX
from catch_ml.templates.errors import Errors

_PLAIN_GAIN, _PLAIN_SHARE = 6, 0.06  # edits, and their share of those left: errors hardly ever save so many


def as_placed(fit: Fit) -> pd.DataFrame:
    """The columns of the mosaic and misfit detectors, named as `Errors` takes them."""
    return fit.scores.filter(regex="^(mosaic|misfit)_").rename(columns=lambda name: name.partition("_")[2])


def leaves_only_errors(fit: Fit, errors: Errors) -> Flags:
    """The plain chimeras: two parents fit far better than one, and as well as errors allow."""
    far_better = fit.single_edits - fit["bimera_edits"] >= _PLAIN_GAIN + _PLAIN_SHARE * fit["bimera_edits"]
    return far_better & errors.explain_closely(as_placed(fit), "joined_")


def noisy_features(
    denovo: Fit | None, reference: Fit | None, errors: Errors, amplicons: Amplicons, cases: Cases
) -> Features:
    samples, reads = cases.samples, np.maximum(cases.reads, 1)
    depth = np.maximum(amplicons.depths[samples], 1)
    columns = {
        "error_rate": log_within(np.full(len(reads), errors.rate), 0.003, 0.15),
        "reads": log_within(reads, 1, 100),
        "length": log_within(amplicons.lengths[cases.rows], 200, 1500),
        "sample_in_templates": np.bincount(samples, reads * (reads > 1))[samples] / depth,
    }
    if denovo:
        closest, a, b = (
            np.maximum(amplicons.reads_at(denovo[parent], samples) * denovo.found, 1.0)
            for parent in ("closest", "parent_a", "parent_b")
        )
        chimeric = (np.bincount(samples, reads * leaves_only_errors(denovo, errors))[samples] + 1) / (
            depth + 100
        )
        switches = chimeric * a * b / depth * np.maximum(denovo.width, 1) / denovo.lengths
        columns |= _against_errors(denovo, errors) | {
            "closest_skew": log_within(closest / reads, 1, 1000),
            "rarest_parent_skew": log_within(np.minimum(a, b) / reads, 1, 1000),
            "parent_shares": log_within(a * b / depth**2, 1e-6, 0.25),
            "sample_chimeric_reads": log_within(chimeric, 1e-3, 1),
            "expected_switches": log_within(switches / reads, 1e-6, 1),
        }
    if reference:
        own = _against_errors(reference, errors) | {
            "unseen": np.minimum(reference["unseen"] / reference.lengths, 0.5)
        }
        known, joins = errors.explain(as_placed(reference), "joined_"), leaves_only_errors(reference, errors)
        own["sample_novelty"] = log_within(share_among_others(~known, reference.found, samples), 0.01, 1)
        if not denovo:
            own["sample_chimeras"] = log_within(share_among_others(joins, reference.found, samples), 0.003, 1)
        columns |= {PREFIX + name: values for name, values in own.items()}
    return columns


def _against_errors(fit: Fit, errors: Errors) -> Features:
    """A chimera follows each parent on its side, but for errors. A new organism follows neither well."""
    placed = as_placed(fit)
    left, right = (placed[f"{side}_yes"] - placed[f"{side}_no"] for side in ("left", "right"))
    weak_yes, weak_no = (
        np.where(left < right, placed[f"left_{vote}"], placed[f"right_{vote}"]) for vote in ("yes", "no")
    )
    yes, no = (placed[f"left_{vote}"] + placed[f"right_{vote}"] for vote in ("yes", "no"))
    gaps, bimera_gain = placed["joined_gaps"], fit.gain - (fit["bimera_edits"] - fit["edits"])
    excess = errors.excess(placed["joined_substitutions"], gaps)
    unexplained = np.clip(excess, 0, fit.edits) + np.sqrt(gaps + 1) / 2
    columns = {
        "gain_share": fit.gain / (fit.gain + unexplained),
        "found": fit.found,
        "uchime_log_score": log_count(10 * fit.score("uchime_score"), 200),
        "own_errors": log_within((gaps + 0.5) / fit.lengths, 0.0005, 0.1),
        "segments": np.minimum(fit["segments"], 5),
        "gain": log_count(bimera_gain, 60),
        "edits": log_count(fit.edits, 150),
        "further_gain": log_count(fit.net_gain - bimera_gain, 30),
        "gain_over_errors": log_count(bimera_gain / np.sqrt(gaps + 2), 20),
        "substitution_gain": log_count(placed["substitutions"] - placed["joined_substitutions"], 60),
        "weak_side_votes": log_count(np.minimum(left, right), 30),
        "strong_side_votes": log_count(np.maximum(left, right), 60),
        "weak_side_dissent": log_within((weak_no + 0.3) / (weak_yes + weak_no + 2), 0.01, 0.5),
        "dissent": log_within(
            (no + placed["neither"] + 0.3) / (yes + no + placed["neither"] + 2), 0.005, 0.5
        ),
        "short_segment": log_count(
            np.minimum(fit["last_cut"], fit.lengths - fit["first_cut"]) * fit.joined, 400
        ),
        "shared_edit_share": (np.maximum(fit.edits - fit["private_sites"], 0) + 0.25) / (fit.edits + 0.5),
        "variable_sites": np.minimum(fit["variable_sites"] / fit.lengths, 0.4),
    }
    for model in ("", "joined_"):
        substitutions, own_gaps = placed[f"{model}substitutions"], placed[f"{model}gaps"]
        columns[f"{model}surprise"] = np.arcsinh(np.clip(errors.surprise(substitutions, own_gaps), -2, 10))
        columns[f"{model}crowding"] = log_count(placed[f"{model}crowding"], 100)
        columns[f"{model}lone_rate"] = log_within((placed[f"{model}lone"] + 0.5) / fit.lengths, 0.0005, 0.1)
    return {name: np.asarray(values) for name, values in columns.items()}
