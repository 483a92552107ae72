"""Preparing noisy long reads."""

import random

import numpy as np
import pytest
from pore_reads import BARCODES, letters_of, noisy_reads, relatives
from raw_reads import random_dna, save

import catch_ml
from catch_ml.core.errors import CatchError
from catch_ml.core.letters import MAX_LENGTH
from catch_ml.preparation import noisy_reads as preparing
from catch_ml.tidying.dereplication import Tally, pool

GENES = relatives(5)
READS = noisy_reads(GENES, 200, 0.02)
LETTERS = letters_of(READS)
UNLISTED = "TGCATCGGATTCAGGCTAAC", "CCATGTTAGCGACTAGTCAG"


def fastq(reads, quality="2", name="read"):
    return "".join(
        f"@{name}{number}\n{read}\n+\n{(quality * len(read))[: len(read)]}\n"
        for number, read in enumerate(reads)
    )


def prepared_from(folder, text, **settings):
    return catch_ml.prepare(save(folder / "gut.fastq", text), **settings)


def losses(prepared):
    return {cause: reads for cause, reads in prepared.dropped.sum().items() if reads}


def typical_length(prepared):
    return np.median(prepared.amplicons.lengths)


def test_flanks_go_and_strands_stay(tmp_path):
    prepared = prepared_from(tmp_path, fastq(LETTERS))
    cores = {read.letters[read.head : -read.tail] for read in READS}
    assert len(cores.intersection(prepared.amplicons.sequences)) > 0.9 * len(READS)
    assert prepared.noisy and prepared.parameters["noisy"]
    assert prepared.qualities.fit(prepared.amplicons)
    assert (losses(prepared), prepared.warnings, list(prepared.by_amplicon)) == ({}, [], ["27F/1492R"])
    (notice,) = prepared.notices
    assert "adapters and the primers 27F and 1492R" in notice
    prepared.write(tmp_path / "out")


def test_accurate_long_reads_go_the_usual_way(tmp_path):
    prepared = prepared_from(tmp_path, fastq(GENES * 20, "IJ"))
    assert not prepared.noisy and "noisy" not in prepared.parameters


def test_each_loss_has_its_cause(tmp_path):
    dimer, short = (noisy_reads([gene], 1, 0)[0].letters for gene in ("ACGTAC", GENES[0][:150]))
    kept = [short, LETTERS[0] + LETTERS[1], LETTERS[2][:-55]]
    lost = [dimer, LETTERS[3][:400], random_dna(random.Random(0), MAX_LENGTH + 1)]
    prepared = prepared_from(tmp_path, fastq(lost + kept + LETTERS[5:]) + fastq(LETTERS[4:5], "(", "poor"))
    assert losses(prepared) == {"no_primer": 1, "too_short": 1, "too_long": 1, "many_errors": 1}


def test_without_primers_only_rare_short_lengths_go(tmp_path):
    reads = letters_of(noisy_reads(relatives(5, 1400) + relatives(1, 400, 1), 200, 0.02, None, None))
    assert losses(prepared_from(tmp_path, fastq([*reads, reads[0][:150]]))) == {"too_short": 1}


def test_each_sample_has_its_own_error_rate(tmp_path):
    save(tmp_path / "a.fastq", fastq(LETTERS[:150], "?", "a"))
    save(tmp_path / "b.fastq", fastq(LETTERS[150:], "+,", "b"))
    assert not losses(catch_ml.prepare(tmp_path))


def test_qualities_are_those_of_a_tally(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_SCORES_IN_MEMORY", 1000)
    rng, tallies = random.Random(0), {"a": Tally(), "b": Tally()}
    reads = letters_of(noisy_reads(GENES, 100, 0.02, None, None))
    for name, own in ("a", reads[:70] + reads[:5] + reads[:2]), ("b", reads[65:]):
        scores = ["".join(rng.choices("01234", k=len(read))) for read in own]
        save(
            tmp_path / f"{name}.fq",
            "".join(fastq([own[n]], scores[n], f"{name}{n}") for n in range(len(own))),
        )
        tallies[name].add(own, np.frombuffer("".join(scores).encode(), np.uint8) - 33)
    amplicons, qualities = pool({name: tally.finish() for name, tally in tallies.items()})
    prepared = catch_ml.prepare(tmp_path, threads=2)
    assert prepared.noisy and prepared.amplicons.sequences == amplicons.sequences
    assert np.array_equal(prepared.amplicons.counts.toarray(), amplicons.counts.toarray())
    assert np.array_equal(prepared.qualities.scores, qualities.scores)


@pytest.mark.parametrize(
    ("settings", "length"),
    [
        ({"keep_primers": True}, 739),
        ({"reverse_primer": "none"}, 719),
        ({"forward_primer": "27F", "reverse_primer": "1492R"}, 700),
        ({"trim_left": 185}, 600),
    ],
)
def test_settings_that_cut(tmp_path, settings, length):
    prepared = prepared_from(tmp_path, fastq(LETTERS), **settings)
    assert typical_length(prepared) == pytest.approx(length, abs=3)
    assert (losses(prepared), prepared.warnings) == ({}, [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"min_length": 800}, "too short"),
        ({"max_length": 600}, "too long"),
        ({"max_errors": 2}, "expected errors"),
    ],
)
def test_settings_that_filter(tmp_path, settings, cause):
    with pytest.raises(CatchError, match=f"no read was kept.*{cause}"):
        prepared_from(tmp_path, fastq(LETTERS), **settings)


def test_truncating_is_refused(tmp_path):
    with pytest.raises(CatchError, match="--truncate would keep different parts"):
        prepared_from(tmp_path, fastq(LETTERS), truncate=500)


def test_unlisted_primers_are_asked_for(tmp_path):
    text = fastq(letters_of(noisy_reads(GENES, 200, 0.02, UNLISTED)))
    assert "--forward-primer" in prepared_from(tmp_path, text).warnings[0]
    assert "515F is not at the ends" in prepared_from(tmp_path, text, forward_primer="515F").warnings[0]
    prepared = prepared_from(tmp_path, text, forward_primer=UNLISTED[0], reverse_primer=UNLISTED[1])
    assert (typical_length(prepared), prepared.warnings) == (pytest.approx(700, abs=2), [])


def test_minknows_folders_with_renamed_reads(tmp_path):
    for number in 1, 2:
        for chunk in range(3):
            reads = letters_of(noisy_reads(GENES, 30, barcode=BARCODES[number], seed=10 * number + chunk))
            name = f"fastq_pass/barcode0{number}/FAT1_pass_barcode0{number}_0d48cde3_{chunk}.fastq.gz"
            save(tmp_path / name, fastq(reads, name=f"SRR{number}.{chunk}0"))
    assert catch_ml.prepare(tmp_path).kept["filtered"].to_dict() == {"barcode01": 90, "barcode02": 90}


@pytest.mark.parametrize("barcodes", [2, 4])
def test_a_pool_of_barcodes_is_refused_unless_named(tmp_path, barcodes):
    parts = [noisy_reads(GENES, 50, barcode=BARCODES[seed], seed=seed) for seed in range(barcodes)]
    with pytest.raises(CatchError, match="never demultiplexed"):
        prepared_from(tmp_path, fastq([read.letters for part in parts for read in part]))
    sheet = save(tmp_path / "sheet.csv", "sample,forward\ngut,gut.fastq\n")
    assert "several barcodes" in catch_ml.prepare(sheet).warnings[0]


def test_noisy_samples_among_accurate_ones_are_refused(tmp_path):
    save(tmp_path / "hifi.fastq", fastq(GENES * 60, "IJ", "a"))
    save(tmp_path / "pore.fastq", fastq(LETTERS, name="b"))
    with pytest.raises(CatchError, match=r"pore: .* prepare the two kinds apart"):
        catch_ml.prepare(tmp_path)


def test_dereplicated_reads_are_refused(tmp_path):
    with pytest.raises(CatchError, match="dereplicated already"):
        prepared_from(tmp_path, fastq(LETTERS).replace("@read0\n", "@read0;size=1\n"))
