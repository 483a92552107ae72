"""Notice a primer that is not listed. Where it ends cannot be told, as the gene goes on just as conserved."""

from bisect import bisect_right
from collections import Counter
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, pack
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.letters import reverse_complement
from catch_ml.tidying.ends import SPLIT, minority_share

_HEAD = 36  # bases: a primer and its barcode, up to the last degenerate letter
_CORE = 90  # bases after those, which stand for the template
_SHORTEST_CORE = 16
_KNOWN_PART = 30  # bases of it that even the half of a joined pair has
_SHIFT = 24  # by which spacers move the core
_TEMPLATES, _CORES_TRIED = 30, 120
_COPIES = 8  # of a template: fewer do not show how it varies
_FEWEST = 3  # copies with another base: more than errors give
_SCATTERED = 0.4  # spacers and very degenerate primers leave the commonest head with a smaller share
_MANY_VARY = 0.3  # of templates, as half may lie on the other strand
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
    free = list(map(_free_columns, templates))
    varying = [heads for heads, columns in zip(templates, free, strict=True) if columns]

    def scattered(share: float) -> int:
        return sum(max(heads.values()) < share * heads.total() for heads in varying)

    # Relatives differ too, but each in columns of its own, and seldom in many ways.
    sharing = max(Counter(chain.from_iterable(free)).values(), default=0)
    vary = sharing >= max(_SEVERAL, _MANY_VARY * len(templates))
    vary |= scattered(_SCATTERED) >= _SEVERAL or scattered(_SCATTERED / 2) == len(templates) > 0
    usual = [heads.most_common(1)[0][0] for heads in (varying if vary else templates)]
    several = len(templates) >= _SEVERAL
    agree = several and len({head[:_SHORTEST_PRIMER] for head in usual}) <= 1 + (len(usual) >= 2 * _SEVERAL)
    return Heads(usual[0] if usual else "", sum(map(Counter.total, templates)), several, vary, agree)


def _free_columns(heads: Counter[str]) -> list[int]:
    """Those in which many copies of a template differ from the rest."""
    bases = pack(list(heads)).bases.reshape(len(heads), -1)
    tallies = np.tensordot(list(heads.values()), np.eye(UNKNOWN + 1)[bases], 1)
    return np.flatnonzero(minority_share(tallies) >= max(SPLIT, _FEWEST / heads.total())).tolist()


def _copies_by_head(reads: list[str], sizes: list[int], shift: int, known: str) -> list[Counter[str]]:
    cores: Counter[tuple[int, str]] = Counter()
    for read, size in zip(reads, sizes, strict=True):
        width = min(_HEAD, len(read) // 3)
        if len(core := read[width : min(width + _CORE, len(read) - width)]) >= _SHORTEST_CORE:
            cores[width, core] += size
    fronts = [read[: _HEAD + _CORE + shift] + "\n" for read in reads]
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
        if heads.total() >= _COPIES and core[:_KNOWN_PART] not in known:
            templates.append(heads)
        if len(templates) == _TEMPLATES:
            break
    return templates
