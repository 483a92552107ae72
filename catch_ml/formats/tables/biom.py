"""BIOM 1.0 (JSON) and 2 (HDF5). Both are copied with their metadata untouched."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from catch_ml.core.arrays import Flags
from catch_ml.core.errors import CatchError
from catch_ml.formats.folders import BIOM
from catch_ml.formats.output import write_text
from catch_ml.formats.sources import BLOCK, Source, check_unpacked_size
from catch_ml.formats.table_limits import BIOM_BYTES, COUNTS, IDS, JSON_VALUES, Limit
from catch_ml.formats.tables.base import Table, sparse_cells


class _Biom(Table):
    @property
    def file_names(self) -> list[str]:
        return [BIOM]

    def _names_in_cells(self) -> dict[str, Iterable[str]]:
        return {}  # no spreadsheet opens it


class JsonBiom(_Biom):
    def __init__(self, source: Source) -> None:
        with _as_biom(source):
            self.document = json.loads(_whole(source, JSON_VALUES))
            ids, samples = ([str(entry["id"]) for entry in self.document[key]] for key in ("rows", "columns"))
            shape = len(ids), len(samples)
            data = np.array(self.document["data"], np.float64)
            self.document["data"] = None
            if self.document["matrix_type"] == "dense":
                cells = coo_array(data.reshape(shape))
            else:
                rows, columns, values = data.reshape(len(data), 3).T
                cells = sparse_cells(values, rows, columns, shape)
        super().__init__(source, ids, samples, cells)

    def _write(self, paths: list[Path], keep: Flags, counts: csr_array) -> None:
        cells = counts[np.flatnonzero(keep)].tocoo()
        if self.document.get("matrix_element_type") == "float":
            cells = cells.astype(np.float64)
        if self.document["matrix_type"] == "dense":
            data = cells.toarray().tolist()
        else:
            data = list(zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True))
        rows = list(compress(self.document["rows"], keep))
        write_text(paths[0], json.dumps(self.document | {"rows": rows, "shape": cells.shape, "data": data}))


class Hdf5Biom(_Biom):
    def __init__(self, source: Source) -> None:
        try:
            import h5py
        except ModuleNotFoundError as error:
            unpack = "unpack it with qiime tools export and " if source.member else ""
            raise CatchError(
                f"{source.name}: HDF5 BIOM needs h5py, which catch-ml installs only on Python 3.14; "
                f"install catch-ml with that Python, or {unpack}convert the table with biom convert --to-json"
            ) from error
        with _as_biom(source), h5py.File(io.BytesIO(_whole(source))) as file:
            _check_declared_sizes(source, file)
            ids, samples = ([name.decode() for name in file[f"{axis}/ids"][()]] for axis in _AXES)
            arrays = tuple(file[f"observation/matrix/{part}"][()] for part in _PARTS)
            shape = len(ids), len(samples)
            matrix = csr_array(arrays if len(arrays[0]) else shape, shape=shape, dtype=np.float64)
            matrix.check_format()
        super().__init__(source, ids, samples, matrix.tocoo())

    def _write(self, paths: list[Path], keep: Flags, counts: csr_array) -> None:
        import h5py

        kept = counts[np.flatnonzero(keep)]
        matrices = {
            f"{axis}/matrix/{part}": getattr(matrix, part).astype(np.float64 if part == "data" else np.int32)
            for axis, matrix in zip(_AXES, (kept, kept.tocsc()), strict=True)
            for part in _PARTS
        }
        # HDF5 does not recover from a full disk, so the file is built in memory.
        image = io.BytesIO()
        with h5py.File(io.BytesIO(self.source.read_bytes())) as old, h5py.File(image, "w") as new:
            new.attrs.update({**old.attrs, "shape": kept.shape, "nnz": kept.nnz})
            for name, item in _contents(old).items():
                if isinstance(item, h5py.Group):
                    new.require_group(name)
                elif name in matrices:
                    new.create_dataset(name, data=matrices[name], compression="gzip")
                elif name.startswith(("observation/ids", "observation/metadata/")):
                    new.create_dataset(name, data=item[()][keep], dtype=item.dtype, compression="gzip")
                else:
                    new.create_dataset(name, data=item[()], dtype=item.dtype)
                new[name].attrs.update(item.attrs)
        paths[0].write_bytes(image.getbuffer())


_AXES = ("observation", "sample")
_PARTS = ("data", "indices", "indptr")


def _whole(source: Source, value_limit: Limit | None = None) -> bytes:
    """The file, measured before it is held."""
    size = values = 0
    with source.open() as stream:
        while block := stream.read(BLOCK):
            check_unpacked_size(source, size := size + len(block))
            if value_limit:  # in JSON, one of these marks comes before every value
                values += len(block) - len(block.translate(None, b",:[{"))
                value_limit.check(source, values)
    BIOM_BYTES.check(source, size)
    with source.open() as stream:
        return stream.read()


def _check_declared_sizes(source: Source, file: Any) -> None:
    """Datasets are compressed or even left out, so a small file can declare any size."""
    size = sum(getattr(item, "nbytes", 0) for item in _contents(file).values())
    check_unpacked_size(source, size)
    BIOM_BYTES.check(source, size, "export it again")
    IDS.check(source, sum(file[f"{axis}/ids"].size for axis in _AXES), "export it again")
    COUNTS.check(source, max(file[f"observation/matrix/{part}"].size for part in _PARTS), "export it again")


def _contents(file: Any) -> dict[str, Any]:
    """Every group and dataset of an HDF5 file, parents first."""
    contents: dict[str, Any] = {}
    file.visititems(contents.__setitem__)
    return contents


@contextmanager
def _as_biom(source: Source) -> Iterator[None]:
    try:
        yield
    except CatchError:
        raise
    except (AttributeError, KeyError, OSError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise CatchError(
            f"{source.name}: this is truncated or not a BIOM table ({error}); export it again"
        ) from error
