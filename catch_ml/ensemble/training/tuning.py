"""Fit a model: tune the SVM, calibrate it and measure it, always on groups that it has not seen."""

from typing import Any

import joblib
import numpy as np
import optuna
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from threadpoolctl import threadpool_limits

from catch_ml.core.arrays import Flags, Floats, Longs
from catch_ml.core.errors import CatchError
from catch_ml.ensemble.model import Model, is_denoised, is_noisy, shipped_name
from catch_ml.ensemble.training.estimators import PearsonSVC
from catch_ml.ensemble.training.examples import BOOKKEEPING
from catch_ml.runtime.parallel import Progress, no_progress, thread_count

# A reference alone separates the classes less well, so the last false calls cost more chimeras to avoid.
# Among ASVs, some rare strains and gene copies cannot be told from near joins, which far outnumber them.
# Most good noisy reads are pooled into templates, so the models see only those that are in doubt.
DEFAULT_SPECIFICITY = {
    "denovo": 0.9995,
    "combined": 0.999,
    "reference": 0.997,
    "denovo-denoised": 0.9975,
    "combined-denoised": 0.995,
    "denovo-noisy": 0.998,
    "combined-noisy": 0.998,
    "reference-noisy": 0.997,
}
DEFAULT_TRIALS = 20  # three settings need few, and each trial fits three models
_FOLDS, _TUNING_FOLDS = 5, 3  # the usual five for the figures, and fewer for the many trials
_TUNING_ROWS = 40_000  # keeps a trial to seconds; the final fit takes all rows
_RANGES = {"C": (0.1, 300.0), "omega": (0.2, 20.0), "sigma": (1.0, 12.0)}  # for features in [0, 1]
_FIRST_TRIAL = {"C": 5.0, "omega": 10.0, "sigma": 7.0}  # a smooth, nearly Gaussian start
_CURVE_MISSES = np.concatenate([np.geomspace(0.5, 1e-5, 400), [0]])  # finest where cutoffs are chosen


def specificity_curve(scores: Floats, chimera: Flags, weights: Floats, wanted: ArrayLike) -> pd.DataFrame:
    """For each wanted specificity: the lowest cutoff that reaches it, and what calling above it gives."""
    order = np.argsort(scores, kind="stable")
    scores, chimera, weights = scores[order], chimera[order], weights[order].astype(float)
    kept, missed = (np.cumsum(weights * kind) for kind in (~chimera, chimera))
    cutoffs = scores[np.searchsorted(kept / kept[-1], wanted)]
    last = np.searchsorted(scores, cutoffs, side="right") - 1
    return pd.DataFrame(
        {
            "cutoff": cutoffs,
            "specificity": kept[last] / kept[-1],
            "sensitivity": 1 - missed[last] / missed[-1],
        }
    )


def held_out_decisions(
    classifier: PearsonSVC, examples: pd.DataFrame, folds: int = _FOLDS, threads: int | None = None
) -> Floats:
    """Each row's decision value from a classifier that saw no row of its group."""
    features, chimera, weights = _arrays(examples)

    def decide(seen: Longs, unseen: Longs) -> Floats:
        fitted = PearsonSVC(**classifier.get_params()).fit(features[seen], chimera[seen], weights[seen])
        return fitted.decision_function(features[unseen])

    splits = _split(examples, folds)
    decisions = np.empty(len(examples))
    pool = joblib.Parallel(thread_count(threads), backend="threading")
    unseen_rows = np.concatenate([unseen for _, unseen in splits])
    decisions[unseen_rows] = np.concatenate(pool(joblib.delayed(decide)(*fold) for fold in splits))
    return decisions


def fit_model(
    examples: pd.DataFrame,
    mode: str,
    *,
    specificity: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    tuning_rows: int = _TUNING_ROWS,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> tuple[Model, Floats]:
    """The model, and each row's held-out probability. Rows without weight only get the latter."""
    target = specificity or DEFAULT_SPECIFICITY[shipped_name(mode, is_denoised(examples), is_noisy(examples))]
    trials, labelled = trials or DEFAULT_TRIALS, examples[examples["weight"] > 0]
    features, chimera, weights = _arrays(examples)
    # One BLAS thread per fold: sums then run in one order, whatever the number of threads.
    with threadpool_limits(1):
        parameters = _tune(_at_most(tuning_rows, labelled, seed), target, trials, seed, threads, progress)
        classifier = PearsonSVC(**parameters, random_state=seed)
        progress("Calibrating", 0, 2)
        decisions = held_out_decisions(classifier, examples, threads=threads)[:, None]
        calibration = LogisticRegression(alpha=0.1).fit(decisions, chimera, weights)
        progress("Calibrating", 1, 2)
        machine = classifier.fit(features, chimera, weights).machine_
    slope, offset = float(calibration.coef_[0, 0]), float(calibration.intercept_[0])
    if slope <= 0:
        raise CatchError("the labels cannot be told apart on held-out groups; check that they fit the reads")
    probability = calibration.predict_proba(decisions)[:, 1]
    curve = specificity_curve(probability, chimera, weights, np.sort([*(1 - _CURVE_MISSES), target]))
    if specificity is None:  # by default, never remove what is more likely real than not
        curve.loc[curve["specificity"] >= target, "cutoff"] = curve["cutoff"].clip(lower=0.5)
    training = {
        "rows": len(labelled),
        "chimeras": int(labelled["chimera"].sum()),
        "groups": int(labelled["group"].nunique()),
        "trials": trials,
        "seed": seed,
        **parameters,
    }
    columns = [name for name in examples if name not in BOOKKEEPING]
    curve = curve.drop_duplicates(ignore_index=True)
    return Model(mode, columns, machine, slope, offset, curve, target, training), probability


def _tune(
    examples: pd.DataFrame,
    specificity: float,
    trials: int,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> dict[str, Any]:
    _, chimera, weights = _arrays(examples)
    # Few good rows lie beyond the cutoff, so average over its neighbourhood.
    around = 1 - np.minimum((1 - specificity) * np.array([4, 2.8, 2, 1.4, 1, 0.7]), 0.9)

    def sensitivity(trial: optuna.Trial) -> float:
        progress("Tuning C, omega and sigma", trial.number, trials)
        parameters: dict[str, Any] = {
            name: trial.suggest_float(name, *span, log=True) for name, span in _RANGES.items()
        }
        decisions = held_out_decisions(
            PearsonSVC(**parameters, random_state=seed), examples, _TUNING_FOLDS, threads
        )
        return float(specificity_curve(decisions, chimera, weights, around)["sensitivity"].mean())

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=6)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.enqueue_trial(_FIRST_TRIAL)
        study.optimize(sensitivity, n_trials=trials)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return dict(study.best_params)


def _at_most(rows: int, examples: pd.DataFrame, seed: int) -> pd.DataFrame:
    if len(examples) <= rows:
        return examples
    sample = examples.sample(rows, random_state=seed)
    return sample.assign(weight=sample["weight"] * len(examples) / rows)  # so that C keeps its meaning


def _arrays(examples: pd.DataFrame) -> tuple[Floats, Flags, Floats]:
    features = examples.drop(columns=BOOKKEEPING).to_numpy(float)
    return features, examples["chimera"].to_numpy(bool), examples["weight"].to_numpy(float)


def _split(examples: pd.DataFrame, folds: int) -> list[tuple[Longs, Longs]]:
    chimera = examples["chimera"].where(examples["weight"] > 0)
    spread = examples["group"].groupby(chimera).nunique().min()
    splits = []
    if spread >= 2:
        splitter = StratifiedGroupKFold(min(folds, spread))
        splits = [
            fold for fold in splitter.split(examples, examples["chimera"], examples["group"]) if len(fold[1])
        ]
    if not splits or any(chimera.iloc[seen].nunique() < 2 for seen, _ in splits):
        raise CatchError(
            "chimeras and good sequences must each come from several communities or parent species, so that "
            "some can be held out; label more, or train together with the shipped data"
        )
    return splits
