"""Notice a primer that is not listed. Where it ends cannot be told, as the gene goes on just as conserved."""

from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.letters import reverse_complement

HEAD = 36  # bases: a primer and its barcode, up to the last degenerate letter
_CORE = 90  # bases after those, which stand for the template
_SHORTEST_CORE = 16
_SHIFT = 24  # by which spacers move the core
_TEMPLATES, _CORES_TRIED = 30, 120
_COPIES = 8  # of a template: fewer do not show how it varies
_SECOND_SHARE, _SECOND_COPIES = 0.15, 3  # with another head; read errors scatter, and each stays below that
_SCATTERED = 0.3  # random bases leave the commonest head with a smaller share
_MANY_VARY = 0.4  # of templates, as only one primer of two may be degenerate; relatives make far fewer vary
_SEVERAL = 3  # templates
_SHORTEST_PRIMER = 15


class Heads(NamedTuple):
    """How the abundant templates begin, which have `reads` in all. `example` is the commonest way.

    `vary`: copies of one template begin in different ways, as degenerate primers, spacers and barcodes do.
    `agree`: several templates begin alike for the length of a primer.
    """

    example: str
    reads: int
    several: bool
    vary: bool
    agree: bool


def template_heads(uniques: Amplicons, at_end: bool, ragged: bool = False, known: str = "") -> Heads:
    """Where reads are `ragged`, only those of one length are compared. Templates in `known` are left out."""
    reads = list(map(reverse_complement, uniques.sequences)) if at_end else uniques.sequences
    templates = _copies_by_head(reads, uniques.sizes.tolist(), 0 if ragged else _SHIFT, known)
    varying = [heads for heads in templates if _vary(heads)]
    scattered = sum(heads.most_common(1)[0][1] < _SCATTERED * heads.total() for heads in varying)
    vary = scattered >= _SEVERAL or len(varying) >= max(_SEVERAL, _MANY_VARY * len(templates))
    # One or two templates may have a relative each, but not a crowd of them.
    vary |= 0 < len(templates) == sum(len(heads) > 3 and _vary(heads, 3) for heads in varying)
    usual = [heads.most_common(1)[0][0] for heads in (varying if vary else templates)]
    several = len(templates) >= _SEVERAL
    agree = several and len({head[:_SHORTEST_PRIMER] for head in usual}) <= 1 + (len(usual) >= 2 * _SEVERAL)
    return Heads(usual[0] if usual else "", sum(map(Counter.total, templates)), several, vary, agree)


def _vary(heads: Counter[str], rank: int = 1) -> bool:
    copies = [*sorted(heads.values(), reverse=True), 0]
    common = copies[rank] >= max(_SECOND_SHARE * heads.total(), _SECOND_COPIES)
    return common or copies[0] < _SCATTERED * heads.total()


def _copies_by_head(reads: list[str], sizes: list[int], shift: int, known: str) -> list[Counter[str]]:
    cores: Counter[tuple[int, str]] = Counter()
    for read, size in zip(reads, sizes, strict=True):
        width = min(HEAD, len(read) // 3)
        if len(core := read[width : min(width + _CORE, len(read) - width)]) >= _SHORTEST_CORE:
            cores[width, core] += size
    fronts = [read[: HEAD + _CORE + shift] + "\n" for read in reads]
    text, starts = "".join(fronts), [0, *accumulate(map(len, fronts))]
    taken: set[int] = set()
    templates = []
    for (width, core), _ in cores.most_common(_CORES_TRIED):
        heads: Counter[str] = Counter()
        place = -1
        while (place := text.find(core, place + 1)) >= 0:
            row = bisect_right(starts, place) - 1
            if row not in taken and abs(place - starts[row] - width) <= shift:
                taken.add(row)
                heads[reads[row][:width]] += sizes[row]
        if heads.total() >= _COPIES and core not in known:
            templates.append(heads)
        if len(templates) == _TEMPLATES:
            break
    return templates
