"""Several amplicons among noisy long reads."""

import random

import pytest
from pore_reads import ADAPTER, letters_of, noisy_reads, relatives
from raw_reads import random_dna, records, save

import catch_ml
from catch_ml.formats.sequences import read_records
from catch_ml.preparation import noisy_reads as preparing
from catch_ml.tidying.known_primers import primer_named

SEED = 0
FULL, INNER, ITS, COI = "27F/1492R", "341F/805R", "ITS1F/ITS4", "LCO1490/HCO2198"
UNLISTED = "TGCATCGGATTCAGGCTAAC", "GTCCATAGGCTCAATGGACT"
TRIMMED = {"primers": None, "barcode": None}


def primers_of(name):
    return tuple(primer_named(each).sequence for each in name.split("/"))


def genes_by_amplicon():
    """The full-length genes hold the inner ones, with the sites of their primers."""
    lefts, inner, rights, its, coi = (
        relatives(2, length, 10 * SEED + number) for number, length in enumerate((300, 400, 300, 500, 650))
    )
    full = [
        f"{left}CCTACGGGAGGCAGCAG{middle}GGATTAGATACCCTGGTAGTC{right}"
        for left, middle, right in zip(lefts, inner, rights, strict=True)
    ]
    return {FULL: full, INNER: inner, ITS: its, COI: coi}


GENES = genes_by_amplicon()


def reads_of(name, count, rate=0.05, seed=0, **layout):
    layout = {"primers": primers_of(name)} | layout
    return letters_of(noisy_reads(GENES[name], count, rate, seed=f"{SEED} {name} {count} {seed}", **layout))


def saved(folder, *samples):
    for number, reads in enumerate(samples):
        save(folder / f"s{number}x.fastq", records(reads, f"s{number}r{{}}", "?"))
    return folder


def sizes(prepared):
    return {name: own["reads"] for name, own in prepared.summary["amplicons"].items()}


def test_the_order_of_the_reads_plays_no_part(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_DRAWN", 200)
    reads = reads_of(FULL, 1000) + reads_of(ITS, 200)  # the second begins after 2 MB
    first = catch_ml.prepare(saved(tmp_path / "a", reads), threads=1)
    random.Random(SEED).shuffle(reads)
    second = catch_ml.prepare(saved(tmp_path / "b", reads), threads=2)
    assert sizes(first) == pytest.approx({FULL: 1000, ITS: 200}, abs=2)
    assert (first.amplicons.sequences, first.amplicon_of) == (second.amplicons.sequences, second.amplicon_of)


@pytest.mark.parametrize(
    ("rare", "layout", "expected"),
    [
        (ITS, {}, {FULL: 990, ITS: 10}),
        (INNER, {}, {FULL: 990, INNER: 10}),
        (COI, {"primers": UNLISTED}, {FULL: 990, "no primers": 10}),
    ],
)
def test_an_amplicon_of_one_read_in_a_hundred_is_kept(tmp_path, rare, layout, expected):
    reads = reads_of(FULL, 990, 0.03) + reads_of(rare, 10, 0.03, **layout)
    assert sizes(catch_ml.prepare(saved(tmp_path, reads))) == expected


@pytest.mark.parametrize("rare", [ITS, INNER])
def test_a_rare_short_amplicon_is_kept_among_trimmed_reads(tmp_path, rare):
    reads = reads_of(FULL, 990, **TRIMMED) + reads_of(rare, 10, **TRIMMED)
    assert sizes(catch_ml.prepare(saved(tmp_path, reads))) == {"no primers": 1000}


def test_the_amplicon_of_one_shallow_sample_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_DRAWN", 100)
    rng = random.Random(f"barcodes {SEED}")
    samples = [reads_of(FULL, 100, seed=seed, barcode=random_dna(rng, 24)) for seed in range(8)]
    prepared = catch_ml.prepare(saved(tmp_path, *samples, reads_of(COI, 12)))
    assert sizes(prepared) == pytest.approx({FULL: 800, COI: 12}, abs=1)


def test_reads_without_legible_primers_join_their_amplicon(tmp_path):
    names = FULL, INNER, ITS
    whole = [read for name in names for read in reads_of(name, 100, 0.1)]
    ragged = [
        read[end] for name in names for read in reads_of(name, 5) for end in (slice(-65), slice(90, None))
    ]
    trimmed = [read for name in names for read in reads_of(name, 20, **TRIMMED)]
    prepared = catch_ml.prepare(saved(tmp_path, whole + ragged, trimmed))
    assert sizes(prepared) == pytest.approx(dict.fromkeys(names, 130), abs=2)


@pytest.mark.parametrize("other", [ITS, INNER])
def test_ligations_make_no_amplicon(tmp_path, other):
    ligations = map(str.__add__, reads_of(FULL, 60), reads_of(other, 60), strict=True)
    prepared = catch_ml.prepare(saved(tmp_path, [*reads_of(FULL, 150), *reads_of(other, 100), *ligations]))
    assert sizes(prepared) == pytest.approx({FULL: 150, other: 100}, abs=4)


def test_broken_reads_that_end_near_a_site_make_no_amplicon(tmp_path):
    rng = random.Random(SEED)
    pieces = [ADAPTER + read[rng.randrange(300, 400) :] for read in reads_of(FULL, 100, turned=0)]
    assert list(sizes(catch_ml.prepare(saved(tmp_path, reads_of(FULL, 200) + pieces)))) == [FULL]


def test_the_control_strand_and_stuttering_reads_make_no_amplicon(tmp_path):
    control = letters_of(noisy_reads(relatives(1, 3500, SEED + 99), 20, primers=None))
    stutters = letters_of(noisy_reads(["ATTG" * 100, "ATTG" * 150], 20, primers=None))
    assert sizes(catch_ml.prepare(saved(tmp_path, reads_of(FULL, 200) + control + stutters))) == {FULL: 200}


@pytest.mark.parametrize("seed", range(3))
def test_real_reads_that_share_only_flanks_make_no_amplicon(tmp_path, shared, seed):
    rng, batches = random.Random(seed), read_records(shared / "data/nanopore/ont-r9-atcc-v34/reads.fastq.gz")
    reads = [read for batch in batches for read in batch.letters][:2000]
    broken = [
        read[: rng.randint(50, len(read))] if rng.random() < 0.2 and len(read) > 50 else read
        for read in reads
    ]
    assert len(sizes(catch_ml.prepare(saved(tmp_path, broken)))) == 1


def test_a_blank_without_primers_is_not_taken_for_a_trimmed_sample(tmp_path):
    rng = random.Random(SEED)
    junk = noisy_reads([random_dna(rng, rng.randint(200, 700)) for _ in range(999)], 40, primers=("", ""))
    prepared = catch_ml.prepare(saved(tmp_path, reads_of(FULL, 200), letters_of(junk)))
    assert prepared.dropped["no_primer"].tolist() == [0, 40]


def test_given_primers_are_cut_from_their_own_amplicon(tmp_path):
    reads = reads_of(FULL, 100) + reads_of(INNER, 100)
    prepared = catch_ml.prepare(
        saved(tmp_path, reads), forward_primer="27F,341F", reverse_primer="1492R,805R"
    )
    assert (sizes(prepared), prepared.warnings) == ({FULL: 100, INNER: 100}, [])


def test_run_gives_each_gene_once_under_its_amplicon_and_facing_forward(tmp_path):
    turned = dict(zip(GENES, (0.5, 0.3, 0.7, 0.8), strict=True))
    samples = [
        [read for name in names for read in reads_of(name, 60, 0.02, turned=turned[name])]
        for names in ((FULL, ITS), (INNER, COI))
    ]
    result = catch_ml.run(saved(tmp_path, *samples))
    found = zip(result.features.sequences, result.amplicon_table["amplicon"], strict=True)
    assert sorted(found) == sorted((gene, name) for name, genes in GENES.items() for gene in genes)


def test_the_steps_in_turn_face_the_forward_primer_too(tmp_path):
    reads = reads_of(COI, 60, 0.02, turned=0.8) + reads_of(ITS, 40, 0.02)
    prepared = catch_ml.prepare(saved(tmp_path / "raw", reads))
    prepared.write(tmp_path / "prepared")
    subfolder = tmp_path / "prepared/amplicon_LCO1490-HCO2198"
    catch_ml.predict(subfolder).write(tmp_path / "clean")
    for given in subfolder, tmp_path / "clean", catch_ml.predict(prepared.by_amplicon[COI]):
        result = catch_ml.infer(given)
        assert sorted(result.features.sequences) == sorted(GENES[COI])
        members = result.feature_of_unique.tolist()
        assert [members.count(row) for row in range(2)] == result.features.sizes.tolist()


def test_two_versions_of_a_primer_make_one_amplicon(tmp_path):
    forward, reverse = primers_of(FULL)
    other = "AGGGTTCGATTCTGGCTCAG"
    reads = reads_of(FULL, 100) + reads_of(FULL, 40, primers=(other, reverse))
    prepared = catch_ml.prepare(saved(tmp_path, reads), forward_primer=[forward, other])
    assert (list(sizes(prepared).values()), prepared.warnings) == ([140], [])
