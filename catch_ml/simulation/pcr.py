"""Template switching: an unfinished strand anneals to another template and is extended along it."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from catch_ml.core.arrays import Floats

_CYCLES = 5  # the late ones, in which chimeras form and serve as templates in turn
_STALL_BINS = 40  # stretches of the gene, each with its own chance of stalling
_UNRELATED = 0.3  # beyond this distance, only conserved stretches anneal


class Molecule(NamedTuple):
    sequence: str
    switches: int


class Reaction:
    """The traits of one protocol, drawn once per study."""

    def __init__(self, rng: Generator, members: list[str], chimera_rate: float) -> None:
        self.chimera_rate, self.rate_spread = chimera_rate, rng.uniform(0.1, 0.6)
        self.members = [Molecule(member, 0) for member in members]
        self.homology = rng.uniform(3, 14)
        # In real mocks, close relatives join from five to forty times as readily as distant ones.
        self.pickiness = rng.uniform(0, 14)
        # What must anneal is the unfinished strand, so a switch near an end is the easier, in real tables
        # by up to six times. This is how far that counts, against the likeness of the whole templates.
        self.locality = rng.random()
        self.stalls = rng.dirichlet(np.full(_STALL_BINS, 10 ** rng.uniform(-0.3, 1)))
        self.jackpot = rng.choice([0, rng.uniform(0, 0.6)])
        self.patch_share = rng.choice([0, rng.uniform(0, 0.25)])
        self.proneness = rng.lognormal(0, rng.uniform(0.2, 0.9), len(members))
        # Length and quality filters hide some templates, whose chimeras then lack a parent.
        hidden = rng.random(len(members)) < rng.choice([0, 0, rng.uniform(0, 0.12)])
        self.visibility = np.where(hidden, 10 ** rng.uniform(-3, -0.5, len(members)), 1.0)

    def amplify(self, rng: Generator, shares: Floats, reads: int) -> Counter[Molecule]:
        """The molecules that reach the sequencer."""
        chimeric_reads = rng.binomial(reads, min(0.9, self.chimera_rate * rng.lognormal(0, self.rate_spread)))
        visible = shares * self.visibility
        counts = rng.multinomial(reads - chimeric_reads, visible / visible.sum())
        molecules: Counter[Molecule] = Counter()
        for member in np.flatnonzero(counts):
            molecules[self.members[member]] += int(counts[member])
        templates = list(self.members)
        weights = shares * self.proneness / (shares @ self.proneness) * (reads - chimeric_reads)
        for cycle_reads in rng.multinomial(chimeric_reads, np.full(_CYCLES, 1 / _CYCLES)):
            products = self._switch_templates(rng, templates, weights / weights.sum(), cycle_reads)
            molecules.update(products)
            templates.extend(products)
            weights = np.concatenate([weights, list(products.values())])
        # Where templates hardly anneal, fewer chimeras form than were asked for.
        unswitched = rng.choice(len(shares), reads - molecules.total(), p=visible / visible.sum())
        molecules.update(self.members[member] for member in unswitched)
        return molecules

    def _switch_templates(
        self, rng: Generator, templates: list[Molecule], shares: Floats, reads: int
    ) -> Counter[Molecule]:
        products: Counter[Molecule] = Counter()
        for _ in range(30):
            pairs, stalls = self._annealings(rng, templates, shares, 4 * max(reads, 0))
            tries = len(pairs)
            overlaps = (3 + rng.poisson(rng.exponential(self.homology, tries))).tolist()
            # A switch in an early cycle is copied many times.
            copies = np.minimum(rng.random(tries) ** -self.jackpot, 100).astype(int).tolist()
            patches = (rng.random(tries) < self.patch_share).tolist()
            for (first, second), stall, overlap, count, patch in zip(
                pairs, stalls, overlaps, copies, patches, strict=True
            ):
                if reads <= 0:
                    return products
                product = _join(templates[first], templates[second], stall, overlap)
                if product and patch:  # repair of a heteroduplex leaves a patch of one strand in the other
                    product = (
                        _join(product, templates[first], stall + rng.uniform(0.03, 0.5), overlap) or product
                    )
                if product:
                    products[product] += min(count, reads)
                    reads -= count
        return products

    def _annealings(
        self, rng: Generator, templates: list[Molecule], shares: Floats, encounters: int
    ) -> tuple[list[list[int]], list[float]]:
        """Pairs of templates, and where the first stalls. The more they differ, the rarer a pair is."""
        stalls = (rng.choice(_STALL_BINS, encounters, p=self.stalls) + rng.random(encounters)) / _STALL_BINS
        pairs = rng.choice(len(templates), (encounters, 2), p=shares)
        distinct, of_pair = np.unique(np.sort(pairs) @ [len(templates), 1], return_inverse=True)
        firsts, seconds = (
            [templates[row].sequence for row in rows.tolist()] for rows in np.divmod(distinct, len(templates))
        )
        # The cutoff halves the time, and changes no chance.
        distances = process.cpdist(
            firsts, seconds, scorer=Levenshtein.normalized_distance, score_cutoff=_UNRELATED + 0.01
        ).ravel()[of_pair]
        exposed = 1 - self.locality * abs(2 * stalls - 1)
        chances = np.exp(-self.pickiness * np.minimum(distances, _UNRELATED) * exposed)
        # Switches between equal templates leave no trace, and must not crowd out the rest.
        if distances.any():
            chances[distances == 0] = chances[distances > 0].mean()
        anneals = rng.random(encounters) < chances
        return pairs[anneals].tolist(), stalls[anneals].tolist()


def _join(first: Molecule, second: Molecule, stall: float, overlap: int) -> Molecule | None:
    """Stall at that share of `first`, and go on along `second` if it has the last `overlap` bases nearby."""
    cut = int(stall * len(first.sequence))
    if not overlap <= cut < len(first.sequence):
        return None
    if first.sequence == second.sequence:
        return first
    primer = first.sequence[cut - overlap : cut]
    surplus = len(second.sequence) - len(first.sequence)
    # A short match means homology only on the expected diagonal; a long one may lie anywhere near.
    slack = 0 if overlap < 8 else 30
    for shift in (0, surplus):
        if cut + shift >= overlap and second.sequence.startswith(primer, cut + shift - overlap):
            end = cut + shift
            break
    else:
        start = max(0, cut - overlap + min(0, surplus) - slack)
        end = second.sequence.find(primer, start, cut + max(0, surplus) + slack) + overlap if slack else -1
        if end < overlap:
            return None
    return Molecule(first.sequence[:cut] + second.sequence[end:], first.switches + second.switches + 1)
