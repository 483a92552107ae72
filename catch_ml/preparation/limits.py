"""Set the lengths and the quality filter of a plan whose assays are known."""

import numpy as np

from catch_ml.alignment.encoding import pack
from catch_ml.alignment.patterns import LEAST_OVERLAP
from catch_ml.core.arrays import Flags
from catch_ml.core.letters import SHORTEST_HALF
from catch_ml.preparation.adapters import ADAPTERS, SOME_READS
from catch_ml.preparation.assays import Inserts
from catch_ml.preparation.lengths import common_length, halves_to_keep, least_length
from catch_ml.preparation.losses import KEPT
from catch_ml.preparation.plan import Fragments, Plan
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import cut, distinct, expected_errors, sequences_of, take
from catch_ml.tidying.sites import SEEN_PART
from catch_ml.tidying.strands import find_reversed

_SHORTEST_ITS = 200  # bases, with the primers


def set_limits(plan: Plan, mates: list[Reads], fragments: Fragments, keeps_bare: Flags) -> list[str]:
    """From surveyed `mates` and their `fragments`. Returns notices."""
    settings, read_length = plan.settings, int(np.median(mates[0].lengths))
    inserts = plan.inserts(fragments.reads)
    usable = fragments.usable & (keeps_bare | ~plan.are_bare(inserts))
    trimmed = cut(fragments.reads, inserts.cuts)
    plan.min_lengths = []
    for number, assay in enumerate(plan.assays):
        own = sequences_of(trimmed, np.flatnonzero(usable & (inserts.assays == number)))
        plan.min_lengths.append(settings.min_length or least_length(assay, own, read_length))
    usual_errors = max(2.0, round(read_length / 500, 1))  # Caruso et al.'s 2, and more for long reads
    plan.max_errors = usual_errors if settings.max_errors is None else settings.max_errors
    plan.max_joined_errors, plan.halves, plan.common_length = plan.max_errors, None, None
    notices = _set_common_length(plan, fragments, inserts, usable)

    reads, fates, *_ = plan.finish(fragments, keeps_bare=True)
    kept = usable & (fates == KEPT)
    # The poorest reads found most of the spurious OTUs, so halve the limit where that costs few.
    # Joined pairs keep it, as no overlap mends their errors.
    better = expected_errors(reads)[kept] <= plan.max_errors / 2
    if settings.max_errors is None and kept.any() and better.mean() >= 0.8:
        plan.max_errors /= 2
    learned = kept | (usable & fragments.apart)
    plan.mixed_strands |= bool(plan.are_bare(inserts)[learned].any()) and _on_both_strands(reads, learned)
    if plan.merges and settings.forward_only is None:
        _set_halves(plan, mates, fragments, usable)
    return notices


def _set_common_length(plan: Plan, fragments: Fragments, inserts: Inserts, usable: Flags) -> list[str]:
    if not plan.open_ended or plan.settings.truncate is not None or not usable.any():
        return []
    rows = np.flatnonzero(usable & ~inserts.complete & ~fragments.at_adapter & ~fragments.dark)
    adapter = max((len(ADAPTERS[name]) for name in plan.adapters), default=0)
    margin = LEAST_OVERLAP if inserts.complete[usable].mean() >= SOME_READS else adapter
    its = any(start and not end and start.primer.marker == "ITS" for start, end, _ in plan.assays)
    if its and np.median(fragments.reads.lengths) >= _SHORTEST_ITS:
        margin = max(margin, SEEN_PART)  # its length varies so much that some taxon may end just there
    chosen = common_length(fragments.reads, inserts, rows, plan.assays, margin, plan.max_errors)
    if not chosen or chosen[0] < max(plan.min_lengths):
        return []
    plan.common_length, flaw = chosen
    return [f"Cut reads to {plan.common_length} bases, as their ends are {flaw}."]


def _set_halves(plan: Plan, mates: list[Reads], fragments: Fragments, usable: Flags) -> None:
    """From all pairs that are longer than a read, as the survey may have none that is too long."""
    long = usable & (fragments.reads.lengths >= fragments.seams) & ~fragments.dark
    rows = np.flatnonzero(long if long.any() else usable)
    pairs = plan.end_to_end([take(mate, rows) for mate in mates])
    inserts = plan.inserts(pairs)
    left, right = halves_to_keep(pairs, fragments.seams[rows], inserts, plan.assays, plan.max_joined_errors)
    if min(left, right) >= SHORTEST_HALF:
        # Without primers, a pair is turned only later, and must then equal the others.
        plan.halves = (min(left, right),) * 2 if plan.mixed_strands else (left, right)


def _on_both_strands(reads: Reads, chosen: Flags) -> bool:
    sequences = distinct(reads, chosen).sequences
    turned = find_reversed(sequences, pack(sequences))
    return bool(turned.any() and not turned.all())
