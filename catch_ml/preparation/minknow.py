"""Nanopore's software writes a folder for each barcode, with a file for every few thousand reads."""

import re
from statistics import median

from catch_ml.formats.headers import barcodes_of
from catch_ml.formats.heads import Head
from catch_ml.tidying.noise import LEAST_NOISY_LENGTH

# Flow cell, verdict, barcode or its alias, the run's one or two ids, and the file's number.
_CHUNK = re.compile(r"([^_]+)_(pass|fail|skip)_(?:(.+?)_)??(?:[0-9a-f]{8}_){1,2}\d+")
_GUPPY_CHUNK = re.compile(r"fastq_runid_[0-9a-f]+(_\d+)+")
_BARCODE_FOLDER = re.compile(r"barcode\d+")
_READ_NAME = re.compile(r"\srunid=|^[0-9a-f]{8}(-[0-9a-f]{4}){3}-")
# Other platforms' software writes these two as well.
_HEADER = re.compile(rf"\s(barcode=|RG:Z:)|{_READ_NAME.pattern}")
_FAILED_FOLDERS = {"fastq_fail", "fastq_skip", "fail"}


def sample_of(head: Head) -> str | None:
    """The sample, if the file is one of its chunks."""
    in_barcode_folder = _BARCODE_FOLDER.fullmatch(head.folder.name)
    if chunk := _CHUNK.fullmatch(head.stem):
        return chunk[3] or (head.folder.name if in_barcode_folder else chunk[1])
    # Any other folder may be the user's, with a file for each sample.
    in_alias_folder = f"barcode_alias={head.folder.name}" in head.header.split()
    in_run = in_barcode_folder or in_alias_folder or _GUPPY_CHUNK.fullmatch(head.stem)
    return head.folder.name if in_run and is_nanopore(head) else None


def is_nanopore(head: Head) -> bool:
    """An empty file cannot say otherwise. An archive renames the reads, but they stay long and unlike."""
    if not head.names or _HEADER.search(head.header):
        return True
    return median(map(len, head.letters)) >= LEAST_NOISY_LENGTH and len(set(head.letters)) == len(
        head.letters
    )


def is_read_name(header: str) -> bool:
    """Whether only Nanopore's software would write this header."""
    return bool(_READ_NAME.search(header))


def confirms(head: Head) -> bool:
    """Whether the reads can be those of the sample that the file is named for."""
    barcode, sample = barcode_of(head) or "", sample_of(head) or ""
    contradicted = barcode != sample and all(map(_BARCODE_FOLDER.fullmatch, (barcode, sample)))
    return is_nanopore(head) and not contradicted


def barcode_of(head: Head) -> str | None:
    return next(iter(barcodes_of([head.header])), None)


def has_failed(head: Head) -> bool:
    if chunk := _CHUNK.fullmatch(head.stem):
        return chunk[2] != "pass"
    return is_nanopore(head) and not _FAILED_FOLDERS.isdisjoint(head.folder.parts[-2:])


def is_unclassified(head: Head) -> bool:
    named = "unclassified" in (head.folder.name, head.stem.rpartition("_")[2], barcode_of(head))
    return sample_of(head) == "unclassified" or (named and bool(_HEADER.search(head.header)))
