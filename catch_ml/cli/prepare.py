"""`catch-ml prepare`."""

from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import conclude, working


class _ByMate(click.ParamType):  # type: ignore[type-arg]
    name = "N[,N]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[int]:
        try:
            return [int(part) for part in str(value).replace("/", ",").split(",")]
        except ValueError:
            self.fail("give a number of bases, or one for each mate as in 240,160.", param, ctx)


reads = click.argument("reads", metavar="READS...", nargs=-1, required=True, type=options.PATH)

# The fields of `ReadSettings`.
read_settings = options.together(
    click.option(
        "--forward-primer",
        metavar="PRIMER",
        multiple=True,
        help="IUPAC letters, 5' to 3', a name such as 515F, or none. May be repeated.  [default: detected]",
    ),
    click.option(
        "--reverse-primer",
        metavar="PRIMER",
        multiple=True,
        help="Likewise, as ordered: not its reverse complement.  [default: detected]",
    ),
    options.keep_primers,
    click.option(
        "--trim-left",
        type=_ByMate(),
        default=0,
        help="Bases to cut from the start of each raw read; two numbers are for the two mates.",
    ),
    click.option(
        "--truncate",
        type=_ByMate(),
        help="Cut raw reads after this position, as in 240,160, and drop shorter ones.  "
        "[default: pairs are merged whole; single reads are cut where their ends are poor or ragged]",
    ),
    click.option(
        "--forward-only/--merge",
        default=None,
        help="Ignore the reverse reads, or keep only the pairs that overlap.  "
        "[default: merge, and join the others by ten N]",
    ),
    click.option(
        "--min-overlap", metavar="N", default=12, show_default=True, help="Bases by which mates must overlap."
    ),
    click.option(
        "--max-differences",
        metavar="N",
        type=int,
        help="Mismatches allowed in the overlap.  [default: as many as the qualities explain]",
    ),
    click.option(
        "--min-length",
        metavar="N",
        type=int,
        help="Drop shorter finished reads.  [default: by the marker, 50 for most]",
    ),
    click.option("--max-length", metavar="N", type=int, help="Drop longer finished reads."),
    click.option(
        "--max-errors",
        metavar="E",
        type=float,
        help="Drop reads with more expected errors.  [default: 1, or 2 if that would drop many]",
    ),
)


@click.command()
@reads
@options.output()
@read_settings
@options.threads
def prepare(reads: tuple[Path, ...], output: Path, **keywords: Any) -> None:
    """Merge, trim, filter and dereplicate raw FASTQ reads.

    READS is a folder, FASTQ files, a demux.qza, or a sample sheet with the columns sample, forward and
    reverse. The output folder is an input of predict and infer.
    """
    from catch_ml.formats.claim import expect_results
    from catch_ml.preparation.prepared import prepared_files
    from catch_ml.preparation.samples import find_samples

    with working(output, inputs=reads) as progress:
        layout = find_samples(reads)
        expect_results(output, "prepare", prepared_files(layout.samples, output), layout.paths)
        prepared = catch_ml.prepare(layout, progress=progress, **keywords)
        prepared.write(output)
    conclude(prepared, output)
