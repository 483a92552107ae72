"""The range of studies that the shipped models learn from."""

from collections import defaultdict
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.sparse import vstack

from catch_ml.core.amplicons import Amplicons
from catch_ml.reference.database import Reference, build_reference
from catch_ml.reference.isolates import load_isolates
from catch_ml.reference.taxonomy import Lineage, lineage_of
from catch_ml.simulation.genes import isolate_amplicons
from catch_ml.simulation.settings import REGIONS_16S
from catch_ml.simulation.study import Simulation, simulate

# Seeds give studies of any kind, then denoised tables, then tables rich in abundant near joins and their
# look-alikes. Those matter most to users, and the other studies hold only a hundred of them.
MIXED_STUDIES, ORDINARY_STUDIES, STUDIES = 600, 1050, 1400
NOISY_STUDIES = range(10_000, 10_480)  # seeds of Nanopore runs
_MOCK_EVERY = 3  # of those: deep, with templates for gene copies and for the joins that look like them
ROWS_PER_STUDY = 300
MAX_SEQUENCES = 12_000
_MAX_CHIMERIC_READS = 25_000  # the simulator spends its time on these
_STRAY_STUDIES = 0.3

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
    """Keywords of `simulate` for one study. Seeds beyond `STUDIES` give further ordinary ones."""
    rng = np.random.default_rng([seed, 1])
    settings = _ordinary_settings(rng, seed)
    if ORDINARY_STUDIES <= seed < STUDIES:
        samples, chimera_rate = _pick(rng, {4: 1, 8: 2, 16: 3, 30: 1}), _log_uniform(rng, 0.04, 0.3)
        settings |= {
            "processing": "denoised",
            "species": round(_log_uniform(rng, 10, 150)),
            "samples": samples,
            "reads": round(_log_uniform(rng, 0.3, 1) * _MAX_CHIMERIC_READS / chimera_rate / samples),
            "chimera_rate": chimera_rate,
            "strains": rng.uniform(0.1, 0.5),
            "turnover": rng.uniform(0.05, 0.6),
            "min_size": 2,
        }
    return settings


def _ordinary_settings(rng: Generator, seed: int) -> dict[str, Any]:
    region = _pick(rng, _REGIONS)
    platform = "hifi" if region == "full" else _pick(rng, {"illumina": 5, "454": 1})
    species = _log_uniform(rng, *_pick(rng, {(3, 40): 4, (40, 500): 4, (500, 4000): 2}))
    if seed % ORDINARY_STUDIES < MIXED_STUDIES:
        processing = _pick(rng, {"raw": 12, "clustered": 2, "denoised": 6})
        samples = _pick(rng, {1: 14, 2: 1, 3: 1, 6: 2, 12: 3, 30: 2})
        reads = _log_uniform(rng, *((800, 50_000) if processing == "raw" else (1500, 250_000))) / samples**0.6
    else:  # tables as denoisers leave them: of more and deeper samples
        processing, samples = "denoised", _pick(rng, {1: 5, 2: 2, 4: 2, 8: 3, 16: 3, 40: 1})
        species, reads = species**0.8 * 3.5, _log_uniform(rng, 8000, 250_000) / samples**0.5
    errors = {"illumina": (0.08, 1.6), "454": (0.2, 2.5), "hifi": (0.3, 20)}[platform]
    chimera_rate = _log_uniform(rng, *_pick(rng, {(1e-5, 0.002): 3, (0.002, 0.03): 5, (0.03, 0.45): 12}))
    reads = min(reads, _MAX_CHIMERIC_READS / chimera_rate / samples)
    return {
        "region": region,
        "species": round(species),
        "samples": samples,
        "reads": round(reads / (3 if region == "full" else 1)),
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


def noisy_settings(seed: int) -> dict[str, Any]:
    """Keywords of `simulate` for a Nanopore run: from a deep mock to one in which few species recur."""
    rng = np.random.default_rng([seed, 1])
    region = _pick(rng, {"full": 12, "v34": 3, "v13": 1, "v68": 1, "its": 2, "18s": 1})
    first, last = REGIONS_16S.get(region, (0, 350))
    samples = _pick(rng, {1: 6, 2: 1, 5: 1})
    settings = {
        "region": region,
        "species": round(_log_uniform(rng, *_pick(rng, {(3, 30): 3, (30, 200): 4, (200, 1500): 3}))),
        "samples": samples,
        "reads": round(
            _log_uniform(rng, *_pick(rng, {(60, 600): 2, (600, 4000): 6, (4000, 12_000): 1})) / samples
        ),
        "chimera_rate": _log_uniform(rng, *_pick(rng, {(1e-4, 0.01): 2, (0.01, 0.08): 3, (0.08, 0.6): 7})),
        "platform": "nanopore",
        "errors_per_read": (last - first)
        * _log_uniform(rng, *_pick(rng, {(0.004, 0.03): 5, (0.03, 0.13): 5})),
        "unevenness": rng.uniform(0.3, 2.2),
        "strains": rng.uniform(0, 0.4) * (rng.random() < 0.8),
        "alleles": rng.uniform(0, 0.8),
        "turnover": rng.uniform(0, 0.7),
        "ragged": _log_uniform(rng, 0.01, 0.3) * (rng.random() < 0.6),
        "seed": seed,
    }
    if seed % _MOCK_EVERY == 0:
        settings |= {
            "species": round(_log_uniform(rng, 4, 30)),
            "reads": round(_log_uniform(rng, 1000, 5000) / samples),
            "chimera_rate": _log_uniform(rng, *_pick(rng, {(0.005, 0.15): 1, (0.15, 0.7): 2})),
            "errors_per_read": (last - first) * _log_uniform(rng, 0.004, _pick(rng, {0.02: 3, 0.13: 1})),
            "unevenness": rng.uniform(0.2, 1.2),
            "alleles": rng.uniform(0.5, 1),
        }
    return settings


def training_study(seed: int) -> Simulation:
    settings = training_settings(seed)
    while len((study := simulate(**settings)).amplicons) > MAX_SEQUENCES:
        settings["reads"] = int(settings["reads"] * 0.6 * MAX_SEQUENCES / len(study.amplicons))
    return study


def with_strays(study: Simulation, rng: Generator) -> tuple[Amplicons, pd.DataFrame]:
    """The sequences and their labels, at times with a few chimeras from another community, marked `stray`.

    Without them a model learns that a sample with few chimeras has none, however plain one is.
    """
    amplicons, labels = study.amplicons, study.labels.assign(stray=False)
    if study.settings.region not in REGIONS_16S or rng.random() > _STRAY_STUDIES:
        return amplicons, labels
    changes = {"species": 40, "samples": 1, "reads": 1500, "chimera_rate": 0.2, "min_size": 1}
    other = simulate(**asdict(study.settings) | changes | {"seed": int(rng.integers(2**32))})
    chimeras = other.labels.query("label == 'chimera' and join_edits >= 3")
    wanted = round(len(amplicons) * _log_uniform(rng, 0.005, 0.05))
    strays = chimeras.sample(min(wanted, len(chimeras)), random_state=rng).assign(stray=True)
    counts = np.zeros((len(strays), len(amplicons.samples)), np.int64)
    counts[:, 0] = strays["size"]
    sequences = amplicons.sequences + [other.amplicons.sequences[row] for row in strays.index]
    mixed = Amplicons.from_records(sequences, vstack([amplicons.counts, counts], "csr"), amplicons.samples)
    labels = pd.concat([labels, strays]).groupby(mixed.unique_of_record).first()
    return mixed, labels


def training_reference(study: Simulation, rng: Generator) -> Reference:
    """A reference that lacks some or all of the community's species, and often their genera or families.

    Real organisms that are missing from the reference are what reference methods wrongly remove.
    """
    founders = study.community.founders
    novelty = _pick(rng, {0.0: 2, rng.uniform(0, 0.3): 2, rng.uniform(0.3, 1): 3, 1.0: 3})
    missing = {key for key in founders if rng.random() < novelty}
    lineages: dict[int, Lineage] = {}
    if study.settings.region in REGIONS_16S:
        catalogue = _isolate_amplicons(study.settings.region)
        missing |= _relatives(missing, rng)
        if rng.random() < 0.8:
            lineages = {row: lineage_of(load_isolates().lineages[row]) for row in catalogue}
    else:
        catalogue = founders | dict(enumerate(study.community.outsiders, len(founders)))
    size = _pick(rng, {1.0: 15, 0.2: 3, 0.03: 2})  # a lab may bring a smaller database
    kept = [key for key in catalogue if key not in missing and (key in founders or rng.random() < size)]
    return build_reference(
        list(map(str, kept)), [catalogue[key] for key in kept], [lineages.get(key, ()) for key in kept]
    )


@cache
def _isolate_amplicons(region: str) -> dict[int, str]:
    return dict(isolate_amplicons(region))


@cache
def _rows_by_taxon() -> dict[str, list[int]]:
    isolates, rows = load_isolates(), defaultdict(list)
    for row in range(len(isolates.ids)):
        for taxon in set(isolates.taxa(row)):
            rows[taxon].append(row)
    return rows


def _relatives(rows: set[int], rng: Generator) -> set[int]:
    """The rest of each row's species, and for many rows their genus or family."""
    isolates, whole_taxon_share, relatives = load_isolates(), rng.random(), set[int]()
    for row in rng.permutation(sorted(rows)):
        family, genus, taxon = isolates.taxa(row)
        if rng.random() < whole_taxon_share and 2 * len(relatives) < len(isolates.ids):
            taxon = family if rng.random() < 0.2 else genus
        relatives.update(_rows_by_taxon()[taxon])
    return relatives
