"""How the bases near one end of the reads vary.

Those of a degenerate primer, spacer or barcode differ between copies of one template, while those of the gene
differ between templates.
"""

from dataclasses import dataclass

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, Packed
from catch_ml.core.arrays import Bytes, Flags, Floats, Longs

SPLIT = 0.15  # the share of a template's copies that must differ in a column; errors stay below it
END_ZONE = 40  # bases from an end that a primer and its barcode usually take
_TEMPLATE_KEY = 150  # bases that identify a template
_TEMPLATES = 100  # the most abundant; rarer ones have too few copies to show how they vary
_MOST_COPIES = 20  # for which a template counts, so that neither one nor its misreadings decide
_NEAR_KEY = 30  # few chimeras switch parent within so few bases, yet they tell most genera apart


@dataclass(frozen=True)
class ReadEnds:
    """One end of a sample of reads, read inwards."""

    packed: Packed
    rows: Longs
    sizes: Longs
    at_end: bool

    def only(self, chosen: Longs) -> ReadEnds:
        return ReadEnds(self.packed, self.rows[chosen], self.sizes[chosen], self.at_end)

    def columns(self, firsts: Longs, width: int, margin: int = 0) -> Bytes:
        """Reads by `width` bases from `firsts` on; UNKNOWN outside the read less `margin` at its far end."""
        steps, firsts = np.arange(width), firsts[:, None]
        starts, stops = self.packed.starts[self.rows, None], self.packed.starts[self.rows + 1, None]
        places = stops - 1 - firsts - steps if self.at_end else starts + firsts + steps
        bases = self.packed.bases.take(places, mode="clip")
        inside = (steps >= -firsts) & (steps < stops - starts - margin - firsts) & (bases != UNKNOWN)
        return np.where(inside, 3 - bases if self.at_end else bases, UNKNOWN)

    def tallies(self, depths: Longs, width: int, key: int = _TEMPLATE_KEY) -> Floats:
        """Templates by the `width` columns before `depths` by bases: reads. Abundant templates come first."""
        keys = self.columns(depths, key, margin=END_ZONE)
        template = np.unique(keys.view(f"V{key}").ravel(), return_inverse=True)[1]
        order = np.argsort(-np.bincount(template, self.sizes), kind="stable")
        ranks = np.argsort(order)[template]
        top = np.flatnonzero(ranks < _TEMPLATES)
        bases = self.only(top).columns(depths[top] - width, width)
        cells = (ranks[top, None] * width + np.arange(width)) * 5 + bases
        size = min(len(order), _TEMPLATES) * width * 5
        tallies = np.bincount(cells.ravel(), np.repeat(self.sizes[top], width), size)
        return tallies.reshape(-1, width, 5)[:, :, :UNKNOWN].astype(float)

    def varies_freely(self, depths: Longs, width: int, nearby: bool = False) -> Flags:
        """By column before `depths`: whether reads differ there although they go on alike.

        A primer's bases vary whatever follows. Reads that share a long stretch are rich in chimeras that
        switch just before it, and reads that share a short one may be relatives, so both must differ,
        unless the `nearby` bases are to do.
        """
        free = np.ones(width, bool)
        for key in (_NEAR_KEY, _TEMPLATE_KEY)[: 2 - nearby]:
            split, copies = _split_within_templates(self.tallies(depths, width, key))
            # Among few copies, a chimera or a misread base makes a split: it must clear its standard error.
            free &= split >= SPLIT + np.sqrt(SPLIT * (1 - SPLIT) / copies)
        return free


def minority_share(tallies: Floats) -> Floats:
    """The share of reads that differ from the commonest base, along the last axis."""
    reads = tallies.sum(axis=-1)
    return (reads - tallies.max(axis=-1)) / np.maximum(reads, 1e-9)


def _split_within_templates(tallies: Floats) -> tuple[Floats, Floats]:
    """By column: how far copies of one template differ, and their number."""
    weights = np.clip(tallies.sum(axis=-1) - 1, 0, _MOST_COPIES)
    copies = np.maximum(weights.sum(axis=0), 1)
    return (minority_share(tallies) * weights).sum(axis=0) / copies, copies


def tells_templates_apart(tallies: Floats) -> Flags:
    """By column: whether it differs between templates far more than within them, as the gene does."""
    copies = np.maximum(tallies.sum(axis=-1, keepdims=True), 1)
    between = minority_share((tallies * np.minimum(1, _MOST_COPIES / copies)).sum(axis=0))
    # Few templates reach the outermost columns of staggered reads, and those few prove nothing.
    covered = tallies.any(axis=-1).mean(axis=0) >= 0.5
    return covered & (between > 0.05 + 3 * _split_within_templates(tallies)[0])  # well above errors


def sample_rows(total: int, count: int) -> Longs:
    """About `count` rows: the most abundant, and others spread evenly, because ties are alphabetical."""
    top = min(total, count // 2)
    return np.concatenate([np.arange(top), np.arange(top, total, max(1, 2 * (total - top) // count))])
