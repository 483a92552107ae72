"""The positive controls of a run, assessed on each amplicon that the mock's sequences cover."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from catch_ml.core.amplicons import Amplicons
from catch_ml.evaluation.mock import MockAssessment
from catch_ml.evaluation.strains import Strains
from catch_ml.formats.study import Study, study_of
from catch_ml.workflows.evaluate_mock import evaluate_mock
from catch_ml.workflows.run_result import Run


def assess_controls(
    result: Run, features: Mapping[str, Amplicons], strains: Strains, samples: Sequence[str], **options: Any
) -> MockAssessment:
    """`features` go by amplicon. Taken together, one marker's would count as the mistakes of another."""

    def assessed(table: Run | Study) -> MockAssessment:
        mock = evaluate_mock(table, strains, samples=samples, **options)
        return mock if samples else mock.positive_controls()

    if len(features) == 1:
        return assessed(result)
    id_of = dict(zip(result.features.sequences, result.ids, strict=True))
    mocks = {
        name: assessed(study_of(own, [id_of[sequence] for sequence in own.sequences]))
        for name, own in features.items()
        if len(own) and own.has_abundances
    }
    covered = {name: mock for name, mock in mocks.items() if mock.samples["reference"].any()}
    if not covered:
        return assessed(result)
    notices = [f"The positive controls were assessed on {', and apart on '.join(covered)}."]
    notices += (f"{name}: {notice}" for name, mock in covered.items() for notice in mock.notices)
    first, *others = covered.values()
    return replace(_side_by_side(covered) if others else first, notices=notices)


def _side_by_side(mocks: Mapping[str, MockAssessment]) -> MockAssessment:
    """A sample has a row for each amplicon."""
    named = [_renamed(mock, f" ({name})") for name, mock in mocks.items()]
    return replace(
        named[0],
        samples=pd.concat([mock.samples for mock in named]),
        features=pd.concat([mock.features for mock in named], ignore_index=True),
        strains=pd.concat([mock.strains for mock in named], axis=1),
        rarefaction=pd.concat([mock.rarefaction for mock in named], ignore_index=True),
    )


def _renamed(mock: MockAssessment, suffix: str) -> MockAssessment:
    return replace(
        mock,
        samples=mock.samples.add_suffix(suffix, axis=0),
        features=mock.features.assign(sample=mock.features["sample"] + suffix),
        strains=mock.strains.add_suffix(suffix),
        rarefaction=mock.rarefaction.assign(sample=mock.rarefaction["sample"] + suffix),
    )
