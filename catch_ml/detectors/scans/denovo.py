"""De novo detection: a query's parents are the more abundant, clean sequences of its own sample.

A chimera forms inside one PCR, so each sequence is judged once, in the sample where it has most
reads. Its parents are present there, and have twice those reads in some sample. All queries within
a band [s, 2s) of abundance therefore depend only on earlier bands, and can run at once. Among noisy
reads the bands are narrower.
"""

import math
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.alignment.search import WordIndex, build_index
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs, Structs
from catch_ml.core.letters import MIN_JUDGED
from catch_ml.detectors.engine.chunk_hits import add_chunk_hits
from catch_ml.detectors.engine.evidence import query_batches
from catch_ml.detectors.engine.fitting import RAGGED_BASES
from catch_ml.detectors.engine.shortlist import NOISY_WORD, POOL_WORD, Search, gather_evidence, new_search
from catch_ml.detectors.mosaic import MOSAIC
from catch_ml.detectors.panel import Panel, Rows, detectors_for
from catch_ml.detectors.uchime import STRICT_SKEW, UCHIME
from catch_ml.runtime.parallel import Progress, no_progress, remote_threads, spread

SKEW = 2  # UCHIME's: a parent has gone through at least one more cycle than its chimera
_NOISY_SKEW = 1.2  # over a whole gene, a minor copy can pass half of its molecules on to joins with the major
_PLAIN_GAIN = 15  # edits: a noisy template that two parents explain so much better is no parent itself
_STRIDE, _MAX_HOLDERS = 4, 512  # bound the work; the tests hold the result against exhaustive search
_MIN_REMOTE_PART = 1000  # queries, or building the index would outweigh them


class _Pool(NamedTuple):
    """A sample's parents, best first, with their reads there. `standing` never rises along the pool.

    `copies` counts each one's near copies that only UCHIME keeps. `barred` has, by detector, those that it
    takes for chimeras. `depth` is all the sample's reads.
    """

    depth: int
    members: Longs
    reads: Longs
    standing: Longs
    copies: Longs
    barred: dict[str, Flags]
    word_index: WordIndex | None = None


class _Task(NamedTuple):
    """`reads` and `lengths` go by query."""

    queries: Longs
    reads: Longs
    lengths: Longs
    pool: _Pool


class _Scored(NamedTuple):
    queries: Longs
    rows: Rows
    artefact: Flags


def home_samples(amplicons: Amplicons) -> tuple[Longs, Longs]:
    """Each sequence's sample of most reads, and those reads. Ties go by depth, then by name."""
    counts = amplicons.counts
    if not counts.nnz:
        return np.zeros(len(amplicons), np.int64), np.zeros(len(amplicons), np.int64)
    by_preference = np.lexsort((np.array(amplicons.samples), amplicons.depths))
    preference = np.argsort(by_preference)
    best = np.zeros(len(amplicons), np.int64)
    seen = np.flatnonzero(np.diff(counts.indptr))
    keys = counts.data * len(preference) + preference[counts.indices]
    best[seen] = np.maximum.reduceat(keys, counts.indptr[seen])
    return by_preference[best % len(preference)], best // len(preference)


class _Scan:
    def __init__(self, amplicons: Amplicons, noisy: bool) -> None:
        self.amplicons, self.noisy, self.skew = amplicons, noisy, _skew(noisy)
        self.sequences = pack(amplicons.sequences)
        self.home, self.peak = home_samples(amplicons)
        self.by_sample = amplicons.counts.tocsc()
        self.is_parent, self.is_copy = np.zeros((2, len(amplicons)), bool)
        self.panel = Panel("denovo", len(amplicons), noisy)

    def plan(self, band: Longs) -> list[_Task]:
        tasks, lengths, remote = [], self.amplicons.lengths, remote_threads()
        band = band[np.argsort(self.home[band], kind="stable")]
        samples, starts = np.unique(self.home[band], return_index=True)
        for sample, queries in zip(samples, np.split(band, starts[1:]), strict=True):
            pool, parts = self._pool_of(sample, int(self.peak[queries].max())), [queries]
            if remote:
                # An index is quicker to build than to send, so each of a few large parts builds its own.
                shares = min(2 * remote * len(queries) // len(band), len(queries) // _MIN_REMOTE_PART)
                parts = np.array_split(queries, max(shares, 1))
            elif len(queries) > len(band) / 4:
                # With several samples, threads take one each and index it themselves.
                pool = pool._replace(word_index=_index(self.sequences, pool, self.noisy))
                parts = query_batches(queries, lengths)
            tasks += [_Task(part, self.peak[part], lengths[part], pool) for part in parts]
        return tasks

    def store(self, scored: _Scored) -> None:
        queries, rows, artefact = scored
        self.panel.store(queries, rows)
        self.is_parent[queries] = ~artefact
        self.is_copy[queries] = artefact & ~self.panel.rows[UCHIME.name]["suspect"][queries]

    def _pool_of(self, sample: int, band_limit: int) -> _Pool:
        cells = slice(*self.by_sample.indptr[sample : sample + 2])
        present, reads = self.by_sample.indices[cells].astype(np.int64), self.by_sample.data[cells]
        sources = np.sort(
            self.panel.rows[MOSAIC.name]["closest"][present[self.is_copy[present] & (reads >= SKEW)]]
        )
        members, reads = present[self.is_parent[present]], reads[self.is_parent[present]]
        # Few reads here may be chance, so what is abundant in another sample can parent any of this band.
        standing = np.maximum(reads, np.minimum(self.peak[members], math.ceil(self.skew * band_limit)))
        order = np.lexsort((-reads, -standing))
        members = members[order]
        copies = np.searchsorted(sources, members, "right") - np.searchsorted(sources, members)
        barred = {
            detector.name: self.panel.rows[detector.name][detector.bars_parents][members]
            for detector in detectors_for("denovo", self.noisy)
            if detector.bars_parents
        }
        return _Pool(self.amplicons.depths[sample], members, reads[order], standing[order], copies, barred)


def _skew(noisy: bool) -> float:
    return _NOISY_SKEW if noisy else SKEW


def _index(sequences: Packed, pool: _Pool, noisy: bool) -> WordIndex:
    return build_index(sequences, pool.members, NOISY_WORD if noisy else POOL_WORD)


def _run(longest: int, noisy: bool, sequences: Packed, task: _Task) -> list[_Scored]:
    pool = task.pool
    if not len(pool.members):
        return [_Scored(task.queries, {}, np.zeros(len(task.queries), bool))]
    index = pool.word_index or _index(sequences, pool, noisy)
    search = new_search(sequences, index, _STRIDE, _MAX_HOLDERS, longest, noisy)
    scored = []
    for batch in query_batches(np.arange(len(task.queries)), task.lengths):
        queries, reads = task.queries[batch], task.reads[batch]
        rows = _score(queries, reads, pool, search, noisy)
        scored.append(_Scored(queries, rows, _is_artefact(rows[MOSAIC.name], reads, pool, noisy)))
    return scored


def _score(queries: Longs, reads: Longs, pool: _Pool, search: Search, noisy: bool) -> Rows:
    eligible, strictly_eligible = (
        np.searchsorted(-pool.standing, -skew * reads, "right") for skew in (_skew(noisy), STRICT_SKEW)
    )
    evidence = gather_evidence(search, queries, eligible)
    add_chunk_hits(search, evidence, eligible, strictly_eligible, pool.copies, noisy)
    found = evidence.parents[:, : evidence.counts.max()] >= 0
    ranks = np.where(found, evidence.ranks[:, : found.shape[1]], 0)
    parent_reads, rows = pool.reads[ranks], {}
    for detector in detectors_for("denovo", noisy):
        allowed = found & detector.may_parent(parent_reads, reads[:, None])
        if detector.bars_parents:
            allowed &= ~pool.barred[detector.name][ranks]
        rows[detector.name] = detector.rows(evidence, allowed)
    return rows


def _is_artefact(fit: Structs, reads: Longs, pool: _Pool, noisy: bool) -> Flags:
    """Plain chimeras and error variants. As parents they would explain away the evidence for others."""
    by_row = np.argsort(pool.members)
    closest, a, b = (
        pool.reads[by_row[np.searchsorted(pool.members, fit[parent], sorter=by_row)]]
        for parent in ("closest", "parent_a", "parent_b")
    )
    # Errors cluster in bad reads, so each further one makes a variant only a little rarer.
    variant = closest >= reads * 4 * 2.5 ** np.minimum(fit["single_edits"], 30)
    gain = fit["single_edits"] - fit["edits"] - np.maximum(fit["segments"] - 2, 0)
    # Every switch within the crossover gives the same sequence, so joins of close relatives can be abundant.
    most_joins = 2 + a * (b / pool.depth) * (0.5 + (fit["last_cut"] - fit["first_cut"]) / 40)
    possible = (reads <= most_joins) | (noisy & (gain >= _PLAIN_GAIN))
    chimera = (gain > np.minimum(2 * fit["edits"], np.maximum(2, fit["edits"]))) & possible
    return fit["found"] & (fit["unseen"] <= RAGGED_BASES) & (variant | chimera)


def scan_denovo(
    amplicons: Amplicons, threads: int | None = None, progress: Progress = no_progress, noisy: bool = False
) -> pd.DataFrame:
    """Every detector's columns, with a row per sequence. Parents are given as rows of `amplicons`."""
    scan = _Scan(amplicons, noisy)
    judged = np.flatnonzero((amplicons.lengths >= MIN_JUDGED) & (scan.peak > 0))
    bands = np.floor(np.log2(scan.peak[judged]) / math.log2(scan.skew))
    work = partial(_run, int(amplicons.lengths.max(initial=1)), noisy)
    done = 0
    for band in np.unique(bands)[::-1]:
        tasks = scan.plan(judged[bands == band])
        for scored in chain.from_iterable(spread(work, [scan.sequences], tasks, threads)):
            scan.store(scored)
            done += len(scored.queries)
            progress("Comparing with more abundant reads", done, len(judged))
    return scan.panel.to_frame().assign(is_parent=scan.is_parent)
