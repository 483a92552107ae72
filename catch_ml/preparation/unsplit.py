"""Refuse an archive's records that show no junction, but may hold two mates end to end all the same."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Prefix

from catch_ml.alignment.encoding import UNKNOWN
from catch_ml.core.arrays import Bytes
from catch_ml.core.errors import CatchError
from catch_ml.core.letters import reverse_complement
from catch_ml.formats.fastq import LENGTH
from catch_ml.formats.heads import Head
from catch_ml.formats.mate_marks import Hint
from catch_ml.formats.mates import short_records
from catch_ml.preparation.junctions import MIN_RECORDS, SPLIT_ADVICE, FirstRecords
from catch_ml.reference.isolates import load_isolates
from catch_ml.tidying.both_strands import sites_in
from catch_ml.tidying.ends import minority_share
from catch_ml.tidying.outer_bases import packed_rows
from catch_ml.tidying.primers import find_primers

_LONGEST_READ = 301  # bases
_TWICE_A_KIT = {2 * (cycles + spare) for cycles in (100, 125, 150, 250, 300) for spare in (0, 1)}
_ALL = 0.99  # of the records have one length; merged reads vary more
_WORD, _GENES_SKIPPED = 16, 20  # bases sought in one in so many 16S genes: 0.05% match by chance
_MORE_VARIED = 0.25  # of the bases: more than a degenerate primer makes differ
_SHARED = 50  # first bases, which make two records copies of one template
_RESUMED = 24  # bases that go on alike after a gap
_LEAST_GAP = 4  # bases: shorter ones are a platform's errors
_GAP_SIZES = 8  # that trimming gives, and the relatives in one sample do not


def refuse_unsplit(singles: Sequence[Head]) -> None:
    """Of the files with records of one length, the largest speaks for all."""
    suspects = sorted(filter(_may_be_whole_spots, singles), key=lambda head: head.source.stored_size)
    for head in {max(map(len, head.letters)): head for head in suspects}.values():
        records = FirstRecords.of(head)
        if records.batch.records >= MIN_RECORDS and (
            _have_ragged_middles(records.batch.letters())
            or (_are_as_long_as_two(records) and not _are_single_reads(records))
        ):
            raise CatchError(
                f"{head.source.name}: each record may hold both mates end to end; if so, {SPLIT_ADVICE}; "
                "if these are single reads, list the files in a sample sheet"
            )


def _may_be_whole_spots(head: Head) -> bool:
    named_as_mate = any(
        mark.hint is Hint.STRONG or mark.before == f"{head.accession}_" for mark in head.marks
    )
    return bool(head.accession and not head.end and not named_as_mate and short_records(head.letters))


def _are_as_long_as_two(records: FirstRecords) -> bool:
    """Raw reads may fall a base short of the last cycle."""
    shortfalls = records.length - records.batch.places[:, LENGTH]
    if records.length in _TWICE_A_KIT:
        return bool(np.mean(abs(shortfalls) <= 2) > 0.5)
    possible = records.length > _LONGEST_READ and records.length % 2 == 0
    return possible and bool(np.mean(shortfalls == 0) > _ALL)


def _are_single_reads(records: FirstRecords) -> bool:
    """A second start, or a second strand, would have shown."""
    first, second = np.hsplit(records.bases, 2)
    if _begin_with_primer(second):
        return False
    if records.is_read_start(0) or _begin_with_primer(first):
        return True
    if _variety(second) > _variety(first) + _MORE_VARIED:
        return True
    probed = short_records(records.batch.letters())
    turned = map(reverse_complement, probed)
    return any(sum(map(_is_sense_throughout, own)) > len(probed) / 2 for own in (probed, turned))


def _begin_with_primer(bases: Bytes) -> bool:
    uniques, sizes = np.unique(bases, axis=0, return_counts=True)
    order = np.argsort(-sizes, kind="stable")
    return bool(find_primers(packed_rows(uniques[order]), sizes[order], at_end=False, unlisted=False))


def _variety(bases: Bytes) -> float:
    """Of the first few. A read begins at a primer, or with the conserved bases after one."""
    return float(minority_share(np.eye(UNKNOWN + 1)[bases[:, :_WORD]].sum(axis=0)).mean())


def _is_sense_throughout(letters: str) -> bool:
    return all(
        any(sense for _, sense in sites_in(half))
        or any(
            half[start : start + _WORD] in _some_genes() for start in range(0, len(half) - _WORD, _WORD // 2)
        )
        for half in (letters[: len(letters) // 2], letters[len(letters) // 2 :])
    )


@cache
def _some_genes() -> str:
    return "\n".join(load_isolates().sequences[::_GENES_SKIPPED])


def _have_ragged_middles(letters: list[str]) -> bool:
    """Where first mates were trimmed, copies of one template lack stretches of many sizes inside."""
    gaps = []
    for pair in pairwise(sorted(set(letters))):
        if (shared := Prefix.similarity(*pair)) >= _SHARED:
            for short, long in pair, pair[::-1]:
                if len(resumed := short[shared : shared + _RESUMED]) == _RESUMED:
                    gaps.append(long.find(resumed, shared) - shared)
    return len({gap for gap in gaps if gap >= _LEAST_GAP}) >= _GAP_SIZES
