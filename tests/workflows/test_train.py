import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

import catch_ml
from catch_ml.ensemble.training.mock_labels import label_mock
from catch_ml.ensemble.training.tuning import _split
from catch_ml.reference.database import build_reference
from catch_ml.reference.loading import load_reference


@pytest.fixture(scope="module")
def mock():
    return catch_ml.simulate(
        species=20, reads=6000, chimera_rate=0.15, errors_per_read=1.5, strains=0, seed=20_001
    )


@pytest.fixture
def mock_files(mock, cli):
    mock.write("mock")


def test_a_mocks_reads_are_labelled_as_their_history_has_it(mock):
    members = build_reference(
        list(map(str, range(len(mock.members)))), mock.members, [()] * len(mock.members)
    )
    labels = label_mock(mock.amplicons, members)
    table = pd.crosstab(mock.labels["label"], labels, normalize="index")
    assert table.loc["chimera", "chimera"] > 0.9 and table.loc["good", "good"] > 0.95
    assert table.loc["good", "chimera"] < 0.002 and table.loc["chimera", "good"] < 0.02
    # How many reads have over 3% errors, and are unclear by rule, is the simulator's draw. The rest are not.
    edits = process.cdist(mock.amplicons.sequences, mock.members, scorer=Levenshtein.distance).min(axis=1)
    good, near = mock.labels["label"] == "good", edits <= 0.03 * mock.amplicons.lengths
    assert (labels[good & near] == "good").mean() > 0.98
    assert (labels[good & ~near] == "unclear").mean() > 0.9


def test_a_mock_trains_a_model_that_predict_uses(cli, mock_files):
    done = cli(
        "train", "mock/uniques.fasta", "--mock-reference", "mock/members.fasta", "-o", "model", "--trials", 1
    )
    figures = pd.read_csv(io.StringIO(done.stdout), sep="\t", index_col=0)
    assert figures.loc["this model", "accuracy"] >= figures.loc["shipped model", "accuracy"] - 0.01
    cli("predict", "mock/uniques.fasta", "--model", "model", "-o", "out")
    model, summary = catch_ml.Model.load("model"), json.loads(Path("out/summary.json").read_text())
    said = {"shipped": False, "mode": "combined", "denoised": False, "noisy": False}
    said["training"] = model.training
    assert summary["model"] == said | model.operating_point() and model.training["shipped_data"]
    scores = catch_ml.evaluate_chimeras("out", "mock/labels.tsv").loc["sequences"]
    assert scores["sensitivity"] > 0.9 and scores["specificity"] > 0.99
    wrong_mode = cli(
        "predict", "mock/uniques.fasta", "--model", "model", "--mode", "reference", "-o", "x", status=1
    )
    assert "trained for combined mode" in wrong_mode.stderr


def test_training_alone_depends_on_neither_threads_nor_order(mock_files):
    labels = pd.read_csv("mock/labels.tsv", sep="\t")
    records = Path("mock/uniques.fasta").read_text().split(">")[1:]
    Path("backwards.fasta").write_text("".join(f">{record}" for record in records[::-1]))
    settings = {"shipped_data": False, "trials": 3, "specificity": 0.95}
    one = catch_ml.train("mock/uniques.fasta", labels=labels, threads=1, **settings)
    two = catch_ml.train("backwards.fasta", labels=labels[::-1], threads=2, **settings)
    assert (one.machine.coefficients == two.machine.coefficients).all()
    assert one.training["groups"] > 5 and one.training["held_out"]["this model"]["sensitivity"] > 0.9


@pytest.mark.parametrize("processing", ["raw", "denoised"])
def test_the_printed_figures_are_those_that_predict_gives(cli, processing):
    """Ragged copies and read errors take their verdict by rule, and count all the same."""
    settings = {"species": 150, "reads": 8000, "chimera_rate": 0.2, "ragged": 0.1, "seed": 20_002}
    catch_ml.simulate(**settings, processing=processing).write("study")
    reads, labels = "study/uniques.fasta", "study/labels.tsv"
    model = catch_ml.train(reads, labels=labels, mode="denovo", shipped_data=False, trials=1)
    assert model.denoised == (processing == "denoised")
    said = pd.DataFrame(model.training["held_out"]).T
    shipped, own = (
        catch_ml.evaluate_chimeras(catch_ml.predict(reads, **given), labels).loc["sequences"]
        for given in ({"mode": "denovo"}, {"model": model})
    )
    counts, errors = said.columns[-4:], ["false_positives", "false_negatives"]
    assert list(said.loc["shipped model", counts]) == list(shipped[counts])
    assert said.loc["this model", counts].sum() == own[counts].sum()
    # The printed errors are those of models that each lacked a part of the reads.
    assert own[errors].sum() == pytest.approx(
        said.loc["this model", errors].sum(), abs=0.02 * own[counts].sum()
    )


def test_the_user_may_say_what_kind_of_reads_to_learn_from(cli):
    catch_ml.simulate(species=150, reads=8000, chimera_rate=0.2, processing="denoised", seed=20_002).write(
        "asvs"
    )
    settings = ["--labels", "asvs/labels.tsv", "--mode", "denovo", "--no-shipped-data", "--trials", 1]
    cli("train", "asvs/uniques.fasta", *settings, "--raw", "-o", "model")
    assert not catch_ml.Model.load("model").denoised
    for denoised in (True, False):
        assert (
            "yield" in catch_ml.features("asvs/uniques.fasta", mode="denovo", denoised=denoised)
        ) == denoised


def test_files_are_communities_whose_ids_may_recur(cli):
    labels = []
    for seed in range(3):
        study = catch_ml.simulate(species=40, reads=1500, chimera_rate=0.2, seed=seed)
        study.write(f"site{seed}")
        labels.append(study.labels.assign(community=f"site{seed}"))
    files = [f"site{seed}/uniques.fasta" for seed in range(3)]
    model = catch_ml.train(files, labels=pd.concat(labels), shipped_data=False, trials=1)
    assert model.training["groups"] == 3 and model.training["held_out"]["this model"]["accuracy"] > 0.85
    with pytest.raises(catch_ml.CatchError, match="add a community column"):
        catch_ml.train(files, labels=labels[0].drop(columns="community"))
    with pytest.raises(catch_ml.CatchError, match="add a community column"):
        catch_ml.train(files, labels=labels[0].assign(community="elsewhere"))
    settings = {"labels": labels[0], "shipped_data": False, "trials": 1}
    assert catch_ml.train(files, **settings).training == catch_ml.train(files[0], **settings).training


def test_folds_never_split_a_group():
    rng = np.random.default_rng(0)
    examples = pd.DataFrame(
        {"chimera": rng.random(400) < 0.3, "group": rng.integers(12, size=400), "weight": 1}
    )
    folds = _split(examples, 5)
    assert sorted(np.concatenate([unseen for _, unseen in folds])) == list(range(400))
    assert not any(set(examples["group"][seen]) & set(examples["group"][unseen]) for seen, unseen in folds)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda labels: labels.assign(label="good"), "there are 0 and"),
        (lambda labels: labels.replace({"good": "chimera", "chimera": "good"}), "are not swapped"),
        (lambda labels: labels[:12], "at least 10 chimeras"),
        (
            lambda labels: labels.assign(id="x" + labels["id"]),
            "not in mock/uniques.fasta, the first being xseq1",
        ),
    ],
)
def test_unusable_labels_are_refused(cli, mock, mock_files, change, message):
    change(mock.labels).to_csv("labels.tsv", sep="\t", index=False)
    assert (
        message
        in cli(
            "train", "mock/uniques.fasta", "--labels", "labels.tsv", "-o", "model", "--trials", 1, status=1
        ).stderr
    )
    assert not Path("model").exists()
    assert (
        "either --labels or --mock-reference"
        in cli("train", "mock/uniques.fasta", "-o", "model", status=1).stderr
    )


def test_a_real_mock_is_labelled_by_the_rule_and_trains_a_model(cli, shared):
    folder = shared / "data/labelled/zymo-v4"
    reads, members = folder / "uniques.fasta.gz", folder / "references.fasta.gz"
    amplicons = catch_ml.read_study(reads).amplicons
    ours = label_mock(amplicons, load_reference(members))[amplicons.unique_of_record]
    assert (ours == pd.read_csv(folder / "labels.tsv", sep="\t")["label"]).mean() > 0.99
    cli("train", reads, "--mock-reference", members, "-o", "model", "--trials", 1)
    cli("predict", reads, "--model", "model", "-o", "out")
    scores = catch_ml.evaluate_chimeras("out", folder / "labels.tsv").loc["sequences"]
    assert scores["sensitivity"] > 0.95 and scores["specificity"] > 0.99
