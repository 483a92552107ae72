"""Which of a sample's molecules a denoiser or a clustering step tells apart."""

from collections import Counter
from collections.abc import Callable

from numpy.random import Generator

from catch_ml.simulation.pcr import Molecule
from catch_ml.simulation.settings import Settings


class Denoiser:
    """The traits of one pipeline, drawn once per study."""

    def __init__(self, rng: Generator, settings: Settings) -> None:
        self.settings = settings
        # A variant one base away needs this share of its source's reads: 1/8 in UNOISE, 1/1000 in DADA2.
        self.least_share = rng.choice([0, 10 ** rng.uniform(-4, -2), 10 ** rng.uniform(-3, -0.9)])
        # Pooled samples keep a single read; DADA2 on one sample needs two, or more beside a relative.
        self.least_reads = int(rng.choice([1, 1, 1, 2, 2, 4, 8]))

    def resolve(
        self, molecules: Counter[Molecule], near_member: Callable[[Molecule], tuple[str, int] | None]
    ) -> Counter[Molecule]:
        """`near_member` gives the true sequence that a molecule is a base or two from, and the edits."""
        if self.settings.processing == "raw":
            return molecules
        by_sequence = {molecule.sequence: molecule for molecule in molecules}
        resolved: Counter[Molecule] = Counter()
        for molecule, copies in molecules.items():
            member, edits = near_member(molecule) or ("", 0)
            source = by_sequence.get(member)
            if source and copies < molecules[source] * self.least_share**edits:
                resolved[source] += copies
            elif copies >= self.least_reads or self.settings.processing == "clustered":
                resolved[molecule] += copies
        return resolved
