"""Tables and sheets as Excel saves them, and tables written back for a spreadsheet to open."""

import gzip
import json

import numpy as np
import openpyxl
import pytest

from catch_ml import CatchError, find_contaminants, read_study
from catch_ml.formats import lines
from catch_ml.formats.delimited import read_columns
from catch_ml.formats.labels import read_labels
from catch_ml.preparation.samples import find_samples

FASTA = ">a\nACGTACGTAC\n>b\nGGGTACGTAC\n"


def workbook(path, *sheets):
    book = openpyxl.Workbook()  # whose first worksheet stays empty
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"run {number}")
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.tsv", fasta=FASTA, role="table"):
        (tmp_path / "in.fasta").write_text(fasta)
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_study(tmp_path / "in.fasta", **{role: tmp_path / name}).table

    return read


@pytest.fixture
def rewrite(tmp_path):
    def rewrite(table, keep=(True, True)):
        (out := tmp_path / "out").mkdir()
        table.write(out, np.array(keep), table.counts)
        assert [path.name for path in out.iterdir()] == table.file_names
        return (out / table.file_names[0]).read_bytes().decode()

    return rewrite


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_any_of_excels_encodings_comes_back_as_utf8(encoding, pack, read, rewrite):
    text = "id\tZürich\t±4°µ…\na\t5\t0\nb\t1\t7\n"
    table = read(pack(text.replace("\n", "\r\n").encode(encoding)))
    assert table.samples == ["Zürich", "±4°µ…"]
    assert rewrite(table) == text
    assert len(table.notices) == (encoding == "cp1252")


@pytest.mark.parametrize(("encoding", "name"), [("mac_roman", "Böden"), ("gbk", "土壤"), ("cp1251", "почва")])
def test_a_name_from_another_code_page_is_shown_as_it_was_read(encoding, name, read, tmp_path):
    shown = f"Windows-1252; if '{name.encode(encoding).decode('cp1252')}' is misspelt"
    assert shown in read(f"id,gut,{name}\na,5,0\nb,1,7\n".encode(encoding)).notices[0]
    (tmp_path / "a.fq").write_text("@a\nACGT\n+\nIIII\n")
    (tmp_path / "sheet.csv").write_text(f"sample,forward\n{name},a.fq\n", encoding)
    assert shown in find_samples(tmp_path / "sheet.csv").notices[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_accents_may_come_late_and_across_blocks(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK", 16)
    for padding in range(30, 50):
        (tmp_path / "in.csv").write_text(f"id,note\n{'x' * padding},éüé\ny,{'µm ' * 9}\n", encoding)
        assert read_columns(tmp_path / "in.csv", {}, [])["note"].iloc[0] == "éüé"


def test_a_workbook_keeps_names_and_whole_numbers(read, rewrite, tmp_path):
    rows = [["Run 7"], [], ["id", "007", "NA", 3, "note"], ["a", 5.0, 0, 2, 'x "y"'], ["b", 1, 7, 4e9]]
    workbook(tmp_path / "in.xlsx", rows)
    table = read(None, "in.xlsx")
    assert table.samples == ["007", "NA", "3"]
    assert table.file_names == ["table.tsv"]
    assert rewrite(table).splitlines()[1:] == [
        "id\t007\tNA\t3\tnote",
        'a\t5\t0\t2\t"x ""y"""',
        "b\t1\t7\t4000000000\t",
    ]


def test_a_workbook_as_the_only_input(cli, community, tmp_path):
    rows = [[community.sequences[name], *counts] for name, counts in community.counts.items()]
    assert (
        read_study(workbook(tmp_path / "in.xlsx", [["sequence", *community.samples], *rows])).sizes[0] == 370
    )
    table = workbook(tmp_path / "bare.xlsx", [["id", 1, 2, 3], ["real", 900, 900, 900], ["kit", 1, 10, 100]])
    sheet = workbook(tmp_path / "sheet.xlsx", [["sample", "ng/µl"], [1, 12.5], [2, 1.25], [3, 0.125]])
    cli("contaminants", table, "--samples", sheet, "-o", "out")
    assert (tmp_path / "out/table.tsv").read_text() == "id\t1\t2\t3\nreal\t900\t900\t900\n"


def test_labels_in_a_workbook(tmp_path):
    rows = [["id", "label"], [1, "good"], ["NA", "chimera"]]
    labels = read_labels(workbook(tmp_path / "in.xlsx", [["Read me"], ["From run 7"]], rows))
    assert labels["id"].tolist() == ["1", "NA"]


def test_unusable_workbooks(read, tmp_path):
    workbook(tmp_path / "in.xlsx", [["id", "gut"], ["a", 5], ["b", "#DIV/0!"]])
    with pytest.raises(CatchError, match="line 3 has '#DIV/0!'"):
        read(None, "in.xlsx")
    path = workbook(tmp_path / "in.xlsx", [["id", "x"]], [["id", "y"]])
    with pytest.raises(CatchError, match="the worksheets run 1, run 2 all have data"):
        read(None, "in.xlsx")
    content = path.read_bytes()
    place = content.index(b"xl/worksheets/sheet2.xml") + 60
    for damaged in (content[:-50], content[:place] + b"\xff" * 20 + content[place + 20 :]):
        with pytest.raises(CatchError, match=r"in\.xlsx: .*damaged"):
            read(damaged, "in.xlsx")
    with pytest.raises(CatchError, match=r"save the sheet as CSV or \.xlsx"):
        read(b"\xd0\xcf\x11\xe0" + bytes(99), "in.xls")


@pytest.mark.parametrize("heading", ["numOtus", "numOTUs", "numASVs"])
def test_a_shared_file_states_what_is_left(heading, read, rewrite, tmp_path):
    text = f"label\tGroup\t{heading}\ta\tb\n1\tTotal\t2\t9\t8\n1\tActive\t2\t3\t0\n"
    left = f"label\tGroup\t{heading}\tb\n1\tTotal\t1\t8\n1\tActive\t1\t0\n"
    assert rewrite(read(text, "in.shared"), (False, True)) == left
    result = find_contaminants(tmp_path / "in.shared", blanks="Active", threshold=0.6)
    assert result.scores["id"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        '~=title\n~@id,gut,~+taxon\na,5,"~=1,2"\nb,1,~-x\n',
        "~=title\n~@id,a,b,~=site,note\ngut,5,1,~@x,-\nsoil,1,7,y,-\n",
        "id,a,b\ngut,5,1\nsoil,1,7\nnote:x,~=1,~@2\n",
    ],
)
def test_annotations_stay_text(text, read, rewrite):
    assert rewrite(read(text.replace("~", ""), "in.csv")) == text.replace("~", "'")


@pytest.mark.parametrize(
    ("text", "fasta", "role", "message"),
    [
        ("id\t=A1\na\t5\nb\t1\n", FASTA, "table", "sample name '=A1'"),
        ("id\tgut\n@a\t5\nb\t1\n", FASTA.replace("a", "@a"), "table", "id '@a'"),
        ("#Compressed Format\n#\nid\ttotal\t+x\na\t5\t1,5\nb\t1\t1,1\n", FASTA, "table", r"name '\+x'"),
        ("a\tgut\nb\t=A1\n", FASTA, "groups", "sample name '=A1'"),
    ],
)
def test_names_that_are_formulas_are_refused(text, fasta, role, message, read, rewrite):
    table = read(text, fasta=fasta, role=role)
    with pytest.raises(CatchError, match=f"in.tsv: .*{message} would be a formula"):
        rewrite(table)


def test_biom_may_hold_any_name(read, rewrite):
    rows, data = [{"id": "a"}, {"id": "b"}], [[5], [1]]
    table = read(json.dumps({"rows": rows, "columns": [{"id": "=A1"}], "matrix_type": "dense", "data": data}))
    assert json.loads(rewrite(table))["columns"] == [{"id": "=A1"}]
