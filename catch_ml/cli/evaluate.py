"""`catch-ml evaluate`: the commands that compare a result with the truth."""

from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import Group, conclude, print_table, working
from catch_ml.inference.methods import METHODS


@click.group(cls=Group)
def evaluate() -> None:
    """Compare a result with what is known to be true."""


@evaluate.command()
@click.argument("predictions", type=options.PATH)
@options.path("--labels", "TSV", "The truth: columns id and label (chimera, good or unclear).", required=True)
def chimeras(predictions: Path, labels: Path) -> None:
    """Score verdicts against known labels.

    PREDICTIONS is the output folder of predict, or its predictions.tsv. Prints a table of sensitivity,
    specificity, accuracy and Matthews' correlation, by sequences and by reads.
    """

    scores = catch_ml.evaluate_chimeras(predictions, labels)
    print_table(scores.reset_index())


@evaluate.command()
@options.inputs
@options.path("--species", "TSV", "The truth: columns id and species.")
@options.path(
    "--mock-reference", "FASTA", "Or the sequences of a mock's members: each read is from the closest."
)
@click.option(
    "--method",
    "methods",
    metavar="NAME",
    type=click.Choice([name for name in METHODS if METHODS[name].unit == "OTU"], case_sensitive=False),
    multiple=True,
    help="An OTU method of infer. May be repeated.  [default: average]",
)
@click.option(
    "--sweep",
    "--threshold",
    "thresholds",
    metavar="LIST",
    help="Thresholds, such as 0.03 or 0.01,0.03 or 0.01:0.05.  [default: 0.01:0.10]",
)
@options.count("--subsamples", 0, "Draws of 90% of the reads; 0 takes all reads, once.  [default: 5]")
@options.count("--min-size", 1, "The abundance cutoff, as for infer.")
@options.count("--seed", 0, "Seed of the draws.", default=0)
@options.path(
    "--clusters",
    "TSV",
    "Score a finished clustering: columns id and cluster, or the folder that infer wrote.",
)
@options.path(
    "-o --output", "DIR", "Also write each subsample's scores, and precision and recall by species and OTU."
)
@options.keep_primers
@options.study
@options.threads
def clusters(inputs: tuple[Path, ...], output: Path | None, **settings: Any) -> None:
    """Score OTU methods and thresholds against known species.

    INPUT is anything that predict takes, or the folder that it wrote. Prints a row for each method and
    threshold: OTUs, precision, recall and the normalised information distance (NID), which is 0 when OTUs
    and species are the same.

    \b
    catch-ml evaluate clusters uniques.fasta --species labels.tsv --method average --method swarm
    catch-ml evaluate clusters mock.fasta --mock-reference zymo.fasta --clusters otus/
    """
    from catch_ml.evaluation.otus import CLUSTER_FILES

    with working(output, CLUSTER_FILES, inputs) as progress:
        result = catch_ml.evaluate_clusters(inputs, **settings, progress=progress)
        if output:
            result.write(output)
    print_table(result.means, "%.6g")
    conclude(result, output)


@evaluate.command()
@options.inputs
@options.path(
    "--reference --mock-reference",
    "FASTA",
    "The sequences of the mock's members: whole genes or amplicons, on either strand.",
    required=True,
)
@options.path(
    "-o --output",
    "DIR",
    "Also write the category of each feature, the reads of each strain and rarefaction curves.",
)
@options.study
@click.option(
    "--sample",
    "samples",
    metavar="NAME",
    multiple=True,
    help="A mock sample, or a pattern such as 'Mock*'. May be repeated.  [default: all]",
)
@options.path(
    "--database",
    "FASTA",
    "Real sequences, such as SILVA, by which contaminants are recognised. "
    "It stands in for NCBI nt.  [default: RefSeq's 16S genes]",
)
@options.count(
    "--min-reads",
    1,
    "A feature with fewer reads in a sample is not counted there.",
    default=2,
    show_default=True,
)
@options.count("--strains", 1, "The number of strains that recall expects.  [default: all in the reference]")
@options.threads
def mock(inputs: tuple[Path, ...], reference: Path, output: Path | None, **settings: Any) -> None:
    """Score ASVs or OTUs against a mock community.

    INPUT is the folder that infer or run wrote, or any tool's sequences and counts. Prints a row for each
    sample: features and reads in the five categories of Caruso et al., recall, precision and diversity.

    \b
    catch-ml evaluate mock out/ --reference zymo.fasta --sample 'Mock*'
    catch-ml evaluate mock rep_seqs.qza --table table.qza --reference zymo.fasta -o assessed
    """
    from catch_ml.evaluation.mock import MOCK_FILES

    with working(output, MOCK_FILES, inputs) as progress:
        result = catch_ml.evaluate_mock(inputs, reference, **settings, progress=progress)
        if output:
            result.write(output)
    print_table(result.samples.reset_index())
    conclude(result, output)
