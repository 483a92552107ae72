"""Notice several samples in the headers of one file."""

from collections import Counter

import numpy as np

from catch_ml.formats.headers import (
    barcodes_of,
    indexes_of,
    lima_barcodes_of,
    origin_of,
    relabelled_samples_of,
    samples_of,
)
from catch_ml.preparation.barcodes import (
    IN_DOUBT,
    MIN_OTHERS,
    are_many,
    index_tags,
    is_second_sample,
    other_barcodes,
    other_tags,
)

_UNASSIGNED = ("unclassified", "0")  # by Nanopore's software and by Illumina's


def may_name_several_samples(headers: list[str]) -> bool:
    """For a glance, in which no barcode need come twice."""
    if any(len(set(labels)) > 1 for labels in (*_names(headers), relabelled_samples_of(headers))):
        return True
    numbers, indexes = _numbers_and_indexes(headers)
    if any(len(set(calls)) > 1 for calls in (barcodes_of(headers), lima_barcodes_of(headers), numbers)):
        return True
    return may_be_several_indexes(indexes)


def name_several_samples(headers: list[str]) -> bool:
    relabelled = relabelled_samples_of(headers)
    if 2 * len(set(relabelled)) > len(headers):  # the names of single reads
        relabelled = []
    # A name is never misread, so any share counts.
    return any(_but_commonest(names).total() >= MIN_OTHERS for names in (*_names(headers), relabelled))


def call_several_barcodes(headers: list[str]) -> bool:
    numbers, indexes = _numbers_and_indexes(headers)
    for others in (
        _but_commonest(barcodes_of(headers)),
        _but_commonest_of_lane(lima_barcodes_of(headers), headers),
        _but_commonest_of_lane(numbers, headers),
    ):
        second = max((reads for call, reads in others.items() if call not in _UNASSIGNED), default=0)
        if are_many(others.total(), len(headers)) or is_second_sample(second, len(headers)):
            return True
    # A sample that was sequenced twice may have another index in each run.
    return may_be_several_indexes(indexes) and are_several_indexes(
        indexes, [origin_of(header)[0] for header in headers]
    )


def may_be_several_indexes(indexes: list[str]) -> bool:
    return (
        len(set(indexes)) > 1
        and other_tags(index_tags(indexes), np.zeros(len(indexes), np.int64))[0] >= IN_DOUBT
    )


def are_several_indexes(indexes: list[str], runs: list[str] | None = None) -> bool:
    """A read whose index hopped goes to the file of that index, so it never shows as a second one."""
    groups = np.unique(runs or [""] * len(indexes), return_inverse=True)[1]
    return other_barcodes(index_tags(indexes), groups).may_be_samples


def _names(headers: list[str]) -> tuple[list[str], list[str]]:
    # QIIME 1 starts each id with the sample's name, also where it had no barcodes to go by.
    return samples_of(headers), [
        header.split()[0].rpartition("_")[0] for header in headers if " orig_bc=" in header
    ]


def _numbers_and_indexes(headers: list[str]) -> tuple[list[str], list[str]]:
    """Illumina writes one or the other. By header, and empty where it has none."""
    if len(fields := indexes_of(headers)) != len(headers):
        fields = [next(iter(indexes_of([header])), "") if fields else "" for header in headers]
    return [each if each.isdigit() else "" for each in fields], [
        "" if each.isdigit() else each for each in fields
    ]


def _but_commonest_of_lane(calls: list[str], headers: list[str]) -> Counter[str]:
    """These are places in a list, which may differ from lane to lane."""
    by_lane: dict[tuple[str, str], list[str]] = {}
    for call, header in zip(calls, headers, strict=True) if len(set(calls)) > 1 else ():
        if call:
            by_lane.setdefault(origin_of(header), []).append(call)
    return sum(map(_but_commonest, by_lane.values()), Counter())


def _but_commonest(labels: list[str]) -> Counter[str]:
    return Counter(dict(Counter(labels).most_common()[1:]))
