"""All pairs of sequences that are one edit apart, ends included."""

from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, Packed, sequence_at
from catch_ml.core.arrays import Bytes, Ints, Longs
from catch_ml.inference.engine.job import NONE, Job
from catch_ml.runtime.jit import kernel, step
from catch_ml.runtime.parallel import chunks, in_threads

_CHUNK = 8192  # a thread's task


class _Table(NamedTuple):
    """Sequences by their Zobrist hashes: the exclusive or of `keys[position, base]` over a sequence.

    `slots` holds places in `rows`, with linear probing. `sieve` is a Bloom filter that fits in the cache.
    """

    sequences: Packed
    rows: Longs
    keys: Longs
    hashes: Longs
    slots: Ints
    sieve: Longs


def one_edit_pairs(job: Job, rows: Longs) -> Ints:
    """Two rows of places. Each sequence looks up its variants, so time does not grow with their density."""
    shape = (int(job.lengths[rows].max()), UNKNOWN + 1)
    keys, size = np.random.default_rng(0).integers(2**63, size=shape), 1 << len(rows).bit_length()
    slots, sieve = np.full(2 * size, NONE, np.int32), np.zeros(max(size // 4, 1), np.int64)
    table = _Table(job.sequences, rows, keys, np.zeros(len(rows), np.int64), slots, sieve)
    _fill(table)

    def search(part: slice) -> Ints:
        found, variants = np.empty((2, 4 * _CHUNK), np.int32), np.empty(6 * len(keys) + 8, np.int64)
        while (count := _find_variants(table, part.start, part.stop, variants, found)) > found.shape[1]:
            found = np.empty((2, count), np.int32)
        return found[:, :count]

    return np.hstack(list(in_threads(search, chunks(0, len(rows), _CHUNK), job.threads)))


@step
def _sieve_bits(code: int) -> int:
    return 1 << (code >> 40 & 63) | 1 << (code >> 46 & 63) | 1 << (code >> 52 & 63)


@kernel
def _fill(table: _Table) -> None:
    for place in range(len(table.rows)):
        sequence, code = sequence_at(table.sequences, table.rows[place]), 0
        for position in range(len(sequence)):
            code ^= table.keys[position, sequence[position]]
        slot = code & len(table.slots) - 1
        while table.slots[slot] != NONE:
            slot = slot + 1 & len(table.slots) - 1
        table.hashes[place], table.slots[slot] = code, place
        table.sieve[code & len(table.sieve) - 1] |= _sieve_bits(code)


@step
def _list_variants(sequence: Bytes, code: int, keys: Longs, variants: Longs) -> int:
    """The hashes of a sequence, its deletions and its changes to earlier letters.

    Insertions and changes to later letters are found from the other side.
    """
    variants[0], count, shortened = code, 1, code
    for position in range(len(sequence) - 1, -1, -1):
        base, row = sequence[position], keys[position]
        for letter in range(UNKNOWN):
            variants[np.uint64(count + letter)] = code ^ row[base] ^ row[letter]
        count += base
        shortened ^= row[base]
        variants[np.uint64(count)] = shortened
        if position:
            count += sequence[position - 1] != base
            shortened ^= keys[position - 1, base]
    return count + 1


@kernel
def _find_variants(table: _Table, start: int, stop: int, variants: Longs, found: Ints) -> int:
    """Returns the number of pairs, even if `found` has no room for them all."""
    count = 0
    for place in range(start, stop):
        sequence = sequence_at(table.sequences, table.rows[place])
        for code in variants[: _list_variants(sequence, table.hashes[place], table.keys, variants)]:
            if _sieve_bits(code) & ~table.sieve[np.uint64(code & len(table.sieve) - 1)]:
                continue
            slot = code & len(table.slots) - 1
            while table.slots[slot] != NONE:
                other = table.slots[slot]
                if table.hashes[other] == code and other != place:
                    if count < found.shape[1]:
                        found[0, count], found[1, count] = place, other
                    count += 1
                slot = slot + 1 & len(table.slots) - 1
    return count
