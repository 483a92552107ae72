"""`prepare`: from raw FASTQ files to unique sequences."""

from collections.abc import Iterable
from typing import Any

from catch_ml.core.errors import CatchError, check_settings
from catch_ml.formats.sources import Location
from catch_ml.formats.tsv import check_exact
from catch_ml.preparation.gathering import prepare_samples
from catch_ml.preparation.lanes import Layout
from catch_ml.preparation.prepared import Prepared
from catch_ml.preparation.samples import find_samples
from catch_ml.preparation.settings import READ_SETTINGS, ReadSettings
from catch_ml.runtime.parallel import Progress, no_progress


def prepare(
    reads: Location | Iterable[Location] | Layout,
    *,
    threads: int | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Prepared:
    """Merge pairs, cut primers off, filter and dereplicate raw FASTQ reads.

    Parameters
    ----------
    reads
        A folder, FASTQ files or a sample sheet. Samples and mates are found by the files' names and reads.
    **settings
        Those of `catch_ml.preparation.ReadSettings`. What is left out comes from the data.

    Returns
    -------
    Prepared
        The unique sequences and the reads kept at each step. `write` saves them for `predict` and `infer`.
    """
    check_settings("prepare", settings, READ_SETTINGS)
    layout = reads if isinstance(reads, Layout) else find_samples(reads)
    prepared = prepare_samples(layout, ReadSettings(**settings), threads, progress)
    try:
        check_exact(layout.samples, "sample name", "infer will refuse these reads")
    except CatchError as error:
        prepared.warnings.append(f"{error}.")
    return prepared
