"""`infer` and `sweep`: from a user's sequences to features, by any method."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs
from catch_ml.core.errors import CatchError
from catch_ml.core.qualities import Qualities
from catch_ml.formats.study import Study
from catch_ml.inference.base_qualities import with_qualities
from catch_ml.inference.engine.job import NONE, Job
from catch_ml.inference.engine.kinds import infer_by_kind
from catch_ml.inference.methods import (
    CHEN_THRESHOLDS,
    METHODS,
    Thresholds,
    default_method,
    load_method,
    settings_of,
    thresholds_of,
)
from catch_ml.inference.result import Inference, Sweep
from catch_ml.runtime.parallel import Progress, no_progress, thread_count
from catch_ml.tidying.steps import Trimmed, trim
from catch_ml.tidying.strand_votes import facing_words
from catch_ml.workflows.inputs import Counts, Input, is_noisy_study, read_study

_FEW_COPIES = (
    "Few reads may be exact copies of each other: remove primers, filter by quality and cut to one length "
    "first, cluster with --method uclust, or use --method consensus for Nanopore reads."
)
_TOO_RARE = (
    "The other organisms have too few reads for a consensus; give all samples at once, or sequence deeper."
)


def infer(
    reads: Input,
    method: str | None = None,
    *,
    keep_primers: bool = False,
    qualities: Qualities | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Inference:
    """Infer ASVs or OTUs, and count their reads in each sample.

    Parameters
    ----------
    reads
        The result of `predict`, the folder that it wrote, or anything that `read_study` takes.
    method
        One of `catch_ml.inference.methods.METHODS`: by default `unoise3`, or `consensus` for noisy reads.
    keep_primers
        Neither look for primers nor cut them off.
    qualities
        For `dada2` on `Amplicons`. FASTQ input brings its own.
    threads
        All cores by default. The result does not depend on it.
    **settings
        The method's own, such as `threshold=0.03` or `min_size=8`, and the keywords of `read_study`.
    """
    return next(_infer_each(reads, method, [{}], keep_primers, qualities, threads, progress, **settings))


def sweep(reads: Input, method: str, thresholds: Thresholds = CHEN_THRESHOLDS, **options: Any) -> Sweep:
    """`infer` at each of `thresholds`, with its other arguments. Distances are measured once.

    They are numbers, or text such as "0.01,0.03", "0.01:0.10" (in steps of 0.01) or "0.01:0.03:0.005".
    """
    if "threshold" in options:
        raise CatchError("a sweep has thresholds of its own; leave out threshold")
    rising = thresholds_of(method, thresholds)
    results = list(_infer_each(reads, method, [{"threshold": each} for each in rising[::-1]], **options))
    return Sweep(dict(zip(rising, results[::-1], strict=True)))


def method_for(study: Study, method: str | None) -> str:
    """The user's choice, or else the one that suits the reads."""
    return method.lower() if method else default_method(is_noisy_study(study))


def _infer_each(
    reads: Input,
    method: str | None,
    variants: list[dict[str, float]],
    keep_primers: bool = False,
    qualities: Qualities | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **given: Any,
) -> Iterator[Inference]:
    counts = {name: given.pop(name) for name in Counts.__annotations__ if name in given}
    threads = thread_count(threads)
    if method:
        settings_of(method.lower(), given | variants[0])  # fail early
    study = read_study(reads, progress=progress, **counts)
    method = method_for(study, method)
    settings = [settings_of(method, given | variant) for variant in variants]
    origin, amplicons = study.origin or study, study.amplicons
    qualities = (study.qualities or qualities) if METHODS[method].qualities else None
    if METHODS[method].qualities and qualities is None:
        amplicons, qualities = with_qualities(origin)
    elif qualities and not qualities.fit(amplicons):
        raise CatchError(
            "these qualities belong to other reads; leave them out, and give the result of prepare"
        )
    if METHODS[method].noisy:
        trimmed = _as_they_are(study, method)
    else:
        trimmed = trim(amplicons, qualities, threads, keep_primers, mixed=False)
    memo: dict[str, Any] = {}
    for each in settings:
        job = Job(trimmed.amplicons, trimmed.packed, trimmed.qualities, threads, progress, memo)
        job.keep_primers = keep_primers
        job.notices, job.warnings = study.notices + trimmed.notices, study.warnings + trimmed.warnings
        result = _find_features(job, method, each, origin)
        if result.feature_of_unique is not None:
            found = result.feature_of_unique[trimmed.amplicons.unique_of_record]
            result = replace(result, feature_of_unique=found, feature_of_record=_by_record(found, study))
        yield result


def _as_they_are(study: Study, method: str) -> Trimmed:
    """For a method that cuts and turns the reads itself. It looks at each distinct sequence once."""
    amplicons = study.amplicons
    if amplicons.has_abundances and len(amplicons) and not is_noisy_study(study):
        raise CatchError(
            f"{study.name}: {method} is for noisy long reads, and these are not; leave out --method"
        )
    return Trimmed(replace(amplicons, unique_of_record=np.arange(len(amplicons))), pack([]), None, [], [])


def _by_record(features: Longs, study: Study) -> Longs:
    """After a filter these are the records that it was given, and those that it removed have no feature."""
    if not (origin := study.origin):
        return features[study.amplicons.unique_of_record]
    known = dict(zip(study.amplicons.sequences, features.tolist(), strict=True))
    features = np.array([known.get(sequence, NONE) for sequence in origin.amplicons.sequences], np.int64)
    return np.where(origin.sizes > 0, features[origin.amplicons.unique_of_record], NONE)


def _find_features(job: Job, method: str, settings: dict[str, Any], study: Study) -> Inference:
    amplicons = job.amplicons
    noisy = METHODS[method].noisy
    if METHODS[method].unit == "ASV" and not amplicons.has_abundances and not noisy:
        raise CatchError(
            f"{study.name}: no abundances found (every read is unique), and {method} needs them; "
            "give counts with --table or ;size=N, cluster with --method uclust, or use --method "
            "consensus for Nanopore reads"
        )
    job.steps["input"] = amplicons.depths
    find = partial(load_method(method), **settings)
    features, members = find(job)[::2] if noisy else infer_by_kind(job, find)
    if words := study.forward_words:
        turned = facing_words(features.sequences, words)
        features = Amplicons.merged(turned, features.counts, features.samples, features.has_abundances)
        members = np.append(features.unique_of_record, NONE)[members]
    of_unique = members if METHODS[method].members else None
    job.steps["in features"] = features.depths
    kept, given = int(features.sizes.sum()), int(amplicons.sizes.sum())
    if not given:
        job.warnings.append(f"{study.name} holds no reads.")
    elif 3 * kept < given:
        job.warnings.append(
            f"{method} kept only {kept:,} of {given:,} reads. {_TOO_RARE if noisy else _FEW_COPIES}"
        )
    return Inference(
        features,
        of_unique,
        method,
        settings,
        job.steps,
        job.notices,
        job.warnings,
        job.details,
        study,
        job.chimeric,
    )
