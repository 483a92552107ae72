"""Homopolymers and tandem repeats match themselves at every shift, which must not all be tried."""

import numpy as np
import pytest

from catch_ml import Amplicons
from catch_ml.alignment.encoding import pack
from catch_ml.tidying import copies, tidy


@pytest.mark.parametrize("unit", ["A", "ACGGTCA", "ACGGTCATTGACCAGTAGGCTTACGATCCA"])
def test_few_shifts_are_tried_between_two_repeats(unit):
    repeat, rows = (unit * 20_000)[:20_000], np.arange(2)
    # Each shift that is tried fits, and adds the read to the other's support.
    fits = copies._fit(pack([repeat, repeat[:15_000]]), rows, np.ones(2, np.int64), rows, 0)
    assert fits.best[1] == 0 and 0 < fits.support[0] <= 64


def test_a_ragged_copy_of_a_read_with_a_long_homopolymer_is_pooled(community):
    read = community.sequences["real1"] + "A" * 3000 + community.sequences["real2"][60:190]
    assert tidy(Amplicons.from_records([read, read[5:]], [20, 3])).amplicons.sequences == [read]
