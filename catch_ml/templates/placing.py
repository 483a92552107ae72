"""Compare noisy reads with the templates: the closest one, and whether a join of two does better.

Most reads are plain copies, so this aligns a few candidates where the detectors' own search takes a dozen.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from catch_ml.alignment.encoding import pack
from catch_ml.alignment.search import build_index
from catch_ml.core.arrays import Ints, Longs
from catch_ml.detectors.engine.evidence import Evidence, new_evidence, read_at
from catch_ml.detectors.engine.shortlist import (
    NOISY_WORD,
    Search,
    add_candidate,
    begin_search,
    level_unseen,
    new_search,
)
from catch_ml.detectors.misfit import MISFIT
from catch_ml.detectors.mosaic import MOSAIC
from catch_ml.runtime.jit import kernel, step
from catch_ml.runtime.parallel import chunks, in_threads

_BATCH = 64  # reads: their evidence takes 15 MB
_PARTS = 12  # of a read, between which a second parent may take over
_RIVALS = 3  # the most templates that are tried as the closest
_RIVAL_SHARE = 0.93  # of the leader's words: with fewer, a template is hardly ever closer
_MIN_HOLDERS, _HOLDER_SHARE = 96, 0.03  # a commoner word tells few templates apart
_REDUNDANCY = 2  # templates repeat each other's words
_LENGTH_WEIGHT = 0.25  # so that a short amplicon goes to its own template, not to a long one that holds it


class _Votes(NamedTuple):
    """Scratch space: shared words by the parts read so far and by template, and each template's weight."""

    words: Ints
    weights: Ints


def place(
    reads_at: Callable[[Longs], list[str]],
    rows: Longs,
    templates: list[str],
    threads: int | None,
    eligible: Longs | None = None,
    given: Longs | None = None,
) -> pd.DataFrame:
    """The fields of the mosaic and misfit detectors for some `rows`, with each read's `length`.

    Of equal templates the first wins. A read may be held to the first `eligible` ones, or a `given` one.
    """
    packed = pack(templates)
    index = build_index(packed, np.arange(len(templates)), NOISY_WORD, _REDUNDANCY)
    max_holders = max(_MIN_HOLDERS, int(_HOLDER_SHARE * len(templates)))
    limits = np.full(len(rows), len(templates)) if eligible is None else eligible
    only = np.full(len(rows), -1) if given is None else given
    tables = {each: np.zeros(len(rows), each.row_type) for each in (MOSAIC, MISFIT)}
    lengths = np.zeros(len(rows), np.int64)

    def work(part: slice) -> None:
        reads = pack(reads_at(rows[part]))
        search = new_search(packed, index, 1, max_holders, max(reads.longest, packed.longest), noisy=True)
        evidence = new_evidence(reads, np.arange(part.stop - part.start))
        votes = _Votes(np.empty((_PARTS + 1, len(templates)), np.int32), np.empty(len(templates), np.int32))
        _gather(search, limits[part], only[part], evidence, votes)
        lengths[part] = reads.lengths
        for detector, table in tables.items():
            table[part] = detector.rows(evidence, evidence.parents >= 0)

    list(in_threads(work, chunks(0, len(rows), _BATCH), threads))
    columns = {name: table[name] for table in tables.values() for name in table.dtype.names or ()}
    return pd.DataFrame(columns | {"length": lengths})


@kernel
def _gather(search: Search, eligible: Longs, only: Longs, evidence: Evidence, votes: _Votes) -> None:
    for query in range(len(eligible)):
        read, count = read_at(evidence, query), 0
        if eligible[query] == 0 or len(read.bases) == 0:
            continue
        words, nominees = begin_search(read, search), only[query : query + 1]
        if only[query] < 0:
            _count_words(len(read.bases), words, search, eligible[query], votes)
            nominees = search.nominees[: _RIVALS + 2]
            _nominate_join(votes.words, eligible[query], nominees[_RIVALS:])
            _nominate_rivals(votes.words[_PARTS, : eligible[query]], nominees[:_RIVALS])
        for nominee in nominees:
            if nominee >= 0:
                count = max(count, add_candidate(read, search, count, nominee) + 1)
        if count:
            level_unseen(read, count)


@step
def _count_words(length: int, words: int, search: Search, eligible: int, votes: _Votes) -> None:
    index, starts = search.word_index, search.sequences.starts
    for template in range(eligible):
        other = starts[template + 1] - starts[template]
        votes.weights[template] = 256 * (1 - _LENGTH_WEIGHT * abs(other - length) / max(other, length))
        votes.words[0, template] = 0
    for part in range(_PARTS):
        before, tally = votes.words[part], votes.words[part + 1]
        for template in range(eligible):
            tally[template] = before[template]
        for word in search.words[part * words // _PARTS : (part + 1) * words // _PARTS]:
            first, stop = index.starts[word], index.starts[word + 1]
            for place in range(first, stop if stop - first <= search.max_holders else first):
                holder = np.uint32(index.holders[np.uint64(place)])
                tally[holder] += votes.weights[holder]


@step
def _nominate_join(words: Ints, eligible: int, nominees: Longs) -> None:
    """The two templates that hold most words between them, if that is more than one holds."""
    totals, most = words[_PARTS], 0
    nominees[0] = nominees[1] = -1
    for cut in range(_PARTS, 0, -1):
        left = right = 0
        for template in range(eligible):
            left = max(left, words[cut, template])
            right = max(right, totals[template] - words[cut, template])
        if left + right > most and cut < _PARTS:
            for template in range(eligible - 1, -1, -1):
                if words[cut, template] == left:
                    nominees[0] = template
                if totals[template] - words[cut, template] == right:
                    nominees[1] = template
        most = max(most, left + right)


@step
def _nominate_rivals(totals: Ints, nominees: Longs) -> None:
    """Uses up the `totals`."""
    least = 0.0
    for place in range(len(nominees)):
        leader = 0
        for template in range(len(totals)):
            leader = template if totals[template] > totals[leader] else leader
        nominees[place] = leader if totals[leader] >= least else -1
        least, totals[leader] = max(least, _RIVAL_SHARE * totals[leader]), -1
