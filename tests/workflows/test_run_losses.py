"""Every read that `run` loses has a cause, and an abundant sequence never goes unnoticed."""

import json
import random

import pandas as pd
import pytest
from raw_reads import fastq, fragments, random_dna, save, save_pair

import catch_ml

LATER = ["chimeric", "unusable", "method_chimeric", "no_feature"]


@pytest.fixture(scope="module")
def noisy(community, tmp_path_factory):
    """Real sequences, chimeras, rare strangers and read errors, in two samples of different depth."""
    folder, rng = tmp_path_factory.mktemp("reads"), random.Random(0)
    for sample, depth in (("A", 200), ("B", 60)):
        inserts = {dna: depth if "real" in name else depth // 20 for name, dna in community.sequences.items()}
        inserts |= {random_dna(rng, 250): 1 for _ in range(5)}
        save_pair(folder, fragments(inserts), name=sample + "_R{}.fq", errors=0.002)
    return folder


def single_reads(folder, **samples):
    """Reads that span their inserts, so that nothing is cut or lost before the chimera step."""
    for sample, inserts in samples.items():
        save(folder / f"{sample}.fq", fastq(fragments(inserts)))
    return folder


def lost_warnings(result):
    return [warning for warning in result.warnings if "is in no feature" in warning]


@pytest.mark.parametrize("chimeras", ["before", "after"])
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("unoise3", {}),
        ("dada2", {}),
        ("deblur", {}),
        ("med", {}),
        ("uparse", {}),
        ("uclust", {"min_size": 2}),
    ],
)
def test_the_table_and_the_causes_add_up_to_the_input(noisy, tmp_path, method, settings, chimeras):
    result = catch_ml.run(noisy, tmp_path, method=method, chimeras=chimeras, mode="denovo", **settings)
    reads = pd.read_csv(tmp_path / "reads.tsv", sep="\t", index_col=0)
    steps, causes = reads.iloc[:, : result.kept.shape[1]], reads.iloc[:, result.kept.shape[1] :]
    assert list(steps) == list(result.kept) and causes.to_dict() == result.dropped.to_dict()
    later = LATER + ["near_join"] * ("near joins" in result.summary["order"])
    assert list(causes) == [*result.summary["preparation"]["dropped"], *later]
    table = pd.read_csv(tmp_path / "table.tsv", sep="\t", index_col=0)
    assert (table.sum() + causes.sum(axis=1)).to_dict() == reads["input"].to_dict()
    assert causes.min().min() >= 0 and causes["no_feature"].sum() > 0
    assert not lost_warnings(result)


@pytest.mark.parametrize("method", ["unoise3", "dada2", "uparse"])
def test_what_a_methods_own_filter_takes_is_counted_and_named(tmp_path, community, method):
    a, b, chimera = (community.sequences[name] for name in ("real1", "real5", "chimera1"))
    reads = single_reads(tmp_path / "reads", A={a: 600, b: 600, chimera: 20}, B={a: 300, b: 300, chimera: 3})
    settings = {} if method == "uparse" else {"keep_chimeras": False}
    result = catch_ml.run(reads, tmp_path / "out", method=method, chimeras="after", mode="denovo", **settings)
    assert result.dropped["method_chimeric"].to_dict() == {"A": 20, "B": 3}
    assert result.dropped.sum().sum() == 23
    [warning] = lost_warnings(result)
    assert chimera[:40] in warning and "20 reads in A (2%)" in warning and f"filter of {method}" in warning
    assert "23 are chimeric by the method&#x27;s own filter" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"min_size": 50}, "unoise3 asks for 50 reads; lower --min-size"),
        ({"method": "deblur", "min_reads": 50}, "lower --set min_reads"),
        ({"method": "deblur", "trim_length": 240}, "deblur drops reads of under 240 bases"),
    ],
)
def test_an_abundant_sequence_that_a_setting_excludes_is_named(tmp_path, community, settings, cause):
    """Of the others, one has under a hundredth of its sample, and one too few reads."""
    common, lost, also, rare, few = (community.sequences[f"real{n}"] for n in range(1, 6))
    lost, also, rare, few = (dna[:230] for dna in (lost, also, rare, few))
    samples = {"A": {common: 900, also: 12, rare: 8}, "B": {common: 70, lost: 23, few: 7}}
    for sample, inserts in samples.items():
        save_pair(tmp_path / "reads", fragments(inserts), name=sample + "_R{}.fq")
    result = catch_ml.run(tmp_path / "reads", tmp_path / "out", mode="denovo", **settings)
    [warning] = lost_warnings(result)
    assert lost[:40] in warning and "23 reads in B (23%)" in warning and cause in warning
    assert "1 more" in warning
    listed = json.loads((tmp_path / "out/summary.json").read_text())["inference"]["lost_sequences"]
    assert [each["sequence"] for each in listed] == [lost, also]
    assert result.dropped["unusable"].sum() == 50 * ("trim_length" in settings)


def test_a_misreading_that_deblur_subtracts_is_no_lost_taxon(tmp_path, community):
    real = community.sequences["real1"]
    misread = real[:100] + "ACGT".replace(real[100], "")[0] + real[101:]
    result = catch_ml.run(single_reads(tmp_path, A={real: 500, misread: 20}), method="deblur", mode="denovo")
    assert result.features.sequences == [real] and not lost_warnings(result)


def test_a_run_that_ends_with_no_feature_gives_the_cause(tmp_path, community):
    result = catch_ml.run(single_reads(tmp_path, A={community.sequences["real1"]: 3}), mode="denovo")
    assert "No feature is left of 3 reads: 3 are too rare" in " ".join(result.warnings)


def test_no_taxon_is_said_to_be_lost_from_real_reads(shared):
    """A fragment of one member has 2% of a sample, and dada2 gives its reads to that member."""
    assert not lost_warnings(catch_ml.run(shared / "data/reads/fungi-its2", method="dada2", mode="denovo"))
