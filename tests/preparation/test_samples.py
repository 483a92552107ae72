from pathlib import Path

import pytest
from raw_reads import fastq, save

from catch_ml import CatchError
from catch_ml.preparation.samples import find_samples


def make(folder, lanes):
    """`lanes` has a sample's name and its files, whose reads are mates."""
    for number, (_, *files) in enumerate(lanes):
        for mate, name in enumerate(files, 1):
            save(folder / name, fastq(["ACGTACGT"] * 5, mate=mate, name=f"lane{number}:"))


def found(reads, folder):
    return [
        (lane.sample, *(Path(file.name).relative_to(folder).as_posix() for file in lane.files))
        for lane in find_samples(reads).lanes
    ]


def pair(sample, name, marks="12"):
    return (sample, *map(name.format, marks))


@pytest.mark.parametrize(
    "lanes",
    [
        [pair("gut2", "gut2_S9_L001_R{}_001.fastq.gz"), pair("gut10", "gut10_S1_L001_R{}_001.fastq.gz")],
        [pair("A", "A_S1_L001_R{}_001.fastq"), pair("A", "A_S1_L002_R{}_001.fastq")],
        [pair("A", "A_ACGTAC_L001_R{}_001.fastq"), pair("A", "A_ACGTAC_L001_R{}_002.fastq")],
        [pair("A", "A_L001-ds.1/A_S1_L001_R{}_001.fq"), pair("A", "A_L002-ds.2/A_S1_L002_R{}_001.fq")],
        [pair("A_S1", "A_S1_L001_R{}_001.fastq"), pair("A_S2", "A_S2_L001_R{}_001.fastq")],
        [pair("A", "A_S1_R{}_001.fastq"), pair("B_S1", "B_S1_S2_R{}_001.fastq")],
        [
            pair("plot_L001", "plot_L001_S1_L001_R{}_001.fq"),
            pair("plot_L002", "plot_L002_S2_L001_R{}_001.fq"),
        ],
        [pair("site_S1", "site_S1_R{}.fq"), pair("site_S2", "site_S2_R{}.fq")],
        [pair("SRR1", "SRR1_{}.fastq"), pair("SRR2", "SRR2_{}.fastq")],
        [pair("mouse_1", "mouse_1_{}.fq.gz"), pair("mouse_2", "mouse_2_{}.fq.gz")],
        [pair("R1_soil", "R1_soil_R{}.FASTQ"), pair("R2_soil", "R2_soil_R{}.FASTQ")],
        [pair("I1", "I1_R{}.fastq"), pair("R1", "R1_R{}.fastq")],
        [pair("a b", "a b.r{}.trimmed.fq")],
        [pair("A.raw", "A.raw_{}.fq")],
        [pair("sam1", "sam1{}.fastq", "FR"), pair("sam2", "sam2{}.fastq", "FR")],
        [pair("A", "A_{}.fq", ("forward", "reverse"))],
        [pair("A", "R{}_A.fq"), pair("B", "R{}_B.fq")],
        [("A", "one/A_R1.fq", "two/A_R2.fq")],
        [pair("A", "A/read{}.fq"), pair("B", "B/read{}.fq")],
        [pair("run1_A", "run1/A_R{}.fq"), pair("run2_A", "run2/A_R{}.fq")],
        [("mouse_1", "mouse_1.fq"), ("mouse_2", "mouse_2.fq"), ("mouse_3", "mouse_3.fq")],
        [("A", "A_S1_L001_R1_001.fastq"), ("B", "B_S2_L001_R1_001.fastq")],
        [("soil_R1", "soil_R1.fq"), ("soil_R2", "soil_R2.fq"), ("soil_R3", "soil_R3.fq")],
        [("PCR1", "PCR1.fq"), ("WATER1", "WATER1.fq")],
        [("A", "A/left.fq", "A/right.fq")],
        [("A", "A_up.fq", "A_down.fq")],
        [("a_1", "fwd/a_1.fq", "rev/a_1.fq"), ("a_2", "fwd/a_2.fq", "rev/a_2.fq")],
        [pair("x_L001", "x_L001_R{}.fq"), pair("x_L002", "x_L002_R{}.fq")],
        [pair("A", "A_L001_R{}_001.fq"), pair("B", "B_L001_R{}_001.fq")],
        [pair("A", "A_0_L001_R{}_001.fq"), pair("B_1", "B_1_1_L001_R{}_001.fq")],
        [pair("A_1", "A_1_L001_R{}_001.fq"), pair("A_2", "A_2_L001_R{}_001.fq")],
        [pair("A", "A_R{}.fq"), pair("A_single", "A_single_R{}.fq")],
    ],
)
def test_samples_and_mates_are_found_by_name(tmp_path, lanes):
    make(tmp_path, lanes)
    assert found(tmp_path, tmp_path) == lanes
    assert found(sorted(tmp_path.rglob("*.[fF]*"), reverse=True), tmp_path) == lanes


def test_what_lies_beside_the_samples_is_left_out(tmp_path):
    lanes = [pair("A", "A_S1_L001_R{}_001.fastq")]
    extras = [
        "A_S1_L001_I{}_001.fastq",
        "Undetermined_S0_L001_R{}_001.fastq",
        "._A_R{}.fastq",
        "old/A_R{}.fq",
    ]
    make(tmp_path, lanes + [pair("", name) for name in extras])
    save(tmp_path / "notes.txt", "hello")
    assert found(tmp_path, tmp_path) == lanes
    subfolders, undetermined, indexes = find_samples(tmp_path).notices
    assert "subfolders" in subfolders
    assert "Undetermined_S0_L001_R1_001" in undetermined
    assert "A_S1_L001_I1_001" in indexes


@pytest.mark.parametrize(
    ("lanes", "message"),
    [
        ([pair("A", "A_R{}.fq"), ("B", "B_R1.fq")], "B_R1.fq: has no mate"),
        ([pair("A", "A_{}.fq"), ("B", "B_1.fq"), ("C", "B_2.fq")], "not the mates of those in"),
        ([("A", "A_R1.fq", "B_R2.fq")], "neither has a mate"),
        ([("A", "a.fq"), ("B", "A.fq")], "differ only in case"),
        ([("A", "A.fq"), ("A", "A.fq.gz")], "would be the same sample"),
        ([("A", "forward.fq", "reverse.fq"), ("A", "barcodes.fq")], "demultiplex"),
        ([], "holds no .fastq"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, lanes, message):
    make(tmp_path, lanes)
    with pytest.raises(CatchError, match=message):
        find_samples(tmp_path)


SHEET_LANES = [("z 1", "raw/a.fq", "raw/b.fq"), ("007", "raw/c.fq", "raw/d.fq")]


@pytest.mark.parametrize(
    "sheet",
    [
        "sample\tforward\treverse\nz 1\traw/a.fq\traw/b.fq\n007\traw/c.fq\traw/d.fq\n",
        "\ufeffOur run\r\n\r\nSample ID;FASTQ_2;fastq_1;site\r\n"
        "z 1; raw/b.fq;raw/a.fq;x\r\n;;;\r\n007;raw/d.fq;raw/c.fq;y",
        "sample-id\tforward-absolute-filepath\treverse-absolute-filepath\n"
        "z 1\t$PWD/raw/a.fq\t$PWD/raw/b.fq\n007\t$PWD/raw/c.fq\t$PWD/raw/d.fq\n",
        "sample-id,absolute-filepath,direction\n# a comment\n"
        "z 1,raw/a.fq,forward\n007,raw/c.fq,forward\n007,raw/d.fq,reverse\nz 1,raw/b.fq,reverse\n",
        "z 1\traw/a.fq\traw/b.fq\n007\traw/c.fq\traw/d.fq\n",
        "z 1,raw/a.fq,raw/b.fq\n007,raw/c.fq,raw/d.fq\n",
    ],
)
def test_sample_sheets(tmp_path, monkeypatch, sheet):
    monkeypatch.chdir(tmp_path)
    make(tmp_path, SHEET_LANES)
    assert found(save(tmp_path / "sheet.txt", sheet), tmp_path) == SHEET_LANES


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,raw/a.fq,raw/x.fq", "line 2 names .*x.fq, which is not a file"),
        ("A,raw/a.fq,raw/b.fq\nB,raw/c.fq,raw/b.fq", "line 3 .* as line 2 does"),
        ("../A,raw/a.fq,raw/b.fq", "cannot be a file's name"),
        ("A,raw/a.fq,raw/b.fq\na,raw/c.fq,raw/d.fq", "spell them alike"),
        ("A,raw/a.fq,raw/b.fq\n,raw/c.fq,raw/d.fq", "line 3 needs both"),
        ("A,raw/a.fq,\nA,raw/b.fq,", "two ends of the same reads; put them in one row"),
        ("", "no rows"),
    ],
)
def test_mistakes_in_a_sheet_are_named(tmp_path, rows, message):
    make(tmp_path, SHEET_LANES)
    with pytest.raises(CatchError, match=message):
        find_samples(save(tmp_path / "sheet.csv", f"sample,forward,reverse\n{rows}\n"))


def test_mates_in_an_unknown_column_are_not_dropped(tmp_path):
    make(tmp_path, SHEET_LANES)
    with pytest.raises(CatchError, match=r"file2.* names FASTQ files too"):
        find_samples(save(tmp_path / "sheet.csv", "sample,file,file2\nA,raw/a.fq,raw/b.fq\n"))
