"""The verdicts, with the reason and the parents for each, in terms of the sequences that came in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.letters import reverse_complement
from catch_ml.detectors.engine.detector import Vote
from catch_ml.detectors.panel import detectors_for
from catch_ml.ensemble.features.fit import Fit
from catch_ml.ensemble.features.reference import PREFIX
from catch_ml.ensemble.findings import Findings
from catch_ml.ensemble.model import Model
from catch_ml.reference.database import Reference
from catch_ml.tidying.steps import Tidied


@dataclass(frozen=True)
class Judgement:
    """A model's verdicts on `findings`, which go by the tidy sequences. `tidy_rows` leads there.

    Tables have a row per sequence of `amplicons`. Other sequences are named by number: the rows of
    `amplicons`, then the entries of `reference_ids`, with -1 for none.
    """

    amplicons: Amplicons
    tidied: Tidied
    reference: Reference | None
    findings: Findings
    model: Model
    operating_point: dict[str, float]
    shipped: bool
    per_sample: bool
    notices: list[str]
    warnings: list[str]

    @property
    def mode(self) -> str:
        return self.findings.mode

    @property
    def tidy_rows(self) -> Longs:
        return self.tidied.amplicons.unique_of_record

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """By tidy sequence, as `Rules.decide` gives them."""
        return self.findings.verdicts(self.model, self.operating_point["cutoff"])

    @cached_property
    def features(self) -> pd.DataFrame:
        """The model's features, then the detectors' own columns."""
        findings = self.findings
        by_reference = None if findings.reference is None else findings.reference.add_prefix(PREFIX)
        table = pd.concat([findings.features, findings.denovo, by_reference], axis=1)
        table = table.loc[:, ~table.columns.duplicated(keep="last")]
        return table.take(self.tidy_rows).reset_index(drop=True)

    @cached_property
    def table(self) -> pd.DataFrame:
        """`reason` names the rule that decided, or the model. Where `probability` is NaN, `note` says why.

        From `breakpoint_min` to `breakpoint_max` bases of the read, as it was given, come from `parent_a`.
        `decided_by` is the more abundant sequence whose verdict this one shares, as its copy with errors.
        """
        rows, concatemer, lengths = self.tidy_rows, self.tidied.concatemer, self.amplicons.lengths
        verdicts, models = self.verdicts.take(rows).reset_index(drop=True), self._best_models
        deciding = verdicts.pop("deciding").to_numpy()
        a, b, first, last = (models[name].to_numpy()[deciding] for name in ("a", "b", "first", "last"))
        joined = (a >= 0) & verdicts["probability"].notna().to_numpy() & ~concatemer
        first, last = (np.clip(cut + self.tidied.offset, 0, lengths) for cut in (first, last))
        a, b, first, last = _seen_from_other_strand(self.tidied.reversed, a, b, first, last, lengths)
        return verdicts.assign(
            parent_a=np.where(joined, a, -1),
            parent_b=np.where(joined, b, -1),
            closest=models["closest"].to_numpy()[rows],
            decided_by=np.where(deciding != rows, self._input_rows[deciding], -1),
            breakpoint_min=pd.arrays.IntegerArray(first, ~joined),
            breakpoint_max=pd.arrays.IntegerArray(last, ~joined),
            note=pd.Series(self.findings.rules.notes[rows], dtype=object),
        )

    @cached_property
    def removed(self) -> csr_array:
        """The reads to remove, shaped like the counts."""
        removed = self.amplicons.counts.copy()
        rows = np.repeat(np.arange(len(self.amplicons)), np.diff(removed.indptr))
        goes = self.table["chimera"].to_numpy()[rows]
        # A reference's verdict is the same in every sample.
        if self.per_sample and self.mode != "reference" and removed.nnz:
            flagged, by_cell = (
                self.tidied.amplicons.counts.copy(),
                replace(self.findings, across_samples=False),
            )
            flagged.data = by_cell.verdicts(self.model, self.operating_point["cutoff"])["chimera"].to_numpy()
            goes = flagged[self.tidy_rows[rows], removed.indices]
        removed.data *= goes
        removed.eliminate_zeros()
        return removed

    @property
    def model_summary(self) -> dict[str, Any]:
        return {
            "shipped": self.shipped,
            "mode": self.mode,
            "denoised": self.model.denoised,
            "noisy": self.model.noisy,
            **self.operating_point,
            "training": self.model.training,
        }

    @property
    def reference_ids(self) -> list[str]:
        return self.reference.ids if self.reference else []

    @property
    def votes(self) -> list[Vote]:
        """Each detector's title, with the columns of `features` that hold its score and verdict."""
        panels = [] if self.mode == "reference" else [("", "", "denovo")]
        if self.reference:
            panels.append((" (reference)", PREFIX, "reference"))
        return [
            Vote(title + suffix, *(f"{prefix}{detector.name}_{field}" for field in fields))
            for suffix, prefix, parents in panels
            for detector in detectors_for(parents, self.model.noisy)
            for title, *fields in detector.votes
        ]

    def sequence(self, number: int, facing: int | None = None) -> str:
        """A numbered sequence as it was judged. A reference entry is turned to the strand of row `facing`."""
        if self.reference is None or number < len(self.amplicons):
            return self.tidied.amplicons.sequences[self.tidy_rows[number]]
        entry = self.reference.sequence(number - len(self.amplicons))
        fit = self.findings.reference_fit
        deciding = None if facing is None else self.verdicts["deciding"].iat[self.tidy_rows[facing]]
        turned = fit and deciding is not None and fit.score("reversed")[deciding]
        return reverse_complement(entry) if turned else entry

    def uchime_table(self) -> pd.DataFrame:
        """UCHIME's own parents, identities and votes: de novo, unless the mode is `reference`."""
        fit, numbers = self._fits[0]
        table = fit.scores.filter(regex="^uchime_").rename(columns=lambda name: name.removeprefix("uchime_"))
        for parent in ("parent_a", "parent_b"):
            table[parent] = np.where(table["score"] > 0, numbers[table[parent]], -1)
        table["closest"] = np.where(
            table["identity_a"] >= table["identity_b"], table["parent_a"], table["parent_b"]
        )
        table["identity_closest"] = np.maximum(table["identity_a"], table["identity_b"])
        return table.take(self.tidy_rows).reset_index(drop=True)

    @cached_property
    def _input_rows(self) -> Longs:
        """For each tidy sequence, the most abundant of the inputs that were merged into it."""
        return np.unique(self.tidy_rows, return_index=True)[1]

    @cached_property
    def _fits(self) -> list[tuple[Fit, Longs]]:
        """Each source of parents, de novo first, with the number of each of its sequences."""
        entries = len(self.amplicons) + np.arange(len(self.reference_ids))
        sources = (self.findings.denovo_fit, self._input_rows), (self.findings.reference_fit, entries)
        return [(fit, numbers) for fit, numbers in sources if fit]

    @cached_property
    def _best_models(self) -> pd.DataFrame:
        """By tidy sequence: the closest sequence, and the parents and cuts of the join that fits best."""
        models = []
        for fit, numbers in self._fits:
            a, b = (np.where(fit.joined, numbers[fit[parent]], -1) for parent in ("parent_a", "parent_b"))
            turned = fit.score("reversed") if "reversed" in fit.scores else np.zeros(len(a), bool)
            a, b, first, last = _seen_from_other_strand(
                turned, a, b, fit["first_cut"], fit["last_cut"], fit.lengths
            )
            closest = np.where(fit.found, numbers[fit["closest"]], -1)
            models.append(pd.DataFrame({"a": a, "b": b, "first": first, "last": last, "closest": closest}))
        denovo, by_reference = self._fits[0][0], self._fits[-1][0]
        better = by_reference.joined & ((by_reference.edits < denovo.edits) | ~denovo.joined)
        models[0].loc[better] = models[-1].loc[better]
        return models[0]


def _seen_from_other_strand(
    turned: Flags, a: Longs, b: Longs, first: Longs, last: Longs, lengths: Longs
) -> tuple[Longs, Longs, Longs, Longs]:
    return (
        np.where(turned, b, a),
        np.where(turned, a, b),
        np.where(turned, lengths - last, first),
        np.where(turned, lengths - first, last),
    )
