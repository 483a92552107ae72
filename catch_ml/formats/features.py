"""A feature table and its sequences, written afresh."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from scipy.sparse import csr_array

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import CatchError
from catch_ml.formats.folders import BIOM, FEATURES, TABLE
from catch_ml.formats.output import write_text
from catch_ml.formats.table_limits import MAX_WRITTEN_CELLS
from catch_ml.formats.tsv import as_cells, check_exact


def feature_files(biom: bool) -> list[str]:
    return [FEATURES, TABLE] + [BIOM] * biom


def write_features(
    folder: Path,
    ids: Sequence[str],
    features: Amplicons,
    biom: bool = False,
    amplicon_of: Sequence[str] | None = None,
) -> None:
    """The headers are the bare ids, as phyloseq and QIIME 2 match them whole with the table's."""
    write_fasta(folder / FEATURES, ids, features.sequences)
    write_counts(folder / TABLE, ["#OTU ID", *features.samples], ids, features.counts)
    if biom:
        _write_biom(folder / BIOM, ids, features, amplicon_of)


def write_uniques(path: Path, ids: Iterable[str], amplicons: Amplicons) -> None:
    """With `;size=N`, for the tools that take their abundances from there."""
    headers = (f"{name};size={size}" for name, size in zip(ids, amplicons.sizes.tolist(), strict=True))
    write_fasta(path, headers, amplicons.sequences)


def write_fasta(path: Path, headers: Iterable[str], sequences: Iterable[str]) -> None:
    write_text(path, (f">{header}\n{dna}\n" for header, dna in zip(headers, sequences, strict=True)))


def write_counts(path: Path, header: list[str], ids: Sequence[str], counts: csr_array) -> None:
    def rows() -> Iterator[list[str]]:
        yield as_cells(header)
        for name, (start, stop) in zip(as_cells(ids), pairwise(counts.indptr.tolist()), strict=True):
            cells = [name] + ["0"] * counts.shape[1]
            filled = counts.indices[start:stop].tolist(), counts.data[start:stop].tolist()
            for sample, reads in zip(*filled, strict=True):
                cells[sample + 1] = str(reads)
            yield cells

    if len(ids) * counts.shape[1] > MAX_WRITTEN_CELLS:
        raise CatchError(
            f"{path.name}: {len(ids):,} features in {counts.shape[1]:,} samples pass the limit of "
            f"{MAX_WRITTEN_CELLS:,} cells; split the study, or raise --min-size"
        )
    check_exact(header[1:], "sample name", path.name)
    check_exact(ids, "id", path.name)
    write_text(path, ("\t".join(cells) + "\n" for cells in rows()))


def _write_biom(
    path: Path, ids: Sequence[str], features: Amplicons, amplicon_of: Sequence[str] | None
) -> None:
    """BIOM 1.0, the version that phyloseq, mothur and QIIME 2 all read."""
    cells = features.counts.tocoo()
    metadata = [{"amplicon": name} for name in amplicon_of] if amplicon_of else [None] * len(ids)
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
        "rows": [{"id": name, "metadata": own} for name, own in zip(ids, metadata, strict=True)],
        "columns": [{"id": name, "metadata": None} for name in features.samples],
        "data": list(zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)),
    }
    write_text(path, json.dumps(document))
