"""Mates that were joined across a gap of unknown length. A method sees their halves end to end."""

import re
from dataclasses import replace

import numpy as np

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs, starts_of
from catch_ml.core.letters import MATE_GAP
from catch_ml.core.qualities import Qualities
from catch_ml.inference.engine.job import NONE, Job
from catch_ml.tidying.dereplication import of_forms

_SHORTEST_HALF = 50  # bases, as `prepare` joins them
_GAP = re.compile(f"[^N]{MATE_GAP}(?!N)")


def gap_place(sequence: str) -> int:
    """The length of the forward half, or NONE if these are no joined mates."""
    found = MATE_GAP in sequence and _GAP.search(sequence, _SHORTEST_HALF - 1)
    return found.start() + 1 if found and len(sequence) - found.end() >= _SHORTEST_HALF else NONE


def halves_of(sequence: str) -> list[str]:
    """Both halves of joined mates, or else the one whole sequence."""
    place = gap_place(sequence)
    return [sequence] if place == NONE else [sequence[:place], sequence[place + len(MATE_GAP) :]]


def gap_places(job: Job) -> Longs:
    places = np.full(len(job.amplicons), NONE)
    rows = np.flatnonzero(job.sequences.unknowns >= len(MATE_GAP))
    places[rows] = list(map(gap_place, job.amplicons.at(rows)))
    return places


def without_gaps(
    joined: Amplicons, qualities: Qualities | None, places: Longs
) -> tuple[Amplicons, Qualities | None]:
    """The result's `unique_of_record` goes by the rows of `joined`."""
    letters = ["".join(halves_of(sequence)) for sequence in joined.sequences]
    closed = Amplicons.merged(letters, joined.counts, joined.samples, joined.has_abundances)
    if qualities:
        gaps = qualities.starts[:-1] + places[joined.counts.tocoo().row]
        scores = np.delete(qualities.scores, gaps[:, None] + np.arange(len(MATE_GAP)))
        qualities = Qualities(scores, starts_of(np.diff(qualities.starts) - len(MATE_GAP)))
        uncut = np.zeros(len(joined), np.int64)
        qualities = of_forms(replace(joined, sequences=letters), qualities, closed, uncut > 0, uncut)
    return closed, qualities


def with_gaps(features: list[str], joined: list[str], trim_length: int | None) -> list[str]:
    """Each feature gets the gap of the first of the `joined` reads that it was made from."""
    places = {"".join(halves)[:trim_length]: len(halves[0]) for halves in map(halves_of, joined[::-1])}
    return [feature[: places[feature]] + MATE_GAP + feature[places[feature] :] for feature in features]
