"""FASTA and FASTQ, streamed in batches so that string methods do the work on each record."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, repeat

from catch_ml.core.errors import CatchError
from catch_ml.core.letters import MAX_LENGTH
from catch_ml.formats import qiime2
from catch_ml.formats.fastq import fastq_batches
from catch_ml.formats.metering import Metered
from catch_ml.formats.sources import BLOCK, MAX_RECORD, Location, Source, reading

MAX_RECORDS = 100_000_000  # in a file: several whole MiSeq runs
_FORETELLING = 0.01  # of that many records show the size of one, and take little memory
_NEARLY = 0.9  # of that many: an estimate falls short, as the file is read ahead
_TOO_LONG = (
    f"record {{start}} is longer than the limit of {MAX_LENGTH:,} bases, or of {MAX_RECORD:,} characters "
    "with its header and blank lines; give amplicons, not genomes"
)


@dataclass(frozen=True)
class Records:
    """A batch of records as the file has them, except that wrapped lines are joined."""

    headers: list[str]
    letters: list[str]
    qualities: list[str] | None = None

    def __len__(self) -> int:
        return len(self.headers)

    def text(self, chosen: Iterable[bool] | None = None) -> str:
        """The records, or the `chosen` ones, as FASTQ if they have qualities and otherwise as FASTA."""
        chosen = repeat(True) if chosen is None else chosen
        if self.qualities is None:
            pairs = compress(zip(self.headers, self.letters, strict=True), chosen)
            return "".join([f">{header}\n{letters}\n" for header, letters in pairs])
        triples = compress(zip(self.headers, self.letters, self.qualities, strict=True), chosen)
        return "".join([f"@{header}\n{letters}\n+\n{quality}\n" for header, letters, quality in triples])


def sequence_format(source: Source) -> str | None:
    """`fasta`, `fastq`, or `None` for anything else. An empty file goes by its name."""
    first = source.first_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    if not first:
        return "fastq" if source.plain_name.suffix.lower() in (".fastq", ".fq") else "fasta"
    return {b">": "fasta", b"@": "fastq"}.get(first)


def read_records(location: Location | Source) -> Iterator[Records]:
    """Batches from FASTA or FASTQ: plain, compressed or in a QIIME 2 archive. No batch is empty."""
    source = qiime2.unwrap(Source.at(location), qiime2.SEQUENCES)
    kind = sequence_format(source)
    if kind is None:
        raise CatchError(f"{source.name}: this is not FASTA or FASTQ, which start with > or @")
    return _within_limits(source, kind)


def _within_limits(source: Source, kind: str) -> Iterator[Records]:
    """Once the start of a file suggests too many records, they are counted before more are held."""
    metered, done, counted = Metered.of(source), 0, False
    for records in filter(None, _fasta(metered) if kind == "fasta" else _fastq(metered)):
        done += len(records)
        metered.add(records.headers)
        if not counted and done > MAX_RECORDS * max(_FORETELLING, _NEARLY * metered.share_read):
            counted = True
            _check_count(source, _count_roughly(Metered.of(source), kind))
        _check_count(source, done)
        yield records


def _check_count(source: Source, records: int) -> None:
    if records > MAX_RECORDS:
        raise CatchError(
            f"{source.name}: holds more than the limit of {MAX_RECORDS:,} records; dereplicate the reads, "
            "as catch-ml prepare does, or split the study by sample"
        )


def _count_roughly(source: Source, kind: str) -> int:
    """Up to the limit, and without parsing. Records in an unusual layout may be missed."""
    mark, count = b"\n>" if kind == "fasta" else b"\n+\n", 0
    with source.open() as stream:
        while count <= MAX_RECORDS and (block := stream.read(BLOCK)):
            count += block.count(mark)
    return count


def _fasta(source: Source) -> Iterator[Records]:
    for block in source.blocks("\n>", MAX_RECORD, _TOO_LONG):
        yield _two_line_records(block) or _wrapped_fasta(block)


def _two_line_records(block: str) -> Records | None:
    """The records of a block, if all have the usual layout."""
    lines = block.split("\n")
    headers, letters = lines[::2], lines[1::2]
    joined = "".join(letters)
    usual = (
        len(headers) == len(letters)
        and all(map(str.startswith, headers, repeat(">")))
        and not any(mark in joined for mark in "> \t")
    )
    return Records([header[1:] for header in headers], letters) if usual else None


def _wrapped_fasta(block: str) -> Records:
    parts = [record.partition("\n") for record in ("\n" + block.lstrip()).split("\n>")[1:]]
    return Records([part[0] for part in parts], ["".join(part[2].split()) for part in parts])


def _fastq(source: Source) -> Iterator[Records]:
    for batch in fastq_batches(source, BLOCK):
        with reading(source.name):
            lines = batch.text.tobytes().decode().replace("\r\n", "\n").split("\n")
        yield Records([header[1:] for header in lines[:-1:4]], lines[1::4], lines[3::4])
