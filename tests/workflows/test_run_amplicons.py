"""Several amplicons in one library, from FASTQ files to the table."""

import json
import random
from itertools import islice

import pandas as pd
import pytest
from gold import gold_amplicons
from inferred import sequences_in
from raw_reads import FORWARD, REVERSE, fragments, random_dna, save_pair

import catch_ml

V4, V34, ITS = "515F/806R", "341F/806R", "ITS3/ITS4"
PAIRS = {
    V4: (FORWARD, REVERSE),
    V34: ("CCTACGGGNGGCWGCAG", REVERSE),
    ITS: ("GCATCGATGAAGAACGCAGC", "TCCTCCGCTTATTGATATGC"),
}
RNG = random.Random(0)
FUNGI = [random_dna(RNG, 300) for _ in range(3)]
FUNGAL_CHIMERA = FUNGI[0][:150] + FUNGI[1][150:]


def library(folder, **samples):
    """Save each sample's inserts, which go by amplicon. Returns the keywords that give the primers."""
    for sample, amplicons in samples.items():
        molecules = [
            molecule for name, inserts in amplicons.items() for molecule in fragments(inserts, PAIRS[name])
        ]
        save_pair(folder, molecules, 250, sample + "_R{}.fq")
    pairs = [name.split("/") for name in dict.fromkeys(name for own in samples.values() for name in own)]
    forward, reverse = map(list, zip(*pairs, strict=True))
    return {"reads": folder, "forward_primer": forward, "reverse_primer": reverse}


def bacteria(community):
    return {dna: 100 if "real" in name else 3 for name, dna in community.sequences.items()}


def members(community):
    real = {dna: V4 for name, dna in community.sequences.items() if "real" in name}
    return real | dict.fromkeys(FUNGI, ITS)


def amplicon_by_sequence(result):
    return dict(zip(result.features.sequences, result.amplicon_of, strict=True))


def fasta(path, sequences):
    path.write_text("".join(f">member{number}\n{dna}\n" for number, dna in enumerate(sequences)))
    return path


@pytest.fixture(scope="module")
def two_markers(community, tmp_path_factory):
    fungi = dict(zip(FUNGI, (250, 120, 20), strict=True)) | {FUNGAL_CHIMERA: 4}
    samples = {"A": {V4: bacteria(community), ITS: fungi}, "B": {V4: bacteria(community)}}
    return library(tmp_path_factory.mktemp("reads"), **samples)


def test_each_amplicon_is_judged_on_its_own_and_all_share_a_table(two_markers, community, tmp_path):
    result = catch_ml.run(**two_markers, output=tmp_path, biom=True)
    assert amplicon_by_sequence(result) == members(community)
    assert result.table.sum(axis=1).tolist() == [250, *[200] * 8, 120, 20]
    names = [ITS, *[V4] * 8, ITS, ITS]
    listed = pd.read_csv(tmp_path / "amplicons.tsv", sep="\t", index_col="id")
    assert listed["amplicon"].to_dict() == dict(zip(result.ids, names, strict=True))
    rows = json.loads((tmp_path / "table.biom").read_text())["rows"]
    assert [row["metadata"] for row in rows] == [{"amplicon": name} for name in names]
    summary = json.loads((tmp_path / "summary.json").read_text())
    figures = ("mode", "prepared_reads", "chimeric_reads", "reads", "features")
    assert {name: [own[key] for key in figures] for name, own in summary["amplicons"].items()} == {
        V4: ["combined", 1624, 24, 1600, 8],
        ITS: ["denovo", 394, 4, 390, 3],
    }
    assert summary["chimeric_reads"] == summary["chimeras"]["chimeric_reads"] == 28
    assert summary["inference"]["features"] == 11 and not result.warnings
    assert f"{ITS}: Using denovo mode" in " ".join(result.notices)
    assert "subfolder" not in " ".join(result.notices)

    calls = pd.read_csv(tmp_path / "chimeras.tsv", sep="\t", index_col="id")
    parents = sequences_in(tmp_path / "chimera_parents.fasta")
    assert calls["amplicon"].tolist() == [V4] * 4 + [ITS] and len({*calls.index, *parents}) == 5 + 10
    assert [parents[calls[parent].iloc[-1]] for parent in ("parent_a", "parent_b")] == FUNGI[:2]
    multiqc = json.loads((tmp_path / "catch_ml_mqc.json").read_text())["data"]["A"]
    assert (multiqc["reads"], multiqc["chimeric_reads"], round(multiqc["percent"], 2)) == (1206, 16, 1.33)
    page = (tmp_path / "report.html").read_text()
    assert all(f"Chimeras: breakpoints ({name})" in page for name in (V4, ITS))


@pytest.mark.parametrize(
    ("method", "chimeras"), [("dada2", "after"), ("deblur", "before"), ("uclust", "after")]
)
def test_methods_and_orders(two_markers, community, method, chimeras):
    result = catch_ml.run(**two_markers, method=method, chimeras=chimeras)
    assert amplicon_by_sequence(result) == members(community)
    assert result.kept.iloc[:, -1].tolist() == result.table.sum().tolist()
    assert (result.table.sum() + result.dropped.sum(axis=1)).tolist() == result.kept["input"].tolist()


def test_resuming_gives_the_same_files(two_markers, tmp_path):
    def files():
        return {path.name: path.read_bytes() for path in tmp_path.glob("[a-z]*.*")}

    given = two_markers | {"output": tmp_path, "method": "dada2", "mode": "denovo"}
    catch_ml.run(**given)
    whole = files()
    for step in ("near joins", "inference"):
        (tmp_path / f"checkpoints/{step}.npz").unlink()
        reused = catch_ml.run(**given, threads=1).reused
        assert len(reused) == 3 and step not in reused and files() == whole


def test_nested_amplicons_do_not_absorb_each_other(tmp_path):
    site = "GTGCCAGCAGCCGCGGTAA"
    plain = (dna for dna in list(gold_amplicons("v34").values())[::300] if set(dna) <= set("ACGT"))
    long = list(islice((dna for dna in plain if site in dna), 3))
    short = [dna.partition(site)[2] for dna in long]
    given = library(tmp_path, A={V34: dict.fromkeys(long, 200), V4: dict.fromkeys(short, 10)})
    for method in ("unoise3", "uclust"):
        result = catch_ml.run(**given, method=method, mode="denovo")
        assert amplicon_by_sequence(result) == dict.fromkeys(long, V34) | dict.fromkeys(short, V4)


@pytest.mark.parametrize("settings", [{}, {"chimeras": "after"}, {"mode": "combined"}])
def test_a_few_junk_reads_cost_one_warning(tmp_path, community, settings):
    rng = random.Random(1)
    junk = {random_dna(rng, 300): 1 for _ in range(20)}
    result = catch_ml.run(**library(tmp_path, A={V4: bacteria(community), ITS: junk}), **settings)
    assert result.amplicon_of == [V4] * 8 and result.summary["amplicons"][ITS]["prepared_reads"] == 20
    [warning] = result.warnings
    assert warning.startswith(f"{ITS}: No feature is left of 20 reads: 20 are too rare")


@pytest.mark.parametrize("method", ["unoise3", "dada2"])
def test_a_tiny_amplicon_keeps_its_member(tmp_path, community, method):
    result = catch_ml.run(
        **library(tmp_path, A={V4: bacteria(community), ITS: {FUNGI[0]: 9}}), method=method, mode="denovo"
    )
    assert amplicon_by_sequence(result)[FUNGI[0]] == ITS and not result.warnings


def test_a_reference_serves_the_amplicons_that_it_fits(two_markers, community, tmp_path):
    fungal = fasta(tmp_path / "fungi.fasta", FUNGI)
    for settings, misfit, modes in (
        ({"mode": "reference"}, ITS, ["reference", "denovo"]),
        ({"reference": fungal}, V4, ["combined", "combined"]),
    ):
        result = catch_ml.run(**two_markers, **settings)
        assert amplicon_by_sequence(result) == members(community)
        assert [own["mode"] for own in result.summary["amplicons"].values()] == modes
        [notice] = [notice for notice in result.notices if "does not fit" in notice]
        assert notice.startswith(misfit)
    other = fasta(tmp_path / "other.fasta", [random_dna(random.Random(2), 600)])
    with pytest.raises(catch_ml.CatchError, match=f"^{V4}: .* unlike anything in other.fasta"):
        catch_ml.run(**two_markers, reference=other)


def test_a_mock_is_assessed_on_each_amplicon_that_it_covers(two_markers, community, tmp_path):
    fungal = fasta(tmp_path / "fungi.fasta", FUNGI)
    result = catch_ml.run(**two_markers, mock_reference=fungal, mode="denovo")
    assert result.mock.samples["overall_precision"].to_dict() == {"A": 1}
    assert [result.sequences[name] for name in result.mock.features["id"]] == FUNGI
    both = fasta(tmp_path / "both.fasta", members(community))
    catch_ml.run(**two_markers, output=tmp_path / "out", mock_reference=both, mock_samples="A", mode="denovo")
    scores = pd.read_csv(tmp_path / "out/mock/samples.tsv", sep="\t", index_col=0)
    assert scores["strains_found"].to_dict() == {f"A ({V4})": 8, f"A ({ITS})": 3}


def test_prepare_gives_each_amplicon_to_predict_and_infer(cli, two_markers, community, tmp_path):
    prepared = catch_ml.prepare(**two_markers)
    prepared.write(tmp_path / "prepared")
    assert "amplicon_515F-806R" in prepared.notices[-1]
    found = {}
    for name in (V4, ITS):
        cli("predict", f"prepared/amplicon_{name.replace('/', '-')}", "-o", name[:3])
        found |= dict.fromkeys(catch_ml.infer(tmp_path / name[:3], "dada2").features.sequences, name)
    assert found == members(community)
