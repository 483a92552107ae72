"""Noisy reads without their flanks and on one strand, cut as they are needed: a copy can take a gigabyte."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xxhash import xxh3_64_intdigest

from catch_ml.core.arrays import Longs, starts_of
from catch_ml.core.letters import reverse_complement
from catch_ml.tidying.flanks import Cores

_MOST_DRAWN = 200_000  # reads


@dataclass(frozen=True)
class BareReads:
    """Each of the `sequences` stands for so many `copies`."""

    sequences: list[str]
    cores: Cores
    copies: Longs

    @cached_property
    def drawn(self) -> Longs:
        """The rows of reads at random, but alike for the same reads. A row's copies are spread evenly."""
        digests = (xxh3_64_intdigest(sequence.encode()) for sequence in self.sequences)
        offsets = np.fromiter(digests, np.uint64, len(self.sequences)) / 2.0**64
        eligible = np.ceil(self.copies * (_MOST_DRAWN / max(int(self.copies.sum()), _MOST_DRAWN))).astype(
            np.int64
        )
        rows = np.repeat(np.arange(len(eligible)), eligible)
        numbers = np.arange(len(rows)) - starts_of(eligible)[rows]
        return rows[np.argsort((numbers + offsets[rows]) / self.copies[rows])[:_MOST_DRAWN]]

    def at(self, rows: Longs) -> list[str]:
        cores, reads = self.cores, []
        for row in rows.tolist():
            read = self.sequences[row]
            core = read[cores.heads[row] : len(read) - cores.tails[row]]
            reads.append(reverse_complement(core) if cores.turned[row] else core)
        return reads


def copies_of(sizes: Longs) -> Longs:
    """A file that is given twice holds no more evidence."""
    return np.maximum(sizes // max(np.gcd.reduce(sizes), 1), 1)
