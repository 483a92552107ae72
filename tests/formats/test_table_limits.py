"""A small file cannot make a table or a sheet take much memory."""

import gzip
import io
import tracemalloc
import zipfile

import openpyxl
import pytest

from catch_ml import CatchError, read_study
from catch_ml.formats.labels import read_labels


def repeated(start, filler, megabytes, end=b"\n"):
    return (
        gzip.compress(start) + gzip.compress(filler * (10**6 // len(filler))) * megabytes + gzip.compress(end)
    )


def workbook(cells="", strings=""):
    """With the XML of `cells` in its worksheet, and that of the shared `strings`."""
    openpyxl.Workbook().save(empty := io.BytesIO())
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst>{strings}</sst>",
    }
    with (
        zipfile.ZipFile(empty) as old,
        zipfile.ZipFile(image := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in {*old.namelist(), *parts}:
            new.writestr(name, parts.get(name) or old.read(name))
    return image.getvalue()


def hdf5(name, size):
    h5py = pytest.importorskip("h5py")
    with h5py.File(image := io.BytesIO(), "w") as file:
        matrix = [f"observation/matrix/{part}" for part in ("data", "indices", "indptr")]
        for each in ["observation/ids", "sample/ids", "observation/metadata/taxonomy", *matrix]:
            file.create_dataset(each, (size if each.endswith(name) else 1,), "i1", compression="gzip")
    return image.getvalue()


CASES = {
    "counts": (lambda: repeated(b"id\ts\na", b"\t1", 100), "10,000,000 cells with counts"),
    "columns": (lambda: repeated(b"id\ts\na", b"\t0", 5), "line 2 has more cells than the limit"),
    "rows": (lambda: repeated(b"id\ts\n", b"a\t0\n", 100), "2,000,000 rows"),
    "blank lines": (lambda: repeated(b"id\ts\n", b"\r", 100), "2,000,000 rows"),
    "UTF-16": (lambda: repeated("id\ts\n".encode("utf-16"), b"a\0\n\0", 100, b""), "2,000,000 rows"),
    "one id": (lambda: repeated(b"id\ts\n", b"a", 300), "200,000,000 characters"),
    "one cell": (lambda: repeated(b"id\ts\n", b"a", 2), "line 2 has a cell longer than the limit"),
    "one row": (lambda: repeated(b"id\ts\n", b"a\t1\n", 4), "repeats the name 'a'"),
    "one quote": (lambda: repeated(b'id\ts\n"', b'x\n"\t"', 5), "line 2 opens a quote"),
    "compressed counts": (lambda: repeated(b"#Compressed Format\n#\n", b"\t1,1", 100), "cells with counts"),
    "JSON": (lambda: repeated(b'{"data":[', b"[],", 100), "10,000,000 JSON values"),
    "padded JSON": (lambda: repeated(b"{", b" ", 300), "200,000,000 bytes"),
    "far cell": (
        lambda: workbook('<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>'),
        "filled or empty cells",
    ),
    "far row": (
        lambda: workbook(f'<row r="999999">{"<c/>" * 9999}<c><v>1</v></c></row>'),
        "filled or empty cells",
    ),
    "shared text": (
        lambda: workbook(
            "<row>" + '<c t="s"><v>0</v></c>' * 9999 + "</row>", f"<si><t>{'x' * 10**6}</t></si>"
        ),
        "characters of text",
    ),
    "packed workbook": (lambda: workbook(" " * 101_000_000), "100,000,000 bytes"),
    "declared ids": (lambda: hdf5("sample/ids", 10**7), "2,000,000 ids"),
    "declared counts": (lambda: hdf5("data", 10**8), "10,000,000 cells with counts"),
    "declared metadata": (lambda: hdf5("taxonomy", 10**9), "200,000,000 bytes"),
}


@pytest.mark.parametrize("case", CASES)
def test_refusal_needs_little_memory(case, tmp_path):
    make, message = CASES[case]
    (tmp_path / "input").write_bytes(make())
    tracemalloc.start()
    try:
        with pytest.raises(CatchError, match=f"input: .*{message}"):
            read_study(tmp_path / "input")
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()


def test_reads_in_a_names_file(tmp_path):
    (tmp_path / "in.fasta").write_text(">a\nACGT\n")
    (tmp_path / "names").write_bytes(repeated(b"a\t", b"a,", 10))
    with pytest.raises(CatchError, match="2,000,000 reads"):
        read_study(tmp_path / "in.fasta", names=tmp_path / "names")


def test_cells_of_a_sheet(tmp_path):
    (tmp_path / "labels").write_bytes(repeated(b"id,label" + b"," * 998 + b"\n", b"a,good\n", 1))
    with pytest.raises(CatchError, match="10,000,000 cells"):
        read_labels(tmp_path / "labels")


def test_unpacking_lifts_the_limit_for_each_megabyte(tmp_path):
    packed = gzip.compress(b"id,label\na,good\n" + b"\n" * 2_100_000)
    (tmp_path / "packed").write_bytes(packed)
    (tmp_path / "plain").write_bytes(gzip.decompress(packed))
    with pytest.raises(CatchError, match="unpack it"):
        read_labels(tmp_path / "packed")
    assert len(read_labels(tmp_path / "plain")) == 1
