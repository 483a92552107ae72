"""Pairs that cannot overlap, artefacts of the machine, and losses that may cost a taxon."""

import random
from collections import Counter
from pathlib import Path

import pytest
from libraries import MARKERS
from raw_reads import (
    ADAPTER,
    FORWARD,
    REVERSE,
    counts_of,
    ends_of,
    fastq,
    fragments,
    joined_ends,
    random_dna,
    records,
    save,
    save_pair,
)

import catch_ml
from catch_ml.core.letters import reverse_complement

PRIMERS = FORWARD, REVERSE


def taxa(*lengths, reads=50):
    rng = random.Random(1)
    return {random_dna(rng, length): reads for length in lengths}


def save_mates(folder, firsts, seconds):
    for mate, letters in enumerate((firsts, seconds), 1):
        text = records(letters, f"M1:7:FC:1:1:{{}}:9 {mate}:N:0:1")
        save(folder / f"A_R{mate}.fq", text.replace("+\nI", "+\n5"))
    return folder


def test_taxa_too_long_to_merge_stay_beside_the_others(tmp_path):
    inserts = taxa(200, 260, 300, 420, 900)
    save_pair(tmp_path, fragments(inserts, PRIMERS, 6, mixed=True))
    prepared = catch_ml.prepare(tmp_path)
    expected = {each if len(each) <= 300 else joined_ends(each, 175, 174): 50 for each in inserts}
    assert counts_of(prepared.amplicons) == expected
    assert "100 pairs do not overlap" in prepared.notices[-1] and not prepared.warnings
    assert prepared.qualities.fit(prepared.amplicons)


@pytest.mark.parametrize("length", [338, 343, 348])
def test_a_taxon_at_the_limit_is_one_sequence(tmp_path, length):
    """Its pairs overlap only if their spacers are short. Misreadings get its whole length too."""
    inserts = taxa(200, length, reads=600)
    save_pair(tmp_path, fragments(inserts, PRIMERS, 6), errors=0.0005)
    prepared = catch_ml.prepare(tmp_path)
    assert set(prepared.amplicons.lengths) == {200, length}
    assert prepared.amplicons.sizes.sum() > 1150 and prepared.qualities.fit(prepared.amplicons)
    assert set(catch_ml.infer(prepared).features.sequences) == set(inserts)


def test_a_long_relative_of_a_taxon_that_merges_is_its_own(tmp_path):
    (short,) = taxa(330)
    long = short[:50] + reverse_complement(short[50]) + short[51:170] + "ACGTTGCATG" * 9 + short[170:]
    save_pair(tmp_path, fragments({short: 300, long: 20}), length=175)
    assert counts_of(catch_ml.prepare(tmp_path).amplicons) == {short: 300, joined_ends(long, 175, 175): 20}


def test_pairs_whose_reverse_read_went_astray_are_no_taxon(tmp_path):
    inserts, rng = taxa(250, 260, reads=700), random.Random(0)
    firsts, seconds = ends_of(fragments(inserts), 200, 200)
    astray = random_dna(rng, 170)
    seconds[:10] = [second[:30] + astray for second in seconds[:10]]
    prepared = catch_ml.prepare(save_mates(tmp_path, firsts, seconds))
    assert set(prepared.amplicons.sequences) == set(inserts)
    assert prepared.dropped["no_overlap"].sum() == 10


def test_pairs_that_are_garbled_where_they_should_meet_are_no_taxon(tmp_path):
    inserts, rng = taxa(250, 260, reads=200), random.Random(0)
    mates = ends_of(fragments(inserts), 150, 150)
    for reads in mates:
        reads[:10] = [read[:120] + random_dna(rng, 30) for read in reads[:10]]
    prepared = catch_ml.prepare(save_mates(tmp_path, *mates))
    assert set(prepared.amplicons.sequences) == set(inserts)


@pytest.mark.parametrize("marker", ["V3-V4", "COI"])
@pytest.mark.parametrize("forward_only", [None, True])
def test_swapped_mates_without_primers_or_overlap_are_turned(tmp_path, marker, forward_only):
    inserts = dict.fromkeys(MARKERS[marker].members(random.Random(0), 6), 40)
    save_pair(tmp_path, fragments(inserts, mixed=True), length=140)
    found = counts_of(catch_ml.prepare(tmp_path, forward_only=forward_only).amplicons)
    strands = [inserts, map(reverse_complement, inserts)][: 1 + (marker == "COI")]  # only 16S shows its own
    forms = (
        {each[:140] if forward_only else joined_ends(each, 140, 140): 40 for each in strand}
        for strand in strands
    )
    assert found in forms


def test_forward_reads_are_used_alone_if_the_reverse_ones_failed(tmp_path):
    inserts = taxa(250, 260, 270)
    firsts, seconds = ends_of(fragments(inserts))
    prepared = catch_ml.prepare(save_mates(tmp_path, firsts, [second[:20] + "G" * 130 for second in seconds]))
    assert counts_of(prepared.amplicons) == Counter(firsts)
    assert "only the forward reads were used" in prepared.warnings[0]


def test_single_reads_that_stop_inside_the_far_primer_give_one_sequence(tmp_path):
    inserts = taxa(90, 118, 122, 126, 200)
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", fastq(fragments(inserts, PRIMERS, 4), 150)))
    assert counts_of(prepared.amplicons) == {insert[:117]: 50 for insert in inserts}


def test_single_its_reads_keep_no_first_bases_of_a_far_primer_that_none_shows(tmp_path):
    inserts, its = taxa(224, 400), MARKERS["ITS2"]
    reads = save(tmp_path / "A.fq", fastq(fragments(inserts, (its.forward, its.reverse)), 250))
    assert counts_of(catch_ml.prepare(reads).amplicons) == {insert[:215]: 50 for insert in inserts}


def test_single_reads_keep_no_first_bases_of_an_adapter(tmp_path):
    inserts = taxa(138, 146, 200)
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", fastq(fragments(inserts), 150)))
    assert counts_of(prepared.amplicons) == {insert[:131]: 50 for insert in inserts}


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("primers", [None, PRIMERS])
def test_dark_clusters_and_phix_are_dropped_and_counted(tmp_path, paired, primers):
    inserts, rng = taxa(240, 250, 400, reads=200), random.Random(0)
    phix = "".join(next((Path(catch_ml.__file__).parent / "data").glob("*phi*")).read_text().split("\n")[1:])
    control = [phix[start : start + 380] for start in rng.choices(range(0, 5000, 1000), k=50)]
    firsts, seconds = ends_of(molecules := fragments(inserts, primers) + control, 200, 200)
    faded = [first[:70] + "G" * 130 for first in firsts[:30]]
    firsts, seconds = firsts + ["G" * 200] * 40 + faded, seconds + ["G" * 200] * 70
    prepared = catch_ml.prepare(save_mates(tmp_path, firsts, seconds), forward_only=None if paired else True)
    assert prepared.dropped.sum()[lambda reads: reads > 0].to_dict() == {"dark_clusters": 70, "phix": 50}
    assert prepared.amplicons.sizes.tolist() == [200] * 3
    assert prepared.kept["input"].sum() == len(molecules) + 70 and not prepared.warnings


@pytest.mark.parametrize(
    "adapter", [ADAPTER, "ATTAGATACCCTGGTAGTCCGGCTGACTGACTTCCCTTGTCTCCATCTCGTATGCCGTCTTCTGCTTG"]
)
def test_dimers_too_short_to_merge_are_not_joined(tmp_path, adapter):
    inserts, (first_tail, second_tail) = taxa(250, 400), taxa(199, 200)
    firsts, seconds = ends_of(fragments(inserts), 200, 200)
    save_mates(tmp_path, firsts + [(adapter + first_tail)[:200]] * 40, seconds + [second_tail[::-1]] * 40)
    prepared = catch_ml.prepare(tmp_path)
    assert prepared.amplicons.sizes.tolist() == [50, 50] and prepared.dropped["too_short"].sum() == 40


def test_a_dark_tail_past_the_insert_or_the_overlap_costs_no_read(tmp_path):
    inserts = taxa(90, 250)
    firsts, seconds = ends_of(fragments(inserts), 200, 200)
    prepared = catch_ml.prepare(save_mates(tmp_path, [first[:150] + "G" * 50 for first in firsts], seconds))
    assert counts_of(prepared.amplicons) == inserts


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"max_length": 280}, "are too long"), ({"forward_only": False}, "do not overlap")],
)
def test_the_loss_of_an_abundant_sequence_is_named(tmp_path, settings, cause):
    """Even though it is 2% of the reads, and a relative with the same start is kept."""
    kept = taxa(250, 260, reads=500)
    long = next(iter(kept)) + random_dna(random.Random(0), 200)
    save_pair(tmp_path, fragments(kept | {long: 20}, PRIMERS, 3))
    (warning,) = catch_ml.prepare(tmp_path, **settings).warnings
    assert warning.startswith(f"A taxon may be missing in A: most reads of {long[:30]}... (20) {cause}")


def test_a_taxon_whose_reads_all_fail_late_is_named_but_scattered_losses_are_not(tmp_path):
    inserts, rng, text = (
        taxa(200, 200, 200, reads=300) | taxa(1, 1, 1, 1, 200, reads=15),
        random.Random(0),
        "",
    )
    *_, hard = inserts
    for number, read in enumerate(each for each in fragments(inserts) if len(each) == 200):
        fails = read == hard or number % 25 == 0
        end = (random_dna(rng, 30), "#" * 30) if fails else (read[170:], "I" * 30)
        text += f"@r{number}\n{read[:170]}{end[0]}\n+\n5{'I' * 169}{end[1]}\n"
    (warning,) = catch_ml.prepare(save(tmp_path / "A.fq", text)).warnings
    assert f"most reads of {hard[:30]}... (15) have too many expected errors" in warning


def test_a_long_taxon_is_no_failure_of_a_relative_that_lives_in_another_sample(tmp_path):
    short, other = taxa(250, 260)
    long = short[:200] + random_dna(random.Random(0), 300)
    save_pair(tmp_path, fragments({short: 4000, long: 1}), name="A_R{}.fq")
    save_pair(tmp_path, fragments({other: 60, long: 30}), name="B_R{}.fq")
    assert counts_of(catch_ml.prepare(tmp_path).amplicons)[joined_ends(long, 200, 200)] == 31


def test_options_on_lengths_apply_to_what_is_known_of_a_pair(tmp_path):
    inserts = taxa(250, 370, 450)
    _, brief_overlap, long = inserts
    save_pair(tmp_path, fragments(inserts))
    prepared = catch_ml.prepare(tmp_path, min_overlap=40, min_length=420)
    assert counts_of(prepared.amplicons) == {joined_ends(long, 200, 200): inserts[long]}
    assert prepared.dropped["no_overlap"].sum() == inserts[brief_overlap]


def test_joined_halves_do_not_depend_on_the_order_of_samples(tmp_path):
    for name, errors in zip("ABC", (0.002, 0.006, 0.01), strict=True):
        save_pair(tmp_path, fragments(taxa(500, reads=700)), name=name + "_R{}.fq", errors=errors)
    results = []
    for order in ("ABC", "CAB"):
        rows = "".join(f"{name},{name}_R1.fq,{name}_R2.fq\n" for name in order)
        sheet = save(tmp_path / "sheet.csv", "sample,forward,reverse\n" + rows)
        results.append(counts_of(catch_ml.prepare(sheet).amplicons))
    assert results[0] == results[1]
