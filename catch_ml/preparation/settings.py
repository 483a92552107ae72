"""What the user may decide about read preparation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

from catch_ml.core.errors import CatchError


@dataclass(frozen=True)
class ReadSettings:
    """The keywords of `prepare`. Whatever is left at `None` or empty comes from the data.

    Attributes
    ----------
    forward_primer, reverse_primer
        One or several, each 5' to 3' in IUPAC letters, or the name of a listed primer such as `515F`.
        `none` says that an end has no primer.
    keep_primers
        Neither look for primers nor cut them off.
    trim_left, truncate
        Keep the raw bases after the first `trim_left`, up to position `truncate`; shorter reads are dropped.
        One number serves both mates, and two are for the forward and the reverse read. 0 cuts nothing.
    forward_only
        Ignore the reverse reads. By default that happens only if most of them failed. `False` keeps only the
        pairs that overlap, where the default joins the others by ten N.
    min_overlap, max_differences
        The columns that an overlap needs, and the mismatches that it may have.
    min_length, max_length, max_errors
        Limits on the finished read. Expected errors are the sum of its bases' error probabilities.
    """

    forward_primer: str | Sequence[str] = ()
    reverse_primer: str | Sequence[str] = ()
    keep_primers: bool = False
    trim_left: int | Sequence[int] = 0
    truncate: int | Sequence[int] | None = None
    forward_only: bool | None = None
    min_overlap: int = 12
    max_differences: int | None = None
    min_length: int | None = None
    max_length: int | None = None
    max_errors: float | None = None

    def __post_init__(self) -> None:
        least = {"min_overlap": 8, "max_differences": 0, "min_length": 1, "max_errors": 0}
        for name, limit in (least | {"max_length": self.min_length or 1}).items():
            if (value := getattr(self, name)) is not None and not limit <= value < math.inf:
                raise CatchError(f"--{name.replace('_', '-')} must be {limit} or more, not {value}")
        if self.keep_primers and (self.forward_primer or self.reverse_primer):
            raise CatchError("give either primers to cut off or --keep-primers, not both")
        if any(0 < stop <= first for first, stop in self.windows):
            raise CatchError(
                "--truncate counts from the start of the raw read, so it must exceed --trim-left"
            )

    @property
    def windows(self) -> list[tuple[int, int]]:
        """`trim_left` and `truncate` for the forward read, then for the reverse read."""
        firsts, stops = _by_mate(self.trim_left, "--trim-left"), _by_mate(self.truncate or 0, "--truncate")
        return list(zip(firsts, stops, strict=True))


READ_SETTINGS = tuple(field.name for field in fields(ReadSettings))


def _by_mate(given: int | Sequence[int], option: str) -> tuple[int, int]:
    values = list(given) if isinstance(given, Sequence) else [given]
    if not 1 <= len(values) <= 2 or not all(0 <= value < 1e9 for value in values):
        raise CatchError(f"{option} takes a number of bases, or one for each mate as in 240,160")
    return int(values[0]), int(values[-1])
