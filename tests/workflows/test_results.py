"""What the commands leave in a folder is whole, says the truth, and is read back as it was written."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inferred import sequences_in
from processes import PYTHON
from raw_reads import fastq, fragments, save
from scipy.sparse import csr_array

import catch_ml
from catch_ml.formats.features import write_counts
from catch_ml.formats.tsv import as_text, from_text, is_formula
from catch_ml.workflows import checkpoints, infer, predict, prepare, run

FORMULAS = ["=A1", "+A1", "-A1", "@SUM(A1)", "-2+3", '=HYPERLINK("x")']


def save_study(folder, community, names):
    """A file of single reads for each sample. Their sizes are equal, and their counts differ."""
    for turn, name in enumerate(names):
        counts = np.roll([100, 80, 60, 50, 40, 30, 20, 10], turn).tolist() + [2] * 4
        inserts = dict(zip(community.sequences.values(), counts, strict=True))
        save(folder / f"{name}.fastq", fastq(fragments(inserts), name=f"s{turn}r"))
    return sorted(folder.iterdir())


def cells_under(folder):
    tables = (path.read_text().splitlines() for path in folder.rglob("*.tsv"))
    return {cell for lines in tables for row in csv.reader(lines, delimiter="\t") for cell in row}


@pytest.fixture
def no_work(monkeypatch):
    def work(*arguments, **keywords):
        raise AssertionError("the work began")

    steps = (predict, "judge"), (infer, "trim"), (prepare, "prepare_samples"), (run, "prepare_samples")
    return lambda: [monkeypatch.setattr(module, name, work) for module, name in steps]


@pytest.mark.parametrize("command", ["predict", "run"])
def test_a_rerun_that_is_killed_at_any_moment_leaves_one_whole_result(tmp_path, community, command):
    save_study(tmp_path / "a", community, ["gut", "skin", "soil"])
    save_study(tmp_path / "b", community, ["lake", "gut", "sea"])
    script = [*PYTHON, Path(__file__).with_name("killer.py"), command, "0", "50"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # threads do not survive a fork
    done = subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert len(found := done.stdout.split()) == 50 and set(found) == {"old", "new"}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("predict", "nonchimeras/gut.fastq"),
        ("infer", "table.tsv"),
        ("prepare", "samples/gut.fastq.gz"),
        ("run", "reads.tsv"),
    ],
)
def test_a_folder_is_refused_before_the_work(cli, tmp_path, community, no_work, command, name):
    reads, mine = save_study(tmp_path / "reads", community, ["gut", "skin"]), tmp_path / "out" / name
    cli(command, *reads, "-o", "out")
    no_work()
    mine.write_bytes(edited := mine.read_bytes()[::-1])
    assert "was changed after" in cli(command, *reads, "-o", "out", status=1).stderr
    (tmp_path / "out/.catch-ml.json").unlink()
    assert "did not write it" in cli(command, *reads, "-o", "out", status=1).stderr
    assert mine.read_bytes() == edited


@pytest.mark.parametrize("command", ["predict", "infer", "prepare", "run"])
def test_other_input_is_named_before_the_work_and_once(cli, tmp_path, community, no_work, command):
    gut, skin = save_study(tmp_path / "reads", community, ["gut", "skin"])
    for _ in range(2):
        assert "replaces" not in cli(command, gut, "-o", "out").stderr
    said = cli("-q", command, skin, "-o", "out").stderr
    assert said == "Warning: out holds the results of other input (gut.fastq); this job replaces them.\n"
    no_work()
    assert "other input (skin.fastq)" in cli(command, gut, "-o", "out", status=70).stderr


def test_a_folder_is_held_during_the_work(cli, tmp_path, community, monkeypatch):
    reads, judge, others = save_study(tmp_path / "reads", community, ["gut"]), predict.judge, []

    def judge_beside_another_job(*arguments, **keywords):
        command = [*PYTHON, "-m", "catch_ml", "predict", *reads, "-o", "out"]
        others.append(subprocess.run(command, capture_output=True, text=True))
        return judge(*arguments, **keywords)

    monkeypatch.setattr(predict, "judge", judge_beside_another_job)
    cli("predict", *reads, "-o", "out", "--mode", "denovo")
    assert [job.returncode for job in others] == [1] and "another catch-ml job" in others[0].stderr


def test_checkpoints_follow_content_and_code(tmp_path, community, monkeypatch):
    gut, skin = save_study(tmp_path / "reads", community, ["gut", "skin"])

    def rerun(reads="reads"):
        return catch_ml.run(tmp_path / reads, tmp_path / "out", mode="denovo")

    for path in (gut, skin):
        os.utime(path, (0, 0))
    first = rerun()
    shutil.copytree(gut.parent, tmp_path / "moved", copy_function=shutil.copy)
    assert len(rerun("moved").reused) == 4
    assert gut.stat().st_size == skin.stat().st_size
    for source, target in ((gut, tmp_path / "spare"), (skin, gut), (tmp_path / "spare", skin)):
        source.rename(target)
    assert rerun().table["gut"].equals(first.table["skin"])
    digest = checkpoints.input_digest
    monkeypatch.setattr(checkpoints, "input_digest", lambda path: digest(path) * (path.name != "merging.py"))
    assert rerun().reused == []


def test_a_folder_is_read_by_its_manifest(cli, tmp_path, community):
    reads = save_study(tmp_path / "reads", community, ["gut", "skin"])
    cli("predict", *reads, "-o", "out", "--mode", "denovo")
    out = tmp_path / "out"
    counts = catch_ml.read_study(out).amplicons.counts.toarray()
    for stray in ("nonchimeras/gut copy.fastq", "nonchimeras.fasta", "table_with_taxonomy.tsv"):
        shutil.copy(out / "nonchimeras/gut.fastq", out / stray)
    assert np.array_equal(catch_ml.read_study(out).amplicons.counts.toarray(), counts)
    (out / "nonchimeras/skin.fastq").unlink()
    assert "skin.fastq: is missing" in cli("infer", "out", "-o", "next", status=1).stderr
    (out / ".catch-ml.json").unlink()
    assert "copy that too" in cli("infer", "out", "-o", "next", status=1).stderr


@pytest.mark.parametrize(
    "samples", [["Active", "Total"], ["total"], ["1", "length", "size"], ['a "b"', "c,d"]]
)
def test_features_are_read_back_exactly(cli, tmp_path, community, samples):
    reads = save_study(tmp_path / "reads", community, samples)
    result = catch_ml.infer(reads)
    result.write(tmp_path / "out", biom=True)
    catch_ml.sweep(reads, "uclust", "0.01").write(tmp_path / "sweep")
    assert sequences_in(tmp_path / "out/features.fasta") == result.sequences
    assert (tmp_path / "out/features.fasta").read_text().startswith(">ASV1\n")
    cli("predict", "out", "-o", "kept", "--mode", "denovo")
    for given in ("out", "out/features.fasta", "kept"):
        found = catch_ml.read_study(given).amplicons
        assert found.samples == samples and (found.counts != result.features.counts).nnz == 0
    assert catch_ml.read_study("sweep/0.01").amplicons.samples == samples


def test_a_table_is_written_as_pandas_would(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 500, (30, 7)) * (rng.random((30, 7)) < 0.3)).rename(
        index=str, columns=str
    )
    write_counts(tmp_path / "table.tsv", ["id", *frame], list(frame.index), csr_array(frame.to_numpy()))
    assert (tmp_path / "table.tsv").read_text() == frame.rename_axis("id").to_csv(sep="\t")


def test_only_what_lost_reads_names_parents_and_headers_follow(cli, tmp_path, community):
    # In soil, chimera1 thrives without its parents.
    counts = {name: (*row[:2], 300 * (name in ("real2", "real3"))) for name, row in community.counts.items()}
    counts["chimera1"] = (3, 0, 30)
    study = type(community)(community.sequences, counts)
    (tmp_path / "in.fasta").write_text(study.fasta("{id};size={size}; note"))
    (tmp_path / "in.tsv").write_text(study.table())
    cli("predict", "in.fasta", "--table", "in.tsv", "--per-sample", "-o", "out")
    left = pd.read_csv("out/table.tsv", sep="\t", index_col=0).sum(axis=1)
    assert left["chimera1"] == 30
    headers = Path("out/nonchimeras.fasta").read_text().splitlines()[::2]
    assert headers == [f">{name};size={size}; note" for name, size in left.items()]
    rows = pd.read_csv("out/predictions.tsv", sep="\t")
    for column in ("parent_a", "parent_b", "breakpoint_min", "breakpoint_max"):
        assert rows[column].notna().equals(rows["reads_removed"] > 0)
    assert "differ" not in cli("infer", "out", "-o", "next").stderr


@pytest.mark.parametrize("cell", [*FORMULAS, " =A1", '"=A1"', "--", "-1e5x"])
def test_formulas_are_known(cell):
    assert is_formula(cell) and not is_formula(as_text(cell)) and from_text(as_text(cell)) == cell


@pytest.mark.parametrize("cell", ["", "-", "+", "-80", "+1.5", "-1e-5", "PMA-", "a=b", "'a"])
def test_other_text_is_left_alone(cell):
    assert as_text(cell) == from_text(cell) == cell


def test_ids_stay_text_in_lists_and_are_read_back(cli, tmp_path, community):
    names = dict(zip(["real1", "real5", "real2", "chimera1", "chimera2", "real3"], FORMULAS, strict=True))
    text = community.fasta()
    for name, formula in names.items():
        text = text.replace(f">{name};", f">{formula};")
    (tmp_path / "in.fasta").write_text(text)
    assert "apostrophe" in cli("predict", "in.fasta", "--mode", "denovo", "-o", "out/kept").stderr
    cli("infer", "in.fasta", "--method", "uclust", "-o", "out/otus")
    cells = cells_under(tmp_path / "out")
    assert not cells & set(FORMULAS) and cells >= {f"'{formula}" for formula in FORMULAS}
    assert ">=A1;" in (tmp_path / "out/kept/nonchimeras.fasta").read_text()
    labels = pd.DataFrame({"id": list(names.values()), "label": ["good"] * 3 + ["chimera"] * 2 + ["good"]})
    assert catch_ml.evaluate_chimeras("out/kept", labels)["accuracy"].tolist() == [1, 1]
    species = labels.assign(species=list("abcdef"))
    by_file, by_method = (
        catch_ml.evaluate_clusters("in.fasta", species=species, **source).means[["otus", "nid"]].to_dict()
        for source in ({"clusters": "out/otus"}, {"methods": ["uclust"], "thresholds": [0.03]})
    )
    assert by_file == by_method


@pytest.mark.parametrize("name", ["=A1", "-ve", "M\udcfcller"])
def test_a_sample_name_that_must_match_is_refused_before_the_work(cli, tmp_path, community, no_work, name):
    if "\udcfc" in name and sys.platform != "linux":
        pytest.skip("only Linux allows such file names")
    reads = save_study(tmp_path / "reads", community, [name, "gut"])
    assert "infer will refuse" in cli("prepare", "reads", "-o", "out/prepared").stderr
    cli("predict", *reads, "-o", "out/kept", "--mode", "denovo", "--report")
    assert name not in cells_under(tmp_path / "out")
    with pytest.raises(catch_ml.CatchError, match="the sample name"):
        catch_ml.infer(reads).write("features")
    no_work()
    for command in ("run", "infer"):
        assert (
            f"the sample name '{ascii(name)[1:]}" in cli(command, *reads, "-o", "features", status=1).stderr
        )
    assert not (tmp_path / "features").exists()


@pytest.mark.parametrize("options", [["--table", "in.tsv"], ["--uchimeout"]])
def test_an_id_that_must_match_is_refused_before_the_work(cli, tmp_path, community, no_work, options):
    (tmp_path / "in.fasta").write_text(community.fasta().replace("real2", "=A1"))
    (tmp_path / "in.tsv").write_text(community.table().replace("real2", "=A1"))
    no_work()
    assert "the id '=A1'" in cli("predict", "in.fasta", *options, "-o", "out", status=1).stderr


def test_a_table_too_large_to_write_is_refused(tmp_path):
    names = list(map(str, range(200_000)))
    with pytest.raises(catch_ml.CatchError, match="limit of 10,000,000,000 cells"):
        write_counts(tmp_path / "table.tsv", ["id", *names], names, csr_array((len(names), len(names))))
    assert not list(tmp_path.iterdir())


def test_features_keep_their_counts_wherever_the_table_is_beside_them(cli, tmp_path, community):
    cli("infer", *save_study(tmp_path / "reads", community, ["gut", "skin"]), "-o", "out")
    depths = catch_ml.read_study("out").amplicons.depths.tolist()
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".*"))
    Path("linked.fasta").symlink_to("out/features.fasta")
    cli("predict", "out/features.fasta", "--mode", "denovo", "-o", "kept")
    for given in ("copy", "copy/features.fasta", "linked.fasta", "kept/nonchimeras.fasta"):
        assert catch_ml.read_study(given).amplicons.depths.tolist() == depths
    Path("copy/table.tsv").unlink()
    assert "counts as one read" in catch_ml.read_study("copy/features.fasta").warnings[0]


def test_reads_beside_results_are_still_found_and_the_results_are_not(cli, tmp_path, community):
    for name in ("gut", "skin"):
        save_study(tmp_path / "study" / name, community, [name])
    cli("prepare", "study/gut", "-o", "study/gut")
    assert catch_ml.prepare("study").amplicons.samples == ["gut", "skin"]


def test_counts_from_memory_are_part_of_the_input(tmp_path, community):
    (tmp_path / "in.fasta").write_text(community.fasta("{id}"))
    counts = pd.DataFrame(community.counts, community.samples).T
    for method in ("unoise3", "uclust"):
        catch_ml.infer(tmp_path / "in.fasta", method, table=counts).write(tmp_path / "out")
    with pytest.warns(catch_ml.CatchWarning, match="other input"):
        catch_ml.infer(tmp_path / "in.fasta", table=2 * counts).write(tmp_path / "out")


def test_run_reads_a_piped_reference_once(tmp_path, community):
    reading, writing = os.pipe()
    os.write(writing, community.fasta().partition(">chimera1")[0].encode())
    os.close(writing)
    try:
        result = catch_ml.run(
            save_study(tmp_path / "reads", community, ["gut"]), reference=f"/dev/fd/{reading}"
        )
    finally:
        os.close(reading)
    assert len(result.features) == 8 and result.summary["chimeras"]["mode"] == "combined"
