"""Reference detection: a query's parents are any sequences of a chimera-free database."""

import math
from contextvars import Context
from functools import partial

import numpy as np
import pandas as pd

from catch_ml.alignment.encoding import Packed, pack, sequence_at, turn
from catch_ml.alignment.search import WordIndex, hash_words
from catch_ml.core.arrays import Bytes, Flags, Ints, Longs
from catch_ml.detectors.engine.chunk_hits import add_chunk_hits
from catch_ml.detectors.engine.evidence import query_batches
from catch_ml.detectors.engine.shortlist import gather_evidence, new_search
from catch_ml.detectors.panel import Panel, Rows, detectors_for
from catch_ml.reference.database import Reference
from catch_ml.runtime.jit import kernel, step
from catch_ml.runtime.parallel import Progress, no_progress, spread

_STRIDE = 3  # words overlap, so every third ranks parents nearly as all would
_MIN_HOLDERS, _HOLDER_SHARE = 512, 0.1  # a commoner word tells few references apart
_STRAND_STRIDE = 4  # the strand is plain from fewer


def scan_reference(
    sequences: list[str],
    queries: Longs,
    reference: Reference,
    threads: int | None = None,
    progress: Progress = no_progress,
    noisy: bool = False,
) -> pd.DataFrame:
    """Every detector's columns, with a row per sequence; only the `queries` among them are scored.

    Parents are rows of the reference. Where `reversed`, the sequence was judged as its reverse complement.
    """
    lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
    longest = int(lengths.max(initial=reference.sequences.longest))
    panel, turned = Panel("reference", len(sequences), noisy), np.zeros(len(sequences), bool)
    parts = query_batches(queries, lengths)
    tasks = [[sequences[row] for row in batch.tolist()] for batch in parts]
    results = spread(partial(_score, longest, noisy), [reference], tasks, threads)
    done = 0
    for batch, (rows, flags) in zip(parts, results, strict=True):
        panel.store(batch, rows)
        turned[batch] = flags
        progress("Comparing with the reference", done := done + len(batch), len(queries))
    return panel.to_frame().assign(reversed=turned)


def scan_few(sequences: list[str], reference: Reference, threads: int | None) -> pd.DataFrame:
    """The same on this machine: an empty context has no cluster, which would be sent the whole reference."""
    return Context().run(scan_reference, sequences, np.arange(len(sequences)), reference, threads)


def _score(longest: int, noisy: bool, reference: Reference, sequences: list[str]) -> tuple[Rows, Flags]:
    """The detectors' rows for a batch, and which of its sequences were turned."""
    reads, queries, index = pack(sequences), np.arange(len(sequences)), reference.word_index
    max_holders = max(_MIN_HOLDERS, int(_HOLDER_SHARE * len(index.members)))
    search = new_search(reference.sequences, index, _STRIDE, max_holders, longest, noisy)
    turned = np.zeros(len(queries), bool)
    _face_reference(reads, index, search.words, np.empty(longest, np.uint8), turned)
    everyone = np.full(len(queries), len(index.members))
    evidence = gather_evidence(search, queries, everyone, reads)
    add_chunk_hits(search, evidence, everyone, 0 * everyone, np.zeros(len(index.members), np.int64), noisy)
    allowed, detectors = evidence.parents >= 0, detectors_for("reference", noisy)
    return {each.name: each.rows(evidence, allowed, reference) for each in detectors}, turned


@kernel
def _face_reference(reads: Packed, index: WordIndex, words: Ints, spare: Bytes, turned: Flags) -> None:
    """Reverse-complement, in place, each query whose words are commoner in the reference that way."""
    for query in range(len(turned)):
        bases = sequence_at(reads, query)
        other = spare[: len(bases)]
        turn(bases, other)
        turned[query] = _familiarity(other, index, words) > _familiarity(bases, index, words)
        for position in range(len(bases) if turned[query] else 0):
            bases[position] = other[position]


@step
def _familiarity(bases: Bytes, index: WordIndex, words: Ints) -> float:
    hash_words(bases, index, words)
    total = 0.0
    for word in range(index.word_length - 1, len(bases), _STRAND_STRIDE):
        total += math.log1p(index.starts[words[word] + 1] - index.starts[words[word]])
    return total
