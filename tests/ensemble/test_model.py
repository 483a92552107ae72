import json
import shutil

import numpy as np
import pandas as pd
import pytest

import catch_ml
from catch_ml import CatchError, Model
from catch_ml.ensemble.model import SHIPPED, bundled
from catch_ml.ensemble.training.examples import shipped_examples
from catch_ml.ensemble.training.tuning import specificity_curve


def test_specificity_curve_gives_the_lowest_cutoff_that_suffices():
    rng = np.random.default_rng(3)
    chimera, weights = rng.random(300) < 0.4, rng.random(300)
    scores = (rng.normal(size=300) + chimera).round(1)

    def kept(cutoff, kind):
        return np.average(scores[kind] <= cutoff, weights=weights[kind])

    for wanted, point in zip(
        [0.6, 0.93], specificity_curve(scores, chimera, weights, [0.6, 0.93]).itertuples(), strict=True
    ):
        assert point.cutoff == min(cutoff for cutoff in scores if kept(cutoff, ~chimera) >= wanted)
        assert (point.specificity, point.sensitivity) == pytest.approx(
            (kept(point.cutoff, ~chimera), 1 - kept(point.cutoff, chimera))
        )


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_protect_real_sequences_and_match_their_training_data(name):
    model, examples = Model.shipped(*SHIPPED[name]), shipped_examples(*SHIPPED[name])
    assert (model.mode, model.denoised, model.noisy) == SHIPPED[name]
    assert model.operating_point()["specificity"] >= 0.99
    assert model.training["rows"] == len(examples) and model.columns == list(examples)[:-3]


@pytest.mark.parametrize("name", SHIPPED)
def test_overwhelming_evidence_does_not_flip_a_verdict(name):
    model, examples = Model.shipped(*SHIPPED[name]), shipped_examples(*SHIPPED[name])
    cutoff = model.operating_point()["cutoff"]
    examples = examples.sample(20_000, random_state=0)
    probability = model.probability(examples)
    evidence = examples.filter(regex="(uchime_log_score|perseus_log_index|gain|single_edits)$").columns
    chimeras = examples[(probability > 0.999) & (examples.filter(regex="gain_share").max(axis=1) > 0.8)]
    assert len(chimeras) > 100
    assert (model.probability(chimeras.assign(**dict.fromkeys(evidence, 1e6))) > cutoff).all()
    real = examples[(probability < 0.01) & (examples.filter(regex="gain_share").max(axis=1) == 0)]
    extremes = examples.filter(regex="^(reads|spread|(reference_)?length)$").columns
    assert (model.probability(real.assign(**dict.fromkeys(extremes, 1e6))) < cutoff).all()


@pytest.fixture(scope="module")
def unseen_study():
    return catch_ml.simulate(species=400, reads=30_000, chimera_rate=0.1, seed=10_001)


def test_a_lower_specificity_only_adds_calls(unseen_study):
    lax, usual, strict = (
        catch_ml.predict(unseen_study.amplicons, specificity=each).removed for each in (0.9, None, 0.99999)
    )
    assert (lax >= usual).all() and (usual >= strict).all()
    assert lax.sum() > usual.sum() > strict.sum()
    with pytest.raises(CatchError, match=r"such as 0\.999, not 99"):
        catch_ml.predict(unseen_study.amplicons, specificity=99)


def test_the_ensemble_makes_half_the_errors_of_any_detector(unseen_study):
    result = catch_ml.predict(unseen_study.amplicons)
    labels = unseen_study.labels["label"]
    verdicts = pd.DataFrame(
        {vote.title: result.judgement.features[vote.verdict] for vote in result.judgement.votes}
    )
    errors = (
        verdicts.assign(ensemble=result.removed).ne(labels == "chimera", axis=0)[labels != "unclear"].sum()
    )
    assert 2 * errors.pop("ensemble") <= errors.min()
    assert result.removed[labels == "good"].mean() <= 0.01


def test_features_are_named_and_give_the_probabilities(unseen_study):
    table, result = catch_ml.features(unseen_study.amplicons), catch_ml.predict(unseen_study.amplicons)
    # Copies follow their source, and what a rule keeps has a probability of exactly 0.
    own = result.judgement.table.eval("decided_by < 0 and probability > 0").to_numpy()
    assert own.sum() > 1000
    assert list(table.index) == list(result.predictions["id"])
    assert Model.shipped("combined").probability(table)[own] == pytest.approx(
        result.predictions["probability"][own], abs=1e-4
    )


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), "no model.json here"),
        (lambda folder: (folder / "model.npz").unlink(), "damaged"),
        (
            lambda folder: (folder / "model.npz").write_bytes((folder / "model.npz").read_bytes()[:-9]),
            "damaged",
        ),
        (lambda folder: (folder / "model.json").write_text("[1"), "damaged"),
        (lambda folder: (folder / "model.json").write_text("[1]"), "damaged"),
        (lambda folder: rewrite(folder / "model.json", slope=-1), "damaged"),
        (lambda folder: rewrite(folder / "model.json", format_version=2), "format 2.*upgrade catch-ml"),
        (
            lambda folder: (folder / "model.json").write_text('{"format_version": 7}'),
            "format 7.*upgrade catch-ml",
        ),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, damage, message):
    folder = shutil.copytree(bundled("models") / "denovo", tmp_path / "model")
    damage(folder)
    with pytest.raises(CatchError, match=message):
        Model.load(folder)


def test_a_saved_model_loads_whole(tmp_path):
    model, examples = Model.shipped("denovo"), shipped_examples("denovo")[:200]
    model.save(tmp_path / "copy")
    copy = Model.load(tmp_path / "copy")
    assert (copy.probability(examples) == model.probability(examples)).all()
    assert copy.curve.equals(model.curve) and copy.training == model.training
