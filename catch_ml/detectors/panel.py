"""The list of detectors, and their rows for a whole study."""

import pkgutil
from functools import cache

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Longs, Structs
from catch_ml.detectors.engine.detector import Detector

_DETECTORS = [  # by file and name. Columns and votes come in this order
    "mosaic:MOSAIC",
    "uchime:UCHIME",
    "uchime:UCHIME3",
    "slayer:SLAYER",
    "perseus:PERSEUS",
    "dada2:DADA2",
    "pintail:PINTAIL",
    "decipher:DECIPHER",
    "misfit:MISFIT",
]

Rows = dict[str, Structs]
"""By detector's name, a row for each query of a batch."""


@cache
def detectors_for(parents: str, noisy: bool = False) -> list[Detector]:
    """Those that work on such reads, with parents from this source: `denovo` or `reference`."""
    detectors = (pkgutil.resolve_name(f"{__package__}.{entry}") for entry in _DETECTORS)
    reads = "any", "noisy" if noisy else "accurate"
    return [each for each in detectors if each.only in (None, parents) and each.reads in reads]


class Panel:
    """`rows[name]` has a row per sequence."""

    def __init__(self, parents: str, sequences: int, noisy: bool = False) -> None:
        self.rows = {each.name: np.zeros(sequences, each.row_type) for each in detectors_for(parents, noisy)}

    def store(self, queries: Longs, rows: Rows) -> None:
        for name, batch in rows.items():
            self.rows[name][queries] = batch

    def to_frame(self) -> pd.DataFrame:
        columns = {
            f"{name}_{field}": rows[field]
            for name, rows in self.rows.items()
            for field in rows.dtype.names or ()
        }
        return pd.DataFrame(columns, copy=False)
