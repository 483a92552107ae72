"""Time the OTU methods of `catch-ml infer`, and the originals of some: whole processes, same settings.

    python benchmarks/otu_speed.py [--threads 2] [--only originals|methods] [--wait]

The reads are simulated: V4, 1,000 species. An original is stopped once it has taken twice the time that the
target allows it, and its time is then a lower bound; --wait lets it finish, which adds several minutes.
The exit status is 1 if a target is missed. It needs mothur, cd-hit, dnaclust, swarm, and catch-ml[msa]
on Python 3.14.
"""

import argparse
import math
import shlex
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import CATCH_ML, Cost, measure

from catch_ml import Amplicons, infer, simulate
from catch_ml.inference.methods import METHODS

OTU_METHODS = [name for name, method in METHODS.items() if method.unit == "OTU"]
SMALL, USUAL, LARGE, HUGE = 1_500, 10_000, 50_000, 300_000

# Each leaves a line with > in features.fasta for each OTU.
MOTHUR = """
sed 's/;size.*//' {path} > u.fasta
(printf 'Representative_Sequence\\ttotal\\n'; sed -n 's/^>\\(.*\\);size=/\\1\\t/p' {path}) > u.count_table
distances='pairwise.seqs(fasta=u.fasta, kmercutoff=1, processors={threads})'
mothur "#$distances; cluster(column=current, count=u.count_table, method=average, cutoff=1)"
awk 'NR > 1 && $1 + 0 <= 0.03 {{ otus = $2 }} END {{ while (otus--) print ">" }}' u.an.list > features.fasta
"""
CD_HIT = "cd-hit-est -i {path} -o features.fasta -c 0.97 -r 0 -g 1 -d 0 -M 0 -T {threads}"
DNACLUST = "dnaclust -i {path} -s 0.97 -t {threads} > otus; sed 's/^/>/' otus > features.fasta"
SWARM = "swarm -z -d 1 -t {threads} -o otus -w features.fasta {path}"

# Our method and options, the uniques, the original, and how many times as fast we must be.
RACES = [
    ("average", SMALL, MOTHUR, 20),
    ("cd-hit", HUGE, CD_HIT, 1),
    ("dnaclust", HUGE, DNACLUST, 1),
    ("swarm", HUGE, SWARM.replace("-z", "-z -f"), 1),
    ("swarm --set fastidious=no", HUGE, SWARM, 1),
]


def write_inputs(folder: Path) -> dict[int, Path]:
    """Each input takes reads in one random order until it has its number of uniques."""
    study = simulate(species=1000, reads=850_000, chimera_rate=0.02, errors_per_read=1, seed=1).amplicons
    reads = np.random.default_rng(0).permutation(np.repeat(np.arange(len(study)), study.sizes))
    first_seen, paths = np.sort(np.unique(reads, return_index=True)[1]), {}
    for uniques in (SMALL, USUAL, LARGE, HUGE):
        rows, sizes = np.unique(reads[: first_seen[uniques]], return_counts=True)
        drawn = Amplicons.from_records([study.sequences[row] for row in rows.tolist()], sizes)
        records = enumerate(zip(drawn.sizes, drawn.sequences, strict=True))
        paths[uniques] = folder / f"{uniques}.fasta"
        paths[uniques].write_text("".join(f">u{n:06};size={size}\n{bases}\n" for n, (size, bases) in records))
    for method in OTU_METHODS:
        infer(paths[SMALL], method)  # compiles the kernels
    return paths


def ours(method: str, path: Path, threads: int) -> Cost:
    command = [*CATCH_ML, "infer", str(path), "-o", ".", "--threads", str(threads)]
    cost = measure([*command, "--method", *method.split()])
    print(f"{method}\t{path.stem}\tcatch-ml\t{cost.seconds:.2f}\t{cost.megabytes:.0f}\t{cost.features}")
    return cost


def race(method: str, path: Path, script: str, target: int, threads: int, wait: bool) -> bool:
    seconds = ours(method, path, threads).seconds
    patience = 86_400 if wait else math.ceil(2 * target * seconds)
    script = shlex.quote(script.format(path=shlex.quote(str(path)), threads=threads))
    theirs = measure(["bash", "-c", f"timeout {patience} bash -ec {script} || [ $? = 124 ]"])
    stopped, ratio = theirs.seconds >= patience, theirs.seconds / seconds
    figures = "stopped\tstopped" if stopped else f"{theirs.megabytes:.0f}\t{theirs.features}"
    print(f"{method}\t{path.stem}\toriginal\t{'>' * stopped}{theirs.seconds:.2f}\t{figures}")
    verdict = "met" if ratio >= target else "missed"
    print(f"# {'over ' * stopped}{ratio:.1f} times as fast; the target of {target} is {verdict}", flush=True)
    return ratio >= target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", choices=["originals", "methods"])
    parser.add_argument("--wait", action="store_true")
    arguments, met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        # Another process makes them, because a child's peak memory includes what its parent held.
        with ProcessPoolExecutor(1) as pool:
            paths = pool.submit(write_inputs, Path(folder)).result()
        print("method\tuniques\tprogram\tseconds\tmegabytes\tOTUs")
        if arguments.only != "methods":
            for method, uniques, script, target in RACES:
                met &= race(method, paths[uniques], script, target, arguments.threads, arguments.wait)
        if arguments.only != "originals":
            for method in OTU_METHODS:
                ours(method, paths[USUAL], arguments.threads)
            ours("average", paths[LARGE], arguments.threads)
    sys.exit(not met)


if __name__ == "__main__":
    main()
