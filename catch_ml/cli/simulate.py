"""`catch-ml simulate`."""

from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import say, working
from catch_ml.simulation.settings import FLANKS, PLATFORMS, PROCESSING, REGIONS, Settings


def _setting(name: str, kind: Any, text: str) -> options.Decorator:
    flag = "--" + name.replace("_", "-")
    metavar = {int: "N", float: "X"}.get(kind)
    default = getattr(Settings, name)
    return click.option(flag, metavar=metavar, type=kind, default=default, show_default=True, help=text)


@click.command()
@options.output()
@_setting(
    "region", click.Choice(REGIONS), "A region of real 16S genes, or a synthetic stand-in for ITS or 18S."
)
@_setting("species", int, "Organisms in the study, strains included.")
@_setting("samples", int, "Samples, each with a PCR of its own.")
@_setting("reads", int, "Reads per sample.")
@_setting("chimera_rate", float, "Share of molecules that come from a template switch.")
@_setting("platform", click.Choice(PLATFORMS), "The kind of sequencing errors.")
@_setting("errors_per_read", float, "Mean number of sequencing errors.")
@_setting("processing", click.Choice(PROCESSING), "Raw uniques, preclustered reads, or ASVs.")
@_setting("unevenness", float, "Standard deviation of log abundance.")
@_setting("strains", float, "Share of organisms that are close relatives of another.")
@_setting("alleles", float, "Share of organisms whose gene copies differ.")
@_setting("turnover", float, "Share of organisms missing from any one of several samples.")
@_setting("ragged", float, "Share of raw reads that lose bases at their ends.")
@_setting("flanks", click.Choice(FLANKS), "What Nanopore reads keep at their ends.  [default: by the seed]")
@_setting("length", int, "Cut reads to this many bases.")
@_setting("min_size", int, "Drop sequences with fewer reads.")
@_setting("seed", int, "Decides the community, the protocol's traits and the reads.")
def simulate(output: Path, **settings: Any) -> None:
    """Make labelled reads from a simulated PCR.

    Writes uniques.fasta, its counts by sample in table.tsv, labels.tsv, and the community's true sequences
    in members.fasta.
    """
    from catch_ml.simulation.study import SIMULATION_FILES

    with working(output, SIMULATION_FILES) as progress:
        result = catch_ml.simulate(**settings, progress=progress)
        result.write(output)
    say(f"{result} Results are in {output}.")
