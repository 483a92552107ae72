"""The adapters that a read runs into when its insert is short."""

from collections.abc import Sequence

import numpy as np

from catch_ml.alignment.patterns import find_pattern
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import reverse_complement
from catch_ml.preparation.reads import Reads

ADAPTERS = {"Nextera": "CTGTCTCTTATACACATCT", "TruSeq": "AGATCGGAAGAGC"}
SOME_READS = 0.005  # a share that run past their insert: more than match by chance
_FLOW_CELL = "ATCTCGTATGCCGTCTTCTGCTTG"  # P7, which ends every Illumina library
_BEGUN = 9  # bases of an adapter, with which no taxon ends by chance
_DIMER_REACH = 80  # bases of primer, pad and index


def are_dimers(reads: Reads, chosen: Flags) -> Flags:
    """Those of the `chosen` reads with hardly any insert before the adapter: too little to merge by."""
    dimers, rows = np.zeros(len(chosen), bool), np.flatnonzero(chosen)
    for adapter in (*ADAPTERS.values(), _FLOW_CELL):
        dimers[rows] |= _depths(reads, rows, adapter, _DIMER_REACH) > 0
    return dimers


def adapters_met(reads: Reads) -> list[str]:
    """Those that some reads run into, if only with their last few bases."""
    rows, met = np.arange(len(reads.lengths)), []
    for name, adapter in ADAPTERS.items():
        turned = reverse_complement(adapter)
        begun = find_pattern(
            reads.packed, rows, turned, at_end=True, reach=0, error_rate=0, min_overlap=_BEGUN
        )
        if np.mean((begun.depth > 0) | (adapter_starts(reads, [name]) < reads.lengths)) >= SOME_READS:
            met.append(name)
    return met


def adapter_starts(reads: Reads, adapters: Sequence[str]) -> Longs:
    """Where each read runs into one of `adapters`, or else its length."""
    stops = reads.lengths
    rows, longest = np.arange(len(stops)), int(stops.max(initial=0))
    for adapter in (ADAPTERS[name] for name in adapters):
        depths = _depths(reads, rows, adapter, longest)
        stops = np.where(depths > 0, np.clip(depths - len(adapter), 0, stops), stops)
    return stops


def _depths(reads: Reads, rows: Longs, adapter: str, reach: int) -> Longs:
    """Two edits in Nextera's, and none in TruSeq's, which is short enough to match by chance."""
    return find_pattern(reads.packed, rows, adapter, reach=reach, error_rate=len(adapter) / 180).depth
