"""`catch-ml run`."""

from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import say, tell, working
from catch_ml.cli.infer import METHOD_LISTING, biom, method, method_options, method_settings
from catch_ml.cli.prepare import read_settings, reads


@click.command(epilog=METHOD_LISTING)
@reads
@options.output()
@method
@read_settings
@options.choice(
    "--chimeras", ["before", "after"], "Judge the unique reads before inference, or the features after it."
)
@options.judging
@method_options
@options.path(
    "--mock-reference",
    "FASTA",
    "The members of a mock community; the report then assesses the positive controls.",
)
@click.option(
    "--mock-sample",
    "mock_samples",
    metavar="NAME",
    multiple=True,
    help="A positive control, or a pattern such as 'Mock*'. May be repeated.  "
    "[default: known by name or content]",
)
@biom
@options.threads
@options.scheduler
def run(reads: tuple[Path, ...], output: Path, method: str | None, **given: Any) -> None:
    """From raw FASTQ files to a chimera-free table and a report.

    Does the work of prepare, predict and infer. READS is a folder, FASTQ files, or a sample sheet with the
    columns sample, forward and reverse. If a run is interrupted, give the same command again: finished steps
    are not redone. Several amplicons in one library are each judged on their own, except in Nanopore reads.

    \b
    catch-ml run reads/ -o out
    catch-ml run reads/ -o out --method dada2 --forward-primer 341F --reverse-primer 805R
    """

    settings = method_settings(method, given)
    with working() as progress:
        result = catch_ml.run(reads, output, method=method, **given, **settings, progress=progress)
    if result.reused:
        say(f"Resumed; already done: {', '.join(result.reused)}.")
    tell(result.notices, result.warnings)
    say(f"{result} Results are in {output}; see report.html.")
