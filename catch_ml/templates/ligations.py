"""Find the noisy reads that hold a second amplicon, or a piece of one, beside that of their template."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import reverse_complement
from catch_ml.templates.placing import place

_LEAST_PIECE = 100  # bases: no adapter matches a gene for so long
_RELATED = (
    0.3  # differences per base: another phylum's gene with errors has fewer, and random bases have more
)
_SAME_REGION = 0.7  # the shorter template's share of the longer


def find_ligated(
    reads_at: Callable[[Longs], list[str]], placed: pd.DataFrame, templates: list[str], threads: int | None
) -> Flags:
    """`placed` is the table of `place`, with a row for each read."""
    starts, stops = placed["spare_start"].to_numpy(), placed["spare_stop"].to_numpy()
    rows = np.flatnonzero((stops - starts >= _LEAST_PIECE) & _match(placed))

    def pieces(numbers: Longs) -> list[str]:
        """Each of the `rows` has two: what its template leaves over, and that on the other strand."""
        own = rows[numbers // 2]
        spare = (read[starts[row] : stops[row]] for row, read in zip(own, reads_at(own), strict=True))
        return [
            reverse_complement(it) if number % 2 else it for number, it in zip(numbers, spare, strict=True)
        ]

    second = place(pieces, np.arange(2 * len(rows)), templates, threads)
    lengths = np.array([*map(len, templates), 1])
    own, other = lengths[placed["closest"].to_numpy()[rows]].repeat(2), lengths[second["closest"]]
    # A longer amplicon of the gene also goes on beyond a short template, but only in part of a long one.
    amplicon = np.maximum(own, second["span"]) >= _SAME_REGION * other
    ligated = np.zeros(len(placed), bool)
    ligated[rows] = (_match(second) & np.asarray(amplicon)).reshape(-1, 2).any(axis=1)
    return ligated


def _match(placed: pd.DataFrame) -> Flags:
    differences = placed["substitutions"] + placed["gaps"]
    return np.asarray((placed["span"] >= _LEAST_PIECE) & (differences < _RELATED * placed["span"]))
