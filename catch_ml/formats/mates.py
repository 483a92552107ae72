"""Which FASTQ files hold the two ends of the same reads. The reads decide; file names say where to look."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import chain, pairwise
from statistics import median

from catch_ml.core.errors import CatchError
from catch_ml.core.letters import reverse_complement
from catch_ml.formats.fastq import fastq_batches
from catch_ml.formats.heads import Head
from catch_ml.formats.mate_marks import Hint, differing_marks

type Pair = tuple[Head, Head]

_WORD = 12  # bases: two reads of 300 share one by chance in under 1% of cases
_WORD_STEP = 4  # finds any common stretch of 15 bases
_BASES_COMPARED = 320  # a whole Illumina read
_MOST_READS_OF_A_SPOT = 4  # two mates and two indexes
RECORDS_PROBED = 7  # of every file: enough for a majority
_FOLD_WORD = 14  # bases: a record of 600 has one twice by chance in 0.1% of cases
LONG_FOLD = 30  # words in a row: no stem of a ribosomal RNA is perfect for so long
LONGEST_PAIR = 650  # bases: two Illumina reads of 301 and their indexes


class _Strands(Enum):
    SAME = auto()
    OPPOSITE = auto()
    UNKNOWN = auto()


def pair_up(heads: Sequence[Head]) -> tuple[list[Pair], list[Head]]:
    """The pairs, each with its forward file first, and the other files. Empty files are in no pair."""
    pairs: list[Pair] = []
    taken: set[Head] = set()
    for same_start in _grouped((head.names[0], head) for head in heads if head.names):
        # What the reads confirm comes first, or soil_R1_1 could be taken for the mate of soil_R2_1.
        for test in _are_shown_to_be_mates, _are_said_to_be_mates:
            for first, second in _likely_pairs([head for head in same_start if head not in taken], taken):
                if test(first, second):
                    pairs.append(_forward_first(first, second))
                    taken |= {first, second}
    return pairs, [head for head in heads if head not in taken]


def pair_empty_files(lone: Sequence[Head], known: Sequence[Pair]) -> list[Pair]:
    """An empty file has only its name, which must be in the style of the `known` pairs, or else R1 or R2.

    A mate that does have reads is taken too, so that reading the pair tells the user what is wrong.
    """
    if all(head.names for head in lone):
        return []
    styles = set(map(_style, known))
    pairs: list[Pair] = []
    taken: set[Head] = set()
    for first, second in _likely_pairs(lone, taken):
        filled = bool(first.names) + bool(second.names)
        marked = filled == 1 and first.folder == second.folder and hint_of(first, second) is Hint.STRONG
        if filled < 2 and (_style((first, second)) in styles if known else marked):
            pairs.append(_forward_first(first, second))
            taken |= {first, second}
    return pairs


def _style(pair: Pair) -> tuple[frozenset[str], bool]:
    """The parts in which the names differ, and whether the folders do."""
    marks = differing_marks(pair[0].stem, pair[1].stem) or ()
    if not marks and pair[0].stem != pair[1].stem:
        return frozenset(head.stem for head in pair), False
    return frozenset(mark.text for mark in marks), pair[0].folder != pair[1].folder


def named_as_pairs(heads: Sequence[Head]) -> Iterator[Pair]:
    """Files that their names would make mates, the likeliest first. A file may be in several pairs."""
    for hint in Hint.STRONG, Hint.WEAK:
        for first, second, *_ in _named_alike(heads, hint):
            if first.stem != second.stem:
                yield _forward_first(first, second)


def hint_of(first: Head, second: Head) -> Hint:
    marks = differing_marks(first.stem, second.stem)
    return marks[0].hint if marks else Hint.NONE


def _forward_first(first: Head, second: Head) -> Pair:
    """By the headers or else by the names, of which 1, f and left sort before 2, r and right."""
    if ends_differ(first, second):
        return (first, second) if first.end < second.end else (second, first)
    first, second = sorted([first, second], key=lambda head: (head.stem.casefold(), head.folder))
    return first, second


def are_one_end(first: Head, second: Head) -> bool:
    if first.end and second.end:
        return first.end == second.end
    return _strands(first.letters, second.letters) is _Strands.SAME


def sharing_reads(heads: Iterable[Head]) -> Iterator[Pair]:
    """Files that hold some of the same reads, in step or not, each with the first one that does."""
    owners: dict[str, Head] = {}
    for head in heads:
        if head.has_unique_names:
            others = [owner for name in head.names if (owner := owners.setdefault(name, head)) is not head]
            if others:
                yield others[0], head


def is_interleaved(head: Head) -> bool:
    """Whether the reads of one name follow each other in the file."""
    rows = _repeating(head)
    return _ends_alternate(head, rows) or _namesake_strands(head, rows) is not _Strands.SAME


def has_both_ends(drawn: Head) -> bool:
    """Of reads from all over a file, sorted by name. Files of numbered reads may have been joined."""
    rows = _repeating(drawn)
    strands = _namesake_strands(drawn, rows)
    said = drawn.has_unique_names or _ends_alternate(drawn, rows)
    return strands is _Strands.OPPOSITE or (strands is _Strands.UNKNOWN and said)


def _repeating(head: Head) -> list[int]:
    """The rows whose name the next has too: every second one, or somewhat fewer if some lost their mates."""
    rows = [row for row, (name, following) in enumerate(pairwise(head.names)) if name == following]
    return rows if len(rows) >= len(head.names) / 4 else []


def _ends_alternate(head: Head, rows: list[int]) -> bool:
    return any(head.ends[row] != head.ends[row + 1] for row in rows)


def _namesake_strands(head: Head, rows: list[int]) -> _Strands:
    """Copies, and more reads than a spot gives, count as one strand."""
    firsts, seconds = ([head.letters[row + step] for row in rows] for step in (0, 1))
    if firsts == seconds or max(Counter(head.names).values()) > _MOST_READS_OF_A_SPOT:
        return _Strands.SAME
    return _strands(firsts, seconds)


def short_records(records: Sequence[str]) -> list[str]:
    """The first few that could hold two mates end to end, if most could."""
    probed = records[:RECORDS_PROBED]
    short = [letters for letters in probed if len(letters) <= LONGEST_PAIR]
    return short if len(short) > len(probed) / 2 else []


def usual_fold(records: list[str]) -> float:
    """Mates that lie end to end in one record repeat their overlap turned round, for so many words."""
    return median([fold_of(letters)[1] for letters in records] or [0])


def fold_of(letters: str) -> tuple[int, int]:
    """The usual sum of two places that pair with each other, and the words that say so."""
    starts = range(len(letters) - _FOLD_WORD + 1)
    places = {letters[start : start + _FOLD_WORD]: start for start in starts}
    turned = reverse_complement(letters)
    # The same adapter and barcode on both ends of an amplicon pair too, so the outer fifths do not count.
    inner = range(len(letters) // 5, len(starts) - len(letters) // 5)
    sums = Counter(
        place + len(letters) - 1 - start
        for start in starts
        if (place := places.get(turned[start : start + _FOLD_WORD])) is not None
        and (place in inner or start in inner)
    )
    return sums.most_common(1)[0] if sums else (0, 0)


def refuse_unmerged(heads: Sequence[Head], remedy: str) -> None:
    """For files that are each to be taken as single reads."""
    pairs, lone = pair_up(heads)
    for first, second in pairs or (pair for pair in sharing_reads(lone) if not are_one_end(*pair)):
        raise CatchError(
            f"{first.source.name} and {second.source.name} are the two ends of the same reads; {remedy}"
        )


def _likely_pairs(heads: Sequence[Head], taken: set[Head]) -> Iterator[Pair]:
    """The likeliest first. Thousands of files may start with one read name, so not every two are tried."""
    groups = chain(
        *(_named_alike(heads, hint) for hint in sorted(Hint, reverse=True)),
        _grouped((head.stem, head) for head in heads),
        [[head for head in heads if head.has_unique_names]],
    )
    for group in groups:
        if len(free := [head for head in group if head not in taken]) == 2:
            yield free[0], free[1]


def _named_alike(heads: Sequence[Head], hint: Hint) -> Iterator[list[Head]]:
    """Files whose names differ only in one mark: first within a folder, and then anywhere."""
    keyed = dict.fromkeys(
        ((mark.before, mark.after), head) for head in heads for mark in head.marks if mark.hint is hint
    )
    yield from _grouped(((head.folder, around), head) for around, head in keyed)
    yield from _grouped(keyed)


def _grouped(keyed: Iterable[tuple[Hashable, Head]]) -> list[list[Head]]:
    """The files of each key that has several."""
    groups: dict[Hashable, list[Head]] = {}
    for key, head in keyed:
        groups.setdefault(key, []).append(head)
    return [group for group in groups.values() if len(group) > 1]


def _are_shown_to_be_mates(first: Head, second: Head) -> bool:
    """Of two files that start with the same read name."""
    if ends_differ(first, second):
        return True
    if _strands(first.letters, second.letters) is not _Strands.OPPOSITE:
        return False
    if first.has_unique_names or hint_of(first, second):
        return True
    # Two samples may lie on two strands, and have their reads numbered alike.
    marks = differing_marks(first.stem, second.stem) or ()
    related = first.stem == second.stem or any(mark.before or mark.after for mark in marks)
    return related and have_equal_depth(first, second)


def _are_said_to_be_mates(first: Head, second: Head) -> bool:
    """Mates need not overlap. Then it takes names that no other reads have, or R1 and R2."""
    if _strands(first.letters, second.letters) is _Strands.SAME:
        return False
    marked = hint_of(first, second) is Hint.STRONG
    if first.end and second.end:  # both claim to be the same end
        return first.has_unique_names and marked
    return first.has_unique_names or (marked and have_equal_depth(first, second))


def ends_differ(first: Head, second: Head) -> bool:
    return bool(first.end and second.end and first.end != second.end)


def have_equal_depth(first: Head, second: Head) -> bool:
    """This reads both files whole."""
    return len({sum(batch.records for batch in fastq_batches(head.source)) for head in (first, second)}) == 1


def _strands(firsts: Sequence[str], seconds: Sequence[str]) -> _Strands:
    """Row by row, two samples of one gene share words, and mates that overlap share them turned round."""
    rows = same = opposite = 0
    for first, second in zip(firsts, seconds, strict=False):
        starts = range(0, min(len(first), _BASES_COMPARED) - _WORD + 1, _WORD_STEP)
        words = {first[start : start + _WORD] for start in starts}
        along, against = (
            sum(word in read for word in words) for read in (second, reverse_complement(second))
        )
        rows, same, opposite = rows + 1, same + (along > against), opposite + (against > along)
    # Mates agree along one strand only by chance, while half of the reads of mixed strands do.
    if same > max(rows / 10, opposite / 4):
        return _Strands.SAME
    return _Strands.OPPOSITE if opposite > rows / 2 else _Strands.UNKNOWN
