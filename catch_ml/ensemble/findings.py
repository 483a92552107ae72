"""The evidence: what the detectors found, and the feature matrix that follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Floats, Longs
from catch_ml.detectors.scans.by_reference import scan_reference
from catch_ml.detectors.scans.denovo import home_samples, scan_denovo
from catch_ml.ensemble.features.denovo import Cases, denovo_features
from catch_ml.ensemble.features.fit import Features, Fit
from catch_ml.ensemble.features.noisy import noisy_features
from catch_ml.ensemble.features.reference import reference_features, witness_features
from catch_ml.ensemble.features.yields import expected_yields, yield_features
from catch_ml.ensemble.mate_gaps import fill_gaps
from catch_ml.ensemble.model import Model
from catch_ml.ensemble.read_errors import looks_denoised
from catch_ml.ensemble.rules import Rules
from catch_ml.reference.database import Reference
from catch_ml.runtime.parallel import Progress, no_progress
from catch_ml.templates.errors import Errors


@dataclass(frozen=True)
class Findings:
    """`denovo` and `reference` are the detectors' columns by sequence; a mode has one of them, or both.

    Everything else has a row per case: each sequence in the sample where it has most reads or, unless
    `across_samples`, each stored cell of the counts. `denoised` sequences are free of read errors.
    Noisy reads and their templates come with the run's `errors`.
    """

    amplicons: Amplicons
    concatemers: Flags
    denovo: pd.DataFrame | None = None
    reference: pd.DataFrame | None = None
    denoised: bool = False
    across_samples: bool = True
    errors: Errors | None = None

    @property
    def mode(self) -> str:
        return "reference" if self.denovo is None else "denovo" if self.reference is None else "combined"

    @cached_property
    def cases(self) -> Cases:
        if self.across_samples:
            return Cases(np.arange(len(self.amplicons)), *home_samples(self.amplicons))
        cells = self.amplicons.counts.tocoo()
        return Cases(cells.row.astype(np.int64), cells.col.astype(np.int64), cells.data)

    @cached_property
    def denovo_fit(self) -> Fit | None:
        return self._fit(self.denovo)

    @cached_property
    def reference_fit(self) -> Fit | None:
        return self._fit(self.reference)

    @cached_property
    def features(self) -> pd.DataFrame:
        fits = self.denovo_fit, self.reference_fit
        columns = (
            noisy_features(*fits, self.errors, self.amplicons, self.cases)
            if self.errors
            else self._of_accurate_reads()
        )
        return pd.DataFrame({name: values.astype(np.float32) for name, values in columns.items()}, copy=False)

    def _of_accurate_reads(self) -> Features:
        columns: Features = {}
        amplicons, cases, across = self.amplicons, self.cases, self.across_samples
        if self.denovo_fit:
            columns |= denovo_features(self.denovo_fit, amplicons, cases, across)
            if self.denoised:
                yields = expected_yields(Fit(self.denovo, amplicons.lengths), amplicons)
                columns |= yield_features(self.denovo_fit, amplicons, cases, yields, across)
        if self.reference_fit:
            columns |= reference_features(self.reference_fit, cases.samples)
            if not self.denovo_fit:
                columns |= witness_features(self.reference_fit, amplicons.sequences)
        return columns

    @cached_property
    def rules(self) -> Rules:
        fits = self.denovo_fit, self.reference_fit
        return Rules(
            self.amplicons,
            self.cases,
            self.concatemers,
            *fits,
            self.denoised,
            self.across_samples,
            self.errors,
        )

    def verdicts(self, model: Model, cutoff: float) -> pd.DataFrame:
        """As `Rules.decide` gives them, after asking the model about the cases that are in doubt."""
        seen = replace(self, denoised=True) if model.denoised and not self.denoised else self
        return self.rules.decide(model.probability(seen.features[self.rules.in_doubt]), cutoff)

    def probabilities(self, model: Model) -> tuple[Floats, Longs]:
        """Each case's probability, NaN if it cannot be judged, and the case whose evidence gave it."""
        verdicts = self.verdicts(model, 1)
        return verdicts["probability"].to_numpy(), verdicts["deciding"].to_numpy()

    def _fit(self, scores: pd.DataFrame | None) -> Fit | None:
        if scores is None:
            return None
        rows = self.cases.rows
        return Fit(scores if self.across_samples else scores.take(rows), self.amplicons.lengths[rows])


def examine(
    amplicons: Amplicons,
    mode: str,
    reference: Reference | None,
    threads: int | None = None,
    progress: Progress = no_progress,
    denoised: bool | None = False,
    concatemers: Flags | None = None,
    errors: Errors | None = None,
) -> Findings:
    """Run the detectors on tidy `amplicons`. Every mode but `denovo` needs a `reference`.

    If `denoised` is None, the data tell.
    """
    findings = Findings(
        amplicons, np.zeros(len(amplicons), bool) if concatemers is None else concatemers, errors=errors
    )
    if mode != "reference":
        findings = replace(findings, denovo=scan_denovo(amplicons, threads, progress, bool(errors)))
        findings = replace(
            findings, denoised=looks_denoised(findings.rules) if denoised is None else denoised
        )
    return findings if reference is None else with_reference(findings, reference, threads, progress)


def with_reference(
    findings: Findings, reference: Reference, threads: int | None, progress: Progress
) -> Findings:
    queries = np.flatnonzero(findings.rules.searchable)
    filled = fill_gaps(findings.amplicons.sequences, queries, reference, threads)
    scores = scan_reference(filled.sequences, queries, reference, threads, progress, bool(findings.errors))
    return replace(findings, reference=filled.as_given(scores))
