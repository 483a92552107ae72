"""Piles, placing and the misfit detector, against slow and obvious versions."""

import random
import re

import numpy as np
import pytest
from pore_reads import misread, relatives
from rapidfuzz.distance import Levenshtein

from catch_ml.alignment.banded import GAP, UNCOVERED
from catch_ml.alignment.encoding import decode, encode
from catch_ml.templates.errors import Errors, Strands
from catch_ml.templates.piles import pile_up, polished, tally_columns
from catch_ml.templates.placing import place

GENES = relatives(12)


def placed(reads, templates=GENES, threads=1):
    return place(lambda rows: [reads[row] for row in rows], np.arange(len(reads)), templates, threads)


def changed(gene, *sites):
    return "".join("CGTA"["ACGT".index(base)] if site in sites else base for site, base in enumerate(gene))


@pytest.mark.parametrize("rate", [0.01, 0.12])
def test_a_pile_spells_each_read_with_hardly_more_edits_than_it_needs(rate):
    rng, draft = random.Random(0), GENES[0]
    reads = [draft[:20] + misread(rng, draft[20:-20], rate) + draft[-20:] for _ in range(40)]
    pile, found, fewest = pile_up(draft, reads), 0, 0
    for read, opposite, inserted, at in zip(reads, *pile, strict=True):
        for code, before in zip(opposite, inserted, strict=False):
            at += before
            if code != GAP:
                assert read[at] == decode(np.array([code]))
                at += 1
        assert at + inserted[-1] == len(read)
        found += (opposite != encode(draft)).sum() + inserted.sum()
        fewest += Levenshtein.distance(read, draft)
    assert fewest <= found <= 1.05 * fewest
    rows = np.arange(0, len(reads), 3)
    counted = [[(column == code).sum() for code in range(UNCOVERED + 1)] for column in pile.opposite[rows].T]
    assert tally_columns(pile.opposite, rows).tolist() == counted


def test_gaps_in_a_homopolymer_fall_in_one_column_whatever_errors_lie_beside_it():
    left, right = GENES[0][:100] + "C", "T" + GENES[0][100:200]
    lefts = [changed(left, site) for site in range(90, 99)]
    pile = pile_up(left + "A" * 5 + right, [each + "A" * run + right for run in (4, 6) for each in lefts])
    assert (pile.opposite[:9, 105] == GAP).all() and (pile.inserted[9:, 106] == 1).all()


@pytest.mark.parametrize(
    "draft", [GENES[1], GENES[0][30:-30], "ACGGT" * 6 + GENES[0], GENES[0][:300] + GENES[0][330:]]
)
def test_a_consensus_is_the_gene_from_a_relative_or_a_draft_with_wrong_ends(draft):
    rng = random.Random(1)
    assert polished(draft, [misread(rng, GENES[0], 0.04) for _ in range(40)], 0.04) == GENES[0]


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_placing_finds_the_template_and_the_join_that_a_search_of_all_finds(rate):
    rng = random.Random(2)
    joins = [(*rng.sample(range(len(GENES)), 2), rng.randrange(200, 500)) for _ in range(70)]
    plain = [misread(rng, rng.choice(GENES), rate) for _ in range(70)]
    reads = plain + [misread(rng, GENES[a][:cut] + GENES[b][cut:], rate) for a, b, cut in joins]
    table = placed(reads)
    closest = [np.argmin([Levenshtein.distance(read, gene) for gene in GENES]) for read in plain]
    assert table["closest"][:70].tolist() == closest
    assert table[70:][["parent_a", "parent_b"]].to_numpy().tolist() == [[a, b] for a, b, _ in joins]
    assert table.equals(placed(reads, threads=3))


def test_misfit_counts_gaps_as_runs_and_sets_close_substitutions_apart():
    gene = GENES[0]
    read = changed(gene, 100, 102, 200, 300)
    row = placed(["TTGACCAGTA" + read[:400] + read[406:500] + "ACGTCA" + read[500:650]], [gene]).iloc[0]
    assert row[["gaps", "substitutions", "lone", "start", "stop", "span"]].tolist() == [2, 4, 3, 10, 660, 650]


@pytest.mark.parametrize("seed", range(5))
def test_crowding_is_the_best_of_all_stretches(seed):
    sites = sorted(random.Random(seed).sample(range(20, 680, 10), 12))
    worth = np.log1p(0.03 / (0.5 * 4 / 700))
    best = max((j - i + 1) * worth - 0.03 * (sites[j] - sites[i]) for j in range(12) for i in range(j + 1))
    assert placed([changed(GENES[0], *sites)], GENES[:1])["crowding"][0] == pytest.approx(best, rel=1e-5)


def test_votes_are_the_columns_in_which_the_read_follows_one_parent():
    a = GENES[0]
    b = changed(a, *range(20, 700, 20))
    read = changed(a[:350] + b[350:], 100, 500)  # now like b at 100, and like neither at 500
    row = placed([read], [a, b]).iloc[0]
    columns = "".join(
        "=ab?"[(x != y) * (1 if r == x else 2 if r == y else 3)] for r, x, y in zip(read, a, b, strict=True)
    )
    sides = columns[:350], columns[350:]
    votes = [
        len(re.findall(mark, side)) for side, marks in zip(sides, ("ab", "ba"), strict=True) for mark in marks
    ]
    assert (
        row[["left_yes", "left_no", "right_yes", "right_no", "neither"]].tolist()
        == [*votes, 1]
        == [16, 1, 16, 0, 1]
    )


@pytest.mark.parametrize(
    ("rate", "sites", "group", "apart"),
    [
        (0.007, 1, Strands(100, 50), True),
        (0.007, 1, Strands(20, 10), False),  # a hot spot reaches this share
        (0.007, 1, Strands(100, 0), False),  # so does one strand's
        (0.007, 5, Strands(8, 4), True),
        (0.1, 3, Strands(150, 75), False),
        (0.1, 12, Strands(40, 20), True),
        (0.1, 12, Strands(40, 40), False),
        (0.1, 100, Strands(40, 40), True),  # a sample that came oriented
    ],
)
def test_a_variant_needs_more_sites_and_reads_than_recurring_errors_give(rate, sites, group, apart):
    assert Errors(rate, 0.4).tell_apart(sites, group, Strands(300, 150), 1500) == apart
