"""Adapters, barcodes, primers and strands of noisy reads."""

import random

import numpy as np
import pytest
from pore_reads import ADAPTER, BARCODES, letters_of, noisy_reads, relatives
from raw_reads import random_dna

from catch_ml.alignment.encoding import decode, pack
from catch_ml.core.letters import reverse_complement
from catch_ml.tidying import flanks
from catch_ml.tidying.flanks import LearnedFlanks, find_cores
from catch_ml.tidying.known_primers import primer_named
from catch_ml.tidying.outer_bases import OUTER_BASES, adapter_depths, outer_bases
from catch_ml.tidying.strand_votes import learn_strand_words, voted_strands

GENES = relatives(8)
V4 = primer_named("515F").sequence, primer_named("806R").sequence
UNLISTED = "TGCATCGGATTCAGGCTAAC", "CCATGTTAGCGACTAGTCAG"


def cores_of(reads):
    return find_cores(letters_of(reads), 1)


def exact(reads, cores, kept=0, margin=3):
    """By read: whether both cuts leave about `kept` bases beside the gene."""
    misses = np.array([read[1:3] for read in reads]) - np.column_stack(cores[:2]) - kept
    return (abs(misses) <= margin).all(axis=1)


def strands_agree(reads, cores):
    return cores.turned == [read.turned for read in reads]


def as_word(letters):
    return int(letters.translate(str.maketrans("ACGTN", "01230")), 4)


@pytest.mark.parametrize(("rate", "share"), [(0.005, 0.99), (0.05, 0.95), (0.15, 0.6)])
def test_reads_are_cut_behind_their_primers_and_only_once(rate, share):
    reads = noisy_reads(GENES, 300, rate)
    cores, said = cores_of(reads)
    assert said == "adapters and the primers 27F and 1492R"
    assert exact(reads, cores).mean() >= share
    assert strands_agree(reads, cores).all()
    cut = [
        read.letters[head : len(read.letters) - tail]
        for read, head, tail, _, _ in zip(reads, *cores, strict=True)
    ]
    again, _ = find_cores(cut, 1)
    assert np.count_nonzero(again.heads + again.tails) <= 3


@pytest.mark.parametrize("barcode", [None, ""])
def test_primers_need_no_barcode(barcode):
    reads = noisy_reads(GENES, 200, barcode=barcode)
    assert exact(reads, cores_of(reads)[0]).mean() > 0.95


def test_unlisted_primers_stay_on_unless_given():
    reads = noisy_reads(GENES, 200, 0.005, UNLISTED)
    cores, said = cores_of(reads)
    assert said == "adapters"
    assert exact(reads, cores, kept=20).mean() > 0.85
    given = [
        primer_named(name)._replace(sequence=own)
        for name, own in zip(("27F", "1492R"), UNLISTED, strict=True)
    ]
    learned = LearnedFlanks.learn(letters_of(reads), given)
    assert exact(reads, learned.cores(pack(letters_of(reads)))).mean() > 0.98


def test_sites_inside_trimmed_genes_are_no_primers():
    inner = "TAACACATGCAAGTCGAACG", reverse_complement("GACGGGCGGTGTGTACA")  # 68F and 1391R
    genes = [gene[:21] + inner[0] + gene[21:-85] + inner[1] + gene[-85:] for gene in GENES]
    reads = noisy_reads(genes, 200, primers=None, barcode=None, turned=0.7)
    cores, said = cores_of(reads)
    assert (said, cores.heads.any(), cores.tails.any()) == ("", False, False)
    assert not strands_agree(reads, cores).any()  # the common strand is the majority's


@pytest.mark.parametrize("turned", [0, 0.5])
def test_conserved_ends_of_unlike_genes_are_no_adapters(turned):
    rng = random.Random(1)
    genes = [GENES[0][:60] + random_dna(rng, 400) + GENES[0][-60:] for _ in range(200)]
    reads = noisy_reads(genes, 200, 0.02, primers=None, barcode=None, turned=turned)
    cores, said = cores_of(reads)
    assert not said
    assert len(set(strands_agree(reads, cores))) == 1


def test_a_study_of_several_amplicons_and_a_trimmed_sample():
    reads = noisy_reads(GENES, 150) + noisy_reads(relatives(4, 400, 1), 150, 0.05, V4, BARCODES[1])
    reads += noisy_reads(GENES, 150, primers=None, barcode=None)
    cores, _ = cores_of(reads)
    assert exact(reads, cores).reshape(3, -1).mean(axis=1).min() > 0.93
    assert strands_agree(reads, cores).all()


def test_unrelated_amplicons_without_primers_each_have_one_strand():
    parts = [
        noisy_reads(relatives(4, 500, seed), count, 0.08, None, None) for seed, count in ((1, 400), (2, 20))
    ]
    agree = strands_agree(parts[0] + parts[1], cores_of(parts[0] + parts[1])[0])
    assert len(set(agree[:400])) == len(set(agree[400:])) == 1


def test_concatemers_stay_whole_and_dimers_vanish():
    reads = letters_of(noisy_reads(GENES, 100, 0.01))
    dimer = noisy_reads([""], 1, 0)[0].letters
    cores, _ = find_cores([reads[0] + reads[1], dimer, *reads], 1)
    assert cores.primed[0] == 2
    assert cores.heads[0] + cores.tails[0] < 160
    assert cores.heads[1] + cores.tails[1] == len(dimer)


def test_order_and_threads_do_not_matter(monkeypatch):
    monkeypatch.setattr(flanks, "_CHUNK", 30)
    monkeypatch.setattr(flanks, "_LEARNED_READS", 60)
    reads = letters_of(noisy_reads(GENES, 150, 0.1))
    assert np.array_equal(find_cores(reads, 1)[0], np.array(find_cores(reads[::-1], 3)[0])[:, ::-1])


@pytest.mark.parametrize("sequences", [[], [""], ["ACGT", "N" * 500]])
def test_next_to_nothing(sequences):
    cores, said = find_cores(sequences, 1)
    assert (said, cores.heads.tolist()) == ("", [0] * len(sequences))


def test_outer_bases_are_both_ends_read_inwards():
    reads = ["", "ACGNT", GENES[0][:OUTER_BASES], GENES[1]]
    ends = [
        end[:OUTER_BASES].ljust(OUTER_BASES, "N")
        for read in reads
        for end in (read, reverse_complement(read))
    ]
    assert list(map(decode, outer_bases(pack(reads)))) == ends


def test_adapter_depths_equal_a_plain_search():
    words = {ADAPTER[start : start + 12] for start in range(len(ADAPTER) - 11)}
    is_adapter = np.zeros(4**12, bool)
    is_adapter[list(map(as_word, words))] = True

    def depth(end):
        found = [stop for stop in range(12, len(end) + 1) if end[stop - 12 : stop] in words]
        deepest = 0
        for stop in found:
            if stop <= deepest + 50 or all(stop - back in found for back in range(4)):
                deepest = stop
        return deepest

    rng = random.Random(0)
    reads = [
        "".join(random_dna(rng, rng.randrange(90)) + ADAPTER[: rng.randrange(10, 18)] for _ in range(4))
        for _ in range(100)
    ]
    outer = outer_bases(pack(reads))
    assert adapter_depths(outer, is_adapter).tolist() == [depth(decode(end)) for end in outer]


def test_votes_equal_a_plain_count():
    reads = letters_of(noisy_reads(relatives(3, 80), 20, primers=None, barcode=None))
    known, cuts = np.array([1, -1] * 10), np.tile([5, 9], (20, 1))
    words = [[read[start : start + 11] for start in range(5, len(read) - 19)] for read in reads]
    expected = np.zeros(4**11)
    for own, strand in zip(words, known, strict=True):
        for word in own:
            expected[as_word(word)] += strand
            expected[as_word(reverse_complement(word))] -= strand
    votes = learn_strand_words(pack(reads), cuts, known)
    assert np.array_equal(votes, expected)
    weights = np.sign(expected) * np.sqrt(abs(expected))
    totals = [weights[list(map(as_word, own))].sum() for own in words]
    voted = voted_strands(pack(reads), cuts, np.zeros_like(known), votes)
    assert voted.tolist() == [-1 if total < 0 else 1 for total in totals]
