"""Recognising noisy long reads."""

import random
import re

import numpy as np
import pytest
from pore_reads import letters_of, misread, noisy_reads, relatives

from catch_ml.tidying.noise import _gaps, looks_noisy

GENES = relatives(60, 1400)


def noisy(sequences, size=1):
    return looks_noisy(sequences, np.full(len(sequences), size))


def bare(count, rate, genes=GENES[:5]):
    return letters_of(noisy_reads(genes, count, rate, primers=None, barcode=None))


@pytest.mark.parametrize(("count", "rate"), [(100, 0.003), (20, 0.01), (5, 0.05), (50, 0.15)])
def test_noisy_reads_need_no_flanks(count, rate):
    assert noisy(bare(count, rate))


def test_no_two_reads_need_share_a_species():
    rng = random.Random(0)
    assert noisy([misread(rng, gene, 0.01) for gene in GENES])


def test_every_record_may_be_there_twice():
    assert noisy(reads := bare(30, 0.03), size=2)
    assert noisy(reads * 2)


def test_ragged_adapters_tell_without_errors():
    assert noisy(letters_of(noisy_reads(GENES, 100, rate=0)))


def test_genes_are_not_noisy():
    assert not noisy(GENES)
    assert not noisy([*GENES[:4], *bare(1, 0.05)])


def test_gaps_in_homopolymers_are_those_of_other_platforms():
    rng = random.Random(0)
    longer = lambda run: run[0] + run[1] * (rng.random() < 0.03)  # noqa: E731
    assert not noisy([re.sub(r"(.)\1+", longer, GENES[0]) for _ in range(60)])


def test_repeated_reads_are_not_noisy():
    assert not looks_noisy(bare(50, 0.03), np.array([40] + [1] * 49))


@pytest.mark.parametrize("turned", [0, 0.5])
@pytest.mark.parametrize(("length", "rate"), [(120, 0.04), (170, 0.1), (253, 0.01)])
def test_short_reads_are_noisy_too(length, rate, turned):
    reads = noisy_reads(relatives(5, length), 500, rate, primers=None, barcode=None, turned=turned)
    assert noisy(list(set(letters_of(reads))))


def test_the_repeats_of_a_deep_run_do_not_hide_short_noisy_reads():
    reads = list(set(bare(6000, 0.05, relatives(5, 120))))
    assert looks_noisy(reads, np.resize([1, 1, 2], len(reads)))
    assert not looks_noisy(reads, np.resize([2, 3, 4], len(reads)))  # as in a table of ASVs
    assert not looks_noisy(reads, np.array([4000] + [1] * (len(reads) - 1)))


@pytest.mark.parametrize("count", [10, 60, 400])
@pytest.mark.parametrize(
    ("place", "edit"),
    [
        (".", lambda _: "A"),
        (r"(.)\1+", lambda run: run[1:]),
        (".", lambda base: "" if base < "G" else base + "C"),
    ],
    ids=["substitutions", "homopolymers", "gaps alone"],
)
def test_short_reads_with_the_errors_of_other_platforms_are_not_noisy(place, edit, count):
    rng, genes = random.Random(0), relatives(8, 250)
    misread_at = lambda found: edit(found[0]) if rng.random() < 0.02 else found[0]  # noqa: E731
    assert not noisy([re.sub(place, misread_at, rng.choice(genes)) for _ in range(count)])


def test_reads_that_stop_at_one_cycle_are_not_noisy():
    reads = bare(500, 0.04, relatives(5, 200))
    assert noisy(reads) and not noisy([read[:150] for read in reads])


def test_short_genes_are_not_noisy_and_need_no_kernel(monkeypatch):
    monkeypatch.setattr("catch_ml.tidying.noise.pack", None)
    assert not noisy(relatives(400, 253))


@pytest.mark.parametrize("sequences", [[], [""], GENES[:1], ["N" * 400, "N" * 401, "A" * 400]])
def test_next_to_nothing(sequences):
    assert not noisy(sequences)


@pytest.mark.parametrize(("middle", "odd"), [("ACCCT", 0), ("ACT", 0), ("ACCGT", 1), ("ACCGAT", 1)])
def test_a_gap_is_the_same_from_either_read(middle, odd):
    left, right = GENES[0][:200], GENES[0][200:400]
    pair = f"{left}ACCT{right}", f"{left}{middle}{right}"
    assert _gaps(*pair)[1:] == _gaps(*pair[::-1])[1:] == (1, odd)
