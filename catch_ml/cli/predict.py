"""`catch-ml predict`."""

import sys
from pathlib import Path
from typing import Any

import click

import catch_ml
from catch_ml.cli import options
from catch_ml.cli.console import conclude, tell, working


@click.command()
@options.inputs
@options.output("Folder for the results, or - to print only what is kept.")
@options.study
@options.judging
@options.per_sample
@options.denoised
@options.report
@click.option("--uchimeout", is_flag=True, help="Also write uchimeout.tsv, vsearch's 18-column table.")
@click.option("--accnos", is_flag=True, help="Also write chimeras.accnos, mothur's list of removed ids.")
@options.threads
@options.scheduler
def predict(
    inputs: tuple[Path, ...], output: Path, report: bool, uchimeout: bool, accnos: bool, **settings: Any
) -> None:
    """Find chimeras, and write the input back without them.

    INPUT is FASTA or merged FASTQ (one file, or one for each sample), a QIIME 2 archive, a table that holds
    its sequences, as DADA2's does, or the folder that prepare or infer wrote. Files may be compressed; - is
    standard input.

    A classifier weighs approximations of UCHIME, ChimeraSlayer, Perseus, DADA2's bimera test, Pintail and
    DECIPHER, with evidence of its own.

    \b
    catch-ml predict uniques.fasta -o out
    catch-ml predict asvs.fasta --table counts.tsv -o out
    catch-ml predict merged/*.fastq.gz -o out
    """
    from catch_ml.formats.filtered import QIIME2_SCRIPT, qiime2_commands
    from catch_ml.workflows.inputs import read_unscreened
    from catch_ml.workflows.predict import check_printable, expect_prediction

    piped = str(output) == "-"
    beside = [settings[name] for name in ("table", "names", "groups") if settings[name]]
    if piped and (report or uchimeout or accnos or beside or len(inputs) > 1):
        raise click.UsageError("These inputs and options give several files, so -o must name a folder.")
    counts = {name: settings.pop(name) for name in ("table", "names", "groups")}
    with working(None if piped else output, inputs=[*inputs, *beside]) as progress:
        study = read_unscreened(
            inputs, **counts, underscore_sizes=settings["underscore_sizes"], progress=progress
        )
        if piped:
            check_printable(study)
        else:
            expect_prediction(output, study, settings["reference"], report, uchimeout, accnos)
        result = catch_ml.predict(study, **settings, progress=progress)
        if not piped:
            result.write(output, report=report, uchimeout=uchimeout, accnos=accnos, progress=progress)
    if piped:
        result.write_clean(sys.stdout.buffer)
    conclude(result, None if piped else output)
    if not piped and (commands := qiime2_commands(result.study)):
        tell([f"For QIIME 2, run {QIIME2_SCRIPT} there with sh. It holds:", *commands], [])
