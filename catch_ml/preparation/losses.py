"""Why a read is dropped, at which step, and what to tell the user when that befalls many."""

from itertools import compress
from typing import NamedTuple

import pandas as pd

from catch_ml.core.arrays import Longs
from catch_ml.core.errors import CatchError, listed

(
    KEPT,
    NO_OVERLAP,
    AMBIGUOUS_OVERLAP,
    MANY_DIFFERENCES,
    NO_PRIMER,
    TOO_SHORT,
    TOO_LONG,
    UNKNOWN_BASES,
    MANY_ERRORS,
    DARK,
    PHIX,
) = range(11)
FATES = 11

_HEAVY_LOSS = 0.25  # of a study's reads, to one cause
# A sequence is abundant with this share of a sample's reads, which hardly any misreading or chimera has,
# and with as many reads as `unoise3` asks of an ASV, since in a blank every read has the share.
ABUNDANT_SHARE, ABUNDANT_READS = 0.01, 8
_FEW_READS = 100  # a blank that loses most of these is no news


class Loss(NamedTuple):
    """`name` is for files. `what` follows "the reads", and `why` gives the likely cause and remedy."""

    name: str
    step: str
    what: str
    why: str


LOSSES = {
    NO_OVERLAP: Loss(
        "no_overlap",
        "merged",
        "do not overlap their mates",
        "their ends are poor or were cut, or --merge forbids joining them; try --forward-only",
    ),
    AMBIGUOUS_OVERLAP: Loss(
        "ambiguous_overlap", "merged", "meet their mates inside a repeat", "try --forward-only"
    ),
    MANY_DIFFERENCES: Loss(
        "many_differences", "merged", "differ too much from their mates", "raise --max-differences"
    ),
    NO_PRIMER: Loss(
        "no_primer",
        "trimmed",
        "lack a primer",
        "they are broken, off target or from another amplicon; give every primer that was used, or "
        "--keep-primers",
    ),
    TOO_SHORT: Loss(
        "too_short",
        "filtered",
        "are too short",
        "they may be primer dimers; if not, lower --min-length or --truncate",
    ),
    TOO_LONG: Loss("too_long", "filtered", "are too long", "raise --max-length"),
    UNKNOWN_BASES: Loss(
        "unknown_bases",
        "filtered",
        "hold an N",
        "a sequencing cycle may have failed; cut it off with --trim-left or --truncate",
    ),
    MANY_ERRORS: Loss(
        "many_errors",
        "filtered",
        "have too many expected errors",
        "their quality is low; raise --max-errors or cut poor ends with --truncate",
    ),
    DARK: Loss(
        "dark_clusters",
        "filtered",
        "run into a stretch of G",
        "a two-colour machine lost their signal; cut such ends off with --truncate, or use --forward-only",
    ),
    PHIX: Loss("phix", "filtered", "are PhiX", "that is the sequencer's control, and no part of a sample"),
}


def is_abundant(reads: int, depth: int) -> bool:
    return reads >= max(ABUNDANT_READS, ABUNDANT_SHARE * depth)


def account(fates: Longs, samples: list[str], merges: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From reads by sample and fate: those left after each step, and those dropped for each cause."""
    index = pd.Index(samples, name="sample")
    losses = {fate: loss for fate, loss in LOSSES.items() if merges or loss.step != "merged"}
    left = fates.sum(axis=1)
    kept = {"input": left}
    for fate, loss in losses.items():
        kept[loss.step] = left = left - fates[:, fate]
    dropped = {loss.name: fates[:, fate] for fate, loss in losses.items()}
    return pd.DataFrame(kept, index), pd.DataFrame(dropped, index)


def main_cause(fates: Longs) -> str:
    """The commonest loss, from reads by fate, with its likely cause and remedy."""
    fate = max(LOSSES, key=lambda fate: fates[fate])
    return f"{fates[fate] / fates.sum():.0%} of the reads {LOSSES[fate].what}: {LOSSES[fate].why}"


def check_any_kept(fates: Longs, file_name: str) -> None:
    if not fates[:, KEPT].any():
        raise CatchError(f"{file_name}: no read was kept. {main_cause(fates.sum(axis=0))}")


def loss_warnings(fates: Longs, samples: list[str]) -> list[str]:
    """What to say if the study, or else some samples, lost many reads."""
    total, depths = fates.sum(axis=0), fates.sum(axis=1)
    warnings = []
    poor = (depths >= _FEW_READS) & (fates[:, KEPT] < depths / 2)
    if total[KEPT + 1 :].max() > _HEAVY_LOSS * total.sum() or total[KEPT] < total.sum() / 2:
        warnings.append(f"Only {total[KEPT] / total.sum():.0%} of the reads were kept. {main_cause(total)}.")
    elif poor.any():
        cause = main_cause(fates[poor].sum(axis=0))
        warnings.append(f"Most reads were lost in {listed(compress(samples, poor))}. There, {cause}.")
    if (empty := fates[:, KEPT] == 0).any():
        warnings.append(f"No reads are left in {listed(compress(samples, empty))}.")
    return warnings
