"""Noisy long reads: gather them into templates, and count them by each one's consensus."""

from dataclasses import replace

import numpy as np
import pandas as pd

from catch_ml.alignment.encoding import pack
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import brief
from catch_ml.core.letters import reverse_complement
from catch_ml.inference.engine.job import NONE, Found, Job
from catch_ml.templates.bare_reads import BareReads, copies_of
from catch_ml.templates.degenerate import LevelledReads, find_degenerate
from catch_ml.templates.gathered import ALIKE_IN_LENGTH, Gathered
from catch_ml.templates.placing import place
from catch_ml.templates.pruning import exact_joins
from catch_ml.templates.rounds import DRAFTS, find_templates
from catch_ml.tidying.flanks import find_cores
from catch_ml.tidying.strands import find_reversed

_LEAST_READS, _READS_PER_RATE = 8, 140  # the consensus of fewer has over a hundredth of its bases wrong
_READS_FOR_A_RATE, _UNLIKE_FOLD, _LEAST_GAP_RATE = 30, 3, 0.002  # samples of one run differ far less


def consensus(job: Job, *, min_size: int | None = None, keep_chimeras: bool = False) -> Found:
    """By default `min_size` goes by the error rate: 8 reads up to 6% errors, and 14 at 10%."""
    reads = job.amplicons
    cores, flanks = find_cores(reads.sequences, job.threads, job.keep_primers)
    bare = BareReads(reads.sequences, cores, copies_of(reads.sizes))
    # Among few reads, each would be its own draft and gather no others.
    drafts = min(DRAFTS, len(bare.drawn) // _LEAST_READS + 1)
    gathered = find_templates(bare, job.threads, job.progress, drafts)
    if primers := find_degenerate(bare, gathered):
        bare = LevelledReads(bare.sequences, cores, bare.copies, primers)
        gathered = find_templates(bare, job.threads, job.progress, drafts)
        job.notices.append("Degenerate primers are still on; the features have their commonest form.")
    gathered = _by_length(bare, gathered, job.threads)
    templates, errors = gathered.templates, gathered.errors
    least = min_size or max(_LEAST_READS, round(_READS_PER_RATE * errors.rate))
    job.details |= {"error_rate": round(errors.rate, 4), "min_size": least}
    job.notices += [f"Cut off {flanks}."] * bool(flanks)

    job.warnings += _unlike_samples(reads, gathered)

    closest, fitting = gathered.closest, errors.explain(gathered.placed) & gathered.alike
    sizes = np.bincount(closest[fitting], reads.sizes[fitting], len(templates) + 1)
    rows = np.flatnonzero(fitting & (sizes[closest] >= least))
    counted = Amplicons.merged([templates[each] for each in closest[rows]], reads.counts[rows], reads.samples)
    chimeric = exact_joins(counted.sequences, counted.sizes, job.threads) & (not keep_chimeras)
    if not keep_chimeras:
        job.note_chimeras(counted.counts[chimeric])
    clean = np.flatnonzero(~chimeric)
    features = Amplicons.merged(_on_sense_strand(counted.at(clean)), counted.counts[clean], reads.samples)
    feature_of_template, feature_of_unique = np.full(len(counted), NONE), np.full(len(reads), NONE)
    feature_of_template[clean] = features.unique_of_record
    feature_of_unique[rows] = feature_of_template[counted.unique_of_record]
    return Found(features, feature_of_unique[job.row_of_cell], feature_of_unique)


def _by_length(reads: BareReads, gathered: Gathered, threads: int | None) -> Gathered:
    """A short amplicon's read fits a long template that holds it as well as its own. Try the short alone."""
    placed, lengths = gathered.placed.copy(), np.array(list(map(len, gathered.templates)), np.int64)
    rows, order = np.flatnonzero(gathered.copies & ~gathered.alike), np.argsort(lengths, kind="stable")
    eligible = np.searchsorted(ALIKE_IN_LENGTH * lengths[order], placed["length"].to_numpy()[rows])
    again = place(reads.at, rows, [gathered.templates[each] for each in order], threads, eligible)
    again = again.assign(closest=order[again["closest"]].astype(np.int32)).set_axis(rows)
    better = again[again["found"] & (again["single_edits"] <= placed["single_edits"][rows])]
    placed.loc[better.index] = better
    return replace(gathered, placed=placed)


def _unlike_samples(reads: Amplicons, gathered: Gathered) -> list[str]:
    """The errors are taken to be alike in all samples. Gaps show them even in a read without a template."""
    cells, placed = reads.counts[gathered.alike].tocoo(), gathered.placed[gathered.alike]
    gaps = pd.Series((placed["gaps"] / placed["span"]).to_numpy()[cells.row]).groupby(cells.col)
    typical = gaps.median()[gaps.size() >= _READS_FOR_A_RATE]
    if typical.empty or typical.max() <= _UNLIKE_FOLD * max(typical.min(), _LEAST_GAP_RATE):
        return []
    worst, best = (brief(reads.samples[int(sample)]) for sample in (typical.idxmax(), typical.idxmin()))
    return [
        f"The reads of {worst} have far more errors than those of {best}, as from another kind of flow cell. "
        "Its recurring errors may have become features; infer each kind apart."
    ]


def _on_sense_strand(sequences: list[str]) -> list[str]:
    turned = find_reversed(sequences, pack(sequences)).tolist() if sequences else []
    return [reverse_complement(each) if turn else each for each, turn in zip(sequences, turned, strict=True)]
