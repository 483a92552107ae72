"""Refuse reads that were never demultiplexed: by their index reads, their headers or their own ends.

Every input gets a glance, and a close look if that leaves a doubt.
"""

from collections.abc import Iterator, Sequence

from catch_ml.core.errors import CatchError
from catch_ml.formats.heads import first_batch
from catch_ml.formats.sources import Source
from catch_ml.preparation.barcodes import MIN_OTHERS
from catch_ml.preparation.header_barcodes import (
    are_several_indexes,
    may_be_several_indexes,
    may_name_several_samples,
    name_several_samples,
)
from catch_ml.preparation.inline_barcodes import InlineBarcodes
from catch_ml.preparation.lanes import Lane, Layout
from catch_ml.preparation.noisy_barcodes import end_in_several_barcodes
from catch_ml.preparation.probes import CLOSE_LOOK, GLANCE, Probe, first_reads, reads_throughout
from catch_ml.preparation.settings import ReadSettings

_LENGTH_RATIO = 4  # index reads take about so many times fewer bytes, and noisy reads so many times more
_FEW_LANES = 3  # all get a close look, which costs little
UNLESS_NAMED = ", or call them one in a sample sheet"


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


def check_demultiplexed(layout: Layout, settings: ReadSettings, noisy: bool = False) -> list[str]:
    """Returns a warning where headers or `noisy` reads show several samples, but a sheet calls them one."""
    warnings: dict[Lane, str] = {}
    lanes = sorted(layout.lanes, key=lambda lane: -lane.size)
    inline = InlineBarcodes(lanes, settings)
    for lane, probe in _noisy_probes(lanes) if noisy else _probes(lanes, inline):
        if len(probe.headers) <= MIN_OTHERS:
            continue
        evidence = ""
        if name_several_samples(probe.headers):
            evidence = "its headers have the barcodes of several samples"
        elif noisy and end_in_several_barcodes(probe.mates[0]):
            evidence = "its reads have several barcodes at their ends"
        if evidence:
            if not layout.named_by_user:
                raise never_demultiplexed(lane.forward, evidence, UNLESS_NAMED)
            warnings[lane] = f"{lane.forward.name} was taken as the one sample {lane.sample}, but {evidence}."
        if not noisy and (file := inline.file_with_several(lane, probe)):
            otherwise = ", or cut the barcodes off with --trim-left if they are those of one sample"
            raise never_demultiplexed(file, "its reads start with several barcodes", otherwise)
    return list(warnings.values())


def _probes(lanes: list[Lane], inline: InlineBarcodes) -> Iterator[tuple[Lane, Probe]]:
    """Only the largest lane is read to its end. If a study consists of pools, that is one of them."""
    yield lanes[0], reads_throughout(lanes[0], noisy=False)
    for lane in lanes:
        if len(lanes) <= _FEW_LANES or _leaves_doubt(first_reads(lane, GLANCE), inline):
            yield lane, first_reads(lane, CLOSE_LOOK)


def _leaves_doubt(glance: Probe, inline: InlineBarcodes) -> bool:
    too_few = len(glance.headers) <= MIN_OTHERS  # as long reads may be
    return too_few or may_name_several_samples(glance.headers) or inline.are_possible(glance)


def _noisy_probes(lanes: list[Lane]) -> Iterator[tuple[Lane, Probe]]:
    """A glance misses a small share, so each sample gets a close look: once, as it may have many files."""
    yield lanes[0], reads_throughout(lanes[0], noisy=True)
    seen = {lanes[0].sample}
    for lane in lanes[1:]:
        block = GLANCE if lane.sample in seen else CLOSE_LOOK
        seen.add(lane.sample)
        yield lane, first_reads(lane, block * _LENGTH_RATIO, noisy=True)


def _first_indexes(source: Source, block: int) -> list[str]:
    batch = first_batch(source, block // _LENGTH_RATIO)
    return batch.letters() if batch else []
