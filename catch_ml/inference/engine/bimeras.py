"""The chimera filters that belong to the denoisers, built on the detectors of `predict`."""

from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np

from catch_ml.alignment.encoding import Packed, pack, sequence_at
from catch_ml.alignment.search import WordIndex, build_index
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs, Structs
from catch_ml.detectors.dada2 import DADA2
from catch_ml.detectors.engine.chunk_hits import add_chunk_hits
from catch_ml.detectors.engine.detector import Detector
from catch_ml.detectors.engine.evidence import Evidence
from catch_ml.detectors.engine.shortlist import POOL_WORD, gather_evidence, new_search
from catch_ml.detectors.uchime import STRICT_SKEW, UCHIME, UCHIME3
from catch_ml.inference.engine.job import by_sample
from catch_ml.runtime.jit import kernel
from catch_ml.runtime.parallel import chunks, in_threads

_STRIDE, _MAX_HOLDERS = 2, 1024  # twice the effort of `predict`: there are few ASVs to search
_BATCH_BASES = 100_000  # bounds the memory


def evidence_batches(
    sequences: Packed, index: WordIndex, queries: Longs, eligible: Longs, for_uchime: bool = False
) -> Iterator[Evidence]:
    """Each query's parents come from the first `eligible` members of the index."""
    longest = max(sequences.longest, 1)
    search = new_search(sequences, index, _STRIDE, _MAX_HOLDERS, longest)
    for batch in chunks(0, len(queries), _BATCH_BASES // longest + 1):
        evidence = gather_evidence(search, queries[batch], eligible[batch])
        if for_uchime:
            add_chunk_hits(search, evidence, eligible[batch], eligible[batch], np.zeros_like(index.members))
        yield evidence


def score_against_larger(
    sequences: Packed,
    rows: Longs,
    sizes: Longs,
    detector: Detector,
    least_parents: Longs,
    bars: Callable[[Structs], Flags] | None = None,
) -> Structs:
    """A detector's verdicts on `rows`, which come by falling `sizes`.

    Parents have at least `least_parents` reads, which is more than the query has, and are not barred.
    """
    verdicts = np.zeros(len(sequences.starts) - 1, detector.row_type)
    eligible = np.searchsorted(-sizes, -least_parents, "right")
    start = int(np.count_nonzero(eligible < 2))
    while start < len(rows):
        # A band of queries has all its parents among those already judged.
        stop = int(np.searchsorted(eligible, start, "right")) if bars else len(rows)
        pool = np.arange(eligible[stop - 1])
        if bars:
            pool = pool[~bars(verdicts[rows[pool]])]
        index = build_index(sequences, rows[pool], POOL_WORD)
        limits, for_uchime = np.searchsorted(pool, eligible[start:stop]), detector in (UCHIME, UCHIME3)
        for evidence in evidence_batches(sequences, index, rows[start:stop], limits, for_uchime):
            verdicts[evidence.queries] = detector.rows(evidence, evidence.parents >= 0)
        start = stop
    return verdicts[rows]


def uchime3_chimeras(sequences: Packed, rows: Longs, sizes: Longs) -> Flags:
    """Exact joins of two parents that are each 16 times as abundant."""
    exact = itemgetter("exact")
    return exact(score_against_larger(sequences, rows, sizes, UCHIME3, STRICT_SKEW * sizes, exact))


def clear_bimeras(sequences: Packed, rows: Longs, sizes: Longs) -> Flags:
    """UCHIME as Deblur sets it: no site may contradict the join. Borderline cases go too."""

    def suspect(row: Structs) -> Flags:
        return row["exact"] & (row["left_yes"] * row["right_yes"] >= 10)  # its minh of 1e7 with its xn and dn

    return suspect(score_against_larger(sequences, rows, sizes, UCHIME, 2 * sizes, suspect))


def consensus_bimeras(features: Amplicons, threads: int | None) -> Flags:
    """DADA2's vote: an exact bimera in nine tenths of its samples, one of which may dissent."""
    sequences = pack(features.sequences)

    def flagged(sample: tuple[Longs, Longs]) -> Longs:
        rows, sizes = sample
        least_parents = 3 * sizes // 2 + 1
        chimeras = score_against_larger(sequences, rows, sizes, DADA2, least_parents)["chimera"].copy()
        _flag_exact_joins(sequences, rows, np.searchsorted(-sizes, -least_parents, "right"), chimeras)
        return rows[chimeras]

    votes = np.zeros(len(features), np.int64)
    for rows in in_threads(flagged, by_sample(features), threads):
        votes[rows] += 1
    return (votes > 0) & (votes >= 0.9 * (np.diff(features.counts.indptr) - 1))


def mixed_bimeras(features: Amplicons, kinds: Longs) -> Flags:
    """Exact joins of parents 16 times as abundant, which the features of their own kind cannot explain."""
    sequences = pack(features.sequences)

    def flagged(rows: Longs) -> Longs:
        sizes, chimeras = features.sizes[rows], np.zeros(len(rows), bool)
        _flag_exact_joins(sequences, rows, np.searchsorted(-sizes, -STRICT_SKEW * sizes, "right"), chimeras)
        return rows[chimeras]

    mixed = np.zeros(len(features), bool)
    mixed[flagged(np.arange(len(features)))] = True
    for kind in np.unique(kinds):
        mixed[flagged(np.flatnonzero(kinds == kind))] = False
    return mixed


@kernel
def _flag_exact_joins(sequences: Packed, rows: Longs, eligible: Longs, chimeras: Flags) -> None:
    """Try every parent where the ends line up: among many near copies, the search can miss the exact one."""
    for place in range(len(rows)):
        query, prefix, suffix = sequence_at(sequences, rows[place]), 0, 0
        for row in rows[: eligible[place]]:
            parent, left, right = sequence_at(sequences, row), 0, 0
            shorter = min(len(query), len(parent))
            while left < shorter and query[left] == parent[left]:
                left += 1
            while right < shorter and query[-1 - right] == parent[-1 - right]:
                right += 1
            if left + right < len(query):
                prefix, suffix = max(prefix, left), max(suffix, right)
        chimeras[place] |= prefix + suffix >= len(query)
