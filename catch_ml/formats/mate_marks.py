"""What the name of a FASTQ file hints about its mate. Only the reads can confirm it."""

import re
from enum import IntEnum
from typing import NamedTuple

from catch_ml.formats.sources import Source

SEPARATORS = "._ -"


class Hint(IntEnum):
    """How strongly a part of a name suggests a mate."""

    NONE = 0  # any word
    WEAK = 1  # as likely a part of a sample's name: the 1 of mouse_1
    STRONG = 2


_MARKS = {
    Hint.STRONG: re.compile(
        r"(?<![^._ -])(R[1-4]|read_?[12]|forward|reverse|fwd|rev)(?![^._ -])|(?-i:R[12])(?=(_001)?$)",
        re.IGNORECASE,
    ),
    Hint.WEAK: re.compile(
        r"(?<![^._ -])([1-4](?=[PU]?(?![^._ -]))|(?i:[fr]|fw|rv|left|right)(?![^._ -]))|[FR](?![^._ -])"
    ),
    Hint.NONE: re.compile(r"[^._ -]+"),
}


class Mark(NamedTuple):
    """A name in three parts, of which `text` may say which mate the file holds."""

    before: str
    text: str
    after: str
    hint: Hint


def stem_of(source: Source) -> str:
    return re.sub(r"\.(fastq|fq|txt)$", "", source.plain_name.name, flags=re.IGNORECASE)


def marks_of(stem: str) -> list[Mark]:
    """Every way to read a name, the likeliest first. Mates agree in `before` and `after` of one of them."""
    # Trim Galore repeats the mate's number at the end.
    readings = dict.fromkeys([re.sub(r"_val_[12]$", "", stem), stem])
    return [
        Mark(name[: found.start()], found[0], name[found.end() :], hint)
        for hint, pattern in _MARKS.items()
        for name in readings
        for found in reversed(list(pattern.finditer(name)))
    ]


def differing_marks(first: str, second: str) -> tuple[Mark, Mark] | None:
    """The one place in which two names differ."""
    others = {(mark.before, mark.after, mark.hint): mark for mark in marks_of(second)}
    for mark in marks_of(first):
        if (other := others.get((mark.before, mark.after, mark.hint))) and other.text != mark.text:
            return mark, other
    return None
