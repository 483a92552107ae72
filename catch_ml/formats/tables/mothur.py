"""mothur's own ways to give counts. Its full count table is an ordinary text table."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import compress, islice
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from catch_ml.core.arrays import Flags
from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.lines import Lines
from catch_ml.formats.output import create, write_text
from catch_ml.formats.sources import Source
from catch_ml.formats.table_limits import MAX_COLUMNS, NAMED_READS
from catch_ml.formats.tables.base import Table, cells_of_row, sparse_cells


class CompressedCountTable(Table):
    """Two comments and a header, then rows of id, total and `sample,reads` pairs, numbered from 1."""

    def __init__(self, source: Source) -> None:
        lines = iter(Lines(source))
        self.top = [line for _, line in islice(lines, 3)]
        samples = self.top[-1].strip().split("\t", MAX_COLUMNS)[2:]
        if len(samples) + 2 > MAX_COLUMNS:
            raise CatchError(f"{source.name}: has more columns than the limit of {MAX_COLUMNS:,}; split it")
        if len(self.top) < 3 or not samples:
            raise CatchError(f"{source.name}: the header that names the samples is missing; export it again")
        ids: list[str] = []
        rows, columns, values = array("i"), array("i"), array("d")
        for number, line in lines:
            try:
                name, total, *pairs = line.split(maxsplit=len(samples) + 2)
                cells = {int(column): int(reads) for column, reads in (pair.split(",", 2) for pair in pairs)}
                sound = sum(cells.values()) == int(total) and all(0 < key <= len(samples) for key in cells)
            except ValueError:
                sound = False
            if not sound:
                raise CatchError(
                    f"{source.name}: line {number} is not an id, a total and sample,reads pairs that add up "
                    "to it; the file is damaged or truncated, so export it again"
                )
            rows.extend([len(ids)] * len(cells))
            columns.extend(cells)
            values.extend(cells.values())
            ids.append(name)
        shape = len(ids), len(samples)
        super().__init__(source, ids, samples, sparse_cells(values, rows, np.asarray(columns) - 1, shape))

    @property
    def file_names(self) -> list[str]:
        return ["table.count_table"]

    def _write(self, paths: list[Path], keep: Flags, counts: csr_array) -> None:
        with create(paths[0]) as stream:
            stream.writelines(f"{line}\n" for line in self.top)
            for row in np.flatnonzero(keep).tolist():
                cells = cells_of_row(counts, row)
                pairs = (f"{sample + 1},{reads}" for sample, reads in cells.items())
                stream.write("\t".join([self.ids[row], str(sum(cells.values())), *pairs]) + "\n")


class NamesAndGroups(Table):
    """A names file lists the reads of each sequence, and a groups file gives the sample of each read.

    Without names each sequence is one read; without groups there is the one `sample`.
    """

    def __init__(self, names: Source | None, groups: Source | None, sample: str) -> None:
        self.names, self.groups = (Lines(source) if source else None for source in (names, groups))
        # The read that names a sequence could be among those removed.
        self.whole_rows_only = bool(names and groups)
        source = names or groups
        assert source is not None
        numbers = {} if groups else {sample: 0}
        self.sample_of_read: dict[str, int] = {}
        for read, group in _pairs(self.groups):
            if read in self.sample_of_read:
                raise CatchError(f"{groups and groups.name}: lists the read {brief(read)} twice; keep one")
            self.sample_of_read[read] = numbers.setdefault(group, len(numbers))
        ids: list[str] = []
        rows, columns = array("i"), array("i")
        for name, reads in self._members():
            rows.extend([len(ids)] * len(reads))
            columns.extend(self._samples_of(reads))
            ids.append(name)
        if groups and len(rows) != len(self.sample_of_read):
            raise CatchError(
                f"{groups.name}: has {len(self.sample_of_read):,} reads, but {source.name} has "
                f"{len(rows):,}; give files from the same step"
            )
        cells = sparse_cells(np.ones(len(rows)), rows, columns, (len(ids), len(numbers)))
        super().__init__(source, ids, list(numbers), cells)

    @property
    def file_names(self) -> list[str]:
        return ["table.names"] * bool(self.names) + ["table.groups"] * bool(self.groups)

    def _names_in_cells(self) -> dict[str, Iterable[str]]:
        # Without groups, the one sample has the name of a file, and is not written.
        reads = self.sample_of_read if self.groups else (reads for _, reads in _pairs(self.names))
        return {"id": self.ids, "read": reads, "sample name": self.samples if self.groups else []}

    def _write(self, paths: list[Path], keep: Flags, counts: csr_array) -> None:
        removed = {read for _, reads in compress(self._members(), ~keep) for read in reads}
        if self.names:
            write_text(
                paths[0],
                (f"{name}\t{reads}\n" for name, reads in compress(_pairs(self.names), keep)),
            )
        if self.groups:
            with create(paths[-1]) as stream:
                pairs = _pairs(self.groups)
                stream.writelines(f"{read}\t{group}\n" for read, group in pairs if read not in removed)

    def _members(self) -> Iterator[tuple[str, list[str]]]:
        if not self.names:
            yield from ((read, [read]) for read in self.sample_of_read)
            return
        listed = 0
        for name, reads in _pairs(self.names):
            NAMED_READS.check(self.names.source, listed := listed + reads.count(",") + 1)
            yield name, reads.strip(",").split(",")

    def _samples_of(self, reads: list[str]) -> list[int]:
        try:
            return [self.sample_of_read[read] for read in reads] if self.groups else [0] * len(reads)
        except KeyError as error:
            raise CatchError(
                f"{self.groups and self.groups.source.name}: has no sample for the read "
                f"{brief(error.args[0])}; give files from the same step"
            ) from error


def _pairs(lines: Lines | None) -> Iterator[tuple[str, str]]:
    if lines:
        for number, line in lines:
            if len(fields := line.split(maxsplit=1)) != 2:
                raise CatchError(
                    f"{lines.source.name}: line {number} needs two columns, as mothur writes them"
                )
            yield fields[0], fields[1].rstrip()
