"""Find a short IUPAC pattern near an end of each read, with Myers' (1999) bit-parallel edit distance."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, Packed, sequence_at
from catch_ml.core.arrays import Bytes, Flags, Floats, Longs
from catch_ml.core.errors import CatchError
from catch_ml.core.letters import IUPAC
from catch_ml.runtime.jit import kernel, step, view

MAX_PATTERN = 62  # letters, one for each bit of a signed word with room for a carry
LEAST_OVERLAP = 10  # letters of a primer inside which a read begins
_SURE_OVERLAP = 15
_LENIENT = 0.17  # edits per base: three in a usual primer


class Hits(NamedTuple):
    """Per read: the bases from the searched end up to and including the match, and the match's edits.

    `depth` is 0 where there is no match.
    """

    depth: Longs
    edits: Longs


def find_pattern(
    packed: Packed,
    rows: Longs,
    pattern: str,
    *,
    at_end: bool = False,
    reach: int = 80,
    error_rate: float = 0.1,
    min_overlap: int | None = None,
) -> Hits:
    """Find `pattern`, written 5' to 3' like a primer, after at most `reach` bases of each of `rows`.

    With `at_end` the reverse complement of the read is searched, which is where a reverse primer lies.
    With `min_overlap` the read may begin inside the pattern, if that many of its bases remain.
    The match with the fewest edits wins, then the outermost. An N in a read is an edit.
    """
    masks = _masks(pattern, at_end)
    optional = max(0, len(pattern) - (min_overlap or len(pattern)))
    found = Hits(np.empty(len(rows), np.int64), np.empty(len(rows), np.int64))
    _match_rows(packed, np.ascontiguousarray(rows), masks, len(pattern), optional, at_end, reach, *found)
    compared = np.minimum(found.depth, len(pattern)) if optional else len(pattern)
    found.depth[found.edits > error_rate * compared * _known_share(pattern)] = 0
    return found


def patterns_seen(
    packed: Packed,
    rows: Longs,
    patterns: tuple[str, ...],
    *,
    at_end: bool = False,
    reach: int = 80,
    error_rate: float = 0.1,
    min_overlap: int | None = None,
) -> Flags:
    """Which patterns `find_pattern` may find in any of the rows. They go side by side, for speed."""
    masks, lengths, known = _side_by_side(patterns, at_end)
    optional = np.maximum(lengths - (min_overlap or lengths), 0)
    fewest, (rises, falls, edits) = lengths.copy(), np.empty((3, len(patterns)), np.int64)
    rows, stop = np.ascontiguousarray(rows), reach + int(lengths.max())
    _fewest_edits(packed, rows, stop, at_end, masks, lengths, optional, rises, falls, edits, fewest)
    return fewest <= error_rate * known


def lenient_hits(packed: Packed, rows: Longs, pattern: str, at_end: bool, reach: int) -> Hits:
    """`find_pattern` for a primer that is known to be there."""
    hits = find_pattern(
        packed, rows, pattern, at_end=at_end, reach=reach, error_rate=_LENIENT, min_overlap=LEAST_OVERLAP
    )
    # The last letters of a primer, with an edit, would match by chance.
    hits.depth[(hits.edits > 0) & (hits.depth < min(_SURE_OVERLAP, len(pattern) - 2))] = 0
    return hits


def _known_share(pattern: str) -> float:
    return 1 - pattern.count("N") / len(pattern)


@lru_cache(8)
def _side_by_side(patterns: tuple[str, ...], complement: bool) -> tuple[Longs, Longs, Floats]:
    """The masks by base and pattern, and each pattern's letters: all of them, and those that are not N."""
    masks = np.column_stack([_masks(pattern, complement) for pattern in patterns])
    lengths = np.array(list(map(len, patterns)))
    return masks, lengths, lengths * np.array(list(map(_known_share, patterns)))


@lru_cache(1024)
def _masks(pattern: str, complement: bool) -> Longs:
    if not 0 < len(pattern) <= MAX_PATTERN or not set(pattern) <= set(IUPAC):
        raise CatchError(f"primer {pattern!r} must be 1 to {MAX_PATTERN} upper-case IUPAC letters")
    masks = [0] * (UNKNOWN + 1)
    for position, letter in enumerate(pattern):
        for base in IUPAC[letter]:
            masks[("TGCA" if complement else "ACGT").index(base)] |= 1 << position
    return np.array(masks, np.int64)


@kernel
def _match_rows(
    packed: Packed,
    rows: Longs,
    masks: Longs,
    length: int,
    optional: int,
    at_end: bool,
    reach: int,
    depths: Longs,
    edits: Longs,
) -> None:
    for index in range(len(rows)):
        bases = sequence_at(packed, rows[index])
        depths[index], edits[index] = best_match(bases, 0, reach + length, at_end, masks, length, optional)


@kernel
def _fewest_edits(
    packed: Packed,
    rows: Longs,
    stop: int,
    backwards: bool,
    masks: Longs,
    lengths: Longs,
    optional: Longs,
    rises: Longs,
    falls: Longs,
    edits: Longs,
    fewest: Longs,
) -> None:
    """The inner loops go over the patterns, so the processor takes several at a time."""
    for row in rows:
        bases = sequence_at(packed, row)
        for each in range(len(lengths)):
            rises[each], falls[each], edits[each] = _first_column(lengths[each], optional[each])
        for position in range(stop if stop < len(bases) else len(bases)):
            admitted = masks[bases[len(bases) - 1 - position if backwards else position]]
            for each in range(len(lengths)):
                rises[each], falls[each], now = _next_column(
                    rises[each], falls[each], edits[each], admitted[each], lengths[each]
                )
                edits[each], fewest[each] = now, now if now < fewest[each] else fewest[each]


@view
def _first_column(length: int, optional: int) -> tuple[int, int, int]:
    """Where the edits rise and fall down a column of the matrix, as bits, and those at its foot."""
    return (1 << length) - 1 >> optional << optional, 0, length - optional


@view
def _next_column(rises: int, falls: int, edits: int, admitted: int, length: int) -> tuple[int, int, int]:
    letters, equal = (1 << length) - 1, admitted | falls
    diagonal = (((equal & rises) + rises) ^ rises) | equal
    up, down = falls | ~(diagonal | rises), diagonal & rises
    edits += (up >> length - 1 & 1) - (down >> length - 1 & 1)
    return (down << 1 | ~(up << 1 | diagonal)) & letters, up << 1 & diagonal & letters, edits


@step
def best_match(
    bases: Bytes, start: int, stop: int, backwards: bool, masks: Longs, length: int, optional: int
) -> tuple[int, int]:
    """Where the best match between `start` and `stop` ends, counted from the searched end, and its edits.

    Bit `i` of `masks[base]` is set where the pattern's letter `i` admits the base. The pattern's first
    `optional` letters may lie before `start` at no cost.
    """
    rises, falls, edits = _first_column(length, optional)
    fewest, depth, improved_at = edits, 0, 0
    for position in range(start, stop if stop < len(bases) else len(bases)):
        admitted = masks[bases[len(bases) - 1 - position if backwards else position]]
        rises, falls, edits = _next_column(rises, falls, edits, admitted, length)
        if edits < fewest:
            fewest = edits
            depth = improved_at = position + 1
        elif edits == fewest and position == improved_at:
            depth = position + 1  # a wrong last base is likelier than a missing one
    return depth, fewest
