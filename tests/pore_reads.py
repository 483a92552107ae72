"""Nanopore-like reads made from known genes, for the tests of tidying and prepare."""

import random
from typing import NamedTuple

from Bio.Data.IUPACData import ambiguous_dna_values
from raw_reads import random_dna

from catch_ml.core.letters import reverse_complement
from catch_ml.tidying.known_primers import primer_named

ADAPTER = "AATGTACTTCGTTCAGTTACGTATTGCT"
BARCODES = [random_dna(random.Random(seed), 24) for seed in range(100, 104)]
FULL_LENGTH = primer_named("27F").sequence, primer_named("1492R").sequence


class Read(NamedTuple):
    """The misread gene is `letters[head : len(letters) - tail]`."""

    letters: str
    head: int
    tail: int
    turned: bool


def relatives(count, length=700, seed=0):
    """Genes that differ in about a tenth of their bases."""
    rng = random.Random(seed)
    ancestor = random_dna(rng, length)
    return ["".join(rng.choice("ACGT") if rng.random() < 0.07 else b for b in ancestor) for _ in range(count)]


def misread(rng, letters, rate):
    """Substitutions, insertions and deletions, a third each."""
    return "".join(
        rng.choice(["", base + rng.choice("ACGT"), rng.choice("ACGT".replace(base, ""))])
        if rng.random() < rate
        else base
        for base in letters
    )


def noisy_reads(genes, count, rate=0.05, primers=FULL_LENGTH, barcode=BARCODES[0], turned=0.5, seed=0):
    """Each read begins in the adapter and stops in the far barcode, unless `barcode` is None."""
    rng = random.Random(seed)

    def lead(primer):
        bases = "".join(rng.choice(ambiguous_dna_values[letter]) for letter in primer)
        return f"AAGGTTAA{barcode}CAGCACCT{bases}" if barcode else bases

    reads = []
    for _ in range(count):
        gene, (head, tail) = rng.choice(genes), map(lead, primers or ("", ""))
        if turn := rng.random() < turned:
            gene, head, tail = reverse_complement(gene), tail, head
        if barcode is not None:
            head, tail = ADAPTER[rng.randrange(6) :] + head, tail[rng.randrange(12) if barcode else 0 :]
        head, gene, tail = (misread(rng, part, rate) for part in (head, gene, reverse_complement(tail)))
        reads.append(Read(head + gene + tail, len(head), len(tail), turn))
    return reads


def letters_of(reads):
    return [read.letters for read in reads]
