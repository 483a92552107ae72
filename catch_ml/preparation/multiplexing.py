"""Refuse reads that were never demultiplexed: by their index reads, their headers or their own ends.

Every input gets a glance, and a close look if that leaves a doubt.
"""

from collections.abc import Iterator, Sequence

from catch_ml.core.errors import CatchError
from catch_ml.formats.fastq import Batch
from catch_ml.formats.heads import first_batch
from catch_ml.formats.sources import Source
from catch_ml.preparation.barcodes import MIN_OTHERS, MOST_TAGS
from catch_ml.preparation.header_barcodes import (
    are_several_indexes,
    call_several_barcodes,
    may_be_several_indexes,
    may_name_several_samples,
    name_several_samples,
)
from catch_ml.preparation.inline_barcodes import InlineBarcodes
from catch_ml.preparation.lanes import Lane, Layout
from catch_ml.preparation.noisy_barcodes import end_in_several_barcodes
from catch_ml.preparation.probes import CLOSE_LOOK, GLANCE, Drawn, Spread, first_reads
from catch_ml.preparation.settings import ReadSettings

_LENGTH_RATIO = 4  # index reads take about so many times fewer bytes
_GLANCED_READS = 300  # at most; among half as many, a share of a few percent shows
UNLESS_NAMED = ", or call them one in a sample sheet, as joined replicates are"


def never_demultiplexed(source: Source, evidence: str, otherwise: str = "") -> CatchError:
    return CatchError(
        f"{source.name}: {evidence}, so the reads were never demultiplexed; split them by sample first, "
        f"as cutadapt, qiime demux or the sequencer's software do{otherwise}"
    )


def check_indexes(indexes: Sequence[Source]) -> None:
    for source in indexes:
        if may_be_several_indexes(_first_indexes(source, GLANCE)) and are_several_indexes(
            _first_indexes(source, CLOSE_LOOK)
        ):
            raise never_demultiplexed(source, "holds the barcodes of several samples")


class PoolWatch:
    """The start of the largest lane is looked at before the work, and every lane as it goes by.

    Where headers or `noisy` reads show several samples, but a sheet calls them one, there is only a warning.
    """

    def __init__(self, layout: Layout, settings: ReadSettings, noisy: bool) -> None:
        self._named_by_user, self._noisy = layout.named_by_user, noisy
        lanes = sorted(layout.lanes, key=lambda lane: -lane.size)
        self._inline = InlineBarcodes(lanes, settings)
        self.look_ahead(lanes[:1])  # a pool is mostly larger than a sample
        self._inline = self._inline.settled()

    def look_ahead(self, lanes: Sequence[Lane]) -> None:
        for lane in lanes:
            self._judge(lane, first_reads(lane, CLOSE_LOOK, self._noisy))

    def batches(self, lane: Lane, warnings: list[str]) -> Iterator[Sequence[Batch]]:
        glance, close = (Spread(lane, most, self._noisy) for most in (_GLANCED_READS, MOST_TAGS))
        for batches in lane.batches():
            glance.add(batches)
            close.add(batches)
            yield batches
        if (self._noisy or self._leaves_doubt(glance.probe())) and (
            evidence := self._judge(lane, close.probe())
        ):
            warnings.append(f"{lane.forward.name} was taken as the one sample {lane.sample}, but {evidence}.")

    def _leaves_doubt(self, glance: Drawn) -> bool:
        return may_name_several_samples(glance.headers) or self._inline.are_possible(glance)

    def _judge(self, lane: Lane, probe: Drawn) -> str:
        """Refuse a pool, or give the evidence that the user has overruled."""
        runs = [run for run in probe.by_run() if len(run.headers) > MIN_OTHERS]
        evidence = ""
        if name_several_samples(probe.headers) or any(call_several_barcodes(run.headers) for run in runs):
            evidence = "its headers have the barcodes of several samples"
        elif self._noisy and any(end_in_several_barcodes(run.mates[0]) for run in runs):
            evidence = "its reads have several barcodes at their ends"
        if evidence and not self._named_by_user:
            raise never_demultiplexed(lane.forward, evidence, UNLESS_NAMED)
        for run in () if self._noisy else runs:
            if file := self._inline.file_with_several(lane, run):
                otherwise = ", or cut the barcodes off with --trim-left if they are those of one sample"
                raise never_demultiplexed(file, "its reads start with several barcodes", otherwise)
        return evidence


def _first_indexes(source: Source, block: int) -> list[str]:
    batch = first_batch(source, block // _LENGTH_RATIO)
    return batch.letters() if batch else []
