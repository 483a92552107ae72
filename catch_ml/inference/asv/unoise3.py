"""UNOISE3 (Edgar 2016): denoise by abundance skew, drop exact chimeras, and map all reads to what is left."""

import numpy as np

from catch_ml.core.errors import CatchError
from catch_ml.inference.engine.bimeras import uchime3_chimeras
from catch_ml.inference.engine.greedy import centroids_among, cluster, map_reads
from catch_ml.inference.engine.job import Found, Job
from catch_ml.inference.engine.matching import Rule

_MAX_DISTANCE, _MAX_REJECTS = 0.10, 32  # as in vsearch
_INDELS = 4  # cost nothing in the skew rule, so the search leaves room for a few


def unoise3(
    job: Job, *, min_size: int = 8, alpha: float = 2.0, threshold: float = 0.03, keep_chimeras: bool = False
) -> Found:
    """`threshold` is the distance up to which reads are mapped."""
    if alpha == 0:
        raise CatchError("alpha must be above 0; the published value is 2")
    rows, sizes = job.rows(min_size), job.amplicons.sizes
    if len(rows):
        # No skew in the data allows more substitutions than this, so there is no need to search further.
        substitutions = np.log2(sizes[rows[0]] / sizes[rows[-1]]) / alpha
        reach = min(_MAX_DISTANCE, (substitutions + _INDELS) / np.median(job.lengths[rows]))
        rule = Rule(_MAX_DISTANCE, max_rejects=_MAX_REJECTS, alpha=alpha)
        rows = centroids_among(cluster(job, rows, rule, reach))
    if keep_chimeras:
        return job.by_centroid(map_reads(job, job.rows(), rows, threshold))
    chimeras = uchime3_chimeras(job.sequences, rows, sizes[rows])
    mapped = map_reads(job, job.rows(), rows[~chimeras], threshold)
    job.note_chimeras(job.unmapped(rows[chimeras], mapped))
    return job.by_centroid(mapped)
