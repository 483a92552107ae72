"""From the files of a study to its unique sequences: survey, stream, and put the samples together."""

from collections import Counter
from itertools import islice

import numpy as np

from catch_ml.core.errors import CatchError
from catch_ml.formats.study import as_counted
from catch_ml.preparation.amplicon_names import amplicon_names, assay_marks, united_marks
from catch_ml.preparation.dropped import Strays, fair_sample, taxon_warnings
from catch_ml.preparation.joining import settle_gaps
from catch_ml.preparation.lanes import Layout
from catch_ml.preparation.losses import KEPT, NO_OVERLAP, NO_PRIMER, account, check_any_kept, loss_warnings
from catch_ml.preparation.multiplexing import PoolWatch
from catch_ml.preparation.noisy_reads import prepare_noisy
from catch_ml.preparation.noisy_survey import has_noisy_reads
from catch_ml.preparation.prepared import Prepared
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.streaming import MOST_STRAYS, STAGE, Streamed, stream
from catch_ml.preparation.survey import Survey
from catch_ml.runtime.parallel import Progress, thread_count
from catch_ml.tidying.dereplication import by_abundance, pool, totals_of
from catch_ml.tidying.steps import trim

_MOST_PASSES = 3  # over the reads; a later one is for an amplicon that only the one before could show
_ABUNDANT = 2000  # sequences that stand for what was kept


def prepare_samples(
    layout: Layout, settings: ReadSettings, threads: int | None, progress: Progress
) -> Prepared:
    progress(STAGE, 0, len(layout.samples))
    if has_noisy_reads(layout):
        return prepare_noisy(layout, settings, threads, progress)
    watch = PoolWatch(layout, settings, noisy=False)
    try:
        survey = Survey(layout.lanes, settings)
    except CatchError:
        watch.look_ahead(layout.lanes)  # the barcodes of a pool can pass for an unlisted primer
        raise
    for passes in range(1, _MOST_PASSES + 1):
        samples = stream(layout.lanes, survey, watch, thread_count(threads), progress)
        if passes == _MOST_PASSES or not _reconsider(survey, list(samples.values())):
            break
    plan, fates = survey.plan, np.array([sample.fates for sample in samples.values()])
    merged, joined = ([getattr(each, kind) for each in samples.values()] for kind in ("merged", "joined"))
    gaps = settle_gaps(merged, joined, plan.halves[0] if plan.halves else 0, plan.mixed_strands)
    uniques, failed = zip(*map(gaps.closed, merged, joined, strict=True), strict=True)
    fates[:, KEPT] -= failed
    fates[:, NO_OVERLAP] += failed
    check_any_kept(fates, layout.lanes[0].forward.name)
    amplicons, qualities = pool(dict(zip(samples, uniques, strict=True)))
    marks = assay_marks(amplicons, list(samples.values()), gaps) if plan.marks else [1] * len(amplicons)
    notices = [*layout.notices, *survey.notices]
    warnings = [text for sample in samples.values() for text in sample.warnings] + survey.warnings
    if reads := sum(gaps.reads_apart(sample) for sample in joined):
        (warnings if 2 * reads > fates[:, KEPT].sum() else notices).append(
            f"{reads:,} pairs do not overlap, as their amplicon is too long, or only inside a repeat. "
            "Their first {} and last {} bases were joined by ten N.".format(*plan.halves or ())
        )
    if plan.mixed_strands:
        turned = trim(amplicons, qualities, threads, keep_primers=True, mixed=True)
        amplicons, qualities = as_counted(turned.amplicons), turned.qualities or qualities
        marks = united_marks(marks, turned.amplicons.unique_of_record)
        notices += turned.notices
    kept, dropped = account(fates, list(samples), plan.merges)
    warnings += loss_warnings(fates, list(samples))
    warnings += taxon_warnings({name: sample.lost for name, sample in samples.items()})
    names = amplicon_names(marks, amplicons.sizes.tolist(), plan.assays)
    return Prepared(
        amplicons, qualities, kept, dropped, plan.described(), layout.paths, notices, warnings, names
    )


def _reconsider(survey: Survey, samples: list[Streamed]) -> bool:
    drawn: Strays = Counter()
    for sample in samples:
        drawn.update(sample.strays)
    strays: Counter[str] = Counter()
    for (_, sequence), reads in fair_sample(drawn, MOST_STRAYS).items():
        strays[sequence] += reads
    if not strays:
        return False
    fates = np.sum([sample.fates for sample in samples], axis=0)
    share = fates[NO_PRIMER] / fates.sum() / strays.total()
    kept = by_abundance(totals_of((part for each in samples for part in (each.merged, each.joined)), 2))
    return survey.reconsider(strays, share, list(islice(kept, _ABUNDANT)))
