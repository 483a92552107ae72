"""Tell from the first reads of every sample whether a study has noisy long reads."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np

from catch_ml.core.errors import CatchError, listed
from catch_ml.formats.headers import sizes_of
from catch_ml.preparation.lanes import Lane, Layout
from catch_ml.preparation.reads import Reads, within_limit
from catch_ml.preparation.survey import is_flat
from catch_ml.preparation.trimming import expected_errors, sequences_of
from catch_ml.tidying.noise import LEAST_NOISY_LENGTH, looks_noisy

_BYTES_SURVEYED = 1 << 21  # some hundreds of reads in all
_BYTES_OF_A_SAMPLE = 1 << 15  # at least
_POOR = 0.003  # expected errors per base


class _FirstReads(NamedTuple):
    """Those of one sample. They are `suspect` if they are long, and their qualities poor or placeholders."""

    sequences: list[str]
    suspect: bool


def noisy_first_reads(layout: Layout) -> list[str]:
    """The first reads of every sample if they are noisy long reads, and else none."""
    if any(lane.reverse for lane in layout.lanes):
        return []
    block = max(_BYTES_SURVEYED // len(layout.samples), _BYTES_OF_A_SAMPLE)
    firsts = {sample: _first_reads(lanes, block) for sample, lanes in layout.by_sample.items()}
    if _are_noisy(sequences := list(chain.from_iterable(each.sequences for each in firsts.values()))):
        return sequences
    suspects = {sample: each.sequences for sample, each in firsts.items() if each.suspect}
    if len(suspects) < len(firsts) and _are_noisy(list(chain.from_iterable(suspects.values()))):
        raise CatchError(
            f"{listed(suspects, 3)}: these are noisy long reads, as from Nanopore, but the other samples are "
            "accurate, so they would not be comparable; prepare the two kinds apart"
        )
    return []


def _are_noisy(sequences: list[str]) -> bool:
    copies = Counter(sequences)
    return looks_noisy(list(copies), np.array(list(copies.values()), np.int64))


def _first_reads(lanes: list[Lane], block: int) -> _FirstReads:
    """MinKNOW's files may have few reads each. Dereplicated reads are left for `Survey` to refuse."""
    parts = []
    for lane in lanes:
        for batch in next(lane.batches(block), []) if block > 0 else []:
            if not any(sizes_of([batch.header(0)])):
                parts.append(within_limit(batch, lane.forward))
            block = block - len(batch.text) if 2 * len(batch.text) < block else 0
    if not parts or not (reads := Reads.joined(parts)).bases.size:
        return _FirstReads([], False)
    lengths = reads.lengths
    poor = np.median(expected_errors(reads) / np.maximum(lengths, 1)) > _POOR or is_flat(reads)
    suspect = poor and np.median(lengths) >= LEAST_NOISY_LENGTH
    return _FirstReads(sequences_of(reads, np.arange(len(lengths))), bool(suspect))
