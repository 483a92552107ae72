"""The package as an editor or a notebook sees it."""

import inspect

import pytest

import catch_ml
from catch_ml.formats.study import Study
from catch_ml.report.chimeras import chimera_sections
from catch_ml.report.files import write_report
from catch_ml.tidying import tidy

EXPORTED = [getattr(catch_ml, name) for name in catch_ml.__all__ if name != "CatchError"]


@pytest.mark.parametrize("documented", [*EXPORTED, Study, chimera_sections, tidy, write_report])
def test_signatures_can_be_shown(documented):
    """Showing one evaluates its annotations, so a name imported for type checkers alone needs quotes."""
    assert inspect.signature(documented).parameters
