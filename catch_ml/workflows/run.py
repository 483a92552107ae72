"""`run`: from raw FASTQ files to a chimera-free feature table and a report."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from catch_ml import __version__
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import CatchError, UnlikeReference, brief, check_settings
from catch_ml.ensemble.judging import check_judging
from catch_ml.ensemble.model import Model, bundled
from catch_ml.evaluation.mock import MOCK_TABLES, MockAssessment
from catch_ml.evaluation.strains import read_strains
from catch_ml.formats.claim import claim_folder
from catch_ml.formats.features import feature_files, write_features
from catch_ml.formats.folders import READS
from catch_ml.formats.labels import named_samples
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.study import study_of
from catch_ml.formats.tsv import as_tsv, check_exact
from catch_ml.inference.methods import METHODS, settings_of
from catch_ml.inference.result import NamedFeatures
from catch_ml.preparation.samples import find_samples
from catch_ml.preparation.settings import READ_SETTINGS, ReadSettings
from catch_ml.preparation.gathering import prepare_samples
from catch_ml.report.files import MULTIQC, REPORT, write_page
from catch_ml.report.page import Html, Section
from catch_ml.report.run import run_sections
from catch_ml.runtime.parallel import Progress, no_progress, on_scheduler
from catch_ml.tidying.dereplication import of_part
from catch_ml.workflows.checkpoints import Checkpoints, Notes, Stage
from catch_ml.workflows.evaluate_mock import evaluate_mock
from catch_ml.workflows.infer import infer
from catch_ml.workflows.predict import predict
from catch_ml.workflows.screening import (
    CHIMERA_FILES,
    NEAR_JOIN_FILES,
    beside_chimeras,
    without_chimeras,
    without_near_joins,
)

ORDERS = ("before", "after")
_MOCK = "mock"


def run(
    reads: Location | Iterable[Location],
    output: Location | None = None,
    *,
    method: str = "unoise3",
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
    """Prepare raw reads, remove chimeras and infer ASVs or OTUs.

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
    method = method.lower()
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
        "specificity": specificity,
    }
    layout = find_samples(reads)
    _, given_model = check_judging(**judging, progress=progress)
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

    def prepared() -> Stage:
        result = prepare_samples(layout, read_settings, threads, progress)
        summary = {name: result.summary[name] for name in ("sequences", "dropped", "parameters")}
        notes = Notes(result.kept.to_dict("list"), summary, result.notices, result.warnings)
        return Stage(result.amplicons, notes, result.qualities)

    def screened() -> Stage:
        denoised = denoises and chimeras == "after"
        return without_chimeras(predict(study_of(stage.amplicons), **judging, denoised=denoised, **sharing))

    def screened_again() -> Stage:
        first = notes["chimeras"].summary["model"]
        if first["mode"] == "reference" or not len(stage.amplicons):
            return Stage(stage.amplicons, Notes({}, {}, [], []))
        # A model of raw reads knows no near joins, so the shipped one stands in.
        own_model = model if first["denoised"] else None
        again: dict[str, Any] = {**judging, "mode": first["mode"], "model": own_model}
        table = study_of(beside_chimeras(stage.amplicons, set_aside) if set_aside else stage.amplicons)
        try:
            prediction = predict(table, **again, denoised=True, **sharing)
        except UnlikeReference:  # most reads were like it, but most ASVs are not
            prediction = predict(table, mode="denovo", specificity=specificity, denoised=True, **sharing)
        return without_near_joins(stage.amplicons, prediction)

    def inferred() -> Stage:
        reads = stage.amplicons
        qualities = of_part(raw.amplicons, raw.qualities, reads) if raw and raw.qualities else None
        study = study_of(reads, qualities=qualities)  # the preparation has settled the primers
        result = infer(study, method, keep_primers=True, **sharing, **method_settings)
        kept = {step: reads.tolist() for step, reads in result.steps.items() if step != "input"}
        summary = {name: result.summary[name] for name in ("features", "parameters", "details")}
        return Stage(result.features, Notes(kept, summary, result.notices, result.warnings))

    files = [[lane.sample, *lane.files] for lane in layout.lanes]
    steps: list[tuple[str, object, Callable[[], Stage]]] = [
        ("preparation", [files, layout.notices, layout.named_by_user, asdict(read_settings)], prepared),
        ("inference", [method, method_settings], inferred),
    ]
    steps.insert(1 if chimeras == "before" else 2, ("chimeras", [judging, bundled("models")], screened))
    names = [*feature_files(biom), READS, SUMMARY, REPORT, MULTIQC, *CHIMERA_FILES]
    if chimeras == "before" and denoises:
        steps.append(("near joins", [], screened_again))
        names += NEAR_JOIN_FILES
    if strains:
        names += [f"{_MOCK}/{name}" for name in MOCK_TABLES]
    notes: dict[str, Notes] = {}
    raw = set_aside = None
    with nullcontext() if output is None else claim_folder(output, "run") as claim:
        if claim:
            claim.expect(names, layout.paths, references)
        checkpoints = Checkpoints(claim.folder if claim else None)
        with on_scheduler(scheduler):
            for name, depends_on, work in steps:
                stage = checkpoints.step(name, depends_on, work)
                notes[name], set_aside = stage.notes, stage.chimeras or set_aside
                raw = stage if stage.qualities and METHODS[method].qualities else raw
        result = Run(stage.amplicons, method, notes, layout.paths, references, checkpoints.reused)
        if strains:
            mock = evaluate_mock(result, strains, samples=mock_samples, **sharing)
            result = replace(result, mock=mock if mock_samples else mock.positive_controls())
        if claim:
            result.write(claim.folder, biom=biom)
    return result


@dataclass(frozen=True, repr=False)
class Run(NamedFeatures):
    """`features` are the ASVs or OTUs. `notes` go by step, in order; those in `reused` were not redone."""

    features: Amplicons
    method: str
    notes: Mapping[str, Notes]
    inputs: list[Path]
    references: list[Path]
    reused: list[str]
    mock: MockAssessment | None = None

    @cached_property
    def kept(self) -> pd.DataFrame:
        """Each sample's reads after each step, as in reads.tsv."""
        columns = {step: reads for notes in self.notes.values() for step, reads in notes.kept.items()}
        return pd.DataFrame(columns, pd.Index(self.features.samples, object, name="sample"))

    @property
    def chimeric_reads(self) -> int:
        """Those that CATCh removed in either step, and those of what the method's own filter dropped."""
        summaries = (notes.summary.get("details", notes.summary) for notes in self.notes.values())
        return sum(summary.get("chimeric_reads", 0) for summary in summaries)

    @property
    def notices(self) -> list[str]:
        mock = [*self.mock.notices, str(self.mock)] if self.mock else []
        return [notice for notes in self.notes.values() for notice in notes.notices] + mock

    @property
    def warnings(self) -> list[str]:
        mock = self.mock.warnings if self.mock else []
        return [warning for notes in self.notes.values() for warning in notes.warnings] + mock

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "method": self.method,
            "order": list(self.notes),
            "features": len(self.features),
            "reads": int(self.features.sizes.sum()),
            "chimeric_reads": self.chimeric_reads,
            "steps": self.kept.sum().to_dict(),
            "samples": self.kept.to_dict("index"),
            **{name: notes.summary for name, notes in self.notes.items()},
            **({"mock": self.mock.summary} if self.mock else {}),
            "notices": self.notices,
            "warnings": self.warnings,
            "inputs": list(map(str, self.inputs + self.references)),
            "versions": {"catch-ml": __version__},
        }

    def write(self, folder: Location, *, biom: bool = False) -> None:
        """Write all results, or none, to `folder`; those of an earlier run are replaced."""
        references = self.references + (self.mock.inputs if self.mock else [])
        with output_folder(folder, "run", self.inputs, references) as staging:
            if self.mock:
                self.mock.write_tables(staging / _MOCK)
            write_features(staging, self.ids, self.features, biom)
            texts = {name: text for notes in self.notes.values() for name, text in notes.files.items()}
            texts[READS] = as_tsv(self.kept.reset_index())
            for name, text in texts.items():
                write_text(staging / name, text)
            source = Path(os.path.commonpath(self.inputs)).name
            sections = run_sections(self.summary, self.kept, self.features, self.mock)
            sections += [
                Section(title, [Html(html)]) for title, html in self.notes["chimeras"].sections.items()
            ]
            write_page(staging, "Amplicon report", source, sections)
            write_json(staging / SUMMARY, self.summary)

    def __str__(self) -> str:
        kept, given = self.summary["reads"], self.summary["steps"]["input"]
        return (
            f"{self.method}: {len(self.features):,} {METHODS[self.method].unit}s hold {kept:,} of {given:,} "
            f"reads ({kept / given:.1%}); {self.chimeric_reads:,} reads were chimeric."
        )
