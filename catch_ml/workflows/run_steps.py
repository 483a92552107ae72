"""The steps of `run` that prepare reads and infer features. Those on chimeras are in `screening`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from catch_ml.core.amplicons import Amplicons
from catch_ml.formats.folders import FORWARD_WORDS
from catch_ml.formats.study import study_of
from catch_ml.preparation.losses import LOSSES
from catch_ml.preparation.prepared import Prepared
from catch_ml.tidying.dereplication import of_part
from catch_ml.workflows.infer import infer
from catch_ml.workflows.lost_reads import Dropped, dropped_by_method, lost_sequence_warnings, lost_sequences
from catch_ml.workflows.stages import Notes, Part, Stage, for_each_amplicon, is_tiny


def preparation_stage(prepared: Prepared, with_qualities: bool) -> Stage:
    if with_qualities:
        parts = {name: Part(own.amplicons, own.qualities) for name, own in prepared.by_amplicon.items()}
    else:
        parts = {name: Part(own) for name, own in prepared.sequences_by_amplicon.items()}
    whole = prepared.summary
    summary = {name: whole[name] for name in ("sequences", "dropped")}
    summary["parameters"] = prepared.parameters | (
        {FORWARD_WORDS: prepared.forward_words} if prepared.noisy else {}
    )
    summary["amplicons"] = {
        name: {key: own[key] for key in ("sequences", "reads")}  # without the folders of `prepare`
        for name, own in whole["amplicons"].items()
    }
    step_of = {loss.name: loss.step for loss in LOSSES.values()}
    dropped: Dropped = {}
    for cause, reads in prepared.dropped.to_dict("list").items():
        dropped.setdefault(step_of[cause], {})[cause] = reads
    notices = [notice for notice in prepared.notices if notice != prepared.subfolder_notice]
    stage = Stage(parts, Notes(prepared.kept.to_dict("list"), dropped, summary, notices, prepared.warnings))
    for name, part in parts.items():
        if len(parts) > 1 and is_tiny(part.amplicons):
            few = f"Too few reads ({part.amplicons.sizes.sum()}) to tell chimeras and errors well."
            notices.append(stage.about(name, few))
    return stage


def inference_stage(
    before: Stage, raw: Mapping[str, Part], method: str, preparation: Notes, **options: Any
) -> Stage:
    """`raw` has the prepared reads, if the method needs their qualities."""
    known = preparation.summary["parameters"]

    def work(name: str, reads: Amplicons) -> tuple[Part, Notes]:
        own = raw.get(name)
        qualities = of_part(own.amplicons, own.qualities, reads) if own and own.qualities else None
        study = replace(study_of(reads, qualities=qualities), noisy=known.get("noisy", False))
        study = replace(study, forward_words=known.get(FORWARD_WORDS, {}).get(name, []))
        result = infer(study, method, keep_primers=True, **options)  # the preparation has settled them
        kept = {step: left.tolist() for step, left in result.steps.items() if step != "input"}
        summary = {key: result.summary[key] for key in ("features", "parameters", "details")}
        summary["lost_sequences"] = lost_sequences(reads, result)
        dropped = dropped_by_method(result)
        return Part(result.features), Notes(kept, dropped, summary, result.notices, result.warnings)

    stage = for_each_amplicon(before, work)
    for name in stage.parts:
        warnings = lost_sequence_warnings(stage.notes.summary_of(name)["lost_sequences"])
        stage.notes.warnings.extend(stage.about(name, warning) for warning in warnings)
    return stage
