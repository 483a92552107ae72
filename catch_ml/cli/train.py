"""`catch-ml train`."""

from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import print_table, say, working


@click.command()
@options.inputs
@options.output("Folder for the model.")
@options.path("--labels", "TSV", "Columns id, label (chimera, good or unclear) and optionally community.")
@options.path(
    "--mock-reference", "FASTA", "The mock community's true sequences, from which its reads are labelled."
)
@options.study
@options.mode
@options.reference
@options.denoised
@click.option(
    "--shipped-data/--no-shipped-data",
    default=True,
    show_default=True,
    help="Train together with the data behind the shipped model.",
)
@options.specificity
@click.option(
    "--trials", metavar="N", type=click.IntRange(1, 1000), help="Settings of the SVM to try.  [default: 20]"
)
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="Seed of the search.",
)
@options.threads
def train(inputs: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Train a model of your own protocol, for predict --model.

    Each INPUT is one community. The figures that are printed come from communities or, within a single one,
    from parent species that were held out.

    \b
    catch-ml train mock.fasta --mock-reference members.fasta -o my-model
    catch-ml train uniques.fasta --labels labels.tsv -o my-model
    """
    import pandas as pd

    from catch_ml.ensemble.model import MODEL_FILES

    with working(output, MODEL_FILES, inputs) as progress:
        model = catch_ml.train(inputs, **settings, progress=progress)
        model.save(output)
    figures = pd.DataFrame.from_dict(model.training["held_out"], orient="index")
    print_table(figures.rename_axis("held_out").reset_index(), missing="")
    say(f"Trained a {model.mode} model on {model.training['rows']:,} rows. It is in {output}.")
