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
_STRIDE = 2  # words overlap, so every second ranks templates nearly as all would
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
        search = new_search(
            packed, index, _STRIDE, max_holders, max(reads.longest, packed.longest), noisy=True
        )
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
        for word in search.words[part * words // _PARTS : (part + 1) * words // _PARTS : search.stride]:
            first, stop = index.starts[word], index.starts[word + 1]
            for place in range(first, stop if stop - first <= search.max_holders else first):
                holder = np.uint32(index.holders[np.uint64(place)])
                tally[holder] += votes.weights[holder]


@step
def _nominate_join(words: Ints, eligible: int, nominees: Longs) -> None:
    """The two templates that hold most words between them, if that is more than one holds."""
    totals, rest = words[_PARTS, :eligible], words[0, :eligible]
    best, most = _PARTS, _highest(totals)
    for cut in range(_PARTS - 1, 0, -1):
        _subtract(totals, words[cut], rest)
        held = _highest(words[cut, :eligible]) + _highest(rest)
        if held > most:
            best, most = cut, held
    _subtract(totals, words[best], rest)
    nominees[0] = _leader(words[best, :eligible]) if best < _PARTS else -1
    nominees[1] = _leader(rest) if best < _PARTS else -1


@step
def _nominate_rivals(totals: Ints, nominees: Longs) -> None:
    """Uses up the `totals`."""
    least = 0.0
    for place in range(len(nominees)):
        leader = _leader(totals)
        nominees[place] = leader if totals[leader] >= least else -1
        least, totals[leader] = max(least, _RIVAL_SHARE * totals[leader]), -1


@step
def _subtract(whole: Ints, part: Ints, rest: Ints) -> None:
    for template in range(len(rest)):
        rest[template] = whole[template] - part[template]


@step
def _highest(tally: Ints) -> int:
    most = tally[0]
    for template in range(len(tally)):
        most = tally[template] if tally[template] > most else most
    return most + 0


@step
def _leader(tally: Ints) -> int:
    """Two plain loops run several templates at a time; one that kept the place would not."""
    most, leader = _highest(tally), 0
    while tally[leader] != most:
        leader += 1
    return leader
