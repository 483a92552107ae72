"""What to call each sample, and which files are lanes of the same one."""

import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from catch_ml.core.errors import CatchError
from catch_ml.formats.headers import lane_of, run_of
from catch_ml.formats.heads import Head
from catch_ml.formats.mate_marks import SEPARATORS, Hint, Mark, differing_marks
from catch_ml.formats.sources import Source
from catch_ml.preparation import minknow
from catch_ml.preparation.lanes import SHEET_ADVICE

type Files = tuple[Head, Head | None]

# The sample, its number or barcodes, the lane, the mate and the chunk. Other programs may add a suffix.
_ILLUMINA = re.compile(
    r"(?P<library>(?P<sample>.+?)(_S\d+|_([ACGTN]{6,}([-+][ACGTN]{6,})?|NoIndex)(?=_L0)))"
    r"(_L0\d\d)?_R[1-4]_0\d\d(?P<suffix>[._-].*)?"
)
_QIIME2 = re.compile(r"(.+)_(\d+)_L001_R[12]_001")
_FINAL_LANE = re.compile(r"(.+)[._-]L00(\d)$")
_LANE_AND_CHUNK = re.compile(r"_L00\d_R[1-4]_0\d\d$")
# By Trim Galore and Trimmomatic.
_ADDED_TO_SINGLE_READS = re.compile(r"(?<=.)_trimmed$")
_ADDED_TO_PAIRS = re.compile(r"(?<=.)(_val|[._-]paired)$")
_STYLES = 4


class _Names(NamedTuple):
    """A sample's name, and one that says more. Files of one `library` are pooled."""

    short: str
    long: str
    library: Hashable


def name_samples(study: Sequence[Files], given: Mapping[Source, str], notices: list[str]) -> list[str]:
    """Use the shortest style of name under which only the lanes of one library fall together."""
    heads = [forward for forward, _ in study]
    exported = _of_qiime2(heads, notices) if not given else {}
    names = [
        _Names(sample, sample, head)
        if (sample := given.get(head.source) or exported.get(head))
        else _of_minknow(head) or _of_illumina(head) or plain
        for head, plain in zip(heads, _with_lanes_pooled(_of_other_files(study), heads), strict=True)
    ]
    leaders = _first_of_library(names, heads)
    styles = {row: _styles(names[row], heads[row]) for row in dict.fromkeys(leaders)}
    for style in range(_STYLES):
        # Outputs are named after samples, and some file systems ignore case.
        owners: dict[str, int] = {}
        clashes = [
            (owner, row)
            for row in styles
            if (owner := owners.setdefault(styles[row][style].casefold(), row)) != row
        ]
        if not clashes:
            samples = [styles[row][style] for row in leaders]
            if style:
                notices.append(f"Gave the samples longer names, such as {samples[0]}, to tell them apart.")
            return samples
        if spelt := next((rows for rows in clashes if len({styles[row][style] for row in rows}) > 1), None):
            first, second = (heads[row].source.name for row in spelt)
            raise CatchError(
                f"{first} and {second} have sample names that differ only in case, which some file systems "
                f"ignore; rename one, or {SHEET_ADVICE}"
            )
    first, second = (heads[row].source.name for row in clashes[0])
    raise CatchError(f"{first} and {second} would be the same sample; leave one out, or {SHEET_ADVICE}")


def _styles(names: _Names, head: Head) -> list[str]:
    folder = head.folder
    long = names.long or folder.name
    short = names.short or long
    return [short, long, f"{folder.name}_{short}", f"{folder.parent.name}_{folder.name}_{long}"]


def _first_of_library(names: Sequence[_Names], heads: Sequence[Head]) -> list[int]:
    """By row. Folders are kept apart if they have a lane in common or come from different runs."""
    libraries: dict[Hashable, list[int]] = {}
    for row, own in enumerate(names):
        libraries.setdefault(own.library, []).append(row)
    leaders = list(range(len(heads)))
    for rows in libraries.values():
        runs = {run_of(heads[row].header) for row in rows} - {""}
        apart = len(runs) > 1 or len({heads[row].stem for row in rows}) < len(rows)
        firsts: dict[Path | None, int] = {}
        seen: set[tuple[Path, str]] = set()
        for row in rows:
            if (lane := (heads[row].folder, heads[row].stem)) not in seen:  # else a compressed copy
                leaders[row] = firsts.setdefault(heads[row].folder if apart else None, row)
            seen.add(lane)
    return leaders


def _of_illumina(head: Head) -> _Names | None:
    found = _ILLUMINA.fullmatch(head.stem)
    return _Names(found["sample"], found["library"], (found["library"], found["suffix"])) if found else None


def _of_minknow(head: Head) -> _Names | None:
    if not (sample := minknow.sample_of(head)):
        return None
    return _Names(sample, sample, (head.folder, sample) if minknow.confirms(head) else head)


def _of_qiime2(heads: Sequence[Head], notices: list[str]) -> dict[Head, str]:
    """Without its MANIFEST, an export shows by a running number after each sample's name."""
    found = {head: match for head in heads if (match := _QIIME2.fullmatch(head.stem))}
    if any(len({match[part] for match in found.values()}) < len(heads) for part in (1, 2)):
        return {}
    notices.append(f"Took the files for an export of QIIME 2, so {heads[0].stem} is {found[heads[0]][1]}.")
    return {head: match[1] for head, match in found.items()}


def _of_other_files(study: Sequence[Files]) -> list[_Names]:
    """The name without the mate's mark and without what every file has from a sequencer or trimmer."""
    marks = [_pair_mark(forward, reverse) if reverse else _lone_mark(forward) for forward, reverse in study]
    # The R1 of single reads is a mate's mark only if all have it. Beside an R2 it is a replicate's.
    lone = {mark.text for mark, (forward, reverse) in zip(marks, study, strict=True) if not reverse}
    names = []
    for mark, (forward, reverse) in zip(marks, study, strict=True):
        if not reverse and len(lone) > 1:
            mark = _unmarked(forward.stem)
        before = re.sub(r"[._ -]$", "", mark.before) if mark.text else mark.before
        after = re.sub(r"^_0\d\d$", "", mark.after)
        names.append(_Names(before, before + after if before else after.lstrip(SEPARATORS), forward))
    if all(_LANE_AND_CHUNK.search(forward.stem) for forward, _ in study):
        return [own._replace(short=_FINAL_LANE.sub(r"\1", own.short)) for own in names]
    added = _ADDED_TO_SINGLE_READS if lone else _ADDED_TO_PAIRS
    if all(added.search(own.short) for own in names):
        return [own._replace(short=added.sub("", own.short)) for own in names]
    return names


def _pair_mark(forward: Head, reverse: Head) -> Mark:
    if forward.stem == reverse.stem:
        return _unmarked(forward.stem)
    if marks := differing_marks(forward.stem, reverse.stem):
        mark = marks[0]
        # Trimmomatic's 1P, and files that only their reads relate.
        mark = mark._replace(after=mark.after.removeprefix("P"))
        return mark if mark.hint or mark.before or mark.after else _unmarked(forward.stem)
    common = forward.stem[: Prefix.similarity(forward.stem, reverse.stem)]
    return _unmarked(re.sub(r"[._ -]?[^._ -]*$", "", common) or forward.stem)


def _lone_mark(head: Head) -> Mark:
    for mark in head.marks:
        is_last = mark.before and re.fullmatch(r"(_0\d\d)?(_trimmed)?", mark.after)
        in_word = mark.before[-1:].isupper()  # PCR1, WATER2
        if (
            is_last
            and not in_word
            and (mark.hint is Hint.STRONG or (mark.hint and mark.before == f"{head.accession}_"))
        ):
            return mark
    return _unmarked(head.stem)


def _unmarked(stem: str) -> Mark:
    return Mark(stem, "", "", Hint.NONE)


def _with_lanes_pooled(names: list[_Names], heads: Sequence[Head]) -> list[_Names]:
    """A final L001 is a lane if the headers give that lane, and other files the same run and index."""
    lanes: dict[Hashable, dict[int, str]] = {}
    for row, (own, head) in enumerate(zip(names, heads, strict=True)):
        if (named := _FINAL_LANE.match(own.long)) and named[2] == lane_of(head.header):
            lanes.setdefault((named[1], run_of(head.header), head.index), {})[row] = named[1]
    pooled = {
        row: _Names(sample, sample, library)
        for library, rows in lanes.items()
        for row, sample in rows.items()
        if len(rows) > 1
    }
    return [pooled.get(row, own) for row, own in enumerate(names)]
