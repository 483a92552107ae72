"""`catch-ml contaminants`."""

from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import conclude, tell, working

_COLUMNS = {
    "concentration": "The sheet's column of DNA concentrations.  [default: found by its name]",
    "dilution": "Its column of dilutions, such as 1:10, in place of concentrations.",
    "blank": "Its column that marks the blanks.  [default: found by its name]",
    "batch": "Its column of batches, which are then tested apart.",
}
_columns = options.together(
    *(click.option(f"--{role}-column", metavar="NAME", help=text) for role, text in _COLUMNS.items())
)


@click.command()
@options.inputs
@options.output()
@options.path(
    "--samples --metadata",
    "SHEET",
    "CSV or TSV with a row for each sample: its name, its DNA concentration or dilution, "
    "and whether it is a blank.",
)
@click.option(
    "--blank",
    "blanks",
    metavar="NAME",
    multiple=True,
    help="A negative control, or a pattern such as 'NTC*'. May be repeated.  [default: as in the sheet]",
)
@options.choice(
    "--test",
    ["auto", "frequency", "prevalence", "combined", "either", "both"],
    "frequency needs concentrations or dilutions, prevalence needs blanks, and the last three need "
    "both. auto goes by what is given.",
)
@click.option(
    "--threshold",
    metavar="P",
    default=0.1,
    show_default=True,
    help="Features that score lower are contaminants. 0.5 removes more.",
)
@_columns
@options.study
def contaminants(inputs: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Find contaminants by decontam's tests, and remove them.

    INPUT is a table of counts, the folder that infer or run wrote, or sequences with --table.

    \b
    catch-ml contaminants table.tsv --samples samples.csv -o clean
    catch-ml contaminants out/ --blank 'NTC*' -o clean
    """
    from catch_ml.workflows.contaminants import CONTAMINANT_FILES

    with working(output, CONTAMINANT_FILES, inputs) as progress:
        result = catch_ml.find_contaminants(inputs, **settings, progress=progress)
        result.write(output)
    conclude(result, output)
    if commands := result.qiime2_commands:
        tell(["For QIIME 2, run there:", *commands], [])
