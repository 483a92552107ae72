"""The candidates that UCHIME would see: the four best hits of each quarter of the query.

Where both parents of a read own a good part of it, they are such hits anyway. So the search is
repeated by quarters only for reads with a short segment, whose parent UCHIME often overlooks.
"""

import numpy as np

from catch_ml.alignment.search import NO_LEADER, clear_tally, tally_word
from catch_ml.core.arrays import Ints, Longs
from catch_ml.detectors.engine.evidence import NO_HIT, Evidence, Read, read_at
from catch_ml.detectors.engine.fitting import best_bimera, closest_parent
from catch_ml.detectors.engine.shortlist import Search, add_candidate, begin_search, level_unseen
from catch_ml.runtime.jit import kernel, step

CHUNKS, HITS_PER_CHUNK = 4, 4  # vsearch's
_SHORT_SEGMENT = 0.3  # of the read: a little over a quarter, which a longer segment fills
_CHUNK_SHIFT = 16  # a place packs the quarter above its edits
_MIN_HOLDERS = 4096  # here common words must count in full, as they do for UCHIME


def add_chunk_hits(
    search: Search,
    evidence: Evidence,
    eligible: Longs,
    strictly_eligible: Longs,
    copies: Longs,
    noisy: bool = False,
) -> None:
    """Fill `evidence.hits` for a pool of the first `eligible` ranks, and for a smaller one.

    `copies` counts, by rank, the near copies that UCHIME has in the larger pool and we leave out.
    They take up places among the hits. Errors give most `noisy` reads a short segment, so they are not
    searched again.
    """
    best = np.empty((2, HITS_PER_CHUNK + 1), np.int64)
    _add_all(search, evidence, np.column_stack([eligible, strictly_eligible]), copies, best, not noisy)


@kernel
def _add_all(
    search: Search, evidence: Evidence, pools: Longs, copies: Longs, best: Longs, again: bool
) -> None:
    for query in range(len(evidence.queries)):
        read, hits, count = read_at(evidence, query), evidence.hits[query], evidence.counts[query]
        if count < 2:
            continue
        bimera = best_bimera(read, (1 << count) - 1)
        shorter = min(bimera.last_cut, len(read.bases) - bimera.first_cut)
        gain = read.edits[closest_parent(read, (1 << count) - 1), len(read.bases)] - bimera.edits
        could_be_flagged = gain >= 2 or (gain == 1 and bimera.edits == 0)
        if again and could_be_flagged and shorter < _SHORT_SEGMENT * len(read.bases):
            evidence.counts[query] = _search_chunks(read, search, count, pools[query], copies, best, hits)
        else:
            for candidate in range(count):
                hits[0, candidate] = hits[1, candidate] = read.edits[candidate, len(read.bases) // CHUNKS]


@step
def _search_chunks(
    read: Read, search: Search, count: int, pools: Longs, copies: Longs, best: Longs, hits: Ints
) -> int:
    begin_search(read, search)
    max_holders = max(search.max_holders, _MIN_HOLDERS)
    for chunk in range(CHUNKS):
        start, stop = chunk * len(read.bases) // CHUNKS, (chunk + 1) * len(read.bases) // CHUNKS
        clear_tally(search.tally[: pools[0]])
        for word in range(start + search.word_index.word_length - 1, stop, (search.stride + 1) // 2):
            tally_word(search.word_index, search.words[word], pools[0], max_holders, search.tally, NO_LEADER)
        for pool in range(2):
            taken = 0
            for rank in best[0, : _best_ranks(search.tally[: pools[pool]], best[0], best[1])]:
                candidate = add_candidate(read, search, count, rank) if taken < HITS_PER_CHUNK else -1
                taken += 1 + copies[rank] * (pool == 0)
                if candidate < 0:
                    continue
                count = max(count, candidate + 1)
                place = chunk << _CHUNK_SHIFT | read.edits[candidate, stop] - read.edits[candidate, start]
                if hits[pool, candidate] == NO_HIT:
                    hits[pool, candidate] = place
    level_unseen(read, count)
    return count


@step
def _best_ranks(tally: Ints, ranks: Longs, tallies: Longs) -> int:
    """Keep the best few in order by insertion, and return how many there are."""
    found = threshold = 0
    for rank in range(len(tally)):
        if tally[rank] > threshold:
            place = found
            while place > 0 and tallies[place - 1] < tally[rank]:
                ranks[place], tallies[place] = ranks[place - 1], tallies[place - 1]
                place -= 1
            ranks[place], tallies[place] = rank, tally[rank]
            found = min(found + 1, HITS_PER_CHUNK)
            if found == HITS_PER_CHUNK:
                threshold = tallies[found - 1]
    return found
