"""Time `catch-ml run` against the same work in R's DADA2 and in vsearch: whole processes, same settings.

    python benchmarks/run_speed.py READS [--threads 2] [--repeats 3] [--only dada2|unoise3]

READS is a folder of 2x250 V4 pairs without primers, such as the mothur MiSeq SOP's. The exit status is 1 if a
target is missed: 5 times as fast as DADA2 in less memory, and twice as fast as vsearch.
"""

import argparse
import shlex
import sys
from pathlib import Path

from timing import measure

TARGETS = {"dada2": 5, "unoise3": 2}

# The DADA2 tutorial. Its PhiX filter is off, which is quicker.
DADA2 = """
suppressMessages(library(dada2))
threads <- {threads}
forward <- sort(list.files("{reads}", "_R1", full.names = TRUE))
reverse <- sub("(.*)_R1", "\\\\1_R2", forward)
kept <- list(file.path("filtered", basename(forward)), file.path("filtered", basename(reverse)))
filterAndTrim(forward, kept[[1]], reverse, kept[[2]], truncLen = c(240, 160), maxEE = 2, rm.phix = FALSE,
              compress = FALSE, multithread = threads)
denoised <- lapply(kept, function(files) {{
  dada(files, learnErrors(files, multithread = threads), multithread = threads)
}})
table <- makeSequenceTable(mergePairs(denoised[[1]], kept[[1]], denoised[[2]], kept[[2]]))
table <- removeBimeraDenovo(table, multithread = threads)
write.table(t(table), "table.tsv", sep = "\\t")
uniquesToFasta(table, "features.fasta")
"""

# vsearch's recipes map every read. Dereplicating each sample first gives the same table much sooner.
COLLECT = {
    "vsearch": "--fastx_filter merged.fasta --fastaout -",
    "vsearch, dereplicated": "--derep_fulllength merged.fasta --output -",
}
VSEARCH = """
set -euo pipefail
for forward in {reads}/*_R1*; do
  sample=$(basename "${{forward%_R1*}}" | tr -c '[:alnum:]\\n' _)
  vsearch --fastq_mergepairs "$forward" --reverse "${{forward%_R1*}}_R2${{forward##*_R1}}" \\
    --fastq_minovlen 16 --fastq_maxdiffs 10 --fastq_allowmergestagger --fastq_maxee 2 --fastq_maxns 0 \\
    --fastq_minmergelen 50 --threads {threads} --fastaout merged.fasta
  vsearch {collect} --sizeout --relabel "$sample." >> samples.fasta
done
vsearch --derep_fulllength samples.fasta --sizein --sizeout --relabel u --output uniques.fasta
vsearch --cluster_unoise uniques.fasta --sizein --threads {threads} --centroids denoised.fasta
vsearch --uchime3_denovo denoised.fasta --nonchimeras features.fasta
vsearch --usearch_global samples.fasta --db features.fasta --id 0.97 --sizein --threads {threads} \\
  --otutabout table.tsv
"""
# vsearch looks for chimeras de novo only, so the race with it does too.
OPTIONS = {
    "dada2": ["--truncate", "240,160", "--max-errors", "2"],
    "unoise3": ["--mode", "denovo", "--min-overlap", "16", "--max-differences", "10", "--max-errors", "2"],
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("reads", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=list(TARGETS))
    arguments = parser.parse_args()
    reads, threads = str(arguments.reads.resolve()), arguments.threads
    peers = {
        "dada2": {"DADA2": ["Rscript", "-e", DADA2.format(reads=reads, threads=threads)]},
        "unoise3": {
            name: ["bash", "-c", VSEARCH.format(reads=shlex.quote(reads), threads=threads, collect=collect)]
            for name, collect in COLLECT.items()
        },
    }
    met = True
    print("method\tprogram\tseconds\tmegabytes\tfeatures\tverdict")
    for method in [arguments.only] if arguments.only else TARGETS:
        command = [sys.executable, "-m", "catch_ml", "run", reads, "-o", ".", "--method", method]
        command += ["--threads", str(threads), *OPTIONS[method]]
        measure(command)  # compiles the kernels
        costs = {
            program: min(measure(each) for _ in range(arguments.repeats))
            for program, each in {"catch-ml": command, **peers[method]}.items()
        }
        ours = costs["catch-ml"]
        for program, cost in costs.items():
            verdict = ""
            if cost is not ours:
                ratio = cost.seconds / ours.seconds
                good = ratio >= TARGETS[method] and (method != "dada2" or ours.megabytes < cost.megabytes)
                verdict = f"{ratio:.1f} times as long: target {'met' if good else 'missed'}"
                met &= good
            print(
                method,
                program,
                f"{cost.seconds:.2f}",
                round(cost.megabytes),
                cost.features,
                verdict,
                sep="\t",
            )
    sys.exit(not met)


if __name__ == "__main__":
    main()
