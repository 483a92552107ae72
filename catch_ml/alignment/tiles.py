"""Near-neighbour search in an index that grows: which members may lie within a few edits of a query.

Each member is cut into tiles that do not overlap, so an edit spoils at most one of them. Only its rarest
tiles are indexed, which keeps conserved regions from making every member a candidate. No member within
reach is missed, unless the query leaves much of it uncovered. Candidates are then screened by their
sketch: a bit for each of their words.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catch_ml.alignment.encoding import Packed, sequence_at
from catch_ml.alignment.search import WordIndex, hash_words
from catch_ml.alignment.words import pushed
from catch_ml.core.arrays import Bytes, Ints, Longs
from catch_ml.runtime.jit import kernel, step

_SHORTEST_TILE, _LONGEST_TILE = 2, 16  # bases; a longer one would be no rarer
_MAX_BUCKET_BITS = 22  # 32 MB of starts
SKETCH_WORD = 8  # the words by which vsearch and USEARCH rank centroids
_STAGGER = 16  # words that may be lost to ends that do not line up
_MULTIPLIER = 40503  # odd, so it only shuffles the words

Sketches = NDArray[np.uint64]


class TileIndex(NamedTuple):
    """Bucket `b` has room for all sequences that might join, and `filled[b]` entries so far.

    An entry is a rank, or minus how often the rank before it counts: a homopolymer has one tile many times.
    `reach` is in edits per base. `spare[rank]` counts the indexed tiles that so many edits must leave intact.
    """

    sequences: Packed
    words: WordIndex
    reach: float
    filled: Ints
    spare: Ints
    lengths: Ints
    sketches: Sketches


class Probe(NamedTuple):
    """Scratch space for one thread. `find_near` leaves its answer in `ranks`.

    The member `ranks[i]` lacks at least `lacking[i]` of the query's distinct words.
    """

    words: Ints
    tally: Ints
    ranks: Ints
    lacking: Ints
    sketch: Sketches


def new_tile_index(sequences: Packed, possible: Longs, reach: float) -> TileIndex:
    """An empty index, with room for the `possible` rows of `sequences`."""
    # So that edits within reach spoil at most 60% of the tiles.
    tile = int(np.clip(0.6 / max(reach, 1e-9), _SHORTEST_TILE, _LONGEST_TILE))
    lengths = sequences.lengths[possible]
    tiles = int((lengths // tile).sum())
    bits = min(_MAX_BUCKET_BITS, max(16, tiles.bit_length()))
    starts = np.zeros((1 << bits) + 1, np.int64)
    words = WordIndex(np.empty(len(possible), np.int64), starts, np.empty(tiles, np.int32), tile, bits)
    spare, member_lengths = np.empty((2, len(possible)), np.int32)
    # Four to eight bits for each base, so that few words share one.
    sketch_size = 1 << (4 * int(lengths.sum()) // max(len(lengths), 1) // 64).bit_length()
    sketches = np.empty((len(possible), min(sketch_size, 4**SKETCH_WORD // 64)), np.uint64)
    index = TileIndex(
        sequences, words, float(reach), np.zeros(1 << bits, np.int32), spare, member_lengths, sketches
    )
    _count_tiles(index, possible, np.empty(lengths.max(initial=0) + tile, np.int32))
    np.cumsum(starts, out=starts)
    return index


def build_tile_index(sequences: Packed, members: Longs, reach: float) -> TileIndex:
    """An index of all `members`, ranked as given."""
    index = new_tile_index(sequences, members, reach)
    _add_all(index, members, new_probe(index))
    return index


def new_probe(index: TileIndex) -> Probe:
    words = np.empty(index.sequences.longest + _LONGEST_TILE, np.int32)
    tally, ranks, lacking = np.zeros((3, len(index.spare) + 1), np.int32)
    return Probe(words, tally, ranks, lacking, np.empty(index.sketches.shape[1], np.uint64))


@step
def _hash_tiles(sequence: Bytes, words: WordIndex, buckets: Ints) -> int:
    hash_words(sequence, words, buckets)
    count = len(sequence) // words.word_length
    for tile in range(count):
        buckets[tile] = buckets[(tile + 1) * words.word_length - 1]
    return count


@kernel
def _count_tiles(index: TileIndex, rows: Longs, buckets: Ints) -> None:
    for row in rows:
        for bucket in buckets[: _hash_tiles(sequence_at(index.sequences, row), index.words, buckets)]:
            index.words.starts[bucket + 1] += 1


@kernel
def _add_all(index: TileIndex, members: Longs, probe: Probe) -> None:
    for rank in range(len(members)):
        add_member(index, rank, members[rank], probe)


@step
def add_member(index: TileIndex, rank: int, row: int, probe: Probe) -> None:
    """Give a sequence the next rank. No search may run meanwhile."""
    sequence, buckets, starts = sequence_at(index.sequences, row), probe.words, index.words.starts
    tiles = _hash_tiles(sequence, index.words, buckets)
    edits = int(index.reach * len(sequence) + 1e-9)
    kept = min(tiles, edits + edits // 3 + 3)
    for _ in range(kept):
        rarest, least = 0, len(index.words.holders) + 1
        for tile in range(tiles):
            room = starts[buckets[tile] + 1] - starts[buckets[tile]]
            if room < least:
                rarest, least = tile, room
        bucket = buckets[rarest]
        index.filled[bucket] = _add_holder(index.words.holders[starts[bucket] :], index.filled[bucket], rank)
        tiles -= 1
        buckets[rarest] = buckets[tiles]
    index.words.members[rank], index.spare[rank], index.lengths[rank] = row, kept - edits, len(sequence)
    _sketch(sequence, index.sketches[rank])


@step
def _add_holder(holders: Ints, filled: int, rank: int) -> int:
    """Returns the entries that are filled now."""
    if filled > 1 and holders[filled - 1] < 0 and holders[filled - 2] == rank:
        holders[filled - 1] -= 1
        return filled
    holders[filled] = -2 if filled and holders[filled - 1] == rank else rank
    return filled + 1


@step
def find_near(index: TileIndex, query: Bytes, first: int, stop: int, probe: Probe) -> int:
    """Write the ranks in [first, stop) that may be within reach into `probe.ranks`. Returns their number."""
    tile, tally, ranks = index.words.word_length, probe.tally, probe.ranks
    hash_words(query, index.words, probe.words)
    touched = 0
    for bucket in probe.words[tile - 1 : len(query)]:
        filled = index.filled[np.uint32(bucket)]
        if filled == 0:
            continue
        start, copies = index.words.starts[np.uint32(bucket)], 1
        for place in range(start + filled - 1, start - 1, -1):
            rank = index.words.holders[np.uint64(place)]
            if rank < first:
                if rank >= 0:
                    break
                copies = -rank
                continue
            if rank < stop:
                ranks[np.uint64(touched)] = rank
                touched += tally[np.uint32(rank)] == 0
                tally[np.uint32(rank)] += copies
            copies = 1
    count = 0
    for rank in ranks[:touched]:
        # One tile more may be lost to ends that are staggered.
        missing = index.spare[np.uint32(rank)] - 1 - tally[np.uint32(rank)]
        overhang = max(0, index.lengths[np.uint32(rank)] - len(query))
        tally[np.uint32(rank)] = 0
        ranks[np.uint64(count)] = rank
        count += missing * tile <= overhang
    if count:
        _sketch(query, probe.sketch)
    kept = 0
    for rank in ranks[:count]:
        lacking, length = _bits_only_in(probe.sketch, index.sketches[rank]), index.lengths[rank]
        ranks[kept], probe.lacking[kept] = rank, lacking
        kept += could_lack(lacking, len(query), length, index.reach)
    return kept


@step
def could_lack(words: int, query_length: int, member_length: int, reach: float) -> bool:
    """Whether a member within reach could lack so many of a query's words."""
    edits = reach * max(query_length, member_length)
    return words <= SKETCH_WORD * edits + _STAGGER + max(0, query_length - member_length)


@step
def _sketch(sequence: Bytes, sketch: Sketches) -> None:
    for place in range(len(sketch)):
        sketch[place] = 0
    word = 0
    for position in range(len(sequence)):
        word = pushed(word, sequence[position], SKETCH_WORD)
        bit = np.uint64((word * _MULTIPLIER & 4**SKETCH_WORD - 1) * 64 * len(sketch) >> 2 * SKETCH_WORD)
        sketch[bit >> np.uint64(6)] |= np.uint64(position >= SKETCH_WORD - 1) << (bit & np.uint64(63))


@step
def _bits_only_in(first: Sketches, second: Sketches) -> int:
    count = 0
    for place in range(len(first)):
        # The compiler knows this way of counting bits, and uses one instruction for it.
        bits = first[place] & ~second[place]
        bits -= bits >> np.uint64(1) & np.uint64(0x5555555555555555)
        bits = (bits & np.uint64(0x3333333333333333)) + (bits >> np.uint64(2) & np.uint64(0x3333333333333333))
        bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        count += int(np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56)))
    return count
