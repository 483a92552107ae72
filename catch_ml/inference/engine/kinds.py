"""Whole reads, joined mates and short sequences cannot be aligned to each other, so each kind goes apart."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs
from catch_ml.inference.engine.bimeras import mixed_bimeras
from catch_ml.inference.engine.job import NONE, Found, Job
from catch_ml.inference.engine.joined import gap_places, with_gaps, without_gaps
from catch_ml.inference.engine.short import MIN_SHORT, Short, settle_short
from catch_ml.tidying.dereplication import of_cells

_MANY_LEFT_OUT = 0.005  # of reads: fewer are stray fragments, as every run has
_CHIMERA_COUNTS = ("chimeric_features", "chimeric_reads")


class _Part(NamedTuple):
    """The features of one kind. `members` has the one of each of the study's `rows`, if the method tells."""

    sequences: list[str]
    counts: csr_array
    rows: Longs
    members: Longs | None


def infer_by_kind(job: Job, method: Callable[[Job], Found]) -> tuple[Amplicons, Longs]:
    """The features, and that of each sequence. It is NONE if there is none, or if the method cannot tell."""
    short, places = job.once("kinds", lambda: (settle_short(job), gap_places(job)))
    joined = places != NONE
    parts, jobs = [], []
    if (short.taken | joined).any():
        _note_lost(job, short)
        for kind, chosen in (("whole", ~joined & ~short.taken), ("joined", joined)):
            if len(rows := np.flatnonzero(chosen & (job.amplicons.sizes > 0))):
                own, part = _infer_part(job, method, kind, rows, places[rows])
                jobs.append(own)
                parts.append(part)
    elif len(job.rows()):
        features, _, members = method(job)
        return features, np.full(len(job.amplicons), NONE) if members is None else members
    settled, _, members = job.by_centroid(short.centroids)
    _gather_notes(job, jobs, settled.depths)
    chimeras = _mixed_chimeras(job, parts) if len(parts) > 1 and "chimeric_reads" in job.details else set()
    rows = np.flatnonzero(short.taken)
    parts.append(_Part(settled.sequences, settled.counts, rows, None if members is None else members[rows]))
    return _united(job, parts, chimeras)


def _note_lost(job: Job, short: Short) -> None:
    lost = short.taken & (short.centroids == NONE)
    if reads := int(job.amplicons.sizes[lost].sum()):
        job.note_step("long enough", ~lost)
        many = reads >= _MANY_LEFT_OUT * job.amplicons.sizes.sum()
        (job.warnings if many else job.notices).append(
            f"Reads left out for having fewer than {short.limit} bases and few copies, "
            f"or fewer than {MIN_SHORT} bases: {reads:,}."
        )


def _infer_part(
    job: Job, method: Callable[[Job], Found], kind: str, rows: Longs, places: Longs
) -> tuple[Job, _Part]:
    reads = job.amplicons.take(rows)
    qualities = job.qualities and of_cells(job.qualities, np.flatnonzero(np.isin(job.row_of_cell, rows)))
    joined = kind == "joined"
    own = job.part(kind, *(without_gaps(reads, qualities, places) if joined else (reads, qualities)))
    own.joined, own.steps["input"] = joined, reads.depths
    features, _, members = method(own)
    sequences = features.sequences
    if joined:
        sequences = with_gaps(sequences, reads.sequences, own.details.get("trim_length"))
    members = None if members is None else members[own.amplicons.unique_of_record]
    return own, _Part(sequences, features.counts, rows, members)


def _gather_notes(job: Job, parts: list[Job], short_reads: Longs) -> None:
    """A part that skipped a step lost no reads in it. Settings that differ are those of the first part."""
    names = steps_in_order(part.steps for part in parts)
    left = [part.steps["input"] for part in parts]
    for name in names[1:]:
        left = [part.steps.get(name, reads) for part, reads in zip(parts, left, strict=True)]
        job.steps[name] = sum(left, short_reads)
    job.notices += dict.fromkeys(text for part in parts for text in part.notices)
    job.warnings += [text for part in parts for text in part.warnings]
    for part in parts[::-1]:
        counted = [key for key in _CHIMERA_COUNTS if key in part.details]
        job.chimeric = job.chimeric + part.chimeric
        job.details |= part.details | {key: job.details.get(key, 0) + part.details[key] for key in counted}


def steps_in_order(parts: Iterable[Iterable[str]]) -> list[str]:
    """The steps of all parts of a study, each of which may have skipped some."""
    names: list[str] = []
    for steps in parts:
        place = 0
        for name in steps:
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1
    return names


def _stacked(job: Job, parts: list[_Part]) -> Amplicons:
    sequences = [sequence for part in parts for sequence in part.sequences]
    counts = vstack([part.counts for part in parts])
    return Amplicons.merged(sequences, counts, job.amplicons.samples, job.amplicons.has_abundances)


def _mixed_chimeras(job: Job, parts: list[_Part]) -> set[str]:
    """The method's own filter saw no parents of another kind."""
    features = _stacked(job, parts)
    kinds = np.zeros(len(features), np.int64)
    kinds[features.unique_of_record[: len(parts[0].sequences)]] = 1
    rows = np.flatnonzero(mixed_bimeras(features, kinds))
    job.note_chimeras(features.counts[rows])
    return set(features.at(rows))


def _united(job: Job, parts: list[_Part], chimeras: set[str]) -> tuple[Amplicons, Longs]:
    features = _stacked(job, parts)
    features = features.take(np.flatnonzero([each not in chimeras for each in features.sequences]))
    row_of = {sequence: row for row, sequence in enumerate(features.sequences)}
    members = np.full(len(job.amplicons), NONE)
    for part in parts:
        if part.members is not None:
            rows = np.array([*(row_of.get(sequence, NONE) for sequence in part.sequences), NONE])
            members[part.rows] = rows[part.members]
    return features, members
