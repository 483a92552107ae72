import io
import json
import random

import numpy as np
import pandas as pd
import pytest
from Bio import Align

import catch_ml
from catch_ml import Amplicons, CatchError, evaluate_mock
from catch_ml.core.letters import MATE_GAP, reverse_complement
from catch_ml.evaluation.categories import CATEGORIES
from catch_ml.evaluation.lookup import contained, nearest
from catch_ml.evaluation.mock import caruso_scores
from catch_ml.evaluation.strains import read_strains


def dna(seed, length=200):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def mutated(sequence, count, first=5):
    letters = list(sequence)
    for site in range(first, first + 15 * count, 15):
        letters[site] = "CGTA"["ACGT".index(letters[site])]
    return "".join(letters)


def fasta(records):
    return "".join(f">{name}\n{sequence}\n" for name, sequence in records.items())


ALPHA, BETA, GAMMA, KIT = map(dna, range(4))
REFERENCES = {
    "Alpha_16S_1": dna(10, 500) + ALPHA + dna(11, 700),
    "Alpha_16S_2": dna(10, 500) + mutated(ALPHA, 1, 100) + dna(11, 700),
    "Beta": BETA,
    "Gamma": GAMMA,
}
# The sequence, its reads in two samples, and its category in each.
FEATURES = {
    "alpha": (ALPHA, (500, 3), ("reference", "reference")),
    "allele": (mutated(ALPHA, 1, 100), (100, 0), ("reference", None)),
    "beta": (BETA, (300, 50), ("reference", "reference")),
    "noise": (mutated(ALPHA, 2), (20, 3), ("ref_noisy", "other")),
    "ten": (mutated(BETA, 10), (5, 0), ("ref_noisy", None)),
    "eleven": (mutated(BETA, 11), (5, 0), ("other", None)),
    "orphan": (mutated(GAMMA, 1), (9, 0), ("other", None)),
    "kit": (KIT, (40, 1), ("contaminant", None)),
    "kit_noise": (mutated(KIT, 3), (4, 2), ("contam_noisy", "other")),
    "chimera": (ALPHA[:100] + BETA[100:], (17, 0), ("other", None)),
}


@pytest.fixture
def files(tmp_path):
    (tmp_path / "asvs.fasta").write_text(fasta({name: row[0] for name, row in FEATURES.items()}))
    rows = "".join(f"{name},{row[1][0]},{row[1][1]}\n" for name, row in FEATURES.items())
    (tmp_path / "table.csv").write_text("id,Mock,gut\n" + rows)
    (tmp_path / "mock.fasta").write_text(fasta(REFERENCES))
    (tmp_path / "real.fasta").write_text(fasta({"kit": reverse_complement(dna(5) + KIT), "beta": BETA}))
    return ["asvs.fasta", "--table", "table.csv", "--reference", "mock.fasta", "--database", "real.fasta"]


def test_command(cli, files, tmp_path):
    result = cli("evaluate", "mock", *files, "-o", "out")
    features = pd.read_csv(tmp_path / "out/features.tsv", sep="\t").set_index(["id", "sample"])
    assert features["category"].to_dict() == {
        (name, sample): category
        for name, row in FEATURES.items()
        for sample, category in zip(("Mock", "gut"), row[2], strict=True)
        if category
    }
    assert features.loc[("ten", "Mock"), ["strain", "distance"]].tolist() == ["Beta", 10]
    scores = pd.read_csv(io.StringIO(result.stdout), sep="\t", index_col=0)
    expected = {"strain_recall": 2 / 3, "recall": 1, "overall_precision": 0.3, "technical_precision": 0.6}
    expected |= {"reference_share": 0.9, "contaminant_share": 0.04, "reads": 1000}
    assert scores.loc["Mock", list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert scores.loc["gut", ["features", "richness"]].tolist() == [4, 5]
    strains = (tmp_path / "out/strains.tsv").read_text()
    assert strains == "strain\tMock\tgut\nAlpha\t600\t3\nBeta\t300\t50\nGamma\t0\t0\n"
    assert json.loads((tmp_path / "out/summary.json").read_text())["missing_strains"]["Mock"] == ["Gamma"]
    curves = pd.read_csv(tmp_path / "out/rarefaction.tsv", sep="\t")
    assert curves.groupby("sample")["richness"].max().to_dict() == {"Mock": 10, "gut": 5}


def test_choosing_samples(cli, files):
    assert cli("evaluate", "mock", *files, "--sample", "mo*").stdout.count("\n") == 2
    assert "choose among Mock, gut" in cli("evaluate", "mock", *files, "--sample", "Zymo", status=1).stderr


def test_the_scores_of_carusos_example():
    scores = caruso_scores(pd.DataFrame([[9, 2, 5, 0, 4]], columns=CATEGORIES), 8)
    assert scores.iloc[0].round(2).tolist() == [1.0, 0.45, 0.82]


@pytest.mark.parametrize(
    "reference",
    [
        reverse_complement(ALPHA),
        dna(20, 9000) + ALPHA + dna(21, 9000),
        ALPHA[30:150],
        reverse_complement(dna(20, 300) + ALPHA[:170]),
        (ALPHA[:50] + "N" + ALPHA[51:]).lower().replace("t", "u"),
    ],
    ids=["reversed", "long", "short", "staggered", "ambiguous"],
)
def test_any_length_and_strand(reference):
    features = {ALPHA: 100, mutated(ALPHA, 1, 190): 9, mutated(ALPHA, 1, 80): 8, ALPHA[:160] + BETA[160:]: 7}
    categories = evaluate_mock(features, {"alpha": reference}).features["category"]
    assert categories.tolist() == ["reference", "ref_noisy", "ref_noisy", "other"]


def test_the_bundled_genes_are_the_default_database(community):
    result = evaluate_mock({ALPHA: 9, community.sequences["real1"]: 5}, REFERENCES)
    assert result.features["category"].tolist() == ["reference", "contaminant"]


def test_own_results_in_memory_and_in_folders(community, tmp_path):
    reads = Amplicons.from_records(
        list(community.sequences.values()), list(community.counts.values()), community.samples
    )
    members = {name: sequence for name, sequence in community.sequences.items() if "real" in name}
    inferred = catch_ml.infer(reads, "unoise3")
    inferred.write(tmp_path)
    in_memory, on_disk = (evaluate_mock(form, members) for form in (inferred, tmp_path))
    assert in_memory.features.equals(on_disk.features)
    assert set(in_memory.features["id"]) == set(inferred.ids)
    assert (in_memory.samples["strains_found"] == 8).all()


def test_positive_controls_are_known_by_name_or_content():
    counts = [[50, 2, 0, 0], [50, 2, 0, 0], [5, 90, 90, 0]]
    features = Amplicons.from_records([ALPHA, BETA, KIT], counts, ["A1", "gut", "failed-mock", "empty"])
    assert evaluate_mock(features, REFERENCES).positive_controls().samples.index.tolist() == [
        "A1",
        "failed-mock",
    ]


def test_nothing_matches_or_nothing_is_there():
    assert "No feature of sequences matches" in evaluate_mock({KIT: 5, "ACGT": 3}, REFERENCES).warnings[0]
    empty = evaluate_mock(Amplicons.from_records([], []), REFERENCES)
    assert empty.summary["samples"]["sample"]["overall_precision"] is None
    with pytest.raises(CatchError, match="no abundances"):
        evaluate_mock({ALPHA: 1, BETA: 1}, REFERENCES)
    with pytest.raises(CatchError, match="holds no sequences"):
        evaluate_mock({ALPHA: 5}, {})
    with pytest.raises(CatchError, match="a record has no name"):
        evaluate_mock({ALPHA: 5}, {"": ALPHA})


@pytest.mark.parametrize(
    ("first", "second", "close", "strains"),
    [
        ("E.coli.1", "E.coli.2", True, ["E.coli"]),
        ("E_coli_16S_1", "E_coli_16S_2_v1", True, ["E_coli"]),
        ("Escherichia coli rrnA", "Escherichia coli rrnB", True, ["Escherichia coli"]),
        ("x1;strain=K-12", "y2 strain=K-12", False, ["K-12"]),
        ("x1 [organism=E. coli] [strain=K-12]", "x2 strain=K-12 copy=2", False, ["K-12"]),
        ("E. coli (copy 1)", "e. coli (copy 2)", True, ["E. coli"]),
        ("Bacterium_1", "Bacterium_2", False, None),
        ("Phoma_sp_1", "Phoma_sp_2", True, None),
        ("Staphylococcus aureus", "Staphylococcus epidermidis", True, None),
        ("NR_024570.1", "NR_024571.1", True, None),
    ],
)
def test_gene_copies_and_strains(first, second, close, strains):
    names = read_strains({first: ALPHA, second: mutated(ALPHA, 2) if close else BETA}).names
    assert sorted(set(names)) == (strains or [first, second])


def slow_distance(query, target):
    aligner = Align.PairwiseAligner(match_score=5, mismatch_score=-4, gap_score=-8, end_gap_score=0)
    counts = aligner.align(query, target)[0].counts()
    edits = counts.mismatches + counts.internal_gaps
    return len(query) - counts.identities if counts.identities + edits < len(query) else edits


@pytest.mark.parametrize("seed", range(3))
def test_nearest_agrees_with_full_alignments(seed):
    rng = random.Random(seed)

    def edited(sequence, edits):
        for site in rng.sample(range(15, len(sequence) - 30), edits):
            change = rng.choice(["", sequence[site] * 2, *"ACGTACGT"])
            sequence = sequence[:site] + change + sequence[site + 1 :]
        return sequence

    targets = [edited(dna(seed, 260), rng.randrange(8)) for _ in range(5)]
    queries = [edited(rng.choice(targets)[rng.randrange(9) : 240], rng.randrange(16)) for _ in range(40)]
    queries += [dna(99, 3) + targets[0][:200], ""]
    slow = np.array(
        [[slow_distance(query, target) if query else 99 for target in targets] for query in queries]
    )
    closest = np.argwhere((slow == slow.min(axis=1, keepdims=True)) & (slow <= 10))
    turned = [reverse_complement(target) if rng.random() < 0.5 else target for target in targets]
    found = nearest(queries, turned, 10, threads=2)
    assert np.column_stack(found).tolist() == [[*pair, slow[tuple(pair)]] for pair in closest.tolist()]


@pytest.mark.parametrize("seed", range(3))
def test_contained_agrees_with_a_plain_search(seed):
    rng = random.Random(seed)
    genes = [mutated(dna(seed), 1, rng.randrange(100)) for _ in range(12)]
    queries = [rng.choice(genes)[rng.randrange(3) : rng.randrange(33, 201)] for _ in range(200)]
    queries += [*map(reverse_complement, queries[:50]), genes[0][-30:] + genes[1][:30]]
    expected = [any(q in gene or reverse_complement(q) in gene for gene in genes[:4]) for q in queries]
    assert contained(queries, [genes[:3], genes[3:4], ["AC"]]).tolist() == expected
    assert 0 < sum(expected) < len(expected)


def test_the_real_dilution_series(shared):
    """Table 5 of Caruso et al. has the totals, Reference and Ref Noisy counts of DADA2 on these samples."""
    series = shared / "data/dilution-series"
    references = shared / "data/labelled/zymo-v4/references.fasta.gz"
    result = evaluate_mock(series / "asvs.fasta.gz", references, table=series / "table.tsv", samples="D*")
    exact = result.features["id"][result.features["category"] == "reference"]
    assert set(exact) == set((series / "mock_members.txt").read_text().split())
    published = {"D6": [381, 9, 1], "D8": [193, 8, 1]}
    for sample, counts in published.items():
        assert result.samples.loc[sample, ["features", "reference", "ref_noisy"]].tolist() == counts
    assert (result.samples["strains_found"] == len(result.strains)).all()
    assert len(result.strains) == 8


def test_joined_mates_count_as_the_member_that_has_both_halves(tmp_path):
    def joined(first, second):
        return first[:100] + MATE_GAP + second[-80:]

    long, bare, kit, other_kit = (dna(seed, 600) for seed in range(30, 34))
    references = {"Long": dna(1) + long + dna(2), "Meeting": ALPHA[:170], "Bare": bare[15:-15]}
    categories = {
        reverse_complement(joined(long, long)): "reference",
        joined(ALPHA, ALPHA[:170]): "reference",
        joined(bare, bare): "reference",
        reverse_complement(joined(mutated(long, 6), mutated(long, 4, 530))): "ref_noisy",
        joined(long, bare): "other",
        joined(kit, kit): "contaminant",
        joined(kit, other_kit): "other",
    }
    (tmp_path / "real.fasta").write_text(fasta({"kit": kit, "other": other_kit}))
    features = dict(zip(categories, range(90, 0, -10), strict=False))
    result = evaluate_mock(features, references, database=tmp_path / "real.fasta")
    assert result.features["category"].tolist() == list(categories.values())
    assert result.features["distance"][:4].tolist() == [0, 0, 0, 10]


def test_a_very_short_feature_is_a_member_only_if_it_is_all_of_it():
    features = {reverse_complement(BETA[:8]): 50, GAMMA[:25]: 40, ALPHA[:20]: 30}
    result = evaluate_mock(features, {"Alpha": ALPHA, "Beta": BETA[:8], "Gamma": GAMMA[:25]})
    assert result.features["category"].tolist() == ["reference", "reference", "other"]
