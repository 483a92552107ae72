"""The range of studies that the shipped models learn from."""

from typing import Any

import numpy as np
from numpy.random import Generator
from rapidfuzz.distance import Levenshtein

from catch_ml.gold import load_gold
from catch_ml.reference.database import Reference, build_reference
from catch_ml.reference.taxonomy import lineage_of
from catch_ml.simulation.settings import GOLD_REGIONS
from catch_ml.simulation.study import Simulation

STUDIES = 800
ROWS_PER_STUDY = 250
MAX_SEQUENCES = 12_000

_REGIONS = {
    "v4": 30,
    "v34": 14,
    "v45": 6,
    "v12": 7,
    "v13": 5,
    "v57": 3,
    "v68": 3,
    "v6": 1,
    "full": 9,
    "its": 15,
    "18s": 7,
}


def _pick[Choice](rng: Generator, weights: dict[Choice, int]) -> Choice:
    shares = np.array(list(weights.values()))
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def _log_uniform(rng: Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def training_settings(seed: int) -> dict[str, Any]:
    """Keywords of `simulate` for one study."""
    rng = np.random.default_rng([seed, 1])
    region = _pick(rng, _REGIONS)
    platform = "hifi" if region == "full" else _pick(rng, {"illumina": 5, "454": 1})
    processing = _pick(rng, {"raw": 11, "clustered": 2, "denoised": 7})
    samples = _pick(rng, {1: 14, 2: 1, 3: 1, 6: 2, 12: 3, 30: 2})
    species = _log_uniform(rng, *_pick(rng, {(3, 40): 4, (40, 500): 4, (500, 4000): 2}))
    reads = _log_uniform(rng, 800, 50_000) if processing == "raw" else _log_uniform(rng, 1500, 250_000)
    errors = {"illumina": (0.08, 1.6), "454": (0.2, 2.5), "hifi": (0.3, 20)}[platform]
    chimera_rate = _log_uniform(rng, *_pick(rng, {(1e-5, 0.002): 3, (0.002, 0.03): 5, (0.03, 0.45): 12}))
    return {
        "region": region,
        "species": round(species),
        "samples": samples,
        "reads": round(reads / samples**0.6 / (3 if region == "full" else 1)),
        "chimera_rate": chimera_rate,
        "platform": platform,
        "errors_per_read": _log_uniform(rng, *errors),
        "processing": processing,
        "unevenness": rng.uniform(0.3, 2.5),
        "strains": rng.uniform(0, 0.4) * (rng.random() < 0.8),
        "alleles": rng.uniform(0, 0.6),
        "turnover": rng.uniform(0, 0.9),
        "ragged": _log_uniform(rng, 0.002, 0.3) * (rng.random() < 0.2),
        "length": int(rng.integers(100, 300)) if region != "full" and rng.random() < 0.15 else None,
        "min_size": _pick(rng, {1: 9, 2: 1} if processing != "denoised" else {1: 2, 2: 5, 4: 1, 8: 1}),
        "seed": seed,
    }


def training_reference(study: Simulation, rng: Generator) -> Reference:
    """A reference that lacks some of the community's species, genera or families.

    Real organisms that are missing from the reference are what reference methods wrongly remove.
    """
    catalogue, drawn = study.community.catalogue, study.community.drawn
    novelty = _pick(rng, {0.0: 2, rng.uniform(0, 0.3): 2, rng.uniform(0.3, 1): 3, 1.0: 3})
    missing = set(drawn[rng.random(len(drawn)) < novelty][: len(catalogue) // 2].tolist())
    lineages = dict.fromkeys(catalogue, ())
    if study.settings.region in GOLD_REGIONS:
        lineages = {row: lineage_of(load_gold().lineages[row]) for row in catalogue}
        missing |= _relatives(missing, lineages, rng)
        if rng.random() < 0.2:
            lineages = dict.fromkeys(catalogue, ())
    kept = [key for key in catalogue if key not in missing]
    if rng.random() < 0.15:  # a lab's own small database
        members = set(drawn.tolist())
        kept = [key for key in kept if key in members or rng.random() < 0.1]
    return build_reference(
        list(map(str, kept)), [catalogue[key] for key in kept], [lineages[key] for key in kept]
    )


def _relatives(rows: set[int], lineages: dict[int, tuple[str, ...]], rng: Generator) -> set[int]:
    """The rest of each row's species, and for some rows their genus or family."""
    genes, taxa = load_gold().sequences, {}
    for row, lineage in lineages.items():
        for depth in (5, 6):
            taxa.setdefault(lineage[:depth], []).append(row)
    whole_taxon_share, relatives = rng.uniform(0, 0.7), set()
    for row in rng.permutation(sorted(rows)):
        genus = taxa[lineages[row]]
        if rng.random() < whole_taxon_share and len(relatives) < len(lineages) // 4:
            relatives.update(taxa[lineages[row][:5]] if rng.random() < 0.15 else genus)
        else:
            relatives.update(other for other in genus if _same_species(genes[row], genes[other]))
    return relatives if len(rows | relatives) < 0.8 * len(lineages) else set()


def _same_species(gene: str, other: str) -> bool:
    """About 99% identical, not counting the ends that only one of them has."""
    limit = abs(len(gene) - len(other)) + 15
    return Levenshtein.distance(gene, other, score_cutoff=limit) <= limit
