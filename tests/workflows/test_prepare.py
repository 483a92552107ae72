import json
import random

import numpy as np
import pytest
from raw_reads import FORWARD, REVERSE, counts_of, fastq, fragments, joined_ends, random_dna, save, save_pair

import catch_ml
from catch_ml import CatchError
from catch_ml.workflows.inputs import read_study

PRIMERS = FORWARD, REVERSE
OWN_PRIMERS = "GGWACWGGWTGAACWGTWTAYCCYCC", "TANACYTCNGGRTGNCCRAARAAYCA"


@pytest.fixture(scope="module")
def inserts(community):
    return {community.sequences[f"real{n}"]: 100 - 10 * n for n in range(1, 9)}


def random_inserts(lengths):
    rng = random.Random(3)
    return {random_dna(rng, length): 40 + number for number, length in enumerate(lengths)}


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize(("primers", "spacers"), [(None, 0), (PRIMERS, 0), (PRIMERS, 7)])
def test_pairs_give_their_inserts_with_no_options(tmp_path, inserts, primers, spacers, mixed):
    save_pair(tmp_path, fragments(inserts, primers, spacers, mixed))
    prepared = catch_ml.prepare(tmp_path)
    assert counts_of(prepared.amplicons) == inserts
    assert not prepared.warnings


@pytest.mark.parametrize(
    "settings",
    [
        {"forward_primer": OWN_PRIMERS[0], "reverse_primer": OWN_PRIMERS[1]},
        {"forward_primer": f"5'-{OWN_PRIMERS[0].lower()}-3'", "reverse_primer": ["ITS4", OWN_PRIMERS[1]]},
    ],
)
def test_given_primers_orient_and_trim_amplicons_of_any_length(tmp_path, settings):
    inserts = random_inserts([60, 90, 140, 200, 300])
    junk = fragments(random_inserts([170, 180]))[:30]
    save_pair(tmp_path, fragments(inserts, OWN_PRIMERS, 5, mixed=True) + junk)
    prepared = catch_ml.prepare(tmp_path, **settings)
    assert counts_of(prepared.amplicons) == inserts
    assert prepared.dropped["no_primer"].sum() == 30


def test_samples_that_were_trimmed_before_join_the_others(tmp_path, inserts):
    save_pair(tmp_path, fragments(inserts, PRIMERS, 3), name="A_R{}.fq")
    save_pair(tmp_path, fragments(inserts), name="B_R{}.fq")
    save_pair(tmp_path, fragments(random_inserts([220])), name="blank_R{}.fq")
    prepared = catch_ml.prepare(tmp_path)
    assert counts_of(prepared.amplicons) == {insert: 2 * count for insert, count in inserts.items()}
    assert prepared.warnings[0] == "No reads are left in blank."
    assert [warning.split(":")[0] for warning in prepared.warnings[1:]] == ["A taxon may be missing in blank"]


def test_one_untrimmed_sample_among_many_is_noticed(tmp_path, inserts):
    save_pair(tmp_path, fragments(inserts, PRIMERS)[:30], name="A_R{}.fq")
    for number in range(8):
        save_pair(
            tmp_path, fragments(random_inserts(range(200, 260)), seed=number)[:99], name=f"B{number}_R{{}}.fq"
        )
    prepared = catch_ml.prepare(tmp_path)
    assert set(prepared.amplicons.sequences) <= {*inserts, *random_inserts(range(200, 260))}
    assert prepared.amplicons.depths.tolist() == [30] + [99] * 8


@pytest.mark.parametrize("mixed", [False, True])
def test_pairs_that_do_not_overlap_are_joined_at_one_length(tmp_path, inserts, mixed):
    save_pair(tmp_path, fragments(inserts, PRIMERS, 4, mixed), length=125)
    prepared = catch_ml.prepare(tmp_path)
    assert counts_of(prepared.amplicons) == {
        joined_ends(insert, 102, 101): n for insert, n in inserts.items()
    }
    assert "440 pairs do not overlap" in prepared.warnings[0]
    forward = catch_ml.prepare(tmp_path, forward_only=True)
    assert counts_of(forward.amplicons) == {insert[:102]: count for insert, count in inserts.items()}
    with pytest.raises(CatchError, match="100% of the reads do not overlap their mates"):
        catch_ml.prepare(tmp_path, forward_only=False)


def test_single_reads_lose_the_far_primer_and_adapter(tmp_path):
    inserts = random_inserts([70, 100, 130, 160])
    save(tmp_path / "A.fq", fastq(fragments(inserts, PRIMERS, 4), 250))
    assert counts_of(catch_ml.prepare(tmp_path).amplicons) == inserts


def test_reads_that_were_merged_before_keep_their_lengths(tmp_path):
    inserts = random_inserts([180, 250, 251, 330, 402])
    save(tmp_path / "A.fq", fastq(fragments(inserts)))
    assert counts_of(catch_ml.prepare(tmp_path).amplicons) == inserts


def test_poor_ends_of_single_reads_are_cut(tmp_path, inserts):
    text = fastq(fragments(inserts), 240).replace("I" * 40 + "\n", "#" * 40 + "\n")
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", text))
    assert counts_of(prepared.amplicons) == {insert[:203]: count for insert, count in inserts.items()}


def test_long_reads_in_both_directions(tmp_path):
    inserts = random_inserts([1400, 1450, 1500])
    molecules = fragments(inserts, ("AGRGTTYGATYMTGGCTCAG", "RGYTACCTTGTTACGACTT"), 16, mixed=True)
    partial = [molecule[:1000] for molecule in molecules[:10]]
    prepared = catch_ml.prepare(save(tmp_path / "ccs.fq", fastq(molecules + partial, quality="~")))
    assert counts_of(prepared.amplicons) == inserts


def test_interleaved_pairs_and_old_qualities(tmp_path, inserts):
    mates = (fastq(fragments(inserts), 200, mate, quality="h").split("@")[1:] for mate in (1, 2))
    text = "".join(f"@{first}@{second}" for first, second in zip(*mates, strict=True))
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", text))
    assert counts_of(prepared.amplicons) == inserts
    assert set(prepared.qualities.scores.tolist()) == {40, 41}


def test_truncation_and_limits(tmp_path):
    inserts = random_inserts([120, 200, 260])
    save_pair(tmp_path, fragments(inserts))
    short, middle, long = inserts
    prepared = catch_ml.prepare(tmp_path, trim_left=(5, 10), truncate=(150, 100), min_length=150)
    assert counts_of(prepared.amplicons) == {
        middle[5:-10]: inserts[middle],
        joined_ends(long[5:-10], 145, 90): inserts[long],
    }
    assert prepared.kept.loc["A"].tolist() == [123, 123, 123, 83]
    assert counts_of(catch_ml.prepare(tmp_path, max_length=199).amplicons) == {short: inserts[short]}


def test_results_do_not_depend_on_threads_or_batches(tmp_path, inserts):
    molecules = fragments({insert: 15 * count for insert, count in inserts.items()})
    save_pair(tmp_path, molecules, errors=0.01)
    one, many = (catch_ml.prepare(tmp_path, threads=threads) for threads in (1, 4))
    assert counts_of(one.amplicons) == counts_of(many.amplicons)
    assert np.array_equal(one.qualities.scores, many.qualities.scores)
    assert one.kept["input"].sum() == len(molecules) == one.amplicons.sizes.sum() + one.dropped.sum().sum()
    assert one.dropped["many_errors"].sum() > 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[:40] + lines[44:], r"mates of pair 11 do not match \(A10 1:N:0:1 and A11 2"),
        (lambda lines: lines[:-8], "A_R2.fq: ends after 438 reads, but its mate"),
        (lambda lines: lines[:-2], "A_R2.fq: the file is truncated"),
        (lambda lines: [*lines[:5], "!" + lines[5][1:], *lines[6:]], "record A1 2:N:0:1 holds a character"),
        (lambda lines: [*lines[:7], lines[7][1:], *lines[8:]], "one quality for each base"),
        (lambda lines: [], "A_R2.fq: ends after 0 reads"),
    ],
)
def test_broken_mates_are_explained(cli, tmp_path, inserts, spoil, message):
    _, reverse = save_pair(tmp_path / "reads", fragments(inserts), name="A_R{}.fq")
    reverse.write_text("".join(spoil(reverse.read_text().splitlines(keepends=True))))
    with pytest.raises(CatchError, match=message):
        catch_ml.prepare(tmp_path / "reads")
    assert cli("prepare", "reads", "-o", "out", status=1).stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--forward-primer 27F", "hardly any read holds 27F; the reads hold 515F/806R"),
        ("--forward-primer 515F --reverse-primer ATTAGAWACCCBNGTAGTCC", "5' to 3' as ordered"),
        ("--forward-primer hello", "neither a known name"),
        ("--truncate 100,100 --merge", "do not overlap"),
        ("--truncate 250", "are too short"),
        ("--truncate 1,2,3", "one for each mate"),
        ("--max-errors 0", "too many expected errors"),
        ("--max-errors nan", "must be 0 or more"),
        ("--min-length 300 --max-length 200", "must be 300 or more"),
    ],
)
def test_settings_that_cannot_work_are_explained(cli, tmp_path, inserts, options, message):
    save_pair(tmp_path / "reads", fragments(inserts, PRIMERS))
    assert message in cli("prepare", "reads", "-o", "out", *options.split(), status=1).stderr


def test_a_step_that_drops_most_reads_is_named(tmp_path, inserts):
    save_pair(tmp_path, fragments(inserts) + fragments({"ACGGTCATTGCAGTCAGGTA": 900}))
    warning, _ = catch_ml.prepare(tmp_path).warnings
    assert "67% of the reads are too short: they may be primer dimers" in warning


def test_the_folder_is_an_input_of_other_commands(cli, tmp_path, inserts):
    for name in ("s_1_S1_L001", "s_1_S1_L002", "s_2_S2_L001"):
        save_pair(tmp_path / "reads", fragments(inserts, PRIMERS), name=name + "_R{}_001.fastq.gz")
    save_pair(tmp_path / "reads", [], name="no reads_S3_L001_R{}_001.fastq.gz")
    assert "Kept 1,320 of 1,320 reads" in cli("prepare", "reads", "-o", "out").stderr
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["samples"]["s_1"] == dict.fromkeys(["input", "merged", "trimmed", "filtered"], 880)
    amplicons = read_study(tmp_path / "out").amplicons
    assert amplicons.samples == ["no reads", "s_1", "s_2"]
    assert amplicons.counts.toarray().tolist() == [[0, 2 * count, count] for count in inserts.values()]
    assert counts_of(read_study(tmp_path / "out/uniques.fasta").amplicons) == counts_of(amplicons)
    assert "dereplicated already" in cli("prepare", "out/samples", "-o", "again", status=1).stderr
    cli("infer", "out", "-o", "features")
    assert (tmp_path / "features/features.fasta").read_text().count(">") == len(inserts)
