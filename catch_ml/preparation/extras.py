"""Files that lie among a study's reads and are no samples: index reads, unassigned reads and orphans."""

import re
from collections.abc import Sequence

from catch_ml.core.errors import listed
from catch_ml.formats.heads import Head
from catch_ml.formats.mates import Pair
from catch_ml.preparation import minknow
from catch_ml.preparation.multiplexing import UNLESS_NAMED, check_indexes, never_demultiplexed

_UNDETERMINED = re.compile(r"undetermined(_S0.*|_L0\d\d.*|[._][RI]?[1-4](_001)?)?", re.IGNORECASE)
_INDEX_MARK = re.compile(r"(?<![^._-])I[12](?!.*R[12])(?![^._-])")
_ORPHAN_WORD = re.compile(r"R?[12]?(U|un|unpaired|unmatched|single(s|tons?)?|orphans?)", re.IGNORECASE)
_PAIR_WORD = re.compile(r"R?[12]P?|P|paired|val|forward|reverse|fwd|rev|[FR]|trim(med)?", re.IGNORECASE)


def without_extras(heads: list[Head], notices: list[str]) -> list[Head]:
    """Leave out what the sequencer writes beside the samples."""
    if barcodes := next((head for head in heads if head.stem.lower() == "barcodes" and head.is_short), None):
        raise never_demultiplexed(barcodes.source, "holds the barcodes of a whole run")
    heads = _without(heads, list(filter(minknow.has_failed, heads)), "reads that failed in MinKNOW", notices)
    unassigned = [
        head for head in heads if _UNDETERMINED.fullmatch(head.stem) or minknow.is_unclassified(head)
    ]
    if len(unassigned) == len(heads):
        raise never_demultiplexed(heads[0].source, "no read has been assigned to a sample", UNLESS_NAMED)
    heads = _without(heads, unassigned, "undetermined or unclassified reads", notices)
    indexes = _index_files(heads)
    check_indexes([head.source for head in indexes])
    return _without(heads, indexes, "index reads", notices)


def without_orphans(lone: list[Head], pairs: Sequence[Pair], notices: list[str]) -> list[Head]:
    """Leave out the reads that lost their mates, which trimmers and archives put beside the pairs."""
    owners = {(head.folder, _sample_words(head)): head for pair in pairs for head in pair}
    # Trimmers are often told to put them in a folder of their own.
    samples = {words for _, words in owners}
    paired_names = {name for forward, _ in pairs if forward.has_unique_names for name in forward.names}

    def is_orphan(head: Head) -> bool:
        if not paired_names.isdisjoint(head.names):
            return False
        if is_named_orphan(head):
            return _sample_words(head) in samples
        # The archives give them the bare name of the run.
        owner = owners.get((head.folder, _sample_words(head)))
        if not owner or not owner.stem.startswith(head.stem) or owner.stem == head.stem:
            return False
        same_run = head.accession and head.accession == owner.accession
        return bool(same_run or not head.names or re.fullmatch(r"[SED]RR\d+", head.stem))

    orphans = list(filter(is_orphan, lone))
    if orphans:
        notices.append(_left_out(orphans, "reads that lost their mates"))
    return _others(lone, orphans)


def is_named_orphan(head: Head) -> bool:
    return any(map(_ORPHAN_WORD.fullmatch, head.words[1:])) or head.folder.name == "unpaired"


def _index_files(heads: Sequence[Head]) -> list[Head]:
    """Short reads that go with the longer ones of another file."""
    stems = {(head.stem, bool(head.names)) for head in heads}
    longer = {tie for head in heads if not head.is_short for tie in _ties(head)}

    def is_index(head: Head) -> bool:
        as_read, marked = _INDEX_MARK.subn("R1", head.stem)
        if marked and (as_read, bool(head.names)) in stems:
            return True
        return len(set(map(len, head.letters))) == 1 and not longer.isdisjoint(_ties(head))

    return [head for head in heads if head.is_short and is_index(head)]


def _ties(head: Head) -> list[tuple[str, ...]]:
    """What the files of the same reads have in common. If those are merely numbered, it takes their names."""
    if head.has_unique_names:
        return [(head.names[0],)]
    marks = (mark for mark in head.marks if mark.hint or (mark.before and not mark.after))
    return [(head.names[0], mark.before, mark.after) for mark in marks]


def _sample_words(head: Head) -> tuple[str, ...]:
    first, *rest = head.words
    return first, *(word for word in rest if not (_ORPHAN_WORD.fullmatch(word) or _PAIR_WORD.fullmatch(word)))


def _without(heads: list[Head], extras: list[Head], what: str, notices: list[str]) -> list[Head]:
    """If there is nothing else, they are what the user meant."""
    if len(extras) in (0, len(heads)):
        return heads
    notices.append(_left_out(extras, what))
    return _others(heads, extras)


def _others(heads: list[Head], extras: list[Head]) -> list[Head]:
    unwanted = set(extras)
    return [head for head in heads if head not in unwanted]


def _left_out(extras: list[Head], what: str) -> str:
    return f"Left out {what}: {listed((head.source.plain_name.name for head in extras), 3)}."
