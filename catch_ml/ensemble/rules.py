"""Every rule that stands beside the model, with its reason. `predict` and `train` both decide here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Floats, Longs
from catch_ml.core.letters import MIN_JUDGED
from catch_ml.detectors.engine.fitting import RAGGED_BASES
from catch_ml.detectors.scans.denovo import home_samples
from catch_ml.ensemble.features.denovo import Cases
from catch_ml.ensemble.features.fit import NEAR_EDITS, Fit
from catch_ml.ensemble.features.noisy import as_placed, leaves_only_errors
from catch_ml.ensemble.features.reference import resembles_reference
from catch_ml.templates.errors import Errors
from catch_ml.templates.variants import MIN_READS

REASONS = ("concatemer", "not judged", "vouched for", "copy", "model")

_CONCATEMER = "concatemer: amplicons joined end to end"
_TOO_SHORT = f"too short to judge (under {MIN_JUDGED} bases)"
_UNLIKE_REFERENCE = "unlike anything in the reference"
_MOSTLY_UNKNOWN = "too many unknown bases to judge (over a quarter are N)"
_NO_READS = "no reads in any sample"

_ERROR_SHARE = 0.016  # four errors in a V4 read: about the most that quality filters let through
_GENE_COPY_SHARE = 0.008  # of the length: most copies in a genome differ by less from the closest other
_THRIVING_READS, _THRIVING_SHARE = 10, 0.002  # more than index hopping carries into a sample
_SCARCE_FOLD = 10  # a chimera cannot outgrow both of its parents so far
_PARENTAL_END_SHARE = 0.3  # conserved stretches alone leave a shorter end unchanged


@dataclass(frozen=True)
class Rules:
    """The rules as they apply to the cases of some `Findings`, whose attributes these are."""

    amplicons: Amplicons
    cases: Cases
    concatemers: Flags
    denovo_fit: Fit | None
    reference_fit: Fit | None
    denoised: bool
    across_samples: bool
    errors: Errors | None = None

    def decide(self, probabilities: Floats, cutoff: float) -> pd.DataFrame:
        """The verdicts, given a model's probabilities for the cases that are `in_doubt`.

        `probability` is NaN if a case cannot be judged, and `deciding` is the case whose evidence counts.
        """
        own = self.concatemer.astype(float)
        own[self.in_doubt] = probabilities
        own[self.gene_copy] = 0
        vouched = self.vouched_for | self.gene_copy
        deciding = highest_in_line(self.sources, np.where(self.copy & ~self.vouched_for, -1, own))
        probability = np.where((self.notes == "") | self.concatemer, own[deciding], np.nan)
        settled = [self.concatemer, self.notes != "", vouched, deciding != np.arange(len(own))]
        reason = pd.Categorical.from_codes(np.select(settled, range(len(settled)), len(settled)), REASONS)
        chimera = (probability > cutoff) | self.concatemer
        return pd.DataFrame(
            {"probability": probability, "chimera": chimera, "deciding": deciding, "reason": reason}
        )

    @cached_property
    def lengths(self) -> Longs:
        return self.amplicons.lengths[self.cases.rows]

    @cached_property
    def in_doubt(self) -> Flags:
        """The cases that no rule settles."""
        return (self.notes == "") & ~self.copy & ~self.vouched_for

    @cached_property
    def searchable(self) -> Flags:
        """The cases to seek in a reference. A noisy read that is plainly a join of templates needs none."""
        open_cases = np.isin(self.notes, ["", _UNLIKE_REFERENCE]) & ~self.copy
        if self.errors and self.denovo_fit:
            open_cases &= ~leaves_only_errors(self.denovo_fit, self.errors) | (self.cases.reads > 1)
        return open_cases

    @cached_property
    def concatemer(self) -> Flags:
        """Two amplicons in one read are an artefact, whatever their parents."""
        return self.concatemers[self.cases.rows]

    @cached_property
    def notes(self) -> NDArray[np.object_]:
        """Why the model is not asked, or an empty string. What cannot be judged is kept."""
        unknown = np.array([each.count("N") for each in self.amplicons.sequences], np.int64)
        notes = np.full(len(self.lengths), "", object)
        if self.denovo_fit:
            notes[self.cases.reads == 0] = _NO_READS
        elif self.reference_fit:
            notes[~resembles_reference(self.reference_fit)] = _UNLIKE_REFERENCE
        notes[4 * unknown[self.cases.rows] > self.lengths] = _MOSTLY_UNKNOWN
        notes[self.lengths < MIN_JUDGED] = _TOO_SHORT
        notes[self.concatemer] = _CONCATEMER
        return notes

    @cached_property
    def copy(self) -> Flags:
        """A raw read so near a more abundant one is mostly that one with an error, and takes its verdict."""
        return self._within(NEAR_EDITS)

    @cached_property
    def sources(self) -> Longs:
        """The case that each may be a misreading of, or else itself. It is no less chimeric than that one."""
        own = np.arange(len(self.lengths))
        if not self.denovo_fit or self.denoised:
            return own
        closest = self.denovo_fit["closest"].astype(np.int64)
        if not self.across_samples:  # follow it within the same sample, or else where it has most reads
            case_of = self.amplicons.counts.copy()
            case_of.data = np.arange(case_of.nnz) + 1
            homes = home_samples(self.amplicons)[0][closest]
            here, at_home = (case_of[closest, samples] - 1 for samples in (self.cases.samples, homes))
            closest = np.where(here >= 0, here, at_home)
        near = self.copy | self._within(_ERROR_SHARE * self.lengths)
        if self.errors:
            alone = self.amplicons.sizes[self.cases.rows] == 1
            near = self.copy | (alone & self.errors.explain(as_placed(self.denovo_fit)))
        return np.where(near & ~self.vouched_for, closest, own)

    @cached_property
    def vouched_for(self) -> Flags:
        """Real: the reference holds it letter for letter, or it thrives where its parents do not."""
        vouched = np.zeros(len(self.lengths), bool)
        if self.reference_fit:
            vouched |= self.reference_fit.exact
        if self.denovo_fit:
            vouched |= self._thrives_without_parents(self.denovo_fit)
        return vouched

    @cached_property
    def gene_copy(self) -> Flags:
        """A consensus close to a commoner one, with a base of its own that no join of templates gives it.

        A genome's copies share their variants in patches, so they look like weak joins. Models still learn
        from these cases.
        """
        fit = self.denovo_fit
        if not fit or not self.errors:
            return np.zeros(len(self.lengths), bool)
        template = self.amplicons.sizes[self.cases.rows] >= MIN_READS
        close = fit.single_edits <= _GENE_COPY_SHARE * self.lengths
        return self.in_doubt & template & close & (fit.edits > fit["indels"])

    def _within(self, edits: ArrayLike) -> Flags:
        """Denoised sequences have no read errors left, so each stands for itself."""
        fit = self.denovo_fit
        if not fit or self.denoised:
            return np.zeros(len(self.lengths), bool)
        return (
            fit.found
            & (fit["unseen"] <= RAGGED_BASES)
            & np.less_equal(fit.single_edits, edits)
            & ~self.concatemer
            & ~self.concatemers[fit["closest"]]  # each of its halves is a perfect match
        )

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


def highest_in_line(sources: Longs, values: Floats) -> Longs:
    """For each row, the one with the highest value along its line of sources, itself included."""
    best, ancestor = np.arange(len(values)), sources
    while True:
        best = np.where(values[best[ancestor]] > values[best], best[ancestor], best)
        if (ancestor[ancestor] == ancestor).all():
            return np.where(values[ancestor] > values[best], ancestor, best)
        ancestor = ancestor[ancestor]
