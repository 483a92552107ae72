"""A study: the records of the user's files, joined to their counts and merged into amplicons."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Ints, Longs
from catch_ml.core.errors import CatchError, brief
from catch_ml.core.letters import as_dna
from catch_ml.core.qualities import Qualities
from catch_ml.formats import qiime2
from catch_ml.formats.headers import match_key, otus_of
from catch_ml.formats.records import NO_SIZE, Ids, Scan, SequenceFile
from catch_ml.formats.sequences import Records, read_records, sequence_format
from catch_ml.formats.sources import Source
from catch_ml.formats.tables import Known, TextTable, open_table, read_table
from catch_ml.formats.tables.base import Table
from catch_ml.formats.tables.layout import is_shared_file
from catch_ml.formats.tables.memory import AmpliconTable
from catch_ml.formats.tables.mothur import NamesAndGroups
from catch_ml.formats.workbooks import is_workbook
from catch_ml.runtime.parallel import Progress

if TYPE_CHECKING:
    from Bio.SeqRecord import SeqRecord


class Result:
    """What a library call returns. Any other call takes it, as it takes the folder that it writes."""

    def as_study(self) -> Study:
        raise CatchError(f"a {type(self).__name__} is no set of sequences; give reads, or one table of them")

    def to_records(self) -> "list[SeqRecord]":  # noqa: UP037
        """The sequences that are left, for Biopython. Each id ends in `;size=N`."""
        from Bio.Seq import Seq
        from Bio.SeqRecord import SeqRecord

        amplicons = (study := self.as_study()).amplicons
        records = zip(study.unique_ids, amplicons.sizes.tolist(), amplicons.sequences, strict=True)
        return [SeqRecord(Seq(dna), f"{name};size={size}", description="") for name, size, dna in records]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}>"


@dataclass(frozen=True)
class Study:
    """A record is an entry of a sequence file or, where there is none, a feature of the table.

    `ids` and the rows of `counts` go by record, in input order; `amplicons.unique_of_record` links them to
    the unique sequences. `sample_of_record` is set where there are several samples and no table.
    """

    amplicons: Amplicons
    ids: Ids
    counts: csr_array
    sources: list[Source]
    files: list[SequenceFile] = field(default_factory=list)
    table: Table | None = None
    record_of_feature: Longs | None = None
    sample_of_record: Ints | None = None
    ids_clash: bool = False  # an id stands for different sequences in different samples
    qualities: Qualities | None = None  # of prepared reads, which have no files to read them from
    noisy: bool | None = None  # what the raw reads showed, more plainly than these may
    forward_words: list[str] = field(default_factory=list)  # of the strand that their primers showed
    screened: bool = False  # this is what `predict` kept
    origin: Study | None = None  # the records that a filter was given, with the counts that it left
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The input, for messages."""
        others = f" and {len(self.files) - 1} more" if len(self.files) > 1 else ""
        return self.sources[0].name + others

    @property
    def paths(self) -> list[Path]:
        """The files that were read, which outputs must not replace."""
        return [source.path for source in self.sources if source.path]

    @cached_property
    def sizes(self) -> Longs:
        """Reads of each record."""
        return np.asarray(self.counts.sum(axis=1), np.int64)

    @cached_property
    def representatives(self) -> Longs:
        """For each unique sequence, its largest record; among equals, the one with the first id."""
        uniques = self.amplicons.unique_of_record
        if len(uniques) == len(self.amplicons):
            return np.argsort(uniques)
        largest = np.zeros(len(self.amplicons), np.int64)
        np.maximum.at(largest, uniques, self.sizes)
        eligible = np.where(self.sizes == largest[uniques], uniques, -1)
        records = np.zeros(len(self.amplicons), np.int64)
        first_ids: list[str | None] = [None] * len(self.amplicons)
        for record, (unique, name) in enumerate(zip(eligible.data, self.ids, strict=True)):
            if unique >= 0 and ((first := first_ids[unique]) is None or name < first):
                first_ids[unique], records[unique] = name, record
        return records

    @cached_property
    def unique_ids(self) -> list[str]:
        """A name for each unique sequence: the id of its representative, with the sample if ids clash."""
        ids = self.ids.at(self.representatives)
        if self.ids_clash and self.sample_of_record is not None:
            samples = self.sample_of_record[self.representatives].tolist()
            return [
                f"{name};sample={self.amplicons.samples[s]}" for name, s in zip(ids, samples, strict=True)
            ]
        return ids

    def filtered(self, rows: Longs, kept: Amplicons, counts: csr_array) -> Study:
        """What a filter `kept` of some `rows` of the amplicons. `counts` are those left, by record."""
        ids = [self.unique_ids[row] for row in rows[np.argsort(kept.unique_of_record)].tolist()]
        left = replace(study_of(kept, ids), noisy=self.noisy, forward_words=self.forward_words)
        return replace(left, sources=self.sources, origin=replace(self, counts=counts))

    def records(self, file: SequenceFile | None = None) -> Iterator[Records]:
        """Read the records again, as they are written: those of one file, or all."""
        for each in [file] if file else self.files:
            yield from read_records(each.source)
        if not self.files and self.table and self.table.letters:
            yield Records([name.replace("\n", " ") for name in self.table.ids], self.table.letters)


def study_of(amplicons: Amplicons, ids: list[str] | None = None, qualities: Qualities | None = None) -> Study:
    """Amplicons that came from no file, with a record for each."""
    amplicons = replace(amplicons, unique_of_record=np.arange(len(amplicons)))
    return replace(_of_table(AmpliconTable(amplicons, ids), amplicons), qualities=qualities)


def as_counted(amplicons: Amplicons) -> Amplicons:
    """With `has_abundances` as the counts themselves show."""
    return replace(amplicons, has_abundances=amplicons.has_repeats())


def join_sources(
    sources: list[Source], beside: dict[str, Source], underscore_sizes: bool, progress: Progress
) -> Study:
    """Sequence files and what stands `beside` them: a `table`, or mothur's `names` and `groups`."""
    sources = [each if is_workbook(each) else qiime2.unwrap(each, qiime2.SEQUENCES) for each in sources]
    counts, members, samples = map(beside.get, ("table", "names", "groups"))
    if counts and not members and counts.plain_name.suffix.lower() == ".names":
        counts, members = None, counts
    if counts and (members or samples):
        raise CatchError("give either --table or mothur's --names and --groups, not both")
    everything = sources + [source for source in (counts, members, samples) if source]
    if other := next(filter(_may_be_table, sources), None):
        if len(everything) > 1:
            raise CatchError(
                f"{other.name}: this is not FASTA or FASTQ; give the sequences as the input, "
                "and a table of counts with --table"
            )
        return _table_alone(other)
    scan = Scan(sources, underscore_sizes, progress)
    if not beside:
        return _sequences_alone(scan, sources)
    ids = list(scan.ids)
    if not counts:
        return _with_table(scan, ids, NamesAndGroups(members, samples, scan.files[0].sample), everything)
    if not isinstance(table := open_table(counts), Table):
        if is_shared_file(table) and not set(ids) <= set(table.names):
            ids = labels if all(labels := _otu_labels(sources)) else ids
        sizes = None if (scan.sizes == NO_SIZE).any() else scan.sizes
        keys = [name if name.isascii() else match_key(name) for name in ids]  # they are cut already
        table = TextTable(table, Known(keys, scan.sequences, sizes))
    return _with_table(scan, ids, table, everything)


def _may_be_table(source: Source) -> bool:
    named_as_sequences = source.plain_name.suffix.lower() in (".fasta", ".fa", ".fna", ".fastq", ".fq")
    return sequence_format(source) is None and not named_as_sequences


def _table_alone(source: Source) -> Study:
    table = read_table(source)
    if not table.letters:
        raise CatchError(
            f"{source.name}: this is neither FASTA, FASTQ nor a table that holds sequences; "
            "give the sequences as the input, and a table of counts with --table"
        )
    sequences = as_dna(table.letters, table.ids, source.name)
    return _of_table(table, as_counted(Amplicons.merged(sequences, table.counts, table.samples)))


def _of_table(table: Table, amplicons: Amplicons) -> Study:
    ids = Ids()
    ids.extend(table.ids)
    features = np.arange(len(ids))
    return Study(amplicons, ids, table.counts, [table.source], [], table, features, notices=[*table.notices])


def _otu_labels(sources: list[Source]) -> list[str]:
    """A shared file knows mothur's representative sequences by their OTUs, not by their ids."""
    return [otu for source in sources for records in read_records(source) for otu in otus_of(records.headers)]


def _with_table(scan: Scan, ids: list[str], table: Table, sources: list[Source]) -> Study:
    records = _record_of_feature(scan, ids, table)
    counts = table.counts[np.argsort(records)]
    amplicons = as_counted(Amplicons.merged(scan.sequences, counts, table.samples))
    study = Study(amplicons, scan.ids, counts, sources, scan.files, table, records, notices=[*table.notices])
    if differing := np.count_nonzero((scan.sizes != NO_SIZE) & (scan.sizes != study.sizes)):
        study.warnings.append(
            f"{differing:,} sizes in the headers of {study.name} differ from the totals in "
            f"{table.source.name}; the table was used."
        )
    return study


def _record_of_feature(scan: Scan, ids: list[str], table: Table) -> Longs:
    """Pair features with records by id or, failing that, by sequence. Nothing may be left over."""
    keys, wanted = pd.Index(ids, dtype=object), pd.Index(table.ids, dtype=object)
    if not wanted.isin(keys).all():
        keys, wanted = keys.map(match_key), wanted.map(match_key)
    if table.letters and not wanted.isin(keys).any():
        keys = pd.Index(scan.sequences, dtype=object)
        wanted = pd.Index(as_dna(table.letters, table.ids, table.source.name), dtype=object)
    for index, labels, file in (
        (keys, ids, scan.file_name),
        (wanted, table.ids, lambda _: table.source.name),
    ):
        if index.has_duplicates:
            twice = int(index.duplicated().argmax())
            raise CatchError(
                f"{file(twice)}: {brief(labels[twice])} appears twice, so sequences and counts cannot be "
                "paired; give each an id of its own, without blanks or semicolons"
            )
    records = keys.get_indexer(wanted)
    strays = [
        f"{len(left):,} only in the {where} (first: {brief(labels[left[0]])})"
        for where, labels, left in (
            ("table", table.ids, np.flatnonzero(records < 0)),
            ("sequences", ids, np.flatnonzero(~keys.isin(wanted))),
        )
        if len(left)
    ]
    if strays:
        raise CatchError(
            f"{table.source.name} and {scan.files[0].source.name} have different ids: "
            f"{' and '.join(strays)}; give files from the same step"
        )
    return records.astype(np.int64)


def _sequences_alone(scan: Scan, sources: list[Source]) -> Study:
    unsized = scan.sizes == NO_SIZE
    if not unsized.all() and unsized.any():
        first = int(unsized.argmax())
        raise CatchError(
            f"{scan.file_name(first)}: {unsized.sum():,} of {len(unsized):,} records have no abundance, the "
            f"first being {brief(scan.ids.at([first])[0])}; give every record a ;size=N, or use --table"
        )
    if unsized.any() and len(scan.samples) == 1 and len(set(scan.sequences)) < len(unsized):
        scan.find_qiime1_samples()
    cells = (
        np.where(unsized, 1, scan.sizes),
        scan.sample_of_record,
        np.arange(len(unsized) + 1, dtype=np.int32),
    )
    counts = csr_array(cells, shape=(len(unsized), len(scan.samples)))
    amplicons = as_counted(Amplicons.merged(scan.sequences, counts, scan.samples))
    return Study(
        amplicons,
        scan.ids,
        counts,
        sources,
        scan.files,
        sample_of_record=scan.sample_of_record if len(scan.samples) > 1 else None,
        ids_clash=_ids_clash(scan, amplicons.unique_of_record),
        notices=scan.notices,
    )


def _ids_clash(scan: Scan, uniques: Longs) -> bool:
    """Whether an id has different sequences in different samples. Within one sample that is refused."""
    hashes = np.fromiter(map(hash, scan.ids), np.int64, len(scan.ids))
    ordered = np.sort(hashes)
    records = np.flatnonzero(np.isin(hashes, ordered[1:][np.diff(ordered) == 0]))
    if not len(records):
        return False
    uses = pd.DataFrame(
        {"id": hashes[records], "sample": scan.sample_of_record[records], "unique": uniques[records]}, records
    ).drop_duplicates()
    suspects = uses[uses.duplicated(["id", "sample"], keep=False)]
    suspects = suspects.assign(id=scan.ids.at(suspects.index.to_numpy()))
    if (twice := suspects.duplicated(["id", "sample"])).any():
        record = twice.idxmax()
        raise CatchError(
            f"{scan.file_name(record)}: the id {brief(suspects['id'][record])} is used twice for different "
            "sequences; give each an id of its own (an id ends at the first blank or semicolon) or, "
            "if they are mates, merge them first"
        )
    return bool(uses.drop_duplicates(["id", "unique"])["id"].duplicated().any())
