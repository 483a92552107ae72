"""A trained model, and its folder: model.json and model.npz. Nothing in it is a pickle."""

import hashlib
import io
import json
import zipfile
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catch_ml import __version__
from catch_ml.core.arrays import Floats
from catch_ml.core.errors import CatchError
from catch_ml.ensemble.kernel import Machine
from catch_ml.formats.output import output_folder, write_json
from catch_ml.formats.sources import Location, check_permission

FORMAT_VERSION = 1
MODES = ("denovo", "reference", "combined")
_DESCRIPTION, _ARRAYS = "model.json", "model.npz"
MODEL_FILES = (_DESCRIPTION, _ARRAYS)
_CURVE_COLUMNS = ("cutoff", "specificity", "sensitivity")


def bundled(folder: str) -> Path:
    """A folder that a wheel holds inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def is_denoised(columns: Container[str]) -> bool:
    """Whether features are those of denoised sequences."""
    return "yield" in columns


def is_noisy(columns: Container[str]) -> bool:
    """Whether features are those of noisy long reads."""
    return "error_rate" in columns


def shipped_name(mode: str, denoised: bool, noisy: bool = False) -> str:
    """Without abundances, denoised sequences need no model of their own."""
    if noisy:
        return f"{mode}-noisy"
    return f"{mode}-denoised" if denoised and mode != "reference" else mode


_KINDS = (True, False), (False, False), (False, True)
SHIPPED = {shipped_name(mode, *kind): (mode, *kind) for kind in _KINDS for mode in MODES}
"""The mode of each shipped model, and whether it is for denoised sequences, and for noisy reads."""


@dataclass(frozen=True, repr=False)
class Model:
    """A read is a chimera if its probability lies above the cutoff that gives the wanted specificity.

    `curve` holds specificity and sensitivity on held-out communities by rising cutoff. `specificity` is
    the default. `training` describes the rows, the tuned parameters and the held-out figures.
    """

    mode: str
    columns: list[str]
    machine: Machine
    slope: float
    offset: float
    curve: pd.DataFrame
    specificity: float
    training: dict[str, Any]

    @property
    def denoised(self) -> bool:
        """Whether it learned from denoised sequences, and so judges joins one or two bases from a parent."""
        return is_denoised(self.columns)

    @property
    def noisy(self) -> bool:
        """Whether it learned from noisy long reads, such as Nanopore's."""
        return is_noisy(self.columns)

    def probability(self, features: pd.DataFrame) -> Floats:
        """The calibrated chance that each row of a feature matrix is a chimera."""
        if missing := [column for column in self.columns if column not in features]:
            raise CatchError(f"the {self.mode} model needs the feature {missing[0]}, which is missing")
        decisions = self.machine.decide(features[self.columns].to_numpy(np.float32))
        return (1 + np.tanh((self.slope * decisions + self.offset) / 2)) / 2

    def operating_point(self, specificity: float | None = None) -> dict[str, float]:
        """The lowest cutoff that reached a specificity on held-out communities, with what it gave there."""
        specificity = self.specificity if specificity is None else check_specificity(specificity)
        row = min(int(np.searchsorted(self.curve["specificity"], specificity - 1e-12)), len(self.curve) - 1)
        return {name: float(value) for name, value in self.curve.iloc[row].items()}

    def save(self, folder: Location) -> None:
        with output_folder(folder, "train") as staging:
            self.save_into(staging)

    def save_into(self, folder: Path) -> None:
        arrays = self.machine._asdict() | {name: self.curve[name].to_numpy() for name in _CURVE_COLUMNS}
        np.savez_compressed(folder / _ARRAYS, **arrays)
        description = {
            "mode": self.mode,
            "columns": self.columns,
            "slope": self.slope,
            "offset": self.offset,
            "specificity": self.specificity,
            "training": self.training,
        }
        checksum = _checksum(description, (folder / _ARRAYS).read_bytes())
        header = {
            "format_version": FORMAT_VERSION,
            "written_by": f"catch-ml {__version__}",
            "sha256": checksum,
        }
        write_json(folder / _DESCRIPTION, header | description)

    @classmethod
    def load(cls, folder: Location) -> Model:
        folder = Path(folder)
        if not (folder / _DESCRIPTION).is_file():
            check_permission(folder / _DESCRIPTION)
            raise CatchError(f"{folder}: no {_DESCRIPTION} here; give a folder that catch-ml train wrote")
        try:
            description = json.loads((folder / _DESCRIPTION).read_bytes())
            version = description.pop("format_version")
            if version <= FORMAT_VERSION:
                checksum, _ = description.pop("sha256"), description.pop("written_by")
                packed = (folder / _ARRAYS).read_bytes()
                if _checksum(description, packed) != checksum:
                    raise ValueError("its files do not match their checksum")
                arrays = np.load(io.BytesIO(packed), allow_pickle=False)
                machine = Machine(*(arrays[name][()] for name in Machine._fields))
                curve = pd.DataFrame({name: arrays[name] for name in _CURVE_COLUMNS})
                return cls(machine=machine, curve=curve, **description)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile) as error:
            raise CatchError(f"{folder}: the model is damaged ({error}); copy or train it again") from error
        raise CatchError(
            f"{folder}: the model has format {version}, and this catch-ml reads formats up to "
            f"{FORMAT_VERSION}; upgrade catch-ml"
        )

    @classmethod
    def shipped(cls, mode: str, denoised: bool = False, noisy: bool = False) -> Model:
        if mode not in MODES:
            raise CatchError(f"the shipped models are {', '.join(MODES)}, not {mode!r}")
        return cls.load(bundled("models") / shipped_name(mode, denoised, noisy))

    def __repr__(self) -> str:
        return f"<Model: {self.mode}, {len(self.machine.coefficients)} support vectors>"


def check_specificity(specificity: float) -> float:
    if not 0.5 <= specificity < 1:
        raise CatchError(f"specificity is a share from 0.5 to below 1, such as 0.999, not {specificity:g}")
    return specificity


def _checksum(description: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + arrays).hexdigest()
