"""A feature table and its sequences, written afresh."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from scipy.sparse import csr_array

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.formats.folders import BIOM, FEATURES, TABLE
from catch_ml.formats.output import write_text
from catch_ml.formats.tsv import as_tsv
from catch_ml.runtime.parallel import chunks

_CELLS_AT_ONCE = 1_000_000  # bounds the memory


def write_features(folder: Path, ids: Sequence[str], features: Amplicons, biom: bool = False) -> None:
    """Write features.fasta, table.tsv and, on request, table.biom."""
    write_fasta(folder / FEATURES, ids, features)
    write_counts(folder / TABLE, ["#OTU ID", *features.samples], ids, features.counts)
    if biom:
        _write_biom(folder / BIOM, ids, features)


def write_fasta(path: Path, ids: Iterable[str], amplicons: Amplicons) -> None:
    records = zip(ids, amplicons.sizes.tolist(), amplicons.sequences, strict=True)
    write_text(path, (f">{name};size={size}\n{sequence}\n" for name, size, sequence in records))


def write_counts(path: Path, header: list[str], ids: Sequence[str], counts: csr_array) -> None:
    def rows(part: slice) -> str:
        frame = pd.DataFrame(counts[part].toarray())
        frame.insert(0, "id", pd.Series(ids[part], dtype=object))
        return as_tsv(frame, header=False)

    parts = chunks(0, len(ids), _CELLS_AT_ONCE // len(header) + 1)
    write_text(path, as_tsv(pd.DataFrame(columns=header)), map(rows, parts))


def _write_biom(path: Path, ids: Sequence[str], features: Amplicons) -> None:
    """BIOM 1.0, the version that phyloseq, mothur and QIIME 2 all read."""
    cells = features.counts.tocoo()
    document = {
        "id": None,
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "OTU table",
        "generated_by": f"catch-ml {__version__}",
        "date": "1970-01-01T00:00:00",  # required, but a real one would make equal results differ
        "matrix_type": "sparse",
        "matrix_element_type": "int",
        "shape": cells.shape,
        "rows": [{"id": name, "metadata": None} for name in ids],
        "columns": [{"id": name, "metadata": None} for name in features.samples],
        "data": list(zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)),
    }
    write_text(path, json.dumps(document))
