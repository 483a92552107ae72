"""Count tables as delimited text or workbooks, with the features in rows or in columns.

This covers OTU tables, DADA2's tables, BIOM's text export, and mothur's full count table and shared file.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.errors import brief
from catch_ml.formats.delimited import Row, Sheet
from catch_ml.formats.folders import TABLE, own_samples
from catch_ml.formats.headers import match_key
from catch_ml.formats.output import create
from catch_ml.formats.tables.annotations import Candidates, Facts, describes_samples
from catch_ml.formats.tables.base import Table, cells_of_row, is_sequence
from catch_ml.formats.tables.grid import Grid
from catch_ml.formats.tables.layout import (
    SAMPLE,
    Arrangement,
    Known,
    find_layout,
    has_our_ids,
    is_shared_file,
    may_be_ours,
)
from catch_ml.formats.tsv import as_text, is_formula

_MOTHUR_HEADER = ["Representative_Sequence", "total"]
_NUMBER_OF_FEATURES = 2  # the column in which mothur's shared file states it


class TextTable(Table):
    """`feature_places` and `sample_places` give the number of the row or column in which each one lies.

    `total_places` are those of totals, and `other_columns` and `other_rows` hold neither counts nor ids.
    """

    def __init__(self, sheet: Sheet, known: Known) -> None:
        self.sheet, self.source, names = sheet, sheet.source, sheet.names
        self.layout = layout = find_layout(sheet, known)
        grid = Grid(sheet, layout)
        row_names = grid.texts[layout.id_column]
        if layout.transposed:
            self.feature_places = columns = _feature_columns(sheet, grid, layout)
            places, labels = list(range(len(row_names))), row_names
            ids, numbers = [names[column] for column in columns], grid.numbers[:, columns].T.tocsc()
            strays = np.array([grid.strays_in_row[row] for row in places], np.int64)
            blocks = np.zeros(len(places), np.int64)
            self.letters = ids if _has_sequences_in_header(sheet, layout) else None
        else:
            self.feature_places, places = list(range(len(row_names))), grid.count_columns()
            labels, strays = [names[column] for column in places], grid.strays[places]
            ids, numbers = row_names, grid.numbers[:, places]
            blocks = np.searchsorted(grid.word_columns(), places)
            self.letters = None if layout.sequence_column is None else grid.texts[layout.sequence_column]

        candidates = Candidates(self.source.name, labels, numbers, strays, blocks)
        own = Counter(map(str.strip, own_samples(self.source.path) or []))
        bare = [label if label in own else label.removeprefix(SAMPLE).strip() for label in labels]
        is_sample = self._choose_samples(candidates, bare, own, ids, known)
        self.sample_places = list(compress(places, is_sample))
        self.total_places = [places[total] for total in candidates.totals(is_sample)]
        columns = self.feature_places if layout.transposed else self.sample_places
        self.other_rows = set(compress(places, ~is_sample)) if layout.transposed else set()
        self.other_columns = sorted(set(range(len(names))) - {*columns, *grid.texts})
        grid.check(columns, self.other_rows)

        samples = list(compress(bare, is_sample))
        if samples == ["total"] != list(own) and not has_our_ids(sheet):  # mothur's table without groups
            samples = [self.source.plain_name.stem]
        unused = [names[column] for column in self.other_columns]
        unused += (row_names[row] for row in sorted(self.other_rows))
        self.notices = sheet.lines.spelling_notices(chain(samples, ids))
        if listed := ", ".join(brief(name, 20) for name in unused if name):
            self.notices.append(
                f"{self.source.name}: kept, but not counted as samples: {brief(listed, 200)}."
            )
        counts: csc_array = numbers if is_sample.all() else numbers[:, is_sample]
        super().__init__(self.source, ids, samples, counts.tocoo())

    def _choose_samples(
        self, candidates: Candidates, labels: list[str], own: Counter[str], ids: list[str], known: Known
    ) -> Flags:
        """All guessing is for tables whose samples neither their format nor our own summary names."""
        sheet = self.sheet
        if is_shared_file(sheet):
            return np.ones(len(labels), bool)
        has_total = not self.layout.transposed and sheet.names[:2] == _MOTHUR_HEADER and len(labels) > 1
        chosen = np.arange(len(labels)) >= has_total
        if own and own == Counter(label for label in labels[has_total:] if label in own):
            return chosen & np.array([label in own for label in labels])
        return candidates.choose(chosen, known.samples, lambda: self._facts(ids, known), may_be_ours(sheet))

    def _facts(self, ids: list[str], known: Known) -> Facts:
        records: Longs | None = None
        for keys, wanted in ((known.ids, map(match_key, ids)), (known.sequences, self.letters or ())):
            if records is None and len(keys) == len(ids) and (index := pd.Index(keys, object)).is_unique:
                found = index.get_indexer(list(wanted))
                records = found if len(found) and found.min() >= 0 else None
        if records is not None and known.sequences:
            lengths = np.fromiter(map(len, known.sequences), np.int64)[records]
            return Facts(lengths, None if known.sizes is None else known.sizes[records])
        gapless = (len(each) - each.count("-") - each.count(".") for each in self.letters or ())
        return Facts(np.fromiter(gapless, np.int64) if self.letters else None, None)

    @property
    def file_names(self) -> list[str]:
        if self.sheet.lines.is_workbook:
            return [TABLE]
        suffix = self.source.plain_name.suffix.lower()
        if suffix not in (".tsv", ".csv", ".txt", ".tab", ".count_table", ".shared"):
            suffix = ".tsv" if self.sheet.separator == "\t" else ".csv"
        return [f"table{suffix}"]

    def _write(self, paths: list[Path], keep: Flags, counts: csr_array) -> None:
        sheet, edits = self.sheet, self._edits(keep, counts)
        header = [""] * sheet.short_header + sheet.written_cells(sheet.header)
        in_header = set(self.feature_places if self.layout.transposed else self.sample_places)
        _keep_as_text(header, set(range(len(header))) - in_header)
        write = self._without_columns if self.layout.transposed else self._without_rows
        with create(paths[0]) as stream:
            for title in map(sheet.written_cells, sheet.preamble):
                _keep_as_text(title, range(len(title)))
                stream.write(sheet.separator.join(title) + "\n")
            stream.writelines(f"{line}\n" for line in write(header, keep, edits))

    def _edits(self, keep: Flags, counts: csr_array) -> dict[int, dict[int, int]]:
        """New counts by row and column, for the features that stay but lose reads."""
        edits: dict[int, dict[int, int]] = {}
        changed = np.diff((self.counts != counts).indptr) > 0
        for feature in np.flatnonzero(keep & changed).tolist():
            before, after = cells_of_row(self.counts, feature), cells_of_row(counts, feature)
            cells = {self.sample_places[sample]: after.get(sample, 0) for sample in before}
            cells |= dict.fromkeys(self.total_places, sum(after.values()))
            for place, reads in cells.items():
                row, column = (self.feature_places[feature], place)[:: -1 if self.layout.transposed else 1]
                edits.setdefault(row, {})[column] = reads
        return edits

    def _without_rows(
        self, header: list[str], keep: Flags, edits: dict[int, dict[int, int]]
    ) -> Iterator[str]:
        sheet, (id_column, sequence_column, *_) = self.sheet, self.layout
        yield sheet.separator.join(header[sheet.short_header :])
        for number, row in compress(enumerate(sheet.rows()), keep.tolist()):
            texts = self.other_columns
            if sequence_column not in (None, id_column) and not is_sequence(row.cells[sequence_column]):
                texts = [*texts, sequence_column]
            if number in edits or any(is_formula(row.cells[column]) for column in texts):
                yield sheet.separator.join(self._edited(row, edits.get(number, {}), texts))
            else:
                yield row.text

    def _without_columns(
        self, header: list[str], keep: Flags, edits: dict[int, dict[int, int]]
    ) -> Iterator[str]:
        sheet = self.sheet
        stays = [True] * len(sheet.names)
        for column in compress(self.feature_places, ~keep):
            stays[column] = False
        recount = {_NUMBER_OF_FEATURES: int(keep.sum())} if is_shared_file(sheet) else {}
        yield sheet.separator.join(list(compress(header, stays))[sheet.short_header :])
        for number, row in enumerate(sheet.rows()):
            texts = range(len(stays)) if number in self.other_rows else self.other_columns
            cells = self._edited(row, recount | edits.get(number, {}), texts)
            yield sheet.separator.join(compress(cells, stays))

    def _edited(self, row: Row, edits: dict[int, int], texts: Iterable[int]) -> list[str]:
        cells = self.sheet.written_cells(row)
        for column, reads in edits.items():
            cells[column] = f"{reads}.0" if cells[column].endswith(".0") else str(reads)
        _keep_as_text(cells, texts)
        return cells


def _keep_as_text(written_cells: list[str], columns: Iterable[int]) -> None:
    """The apostrophe goes inside a cell's quotes."""
    for column in columns:
        if column < len(written_cells):
            cell = written_cells[column]
            start, end = len(cell) - len(cell.lstrip(' "')), len(cell.rstrip(' "'))
            written_cells[column] = cell[:start] + as_text(cell[start:end]) + cell[max(start, end) :]


def _has_sequences_in_header(sheet: Sheet, layout: Arrangement) -> bool:
    return any(is_sequence(sheet.names[column]) for column in layout.feature_columns[:1])


def _feature_columns(sheet: Sheet, grid: Grid, layout: Arrangement) -> list[int]:
    """Unknown columns of numbers are features too, so that a mismatch with the sequences shows."""
    if is_shared_file(sheet):
        return layout.feature_columns
    by_sequence = _has_sequences_in_header(sheet, layout)

    def may_be_feature(name: str) -> bool:
        # Words such as mass are IUPAC too. A long name is a sequence, even with a wrong letter.
        return (
            bool(re.fullmatch(r"[ACGTUN.-]*|\S{40,}", name)) if by_sequence else not describes_samples(name)
        )

    others = set(grid.count_columns()) - set(layout.feature_columns)
    return sorted([*layout.feature_columns, *(each for each in others if may_be_feature(sheet.names[each]))])
