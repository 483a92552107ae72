"""Files that hold both ends of their reads, with no sign of that in their first few records."""

import random
from collections import Counter

import pytest
from raw_reads import FORWARD, REVERSE, counts_by_sample, ends_of, fragments, random_dna, records, save

import catch_ml
from catch_ml import CatchError
from catch_ml.formats.sources import Source
from catch_ml.preparation.namesakes import single_batches
from catch_ml.preparation.samples import find_samples
from catch_ml.workflows.inputs import read_study

SRA = "SRR1.{0} {0}"
HEADERS = [SRA, "SRR1.{0}.# {0}", "r{0}/#", "M1:7:FC:1:1101:{0}:99 #:N:0:1"]


@pytest.fixture(scope="module")
def molecules(community):
    return fragments({community.sequences[f"real{n}"]: 40 - n for n in range(1, 9)})


def one_after_the_other(ends, header):
    return [records(letters, header.replace("#", str(n))) for n, letters in enumerate(ends, 1)]


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("cycles", [100, 150])
@pytest.mark.parametrize("call", [catch_ml.prepare, read_study])
def test_two_files_of_mates_joined_into_one_are_refused(tmp_path, molecules, header, cycles, call):
    save(tmp_path / "A.fq", "".join(one_after_the_other(ends_of(molecules, cycles, cycles), header)))
    save(tmp_path / "B.fq", records(ends_of(molecules, cycles)[0], "b{0}"))
    with pytest.raises(CatchError, match=r"A\.fq: .*(both ends of its reads|if they are mates)"):
        call([tmp_path / "A.fq", tmp_path / "B.fq"])


@pytest.mark.parametrize("block", [3000, 1 << 20])
def test_mates_are_found_wherever_they_lie(tmp_path, molecules, block):
    """Also if each file was filtered on its own, and the reads are merely numbered."""
    rng = random.Random(0)
    reads = [f"@{it}" for it in "".join(one_after_the_other(ends_of(molecules), "r{0}")).split("@")[1:]]
    path = save(tmp_path / "A.fq", "".join(rng.sample(reads, len(reads) * 4 // 5)))
    with pytest.raises(CatchError, match="holds both ends of its reads"):
        list(single_batches(Source.at(path), block))


@pytest.mark.parametrize("header", ["r{0}", "r{0}_#", SRA])
def test_two_runs_that_number_their_reads_alike_are_no_mates(tmp_path, molecules, header):
    save(tmp_path / "A.fq", "".join(one_after_the_other([molecules, molecules[::-1]], header)))
    assert counts_by_sample(catch_ml.prepare(tmp_path)) == {"A": Counter(2 * molecules)}


def spots(lengths, trimmed=0):
    """Of a gene that has no known site, and is too long for its mates to meet."""
    rng = random.Random(0)
    genes = rng.choices([random_dna(rng, 700) for _ in range(5)], k=150)
    ends = [[read[: len(read) - rng.randint(0, trimmed)] for read in own] for own in ends_of(genes, *lengths)]
    return [first + second for first, second in zip(*ends, strict=True)]


@pytest.mark.parametrize(
    ("lengths", "trimmed"),
    [
        ((150, 150), 0),
        ((125, 125), 0),
        ((251, 251), 1),
        ((300, 300), 0),
        ((281, 219), 0),
        ((240, 240), 0),
        ((250, 250), 60),
    ],
)
def test_an_archives_records_that_may_be_two_reads_are_refused(tmp_path, lengths, trimmed):
    save(tmp_path / "reads/A.fq", records(spots(lengths, trimmed), SRA))
    with pytest.raises(CatchError, match=r"A\.fq: each record may hold both mates end to end.*sample sheet"):
        find_samples(tmp_path / "reads")
    (lane,) = find_samples(save(tmp_path / "sheet.csv", "sample,forward\nA,reads/A.fq\n")).lanes
    assert not lane.reverse


@pytest.mark.parametrize(
    ("name", "header", "length", "trimmed"),
    [
        ("SRR1_1.fq", SRA, 300, 0),
        ("A_R1.fq", SRA, 300, 0),
        ("A.fq", f"{SRA}/1", 300, 0),
        ("A.fq", "r{0}", 300, 0),
        ("A.fq", SRA, 301, 0),
        ("A.fq", SRA, 313, 0),
        ("A.fq", SRA, 150, 0),
        ("A.fq", SRA, 450, 60),
    ],
)
def test_single_reads_that_show_as_such_are_taken(tmp_path, name, header, length, trimmed):
    save(tmp_path / name, records(spots((length, 0), trimmed), header))
    (lane,) = find_samples(tmp_path).lanes
    assert not lane.reverse


@pytest.mark.parametrize("mate", [0, 1])
@pytest.mark.parametrize("cycles", [200, 250])
def test_one_strand_of_a_known_gene_in_both_halves_shows_single_reads(tmp_path, molecules, mate, cycles):
    save(tmp_path / "A.fq", records(ends_of(molecules, cycles, cycles)[mate], SRA))
    (lane,) = find_samples(tmp_path).lanes
    assert not lane.reverse


@pytest.mark.parametrize("start", ["GTGCCAGCAGCCGCGGTAA", "TGACCTTAGCAATTCGATGCAA"])
def test_a_start_that_does_not_come_again_shows_single_reads(tmp_path, start):
    """Be it a listed primer, or merely conserved."""
    reads = [start + read[len(start) :] for read in spots((300, 0))]
    (lane,) = find_samples(save(tmp_path / "A.fq", records(reads, SRA))).lanes
    assert not lane.reverse
    with pytest.raises(CatchError, match="both mates end to end"):
        find_samples(
            save(
                tmp_path / "A.fq",
                records([read[:150] + start + read[150 + len(start) :] for read in reads], SRA),
            )
        )


def test_a_blank_may_have_only_a_read_that_folds_back(tmp_path, molecules):
    save(tmp_path / "A.fq", records(molecules, "a{0}"))
    save(tmp_path / "B.fq", records(["".join(end[0] for end in ends_of(molecules, 200, 200))], "b{0}"))
    assert read_study([tmp_path / "A.fq", tmp_path / "B.fq"]).amplicons.depths[1] == 1


@pytest.mark.parametrize("cycles", [119, 200])
@pytest.mark.parametrize("header", ["a{0}", "a{0};size={0}"])
def test_predict_refuses_mates_end_to_end_in_any_form(tmp_path, molecules, cycles, header):
    ends = ends_of(fragments(Counter(molecules), (FORWARD, REVERSE)), cycles, cycles)
    joined = enumerate(zip(*ends, strict=True), 1)
    save(
        tmp_path / "A.fa", "".join(f">{header.format(n)}\n{first}{second}\n" for n, (first, second) in joined)
    )
    with pytest.raises(CatchError, match="both mates end to end"):
        read_study(tmp_path / "A.fa")


@pytest.mark.parametrize("text", ["", "\ufeff\r\n"])
def test_an_empty_sheet_is_called_empty(tmp_path, text):
    with pytest.raises(CatchError, match=r"sheet\.csv: the table is empty"):
        find_samples(save(tmp_path / "sheet.csv", text))
