"""Judging within samples against pooling, and against DADA2's consensus, on simulated multi-sample studies.

Needs R with dada2. The exit status is 0 if the table loses at most half as many true sequences as either,
and finds as many chimeras as the better of them, to within a point.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import catch_ml

FIRST_SEED = 60_000  # far from the training studies
CONSENSUS = """
counts <- as.matrix(read.csv(commandArgs(TRUE)[1], row.names = 1))
cat(as.integer(dada2::isBimeraDenovoTable(t(counts), multithread = TRUE)), sep = "\\n")
"""


def dada2_consensus(amplicons: catch_ml.Amplicons) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "table.csv"
        pd.DataFrame(amplicons.counts.toarray(), amplicons.sequences).to_csv(path)
        done = subprocess.run(["Rscript", "-e", CONSENSUS, path], check=True, capture_output=True, text=True)
    return np.array(done.stdout.split()) == "1"


def tally(number: int, mode: str, with_dada2: bool) -> pd.DataFrame:
    study = catch_ml.simulate(
        region=("v4", "v4", "v34")[number % 3],
        species=(600, 1500, 3000, 1500, 600)[number % 5],
        samples=(12, 24)[number % 2],
        reads=(8000, 5000)[number % 2],
        turnover=(0.5, 0.7, 0.85, 0.7)[number % 4],
        processing="denoised",
        min_size=2,
        seed=FIRST_SEED + number,
    )
    amplicons, labels = study.amplicons, study.labels
    pooled = catch_ml.Amplicons.from_records(amplicons.sequences, amplicons.sizes)
    calls = {
        "with the table": catch_ml.predict(amplicons, mode=mode).removed,
        "pooled": catch_ml.predict(pooled, mode=mode).removed,
    }
    if with_dada2:
        calls["DADA2 consensus"] = dada2_consensus(amplicons)
    true, chimera = labels["exact_member"] == 1, labels["label"] == "chimera"
    rows = {
        name: [called[true].sum(), true.sum(), called[chimera].sum(), chimera.sum()]
        for name, called in calls.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["lost", "true", "found", "chimeras"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=24)
    parser.add_argument("--mode", default="denovo")
    parser.add_argument("--no-dada2", action="store_true")
    arguments = parser.parse_args()
    total = sum(tally(number, arguments.mode, not arguments.no_dada2) for number in range(arguments.studies))
    total["found %"] = (100 * total["found"] / total["chimeras"]).round(1)
    print(total)
    ours, others = total.iloc[0], total.iloc[1:]
    return int(2 * ours["lost"] > others["lost"].min() or ours["found %"] < others["found %"].max() - 1)


if __name__ == "__main__":
    sys.exit(main())
