"""Noisy long reads: gather them into templates, and count them by each one's consensus."""

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.letters import reverse_complement
from catch_ml.inference.engine.job import NONE, Found, Job
from catch_ml.templates.bare_reads import BareReads
from catch_ml.templates.rounds import find_templates
from catch_ml.tidying.flanks import find_cores
from catch_ml.tidying.strands import find_reversed

_LEAST_READS, _READS_PER_RATE = 8, 140  # the consensus of fewer has over a hundredth of its bases wrong


def consensus(job: Job, *, min_size: int | None = None) -> Found:
    """By default `min_size` goes by the error rate: 8 reads up to 6% errors, and 14 at 10%."""
    reads = job.amplicons
    cores, flanks = find_cores(reads.sequences, job.threads, job.keep_primers)
    gathered = find_templates(BareReads(reads.sequences, cores), job.threads, job.progress)
    templates, errors = gathered.templates, gathered.errors
    least = min_size or max(_LEAST_READS, round(_READS_PER_RATE * errors.rate))
    job.details |= {"error_rate": round(errors.rate, 4), "min_size": least}
    job.notices += [f"Cut off {flanks}."] * bool(flanks)

    closest, fitting = gathered.closest, errors.explain(gathered.placed) & gathered.alike
    sizes = np.bincount(closest[fitting], reads.sizes[fitting], len(templates) + 1)
    rows = np.flatnonzero(fitting & (sizes[closest] >= least))
    if len(rows):
        turned = find_reversed(templates, pack(templates))
        templates = [
            reverse_complement(each) if turn else each for each, turn in zip(templates, turned, strict=True)
        ]
    features = Amplicons.merged(
        [templates[each] for each in closest[rows]], reads.counts[rows], reads.samples
    )
    feature_of_unique = np.full(len(reads), NONE)
    feature_of_unique[rows] = features.unique_of_record
    return Found(features, feature_of_unique[job.row_of_cell], feature_of_unique)
