"""Joined mates and short sequences, under every method."""

from importlib.util import find_spec

import numpy as np
import pytest
from inferred import amplicons, dna, sizes_of, substituted, write_fastq

from catch_ml import infer, sweep
from catch_ml.core.letters import MATE_GAP
from catch_ml.inference.methods import METHODS

RNG = np.random.default_rng(0)
EVERY = [
    name
    for name, method in METHODS.items()
    if not method.noisy and (find_spec("kalign") or not method.needs_kalign)
]
FIRST, SECOND, THIRD, WHOLE = (dna(RNG, 200) for _ in range(4))


def joined(halves):
    return halves[:110] + MATE_GAP + halves[110:]


def with_misreadings(truth):
    """Each taxon also has five single reads with one wrong base."""
    places = {taxon: [0, 3, len(taxon) // 3, -4, -1] for taxon in truth}
    misread = {substituted(taxon, place): 1 for taxon in truth for place in places[taxon]}
    return misread | truth


def inferred(tmp_path, reads, method, **settings):
    given = amplicons(reads)
    if METHODS[method].qualities:
        records = (
            f"@{read};size={size}\n{read}\n+\n{''.join('!' if base == 'N' else '?' for base in read)}\n"
            for read, size in reads.items()
        )
        (given := tmp_path / "reads.fastq").write_text("".join(records))
    return infer(given, method, keep_primers=True, **settings)


def counted(truth, method):
    """Deblur subtracts misreadings, where the others count them."""
    return {taxon: size + 5 * (method != "deblur") for taxon, size in truth.items()}


@pytest.mark.parametrize("method", EVERY)
def test_joined_taxa_stand_beside_whole_ones_with_the_same_ends(tmp_path, method):
    filled = FIRST[:110] + "ACGTTGCAAC" + FIRST[110:]
    truth = {joined(FIRST): 900, joined(SECOND): 600, filled: 400, SECOND + "GATTACAGAT": 700}
    result = inferred(tmp_path, with_misreadings(truth), method)
    assert sizes_of(result).keys() == truth.keys()
    if method == "med":  # it loses the reads that are wrong in a column by which it splits
        assert all(truth[taxon] < size <= truth[taxon] + 5 for taxon, size in sizes_of(result).items())
    else:
        assert sizes_of(result) == counted(truth, method)
    assert not result.warnings
    if METHODS[method].members:
        sizes = np.bincount(result.feature_of_unique + 1, amplicons(with_misreadings(truth)).sizes)
        assert sizes[1:].tolist() == result.features.sizes.tolist()


@pytest.mark.parametrize("method", ["unoise3", "dada2", "deblur", "uparse"])
def test_own_filters_drop_joins_of_joined_mates_and_of_both_kinds(tmp_path, method):
    truth = {joined(FIRST): 900, joined(SECOND): 800, WHOLE: 700, joined(THIRD): 20}
    chimeras = [joined(FIRST[:cut] + SECOND[cut:]) for cut in (50, 110, 160)]
    chimeras += [joined(WHOLE[:60] + FIRST[60:]), SECOND[:70] + WHOLE[70:]]
    reads = truth | dict.fromkeys(chimeras, 30)
    result = inferred(tmp_path, reads, method)
    assert set(result.features.sequences) == set(truth)
    assert result.details["chimeric_features"] == 5
    if method != "uparse":
        assert set(inferred(tmp_path, reads, method, keep_chimeras=True).features.sequences) == set(reads)


def test_dada2_resolves_one_base_in_joined_mates(tmp_path):
    truth = {FIRST: 2000, substituted(FIRST, 110): 150, SECOND: 300}
    lines = write_fastq(tmp_path / "reads.fastq", truth).read_text().split("\n")
    lines[1::4] = map(joined, lines[1::4])
    lines[3::4] = [joined(line).replace(MATE_GAP, "!" * 10) for line in lines[3::4]]
    (tmp_path / "reads.fastq").write_text("\n".join(lines))
    expected = {joined(taxon): size for taxon, size in truth.items()}
    assert sizes_of(infer(tmp_path / "reads.fastq", "dada2")) == pytest.approx(expected, abs=5)


def test_dada2_makes_no_feature_of_a_stray_pair_and_drops_other_ambiguous_reads(tmp_path):
    longer_run, doubtful = FIRST[:110] + "N" * 11 + FIRST[110:], "N" + joined(FIRST)[1:]
    result = inferred(tmp_path, {WHOLE: 500, joined(SECOND): 1, longer_run: 20, doubtful: 3}, "dada2")
    assert sizes_of(result) == {WHOLE: 500}
    steps = {"input": 524, "unambiguous": 501, "denoised": 500, "in features": 500}
    assert list(result.summary["steps"].items()) == list(steps.items())


def test_deblur_cuts_no_joined_mates():
    result = infer(amplicons({WHOLE: 500, joined(FIRST): 300}), "deblur", trim_length=100)
    assert sizes_of(result) == {WHOLE[:100]: 500, joined(FIRST): 300}


def test_a_sweep_keeps_the_distances_of_each_kind_apart():
    near = substituted(FIRST, *range(10, 200, 25))
    reads = amplicons({WHOLE: 50, SECOND: 40, THIRD: 30, joined(FIRST): 20, joined(near): 10})
    assert sweep(reads, "average", [0.03, 0.05]).overview["features"].tolist() == [5, 4]


@pytest.mark.parametrize("method", EVERY)
def test_short_taxa_stay_exact_though_they_are_parts_of_each_other(tmp_path, method):
    taxon = "ATCC" + WHOLE[:96]
    truth = {taxon: 3000, taxon[:8]: 40, taxon[:20]: 4000, taxon[-31:]: 90, taxon[20:52]: 100}
    truth |= {taxon[:45]: 5000, taxon[:48]: 50, taxon[-60:]: 70}
    slips = {taxon[:10] + taxon[11:20]: 30, taxon[-60:-30] + "A" + taxon[-30:]: 8, taxon[1:8]: 2}
    expected = {each: size + 5 for each, size in truth.items()} | counted({taxon: 3000}, method)
    for source, size in zip((taxon[:20], taxon[-60:], taxon[:8]), slips.values(), strict=True):
        expected[source] += size
    result = inferred(tmp_path, with_misreadings(truth) | slips, method)
    assert sizes_of(result) == expected
    assert not result.warnings


@pytest.mark.parametrize("method", ["unoise3", "uclust", "deblur"])
def test_fragments_among_long_reads_are_features_only_if_abundant(method):
    reads = {WHOLE: 20_000, WHOLE[:25]: 12, FIRST[:50]: 2, SECOND[:7]: 90, THIRD[:20]: 30}
    result = infer(amplicons(reads), method)
    assert sizes_of(result) == {WHOLE: 20_000, THIRD[:20]: 30}
    assert result.summary["steps"]["long enough"] == 20_030
    assert result.warnings[0].endswith(": 104.")


def test_the_method_keeps_a_short_marker_of_one_length_but_for_nested_taxa():
    taxon = WHOLE[:58]
    reads = amplicons({taxon: 500, substituted(taxon, 30): 400, FIRST[:57]: 1, taxon[:55]: 300})
    assert sizes_of(infer(reads, "uclust")) == {taxon: 900, taxon[:55]: 300, FIRST[:57]: 1}
