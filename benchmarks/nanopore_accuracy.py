"""`catch-ml predict` and `infer` on simulated Nanopore reads of 300 species that the reference lacks.

    python benchmarks/nanopore_accuracy.py [--quick] [--seed 20000] [--communities 3]

Prints the errors of `predict`, then how often a species has a right consensus, by its reads. `--quick` takes
one community and the smaller depths. The exit status is 1 if any run has over 0.5% false calls.
"""

import argparse
import sys
import tempfile
from itertools import product
from pathlib import Path

import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

import catch_ml
from catch_ml.reference.isolates import load_isolates
from catch_ml.simulation.study import Simulation

MAX_FALSE_CALL_RATE = 0.005
ERRORS = {"1%": 14, "4%": 55, "10%": 137}  # for each read
TOLERANCE = {"1%": 0, "4%": 4, "10%": 20}  # edits between a right consensus and a gene
DEPTHS = [1000, 5000, 20_000]
BANDS = [0, 8, 15, 25, 100, 10**9]


def reference_without(study: Simulation, path: Path) -> Path:
    """The bundled genes, less every gene of the community's species."""
    isolates = load_isolates()
    present = {isolates.taxa(row)[-1] for row in study.community.founders}
    rows = (row for row in range(len(isolates.ids)) if isolates.taxa(row)[-1] not in present)
    path.write_text("".join(f">{isolates.ids[row]}\n{isolates.sequences[row]}\n" for row in rows))
    return path


def recovered(study: Simulation, features: list[str], tolerance: int) -> tuple[pd.DataFrame, int]:
    """By species, its good reads and whether it has a right feature; and the number of right features."""
    community = study.community
    edits = process.cdist(features, community.members, scorer=Levenshtein.distance, score_cutoff=tolerance)
    found = {f"species{organism + 1}" for organism in community.organisms[(edits <= tolerance).any(axis=0)]}
    reads = study.labels.query("label == 'good'").groupby("species")["size"].sum()
    right = int((edits <= tolerance).any(axis=1).sum())
    return pd.DataFrame({"reads": reads, "found": reads.index.isin(found)}), right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=20_000)
    parser.add_argument("--communities", type=int, default=3)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + (1 if arguments.quick else arguments.communities))
    runs, species = [], []
    with tempfile.TemporaryDirectory() as folder:
        for seed, rate, reads in product(seeds, ERRORS, DEPTHS[: 2 if arguments.quick else None]):
            settings = {"reads": reads, "errors_per_read": ERRORS[rate], "seed": seed, "ragged": 0.05}
            study = catch_ml.simulate(
                region="full", platform="nanopore", species=300, chimera_rate=0.2, **settings
            )
            result = catch_ml.predict(study, reference=reference_without(study, Path(folder, "genes.fasta")))
            good, chimera = (study.labels["label"].to_numpy() == label for label in ("good", "chimera"))
            features = catch_ml.infer(result).features.sequences
            found, right = recovered(study, features, TOLERANCE[rate])
            species.append(found.assign(errors=rate))
            calls = (
                (result.removed & good).sum(),
                good.sum(),
                (~result.removed & chimera).sum(),
                chimera.sum(),
            )
            runs.append((rate, reads, *calls, right, len(features)))
    columns = ["errors", "reads", "false", "good", "missed", "chimeras", "right", "features"]
    table = pd.DataFrame(runs, columns=columns).eval("worst = false / good")
    totals = dict.fromkeys(columns[2:], "sum") | {"worst": "max"}
    print(table.groupby(["errors", "reads"], sort=False).agg(totals).round(4).to_string())
    by_reads = pd.concat(species).assign(reads=lambda it: pd.cut(it["reads"], BANDS, right=False))
    print(
        by_reads.pivot_table("found", "errors", "reads", "mean", sort=False)
        .sort_index(axis=1)
        .round(2)
        .to_string()
    )
    return int(table["worst"].max() > MAX_FALSE_CALL_RATE)


if __name__ == "__main__":
    sys.exit(main())
