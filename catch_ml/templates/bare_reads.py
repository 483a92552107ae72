"""Noisy reads without their flanks and on one strand, cut as they are needed: a copy can take a gigabyte."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xxhash import xxh3_64_intdigest

from catch_ml.core.arrays import Longs
from catch_ml.core.letters import reverse_complement
from catch_ml.tidying.flanks import Cores


@dataclass(frozen=True)
class BareReads:
    sequences: list[str]
    cores: Cores

    @cached_property
    def order(self) -> Longs:
        """The rows at random, but alike for the same reads."""
        digests = (xxh3_64_intdigest(sequence.encode()) for sequence in self.sequences)
        return np.argsort(np.fromiter(digests, np.uint64, len(self.sequences)))

    def at(self, rows: Longs) -> list[str]:
        cores, reads = self.cores, []
        for row in rows.tolist():
            read = self.sequences[row]
            core = read[cores.heads[row] : len(read) - cores.tails[row]]
            reads.append(reverse_complement(core) if cores.turned[row] else core)
        return reads
