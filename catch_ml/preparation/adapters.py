"""The adapters that a single read runs into when its insert is short."""

from collections.abc import Sequence

import numpy as np

from catch_ml.alignment.patterns import find_pattern
from catch_ml.core.arrays import Longs
from catch_ml.preparation.reads import Reads

ADAPTERS = {"Nextera": "CTGTCTCTTATACACATCT", "TruSeq": "AGATCGGAAGAGC"}


def adapter_starts(reads: Reads, adapters: Sequence[str]) -> Longs:
    """Where each read runs into one of `adapters`, or else its length."""
    stops = reads.lengths
    rows, longest = np.arange(len(stops)), int(stops.max(initial=0))
    for adapter in (ADAPTERS[name] for name in adapters):
        # Two edits in the long adapter, and none in the short one, which would match by chance.
        depths = find_pattern(reads.packed, rows, adapter, reach=longest, error_rate=len(adapter) / 180).depth
        stops = np.where(depths > 0, np.clip(depths - len(adapter), 0, stops), stops)
    return stops
