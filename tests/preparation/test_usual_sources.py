"""What the archives, trimmers, sequencers and other pipelines write."""

import random
from collections import Counter

import pytest
from raw_reads import (
    FORWARD,
    REVERSE,
    counts_by_sample,
    ends_of,
    fragments,
    joined_ends,
    random_dna,
    records,
    save,
    save_archive,
)

import catch_ml
from catch_ml import CatchError
from catch_ml.core.letters import reverse_complement
from catch_ml.preparation.samples import find_samples
from catch_ml.workflows.inputs import read_study

SRA = "SRR1.{0} {0} length=150"
CASAVA = "M1:7:FC:{lane}:1101:{{0}}:9 {mate}:N:0:{index}"


@pytest.fixture(scope="module")
def molecules(community):
    return fragments({community.sequences[f"real{n}"]: 20 - n for n in range(1, 9)})


def casava(mate, lane=1, index="ACGTACGT"):
    return CASAVA.format(mate=mate, lane=lane, index=index)


def write(folder, files):
    """`files` has the letters and the header for each name."""
    for name, (letters, header) in files.items():
        save(folder / name, records(letters, header))
    return folder


def result(reads):
    return counts_by_sample(catch_ml.prepare(reads))


def said(reads):
    return " ".join(find_samples(reads).notices)


@pytest.mark.parametrize(
    ("forward", "reverse", "orphans"),
    [
        ("SRR1_1", "SRR1_2", ["SRR1"]),
        ("SRR1_1P", "SRR1_2P", ["SRR1_1U", "SRR1_2U"]),
        ("SRR1_forward_paired", "SRR1_reverse_paired", ["SRR1_forward_unpaired", "SRR1_reverse_unpaired"]),
        ("SRR1_paired_R1", "SRR1_paired_R2", ["SRR1_unpaired_R1"]),
        ("SRR1_1.trim", "SRR1_2.trim", ["SRR1_1un.trim"]),
        ("SRR1_val_1", "SRR1_val_2", ["SRR1_R1_unpaired_1"]),
        ("SRR1_R1_val_1", "SRR1_R2_val_2", ["SRR1_R1_unpaired_1", "SRR1_R2_unpaired_2"]),
    ],
)
@pytest.mark.parametrize("lost", [0, 3])
def test_orphans_are_left_out_with_a_notice(tmp_path, molecules, forward, reverse, orphans, lost):
    firsts, seconds = ends_of(molecules)
    write(tmp_path, {f"{forward}.fq": (firsts, SRA), f"{reverse}.fq": (seconds, SRA)})
    write(tmp_path, {f"{name}.fq": (firsts[:lost], f"SRR1.9{n}0{{0}}") for n, name in enumerate(orphans)})
    assert result(tmp_path) == {"SRR1": Counter(molecules)}
    assert f"lost their mates: {orphans[0]}.fq" in said(tmp_path)


@pytest.mark.parametrize(
    ("name", "header", "message"),
    [
        ("gut.fq", "SRR2.{0}", "gut.fq: has no mate"),  # another sample
        ("gut.fq", SRA, "gut.fq: has no mate"),  # the same reads, merged
        ("gut_1_trimmed.fq", SRA, "gut_1_trimmed.fq: has no mate"),
    ],
)
def test_other_single_reads_are_no_orphans(tmp_path, molecules, name, header, message):
    firsts, seconds = ends_of(molecules)
    write(tmp_path, {"gut_1.fq": (firsts, SRA), "gut_2.fq": (seconds, SRA), name: (molecules, header)})
    with pytest.raises(CatchError, match=message):
        find_samples(tmp_path)


def test_a_trimmers_output_beside_its_input_is_refused(tmp_path, molecules):
    write(tmp_path, {"gut.fq": (molecules, SRA), "gut_trimmed.fq": (molecules, SRA)})
    with pytest.raises(CatchError, match="hold the same reads"):
        find_samples(tmp_path)


@pytest.mark.parametrize("order", ["FiiR", "iiFR", "FiR", "FRi"])
def test_technical_reads_are_left_out(tmp_path, molecules, order):
    letters = dict(zip("FRi", [*ends_of(molecules), ["ACGTTGCA"] * len(molecules)], strict=True))
    write(tmp_path, {f"SRR1_{n}.fastq": (letters[kind], SRA) for n, kind in enumerate(order, 1)})
    assert result(tmp_path) == {"SRR1": Counter(molecules)}
    assert "index reads" in said(tmp_path)


def test_a_blank_of_dimers_is_no_index(tmp_path, molecules):
    for name, own in {"gut": ends_of(molecules), "blank": [["ACGTTGCA"], ["TGCAACGT"]]}.items():
        write(tmp_path, {f"{name}_R{n}.fq": (letters, "r{0}") for n, letters in enumerate(own, 1)})
    assert result(tmp_path) == {"blank": {}, "gut": Counter(molecules)}


def test_headers_overrule_the_order_of_names(tmp_path, molecules):
    firsts, seconds = ends_of(molecules)
    write(tmp_path, {"gut_sense.fq": (firsts, casava(1)), "gut_anti.fq": (seconds, casava(2))})
    assert result(tmp_path) == {"gut": Counter(molecules)}


@pytest.mark.parametrize(("header", "name"), [(SRA, "gut_{}.fq"), ("r{0}", "gut_R{}.fq")])
def test_mates_need_not_overlap(tmp_path, molecules, header, name):
    firsts, seconds = ends_of(molecules, 100, 100)
    write(tmp_path, {name.format(1): (firsts, header), name.format(2): (seconds, header)})
    assert result(tmp_path) == {"gut": Counter(joined_ends(molecule, 100, 100) for molecule in molecules)}


def test_numbered_reads_that_share_nothing_are_not_guessed_at(tmp_path):
    rng = random.Random(0)
    write(tmp_path, {f"a_{n}.fq": ([random_dna(rng, 200)] * 9, "r{0}") for n in (1, 2)})
    with pytest.raises(CatchError, match="may be mates or two samples"):
        find_samples(tmp_path)
    write(tmp_path, {"a_2.fq": ([random_dna(rng, 200)] * 8, "r{0}")})
    assert find_samples(tmp_path).samples == ["a_1", "a_2"]


def test_replicates_that_share_nothing_keep_their_own_mates(tmp_path):
    rng = random.Random(0)
    own = {f"soil_R{n}": [random_dna(rng, 200)] * 9 for n in (1, 2)}
    for name, reads in own.items():
        write(tmp_path, {f"{name}_{n}.fq": (end, "r{0}") for n, end in enumerate(ends_of(reads), 1)})
    assert result(tmp_path) == {name: Counter(reads) for name, reads in own.items()}


@pytest.mark.parametrize("names", [("gut_1.fq", "gut_2.fq"), ("one.fq", "other.fq")])
def test_mates_out_of_step_are_refused(tmp_path, molecules, names):
    firsts, seconds = ends_of(molecules)
    save(tmp_path / names[0], records(firsts, SRA))
    save(tmp_path / names[1], records(seconds, SRA).split("\n", 4)[4])
    with pytest.raises(CatchError, match="out of step"):
        find_samples(tmp_path)


def test_numbered_samples_on_two_strands_are_no_mates(tmp_path, molecules):
    turned = list(map(reverse_complement, molecules))
    write(tmp_path, {"gut.fq": (molecules, "r{0}"), "skin.fq": (turned, "r{0}")})
    assert find_samples(tmp_path).samples == ["gut", "skin"]


@pytest.mark.parametrize(
    ("lane", "index", "samples"),
    [(2, "ACGTACGT", ["x"]), (1, "ACGTACGT", ["x_L001", "x_L002"]), (2, "TTGGCCAA", ["x_L001", "x_L002"])],
)
def test_other_lanes_are_pooled_only_if_the_headers_agree(tmp_path, molecules, lane, index, samples):
    write(tmp_path, {"x_L001.fq": (molecules, casava(1)), "x_L002.fq": (molecules, casava(1, lane, index))})
    assert find_samples(tmp_path).samples == samples


def test_folders_of_two_runs_are_not_pooled(tmp_path, molecules):
    other_run = casava(1, 2).replace("FC", "GD")
    write(tmp_path, {"a/x_S1_L001_R1_001.fq": (molecules, casava(1))})
    write(tmp_path, {"b/x_S1_L002_R1_001.fq": (molecules, other_run)})
    assert find_samples(tmp_path).samples == ["a_x", "b_x"]


def end_to_end(firsts, seconds):
    return [first + second for first, second in zip(firsts, seconds, strict=True)]


def in_turns(ends, header):
    files = [
        records(letters, header.replace("#", str(n))).split("@")[1:] for n, letters in enumerate(ends, 1)
    ]
    return "".join(f"@{record}" for spot in zip(*files, strict=True) for record in spot)


@pytest.mark.parametrize("header", [SRA, "SRR1.{0}.# {0}", "r{0}/#", "r{0}"])
def test_mates_in_turns(tmp_path, molecules, header):
    save(tmp_path / "A.fq", in_turns(ends_of(molecules), header))
    save(tmp_path / "B.fq", in_turns(ends_of(molecules[:1]), header.replace("1", "2")))
    save(tmp_path / "C.fq", "")
    assert result(tmp_path) == {"A": Counter(molecules), "B": Counter(molecules[:1]), "C": {}}
    with pytest.raises(CatchError, match=r"A\.fq: holds both ends of its reads in turns"):
        read_study(tmp_path / "A.fq")


def test_orphans_and_index_reads_among_mates_in_turns_are_refused(tmp_path, molecules):
    firsts, seconds = ends_of(molecules)
    lines = in_turns([firsts, seconds], SRA).splitlines(keepends=True)
    with pytest.raises(CatchError, match=r"SRR1.6 6 .* is not followed by its own"):
        catch_ml.prepare(save(tmp_path / "A.fq", "".join(lines[:40] + lines[44:])))
    with pytest.raises(CatchError, match="holds index reads"):
        catch_ml.prepare(save(tmp_path / "A.fq", in_turns([["ACGTTGCA"] * len(firsts), firsts], SRA)))


@pytest.mark.parametrize(
    ("names", "headers"),
    [(("x.fq", "y.fq"), (casava(1), casava(2))), (("s_fw.fq", "s_rv.fq"), (SRA, SRA))],
)
def test_predict_knows_mates_by_their_reads(tmp_path, molecules, names, headers):
    write(tmp_path, dict(zip(names, zip(ends_of(molecules), headers, strict=True), strict=True)))
    with pytest.raises(CatchError, match="two ends of the same reads"):
        read_study([tmp_path / name for name in names])


def test_predict_takes_numbered_samples_for_samples(tmp_path, molecules):
    write(tmp_path, {"a_1.fq": (molecules, "r{0}"), "a_2.fq": (molecules[::-1], "r{0}")})
    assert read_study(sorted(tmp_path.iterdir())).amplicons.samples == ["a_1", "a_2"]


@pytest.mark.parametrize("primers", [None, (FORWARD, REVERSE)])
@pytest.mark.parametrize("lengths", [(250, 250), (161, 160), (160, 161), (220, 130), (140, 200), (310, 200)])
def test_mates_end_to_end_are_split(tmp_path, molecules, lengths, primers):
    joined = end_to_end(*ends_of(fragments(Counter(molecules), primers), *lengths))
    blank = ["G" * sum(lengths)] * 2
    write(tmp_path, {"A.fq": (joined, SRA), "blank.fq": (blank, "SRR2.{0}")})
    assert result(tmp_path)["A"] == Counter(molecules)
    assert "both mates end to end" in said(tmp_path)


def test_mates_end_to_end_may_vary_in_length(tmp_path, molecules):
    # A real insert ends at its primer's site, which the fixture's stop short of.
    molecules = [molecule[:230] + "GAAAGCGTGGGGAGCAAACAGG" for molecule in molecules]
    rng = random.Random(0)
    ends = [
        [read[: rng.choice([200] * 4 + [199, 180])] for read in reads]
        for reads in ends_of(molecules, 200, 200)
    ]
    assert result(write(tmp_path, {"A.fq": (end_to_end(*ends), SRA)})) == {"A": Counter(molecules)}


def test_mates_end_to_end_that_do_not_overlap(tmp_path, molecules):
    with_primers = fragments(Counter(molecules), (FORWARD, REVERSE))
    write(tmp_path, {"A.fq": (end_to_end(*ends_of(with_primers, 119, 119)), SRA)})
    assert result(tmp_path) == {"A": Counter(joined_ends(molecule, 100, 99) for molecule in molecules)}
    write(tmp_path, {"A.fq": (end_to_end(*ends_of(with_primers, 60, 141)), SRA)})
    with pytest.raises(CatchError, match="unclear where they meet"):
        find_samples(tmp_path)


@pytest.mark.parametrize("length", [250, 500, 1500])
def test_single_reads_are_not_split(tmp_path, length):
    """Not even with one barcode on both ends, which pairs with itself."""
    rng = random.Random(1)
    barcode = random_dna(rng, 24)
    reads = [barcode + random_dna(rng, length - 48) + reverse_complement(barcode) for _ in range(30)]
    (lane,) = find_samples(write(tmp_path, {"A.fq": (reads, SRA)})).lanes
    assert not lane.reverse


@pytest.mark.parametrize("lengths", [(110, 110), (140, 100), (90, 150)])
def test_qualities_show_where_mates_of_an_unknown_gene_meet(tmp_path, lengths):
    gene = random_dna(random.Random(0), 400)
    (joined,) = end_to_end(*ends_of([gene], *lengths))

    def write_with(scores):
        return save(tmp_path / "A.fq", "".join(f"@SRR1.{n}\n{joined}\n+\n{scores}\n" for n in range(60)))

    two_reads = "".join("CCCCC".ljust(length, "G") for length in lengths)
    assert result(write_with(two_reads)) == {"A": {joined_ends(gene, *lengths): 60}}
    assert result(write_with("CCCCC".ljust(len(joined), "G"))) == {"A": {joined: 60}}


def test_records_of_twice_a_kits_length_are_split(tmp_path):
    gene = random_dna(random.Random(0), 400)
    write(tmp_path, {"A.fq": (end_to_end(*ends_of([gene] * 60, 151, 151)), SRA)})
    assert result(tmp_path) == {"A": {joined_ends(gene, 151, 151): 60}}


def test_predict_refuses_mates_end_to_end(tmp_path, molecules):
    write(tmp_path, {"A.fq": (end_to_end(*ends_of(molecules, 200, 200)), SRA)})
    with pytest.raises(CatchError, match="both mates end to end"):
        read_study(tmp_path / "A.fq")


def test_one_adapter_and_barcode_on_both_ends_are_no_overlap(tmp_path, molecules):
    tag = random_dna(random.Random(0), 68)
    reads = [tag[n % 9 :] + read + reverse_complement(tag[n % 7 :]) for n, read in enumerate(molecules)]
    (lane,) = find_samples(write(tmp_path, {"A.fq": (reads, "r{0}")})).lanes
    assert not lane.reverse
    assert read_study(tmp_path / "A.fq").amplicons.sizes.sum() == len(reads)


def test_raw_reads_beside_clean_ones_are_refused(tmp_path, molecules):
    for mate, letters in enumerate(ends_of(molecules), 1):
        write(tmp_path, {f"{name}_{mate}.fq": (letters, casava(mate)) for name in ("A", "A.raw")})
    with pytest.raises(CatchError, match="hold the same reads"):
        find_samples(tmp_path)


def test_undetermined_reads_alone_are_no_sample(tmp_path, molecules):
    write(tmp_path, {"Undetermined_S0_L001_R1_001.fq": (molecules, casava(1, index=0))})
    with pytest.raises(CatchError, match="never demultiplexed"):
        find_samples(tmp_path)


def test_a_users_folder_among_minknows_is_not_pooled(tmp_path, molecules):
    for number, sample in enumerate(["gut", "soil"]):
        header = f"{sample}{{0}} runid=4e5f barcode=barcode0{number}"
        write(tmp_path, {f"fastq_pass/merged/{sample}.fq": (molecules, header)})
    assert find_samples(tmp_path).samples == ["gut", "soil"]


def test_sra_lite(tmp_path, molecules):
    rng = random.Random(2)
    for mate, letters in enumerate(ends_of(molecules * 3), 1):
        misread = [read[:120] + rng.choice(read[120] * 20 + "ACGT") + read[121:] for read in letters]
        rejected = records(letters[:9], "SRR1.900{0}", "$")
        save(tmp_path / f"reads/SRR1_{mate}.fastq", rejected + records(misread, SRA, "?"))
    prepared = catch_ml.prepare(tmp_path / "reads")
    assert "SRA Lite" in prepared.warnings[0]
    assert 0.95 * 3 * len(molecules) < prepared.amplicons.sizes.sum() <= 3 * len(molecules)
    assert set(catch_ml.infer(prepared, method="dada2").features.sequences) == set(molecules)


def minknow_run(folder, molecules, header="{label}-{chunk}-{{0}} runid=4e5f barcode={barcode}"):
    labels = {"barcode01": "barcode01", "my_gut": "barcode02", "unclassified": "unclassified"}
    for verdict in "pass", "fail":
        for label, barcode in labels.items():
            for chunk in range(2):
                name = f"fastq_{verdict}/{label}/FAX1_{verdict}_{label}_0a1b2c3d_4e5f6a7b_{chunk}.fastq.gz"
                own = header.format(label=label, chunk=chunk, barcode=barcode)
                write(folder, {name: (molecules[chunk::2], own)})


@pytest.mark.parametrize("given", ["fastq_pass/..", "fastq_pass", "fastq_pass/*", "*/*/*.gz"])
def test_minknow(tmp_path, molecules, given):
    minknow_run(tmp_path, molecules)
    reads = list(tmp_path.glob(given))
    assert result(reads) == {"barcode01": Counter(molecules), "my_gut": Counter(molecules)}
    assert "unclassified" in said(reads)


def test_minknows_files_beside_their_concatenation_are_refused(tmp_path, molecules):
    header = "223c662c-5782-42b6-954a-{0:012}"
    write(tmp_path / "barcode01", {"0.fq": (molecules[:9], header), "all.fq": (molecules, header)})
    with pytest.raises(CatchError, match="hold the same reads"):
        find_samples(tmp_path)


def test_minknows_names_alone_pool_nothing(tmp_path, molecules):
    minknow_run(tmp_path, molecules, "r{{0}}")
    with pytest.raises(CatchError, match="would be the same sample"):
        find_samples(tmp_path)


@pytest.mark.parametrize("kind", ["SequencesWithQuality", "JoinedSequencesWithQuality"])
def test_archives_of_single_reads(tmp_path, molecules, kind):
    data = write(tmp_path / "data", {"a_1_7_L001_R1_001.fastq.gz": (molecules, SRA)})
    save(
        data / "MANIFEST",
        "sample-id,filename,direction\n# one, two, three, four\na_1,a_1_7_L001_R1_001.fastq.gz,forward\n",
    )
    archive = save_archive(tmp_path / "demux.qza", f"SampleData[{kind}]", data)
    assert result(archive) == {"a_1": Counter(molecules)}
    assert find_samples(archive).paths == [archive]
    assert data / "MANIFEST" in find_samples(data).paths
    with pytest.raises(CatchError, match="give raw reads to catch-ml run"):
        read_study(archive)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("EMPPairedEndSequences", "never demultiplexed"),
        ("MultiplexedSingleEndBarcodeInSequence", "never demultiplexed"),
        ("FeatureTable[Frequency]", "give the demultiplexed reads"),
        ("SampleData[SequencesWithQuality]", "holds no FASTQ"),
    ],
)
def test_other_archives_are_refused(tmp_path, kind, message):
    (tmp_path / "data").mkdir()
    with pytest.raises(CatchError, match=message):
        find_samples(save_archive(tmp_path / "x.qza", kind, tmp_path / "data"))


@pytest.mark.parametrize("separator", ["\t", " ", "   ", " \t"])
@pytest.mark.parametrize(
    "columns",
    [
        "{0}_R1.fq {0}_R2.fq",
        "{0} {0}_R1.fq {0}_R2.fq",
        "{0}_R1.fq {0}_R2.fq {0}_I1.fq NONE",
        "{0}_R1.fq {0}_R2.fq none {0}_I1.fq",
        "{0} {0}_merged.fq",
    ],
)
def test_mothurs_files(tmp_path, molecules, columns, separator):
    own = {"day2": molecules[:40], "day1": molecules[40:]}
    for name, reads in own.items():
        files = zip(
            ["R1", "R2", "I1", "merged"], [*ends_of(reads), ["ACGTTGCA"] * len(reads), reads], strict=True
        )
        write(tmp_path, {f"{name}_{kind}.fq": (letters, name + ".{0}") for kind, letters in files})
    sheet = "".join(columns.format(name).replace(" ", separator) + " \n" for name in own)
    assert result(save(tmp_path / "study.files", sheet)) == {name: Counter(own[name]) for name in own}


def test_a_linked_folder_is_read_once(tmp_path, molecules):
    write(tmp_path, {"elsewhere/A.fq": (molecules, SRA), "reads/b/B.fq": (molecules, "r{0}")})
    (tmp_path / "reads/a").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "reads/b/loop").symlink_to(tmp_path / "reads")
    assert find_samples(tmp_path / "reads").samples == ["A", "B"]
