"""Mates that were joined across a gap of unknown length. A method sees their halves end to end."""

from dataclasses import replace

import numpy as np

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs, starts_of
from catch_ml.core.letters import MATE_GAP, halves_of
from catch_ml.core.qualities import Qualities
from catch_ml.inference.engine.job import NONE, Job
from catch_ml.tidying.dereplication import of_forms


def gap_places(job: Job) -> Longs:
    """By sequence: the length of its forward half, or NONE if it is no pair of joined mates."""
    places = np.full(len(job.amplicons), NONE)
    rows = np.flatnonzero(job.sequences.unknowns >= len(MATE_GAP))
    places[rows] = [len(first) if rest else NONE for first, *rest in map(halves_of, job.amplicons.at(rows))]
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
