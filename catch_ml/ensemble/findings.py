"""Run the detectors of a mode, and turn what they find into a feature matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catch_ml.amplicons import Amplicons
from catch_ml.arrays import Flags, Floats, Longs
from catch_ml.detectors.by_reference import scan_reference
from catch_ml.detectors.denovo import MIN_LENGTH, home_samples, scan_denovo
from catch_ml.ensemble.denovo_features import Cases, denovo_features
from catch_ml.ensemble.fit_features import Columns, Fit
from catch_ml.ensemble.lineage import Lineage
from catch_ml.ensemble.model import Model
from catch_ml.ensemble.reference_features import reference_features, resembles_reference
from catch_ml.parallel import Progress, no_progress
from catch_ml.reference.database import Reference

TOO_SHORT = f"too short to judge (under {MIN_LENGTH} bases)"
UNLIKE_REFERENCE = "unlike anything in the reference"
MOSTLY_UNKNOWN = "too many unknown bases to judge (over a quarter are N)"
NO_READS = "no reads in any sample"
_THRIVING_READS, _THRIVING_SHARE = 10, 0.002
_SCARCE_FOLD, _PARENTAL_END_SHARE = 10, 0.3


@dataclass(frozen=True)
class Findings:
    """`denovo` and `reference` are the detectors' columns by sequence; a mode has one of them, or both.

    Everything else has a row per case: by default, each sequence in the sample where it has most reads.
    """

    amplicons: Amplicons
    denovo: pd.DataFrame | None
    reference: pd.DataFrame | None
    cases: Cases
    across_samples: bool = True

    @cached_property
    def lengths(self) -> Longs:
        return self.amplicons.lengths[self.cases.rows]

    @cached_property
    def denovo_fit(self) -> Fit | None:
        return self._fit(self.denovo)

    @cached_property
    def reference_fit(self) -> Fit | None:
        return self._fit(self.reference)

    @cached_property
    def features(self) -> pd.DataFrame:
        columns: Columns = {}
        if self.denovo_fit:
            columns |= denovo_features(self.denovo_fit, self.amplicons, self.cases, self.across_samples)
        if self.reference_fit:
            columns |= reference_features(self.reference_fit, self.cases.samples)
        return pd.DataFrame({name: values.astype(np.float32) for name, values in columns.items()}, copy=False)

    @cached_property
    def notes(self) -> NDArray[np.object_]:
        """Why a case cannot be judged, or an empty string."""
        notes = np.full(len(self.lengths), "", object)
        if self.denovo_fit:
            notes[self.cases.reads == 0] = NO_READS
        elif self.reference_fit:
            notes[~resembles_reference(self.reference_fit)] = UNLIKE_REFERENCE
        notes[self._mostly_unknown] = MOSTLY_UNKNOWN
        notes[self.lengths < MIN_LENGTH] = TOO_SHORT
        return notes

    @cached_property
    def lineage(self) -> Lineage:
        if not self.denovo_fit:
            return Lineage.unrelated(len(self.lengths))
        closest = self.denovo_fit["closest"].astype(np.int64)
        if self.across_samples:
            return Lineage.of(self.denovo_fit, closest)
        # Follow the source within the same sample, or else where it has most reads.
        case_of = self.amplicons.counts.copy()
        case_of.data = np.arange(case_of.nnz) + 1
        here, at_home = (
            case_of[closest, samples] - 1
            for samples in (self.cases.samples, home_samples(self.amplicons)[0][closest])
        )
        return Lineage.of(self.denovo_fit, np.where(here >= 0, here, at_home))

    @cached_property
    def searchable(self) -> Flags:
        """The cases to seek in a reference. Copies take their source's verdict, and need no search."""
        return self.to_classify if self.denovo_fit else (self.lengths >= MIN_LENGTH) & ~self._mostly_unknown

    @cached_property
    def to_classify(self) -> Flags:
        return (self.notes == "") & ~self.lineage.copy

    @cached_property
    def vouched_for(self) -> Flags:
        """Real whatever the model says: in the reference letter for letter, or thriving without parents."""
        vouched = np.zeros(len(self.lengths), bool)
        if self.reference_fit:
            vouched |= self.reference_fit.exact
        if self.denovo_fit:
            vouched |= self._thrives_without_parents(self.denovo_fit)
        return vouched

    def _thrives_without_parents(self, fit: Fit) -> Flags:
        """Abundant in a sample where neither of its supposed parents is. One missing parent may be chance."""
        amplicons, cases = self.amplicons, self.cases
        abundant = np.flatnonzero(cases.reads >= _THRIVING_READS)
        rows, samples, reads = abundant, cases.samples[abundant], cases.reads[abundant]
        if self.across_samples:
            cells = amplicons.counts[cases.rows[abundant]].tocoo()
            rows, samples, reads = abundant[cells.row], cells.col, cells.data
        parents = np.maximum(
            *(amplicons.reads_at(fit[parent][rows], samples) for parent in ("parent_a", "parent_b"))
        )
        unrelated = ~fit.found | (fit.novel & (fit["clean_end"] < _PARENTAL_END_SHARE * fit.lengths))
        orphan = unrelated[rows] | (fit.joined[rows] & (_SCARCE_FOLD * parents <= reads))
        thriving = reads >= np.maximum(_THRIVING_READS, _THRIVING_SHARE * amplicons.depths[samples])
        return np.bincount(rows[orphan & thriving], minlength=len(cases.rows)) > 0

    def probabilities(self, model: Model) -> tuple[Floats, Longs]:
        """Each case's probability, NaN if it cannot be judged, and the case whose evidence gave it."""
        own = np.zeros(len(self.lengths))
        in_doubt = self.to_classify & ~self.vouched_for
        if self.denovo_fit:
            in_doubt &= ~self.denovo_fit.small_patch
        own[in_doubt] = model.probability(self.features[in_doubt])
        deciding = self.lineage.without(self.vouched_for).deciding_rows(own)
        return np.where(self.notes == "", own[deciding], np.nan), deciding

    def by_sample(self) -> Findings:
        """The same alignments, with a case for each stored cell of the counts."""
        cells = self.amplicons.counts.tocoo()
        cases = Cases(cells.row.astype(np.int64), cells.col.astype(np.int64), cells.data)
        return Findings(self.amplicons, self.denovo, self.reference, cases, across_samples=False)

    @cached_property
    def _mostly_unknown(self) -> Flags:
        unknown = np.array(
            [each.count("N") if "N" in each else 0 for each in self.amplicons.sequences], np.int64
        )
        return 4 * unknown[self.cases.rows] > self.lengths

    def _fit(self, scores: pd.DataFrame | None) -> Fit | None:
        if scores is None:
            return None
        return Fit(scores if self.across_samples else scores.take(self.cases.rows), self.lengths)


def examine(
    amplicons: Amplicons,
    mode: str,
    reference: Reference | None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Findings:
    """`amplicons` must be tidy. Every mode but `denovo` needs a `reference`."""
    denovo = None if mode == "reference" else scan_denovo(amplicons, threads, progress)
    findings = Findings(amplicons, denovo, None, Cases(np.arange(len(amplicons)), *home_samples(amplicons)))
    if reference is None:
        return findings
    queries = np.flatnonzero(findings.searchable)
    return replace(
        findings, reference=scan_reference(amplicons.sequences, queries, reference, threads, progress)
    )
