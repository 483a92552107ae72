"""Default `run` gives each member of a library once, whatever its markers and however it was sequenced."""

import pytest
from libraries import Library

import catch_ml
from catch_ml import CatchError

LIBRARIES = 60


def test_simulated_libraries_give_their_members_and_nothing_else(tmp_path):
    faults, refusals = {}, {}
    for seed in range(LIBRARIES):
        library = Library.drawn(seed)
        try:
            result = catch_ml.run(library.save(tmp_path / str(seed)))
        except CatchError as error:
            refusals[str(library)] = str(error)
            continue
        found = library.faults(result)
        if library.primers and len(set(result.amplicon_of)) != len(library.members):
            found.append(f"amplicons: {set(result.amplicon_of)}")
        if found:
            faults[str(library)] = found
    assert faults == {}
    assert len(refusals) < LIBRARIES / 20, refusals


@pytest.mark.parametrize("method", ["dada2", "deblur", "uclust"])
def test_other_methods_keep_long_and_short_members_too(tmp_path, method):
    library = Library.of({"ITS2": 8, "trnL": 4}, lead="spacers", mixed=True, two_colour=True)
    result = catch_ml.run(library.save(tmp_path), method=method)
    assert any("N" in feature for feature in result.features.sequences)
    assert result.amplicon_table["amplicon"].value_counts().to_dict() == {"ITS3/ITS4": 8, "trnL-g/trnL-h": 4}
    if method != "deblur":  # which cuts reads to one length
        assert library.faults(result) == []
