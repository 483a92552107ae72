"""The package as an editor or a notebook sees it."""

import inspect

import pytest

import catch_ml


@pytest.mark.parametrize("name", sorted(set(catch_ml.__all__) - {"CatchError"}))
def test_signatures_can_be_shown(name):
    """Showing one evaluates its annotations, so they cannot name what is imported for type checkers alone."""
    assert inspect.signature(getattr(catch_ml, name)).parameters
