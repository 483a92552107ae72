"""Rebuild models/ from the feature matrices in this folder.

With --simulate, first rebuild those matrices from the studies that recipe.py describes.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from recipe import (
    MIXED_STUDIES,
    NOISY_STUDIES,
    ORDINARY_STUDIES,
    ROWS_PER_STUDY,
    STUDIES,
    noisy_settings,
    training_reference,
    training_study,
    with_strays,
)

from catch_ml.ensemble.features.reference import is_plain_join
from catch_ml.ensemble.findings import Findings, examine
from catch_ml.ensemble.model import MODES, SHIPPED, shipped_name
from catch_ml.ensemble.training.examples import (
    examples_of,
    labels_by_row,
    shipped_examples,
    thinned,
    write_examples,
)
from catch_ml.ensemble.training.tuning import DEFAULT_TRIALS, fit_model
from catch_ml.runtime.parallel import no_progress
from catch_ml.simulation.study import MIN_CHIMERA_DISTANCE, simulate
from catch_ml.templates.pooling import tidy_noisy
from catch_ml.tidying import tidy

HERE = Path(__file__).parent
TUNING_ROWS = 80_000


def study_examples(seed: int) -> dict[str, pd.DataFrame]:
    """One study's rows, by the name of the model that learns from them."""
    study, rng = training_study(seed), np.random.default_rng([seed, 2])
    if not len(study.amplicons):
        return {}
    amplicons, labels = with_strays(study, rng)
    reference, tidied = training_reference(study, rng), tidy(amplicons, threads=1)
    look = partial(examine, tidied.amplicons, threads=1, denoised=None, concatemers=tidied.joined_forms)
    denovo, scores = look("denovo", None), look("reference", reference).reference
    return examples_by_model(seed, replace(denovo, reference=scores), labels, study.settings.processing)


def examples_by_model(
    seed: int, both: Findings, labels: pd.DataFrame, processing: str
) -> dict[str, pd.DataFrame]:
    """`both` has every sequence's scores, de novo and against the reference."""
    known = labels_by_row(labels.assign(row=both.amplicons.unique_of_record), len(both.amplicons))
    examples = {}
    for name, (mode, denoised, noisy) in SHIPPED.items():
        # What comes without abundances is mostly ASVs, so the reference model sees the extra ones too.
        studies = ORDINARY_STUDIES if mode == "reference" else MIXED_STUDIES
        if not noisy and (processing == "denoised" if denoised else seed < studies):
            findings = as_in_mode(replace(both, denoised=denoised), mode)
            rows = examples_of(findings, labels_for(known, findings), seed)
            examples[name] = thinned(rows, ROWS_PER_STUDY, np.random.default_rng([seed, 3]))
    return examples


def noisy_findings(seed: int) -> tuple[Findings, pd.Series]:
    """A Nanopore run's scores, de novo and against the reference, and the label of most of a form's reads."""
    study, rng = simulate(**noisy_settings(seed)), np.random.default_rng([seed, 2])
    tidied, errors = tidy_noisy(study.amplicons, 1, no_progress)
    forms, labels = tidied.amplicons, study.labels
    look = partial(examine, forms, threads=1, concatemers=tidied.joined_forms, errors=errors)
    scores = look("reference", training_reference(study, rng)).reference
    # A consensus shows a join that is too near a parent for one read to show. A concatemer that its rule
    # misses is nothing for a model to learn from.
    shown = (forms.sizes[forms.unique_of_record] > 1) & (labels["join_edits"] >= MIN_CHIMERA_DISTANCE)
    known = labels["label"].mask(shown, "chimera").mask(labels["segments"] == 0, "unclear")
    reads = pd.crosstab(forms.unique_of_record, known, labels["size"], aggfunc="sum").fillna(0)
    return replace(look("denovo", None), reference=scores), reads.idxmax(axis=1)


def noisy_examples(seed: int, both: Findings, labels: pd.Series) -> dict[str, pd.DataFrame]:
    examples = {}
    for mode in MODES:
        rows = examples_of(as_in_mode(both, mode), labels, seed)
        examples[shipped_name(mode, False, True)] = thinned(
            rows, ROWS_PER_STUDY, np.random.default_rng([seed, 3])
        )
    return examples


def examples_of_seed(seed: int) -> dict[str, pd.DataFrame]:
    return noisy_examples(seed, *noisy_findings(seed)) if seed in NOISY_STUDIES else study_examples(seed)


def as_in_mode(both: Findings, mode: str) -> Findings:
    """What a mode would find, without searching again."""
    if mode == "reference":
        return replace(both, denovo=None)
    denovo = replace(both, reference=None)
    if mode == "denovo":
        return denovo
    searched = denovo.rules.searchable
    return replace(
        both, reference=pd.DataFrame({name: each * searched for name, each in both.reference.items()})
    )


def labels_for(known: pd.DataFrame, findings: Findings) -> pd.Series:
    labels = known["label"]
    if not findings.reference_fit:  # a stray's parents are not among the reads
        labels = labels.mask(known["stray"], "unclear")
    elif not findings.denovo_fit:  # a weak join without parents is what a new gene looks like
        labels = labels.mask(known["stray"] & ~is_plain_join(findings.reference_fit), "unclear")
    if findings.denoised:
        return labels
    # A join that changed one base, and shows no more, is as good as a read with one more error. Without
    # such rows a model takes any single base that another parent explains for half a proof.
    fit = findings.denovo_fit or findings.reference_fit
    labels = labels.mask(known["join_edits"].between(1, 2), "unclear")
    return labels.mask((known["join_edits"] == 1) & (fit.gain <= 1), "good")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulate", action="store_true", help="simulate the training studies again")
    parser.add_argument("--models", nargs="+", choices=SHIPPED, default=list(SHIPPED))
    parser.add_argument("--trials", type=int, default=DEFAULT_TRIALS)
    arguments = parser.parse_args()
    if arguments.simulate:
        kinds = {SHIPPED[name][2] for name in arguments.models}
        seeds = [*range(STUDIES)] * (False in kinds) + [*NOISY_STUDIES] * (True in kinds)
        studies = joblib.Parallel(-1, verbose=1)(map(joblib.delayed(examples_of_seed), seeds))
        for name in arguments.models:
            write_examples(HERE / f"{name}.npz", [study[name] for study in studies if name in study])
    for name in arguments.models:
        mode, examples = SHIPPED[name][0], shipped_examples(*SHIPPED[name])
        model, _ = fit_model(examples, mode, trials=arguments.trials, tuning_rows=TUNING_ROWS)
        (folder := HERE.parent / "models" / name).mkdir(parents=True, exist_ok=True)
        model.save_into(folder)
        print(name, model.training, model.operating_point())


if __name__ == "__main__":
    main()
