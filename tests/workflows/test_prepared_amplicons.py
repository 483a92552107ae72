"""Prepared reads whose amplicons are named here, so that the names and the sequences can be awkward."""

import json
import random
from dataclasses import replace

import pandas as pd
import pytest
from raw_reads import counts_of, fragments, random_dna, save_pair

import catch_ml
from catch_ml.core.letters import MATE_GAP
from catch_ml.formats.claim import expect_results
from catch_ml.formats.folders import amplicon_folders
from catch_ml.preparation.prepared import prepared_files
from catch_ml.workflows import run as pipeline

FORMULA, MARKUP = "=A1/../x", "<b>samples"


@pytest.fixture(scope="module")
def reads(community, tmp_path_factory):
    """Sample B has only the first sequence."""
    folder = tmp_path_factory.mktemp("reads")
    inserts = {community.sequences[f"real{n}"]: 200 - 10 * n for n in range(1, 5)}
    save_pair(folder, fragments(inserts))
    save_pair(folder, fragments({community.sequences["real1"]: 9}), name="B_R{}.fq", quality="?")
    return folder


@pytest.fixture(scope="module")
def prepared(reads):
    return replace(catch_ml.prepare(reads), amplicon_of=[FORMULA, MARKUP, MARKUP, MARKUP])


def test_each_amplicon_is_a_whole_input(prepared, tmp_path):
    prepared.write(tmp_path)
    assert list(prepared.by_amplicon) == [MARKUP, FORMULA]
    assert counts_of(prepared.by_amplicon[FORMULA].amplicons) == {prepared.amplicons.sequences[0]: 199}
    for own, folder in zip(
        prepared.by_amplicon.values(), ("amplicon_b-samples", "amplicon_A1-x"), strict=True
    ):
        assert folder in prepared.notices[-1] and own.qualities.fit(own.amplicons)
        saved, in_memory = (catch_ml.infer(reads, "dada2") for reads in (tmp_path / folder, own))
        assert saved.table.equals(in_memory.table) and not saved.warnings + in_memory.warnings
        assert counts_of(saved.features) == counts_of(own.amplicons) and list(saved.table) == ["A", "B"]
        assert (own.amplicons.depths + own.dropped.sum(axis=1)).tolist() == own.kept["input"].tolist()


def test_amplicons_that_overlap_are_refused_as_one_input(prepared, tmp_path):
    prepared.write(tmp_path)
    for whole, remedy in (
        (tmp_path, "amplicon_A1-x"),
        ([tmp_path] * 2, "amplicon_A1-x"),
        (prepared, "by_amplicon"),
    ):
        for call in catch_ml.predict, catch_ml.infer:
            with pytest.raises(catch_ml.CatchError, match=f"overlap, .*{remedy}"):
                call(whole)


def test_a_trace_of_an_overlapping_amplicon_stops_nothing(community, tmp_path):
    inserts = {community.sequences["real1"]: 200, community.sequences["real2"]: 20}
    save_pair(tmp_path, fragments(inserts))
    prepared = replace(catch_ml.prepare(tmp_path), amplicon_of=[FORMULA, MARKUP])
    assert counts_of(catch_ml.infer(prepared).features) == inserts


def test_amplicons_of_different_genes_stay_one_input(community, tmp_path):
    inserts = {community.sequences["real1"]: 200, random_dna(random.Random(0), 250): 100}
    save_pair(tmp_path / "reads", fragments(inserts))
    prepared = replace(catch_ml.prepare(tmp_path / "reads"), amplicon_of=[FORMULA, MARKUP])
    prepared.write(tmp_path / "out")
    for whole, remedy in ((tmp_path / "out", "amplicon_A1-x"), (prepared, "by_amplicon")):
        result = catch_ml.infer(whole)
        assert counts_of(result.features) == inserts and remedy in result.notices[0]


def test_one_amplicon_has_no_subfolder(prepared, reads, tmp_path):
    prepared.write(tmp_path)
    (one := catch_ml.prepare(reads)).write(tmp_path)
    assert [path.name for path in tmp_path.glob("*/")] == ["samples"]
    assert [own is one for own in one.by_amplicon.values()] == [True]
    assert "subfolder" not in " ".join(one.notices)


def test_an_edit_in_a_subfolder_is_found_before_the_work(prepared, tmp_path):
    prepared.write(tmp_path)
    names = prepared_files(["A", "B"], tmp_path)
    expect_results(tmp_path, "prepare", names)
    (tmp_path / "amplicon_A1-x/uniques.fasta").write_text(">mine\nACGT\n")
    with pytest.raises(catch_ml.CatchError, match="was changed"):
        expect_results(tmp_path, "prepare", names)


def test_subfolders_are_distinct_and_short():
    folders = amplicon_folders(["a/b", "A + B", "N" * 300, "N" * 301, "é"]).values()
    assert len({folder.lower() for folder in folders}) == 5 and max(map(len, folders)) < 80


def test_names_stay_text_and_gaps_are_marked(prepared, reads, tmp_path, monkeypatch):
    first, *others = prepared.amplicons.sequences
    gapped = replace(prepared.amplicons, sequences=[first[:120] + MATE_GAP + first[130:], *others])
    monkeypatch.setattr(pipeline, "prepare_samples", lambda *_: replace(prepared, amplicons=gapped))
    result = catch_ml.run(reads, tmp_path, mode="denovo")
    assert pd.read_csv(tmp_path / "amplicons.tsv", sep="\t").to_dict("list") == {
        "id": result.ids,
        "amplicon": [f"'{FORMULA}", *[MARKUP] * 3],
        "mate_gap": [True, False, False, False],
    }
    amplicons = json.loads((tmp_path / "summary.json").read_text())["amplicons"]
    assert [own["features_with_mate_gap"] for own in amplicons.values()] == [0, 1]
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;samples" in page and MARKUP not in page


def test_amplicons_with_other_steps_and_one_feature_add_up(prepared, reads, monkeypatch):
    """Cut to 200 bases, the first two are equal. Only the second amplicon has a read that is too short."""
    first, _, third, fourth = prepared.amplicons.sequences
    sequences = [first, first[:240], third[:5], fourth]
    changed = catch_ml.Amplicons.merged(sequences, prepared.amplicons.counts, prepared.amplicons.samples)
    monkeypatch.setattr(pipeline, "prepare_samples", lambda *_: replace(prepared, amplicons=changed))
    result = catch_ml.run(reads, method="deblur", trim_length=200, mode="denovo")
    assert counts_of(result.features) == {first[:200]: 199 + 180, fourth[:200]: 160}
    assert result.amplicon_of == [f"{MARKUP} + {FORMULA}", MARKUP]
    left = result.kept.loc["A", "chimera-free":"deblurred"]
    assert list(left.items())[:2] == [("chimera-free", 700), ("long enough", 530)] and left.iloc[-1] == 530
    assert result.dropped["unusable"].tolist() == [170, 0]
    assert f"{MARKUP}: The sequence {third[:5]} has 170 reads in A" in " ".join(result.warnings)
