"""Why reads are lost after their preparation, and the warnings when that may have cost a taxon."""

from collections import Counter
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.errors import brief
from catch_ml.core.letters import MATE_GAP, reverse_complement
from catch_ml.inference.engine.job import MIN_INFERRED, NONE
from catch_ml.inference.result import Inference
from catch_ml.preparation.losses import ABUNDANT_READS, ABUNDANT_SHARE

type Dropped = dict[str, dict[str, list[int]]]
"""Each sample's reads, by the step and then by the cause that took them."""

CHIMERIC, NEAR_JOIN = "chimeric", "near_join"
_UNUSABLE, _METHOD_CHIMERIC, _NO_FEATURE = "unusable", "method_chimeric", "no_feature"
# By their columns in reads.tsv. The texts follow "the reads".
LATER_LOSSES = {
    CHIMERIC: "are chimeric",
    _UNUSABLE: "are too short or too ambiguous for the method",
    _METHOD_CHIMERIC: "are chimeric by the method's own filter",
    _NO_FEATURE: "are too rare to be a feature, or were taken for read errors and given to none",
    NEAR_JOIN: "are near joins",
}
_UNUSABLE_STEPS = ("long enough", "unambiguous", "as long as the trim length")
_DEBLURRED, _LAST_STEP = "deblurred", "in features"

_SAME_TAXON = 0.03  # of bases may differ: the distance up to which the other methods map reads


def dropped_by_method(result: Inference) -> Dropped:
    """Reads that are set aside at one step and mapped back at a later one are not lost."""
    steps = np.array(list(result.steps.values()))
    lost = -np.diff(np.maximum.accumulate(steps[::-1])[::-1], axis=0)
    by_step = {
        step: {_UNUSABLE if step in _UNUSABLE_STEPS else _NO_FEATURE: row}
        for step, row in zip(list(result.steps)[1:], lost, strict=True)
    }
    # The step of the filter is the one that lost its reads: `deblur` has it before the last.
    step = _DEBLURRED if _DEBLURRED in by_step else _LAST_STEP
    others = by_step[step][_NO_FEATURE]
    chimeric = np.minimum(result.chimeric, others)
    by_step[step] = {
        _UNUSABLE: 0 * chimeric,  # so that every method has the same columns
        _METHOD_CHIMERIC: chimeric,
        _NO_FEATURE: others - chimeric,
    }
    return {step: {cause: row.tolist() for cause, row in own.items()} for step, own in by_step.items()}


def lost_sequences(reads: Amplicons, result: Inference) -> list[dict[str, Any]]:
    """The abundant sequences that are in no feature, each with the sample in which its share is highest."""
    counts, depths = reads.counts, reads.depths
    cells = np.flatnonzero(counts.data >= ABUNDANT_READS)
    shares = counts.data[cells] / depths[counts.indices[cells]]
    cells, shares = cells[shares >= ABUNDANT_SHARE], shares[shares >= ABUNDANT_SHARE]
    rows, samples = np.searchsorted(counts.indptr, cells, "right") - 1, counts.indices[cells].astype(np.int64)
    gone = _in_no_feature(reads, result, rows, samples)
    names = [reads.samples[sample] for sample in samples[gone]]
    lost: dict[int, dict[str, Any]] = {}
    for share, row, name, cell in sorted(zip(-shares[gone], rows[gone], names, cells[gone], strict=True)):
        sequence, size = reads.sequences[row], int(reads.sizes[row])
        place = {"sample": name, "reads": int(counts.data[cell]), "share": round(-float(share), 4)}
        lost.setdefault(row, {"sequence": sequence, **place, "cause": _cause(sequence, size, result)})
    return list(lost.values())


def _in_no_feature(reads: Amplicons, result: Inference, rows: Longs, samples: Longs) -> Flags:
    """Where a method does not say where reads went, any feature of the sample that is near may have them."""
    if result.feature_of_unique is not None:
        return result.feature_of_unique[rows] == NONE
    shortest, present = result.details.get("trim_length", 0), result.features.counts.tocsc()

    def is_lost(sequence: str, sample: int) -> bool:
        features = result.features.at(present.indices[slice(*present.indptr[sample : sample + 2])])
        strands = sequence, reverse_complement(sequence)
        return len(sequence) < shortest or not any(_near(it, each) for it in strands for each in features)

    lost = reads.reads_at(rows, samples) <= (reads.depths - result.features.depths)[samples]
    lost[lost] = list(map(is_lost, reads.at(rows[lost]), samples[lost].tolist(), strict=True))
    return lost


def _near(sequence: str, feature: str) -> bool:
    """Methods cut tails off, and count no gaps at the ends."""
    length = min(len(sequence), len(feature))
    most = int(_SAME_TAXON * length)
    edits = Levenshtein.distance(sequence[:length], feature[:length], score_cutoff=most)
    return edits <= most or sequence in feature


def _cause(sequence: str, size: int, result: Inference) -> str:
    method, used = result.method, result.settings | result.details
    if len(sequence) < MIN_INFERRED:
        return f"{len(sequence)} bases are too few for {method}"
    if len(sequence) < (used.get("trim_length") or 0):
        return f"{method} drops reads of under {used['trim_length']} bases; lower --set trim_length"
    if "unambiguous" in result.steps and set(sequence.replace(MATE_GAP, "")) - set("ACGT"):
        return f"{method} cannot use ambiguous bases; use --method unoise3"
    for setting, option in (("min_size", "--min-size"), ("min_reads", "--set min_reads")):
        if size < (used.get(setting) or 0):
            return f"{method} asks for {used[setting]:,} reads; lower {option}"
    if used.get("chimeric_features"):
        remedy = "give --no-method-filter" if "keep_chimeras" in used else "use --method uclust"
        return f"the chimera filter of {method} took it; to leave the verdict to CATCh, {remedy}"
    return f"{method} took it for noise; try another --method"


def lost_sequence_warnings(lost: list[dict[str, Any]]) -> list[str]:
    """One for each cause."""
    warnings = []
    for cause, count in Counter(each["cause"] for each in lost).items():
        first = next(each for each in lost if each["cause"] == cause)
        others = f" The same goes for {count - 1:,} more, listed in summary.json." * (count > 1)
        warnings.append(
            f"The sequence {brief(first['sequence'], 43)} has {first['reads']:,} reads in "
            f"{brief(first['sample'])} ({first['share']:.0%}), but is in no feature: {cause}.{others}"
        )
    return warnings


def _totals_by_cause(dropped: Dropped) -> Counter[str]:
    steps = (Counter({cause: sum(reads) for cause, reads in own.items()}) for own in dropped.values())
    return sum(steps, Counter[str]())


def emptied_warning(dropped: Dropped) -> str:
    """For an amplicon that has lost all its reads."""
    totals = _totals_by_cause(dropped)
    causes = "; ".join(f"{reads:,} {LATER_LOSSES[cause]}" for cause, reads in totals.most_common())
    return f"No feature is left of {totals.total():,} reads: {causes}."
