"""The growing index, on sequences that hold one tile many times."""

import numpy as np
import pytest

from catch_ml.alignment.encoding import encode, pack
from catch_ml.alignment.tiles import build_tile_index, find_near, new_probe
from catch_ml.runtime.jit import kernel


@kernel
def near(index, query, first, stop, probe):
    return find_near(index, query, first, stop, probe)


@pytest.mark.parametrize("unit", ["A", "N", "ACGGTCA"])
def test_a_repeated_tile_is_visited_once_for_each_member(unit):
    index = build_tile_index(pack([(unit * 20_000)[: 20_000 - n] for n in range(3)]), np.arange(3), 0.03)
    assert 0 < index.filled.max() <= 2 * 3


def test_a_repeated_tile_still_counts_for_each_copy():
    # Each member has only this tile, and the query has it once.
    tile = "ACGGTCATTGACCAGT"
    index = build_tile_index(pack([tile * 10, tile[::-1] * 10, tile * 10, tile * 10]), np.arange(4), 0.03)
    query, probe = encode(tile + "N" + (tile[8:] + tile[:7] + "N") * 9), new_probe(index)
    assert sorted(probe.ranks[: near(index, query, 0, 3, probe)]) == [0, 2]
