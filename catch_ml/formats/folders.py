"""The names in our own folders of results, and which files in one hold its sequences and counts."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from catch_ml.core.errors import CatchError
from catch_ml.formats.manifest import MANIFEST, SUMMARY, Manifest

FEATURES, TABLE, BIOM, MEMBERS = "features.fasta", "table.tsv", "table.biom", "members.tsv"
UNIQUES, PREDICTIONS, CONTAMINANT_READS = "uniques.fasta", "predictions.tsv", "removed.tsv"
READS = "reads.tsv"
FORWARD_WORDS = "forward_words"  # among the parameters of a summary
AMPLICON_PREFIX = "amplicon_"  # of the subfolders of `prepare`
_LONGEST_LABEL = 60  # characters: two unlisted primers fit, and paths stay short
# By the file that marks a filtering command: its names for what stays and for what goes.
STEMS = {PREDICTIONS: ("nonchimeras", "chimeras"), CONTAMINANT_READS: ("noncontaminants", "contaminants")}


class Contents(NamedTuple):
    """`counts` go by the keywords of `read_study`. The summary names `samples`, and the
    `subfolders` of amplicons, and those that are `overlapping`.

    It also says if the reads proved `noisy`, which they may no longer show without their adapters,
    and has their `forward_words`.
    """

    command: str
    files: list[Path]
    counts: dict[str, Path]
    samples: list[str]
    underscore_sizes: bool
    subfolders: list[str]
    overlapping: list[str]
    noisy: bool | None
    forward_words: list[str]


def sample_file(sample: str) -> str:
    """Where `prepare` puts a sample's unique sequences, with their sizes and mean qualities."""
    return f"samples/{sample}.fastq.gz"


def amplicon_folders(amplicons: Iterable[str]) -> dict[str, str]:
    """A subfolder for each name, valid on any system and distinct even on one that ignores case."""
    folders: dict[str, str] = {}
    for name in amplicons:
        folder = stem = AMPLICON_PREFIX + "-".join(re.findall("[A-Za-z0-9]+", name))[:_LONGEST_LABEL]
        number = 1
        while folder.lower() in map(str.lower, folders.values()):
            folder = f"{stem}_{(number := number + 1)}"
        folders[name] = folder
    return folders


def check_together(name: str, overlapping: list[str], remedy: str) -> list[str]:
    """For several amplicons that are given as one input. Returns a notice."""
    if overlapping:
        raise CatchError(
            f"{name}: the amplicons {' and '.join(overlapping)} overlap, so one would pass for errors of the "
            f"other; use catch-ml run, or {remedy}"
        )
    return [f"Took several amplicons together; to judge each apart, as run does, {remedy}."]


def own_samples(table: Path | None) -> list[str] | None:
    """The samples of a table that lies, as we wrote it, in a folder of ours; otherwise `None`."""
    return list(_summary(table.parent).get("samples", ())) or None if table and _is_ours(table) else None


def counts_beside(sequences: Path) -> dict[str, Path]:
    """The counts that we wrote with a file of sequences, going by its name. A pipeline may have linked it."""
    ours = [FEATURES, *(f"{kept}.fasta" for kept, _ in STEMS.values())]
    for path in (sequences, sequences.resolve()):
        if path.name in ours:
            listed = _tables(path.parent, _manifest_of(path.parent) or Manifest("", {TABLE: 0}))
            if listed and all(map(Path.is_file, listed.values())):
                return listed
    return {}


def contents_of(folder: Path, with_counts: bool) -> Contents:
    """The reads that any of our commands left in a folder. Files that came later play no part."""
    manifest = _manifest_of(folder)
    if not (manifest or (folder / SUMMARY).exists()):
        raise CatchError(
            f"{folder}: this is a folder; name the sequence files in it, "
            "or give raw reads to catch-ml prepare or catch-ml run"
        )
    if not manifest and (folder / FEATURES).exists():  # these names are fixed, so a copy needs no list
        manifest = Manifest("infer", {FEATURES: 0, TABLE: 0})
    if not manifest:
        raise CatchError(
            f"{folder}: has no readable {MANIFEST}, the hidden list of its results; copy that too, "
            "or name the files of sequences and counts"
        )
    summary, names = _summary(folder), [PurePosixPath(name) for name in manifest.files]
    samples = list(summary.get("samples", ()))
    stem = next((kept for mark, (kept, _) in STEMS.items() if mark in manifest.files), None)
    stem = stem or {"prepare": "samples", "simulate": "uniques"}.get(manifest.command, "features")
    files = [folder / name for name in names if name.parts[0] in (stem, f"{stem}.fasta", f"{stem}.fastq")]
    order = {sample: place for place, sample in enumerate(samples)}
    files.sort(key=lambda path: order.get(path.name.rpartition(".fast")[0], len(order)))
    counts = _tables(folder, manifest) if with_counts else {}
    if not files or not summary:
        raise CatchError(
            f"{folder}: these results are incomplete or hold no sequences; name the files to use"
        )
    if gone := next((path for path in [*files, *counts.values()] if not path.exists()), None):
        raise CatchError(f"{gone}: is missing from these results; put it back, or name the files to use")
    underscores = summary.get("parameters", {}).get("underscore_sizes", False)
    subfolders = [own["folder"] for own in summary.get("amplicons", {}).values() if "folder" in own]
    noisy = any(summary.get(part, {}).get("noisy") for part in ("parameters", "model")) or None
    words = summary.get("parameters", {}).get(FORWARD_WORDS, [])
    overlapping = summary.get("overlapping", [])
    return Contents(
        manifest.command, files, counts, samples, underscores, subfolders, overlapping, noisy, words
    )


def _tables(folder: Path, manifest: Manifest) -> dict[str, Path]:
    """By their keywords of `read_study`. Beside table.tsv, table.biom has the same counts."""
    names = [TABLE] if TABLE in manifest.files else manifest.files
    paths = (folder / name for name in names if name.startswith("table."))
    return {path.suffix[1:] if path.suffix in (".names", ".groups") else "table": path for path in paths}


def _is_ours(path: Path) -> bool:
    with suppress(OSError):  # a folder that is closed to us
        return bool((manifest := _manifest_of(path.parent)) and manifest.is_intact(path.parent, path.name))
    return False


def _manifest_of(folder: Path) -> Manifest | None:
    """Each threshold of a sweep, and each amplicon of `prepare`, is a whole result, in a subfolder."""
    if manifest := Manifest.read(folder):
        return manifest
    outer = Manifest.read((folder := folder.resolve()).parent)
    return outer.within(folder.name) if outer and f"{folder.name}/{SUMMARY}" in outer.files else None


def _summary(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / SUMMARY).read_bytes()))
    return {}
