"""`catch-ml infer`."""

from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import conclude, working
from catch_ml.inference.methods import METHODS

# Read them with `method_settings`.
method_options = options.together(
    click.option(
        "--threshold",
        metavar="T",
        type=float,
        help="The distance that defines an OTU: 0.03 means 97% identity.  [default: the method's]",
    ),
    options.count(
        "--min-size", 1, "Fewest reads that a sequence needs to found a feature.  [default: the method's]"
    ),
    click.option(
        "--no-method-filter/--method-filter",
        "keep_chimeras",
        default=None,
        help="Skip, or insist on, the own chimera filter of unoise3, dada2, deblur and consensus.",
    ),
    click.option(
        "--set",
        "assignments",
        metavar="NAME=VALUE",
        multiple=True,
        help="Any other setting of the method, such as alpha=4. May be repeated.",
    ),
)
method = click.option(
    "--method",
    metavar="NAME",
    type=click.Choice(list(METHODS), case_sensitive=False),
    help="One of the methods below.  [default: unoise3, or consensus for noisy long reads]",
)
biom = click.option("--biom", is_flag=True, help="Also write the table as table.biom.")

_LISTING = "\n".join(f"{name:<14} {method.unit}s: {method.summary}" for name, method in METHODS.items())
METHOD_LISTING = f"\b\nMethods, all reimplemented here; no other program is run:\n{_LISTING}"


def method_settings(method: str | None, given: dict[str, Any]) -> dict[str, Any]:
    """Take the values of `method_options` out of a command's arguments; return those that were typed."""
    from catch_ml.inference.methods import settings_of

    settings = {name: given.pop(name) for name in ("threshold", "min_size", "keep_chimeras")}
    for assignment in given.pop("assignments"):
        name, equals, value = assignment.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes NAME=VALUE, not {assignment}.")
        settings[name.strip().lower().replace("-", "_")] = value
    checked = settings_of(method, settings) if method else settings  # or else the reads will tell it
    return {name: checked[name] for name, value in settings.items() if value is not None}


@click.command(epilog=METHOD_LISTING)
@options.inputs
@options.output()
@method
@method_options
@click.option(
    "--sweep",
    metavar="LIST",
    help="Several thresholds, such as 0.01,0.03 or 0.01:0.10, each with a folder of its own.",
)
@options.keep_primers
@options.study
@biom
@options.threads
def infer(
    inputs: tuple[Path, ...], output: Path, method: str | None, sweep: str | None, biom: bool, **given: Any
) -> None:
    """Infer ASVs or OTUs, and count their reads in each sample.

    INPUT is the folder that predict wrote, or anything that predict takes. Reads are put on one strand, and
    primers are cut off. dada2 needs FASTQ. Of the OTU methods only uparse removes chimeras, so run predict
    first.

    \b
    catch-ml infer uniques.fasta -o out --method unoise3
    catch-ml infer merged/*.fastq.gz -o out --method dada2
    catch-ml infer predicted/ -o out --method uclust --threshold 0.03
    """
    from catch_ml.inference.methods import thresholds_of
    from catch_ml.inference.result import Inference, Sweep, expect_inference
    from catch_ml.workflows.infer import method_for
    from catch_ml.workflows.inputs import Counts

    if sweep is not None and given["threshold"] is not None:
        raise click.UsageError("Give --threshold or --sweep, not both.")
    settings = method_settings(method, given)
    counts = {name: given.pop(name) for name in Counts.__annotations__}
    with working(output, inputs=inputs) as progress:
        study = catch_ml.read_study(inputs, **counts, progress=progress)
        method = method_for(study, method)
        expect_inference(output, study, method, biom, None if sweep is None else thresholds_of(method, sweep))
        result: Inference | Sweep
        if sweep is None:
            result = catch_ml.infer(study, method, **given, **settings, progress=progress)
        else:
            settings.pop("threshold", None)
            result = catch_ml.sweep(study, method, sweep, **given, **settings, progress=progress)
        result.write(output, biom=biom)
    conclude(result, output)
