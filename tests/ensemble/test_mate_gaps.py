"""Mates that do not meet are joined by ten N, and are judged as well as whole reads are."""

import numpy as np
import pytest
from gold import gold_amplicons

import catch_ml
from catch_ml.core.errors import UnlikeReference
from catch_ml.core.letters import MATE_GAP, reverse_complement
from catch_ml.ensemble.mate_gaps import fill_gaps
from catch_ml.reference.database import build_reference
from catch_ml.reference.isolates import load_isolates
from catch_ml.simulation.genes import cut_region


def join(sequence, first=140, second=110):
    return sequence[:first] + MATE_GAP + sequence[-second:]


def distinct(amplicons, count):
    clean = sorted({each for each in amplicons if each and set(each) <= set("ACGT")})
    return clean[:: len(clean) // count][:count]


@pytest.fixture(scope="module")
def genes():
    return distinct((cut_region(gene, "full") for gene in load_isolates().sequences[::100]), 30)


@pytest.fixture(scope="module")
def reference(genes):
    return build_reference([f"gene{n}" for n in range(len(genes))], genes, [()] * len(genes))


def filled(sequences, reference):
    return fill_gaps(sequences, np.arange(len(sequences)), reference, 1).sequences


@pytest.mark.parametrize("gap", [-11, 0, 1, 10, 170, 1000])
@pytest.mark.parametrize("strand", [str, reverse_complement])
def test_the_gap_is_filled_from_the_closest_gene(genes, reference, gap, strand):
    amplicons = [strand(gene[20 : 270 + gap]) for gene in genes]
    assert filled(list(map(join, amplicons)), reference) == amplicons


def test_other_unknown_bases_and_other_genes_stay(genes, reference):
    head, middle, tail = genes[0][:100], genes[0][300:400], genes[0][600:700]
    sequences = [head + "N" * 9 + tail, head + "N" * 11 + tail, MATE_GAP + tail, head + MATE_GAP]
    sequences += [MATE_GAP.join([head, middle, tail]), tail + MATE_GAP + head, join("AC" * 200)]
    assert filled(sequences, reference) == sequences


@pytest.mark.parametrize("strand", [str, reverse_complement])
@pytest.mark.parametrize("cut", [70, 700, -60])
def test_a_switch_is_placed_in_the_read_as_it_was_given(tmp_path, genes, strand, cut):
    (path := tmp_path / "genes.fasta").write_text("".join(f">g{n}\n{it}\n" for n, it in enumerate(genes)))
    chimera = join(genes[3][:cut] + genes[20][cut:])
    reads = {strand(each): 1 for each in [*map(join, genes), chimera]}
    table = catch_ml.predict(reads, mode="reference", reference=path).predictions
    assert table["chimera"].tolist() == [False] * len(genes) + [True]
    place = {70: 70, 700: 145, -60: 200}[cut]
    place = place if strand is str else len(chimera) - place
    first, last = table[["breakpoint_min", "breakpoint_max"]].iloc[-1]
    assert first <= place <= last < first + 100


@pytest.mark.parametrize("mode", ["auto", "denovo", "reference"])
def test_joined_taxa_stay_and_their_chimeras_go(mode):
    """Every third taxon is merged, and half of the reads lie on the other strand."""
    taxa = distinct(gold_amplicons("v34").values(), 60)
    real = [each if n % 3 == 0 else join(each) for n, each in enumerate(taxa)]
    chimeras = [
        join(taxa[n][:cut] + taxa[n + 31][cut - len(taxa[n]) :]) for n, cut in enumerate([90, 230] * 6)
    ]
    sizes = [*range(900, 300, -10), *[3] * len(chimeras)]
    strands = [reverse_complement(each) if n % 2 else each for n, each in enumerate(real + chimeras)]
    result = catch_ml.predict(dict(zip(strands, sizes, strict=True)), mode=mode)
    assert result.summary["mode"] == mode.replace("auto", "combined")
    assert result.predictions["chimera"].tolist() == [False] * len(real) + [True] * len(chimeras)


@pytest.mark.parametrize("region", ["its", "18s"])
def test_filling_makes_no_other_gene_look_like_16s(region):
    members = catch_ml.simulate(region=region, species=30, reads=10).members
    with pytest.raises(UnlikeReference):
        catch_ml.predict({join(each, 60, 60): 1 for each in members}, mode="reference")
