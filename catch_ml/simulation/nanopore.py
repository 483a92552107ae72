"""A Nanopore run: whole molecules, fragments and concatemers, read on either strand with their flanks."""

from collections import Counter
from collections.abc import Iterator
from itertools import batched
from statistics import fmean
from typing import NamedTuple

from numpy.random import Generator

from catch_ml.core.errors import CatchError
from catch_ml.core.letters import reverse_complement
from catch_ml.simulation.flanks import Flanks
from catch_ml.simulation.pcr import Molecule
from catch_ml.simulation.pore import Pore
from catch_ml.simulation.settings import Settings

_MAX_ERROR_RATE = 0.25
_LOST_SHARES = (0.02, 0.7)  # of a molecule, when it breaks
_READS_AT_ONCE = 1000


class Origin(NamedTuple):
    """A read holds its molecule but for the bases lost at one end. A `ligated` one holds another too."""

    molecule: Molecule
    lost_at_start: int = 0
    lost_at_end: int = 0
    ligated: bool = False

    def kept_of(self, sequence: str) -> str:
        return sequence[self.lost_at_start : len(sequence) - self.lost_at_end]


class NanoporeRun:
    """The traits of one run, drawn once per study."""

    def __init__(self, rng: Generator, settings: Settings, members: list[str]) -> None:
        self.settings = settings
        length = fmean(map(len, members))
        if settings.errors_per_read > _MAX_ERROR_RATE * length:
            raise CatchError(
                f"errors_per_read must be at most {int(_MAX_ERROR_RATE * length)} for molecules of "
                f"{length:,.0f} bases, not {settings.errors_per_read:g}"
            )
        self.pore = Pore(rng, settings.errors_per_read / length, members)
        self.flanks = Flanks(rng, settings)
        self.concatemer_share = rng.uniform(0, 0.01)

    def read(self, rng: Generator, molecules: Counter[Molecule], sample: int) -> Iterator[tuple[str, Origin]]:
        """One read for each copy of a sample's molecules."""
        pool = list(molecules.elements())
        for batch in batched(pool, _READS_AT_ONCE, strict=False):
            origins = [self._draw_origin(rng, molecule) for molecule in batch]
            strands = [self._strand(rng, origin, pool, sample) for origin in origins]
            yield from zip(self.pore.read(rng, strands), origins, strict=True)

    def _draw_origin(self, rng: Generator, molecule: Molecule) -> Origin:
        if rng.random() < self.concatemer_share:
            return Origin(molecule, ligated=True)
        if rng.random() >= self.settings.ragged:
            return Origin(molecule)
        lost = max(1, int(rng.uniform(*_LOST_SHARES) * len(molecule.sequence[: self.settings.length])))
        return (
            Origin(molecule, lost_at_start=lost) if rng.random() < 0.5 else Origin(molecule, lost_at_end=lost)
        )

    def _strand(self, rng: Generator, origin: Origin, pool: list[Molecule], sample: int) -> str:
        """All that passes the pore."""
        reverse = rng.random() < self.flanks.reverse_share
        strand = self.flanks.leading_adapter(rng) + self._flanked(rng, origin, sample, reverse)
        if origin.ligated:
            partner = Origin(pool[rng.integers(len(pool))])
            strand += self._flanked(rng, partner, sample, rng.random() < 0.5)
        return strand

    def _flanked(self, rng: Generator, origin: Origin, sample: int, reverse: bool) -> str:
        insert = origin.kept_of(origin.molecule.sequence[: self.settings.length])
        lost_first, lost_last = origin.lost_at_start, origin.lost_at_end
        if reverse:
            insert, lost_first, lost_last = reverse_complement(insert), lost_last, lost_first
        before = "" if lost_first else self.flanks.before(rng, sample, reverse)
        after = "" if lost_last else self.flanks.after(rng, sample, reverse, ends_read=not origin.ligated)
        return before + insert + after
