"""The kernels of inference, each against a slow and obvious version."""

import numpy as np
import pytest
from Bio.Align import PairwiseAligner
from inferred import amplicons, dna, edited, sizes_of, substituted
from rapidfuzz.distance import Hamming, Levenshtein
from scipy.stats import poisson

from catch_ml import infer
from catch_ml.alignment.banded import VSEARCH_SCORES, Scoring
from catch_ml.alignment.comparison import Columns, compare_pairs
from catch_ml.alignment.encoding import pack, sequence_at
from catch_ml.alignment.tiles import build_tile_index, find_near, new_probe
from catch_ml.inference.asv.deblur import ERROR_PROFILE
from catch_ml.inference.asv.error_model import SHAPE, fit_rates, loess
from catch_ml.inference.asv.partitions import log_poisson_tail
from catch_ml.inference.engine import greedy
from catch_ml.inference.otu import uparse
from catch_ml.runtime.jit import kernel


def family(rng, count, edits, length=200, founders=3):
    """Sequences that descend from each other by substitutions, away from the ends."""
    sequences = [dna(rng, length) for _ in range(founders)]
    while len(sequences) < count:
        positions = rng.choice(np.arange(10, length - 10), rng.integers(1, edits + 1), replace=False)
        sequences.append(substituted(sequences[rng.integers(len(sequences))], *positions))
    return list(dict.fromkeys(sequences))


def words(sequence):
    return {sequence[start : start + 8] for start in range(len(sequence) - 7)}


@kernel
def near(index, row, probe):
    return find_near(index, sequence_at(index.sequences, row), np.int64(0), len(index.spare), probe)


@pytest.mark.parametrize(
    ("length", "reach"), [(250, 0.03), (250, 0.1), (60, 0.05), (1500, 0.01), (100, 0.25)]
)
def test_tiles_miss_no_sequence_within_reach(length, reach):
    rng = np.random.default_rng(1)
    roots = [dna(rng, length) for _ in range(20)]
    sequences = roots + [edited(rng, root, round(reach * length)) for root in roots * 10]
    index = build_tile_index(pack(sequences), np.arange(len(sequences)), reach)
    probe, close = new_probe(index), 0
    for row, query in enumerate(sequences):
        found = set(probe.ranks[: near(index, row, probe)].tolist())
        within = {n for n, s in enumerate(sequences) if Levenshtein.distance(query, s) <= reach * len(s)}
        assert within <= found
        assert reach > 0.03 or all(other % 20 == row % 20 for other in found)
        close += len(within) - 1
    assert close > 200


@pytest.mark.parametrize("scoring", [VSEARCH_SCORES, Scoring(5, -4, 8, 8, 0, 0), Scoring(1, -1, 2, 2, 0, 0)])
def test_gapped_pairs_get_the_best_alignment_under_the_given_scores(scoring):
    rng = np.random.default_rng(2)
    targets = [dna(rng, 150) for _ in range(300)]
    queries = [edited(rng, target[rng.integers(4) : 150 - rng.integers(4)], 5) for target in targets]
    rows = np.arange(300)
    found = compare_pairs(pack(queries + targets), np.column_stack([rows, rows + 300]), scoring, 100, 1)
    exhaustive = PairwiseAligner(
        match_score=scoring.match,
        mismatch_score=scoring.mismatch,
        open_gap_score=-scoring.gap_open,
        extend_gap_score=-scoring.gap_extend,
        open_end_gap_score=-scoring.end_open,
        extend_end_gap_score=-scoring.end_extend,
    )
    gapped = 0
    for query, target, columns in zip(queries, targets, map(Columns._make, found.T), strict=True):
        ends = abs(columns.head) + abs(columns.tail)
        assert 2 * (columns.matches + columns.mismatches) + columns.gaps + ends == len(query) + len(target)
        if columns.gaps:
            score = scoring.match * columns.matches + scoring.mismatch * columns.mismatches
            score -= (
                scoring.gap_extend * columns.gaps + (scoring.gap_open - scoring.gap_extend) * columns.gap_runs
            )
            score -= scoring.end_extend * ends
            score -= (scoring.end_open - scoring.end_extend) * (
                int(columns.head != 0) + int(columns.tail != 0)
            )
            assert score == exhaustive.score(query, target)
            gapped += 1
    assert gapped > 200


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_cluster_as_one_by_one_would(monkeypatch, threads):
    monkeypatch.setattr(greedy, "_SMALLEST_BATCH", 16)
    monkeypatch.setattr(greedy, "_CHUNK", 8)
    rng = np.random.default_rng(3)
    reads = amplicons({sequence: rng.integers(1, 50) for sequence in family(rng, 500, 4)})
    centroids, expected = {}, []
    for sequence in reads.sequences:
        close = [centroid for centroid in centroids if Hamming.distance(sequence, centroid) <= 6]
        own = words(sequence)
        expected.append(max(close, key=lambda centroid: len(own & centroids[centroid]), default=sequence))
        centroids.setdefault(expected[-1], own)
    result = infer(reads, "uclust", max_rejects=0, threads=threads)
    assert len(centroids) > 50
    assert [result.features.sequences[feature] for feature in result.feature_of_unique] == expected


def test_reads_map_to_the_closest_and_then_the_largest_feature():
    rng = np.random.default_rng(4)
    sequences = family(rng, 400, 3)
    reads = amplicons({sequence: 200 - n if n < 40 else 1 for n, sequence in enumerate(sequences)})
    result = infer(reads, "unoise3", keep_chimeras=True)
    assert set(result.features.sequences) == set(sequences[:40])
    for sequence, feature in zip(reads.sequences, result.feature_of_unique, strict=True):
        closest = min(sequences[:40], key=lambda centroid: Hamming.distance(sequence, centroid))
        expected = closest if Hamming.distance(sequence, closest) <= 6 else None
        assert (result.features.sequences[feature] if feature >= 0 else None) == expected


def test_deblur_subtracts_as_a_loop_over_all_pairs_would():
    rng = np.random.default_rng(5)
    reads = amplicons(
        {sequence: 2 + 3000 // n**2 + rng.integers(9) for n, sequence in enumerate(family(rng, 200, 5), 1)}
    )
    left, profile = dict(zip(reads.sequences, reads.sizes * 1.0, strict=True)), ERROR_PROFILE / 0.995**200
    for source in left:
        for other in left if left[source] * profile[1] >= 0.1 else ():
            if 0 < (distance := Hamming.distance(source, other)) < len(profile):
                left[other] -= left[source] * profile[distance]
    expected = {sequence: round(size) for sequence, size in left.items() if round(size) > 0}
    assert 20 < len(expected) < 190
    assert sizes_of(infer(reads, "deblur", min_reads=1, keep_chimeras=True)) == expected


def test_uparse_gives_the_same_in_batches_as_one_by_one(monkeypatch):
    rng = np.random.default_rng(6)
    sequences = family(rng, 120, 8, founders=6)
    sequences += [a[:90] + b[90:] for a, b in rng.choice(sequences, (60, 2))]
    reads = amplicons({sequence: rng.integers(2, 99) for sequence in sequences})
    batched, settle = sizes_of(infer(reads, "uparse")), uparse._settle

    def one_by_one(job, centroids, batch, threshold):
        verdicts = np.zeros(len(batch), np.int64)
        for place in range(len(batch)):
            pool = np.append(centroids, batch[verdicts >= uparse._HIDDEN])
            verdicts[place] = settle(job, pool, batch[place : place + 1], threshold)[0]
        return verdicts

    monkeypatch.setattr(uparse, "_settle", one_by_one)
    assert len(batched) > 20
    assert sizes_of(infer(reads, "uparse")) == batched


def test_poisson_tails():
    tail = kernel(lambda count, mean: log_poisson_tail(count, mean))
    for count, mean in [(1, 1e-50), (2, 1e-9), (10, 0.5), (300, 120.0), (5000, 4000.0)]:
        assert tail(count, mean) == pytest.approx(poisson.logsf(count - 1, mean), rel=1e-9)


def test_loess_keeps_a_parabola_and_is_flat_beyond_the_data():
    levels = np.arange(10, 40)
    curve = loess(levels, (levels**2 / 100 - levels)[None], levels * 7)[0]
    assert curve[levels] == pytest.approx(levels**2 / 100 - levels)
    assert len(set(curve[:11])) == len(set(curve[39:])) == 1


def test_rates_of_bins_fall_with_quality_and_follow_the_common_scores():
    transitions = np.zeros(SHAPE, np.int64)
    transitions[0, :2, 11], transitions[0, :2, 37] = (9001, 999), (999_001, 999)
    # A posterior of mates that disagree, the mean of a variant, and a posterior of two middling scores.
    transitions[0, :2, 26], transitions[0, :2, 36], transitions[0, :2, 41] = (10, 90), (0, 20), (90, 10)
    rates = fit_rates(transitions, binned=True)
    assert rates[0, 1, [2, 11, 26, 36, 37, 41]] == pytest.approx([0.108] * 3 + [0.001] * 3, rel=0.05)
    assert (np.diff(rates[0, 1:]) <= 1e-12).all() and rates[0, 2].min() > 0
    assert rates.sum(axis=1) == pytest.approx(1)
