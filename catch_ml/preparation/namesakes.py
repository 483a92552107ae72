"""Notice a file of single reads that holds both ends of them, as `cat R1 R2` makes.

The mates may lie any distance apart. So a few names are drawn by their hash, and their reads are compared
once the file has gone by.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from catch_ml.core.arrays import Longs
from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.fastq import HEADER, Batch, fastq_batches
from catch_ml.formats.heads import Head
from catch_ml.formats.mates import has_both_ends
from catch_ml.formats.sources import Source
from catch_ml.preparation.reads import name_length
from catch_ml.runtime.jit import kernel

_DRAWN = 64  # records
_MIXER, _LARGEST = 6364136223846793005, 2**63 - 1


class _Record(NamedTuple):
    key: int
    header: str
    letters: str


def single_batches(source: Source, block: int) -> Iterator[list[Batch]]:
    drawn: list[_Record] = []
    for batch in fastq_batches(source, block):
        yield [batch]
        keys = np.empty(batch.records, np.int64)
        _hash_names(batch, keys)
        rows = np.flatnonzero(keys <= (drawn[-1].key if len(drawn) == _DRAWN else _LARGEST))
        rows = rows[np.argsort(keys[rows], kind="stable")[:_DRAWN]]
        if len(rows):
            own = Batch(batch.text, batch.places[rows])
            drawn += map(_Record, keys[rows].tolist(), own.headers(), own.letters(), strict=True)
            drawn = sorted(drawn, key=lambda record: record.key)[:_DRAWN]
    if len({record.key for record in drawn}) < len(drawn):
        head = Head.of_reads(source, [it.header for it in drawn], [it.letters for it in drawn])
        if has_both_ends(head):
            twice = max(head.names, key=head.names.count)
            raise CatchError(
                f"{source.name}: holds both ends of its reads, such as {brief(twice)}, so each would count "
                "twice; give the forward and the reverse reads in two files, as the sequencer wrote them"
            )


@kernel
def _hash_names(batch: Batch, keys: Longs) -> None:
    for row in range(len(keys)):
        header = batch.text[batch.places[row, HEADER] :]
        key = 0
        for position in range(name_length(header)):
            key = (key ^ header[position]) * _MIXER
        keys[row] = (key ^ key >> 32) * _MIXER
