"""What each step of `run` hands on, and how the work on several amplicons becomes one step."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs
from catch_ml.core.qualities import Qualities
from catch_ml.inference.engine.kinds import steps_in_order
from catch_ml.workflows.lost_reads import Dropped, emptied_warning

# Fewer reads hold at most a dozen features of the default size, and cannot show what the checks of
# `predict` and `infer` look for: repeats, read errors, a typical share kept.
_TINY = 100
_ADDING_UP = (
    "sequences",
    "reads",
    "features",
    "not_judged",
    "chimeric_sequences",
    "chimeric_features",
    "chimeric_reads",
    "lost_sequences",
)


@dataclass(frozen=True)
class Notes:
    """Plain data about one step. `kept` has each sample's reads after each part of it, and `dropped` those
    that each part lost to each cause.

    `sections` are titles with their HTML, for the report. `files` are texts by file name.
    """

    kept: dict[str, list[int]]
    dropped: Dropped
    summary: dict[str, Any]
    notices: list[str]
    warnings: list[str]
    sections: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    def summary_of(self, amplicon: str) -> dict[str, Any]:
        return self.summary["amplicons"][amplicon] if "amplicons" in self.summary else self.summary


class Part(NamedTuple):
    """One amplicon's sequences after a step, their qualities if new, and the plain chimeras taken out."""

    amplicons: Amplicons
    qualities: Qualities | None = None
    chimeras: Amplicons | None = None


class Stage(NamedTuple):
    """`parts` go by the names of the amplicons, from the one with the most prepared reads."""

    parts: dict[str, Part]
    notes: Notes

    def about(self, amplicon: str, message: str) -> str:
        """A message that says which amplicon it means, if there is a choice."""
        return f"{amplicon}: {message}" if len(self.parts) > 1 else message


def for_each_amplicon(before: Stage, work: Callable[[str, Amplicons], tuple[Part, Notes]]) -> Stage:
    """Do a step on each amplicon apart, and join the notes."""
    parts, notes = {}, {}
    for name, part in before.parts.items():
        parts[name], notes[name] = work(name, part.amplicons)
    stage = Stage(parts, _joined(before, notes) if len(notes) > 1 else next(iter(notes.values())))
    for name, part in before.parts.items():
        if len(part.amplicons) and not len(parts[name].amplicons):
            stage.notes.warnings.append(stage.about(name, emptied_warning(notes[name].dropped)))
    return stage


def is_tiny(amplicons: Amplicons) -> bool:
    return bool(amplicons.sizes.sum() < _TINY)


def _joined(before: Stage, notes: Mapping[str, Notes]) -> Notes:
    """What is said of a tiny amplicon stands only in its own summary."""
    told = {name: own for name, own in notes.items() if not is_tiny(before.parts[name].amplicons)}
    kept = _kept_by_all(before, notes)
    dropped: Dropped = {step: {} for step in kept}
    for own in notes.values():
        for step, causes in own.dropped.items():
            for cause, reads in causes.items():
                dropped[step][cause] = np.add(dropped[step].get(cause, 0), reads).tolist()
    summaries = {
        name: own.summary | {"notices": own.notices, "warnings": own.warnings} for name, own in notes.items()
    }
    return Notes(
        kept,
        dropped,
        _summed(own.summary for own in notes.values()) | {"amplicons": summaries},
        [before.about(name, text) for name, own in told.items() for text in own.notices],
        [before.about(name, text) for name, own in told.items() for text in own.warnings],
        {f"{title} ({name})": html for name, own in told.items() for title, html in own.sections.items()},
        _concatenated(own.files for own in notes.values()),
    )


def _kept_by_all(before: Stage, notes: Mapping[str, Notes]) -> dict[str, list[int]]:
    """A method names some steps only if they cost reads, so amplicons can differ in them."""
    steps, lost = steps_in_order(own.kept for own in notes.values()), dict[str, Longs]()
    for name, own in notes.items():
        left = before.parts[name].amplicons.depths
        for step, reads in own.kept.items():
            lost[step], left = lost.get(step, 0) + left - reads, np.array(reads)
    given = np.sum([part.amplicons.depths for part in before.parts.values()], axis=0)
    return {step: (given := given - lost[step]).tolist() for step in steps}


def _summed(summaries: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Counts add up. Anything else is as for the first amplicon that has it."""
    total: dict[str, Any] = {}
    for summary in summaries:
        for key, value in summary.items():
            if key not in total:
                total[key] = value
            elif key in _ADDING_UP:
                total[key] = total[key] + value
            elif key == "details":
                total[key] = _summed([total[key], value])
    return total


def _concatenated(files: Iterable[Mapping[str, str]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for own in files:
        for name, text in own.items():
            has_header = name in texts and name.endswith(".tsv")
            texts[name] = texts.get(name, "") + (text.partition("\n")[2] if has_header else text)
    return texts
