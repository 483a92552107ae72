"""Noisy long reads through predict, infer, run and train."""

import gzip
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pore_reads import BARCODES, letters_of, misread, noisy_reads, relatives
from rapidfuzz.distance import Levenshtein
from raw_reads import random_dna

import catch_ml
from catch_ml import CatchError, Model
from catch_ml.core.letters import reverse_complement
from catch_ml.simulation.genes import isolate_amplicons

GENES = [gene for _, gene in isolate_amplicons("full", range(500, 27_000, 1000))][::3][:5]
JOINS = [
    GENES[a][:cut] + GENES[b][cut:] for a, b, cut in ((0, 1, 500), (2, 0, 900), (3, 4, 700), (1, 3, 300))
]


def fastq(reads, header="r{}"):
    return "".join(f"@{header.format(n)}\n{read}\n+\n{'?' * len(read)}\n" for n, read in enumerate(reads))


def library(rate, **layout):
    """300 good reads, 24 chimeras and 6 concatemers."""
    good, chimeras, halves = (
        letters_of(noisy_reads(genes, count, rate, seed=count, **layout))
        for genes, count in ((GENES, 300), (JOINS, 24), (GENES, 12))
    )
    return good + chimeras + [a + b for a, b in zip(halves[::2], halves[1::2], strict=True)]


def substituted(gene, *sites):
    return "".join("CGTA"["ACGT".index(base)] if site in sites else base for site, base in enumerate(gene))


def inferred(reads, **settings):
    features = catch_ml.infer(dict.fromkeys(reads, 1), **settings).features
    return dict(zip(features.sequences, features.sizes.tolist(), strict=True))


@pytest.mark.parametrize(
    ("rate", "mode", "layout"),
    [
        (0.1, "auto", {}),
        (0.1, "reference", {}),
        (0.05, "denovo", {"barcode": None}),
        (0.01, "auto", {"barcode": None, "primers": None, "turned": 0}),
        (0.05, "auto", {"primers": ("GATTACAGGCTTAACCGTCA", "CCATGGATCAGTTTCAGCAA")}),
    ],
)
def test_chimeras_and_concatemers_go_and_flanks_are_no_evidence(cli, tmp_path, rate, mode, layout):
    reads = library(rate, **layout)
    (tmp_path / "reads.fastq").write_text(fastq(reads))
    assert "noisy long reads" in cli("predict", "reads.fastq", "-o", "out", "--mode", mode, "--report").stderr
    table = pd.read_csv(tmp_path / "out/predictions.tsv", sep="\t", keep_default_na=False)
    assert table["chimera"].tolist() == [False] * 300 + [True] * 30
    assert table["note"].str.startswith("concatemer").tolist() == [False] * 324 + [True] * 6
    assert (tmp_path / "out/nonchimeras.fastq").read_text() == fastq(reads[:300])


@pytest.mark.parametrize("region", [slice(None), slice(300, 750)])
def test_a_concatemer_is_found_however_it_aligns_but_an_intron_is_none(region):
    rng, genes = random.Random(0), [gene[region] for gene in GENES]
    intron = genes[0][:200] + relatives(1, 400)[0] + genes[0][200:]
    doubles = [a + strand(b) for a in genes for b in genes for strand in (str, reverse_complement)]
    reads = [misread(rng, each, 0.03) for each in genes * 80 + [intron] + doubles]
    notes = catch_ml.predict(dict.fromkeys(reads, 1), mode="denovo").predictions["note"]
    assert notes.str.startswith("concatemer").tolist() == [False] * 401 + [True] * 50


def test_verdicts_do_not_depend_on_order_or_threads():
    reads = library(0.08)
    first, second = (
        catch_ml.predict(dict.fromkeys(order, 1), mode="denovo", threads=threads).predictions.set_index("id")
        for order, threads in ((reads, 1), (reads[::-1], 3))
    )
    assert first.equals(second.loc[first.index])


def test_a_breakpoint_is_given_in_the_read_as_it_came():
    chimera = noisy_reads([JOINS[0]], 1, 0.02, turned=1)[0]
    reads = [*letters_of(noisy_reads(GENES, 200, 0.02)), chimera.letters]
    first, last = catch_ml.predict(dict.fromkeys(reads, 1), mode="denovo").explain(reads[-1]).breakpoint
    assert first - 30 <= len(chimera.letters) - chimera.tail - 500 <= last + 30


@pytest.mark.parametrize("count", [6, 25])
def test_reads_too_few_for_any_template_are_judged_one_by_one(count):
    genes = [gene for _, gene in isolate_amplicons("full", range(0, 27_000, 100))]
    good, halves = (letters_of(noisy_reads(genes, size, 0.08, seed=size)) for size in (count, 2))
    reads = [*good, "".join(halves), *letters_of(noisy_reads(JOINS, 1, 0.08))]
    assert catch_ml.predict(dict.fromkeys(reads, 1)).removed.tolist() == [False] * count + [True, True]


def test_another_gene_is_judged_by_its_templates_alone():
    genes = relatives(4)
    reads = letters_of(
        noisy_reads(genes, 200, 0.04) + noisy_reads([genes[0][:350] + genes[1][350:]], 3, 0.04)
    )
    result = catch_ml.predict(dict.fromkeys(reads, 1))
    assert result.summary["mode"] == "denovo" and result.removed.tolist() == [False] * 200 + [True] * 3


def test_strains_that_differ_by_a_few_bases_are_kept_apart_where_errors_are_few():
    strains = [GENES[0], substituted(GENES[0], 400), substituted(GENES[0], 150, 700, 1100), GENES[1]]
    reads = [
        noisy_reads([gene], count, 0.007, seed=count)
        for gene, count in zip(strains, (150, 60, 15, 20), strict=True)
    ]
    found = inferred(read.letters for own in reads for read in own)
    assert list(found) == [strains[row] for row in (0, 1, 3, 2)]
    assert list(found.values()) == pytest.approx([150, 60, 20, 15], abs=3)


def test_the_method_drops_an_exact_join_unless_it_can_be_a_gene_copy():
    minor = substituted(GENES[0], 100, 200, 300, 900, 1000, 1100)
    copy, other = GENES[0][:600] + minor[600:], GENES[1]
    site = "GTGCCAGCAGCCGCGGTAA"
    join = GENES[0].partition(site)[0] + site + other.partition(site)[2]
    for commonest, expected in ((100, [GENES[0], other, minor, copy]), (250, [GENES[0], other, minor])):
        sizes = {GENES[0]: commonest, other: 60, minor: 40, copy: 20, join: 16}
        reads = [
            it.letters for gene, size in sizes.items() for it in noisy_reads([gene], size, 0.007, seed=size)
        ]
        assert list(inferred(reads)) == expected
    assert list(inferred(reads, keep_chimeras=True)) == list(sizes)


@pytest.mark.parametrize("size", [12, 30, 200])
def test_an_insert_that_two_species_share_makes_features_and_no_concatemers(size):
    insert = relatives(1, size)[0]
    genes = [each for gene in GENES[:2] for each in (gene, gene[:700] + insert + gene[700:])]
    cleaned = catch_ml.predict(dict.fromkeys(letters_of(noisy_reads(genes, 240, 0.02)), 1), mode="denovo")
    assert not cleaned.removed.any() and set(catch_ml.infer(cleaned).features.sequences) == set(genes)


@pytest.mark.parametrize("seed", range(4))
def test_a_marker_of_varying_length_keeps_its_species_and_the_forward_primers_strand(tmp_path, seed):
    rng = random.Random(seed)
    left, right = random_dna(rng, 160), random_dna(rng, 160)
    genes = [left + random_dna(rng, size) + right for size in (100, 150, 280, 400, 550)]
    (tmp_path / "reads.fastq").write_text(fastq(letters_of(noisy_reads(genes, 300, 0.02, seed=seed))))
    assert set(catch_ml.run(tmp_path / "reads.fastq").features.sequences) == set(genes)


def test_a_few_stray_reads_do_not_outvote_the_templates():
    rng = random.Random(0)
    reads = letters_of(noisy_reads(GENES, 300, 0.02)) + [random_dna(rng, 1400) for _ in range(30)]
    result = catch_ml.predict(dict.fromkeys(reads, 1))
    assert result.summary["mode"] == "combined" and not result.removed.any()


def test_a_sample_from_a_noisier_flow_cell_keeps_its_reads_with_a_warning(tmp_path):
    for name, genes, count, rate in (("new", GENES[:3], 300, 0.01), ("old", GENES[3:], 100, 0.11)):
        (tmp_path / f"{name}.fastq").write_text(
            fastq(letters_of(noisy_reads(genes, count, rate)), name + "{}")
        )
    result = catch_ml.run(tmp_path)
    assert result.table["old"].sum() > 90 and any("far more errors" in each for each in result.warnings)


def test_short_amplicons_stay_noisy_from_one_folder_to_the_next(cli, tmp_path):
    genes = [gene[450:700] for gene in GENES]
    (tmp_path / "reads.fastq").write_text(fastq(letters_of(noisy_reads(genes, 300, 0.05))))
    cli("prepare", "reads.fastq", "-o", "prepared")
    assert "noisy long reads" in cli("predict", "prepared", "-o", "clean").stderr
    assert "consensus: 5 ASVs" in cli("infer", "clean", "-o", "out").stderr


def test_a_gene_copy_that_shares_some_variants_with_a_relative_is_kept_among_many_chimeras():
    gene, relative = GENES[0], substituted(GENES[0], *range(60, 1300, 35))
    copy = substituted(gene, 60, 95, 130, 165, 700, 900)
    joins = [
        a[:cut] + b[cut:] for a, b in ((gene, relative), (relative, gene)) for cut in range(400, 1000, 40)
    ]
    groups = ([gene], 120), ([relative], 200), ([copy], 15), (joins, 200)
    reads = [it.letters for genes, size in groups for it in noisy_reads(genes, size, 0.007, seed=size)]
    result = catch_ml.predict(dict.fromkeys(reads, 1), mode="denovo")
    assert result.removed.tolist() == [False] * 335 + [True] * 200
    assert result.judgement.table["reason"][result.study.amplicons.unique_of_record[320]] == "vouched for"


def test_an_error_of_one_strand_is_no_strain():
    layout = {"rate": 0.007, "barcode": None}
    forward = noisy_reads([GENES[0], substituted(GENES[0], 300, 900)], 150, turned=0, **layout)
    assert list(inferred(letters_of(forward + noisy_reads(GENES[:1], 150, turned=1, **layout)))) == GENES[:1]


def test_fragments_make_no_feature_but_a_shorter_amplicon_does():
    rng, inner = random.Random(0), GENES[0][300:750]
    pieces = [GENES[0][: rng.randrange(400, 1100)] for _ in range(30)]
    reads = [misread(rng, gene, 0.02) for gene in [GENES[0]] * 200 + pieces + [inner] * 60]
    assert inferred(reads) == pytest.approx({GENES[0]: 200, inner: 60}, abs=4)


def test_primers_stay_on_request_and_rare_templates_need_a_lower_limit():
    reads = letters_of(noisy_reads(GENES[:1], 60, 0.01) + noisy_reads(GENES[1:2], 6, 0.01))
    assert list(inferred(reads)) == GENES[:1] and list(inferred(reads, min_size=4)) == GENES[:2]
    kept = inferred(reads, keep_primers=True)
    assert len(kept) == 1 and all(GENES[0] in each and len(each) - len(GENES[0]) > 30 for each in kept)


@pytest.mark.parametrize("order", ["before", "after"])
def test_run_takes_minknow_folders_to_a_table_of_the_genes(cli, tmp_path, order):
    for number, genes in ((1, GENES[:4]), (2, GENES[2:])):
        name, barcode = f"barcode0{number}", BARCODES[number]
        reads = letters_of(
            noisy_reads(
                genes * 10 + JOINS[number == 2 and 2 : 1 + 2 * (number - 1)], 200, 0.03, barcode=barcode
            )
        )
        (folder := tmp_path / "fastq_pass" / name).mkdir(parents=True)
        for part in range(2):
            text = fastq(reads[part::2], f"{name}-{part}-{{}} runid=1a2b3c4d barcode={name}")
            (folder / f"FAT1_pass_{name}_1a2b3c4d_{part}.fastq.gz").write_bytes(gzip.compress(text.encode()))
    assert "consensus: 5 ASVs" in cli("run", "fastq_pass", "-o", "out", "--chimeras", order).stderr
    table = catch_ml.read_study(tmp_path / "out").amplicons
    present = {
        gene: (row > 0).tolist() for gene, row in zip(table.sequences, table.counts.toarray(), strict=True)
    }
    assert table.samples == ["barcode01", "barcode02"] and table.sizes.sum() > 370
    assert present == {gene: [row < 4, row >= 2] for row, gene in enumerate(GENES)}
    reads = pd.read_csv(tmp_path / "out/reads.tsv", sep="\t")
    assert (reads["input"] - reads.loc[:, "no_primer":].sum(axis=1)).tolist() == table.depths.tolist()


def test_a_consensus_of_reads_with_one_error_in_ten_is_within_a_few_bases():
    found = inferred(letters_of(noisy_reads(GENES[:2], 80, 0.1)))
    edits = [min(Levenshtein.distance(each, gene) for gene in GENES) for each in found]
    assert (
        len(edits) == 2 and max(edits) <= 0.005 * len(GENES[0]) and reverse_complement(GENES[0]) not in found
    )


def test_models_and_methods_for_the_other_kind_of_reads_are_not_used_silently(community):
    accurate = {community.sequences[name]: sum(counts) for name, counts in community.counts.items()}
    with pytest.raises(CatchError, match="these are not; leave out --method"):
        catch_ml.infer(accurate, "consensus")
    with pytest.raises(CatchError, match="these are not; leave out --model"):
        catch_ml.predict(accurate, model=Model.shipped("denovo", noisy=True))
    result = catch_ml.predict(dict.fromkeys(library(0.01), 1), model=Model.shipped("denovo"))
    assert "learned from accurate ones" in result.warnings[0] and not result.removed[:300].any()


def test_a_model_can_be_trained_on_labelled_noisy_reads():
    settings = {"region": "v34", "species": 150, "reads": 1500, "errors_per_read": 20, "chimera_rate": 0.3}
    study = catch_ml.simulate(platform="nanopore", seed=20_100, **settings)
    labels = study.labels.assign(id=list(study.as_study().ids))[["id", "label"]]
    model = catch_ml.train(study, labels=labels, mode="denovo", trials=1, shipped_data=False)
    assert model.noisy and model.training["held_out"]["this model"]["mcc"] > 0.5


SHORT = [gene[480:730] for gene in GENES]
BARE = {"primers": None, "barcode": None}


def as_noisy(reads):
    return replace(catch_ml.read_study(dict(Counter(reads))), noisy=True)


def either_strand(sequences):
    return sorted(min(each, reverse_complement(each)) for each in sequences)


def run_on(folder, samples, header="{}"):
    """Each sample has its reads and the two scores that they take by turns."""
    for name, (reads, scores) in samples.items():
        records = (
            f"@{header.format(number)}\n{read}\n+\n{(scores * len(read))[: len(read)]}\n"
            for number, read in enumerate(reads)
        )
        (folder / f"{name}.fastq").write_text("".join(records).replace("<sample>", name))
    return catch_ml.run(folder)


@pytest.mark.parametrize(("length", "rate"), [(120, 0.003), (170, 0.04), (250, 0.01)])
def test_short_trimmed_reads_become_a_table_however_they_repeat(tmp_path, length, rate):
    genes = [gene[:length] for gene in SHORT]
    result = run_on(tmp_path, {"a": (letters_of(noisy_reads(genes, 1200, rate, **BARE)), "45")})
    assert either_strand(result.features.sequences) == either_strand(genes)
    assert result.features.sizes.sum() > 1170


def test_samples_of_one_run_may_lie_on_either_side_of_poor_qualities(tmp_path):
    samples = {
        name: (letters_of(noisy_reads(SHORT, count, 0.002, seed=count, **BARE)), scores)
        for name, count, scores in (("a", 100, "45"), ("b", 300, "?@"))
    }
    assert run_on(tmp_path, samples, "<sample>{} runid=1a2b").table.sum().tolist() == [100, 300]


def test_short_noisy_reads_beside_accurate_ones_are_refused(tmp_path):
    samples = {"a": (letters_of(noisy_reads(SHORT, 200, 0.05, **BARE)), "./"), "b": (SHORT * 80, "FG")}
    with pytest.raises(CatchError, match=r"^a: these are noisy .* prepare the two kinds apart"):
        run_on(tmp_path, samples, "<sample>{}")


def test_the_names_tell_a_few_reads_whose_letters_do_not(tmp_path):
    reads = [GENES[0][:site] + GENES[0][site - 1 :] for site in range(100, 1300, 100)]  # a base twice
    result = run_on(tmp_path, {"a": (reads, "89")}, "223c662c-5782-42b6-954a-{:012}")
    assert result.features.sequences == GENES[:1]


def test_without_templates_parents_come_from_the_reference():
    genes = [gene for _, gene in isolate_amplicons("full", range(0, 27_000, 100))]
    result = catch_ml.predict(as_noisy(letters_of(noisy_reads(genes, 12, 0.01))))
    assert result.summary["mode"] == "reference"


def test_a_short_concatemer_does_not_condemn_the_reads_of_its_first_amplicon():
    genes = [gene[:150] for gene in SHORT]
    reads = letters_of(noisy_reads(genes, 300, 0.01, turned=0, **BARE))
    result = catch_ml.predict(as_noisy([*reads, genes[0] * 2]), mode="denovo")
    assert np.flatnonzero(result.removed).tolist() == [len(set(reads))]


def test_copies_count_towards_a_template():
    gene, flawless = relatives(2, 250)
    variant = substituted(gene, 100)
    reads = letters_of(noisy_reads([gene], 400, 0.004, turned=0, **BARE)) + [variant] * 150 + [flawless] * 20
    features = catch_ml.infer(as_noisy(reads)).features
    assert features.sequences == [gene, variant, flawless]
    assert features.sizes.tolist() == pytest.approx([400, 150, 20], abs=3)


@pytest.mark.parametrize(
    ("species", "barcode", "primers"),
    [
        (4, BARCODES[0], ("GATTACAGGCTTMACCGTCA", "CCATGGATCAGTTTCAGCAA")),
        (4, None, ("GAYTACAGGCTTMACCGTCR", "CCATGNVTCAGWTTCAGCAA")),
        (1, None, ("GATTACAGGCTTMACCGTCA", "CCATGGATCAGYTTCAGCAA")),
    ],
)
def test_unlisted_degenerate_primers_split_no_species_but_variants_do(species, barcode, primers):
    genes = relatives(species, 380)
    genes.append(substituted(genes[0], 15, 25))
    found = inferred(letters_of(noisy_reads(genes, 150 * len(genes), 0.007, primers, barcode)))
    both = " ".join([*found, *map(reverse_complement, found)])
    assert len(found) == len(genes) and all(gene in both for gene in genes)


@pytest.mark.parametrize("species", [1, 4])
def test_variants_near_the_ends_of_trimmed_reads_stay_apart(species):
    genes = relatives(species, 380)
    genes += [substituted(genes[0], 8, 18), substituted(genes[-1], 362, 370)]
    found = inferred(letters_of(noisy_reads(genes, 100 * len(genes), 0.007, **BARE)))
    assert either_strand(found) == either_strand(genes)
