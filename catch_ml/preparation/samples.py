"""Which files belong to which sample: by their reads and names, or by a sample sheet."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

from catch_ml.core.errors import CatchError
from catch_ml.formats.heads import Head, are_short
from catch_ml.formats.lines import Lines
from catch_ml.formats.mate_marks import Hint
from catch_ml.formats.mates import (
    Pair,
    are_one_end,
    ends_differ,
    have_equal_depth,
    hint_of,
    is_interleaved,
    named_as_pairs,
    pair_empty_files,
    pair_up,
    refuse_unmerged,
    sharing_reads,
)
from catch_ml.formats.sequences import sequence_format
from catch_ml.formats.sources import Location, Source
from catch_ml.preparation import minknow
from catch_ml.preparation.extras import is_named_orphan, without_extras, without_orphans
from catch_ml.preparation.junctions import SPLIT_ADVICE, Junction, find_junctions
from catch_ml.preparation.lanes import SHEET_ADVICE, Lane, Layout
from catch_ml.preparation.listing import Listing, natural
from catch_ml.preparation.multiplexing import check_indexes
from catch_ml.preparation.naming import Files, name_samples
from catch_ml.preparation.sheet import read_sheet
from catch_ml.preparation.unsplit import refuse_unsplit

# The files that hold both mates: end to end with a junction, or else in turns.
type _BothMates = dict[Head, Junction | None]


def find_samples(reads: Location | Iterable[Location]) -> Layout:
    """`reads` are folders, FASTQ files and QIIME 2 archives, or one sample sheet."""
    locations = [reads] if isinstance(reads, str | os.PathLike) else list(reads)
    if not locations:
        raise CatchError("no reads were given; name a folder, FASTQ files or a sample sheet")
    layout = Layout()
    listing = Listing(locations, layout.notices)
    layout.beside = listing.files + listing.manifests
    if len(listing.files) == 1 and _is_sheet(listing.files[0]):
        _add_sheet(listing.files[0], layout)
    else:
        _add_files(listing, layout)
    if pooled := [name for name, lanes in Counter(lane.sample for lane in layout.lanes).items() if lanes > 1]:
        layout.notices.append(
            f"Pooled several lanes or files in each of {len(pooled):,} samples, such as {pooled[0]}."
        )
    return layout


def _is_sheet(source: Source) -> bool:
    """An empty file has only its name."""
    kind = sequence_format(source)
    return kind is None or (kind == "fasta" and not source.first_bytes().strip(b"\xef\xbb\xbf \t\r\n"))


def _add_sheet(sheet: Source, layout: Layout) -> None:
    entries = read_sheet(sheet)
    study = [(_head(entry.forward), _head(entry.reverse) if entry.reverse else None) for entry in entries]
    indexes = [_head(index).source for entry in entries for index in entry.indexes]
    check_indexes(indexes)
    layout.beside += indexes
    lone = [forward for forward, reverse in study if not reverse]
    refuse_unmerged(lone, f"put them in one row of {sheet.name}, as forward and reverse")
    samples = [entry.sample for entry in entries if entry.sample]
    layout.named_by_user = bool(samples)
    layout.notices += Lines(sheet).spelling_notices(samples)
    samples = samples or name_samples(study, {}, layout.notices)
    layout.lanes = _lanes(samples, study, _with_both_mates(lone, layout.notices))


def _add_files(listing: Listing, layout: Layout) -> None:
    notices = layout.notices
    pairs, lone = pair_up(without_extras(list(map(_head, listing.files)), notices))
    # Empty files of orphans look like the pair of a blank, until the files of their own sample claim them.
    pairs += pair_empty_files([head for head in lone if not is_named_orphan(head)], pairs)
    lone = without_orphans(_unpaired(lone, pairs), pairs, notices)
    pairs += pair_empty_files(lone, pairs)
    lone = _unpaired(lone, pairs)
    both_mates = _with_both_mates(lone, notices)
    singles = [head for head in lone if head.names and head not in both_mates]
    refuse_unsplit(singles)
    _check_single_reads(singles, bool(pairs or both_mates), notices)
    study: list[Files] = [*pairs, *((head, None) for head in lone)]
    study.sort(key=lambda files: natural(files[0].source.name))
    _check_copies([forward for forward, _ in study], notices)
    lanes = _lanes(name_samples(study, listing.samples, notices), study, both_mates)
    layout.lanes = sorted(lanes, key=lambda lane: natural(lane.sample))


def _head(source: Source) -> Head:
    if sequence_format(source) != "fastq":
        raise CatchError(
            f"{source.name}: this is not FASTQ; give reads with qualities, or a sample sheet alone "
            "(catch-ml predict takes FASTA)"
        )
    return Head.of(source)


def _lanes(samples: Sequence[str], study: Sequence[Files], both_mates: _BothMates) -> list[Lane]:
    return [
        Lane(sample, forward.source, forward.source, both_mates[forward])
        if forward in both_mates
        else Lane(sample, forward.source, reverse.source if reverse else None)
        for sample, (forward, reverse) in zip(samples, study, strict=True)
    ]


def _unpaired(heads: Sequence[Head], pairs: Sequence[Pair]) -> list[Head]:
    paired = {head for pair in pairs for head in pair}
    return [head for head in heads if head not in paired]


def _with_both_mates(lone: Sequence[Head], notices: list[str]) -> _BothMates:
    in_turns: _BothMates = dict.fromkeys(filter(is_interleaved, lone))
    for head in in_turns:
        if any(are_short(head.letters[start::2]) for start in (0, 1)) and not head.is_short:
            raise CatchError(f"{head.source.name}: holds index reads among the others; {SPLIT_ADVICE}")
    junctions = find_junctions([head for head in lone if head not in in_turns])
    if in_turns:
        notices.append(f"Read {len(in_turns):,} files as pairs, as they hold both mates in turns.")
    if junctions:
        head, junction = next(iter(junctions.items()))
        notices.append(
            f"Split the records of {len(junctions):,} files in two, as they hold both mates end to end: "
            f"in {head.source.plain_name}, after base {junction.first_length}."
        )
    return in_turns | junctions


def _check_single_reads(singles: Sequence[Head], others_are_paired: bool, notices: list[str]) -> None:
    """Taken for samples, the two ends of the same reads would double the study."""
    for first, second in sharing_reads(singles):
        if not are_one_end(first, second):
            raise CatchError(
                f"{first.source.name} and {second.source.name} are ends of the same reads, but are out of "
                "step or have other files with those reads; give one original file for each mate"
            )
    # The last number of MinKNOW's files counts them.
    alike = list(named_as_pairs([head for head in singles if not minknow.sample_of(head)]))
    for first, second in alike:
        in_step = first.names[0] == second.names[0]
        out_of_step = not in_step and not set(first.names).isdisjoint(second.names)
        two_ends = not are_one_end(first, second)
        if two_ends and in_step and have_equal_depth(first, second):
            raise CatchError(
                f"{first.source.name} and {second.source.name} may be mates or two samples, as their reads "
                f"are merely numbered and do not overlap; {SHEET_ADVICE}"
            )
        meant = out_of_step or ends_differ(first, second) or hint_of(first, second) is Hint.STRONG
        if others_are_paired or (meant and two_ends):
            raise CatchError(
                f"{first.source.name}: its reads are not the mates of those in {second.source.name}; they "
                "are from different samples or were filtered separately, so give the original files, or "
                f"{SHEET_ADVICE}"
            )
    if singles and others_are_paired:
        raise CatchError(
            f"{singles[0].source.name}: has no mate, though other files are paired; add the right file or "
            f"leave this one out, or {SHEET_ADVICE}"
        )
    if len(by_end := {head.end: head for head in singles if head.end and len(head.names) > 1}) > 1:
        forward, reverse, *_ = (by_end[end].source.name for end in sorted(by_end))
        raise CatchError(
            f"{forward} holds forward reads and {reverse} reverse reads, and neither has a mate; "
            f"add the missing files, or {SHEET_ADVICE}"
        )
    if alike:
        names = " and ".join(head.source.name for head in alike[0])
        notices.append(f"The reads of {names} are no mates, so such files were taken as single-end samples.")


def _check_copies(heads: Sequence[Head], notices: list[str]) -> None:
    """A trimmer's output often lies beside its input, and MinKNOW's files beside their concatenation."""
    copies = list(sharing_reads(heads))
    for pair in copies:
        short, long = sorted(pair, key=lambda head: len(head.stem))
        pooled = short.folder == long.folder and all(map(minknow.sample_of, pair))
        if pooled or Counter(short.words) < Counter(long.words):
            raise CatchError(
                f"{short.source.name} and {long.source.name} hold the same reads; give only one of them"
            )
    if copies:
        names = " and ".join(head.source.name for head in copies[0])
        notices.append(f"{names} have reads of the same names; if one is a copy, leave it out.")
