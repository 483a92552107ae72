"""Joins one or two bases from a parent: judged once denoised, and left to their source in raw reads."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from raw_reads import fragments, save_pair

import catch_ml
from catch_ml.ensemble.features import yields as yield_features

DEPTH = 20_000


@pytest.fixture(scope="module")
def real(community):
    return [community.sequences[f"real{n}"] for n in range(1, 9)]


@pytest.fixture(scope="module")
def near_join(real):
    """The parents' numbers, and a join of them that is one base from the first, with room for the switch."""
    joins = [
        (len(sites) and sites[-1] - sites[-2], a, b, real[a][: sites[-1]] + real[b][sites[-1] :])
        for a, b in itertools.permutations(range(len(real)), 2)
        for sites in [np.flatnonzero(np.array(list(real[a])) != np.array(list(real[b])))]
    ]
    return max(joins)[1:]


def table_with(real, near_join, kind):
    """Twelve samples with plain chimeras, and the near join as a `chimera`, a gene `copy` or a `strain`."""
    rng, (a, b, join) = np.random.default_rng(0), near_join
    reads = rng.dirichlet(np.ones(len(real)), 12).T * DEPTH
    rows = dict(zip(real, reads, strict=True))
    for first, second in itertools.permutations(range(len(real)), 2):
        rows[real[first][:150] + real[second][150:]] = 0.03 * reads[first] * reads[second] / DEPTH
    rows[join] = {
        "chimera": 0.03 * reads[a] * reads[b] / DEPTH,
        "copy": reads[a] / 7,
        "strain": rng.lognormal(4, 1.5, 12),
    }[kind]
    table = pd.DataFrame(rng.poisson(list(rows.values())), list(rows)).add_prefix("sample")
    return table[table.sum(axis=1) > 1]


@pytest.mark.parametrize("mode", ["denovo", "auto"])
@pytest.mark.parametrize("kind", ["chimera", "copy", "strain"])
def test_one_sequence_is_a_chimera_or_real_by_its_reads_alone(real, near_join, kind, mode):
    table = table_with(real, near_join, kind)
    result = catch_ml.predict(table, mode=mode)
    removed = pd.Series(result.removed, table.index)
    assert removed[near_join[2]] == (kind == "chimera") and not removed[real].any()
    assert any("are denoised" in notice for notice in result.notices)


def test_per_sample_removal_takes_near_joins_too(real, near_join):
    table = table_with(real, near_join, "chimera")
    result = catch_ml.predict(table, mode="denovo", per_sample=True)
    reads = result.predictions.set_axis(table.index).loc[near_join[2]]
    assert reads["reads_removed"] > 0.8 * reads["size"]


def test_the_user_may_say_that_reads_are_raw(cli, real, near_join):
    table_with(real, near_join, "chimera").to_csv("asvs.csv")
    for option, stays in (("--raw", True), ("--denoised", False)):
        cli("predict", "asvs.csv", option, "--mode", "denovo", "-o", "out")
        assert (near_join[2] in Path("out/table.csv").read_text()) == stays


@pytest.mark.parametrize("chimeras", ["before", "after"])
def test_run_leaves_no_near_join(tmp_path, real, near_join, chimeras):
    table = table_with(real, near_join, "chimera").iloc[:, :4]
    for sample, counts in table.items():
        save_pair(tmp_path / "reads", fragments(counts[counts > 0].to_dict()), name=sample + "_R{}.fq")
    settings = {"alpha": 10, "keep_chimeras": True, "mode": "denovo"}  # a denoiser that lets it through
    result = catch_ml.run(tmp_path / "reads", tmp_path / "out", chimeras=chimeras, **settings)
    assert set(result.features.sequences) == set(real)
    listed = pd.read_csv(
        tmp_path / "out" / ("near_joins.tsv" if chimeras == "before" else "chimeras.tsv"), sep="\t"
    )
    assert near_join[2] in set(listed["sequence"]) and set(listed["sequence"]).isdisjoint(real)


@pytest.mark.parametrize("seed", range(40_001, 40_005))
@pytest.mark.parametrize(
    ("processing", "min_size"), [("raw", 1), ("raw", 2), ("denoised", 1), ("denoised", 2)]
)
def test_the_data_tell_denoised_from_raw(processing, min_size, seed):
    study = catch_ml.simulate(processing=processing, min_size=min_size, species=60, reads=20_000, seed=seed)
    result = catch_ml.predict(study.amplicons, mode="denovo")
    assert result.summary["model"]["denoised"] == (processing == "denoised")


def test_a_read_error_that_looks_like_a_join_goes_with_its_template():
    study = catch_ml.simulate(species=30, reads=20_000, chimera_rate=0.2, seed=40_005)
    result = catch_ml.predict(study.amplicons, mode="denovo")
    found = result.judgement.features
    lookalikes = (study.labels["label"] == "good") & found.eval(
        "mosaic_single_edits == 1 and mosaic_edits == 0"
    )
    assert lookalikes.sum() > 10 and not result.removed[lookalikes].any()


@pytest.fixture(scope="module")
def unseen_tables():
    settings = {"species": 250, "samples": 6, "reads": 15_000, "processing": "denoised", "min_size": 2}
    return [catch_ml.simulate(**settings, chimera_rate=0.15, seed=seed) for seed in range(40_010, 40_016)]


def test_near_joins_are_found_with_care_and_calibrated_probabilities(unseen_tables):
    calls = pd.concat(
        catch_ml.predict(study.amplicons, mode="denovo").predictions.join(
            study.labels[["label", "join_edits"]]
        )
        for study in unseen_tables
    ).query("label != 'unclear'")
    near, good = calls.query("0 < join_edits < 3"), calls.query("label == 'good'")
    assert len(near) > 200 and near["chimera"].mean() > 0.9 and good["chimera"].mean() < 0.01
    doubtful = calls.query("0.05 < probability < 0.95")
    assert doubtful["probability"].mean() == pytest.approx((doubtful["label"] == "chimera").mean(), abs=0.15)


def test_yields_depend_on_neither_the_order_of_samples_nor_their_batches(unseen_tables, monkeypatch):
    amplicons = unseen_tables[0].amplicons
    table = pd.DataFrame(amplicons.counts.toarray(), amplicons.sequences, amplicons.samples)
    whole = catch_ml.features(table, mode="denovo")
    monkeypatch.setattr(yield_features, "_CELLS_AT_ONCE", 1)
    pd.testing.assert_frame_equal(
        catch_ml.features(table.iloc[::-1, ::-1], mode="denovo").set_axis(whole.index), whole, atol=1e-5
    )
