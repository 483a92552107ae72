"""The first reads of a FASTQ file, and what their headers say about where they come from."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from catch_ml.formats.fastq import Batch, fastq_batches
from catch_ml.formats.headers import indexes_of
from catch_ml.formats.mate_marks import Mark, marks_of, stem_of
from catch_ml.formats.sources import Source

_HEAD_BYTES = 1 << 14  # about 30 short reads: a majority is plain, and 10,000 heads fit in memory
_LONGEST_INDEX = 24  # bases: two indexes of 12

# Casava's `name 1:N:0:ACGT`, and ENA's `ERR1.1 name/1`.
_MATE_IN_COMMENT = re.compile(r"\s(?:([1-4]):[YN]:|\S+/([1-4])(?:\s|$))")
_MATE_IN_NAME = re.compile(r"(.+)[/._:]([1-4])")
_ACCESSION = re.compile(r"[SED]RR\d+(?=\.|$)")
_SURELY_NUMBERED = re.compile(rf".+/\d|{_ACCESSION.pattern}\.\d+\.\d")
# Names that no other run gives its reads: the archives', Illumina's, MGI's and Nanopore's.
_UNIQUE_NAME = re.compile(rf"{_ACCESSION.pattern}|(:\d+){{3}}|L\dC\d{{3}}R\d{{3}}|(-[0-9a-f]{{4}}){{3}}-")


@dataclass(frozen=True, eq=False)
class Head:
    """`header` is the first, and `index` the usual one.

    `names` are those that mates share, and `ends` the mates' numbers: 0 where a header has none.
    """

    source: Source
    header: str
    index: str | None
    names: list[str]
    ends: list[int]
    letters: list[str]

    @classmethod
    def of(cls, source: Source) -> Head:
        if not (batch := first_batch(source, _HEAD_BYTES)):
            return cls(source, "", None, [], [], [])
        return cls.of_reads(source, batch.headers(), batch.letters())

    @classmethod
    def of_reads(cls, source: Source, headers: list[str], letters: list[str]) -> Head:
        indexes = Counter(indexes_of(headers))
        index = max(indexes, key=indexes.__getitem__, default=None)
        return cls(source, headers[0], index, *_names_and_ends(headers), letters)

    @cached_property
    def stem(self) -> str:
        return stem_of(self.source)

    @cached_property
    def words(self) -> list[str]:
        return re.split(r"[._ -]", self.stem)

    @cached_property
    def marks(self) -> list[Mark]:
        return marks_of(self.stem)

    @cached_property
    def folder(self) -> Path:
        return Path(self.source.name).absolute().parent

    @property
    def end(self) -> int:
        """The number of the mate that the whole file holds, or 0."""
        return self.ends[0] if len(set(self.ends)) == 1 else 0

    @property
    def has_unique_names(self) -> bool:
        """Otherwise the reads may be merely numbered, as those of any other sample are."""
        return bool(self.names and _UNIQUE_NAME.search(self.names[0]))

    @property
    def second_mates(self) -> list[str]:
        """Their ids, if those of these reads surely end in the number of the first."""
        first = "".join(self.header.split()[:1])
        numbered = self.end == 1 and _SURELY_NUMBERED.fullmatch(first)
        return [f"{name}{first[-2]}2" for name in self.names] if numbered else []

    @property
    def accession(self) -> str | None:
        found = _ACCESSION.match(self.names[0]) if self.names else None
        return found[0] if found else None

    @property
    def is_short(self) -> bool:
        """Whether the reads could be those of an index."""
        return are_short(self.letters)


def are_short(letters: Sequence[str]) -> bool:
    return max(map(len, letters), default=0) <= _LONGEST_INDEX


def first_batch(source: Source, block: int) -> Batch | None:
    with closing(fastq_batches(source, block)) as batches:
        return next(batches, None)


def _names_and_ends(headers: list[str]) -> tuple[list[str], list[int]]:
    names = [(header.split(maxsplit=1) or [""])[0] for header in headers]
    ends = [0] * len(names)
    # A final number is a mate's only if every name has one and the rest tells the reads apart.
    if all(numbered := [_MATE_IN_NAME.fullmatch(name) for name in names]):
        stems = [found[1] for found in numbered if found]
        if len(set(stems)) > 1 or len(stems) == 1 or _SURELY_NUMBERED.fullmatch(names[0]):
            names, ends = stems, [int(name[-1]) for name in names]
    comments = map(_MATE_IN_COMMENT.search, headers)
    return names, [int(said[1] or said[2]) if said else end for said, end in zip(comments, ends, strict=True)]
