"""What surrounds the molecule in a Nanopore read: an adapter, barcodes, tails and primers."""

from itertools import product

from numpy.random import Generator

from catch_ml.core.letters import IUPAC, reverse_complement
from catch_ml.simulation.genes import random_dna
from catch_ml.simulation.settings import FLANKS, Settings
from catch_ml.tidying.known_primers import PRIMERS

_PRIMER_PAIRS = {
    "v12": ["27F 338R"],
    "v13": ["27F 519R", "27F 534R"],
    "v34": ["341F 805R", "341F 806R", "338F 806R"],
    "v4": ["515F 806R"],
    "v45": ["515F 926R"],
    "v57": ["799F 1193R"],
    "v6": ["967F 1046R"],
    "v68": ["926F 1392R"],
    "full": ["27F 1492R", "27F 1492R-long"],
    "its": ["ITS1F ITS4", "ITS1 ITS4", "ITS1F ITS2", "ITS3 ITS4"],
    "18s": ["TAReuk454FWD1 TAReukREV3", "528F 706R"],
}
_ADAPTER_LENGTHS = (25, 45)  # a read begins anywhere in the adapter's first bases
_BARCODE_LENGTH, _TAIL_LENGTH = 24, 22


class Flanks:
    """The layout of one library, drawn once per study. Parts that it lacks are empty strings."""

    def __init__(self, rng: Generator, settings: Settings) -> None:
        # All is drawn whatever the layout, so that naming the seed's own layout changes nothing.
        drawn = str(rng.choice(FLANKS, p=[0.5, 0.25, 0.25]))
        self.kind = settings.flanks or drawn
        kept = self.kind == "all"
        oriented = rng.random() < 0.5 and self.kind == "none"
        self.reverse_share = 0.0 if oriented else 0.5
        self.adapter = random_dna(rng, _ADAPTER_LENGTHS[1]) * kept
        outer, inner = (random_dna(rng, int(length)) for length in rng.integers([7, 6], [16, 40]))
        self.barcodes = [
            (outer + random_dna(rng, _BARCODE_LENGTH) + inner) * kept for _ in range(settings.samples)
        ]
        self.cut_share = rng.uniform(0.3, 0.95)
        tailed = rng.random() < 0.4 and kept
        tails = [random_dna(rng, _TAIL_LENGTH) * tailed for _ in range(2)]
        names = str(rng.choice(_PRIMER_PAIRS[settings.region])).split()
        # For the forward and the reverse strand, each form that its start can take.
        self.starts = [
            [tail + primer for primer in _primer_forms(name)] if self.kind != "none" else [""]
            for tail, name in zip(tails, names, strict=True)
        ]

    def leading_adapter(self, rng: Generator) -> str:
        return self.adapter[int(rng.random() * (_ADAPTER_LENGTHS[1] - _ADAPTER_LENGTHS[0] + 1)) :]

    def before(self, rng: Generator, sample: int, reverse: bool) -> str:
        """From the barcode to the primer that begins this strand."""
        forms = self.starts[reverse]
        return self.barcodes[sample] + forms[int(rng.random() * len(forms))]

    def after(self, rng: Generator, sample: int, reverse: bool, *, ends_read: bool = True) -> str:
        """From the other primer to the far barcode, in which a read often stops."""
        cut = ends_read and rng.random() < self.cut_share
        lost = int(rng.random() * (len(self.barcodes[sample]) + 1)) if cut else 0
        return reverse_complement(self.before(rng, sample, not reverse)[lost:])


def _primer_forms(name: str) -> list[str]:
    sequence = next(primer.sequence for primer in PRIMERS if primer.name == name)
    return ["".join(bases) for bases in product(*(IUPAC[letter] for letter in sequence))]
