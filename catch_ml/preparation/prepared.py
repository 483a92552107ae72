"""The result of read preparation, and its folder."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs
from catch_ml.core.qualities import PHRED_OFFSET, Qualities
from catch_ml.formats.features import write_uniques
from catch_ml.formats.folders import (
    AMPLICON_PREFIX,
    FORWARD_WORDS,
    READS,
    UNIQUES,
    amplicon_folders,
    check_together,
    sample_file,
)
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import create, output_folder, write_json, write_text
from catch_ml.formats.sequences import Records
from catch_ml.formats.sources import Location
from catch_ml.formats.study import Result, Study, study_of
from catch_ml.formats.tsv import as_tsv
from catch_ml.preparation.overlaps import overlapping_amplicons
from catch_ml.runtime.parallel import chunks
from catch_ml.tidying.dereplication import of_cells, of_part


def prepared_files(samples: list[str], folder: Path | None = None) -> list[str]:
    """The amplicons are not known before the work, so any subfolder that `folder` has for one counts."""
    names = [UNIQUES, READS, SUMMARY, *map(sample_file, samples)]
    subfolders = sorted(folder.glob(f"{AMPLICON_PREFIX}*/")) if folder else []
    return names + [f"{subfolder.name}/{name}" for subfolder in subfolders for name in names]


@dataclass(frozen=True, repr=False)
class Prepared(Result):
    """Unique sequences with their counts and mean qualities, and what became of the other reads.

    `kept` has the reads of each sample that are left after each step, and `dropped` those lost to each
    cause. A pair counts as one read. `parameters` holds the settings as they were used. `amplicon_of` names
    the amplicon of each sequence, by its primers. `noisy` long reads stay on the strands that were read,
    and `forward_words` mark that of each amplicon's forward primer.
    """

    amplicons: Amplicons
    qualities: Qualities
    kept: pd.DataFrame
    dropped: pd.DataFrame
    parameters: dict[str, Any]
    inputs: list[Path]
    notices: list[str]
    warnings: list[str]
    amplicon_of: list[str]
    noisy: bool = False
    forward_words: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.subfolder_notice and self.subfolder_notice not in self.notices:
            object.__setattr__(self, "notices", [*self.notices, self.subfolder_notice])

    @property
    def by_amplicon(self) -> dict[str, Prepared]:
        """Each amplicon as an input of its own for `predict` and `infer`, from the one with most reads."""
        if len(self._rows) == 1:
            return dict.fromkeys(self._rows, self)
        return {name: self._only(name) for name in self._rows}

    @property
    def sequences_by_amplicon(self) -> dict[str, Amplicons]:
        """Those of `by_amplicon`, without a copy of the qualities."""
        if len(self._rows) == 1:
            return dict.fromkeys(self._rows, self.amplicons)
        return {name: self.amplicons.take(rows) for name, rows in self._rows.items()}

    @property
    def subfolder_notice(self) -> str:
        """What to know of the written folder, if there are several amplicons."""
        places = ", ".join(f"{folder} ({name})" for name, folder in self._subfolders.items())
        return places and f"Each amplicon has a subfolder; give them to predict and infer in turn: {places}."

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "sequences": len(self.amplicons),
            "steps": self.kept.sum().to_dict(),
            "dropped": self.dropped.sum().to_dict(),
            "samples": self.kept.to_dict("index"),
            "amplicons": {name: self._summary_of(name) for name in self._rows},
            **({"overlapping": self._overlapping} if self._subfolders else {}),
            "parameters": self.parameters | ({FORWARD_WORDS: self._words} if self._words else {}),
            "notices": self.notices,
            "warnings": self.warnings,
            "inputs": list(map(str, self.inputs)),
            "versions": {"catch-ml": __version__},
        }

    def write(self, folder: Location) -> None:
        """Write uniques.fasta, a dereplicated FASTQ file for each sample, reads.tsv and summary.json.

        If there are several amplicons, each has the same again in a subfolder.
        """
        with output_folder(folder, "prepare", self.inputs) as staging:
            self._write_into(staging)
            for name, subfolder in self._subfolders.items():
                self._only(name)._write_into(staging / subfolder)

    def __str__(self) -> str:
        given, *_, kept = self.kept.sum()
        return (
            f"Kept {kept:,} of {given:,} reads ({kept / given:.1%}) as {len(self.amplicons):,} unique "
            f"sequences. Samples: {len(self.kept):,}."
        )

    def as_study(self) -> Study:
        study = study_of(self.amplicons, qualities=self.qualities)
        if self._subfolders:
            remedy = "give each value of by_amplicon in turn"
            study.notices.extend(check_together("the prepared reads", self._overlapping, remedy))
        return replace(study, noisy=self.noisy, forward_words=self._words)

    @cached_property
    def _overlapping(self) -> list[str]:
        return overlapping_amplicons(self.amplicons, self._rows)

    @cached_property
    def _rows(self) -> dict[str, Longs]:
        """Those of each amplicon, from the one with most reads."""
        codes, names = pd.factorize(np.array(self.amplicon_of, object))
        rows = {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}
        return dict(sorted(rows.items(), key=lambda item: (-self.amplicons.sizes[item[1]].sum(), item[0])))

    @property
    def _words(self) -> list[str]:
        return [word for name in self._rows for word in self.forward_words.get(name, ())]

    @property
    def _subfolders(self) -> dict[str, str]:
        return amplicon_folders(self._rows) if len(self._rows) > 1 else {}

    def _summary_of(self, name: str) -> dict[str, Any]:
        rows = self._rows[name]
        place = {"folder": self._subfolders[name]} if self._subfolders else {}
        return {"sequences": len(rows), "reads": int(self.amplicons.sizes[rows].sum()), **place}

    def _only(self, name: str) -> Prepared:
        """A lost read may be of any amplicon, so the losses are those of the library, and one more."""
        own = self.amplicons.take(self._rows[name])
        return replace(
            self,
            amplicons=own,
            qualities=of_part(self.amplicons, self.qualities, own),
            kept=self.kept.assign(**{"in the amplicon": own.depths}),
            dropped=self.dropped.assign(other_amplicon=self.amplicons.depths - own.depths),
            notices=[notice for notice in self.notices if notice != self.subfolder_notice],
            warnings=[*self.warnings],
            amplicon_of=[name] * len(own),
        )

    def _write_into(self, folder: Path) -> None:
        ids = (f"uniq{row + 1}" for row in range(len(self.amplicons)))
        write_uniques(folder / UNIQUES, ids, self.amplicons)
        self._write_samples(folder)
        write_text(folder / READS, as_tsv(self.kept.join(self.dropped).reset_index()))
        write_json(folder / SUMMARY, self.summary)

    def _write_samples(self, folder: Path) -> None:
        cells = self.amplicons.counts.tocoo()
        order = np.lexsort((-cells.data, cells.col))
        bounds = np.searchsorted(cells.col[order], np.arange(len(self.amplicons.samples) + 1)).tolist()
        for column, sample in enumerate(self.amplicons.samples):
            with create(folder / sample_file(sample)) as fastq:
                for part in chunks(bounds[column], bounds[column + 1], 20_000):
                    chosen = order[part]
                    rows, qualities = cells.row[chosen], of_cells(self.qualities, chosen)
                    text = (qualities.scores + PHRED_OFFSET).tobytes().decode("ascii")
                    scores = [text[start:stop] for start, stop in pairwise(qualities.starts.tolist())]
                    pairs = zip(rows.tolist(), cells.data[chosen].tolist(), strict=True)
                    headers = [f"uniq{row + 1};size={size}" for row, size in pairs]
                    fastq.write(Records(headers, self.amplicons.at(rows), scores).text())
