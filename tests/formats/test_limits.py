"""Input past a limit is refused before it is held in memory."""

import bz2
import gzip
import io
import lzma
import random
import struct
import tracemalloc
import zipfile
from compression import zstd

import pytest

from catch_ml import CatchError, prepare, read_study
from catch_ml.formats import metering, sequences
from catch_ml.formats.sequences import read_records


def endless(start, filler):
    """A small gzip file that unpacks to 3 GB."""
    return gzip.compress(start) + gzip.compress(filler * (3_000_000 // len(filler))) * 1000


def huge_archive():
    with zipfile.ZipFile(image := io.BytesIO(), "w") as archive:
        archive.writestr("0/metadata.yaml", "type: FeatureData[Sequence]\n")
        archive.writestr("0/data/dna-sequences.fasta", ">a\nACGT\n")
    content = bytearray(image.getvalue())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 3_000_000_000)
    return bytes(content)


def huge_hdf5():
    h5py = pytest.importorskip("h5py")
    with h5py.File(image := io.BytesIO(), "w") as file:
        file.create_dataset("observation/ids", (10**10,), "S1", compression="gzip")
    return image.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: endless(b">a\nAC\n>genome\n", b"A"), "record genome is longer than the limit"),
        (lambda: endless(b">genome\n", b"ACGT\n"), "record genome is longer than the limit"),
        (lambda: endless(b"@genome\n", b"A"), "longer than the limit"),
        (lambda: endless(b"@genome\n", b"ACGT" * 20 + b"\n"), "genome is longer than the limit"),
        (lambda: endless(b"{", b" "), "limit of 2 GB"),
        (huge_archive, "limit of 2 GB"),
        (huge_hdf5, "limit of 2 GB"),
    ],
)
def test_refusal_needs_little_memory(make, message, tmp_path):
    (tmp_path / "input").write_bytes(make())
    tracemalloc.start()
    try:
        with pytest.raises(CatchError, match=message):
            read_study(tmp_path / "input")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture
def low_floors(monkeypatch):
    monkeypatch.setattr(metering, "FREE_BYTES", 1_000_000)
    monkeypatch.setattr(metering, "FREE_LINES", 40_000)


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstd])
@pytest.mark.parametrize(
    ("record", "unit"),
    [
        (b">a\nA\n", "lines"),
        (b">a\rA\r", "lines"),
        (b"@a\nA\n+\nI\n", "lines"),
        (b">a\nA" + b"\n" * 9000, "lines"),
        (b"@a\nA\n+\nI" + b"\n" * 9000, "lines"),
        (b">" + b"a" * 90_000 + b"\nA\n", "bytes"),
        (b">" + b"." * 90_000 + b"\nA\n", "bytes"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_what_unpacks_further_than_reads_do_is_stopped_early(low_floors, tmp_path, codec, record, unit):
    part = codec.compress(record * (400_000 // len(record)))
    (path := tmp_path / "input").write_bytes(part * 100)
    held = 0
    with pytest.raises(CatchError, match=f"input: unpacks to more than the limit of [0-9]+ {unit} for each"):
        for records in read_records(path):
            held += len(records) * len(record)
    size = path.stat().st_size
    lines = held // len(record) * len(record.splitlines())
    assert held <= max(1_000_000, 500 * size) and lines <= max(40_000, 10 * size)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_raw_reads_of_few_templates_are_within_the_limits(low_floors, tmp_path, community, pack):
    reads = random.Random(1).choices(list(community.sequences.values())[:3], k=25_000)
    text = "".join(f">{number}\n{read}\n" for number, read in enumerate(reads))
    (tmp_path / "input").write_bytes(pack(text.encode()))
    assert sum(map(len, read_records(tmp_path / "input"))) == len(reads)


@pytest.mark.parametrize(
    ("record", "most_held"), [(b">a\nACGT\n", 0), (b"@a\nAC\n+\nII\n", 0), (b"@a\nAC\n+a\nII\n", 200_000)]
)
def test_too_many_records_are_counted_and_not_held(monkeypatch, tmp_path, record, most_held):
    monkeypatch.setattr(sequences, "MAX_RECORDS", 200_000)
    (path := tmp_path / "input").write_bytes(record * 200_000)
    assert sum(map(len, read_records(path))) == 200_000
    path.write_bytes(record * 201_000)
    held = 0
    with pytest.raises(CatchError, match="more than the limit of 200,000 records"):
        for records in read_records(path):
            held += len(records)
    assert held <= most_held


@pytest.mark.parametrize("codec", [bz2, lzma])
def test_a_wide_alignment_is_within_the_limits(monkeypatch, tmp_path, community, codec):
    monkeypatch.setattr(metering, "FREE_BYTES", 100_000)
    rows = [("." * 13_000 + ("-" * 37).join(dna)).ljust(50_000, ".") for dna in community.sequences.values()]
    text = "".join(f">{number}\n{row}\n" for number, row in enumerate(rows * 4))
    (tmp_path / "input").write_bytes(packed := codec.compress(text.encode()))
    assert len(text) > metering.MAX_BYTES_PER_BYTE * len(packed)
    assert sum(map(len, read_records(tmp_path / "input"))) == 4 * len(rows)


def test_a_sample_for_each_record_is_refused_before_the_rest_is_read(monkeypatch, tmp_path):
    monkeypatch.setattr("catch_ml.formats.records.MAX_SAMPLES", 1000)
    records = "".join(f">a;sample=s{number}\nACGT\n" for number in range(100_000))
    (tmp_path / "input").write_text(records + ">last\nnot DNA!\n")
    with pytest.raises(CatchError, match="more than the limit of 1,000 samples"):
        read_study(tmp_path / "input")


def test_raw_reads_that_unpack_too_far_are_refused(low_floors, tmp_path, community):
    record = f"@read\n{community.sequences['real1']}\n+\n{'I' * 250}\n"
    (tmp_path / "gut.fastq.zst").write_bytes(zstd.compress(record.encode() * 5000))
    with pytest.raises(CatchError, match=r"gut\.fastq\.zst: unpacks to more than the limit"):
        prepare(tmp_path)
