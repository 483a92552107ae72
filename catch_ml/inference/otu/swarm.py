"""Swarm (Mahé et al. 2015): OTUs grow from the most abundant sequences in small steps, never uphill."""

import numpy as np

from catch_ml.alignment.distances import EDITS, Metric
from catch_ml.core.arrays import Longs
from catch_ml.core.errors import CatchError
from catch_ml.inference.engine.job import NONE, Found, Job
from catch_ml.inference.engine.one_edit import one_edit_pairs
from catch_ml.inference.otu.cutoff import otus
from catch_ml.inference.otu.neighbours import Graph, Ruler, close_pairs, new_graph, other_end, shared_pairs
from catch_ml.runtime.jit import kernel

_MAPPING_RADIUS = 0.03  # for reads under `min_size`: swarm has no radius, so the usual one
_MAX_DIFFERENCES = 255  # swarm's own limit


def swarm(
    job: Job,
    *,
    differences: int = 1,
    threshold: float | None = None,
    min_size: int = 1,
    fastidious: bool = True,
    boundary: int = 3,
) -> Found:
    """A step is at most `differences` edits, or `threshold` times the median length, but at least one.

    With steps of one, `fastidious` grafts OTUs of under `boundary` reads onto larger ones two edits away.
    """
    if threshold is not None:
        if differences != 1:
            raise CatchError("differences and threshold both set the size of swarm's steps; give only one")
        differences = max(1, int(threshold * np.median(job.lengths[job.rows()]) + 1e-9))
    if not 1 <= differences <= _MAX_DIFFERENCES:
        raise CatchError(f"swarm takes steps of 1 to {_MAX_DIFFERENCES} differences, not {differences}")
    job.details["differences"] = differences
    ruler = Ruler(job.sequences, Metric(EDITS))

    def partition(rows: Longs) -> Longs:
        ends = one_edit_pairs(job, rows) if differences == 1 else shared_pairs(job, rows, ruler, differences)
        sizes, seeds = job.amplicons.sizes[rows], np.full(len(rows), NONE, np.int64)
        _grow(new_graph(ends[0], ends[1], len(rows)), sizes, seeds, np.empty_like(seeds))
        is_light = np.bincount(seeds, sizes)[seeds] < boundary
        if fastidious and differences == 1 and is_light.any() and not is_light.all():
            light, heavy = np.flatnonzero(is_light), np.flatnonzero(~is_light)
            pairs = close_pairs(job, rows[light], ruler, 2, rows[heavy])
            stocks = np.full(len(rows), len(rows))
            np.minimum.at(stocks, seeds[light[pairs.queries]], heavy[pairs.targets])
            grafted = stocks[seeds] < len(rows)
            seeds[grafted] = seeds[stocks[seeds[grafted]]]
        return seeds

    return otus(job, min_size, max(_MAPPING_RADIUS, threshold or 0), partition)


@kernel
def _grow(graph: Graph, sizes: Longs, seeds: Longs, waiting: Longs) -> None:
    for seed in range(len(seeds)):
        if seeds[seed] != NONE:
            continue
        seeds[seed], waiting[0], count = seed, seed, 1
        while count:
            count -= 1
            node = waiting[count]
            for link in graph.links[graph.starts[node] : graph.starts[node + 1]]:
                other = other_end(graph, link, node)
                if seeds[other] == NONE and sizes[other] <= sizes[node]:
                    seeds[other], waiting[count] = seed, other
                    count += 1
