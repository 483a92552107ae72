"""`run`: from raw FASTQ files to a chimera-free feature table and a report."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import CatchError, brief, check_settings
from catch_ml.ensemble.judging import check_judging
from catch_ml.ensemble.model import Model, bundled
from catch_ml.evaluation.mock import MOCK_TABLES
from catch_ml.evaluation.strains import read_strains
from catch_ml.formats.claim import claim_folder
from catch_ml.formats.features import feature_files
from catch_ml.formats.folders import READS
from catch_ml.formats.labels import named_samples
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.tsv import check_exact
from catch_ml.inference.methods import METHODS, default_method, settings_of
from catch_ml.preparation.gathering import prepare_samples
from catch_ml.preparation.noisy_survey import has_noisy_reads
from catch_ml.preparation.samples import find_samples
from catch_ml.preparation.settings import READ_SETTINGS, ReadSettings
from catch_ml.report.files import MULTIQC, REPORT
from catch_ml.runtime.parallel import Progress, no_progress, on_scheduler
from catch_ml.workflows.checkpoints import Checkpoints
from catch_ml.workflows.run_controls import assess_controls
from catch_ml.workflows.run_result import AMPLICON_TABLE, MOCK_FOLDER, Run, in_one_table, sizes_by_amplicon
from catch_ml.workflows.run_steps import inference_stage, preparation_stage
from catch_ml.workflows.screening import CHIMERA_FILES, NEAR_JOIN_FILES, Screening
from catch_ml.workflows.stages import Notes, Part, Stage

ORDERS = ("before", "after")


def run(
    reads: Location | Iterable[Location],
    output: Location | None = None,
    *,
    method: str | None = None,
    chimeras: str = "before",
    mode: str = "auto",
    reference: Location | None = None,
    model: Location | Model | None = None,
    specificity: float | None = None,
    mock_reference: Location | None = None,
    mock_samples: str | Sequence[str] = (),
    biom: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Run:
    """Prepare raw reads, remove chimeras and infer ASVs or OTUs, for each amplicon apart.

    Parameters
    ----------
    reads
        A folder, FASTQ files or a sample sheet, as for `prepare`.
    output
        A folder for the results. Each finished step is saved there, and a later call takes it up as long as
        the files and settings that led to it are the same.
    method
        As for `infer`.
    chimeras
        Whether CATCh goes `before` or `after` inference. Either way, ASVs are searched for near joins,
        except in reference mode.
    mode, reference, model, specificity
        As for `predict`.
    mock_reference, mock_samples
        The members of a mock community, and its samples. Unless named, they are known by name or content.
    scheduler
        The address of a Dask scheduler. Its workers must see the FASTQ files under the same paths.
    **settings
        Those of `prepare` and those of the method.
    """
    layout = find_samples(reads)
    noisy = has_noisy_reads(layout)
    method = method.lower() if method else default_method(noisy)
    given = [name for name, value in settings.items() if value is not None]
    check_settings(f"run with {method}", given, [*READ_SETTINGS, *settings_of(method, {})])
    for_reads = {name: settings.pop(name) for name in READ_SETTINGS if name in settings}
    read_settings, method_settings = ReadSettings(**for_reads), settings_of(method, settings)
    if chimeras not in ORDERS:
        raise CatchError(f"chimeras must be {' or '.join(ORDERS)}, not {brief(chimeras)}")
    denoises = METHODS[method].unit == "ASV"
    # A pipe gives the reference only once, and two steps need it.
    piped = Source.at(reference) if reference and Path(reference).is_fifo() else None
    reference = piped.path if piped else reference
    judging: dict[str, Any] = {
        "mode": mode,
        "reference": None if reference is None else Path(reference),
        "model": Path(model) if isinstance(model, str | os.PathLike) else model,
    }
    _, given_model = check_judging(**judging, specificity=specificity, progress=progress)
    own_filter = "keep_chimeras" in method_settings and "keep_chimeras" not in given
    if chimeras == "after" and own_filter and (given_model.denoised if given_model else mode != "reference"):
        method_settings["keep_chimeras"] = True  # the plain chimeras are the evidence for the near joins
    references = [Path(reference).absolute()] if reference else []
    strains = read_strains(mock_reference) if mock_reference else None
    if mock_samples and not strains:
        raise CatchError("--mock-sample needs the mock's sequences; give them with --mock-reference")
    named_samples(mock_samples, layout.samples, "the input")  # fail early
    for lane in layout.lanes if output is not None else ():
        check_exact([lane.sample], "sample name", lane.files[0].name)

    sharing: dict[str, Any] = {"threads": threads, "progress": progress}
    screening = Screening(judging, {"specificity": specificity, **sharing})
    with_qualities = METHODS[method].qualities or not noisy  # those of noisy reads can take a gigabyte

    def prepared() -> Stage:
        return preparation_stage(prepare_samples(layout, read_settings, threads, progress), with_qualities)

    def screened() -> Stage:
        after = chimeras == "after"
        return screening.without_chimeras(
            stage, denoised=denoises and after, noisy=noisy and not (denoises and after)
        )

    def screened_again() -> Stage:
        return screening.without_near_joins(stage, notes["chimeras"], set_aside)

    def inferred() -> Stage:
        return inference_stage(stage, raw, method, notes["preparation"], **sharing, **method_settings)

    files = [[lane.sample, *lane.files] for lane in layout.lanes]
    steps: list[tuple[str, object, Callable[[], Stage]]] = [
        (
            "preparation",
            [files, layout.notices, layout.named_by_user, asdict(read_settings), with_qualities],
            prepared,
        ),
        ("inference", [method, method_settings], inferred),
    ]
    verdicts_from = [judging, specificity, bundled("models")]
    steps.insert(1 if chimeras == "before" else 2, ("chimeras", verdicts_from, screened))
    names = [*feature_files(biom), AMPLICON_TABLE, READS, SUMMARY, REPORT, MULTIQC, *CHIMERA_FILES]
    if chimeras == "before" and denoises:
        steps.append(("near joins", [], screened_again))
        names += NEAR_JOIN_FILES
    if strains:
        names += [f"{MOCK_FOLDER}/{name}" for name in MOCK_TABLES]
    notes: dict[str, Notes] = {}
    raw: dict[str, Part] = {}
    set_aside: dict[str, Amplicons] = {}
    with nullcontext() if output is None else claim_folder(output, "run") as claim:
        if claim:
            claim.expect(names, layout.paths, references)
        checkpoints = Checkpoints(claim.folder if claim else None)
        with on_scheduler(scheduler):
            for name, depends_on, work in steps:
                stage = checkpoints.step(name, depends_on, work)
                notes[name] = stage.notes
                if name == "preparation" and METHODS[method].qualities:
                    raw = stage.parts
                set_aside |= {key: it.chimeras for key, it in stage.parts.items() if it.chimeras is not None}
        features = {name: part.amplicons for name, part in stage.parts.items()}
        table = *in_one_table(features), sizes_by_amplicon(features)
        result = Run(*table, method, notes, layout.paths, references, checkpoints.reused)
        if strains:
            result = replace(result, mock=assess_controls(result, features, strains, mock_samples, **sharing))
        if claim:
            result.write(claim.folder, biom=biom)
    return result
