"""The files of a study, sorted into samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from catch_ml.formats.fastq import FASTQ_BLOCK, Batch, fastq_batches
from catch_ml.formats.sources import Source
from catch_ml.preparation.junctions import Junction
from catch_ml.preparation.namesakes import single_batches
from catch_ml.preparation.reads import paired_batches

SHEET_ADVICE = "list the files in a sample sheet with the columns sample, forward and reverse"


class Lane(NamedTuple):
    """One file or pair of files of a sample.

    A file that holds both mates has both roles. It has them in turns, or end to end with a `junction`.
    """

    sample: str
    forward: Source
    reverse: Source | None
    junction: Junction | None = None

    @property
    def files(self) -> list[Source]:
        return [self.forward, self.reverse] if self.reverse else [self.forward]

    @property
    def size(self) -> int:
        return sum(file.stored_size for file in self.files)

    def batches(self, block: int = FASTQ_BLOCK) -> Iterator[Sequence[Batch]]:
        """A batch for each of `files` at a time."""
        if self.junction:
            return map(self.junction.split, fastq_batches(self.forward, block))
        if self.reverse:
            return paired_batches(self.forward, self.reverse, block)
        return single_batches(self.forward, block)


@dataclass
class Layout:
    """`beside` has the other files that were read: sheets, manifests, index reads and what was left out."""

    lanes: list[Lane] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    beside: list[Source] = field(default_factory=list)
    named_by_user: bool = False

    @property
    def samples(self) -> list[str]:
        return list(dict.fromkeys(lane.sample for lane in self.lanes))

    @property
    def by_sample(self) -> dict[str, list[Lane]]:
        lanes: dict[str, list[Lane]] = {}
        for lane in self.lanes:
            lanes.setdefault(lane.sample, []).append(lane)
        return lanes

    @property
    def paths(self) -> list[Path]:
        """The files that are read, which outputs must not replace."""
        sources = [*(file for lane in self.lanes for file in lane.files), *self.beside]
        return list(dict.fromkeys(source.path for source in sources if source.path))
