"""Dark tails and PhiX are found as a slow search finds them, and real genes are left alone."""

from pathlib import Path

import numpy as np
import pytest
from inferred import dna

import catch_ml
from catch_ml.alignment.encoding import encode, pack
from catch_ml.core.letters import reverse_complement
from catch_ml.preparation.artefacts import from_phix, lit_lengths
from catch_ml.preparation.reads import Reads
from catch_ml.reference.isolates import load_isolates

GENOME = "".join((Path(catch_ml.__file__).parent / "data/phix174.fasta").read_text().splitlines()[1:])
CIRCLES = [strand + strand[:300] for strand in (GENOME, reverse_complement(GENOME))]
LIT = "GATTACAGGCTCAACCTCAT"


def as_reads(sequences):
    bases, starts = pack(sequences)
    return Reads(bases, np.zeros_like(bases), starts)


def misread(rng, sequence, errors):
    letters = list(sequence)
    for place in rng.choice(len(letters), errors, replace=False):
        letters[place] = rng.choice([other for other in "ACGTN" if other != letters[place]])
    return "".join(letters)


@pytest.fixture(scope="module")
def genes():
    chosen = load_isolates().sequences[::200]
    return chosen + list(map(reverse_complement, chosen))


@pytest.mark.parametrize(
    ("read", "length"),
    [
        ("", 0),
        ("G" * 151, 0),
        ("N" + "G" * 150, 1),
        (LIT + "G" * 9, 29),
        (LIT + "G" * 10, 20),
        (LIT + "G" * 30 + "T" + "G" * 8 + "NN" + "G" * 5 + "A", 20),
        (LIT + "GGGGAGGGGGTGGGG", 35),
        (LIT + "N" * 30, 50),
        ("G" * 40 + LIT, 60),
    ],
)
def test_a_dark_tail_is_ten_g_or_more_at_the_end(read, length):
    assert lit_lengths(as_reads([LIT, read, LIT])).tolist() == [20, length, 20]


def test_the_tail_is_the_darkest_ending():
    def slowly(read):
        tails = (read[start:] for start in range(len(read) + 1))
        scores = [tail.count("G") - 5 * sum(map(tail.count, "ACT")) for tail in tails]
        return len(read) - scores[::-1].index(max(scores)) if max(scores) >= 10 else len(read)

    rng = np.random.default_rng(0)
    tails = [misread(rng, "G" * length, length // 20) for length in rng.integers(1, 80, 400)]
    reads = [dna(rng, 60) + tail for tail in tails]
    lengths = lit_lengths(as_reads(reads))
    assert lengths.tolist() == list(map(slowly, reads))
    assert 300 < np.count_nonzero(lengths <= 62) < 400


def test_genes_are_neither_dark_nor_phix_wherever_a_read_ends(genes):
    reads = as_reads([gene[end - 50 : end] for gene in genes for end in range(50, len(gene) + 1)])
    assert (lit_lengths(reads) == 50).all()
    assert not from_phix(reads).any()


def test_phix_is_found_from_every_place_of_both_strands_with_three_errors():
    rng = np.random.default_rng(0)
    assert len(GENOME) == 5386
    reads = [misread(rng, circle[start : start + 50], 3) for circle in CIRCLES for start in range(5386)]
    assert from_phix(as_reads(reads)).all()


def test_phix_is_what_matches_the_genome_in_a_slow_search(genes):
    def slowly(read):
        windows = (np.lib.stride_tricks.sliding_window_view(encode(it), len(read)) for it in CIRCLES)
        return max((each == encode(read)).mean(axis=1).max() for each in windows) > 0.8

    rng = np.random.default_rng(0)
    pieces = [CIRCLES[start % 2][start : start + 150] for start in rng.integers(0, 5386, 60)]
    reads = [misread(rng, piece, 7) for piece in pieces[:30]]
    reads += [piece[:20] + gene[300:430] for piece, gene in zip(pieces[30:], genes, strict=False)]
    found = from_phix(as_reads(reads))
    assert found.tolist() == list(map(slowly, reads)) and found.sum() == 30


def test_phix_may_run_into_the_dark_and_reads_may_be_empty():
    assert from_phix(as_reads(["", GENOME[:60] + "G" * 190, "N" * 99, "ACGT"])).tolist() == [0, 1, 0, 0]
    assert len(from_phix(as_reads([]))) == len(lit_lengths(as_reads([]))) == 0
