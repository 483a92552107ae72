import json
import random

import pandas as pd
import pytest
from gold import gold_amplicons
from inferred import sequences_in
from raw_reads import FORWARD, REVERSE, counts_of, fragments, save_pair

import catch_ml
from catch_ml.ensemble.model import bundled
from catch_ml.workflows import run as pipeline
from catch_ml.workflows import run_steps, screening

RESULTS = ("features.fasta", "table.tsv", "reads.tsv", "chimeras.tsv", "summary.json", "report.html")


@pytest.fixture(scope="module")
def reads(community, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reads")
    for column, sample in enumerate(community.samples):
        inserts = {community.sequences[name]: counts[column] for name, counts in community.counts.items()}
        save_pair(folder, fragments(inserts, (FORWARD, REVERSE), 3), name=sample + "_R{}.fq.gz")
    save_pair(folder, [], name="<b>blank_R{}.fq.gz")
    return folder


def real_counts(community):
    return {community.sequences[name]: sum(row) for name, row in community.counts.items() if "real" in name}


def contents(folder):
    return {name: (folder / name).read_text() for name in RESULTS}


def test_run_with_no_options(cli, tmp_path, reads, community):
    assert "8 ASVs" in cli("run", reads, "-o", "out", "--biom").stderr
    out = tmp_path / "out"
    sequences = sequences_in(out / "features.fasta")
    table = pd.read_csv(out / "table.tsv", sep="\t", index_col=0).rename(index=sequences)
    for name, counts in community.counts.items():
        if "real" in name:
            assert table.loc[community.sequences[name]].tolist() == [0, *counts]
    total, real = sum(map(sum, community.counts.values())), sum(real_counts(community).values())
    steps = json.loads((out / "summary.json").read_text())["steps"]
    prepared = dict.fromkeys(["input", "merged", "trimmed", "filtered"], total)
    assert steps == prepared | {"chimera-free": real, "in features": real, "without near joins": real}
    columns = list(pd.read_csv(out / "reads.tsv", sep="\t", index_col=0).sum().items())
    assert columns[: len(steps)] == list(steps.items())
    assert {cause: reads for cause, reads in columns[len(steps) :] if reads} == {"chimeric": total - real}
    amplicons = pd.read_csv(out / "amplicons.tsv", sep="\t", index_col="id")
    assert list(amplicons.index) == list(sequences) and not amplicons["mate_gap"].any()
    assert amplicons["amplicon"].str.fullmatch("515F.+806R").all()
    calls = pd.read_csv(out / "chimeras.tsv", sep="\t", index_col="id")
    parents = sequences_in(out / "chimera_parents.fasta")
    assert len(calls) == 4 and calls["chimera"].all()
    for n in range(1, 5):
        row = calls[calls["sequence"] == community.sequences[f"chimera{n}"]].iloc[0]
        assert parents[row["parent_a"]] == community.sequences[f"real{n}"]
    page = (out / "report.html").read_text()
    assert "Reads kept by sample" in page and "Chimeras: breakpoints" in page and f"{total:,}" in page
    assert "&lt;b&gt;blank" in page and "<b>blank" not in page
    assert (out / "table.biom").exists()


@pytest.mark.parametrize("chimeras", ["before", "after"])
@pytest.mark.parametrize("method", ["dada2", "uclust"])
def test_methods_and_orders(reads, community, method, chimeras):
    result = catch_ml.run(reads, method=method, chimeras=chimeras)
    assert set(result.features.sequences) == set(real_counts(community))
    assert result.summary["order"].index("chimeras") == (1 if chimeras == "before" else 2)
    assert result.kept.iloc[:, -1].tolist() == result.table.sum().tolist()
    assert result.kept.diff(axis=1).max().max() <= 0


@pytest.mark.parametrize("chimeras", ["before", "after"])
@pytest.mark.parametrize("method", ["unoise3", "dada2", "deblur", "uparse"])
def test_chimeric_reads_are_counted_whichever_filter_drops_them(tmp_path, community, method, chimeras):
    inserts = {community.sequences[name]: 600 if "real" in name else 12 for name in community.counts}
    save_pair(tmp_path, fragments(inserts))
    for settings in [{}] + [{"keep_chimeras": False}] * (method != "uparse"):
        result = catch_ml.run(tmp_path, method=method, chimeras=chimeras, mode="denovo", **settings)
        assert result.summary["chimeric_reads"] == 48 and "48 reads were chimeric" in str(result)


def test_reads_that_a_method_maps_to_a_feature_are_not_counted_as_lost(tmp_path, community):
    a, b = community.sequences["real1"], community.sequences["real5"]
    cut = [site for site in range(len(a)) if a[site] != b[site]][6]  # within 3% of `a`
    save_pair(tmp_path, fragments({a: 600, b: 600, b[:cut] + a[cut:]: 12}))
    summary = catch_ml.run(tmp_path, chimeras="after", mode="denovo", keep_chimeras=False).summary
    assert summary["inference"]["details"]["chimeric_features"] == 1
    assert (summary["reads"], summary["chimeric_reads"]) == (1212, 0)


@pytest.mark.parametrize(
    ("options", "filter_off"),
    [([], True), (["--mode", "reference"], False), (["--model", bundled("models") / "denovo"], False)],
)
def test_a_methods_filter_gives_way_only_to_a_judge_of_near_joins(cli, tmp_path, reads, options, filter_off):
    cli("run", reads, "-o", "out", "--chimeras", "after", *options)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["inference"]["parameters"]["keep_chimeras"] == filter_off


def test_a_run_ends_well_if_most_reads_are_16s_and_most_asvs_are_not(tmp_path, community):
    rng, gene = random.Random(0), community.sequences["real1"]
    others = {"".join(rng.choices("ACGT", k=250)): 50 for _ in range(10)}
    rare = dict.fromkeys(list(gold_amplicons("v4").values())[:400:10], 1)
    save_pair(tmp_path, fragments({gene: 500} | others | rare))
    result = catch_ml.run(tmp_path)
    assert result.summary["chimeras"]["model"]["mode"] == "combined"
    assert set(result.features.sequences) == {gene, *others}


def test_run_equals_its_steps_as_commands(cli, tmp_path, reads):
    cli("prepare", reads, "-o", "prepared")
    cli("predict", "prepared", "-o", "screened")
    cli("infer", "screened", "-o", "features", "--method", "dada2")
    cli("run", reads, "-o", "out", "--method", "dada2")
    for name in ("features.fasta", "table.tsv"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "features" / name).read_text()


def test_an_interrupted_run_resumes(cli, tmp_path, reads, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    cli("run", reads, "-o", "whole", "--method", "dada2")
    with monkeypatch.context() as patch:
        patch.setattr(run_steps, "infer", interrupt)
        cli("run", reads, "-o", "out", "--method", "dada2", status=130)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["checkpoints"]
    monkeypatch.setattr(pipeline, "prepare_samples", interrupt)
    monkeypatch.setattr(screening.Screening, "without_chimeras", interrupt)
    assert (
        "already done: preparation, chimeras." in cli("run", reads, "-o", "out", "--method", "dada2").stderr
    )
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_only_steps_that_still_hold_are_reused(tmp_path, community):
    inserts, out = real_counts(community), tmp_path / "reads/out"
    save_pair(out.parent, fragments(inserts))

    def reused(**settings):
        return catch_ml.run(out.parent, out, **settings).reused

    assert reused() == []
    assert reused(threads=1) == ["preparation", "chimeras", "inference", "near joins"]
    assert reused(min_size=4) == ["preparation", "chimeras"]
    assert reused(min_size=4, specificity=0.999) == reused(chimeras="after") == ["preparation"]
    assert reused(max_errors=3) == reused() == []
    (out / "checkpoints/chimeras.npz").write_bytes((out / "checkpoints/chimeras.npz").read_bytes()[:-99])
    assert reused() == ["preparation", "inference", "near joins"]
    inserts.popitem()
    save_pair(out.parent, fragments(inserts))
    with pytest.warns(catch_ml.CatchWarning, match="other input"):
        assert counts_of(catch_ml.run(out.parent, out).features) == inserts


@pytest.mark.parametrize("chimeras", ["before", "after"])
def test_too_few_reads_give_an_empty_table_and_a_warning(cli, tmp_path, community, chimeras):
    save_pair(tmp_path / "reads", fragments({community.sequences["real1"]: 3}))
    assert "kept only 0 of 3" in cli("run", "reads", "-o", "out", "--chimeras", chimeras).stderr
    assert (tmp_path / "out/table.tsv").read_text() == "#OTU ID\tA\n"


@pytest.mark.parametrize(
    "options",
    [
        "--reference none.fasta",
        "--model none",
        "--specificity 7",
        "--set colour=red",
        "--threshold 97",
        "--model .",
        "--reference .",
        f"--mode denovo --reference {__file__}",
        f"--reference {__file__}",
    ],
)
def test_mistakes_are_found_before_any_work(cli, tmp_path, reads, options):
    assert cli("run", reads, "-o", "out", *options.split(), status=1).stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("name", "members", "others"), [("hmp-v4", 20, 0), ("zymo-v4", 8, 9)])
def test_mock_communities_match_dada2(shared, name, members, others):
    references = "|".join(sequences_in(shared / f"data/labelled/{name}/references.fasta.gz").values())
    exact = [s in references for s in catch_ml.run(shared / "data/reads" / name).features.sequences]
    assert sum(exact) >= members and exact.count(False) <= others


def test_few_otus_are_left_on_a_mock_with_many_chimeras(shared):
    folder = shared / "data/labelled/zymo-v4"
    references = "|".join(sequences_in(folder / "references.fasta.gz").values())
    otus = catch_ml.infer(catch_ml.predict(folder / "uniques.fasta.gz"), "uclust").features.sequences
    assert len(otus) <= 230 and sum(otu in references for otu in otus) == 8


def test_real_reads_with_and_without_primers(shared):
    primers = {"forward_primer": "GATGAAGAACGYAGYRAA", "reverse_primer": "TCCTCCGCTTATTGATATGC"}
    given, detected = (
        catch_ml.run(shared / "data/reads/fungi-its2", **settings) for settings in (primers, {})
    )
    references = "|".join(sequences_in(shared / "data/labelled/fungi-its2/references.fasta.gz").values())
    assert given.features.sequences == detected.features.sequences
    assert len(given.features) >= 16 and all(s in references for s in given.features.sequences)
    mice = catch_ml.run(shared / "data/reads/mouse-gut-v4")
    assert len(mice.kept) == 18 and mice.summary["steps"]["input"] == 139_592
    assert mice.summary["reads"] > 110_000 and not mice.warnings


@pytest.mark.parametrize(("call", "owner"), [("prepare", "prepare"), ("run", "run with unoise3")])
def test_a_misspelt_keyword_is_answered_with_the_right_ones(reads, call, owner):
    with pytest.raises(catch_ml.CatchError, match=f"^{owner} has no setting max_error; it has .*max_errors"):
        getattr(catch_ml, call)(reads, max_error=2)
