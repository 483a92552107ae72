"""What a simulated study is like."""

from dataclasses import dataclass

from catch_ml.core.errors import CatchError

# Spans in E. coli's numbering, between the usual primers.
REGIONS_16S = {
    "v12": (27, 337),
    "v13": (27, 517),
    "v34": (357, 787),
    "v4": (533, 787),
    "v45": (533, 907),
    "v57": (799, 1175),
    "v6": (985, 1047),
    "v68": (927, 1392),
    "full": (67, 1437),
}
REGIONS = (*REGIONS_16S, "its", "18s")
PLATFORMS = ("illumina", "454", "hifi", "nanopore")
FLANKS = ("all", "primers", "none")
PROCESSING = ("raw", "clustered", "denoised")

_LIMITS = {  # wider than any real study
    "species": (1, 50_000),
    "samples": (1, 10_000),
    "reads": (1, 10_000_000),
    "chimera_rate": (0, 0.9),
    "errors_per_read": (0, 1000),
    "unevenness": (0, 10),
    "strains": (0, 0.9),
    "alleles": (0, 1),
    "turnover": (0, 1),
    "ragged": (0, 1),
    "min_size": (1, 1_000_000),
    "seed": (0, 2**63),
}


@dataclass(frozen=True)
class Settings:
    """Finer traits, such as error hot spots and how much homology a template switch needs, follow the seed.

    Attributes
    ----------
    region: a 16S region cut from the bundled genes, or `its` or `18s`, which are synthetic look-alikes.
    species: organisms in the whole study, strains included.
    reads: per sample.
    chimera_rate: the share of molecules that come from a template switch.
    errors_per_read: mean sequencing errors.
    processing: `clustered` gives each molecule's reads their commonest form; `denoised` gives ASVs.
    unevenness: the standard deviation of the logarithm of abundance.
    strains: the share of organisms that are close relatives of another.
    alleles: the share of organisms whose gene copies differ.
    turnover: the share of organisms missing from any one sample, when there are several.
    ragged: the share of reads that lose bases at an end; Nanopore reads lose up to 70%.
    length: cut reads to this many bases; for Nanopore, the molecules between the flanks.
    min_size: drop sequences with fewer reads in the study.
    flanks: what Nanopore reads keep: `all` (adapter, barcodes and primers), `primers` or `none`.
        By default it follows the seed.
    """

    region: str = "v4"
    species: int = 100
    samples: int = 1
    reads: int = 10_000
    chimera_rate: float = 0.1
    platform: str = "illumina"
    errors_per_read: float = 0.4
    processing: str = "raw"
    unevenness: float = 1.5
    strains: float = 0.15
    alleles: float = 0.3
    turnover: float = 0.4
    ragged: float = 0.0
    length: int | None = None
    min_size: int = 1
    seed: int = 0
    flanks: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("region", REGIONS), ("platform", PLATFORMS), ("processing", PROCESSING)):
            if getattr(self, name) not in choices:
                raise CatchError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        for name, (least, most) in _LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise CatchError(f"{name} must be from {least:,} to {most:,}, not {getattr(self, name):,}")
        if self.length is not None and self.length < 50:
            raise CatchError(f"length must be 50 or more, not {self.length}")
        if self.flanks not in (None, *FLANKS):
            raise CatchError(f"flanks must be one of {', '.join(FLANKS)}, not {self.flanks!r}")
        if self.flanks and self.platform != "nanopore":
            raise CatchError(f"flanks needs the platform nanopore, not {self.platform!r}")
        if self.platform == "nanopore" and self.processing != "raw":
            raise CatchError(f"processing must be raw for the platform nanopore, not {self.processing!r}")
