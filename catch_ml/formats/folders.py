"""The names in our own folders of results, and which files in one hold its sequences and counts."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from catch_ml.core.errors import CatchError
from catch_ml.formats.output import MANIFEST, SUMMARY

FEATURES, TABLE, BIOM, MEMBERS = "features.fasta", "table.tsv", "table.biom", "members.tsv"
UNIQUES, PREDICTIONS, CONTAMINANT_READS = "uniques.fasta", "predictions.tsv", "removed.tsv"
# By the file that marks a filtering command: its names for what stays and for what goes.
STEMS = {PREDICTIONS: ("nonchimeras", "chimeras"), CONTAMINANT_READS: ("noncontaminants", "contaminants")}


class Contents(NamedTuple):
    """`counts` go by the keywords of `read_study`. `samples` are those that the summary names."""

    files: list[Path]
    counts: dict[str, Path]
    samples: list[str]
    underscore_sizes: bool = False


def sample_file(folder: Path, sample: str) -> Path:
    """Where `prepare` puts a sample's unique sequences, with their sizes and mean qualities."""
    return folder / "samples" / f"{sample}.fastq.gz"


def own_samples(table: Path | None) -> list[str] | None:
    """The samples of a table that lies, as we wrote it, in a folder of ours; otherwise `None`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if table and json.loads((table.parent / MANIFEST).read_bytes())["files"][table.name]:
            return list(json.loads((table.parent / SUMMARY).read_bytes())["samples"])
    return None


def contents_of(folder: Path, with_counts: bool) -> Contents:
    """The reads that any of our commands left in a folder."""
    if not os.path.lexists(folder / SUMMARY):
        raise CatchError(
            f"{folder}: this is a folder; name the sequence files in it, "
            "or give raw reads to catch-ml prepare or catch-ml run"
        )
    stem = next((kept for mark, (kept, _) in STEMS.items() if (folder / mark).is_file()), None)
    fasta = folder / (UNIQUES if (folder / UNIQUES).is_file() and (folder / TABLE).is_file() else FEATURES)
    if not stem and fasta.is_file():
        return Contents([fasta], {"table": folder / TABLE} if with_counts else {}, [])
    files = []
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        summary = json.loads((folder / SUMMARY).read_bytes())
        samples, underscores = list(summary["samples"]), summary["parameters"].get("underscore_sizes", False)
        if not stem and samples and sample_file(folder, "").parent.is_dir():
            return Contents([sample_file(folder, name) for name in samples], {}, samples)
        files = sorted([*folder.glob(f"{stem}.fast[aq]"), *folder.glob(f"{stem}/*.fast[aq]*")])
        order = {sample: place for place, sample in enumerate(samples)}
        files.sort(key=lambda path: order.get(path.name.rpartition(".fast")[0], len(order)))
    if not files:
        raise CatchError(
            f"{folder}: these results are incomplete or hold no sequences; name the files to use"
        )
    return Contents(files, _counts_in(folder) if with_counts else {}, samples, underscores)


def _counts_in(folder: Path) -> dict[str, Path]:
    """The filtered table, or mothur's two files, by their keywords of `read_study`."""
    paths = sorted(folder.glob("table*"))
    if folder / BIOM in paths:  # the script for QIIME 2 makes an archive of the same counts
        paths = [path for path in paths if path.name != "table.qza"]
    if all(path.suffix in (".names", ".groups") for path in paths):
        return {path.suffix[1:]: path for path in paths}
    if len(paths) > 1:
        raise CatchError(f"{folder}: holds several tables; say with --table which has the counts")
    return {"table": paths[0]}
