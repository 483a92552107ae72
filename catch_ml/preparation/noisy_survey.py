"""Tell from the first reads of every sample whether a study has noisy long reads."""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

import numpy as np

from catch_ml.core.errors import CatchError, listed
from catch_ml.formats.headers import sizes_of
from catch_ml.preparation.lanes import Lane, Layout
from catch_ml.preparation.minknow import is_read_name
from catch_ml.preparation.reads import Reads, within_limit
from catch_ml.preparation.survey import is_flat
from catch_ml.preparation.trimming import expected_errors, sequences_of
from catch_ml.tidying.noise import looks_noisy, mostly_repeat

_BYTES_SURVEYED = 1 << 21  # some hundreds of reads in all
_BYTES_OF_A_SAMPLE = 1 << 15  # at least
_POOR = 0.003  # expected errors per base


class _FirstReads(NamedTuple):
    """Those of one sample: whether their names are Nanopore's, and their qualities poor or placeholders."""

    sequences: list[str]
    named: bool = False
    poor: bool = False
    flat: bool = False


def has_noisy_reads(layout: Layout) -> bool:
    if any(lane.reverse for lane in layout.lanes):
        return False
    block = max(_BYTES_SURVEYED // len(layout.samples), _BYTES_OF_A_SAMPLE)
    firsts = {sample: _first_reads(lanes, block) for sample, lanes in layout.by_sample.items()}
    if _are_noisy(firsts.values()):
        return True
    suspects = {sample: each for sample, each in firsts.items() if each.poor or each.flat}
    if len(suspects) == len(firsts) or not _are_noisy(suspects.values()):
        return False
    # The best flow cells give some samples poor qualities, and others not quite.
    if _are_noisy([each._replace(poor=True) for sample, each in firsts.items() if sample not in suspects]):
        return True
    raise CatchError(
        f"{listed(suspects, 3)}: these are noisy long reads, as from Nanopore, but the other samples are "
        "accurate, so they would not be comparable; prepare the two kinds apart"
    )


def _are_noisy(samples: Collection[_FirstReads]) -> bool:
    """Short R10 reads repeat as accurate ones do. If they are poor, the filter for those would drop many."""
    if not (copies := Counter(chain.from_iterable(each.sequences for each in samples))):
        return False
    poor = 2 * sum(len(each.sequences) for each in samples if each.poor) > copies.total()
    sizes = np.array([1 if poor else size for size in copies.values()], np.int64)
    if all(each.named for each in samples if each.sequences) and not mostly_repeat(sizes):
        return True
    return looks_noisy(list(copies), sizes)


def _first_reads(lanes: list[Lane], block: int) -> _FirstReads:
    """MinKNOW's files may have few reads each. Dereplicated reads are left for `Survey` to refuse."""
    parts, named = [], True
    for lane in lanes:
        for batch in next(lane.batches(block), []) if block > 0 else []:
            if not any(sizes_of([batch.header(0)])):
                parts.append(within_limit(batch, lane.forward))
                named &= is_read_name(batch.header(0))
            block = block - len(batch.text) if 2 * len(batch.text) < block else 0
    if not parts or not (reads := Reads.joined(parts)).bases.size:
        return _FirstReads([])
    poor = bool(expected_errors(reads).sum() > _POOR * reads.bases.size)
    return _FirstReads(sequences_of(reads, np.arange(len(reads.lengths))), named, poor, is_flat(reads))
