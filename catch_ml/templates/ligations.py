"""Find the noisy reads that hold a second amplicon, or a piece of one, beside that of their template."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import reverse_complement
from catch_ml.templates.gathered import ALIKE_IN_LENGTH, UNRELATED_RATE
from catch_ml.templates.placing import place

_LEAST_PIECE = 100  # bases: no adapter matches a gene for so long


def find_ligated(
    reads_at: Callable[[Longs], list[str]], placed: pd.DataFrame, templates: list[str], threads: int | None
) -> Flags:
    """What a read's template leaves over is that template again or, at an end, nearly all of another.

    An insert of the gene's own, such as a tRNA or an intron, is neither. `placed` is the table of `place`.
    """
    starts, stops = placed["spare_start"].to_numpy(), placed["spare_stop"].to_numpy()
    # Each suspect comes twice, for the two strands of its piece.
    rows = np.flatnonzero((stops - starts >= _LEAST_PIECE) & _match(placed)).repeat(2)

    def pieces(numbers: Longs) -> list[str]:
        own = rows[numbers]
        spare = (read[starts[row] : stops[row]] for row, read in zip(own, reads_at(own), strict=True))
        return [
            reverse_complement(it) if number % 2 else it for number, it in zip(numbers, spare, strict=True)
        ]

    numbers, suspects = np.arange(len(rows)), placed.iloc[rows]
    again = _match(place(pieces, numbers, templates, threads, given=suspects["closest"].to_numpy(np.int64)))
    other = place(pieces, numbers, templates, threads)
    lengths = np.array([*map(len, templates), 0])
    at_end = (suspects["start"] >= _LEAST_PIECE) | (suspects["length"] - suspects["stop"] >= _LEAST_PIECE)
    whole = _match(other) & (other["span"].to_numpy() >= ALIKE_IN_LENGTH * lengths[other["closest"]])
    whole &= np.asarray(at_end & (suspects["span"] >= ALIKE_IN_LENGTH * lengths[suspects["closest"]]))
    return np.isin(np.arange(len(placed)), rows[again | whole])


def _match(placed: pd.DataFrame) -> Flags:
    differences = placed["substitutions"] + placed["gaps"]
    return np.asarray((placed["span"] >= _LEAST_PIECE) & (differences < UNRELATED_RATE * placed["span"]))
