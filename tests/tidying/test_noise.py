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


def test_short_or_repeated_reads_are_not_noisy():
    reads = bare(50, 0.03)
    assert not noisy([read[:250] for read in reads])
    assert not looks_noisy(reads, np.array([40] + [1] * 49))


@pytest.mark.parametrize("sequences", [[], [""], GENES[:1], ["N" * 400, "N" * 401, "A" * 400]])
def test_next_to_nothing(sequences):
    assert not noisy(sequences)


@pytest.mark.parametrize(("middle", "odd"), [("ACCCT", 0), ("ACT", 0), ("ACCGT", 1), ("ACCGAT", 1)])
def test_a_gap_is_the_same_from_either_read(middle, odd):
    left, right = GENES[0][:200], GENES[0][200:400]
    pair = f"{left}ACCT{right}", f"{left}{middle}{right}"
    assert _gaps(*pair)[1:] == _gaps(*pair[::-1])[1:] == (1, odd)
