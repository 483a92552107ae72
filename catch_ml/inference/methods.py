"""The list of methods. It imports none of them, so that the command's help stays quick.

A method is a function `name(job, *, setting=default, ...) -> Found`, with `_` for each `-` of its name.
Its keyword arguments are its settings, and their annotations say what values they take.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from catch_ml.core.errors import CatchError, brief, check_settings

if TYPE_CHECKING:
    from catch_ml.inference.engine.job import Found


class Method(NamedTuple):
    """`module` is a file of `asv`, for denoisers, which need abundances, or of `otu`."""

    module: str
    summary: str
    qualities: bool = False
    needs_kalign: bool = False
    noisy: bool = False  # it takes noisy long reads as they are
    members: bool = True  # all reads of a sequence go to one feature

    @property
    def unit(self) -> str:
        return self.module.partition(".")[0].upper()


METHODS = {
    "unoise3": Method("asv.unoise3", "denoise by abundance skew"),
    "dada2": Method(
        "asv.dada2", "denoise with error rates learned from the qualities", qualities=True, members=False
    ),
    "deblur": Method("asv.deblur", "subtract a fixed error profile (approximation)", members=False),
    "med": Method("asv.med", "minimum entropy decomposition; removes no chimeras"),
    "consensus": Method("asv.consensus", "gather noisy long reads (Nanopore) into templates", noisy=True),
    "uparse": Method("otu.uparse", "greedy clustering that drops chimeras (approximation)"),
    "uclust": Method("otu.uclust", "greedy clustering by abundance; removes no chimeras"),
    "cd-hit": Method("otu.longest_first", "greedy by length, to the closest centroid"),
    "dnaclust": Method("otu.longest_first", "greedy by length and edit distance"),
    "gramcluster": Method("otu.longest_first", "greedy by grammar distance (approximation)"),
    "average": Method("otu.hierarchical", "mothur's average linkage"),
    "complete": Method("otu.hierarchical", "mothur's complete linkage"),
    "single": Method("otu.hierarchical", "mothur's single linkage"),
    "esprit": Method("otu.hierarchical", "complete linkage, end gaps free (approximation)"),
    "esprit-tree": Method("otu.hierarchical", "average linkage, end gaps free (approximation)"),
    "slp": Method("otu.hierarchical", "2% preclusters, then average linkage (approximation)"),
    "muscle-mothur": Method(
        "otu.hierarchical", "average linkage on one alignment (approximation)", needs_kalign=True
    ),
    "opticlust": Method("otu.opticlust", "mothur's default, best agreement with the close pairs"),
    "swarm": Method("otu.swarm", "grow by single edits, with no fixed radius"),
    "crop": Method("otu.crop", "Gaussian mixture with a soft threshold (approximation)"),
}

type Thresholds = str | float | Iterable[float]

CHEN_THRESHOLDS = "0.01:0.10"
_STEP, _MOST_THRESHOLDS = 0.01, 100  # the step of Chen et al.; more than a study can use
_MAX_THRESHOLD = 0.5  # a larger number is an identity, given by mistake
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def default_method(noisy: bool) -> str:
    return "consensus" if noisy else "unoise3"


def load_method(name: str) -> Callable[..., Found]:
    if name not in METHODS:
        raise CatchError(f"there is no method {brief(name)}; choose one of {', '.join(METHODS)}")
    if METHODS[name].needs_kalign and not find_spec("kalign"):
        raise CatchError(
            f"{name} needs Python 3.14 and the extra catch-ml[msa]; with that Python, run "
            'pip install ".[msa]" in the clone, or use --method average'
        )
    return getattr(import_module(f"{__package__}.{METHODS[name].module}"), name.replace("-", "_"))


def settings_of(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """All settings of a method: those `given`, as values or as typed, and defaults for the rest."""
    declared = dict(list(inspect.signature(load_method(name)).parameters.items())[1:])
    settings = {key: parameter.default for key, parameter in declared.items()}
    chosen = {key: value for key, value in given.items() if value is not None}
    check_settings(name, chosen, declared)
    for key, value in chosen.items():
        kinds = get_args(declared[key].annotation) or (declared[key].annotation,)
        settings[key] = _converted(key, str(value).strip().lower(), kinds)
    if (settings.get("threshold") or 0) > _MAX_THRESHOLD:
        raise CatchError(
            f"the threshold is a distance of at most {_MAX_THRESHOLD}, not {settings['threshold']:g}; "
            "for 97% identity give 0.03"
        )
    return settings


def _converted(key: str, text: str, kinds: tuple[Any, ...]) -> Any:
    """`kinds` holds the words of a `Literal`, or starts with `bool`, `int` or `float`."""
    if kinds[0] not in (int, float):
        choices = _FLAGS if kinds[0] is bool else {word: word for word in kinds}
        if text not in choices:
            raise CatchError(f"{key} must be one of {', '.join(choices)}, not {brief(text)}")
        return choices[text]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < 2**62 or kinds[0](number) != number:
        raise CatchError(
            f"{key} must be a {'whole ' * (kinds[0] is int)}number, 0 or more, not {brief(text)}"
        )
    return kinds[0](number)


def thresholds_of(method: str, given: Thresholds) -> list[float]:
    """Distinct and rising, and checked as `infer` would."""

    def checked(value: object) -> float:
        return settings_of(method.lower(), {"threshold": str(value)})["threshold"]

    if isinstance(given, str):
        given = given.replace(",", " ").replace(";", " ").split()  # type: ignore[assignment]
    values = []
    for part in [given] if isinstance(given, Real | float) else given:
        first, *more = map(checked, str(part).split(":"))
        last, step, *surplus = (*more, _STEP) if len(more) == 1 else more or (first, _STEP)
        if surplus or last < first or not step or (last - first) / step > _MOST_THRESHOLDS:
            raise CatchError(
                f"{brief(str(part))} is no range of up to {_MOST_THRESHOLDS} thresholds; "
                "write FIRST:LAST or FIRST:LAST:STEP, such as 0.01:0.10"
            )
        values += [first + step * count for count in range(int((last - first) / step + 1e-6) + 1)]
    if not values:
        raise CatchError("no thresholds were given; write them as 0.01,0.03 or 0.01:0.10")
    return sorted({round(value, 9) for value in values})
