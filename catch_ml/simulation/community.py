"""A community: species, their close strains, each one's gene copies, and their abundance by sample."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from catch_ml.alignment.encoding import UNKNOWN, encode
from catch_ml.alignment.pairwise import align_pair
from catch_ml.core.arrays import Floats, Longs
from catch_ml.simulation.genes import draw_isolates, evolve_family, substitute
from catch_ml.simulation.settings import REGIONS_16S, Settings


class Community(NamedTuple):
    """`members` are the gene variants, each with its organism and its share of that organism's copies.

    `founders` are the genes that the species descend from: for 16S by row of the bundled genes. `outsiders`
    are relatives of synthetic genes that are not in the community.
    """

    members: list[str]
    organisms: Longs
    copy_shares: Floats
    abundances: Floats
    founders: dict[int, str]
    outsiders: list[str]

    def shares_in_sample(self, rng: Generator, settings: Settings) -> Floats:
        abundances = self.abundances
        if settings.samples > 1:
            present = rng.random(len(abundances)) >= settings.turnover
            present[rng.integers(len(present))] = True
            abundances = abundances * present * rng.lognormal(0, 0.2 + 2 * settings.turnover, len(present))
        shares = abundances[self.organisms] * self.copy_shares
        return shares / shares.sum()


_OUTSIDERS = 600  # genes for the reference of a synthetic marker
_MAX_RELATIVES = 300  # bounds the search for a close one


def draw_community(rng: Generator, settings: Settings) -> Community:
    count = max(1, round(settings.species * (1 - settings.strains)))
    if settings.region in REGIONS_16S:
        founders, outsiders = draw_isolates(rng, settings.region, count), []
    else:
        family = evolve_family(rng, settings.region, count + _OUTSIDERS)
        founders, outsiders = dict(enumerate(family[:count])), family[count:]
    relatives = list(founders.values())
    genes = relatives.copy()
    lone_copy_share = rng.random()
    while len(genes) < settings.species:
        gene = genes[rng.integers(len(genes))]
        changes = 1 + rng.poisson(len(gene) * rng.exponential(0.012))
        genes.append(_with_changes(gene, _draw_changes(rng, gene, _relative(rng, gene, relatives), changes)))
    members, organisms, copy_shares = [], [], []
    for organism, gene in enumerate(genes):
        copies = [gene]
        if rng.random() < settings.alleles:
            draw = _draw_lone_copy if rng.random() < lone_copy_share else _draw_copies
            copies = draw(rng, gene, _relative(rng, gene, relatives))
        for variant in sorted(set(copies)):
            members.append(variant)
            organisms.append(organism)
            copy_shares.append(copies.count(variant) / len(copies))
    abundances = rng.lognormal(0, settings.unevenness, len(genes))
    if rng.random() < 0.5:  # a core, over a long tail of trace organisms as contamination brings
        abundances[rng.random(len(genes)) < rng.uniform(0, 0.7)] *= 10 ** rng.uniform(-3.5, -1)
    return Community(members, np.array(organisms), np.array(copy_shares), abundances, founders, outsiders)


def _relative(rng: Generator, gene: str, genes: list[str]) -> str:
    """The closest other gene among a few or many. Changes towards a close one look like a join with it."""
    drawn = rng.integers(len(genes), size=round(_MAX_RELATIVES ** rng.random()))
    others = [genes[row] for row in drawn.tolist() if genes[row] != gene]
    closest = process.extractOne(gene, list(dict.fromkeys(others)), scorer=Levenshtein.distance)
    return closest[0] if closest else gene


def _draw_changes(
    rng: Generator, gene: str, relative: str, count: int, span: int | None = None
) -> dict[int, str]:
    """Mutations strike mostly where a relative differs, and often towards its base, as in real genes."""
    opposite = align_pair(gene, relative).opposite
    variable = (opposite != encode(gene)) & (opposite < UNKNOWN)
    weights = variable + 0.04
    if span:
        centre = rng.choice(len(gene), p=weights / weights.sum())
        weights = weights * (abs(np.arange(len(gene)) - centre) <= span // 2)
    changes = {}
    for site in rng.choice(len(gene), count, p=weights / weights.sum()).tolist():
        if rng.random() < 0.06:
            changes[site] = gene[site] * int(rng.choice([0, 2]))
        elif variable[site] and rng.random() < 0.4:
            changes[site] = "ACGT"[opposite[site]]
        else:
            changes[site] = substitute(gene[site], rng.random())
    return changes


def _draw_copies(rng: Generator, gene: str, relative: str) -> list[str]:
    """Copies differ in a few blocks, in any combination, so some are exact joins of two others."""
    blocks = [
        _draw_changes(rng, gene, relative, int(rng.geometric(0.55)), span=30)
        for _ in range(1 + rng.poisson(len(gene) / 500))
    ]
    return [
        _with_changes(
            gene, {site: new for block in blocks if rng.random() < 0.3 for site, new in block.items()}
        )
        for _ in range(rng.integers(2, 11))
    ]


def _draw_lone_copy(rng: Generator, gene: str, relative: str) -> list[str]:
    """One of an organism's copies differs from the rest by a base or two."""
    changes = _draw_changes(rng, gene, relative, int(rng.integers(1, 3)))
    return [gene] * int(rng.integers(1, 14)) + [_with_changes(gene, changes)]


def _with_changes(gene: str, changes: dict[int, str]) -> str:
    letters = list(gene)
    for site, new in changes.items():
        letters[site] = new
    return "".join(letters)
