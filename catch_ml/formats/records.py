"""The first pass over sequence files: the id, sequence, abundance and sample of every record."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np
import pandas as pd

from catch_ml.core.amplicons import are_counts
from catch_ml.core.arrays import Ints, Longs
from catch_ml.core.errors import CatchError, brief
from catch_ml.core.letters import as_dna
from catch_ml.formats.delimited import number_in
from catch_ml.formats.headers import final_numbers_of, ids_of, samples_of, sizes_of
from catch_ml.formats.heads import Head
from catch_ml.formats.mates import is_interleaved, refuse_unmerged
from catch_ml.formats.sequences import read_records, sequence_format
from catch_ml.formats.sources import Source
from catch_ml.formats.tsv import as_tsv
from catch_ml.runtime.parallel import Progress

NO_SIZE = -1
MERGE_FIRST = "merge the pairs first, as catch-ml prepare does, or give only the forward reads"
MAX_SAMPLES = 500_000  # over ten times the Earth Microbiome Project's
_IDS_AT_ONCE, _BLOCK_LENGTH = 50_000, 500_000  # ids, and characters
_SUFFIXES = (".fasta", ".fa", ".fna", ".fas", ".fsa", ".fastq", ".fq", ".align", ".qza", ".txt")


class Ids:
    """Ids in input order, kept as a few long strings: ten million short ones would take a gigabyte."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._count = 0

    def extend(self, ids: Sequence[str]) -> None:
        # NUL cannot be mistaken for part of an id, as files that hold one are refused.
        for first in range(0, len(ids), _IDS_AT_ONCE):
            # Each batch has a fixed cost for those who write it, so a short one grows.
            earlier = [self._blocks.pop()] if self._blocks and len(self._blocks[-1]) < _BLOCK_LENGTH else []
            self._blocks.append("\0".join([*earlier, *ids[first : first + _IDS_AT_ONCE]]))
        self._count += len(ids)

    def batches(self) -> Iterator[list[str]]:
        return (block.split("\0") for block in self._blocks)

    def tables(self, rows: Callable[[list[str], slice], pd.DataFrame]) -> Iterator[str]:
        """The text of a TSV file with a row for each record. `rows` is given some ids and their places."""
        first = 0
        for ids in self.batches() if self._count else [[]]:
            yield as_tsv(rows(ids, slice(first, first + len(ids))), header=not first)
            first += len(ids)

    def at(self, records: Sequence[int] | Longs) -> list[str]:
        """The ids of some records, in one pass."""
        wanted = np.zeros(len(self), bool)
        wanted[records] = True
        found = np.array(list(compress(self, wanted.tolist())), object)
        return found[np.searchsorted(np.flatnonzero(wanted), records)].tolist()

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.batches())

    def __len__(self) -> int:
        return self._count


@dataclass(frozen=True)
class SequenceFile:
    """`sample` comes from the file's name. `records` is its span among the records of all files."""

    source: Source
    format: str
    sample: str
    records: slice


class Scan:
    """The records of some files. Equal sequences share one string, and qualities are not kept."""

    def __init__(self, sources: list[Source], underscore_sizes: bool, progress: Progress) -> None:
        self.files: list[SequenceFile] = []
        self.ids = Ids()
        self.sequences: list[str] = []
        self.notices: list[str] = []
        self._sample_numbers: dict[str, int] = {}
        known: dict[str, str] = {}
        sizes, samples = [np.zeros(0, np.int64)], [np.zeros(0, np.int32)]
        for source, sample in zip(sources, sample_names(sources), strict=True):
            progress("Reading", len(self.files), len(sources))
            first = len(self.ids)
            for records in read_records(source):
                ids = ids_of(records.headers)
                if "" in ids or "\0" in "".join(ids):
                    number = (
                        len(self.ids) - first + [not name or "\0" in name for name in ids].index(True) + 1
                    )
                    raise CatchError(f"{source.name}: record {number} has no usable id; name every record")
                self.ids.extend(ids)
                dna = as_dna(records.letters, ids, source.name)
                self.sequences += map(known.setdefault, dna, dna, strict=True)
                sizes.append(_sizes(records.headers, underscore_sizes, source))
                samples.append(self._numbered(samples_of(records.headers), sample))
                if len(self._sample_numbers) > MAX_SAMPLES:
                    raise CatchError(
                        f"{source.name}: names more than the limit of {MAX_SAMPLES:,} samples; "
                        "in a header, ;sample= must name the sample, not the read"
                    )
            if first == len(self.ids):
                self._numbered([sample], sample)
            kind = sequence_format(source) or "fasta"
            self.files.append(SequenceFile(source, kind, sample, slice(first, len(self.ids))))
        self.sizes: Longs = np.concatenate(sizes)
        self.sample_of_record: Ints = np.concatenate(samples)
        if (self.sizes == NO_SIZE).all():
            self._refuse_unmerged_pairs()

    @property
    def samples(self) -> list[str]:
        return list(self._sample_numbers)

    def file_name(self, record: int) -> str:
        return next(file.source.name for file in self.files if record < file.records.stop)

    def find_qiime1_samples(self) -> None:
        """QIIME 1 names raw reads `sample_serial`, with one running number for the whole file.

        Sequencers' ids can end in a number too, but theirs repeat, and what precedes them hardly does.
        """
        numbers: dict[str, int] = {}
        samples, serials = [], []
        for ids in self.ids.batches():
            names, digits = zip(*final_numbers_of(ids), strict=True)
            samples.append(np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32))
            # Real samples have ten reads and more.
            if "" in numbers or len(numbers) > min(len(self.ids) / 10, 20_000):
                return
            serials.append(np.array(digits, np.int64))
        if len(numbers) > 1 and np.diff(np.sort(np.concatenate(serials))).all():
            self._sample_numbers, self.sample_of_record = numbers, np.concatenate(samples)
            self.notices.append(
                f"Read {len(numbers):,} samples from ids of the form sample_serial (QIIME 1)."
            )

    def _numbered(self, samples: list[str], default: str) -> Ints:
        codes, names = pd.factorize(np.array(samples, object))
        numbers = self._sample_numbers
        return np.array([numbers.setdefault(name or default, len(numbers)) for name in names], np.int32)[
            codes
        ]

    def _refuse_unmerged_pairs(self) -> None:
        """Judged one by one, the mates of a pair would fall out of step."""
        heads = [Head.of(file.source) for file in self.files if file.format == "fastq"]
        refuse_unmerged(heads, MERGE_FIRST)
        for head in heads:
            if is_interleaved(head):
                raise CatchError(f"{head.source.name}: holds both ends of its reads in turns; {MERGE_FIRST}")
        # Mates that have one id are refused later, as that is used twice.
        owners = {mate: head for head in heads for mate in head.second_mates}
        if owners and (mate := next(filter(owners.__contains__, self.ids), None)):
            raise CatchError(
                f"{owners[mate].source.name}: the input has both ends of its reads; {MERGE_FIRST}"
            )


def sample_names(sources: Sequence[Source]) -> list[str]:
    """Each file's name without suffixes. Where names repeat, they start with the name of the folder."""
    plain_names = [source.plain_name for source in sources]
    stems = [name.stem if name.suffix.lower() in _SUFFIXES else name.name for name in plain_names]
    folders = [Path(source.name).absolute().parent.name for source in sources]
    for names in (stems, [f"{folder}_{stem}" for folder, stem in zip(folders, stems, strict=True)]):
        # Outputs are named after samples, and some file systems ignore case.
        repeated = pd.Index([name.casefold() for name in names]).duplicated()
        if not repeated.any():
            return names
    twice = int(repeated.argmax())
    raise CatchError(
        f"{sources[twice].name}: another input also has the sample name {stems[twice]}; "
        "give each sample once, or rename the file"
    )


def _sizes(headers: list[str], underscore_sizes: bool, source: Source) -> Longs:
    texts = [digits for _, digits in final_numbers_of(headers)] if underscore_sizes else sizes_of(headers)
    codes, distinct = pd.factorize(np.array(texts, object))
    values = np.array([number_in(text) if text else NO_SIZE for text in distinct], np.float64)
    if not (sound := (are_counts(values) | (distinct == ""))[codes]).all():
        record = int(np.argmin(sound))
        raise CatchError(
            f"{source.name}: record {brief(ids_of(headers)[record])} has the abundance "
            f"'{brief(texts[record])}'; write a whole number of reads"
        )
    return values.astype(np.int64)[codes]
