"""Time `catch-ml predict` on 50,000 Nanopore reads against vsearch, and `run` on 50,000 and 500,000.

    python benchmarks/nanopore_speed.py FOLDER [--threads 2] [--only predict|run] [--peer-reads 50000]

The inputs are simulated into FOLDER once. vsearch takes a quarter of an hour; it gets the reads trimmed and
oriented, and the bundled reference. With fewer `--peer-reads`, its time after the start is scaled up. The
exit status is 1 if a target is missed.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

from timing import CATCH_ML, measure

TIMES_AS_FAST, MAX_MEGABYTES, MAX_GROWTH = 10, 4000, 15
SAMPLES = 10
# By name: species, reads in all, errors in a read, and unevenness. vsearch is timed on the first.
STUDIES = {
    "r9": (300, 50_000, 137, 1.5),
    "r10": (300, 50_000, 14, 1.5),
    "r9-soil": (5000, 50_000, 137, 0.8),
    "r9-deep": (300, 500_000, 137, 1.5),
}


def write_inputs(folder: Path) -> None:
    """A FASTQ file for each sample of each study, with placeholder qualities, and the files for vsearch."""
    import catch_ml
    from catch_ml.reference.isolates import load_isolates
    from catch_ml.templates.bare_reads import BareReads
    from catch_ml.tidying.flanks import find_cores

    common = {"region": "full", "platform": "nanopore", "flanks": "all", "chimera_rate": 0.2, "ragged": 0.05}
    for name, (species, reads, errors, unevenness) in STUDIES.items():
        own = {
            "species": species,
            "reads": reads // SAMPLES,
            "errors_per_read": errors,
            "unevenness": unevenness,
        }
        amplicons = catch_ml.simulate(**common, **own, samples=SAMPLES, turnover=0.1, seed=70_002).amplicons
        (folder / name).mkdir(parents=True, exist_ok=True)
        cells = amplicons.counts.tocoo()
        for column, sample in enumerate(amplicons.samples):
            sequences = enumerate(amplicons.at(cells.row[cells.col == column]))
            records = (f"@{sample}.{number}\n{read}\n+\n{'?' * len(read)}\n" for number, read in sequences)
            (folder / name / f"{sample}.fastq").write_text("".join(records))
        if name == "r9":
            bare = BareReads(amplicons.sequences, find_cores(amplicons.sequences, None)[0], amplicons.sizes)
            cores = enumerate(bare.at(bare.drawn))
            (folder / "bare.fasta").write_text("".join(f">{number}\n{read}\n" for number, read in cores))
    isolates = load_isolates()
    genes = zip(isolates.ids, isolates.sequences, strict=True)
    (folder / "genes.fasta").write_text("".join(f">{name}\n{gene}\n" for name, gene in genes))


def vsearch_seconds(folder: Path, reads: int, threads: list[str]) -> float:
    with (folder / "bare.fasta").open() as lines:  # they are in random order
        (folder / "part.fasta").write_text("".join(islice(lines, 2 * reads)))
    files = str(folder / "part.fasta"), "--db", str(folder / "genes.fasta")
    return measure(["vsearch", "--uchime_ref", *files, "--nonchimeras", "out.fasta", *threads]).seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--threads", default="2")
    parser.add_argument("--only", choices=["predict", "run"])
    parser.add_argument("--peer-reads", type=int, default=STUDIES["r9"][1])
    arguments = parser.parse_args()
    folder, threads, met = arguments.folder, ["--threads", arguments.threads], True
    if not (folder / "genes.fasta").exists():
        with ProcessPoolExecutor(1) as process:  # a child's peak memory includes what its parent held
            process.submit(write_inputs, folder).result()
    measure([*CATCH_ML, "run", str(folder / "r9/sample1.fastq"), "-o", "out"])  # fills the caches
    if arguments.only != "run":
        start, part = (vsearch_seconds(folder, reads, threads) for reads in (1, arguments.peer_reads))
        peer = start + (part - start) * STUDIES["r9"][1] / arguments.peer_reads
        print(f"vsearch: {part:.0f} s for {arguments.peer_reads} reads, {peer:.0f} s for all")
        for name in ("r9", "r10", "r9-soil"):
            ours = measure(
                [*CATCH_ML, "predict", *map(str, (folder / name).iterdir()), "-o", "out", *threads]
            )
            met &= (ratio := peer / ours.seconds) >= TIMES_AS_FAST
            print(f"predict {name}: {ours.seconds:.1f} s, {ours.megabytes:.0f} MB, {ratio:.1f} times as fast")
    if arguments.only != "predict":
        small, large = (
            measure([*CATCH_ML, "run", str(folder / name), "-o", "out", *threads])
            for name in ("r9", "r9-deep")
        )
        for name, cost in (("r9", small), ("r9-deep", large)):
            print(f"run {name}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
        met &= large.megabytes < MAX_MEGABYTES and large.seconds <= MAX_GROWTH * small.seconds
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
