"""Primers in common use, and the conserved sites that tell the strand of a ribosomal gene."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

_TABLE_PATH = Path(__file__).parents[1] / "data" / "primers.tsv"


class Primer(NamedTuple):
    """`sequence` is 5' to 3', as ordered. A `forward` primer reads like the gene's sense strand.

    An insert of fewer than `shortest` bases is a primer dimer. A `common` primer is presumed where the reads
    cannot tell it from a rarer one.
    """

    name: str
    sequence: str
    marker: str
    forward: bool
    shortest: int = 50
    other_names: tuple[str, ...] = ()
    source: str = ""
    common: bool = False


def primer_named(text: str) -> Primer | None:
    """The primer with this name or another of its names, whatever the case and punctuation."""
    return _BY_NAME.get(_bare(text))


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9*]", "", name.casefold())  # a star marks another primer, as in 574*F


def _listed_primers() -> tuple[Primer, ...]:
    _, *rows = csv.reader(_TABLE_PATH.read_text("utf-8").splitlines(), delimiter="\t")
    return tuple(
        Primer(
            name,
            sequence,
            marker,
            direction == "forward",
            int(shortest),
            tuple(re.findall("[^,]+", others)),
            source,
            common == "yes",
        )
        for name, others, sequence, marker, direction, shortest, common, source in rows
    )


PRIMERS = _listed_primers()
_BY_NAME = {_bare(name): primer for primer in PRIMERS for name in (primer.name, *primer.other_names)}

# Each site costs a search, and these cover the ribosomal genes, so the list does not grow with the table.
_PRIMER_SITES = """
    27F 341F 338F Arch349F 515F Arch519F 563F 784F 799F 926F 967F 338R 519R 534R 802R 805R 806R Arch915R
    926R 1046R 1100R 1193R 1391R 1392R 1492R 1492R-long EukA SSU_F04 TAReuk454FWD1 528F 1380F 1389F Euk1391F
    SSU_R22 TAReukREV3 706R 1510R EukBr ITS1F ITS5 ITS1 ITS3 ITS3_KYO2 gITS7 ITS86F ITS2 ITS4 ITS4ngs LR5
"""
# Sense-strand sites inside the short amplicons that hold no primer site once their own are cut off.
_INNER_SITES = (
    "AACGCTGGCGGCRKGCYTAA",  # 16S, before V1
    "GGCGRACGGGTGAGTAA",  # between V1 and V2
    "TGRGGAATATTGSRCAATGG",  # V3
    "GTGTAGCGGTGRAATGCGTAGA",  # V4
    "GTGTAGCGGTGAAATGCWTAGATAT",  # V4 of Bacteroidetes
    "ATTATTGGGCCTAAAGCRTYCGTAGC",  # V4 of archaea
    "GAGGTGAAATTCTTRGATTT",  # 18S V4
    "AACTTTCARCAACGGATCTCTTGG",  # start of 5.8S
    "GGGCATGCCTGTTYGAGYGTC",  # end of 5.8S
)
# Each with whether it reads like the sense strand.
CONSERVED_SITES = (
    *((_BY_NAME[name].sequence, _BY_NAME[name].forward) for name in map(_bare, _PRIMER_SITES.split())),
    *((site, True) for site in _INNER_SITES),
)
