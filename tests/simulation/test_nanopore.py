import re
from collections import Counter

import numpy as np
import pytest
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from catch_ml import CatchError, simulate
from catch_ml.core.letters import IUPAC, reverse_complement
from catch_ml.simulation.genes import random_dna
from catch_ml.simulation.pore import Pore
from catch_ml.simulation.settings import REGIONS
from catch_ml.tidying.known_primers import primer_named

GENE = random_dna(np.random.default_rng(0), 1400)
V4_PRIMERS = [
    "".join(f"[{IUPAC[letter]}]" for letter in primer)
    for primer in (primer_named("515F").sequence, reverse_complement(primer_named("806R").sequence))
]


def nanopore(**settings):
    return simulate(**{"platform": "nanopore", "species": 8, "reads": 300, "errors_per_read": 0} | settings)


def single_reads(study):
    """Those that are no concatemers, with their rows of labels."""
    return study.labels.assign(read=list(study.amplicons.sequences)).query("segments > 0")


def substituted_shares(strand, reads):
    edits = (edit for read in reads for edit in Levenshtein.editops(strand, read))
    sites = [edit.src_pos for edit in edits if edit.tag == "replace"]
    return np.bincount(sites, minlength=len(strand)) / len(reads)


@pytest.mark.parametrize("rate", [0.003, 0.007, 0.05, 0.14])
def test_errors_come_at_the_asked_rate_and_are_mostly_indels(rate):
    rng = np.random.default_rng(1)
    pore = Pore(rng, rate, [GENE])
    strands = [GENE, reverse_complement(GENE)] * 500
    pairs = zip(strands, pore.read(rng, strands), strict=True)
    kinds = Counter(edit.tag for pair in pairs for edit in Levenshtein.editops(*pair))
    assert kinds.total() / len(strands) / len(GENE) == pytest.approx(rate, rel=0.12)
    assert 0.2 < kinds["replace"] / kinds.total() < 0.55
    assert kinds["delete"] > kinds["insert"] > 0


def test_a_study_has_the_asked_errors_per_read():
    study = nanopore(region="full", species=1, alleles=0, errors_per_read=200, flanks="none")
    strands = [study.members[0], reverse_complement(study.members[0])]
    edits = process.cdist(list(single_reads(study)["read"]), strands, scorer=Levenshtein.distance)
    assert edits.min(axis=1).mean() == pytest.approx(200, rel=0.1)


@pytest.mark.parametrize(("rate", "worst"), [(0.007, 0.04), (0.1, 0.3)])
def test_each_strand_has_hot_spots_of_its_own(rate, worst):
    rng = np.random.default_rng(2)
    pore = Pore(rng, rate, [GENE])
    forward, again, reverse = (
        substituted_shares(strand, pore.read(rng, [strand] * 500))
        for strand in (GENE, GENE, reverse_complement(GENE))
    )
    assert forward.max() > worst
    assert np.corrcoef(forward, again)[0, 1] > 0.7
    assert np.corrcoef(forward, reverse[::-1])[0, 1] < 0.2


def test_long_homopolymers_are_short_in_most_noisy_reads():
    rng = np.random.default_rng(3)
    gene = GENE[:700] + "C" + "A" * 8 + "C" + GENE[700:]
    reads = Pore(rng, 0.1, [gene]).read(rng, [gene] * 200)
    assert np.mean(["A" * 8 in read for read in reads]) < 0.4


def test_trimmed_reads_are_oriented_in_some_studies():
    forward_shares = set()
    for seed in range(6):
        study = nanopore(flanks="none", chimera_rate=0, seed=seed)
        reads = single_reads(study)
        assert all({read, reverse_complement(read)} & set(study.members) for read in reads["read"])
        forward_shares.add(round(2 * np.average(reads["exact_member"], weights=reads["size"])) / 2)
    assert forward_shares == {0.5, 1}


def test_primers_are_resolved_for_each_read():
    study = nanopore(flanks="primers", chimera_rate=0)
    pattern = re.compile("({})(.*){}".format(*V4_PRIMERS))
    reads = single_reads(study)["read"]
    found = [pattern.fullmatch(read) or pattern.fullmatch(reverse_complement(read)) for read in reads]
    assert {match[2] for match in found} <= set(study.members)
    assert len({match[1] for match in found}) == 4


def test_untrimmed_reads_have_a_ragged_adapter_and_their_samples_barcode_at_both_ends():
    study = nanopore(flanks="all", samples=2, chimera_rate=0)
    reads, counts = single_reads(study), study.amplicons.counts.toarray()
    barcodes = []
    for sample in range(2):
        found = [
            re.match("(.*){}.*{}(.*)".format(*V4_PRIMERS), read)
            for read in reads["read"][counts[reads.index, sample] > 0]
        ]
        heads, ends = ({match[side] for match in found if match} for side in (1, 2))
        head = max(heads, key=len)
        assert len(heads) > 15 and all(head.endswith(other) for other in heads)
        barcodes.append(reverse_complement(max(ends, key=len))[:37])
        assert len(ends) > 5 and barcodes[-1] in head
    assert barcodes[0] != barcodes[1]


@pytest.mark.parametrize("region", REGIONS)
def test_every_region_has_primers(region):
    assert nanopore(region=region, species=2, reads=20, flanks="all", ragged=0.5).amplicons.sizes.sum() == 20


def test_a_fragment_is_labelled_by_the_part_that_it_retains():
    study = nanopore(flanks="none", ragged=1, chimera_rate=0.5, reads=600, seed=1)
    reads = single_reads(study)
    strands = study.members + [reverse_complement(member) for member in study.members]
    assert set(reads["label"]) == {"good", "unclear", "chimera"}
    assert 0.28 < reads["read"].str.len().min() / len(strands[0]) < 0.35
    for row in reads.itertuples():
        sizes = range(len(row.read) - 3, len(row.read) + 4)
        ends = [end for strand in strands for size in sizes for end in (strand[:size], strand[-size:])]
        assert row.join_edits == min(3, process.extractOne(row.read, ends, scorer=Levenshtein.distance)[1])
        assert bool(row.species) == (row.label == "good")


def test_a_noisy_chimera_must_lie_further_from_every_member():
    labels = nanopore(region="full", errors_per_read=100, chimera_rate=0.4, reads=1000, seed=1).labels
    edits = labels["join_edits"]
    assert edits.max() == 8 and edits.between(3, 7).any()
    assert list(labels["label"]) == list(np.select([edits == 0, edits < 8], ["good", "unclear"], "chimera"))
    assert list(labels["species"] != "") == list(edits == 0)


def test_concatemers_are_chimeras_without_segments():
    study = nanopore(flanks="none", chimera_rate=0, reads=4000)
    doubled = study.amplicons.lengths > 400
    assert 0 < study.amplicons.sizes[doubled].sum() < 60
    assert list(study.labels["segments"] == 0) == list(study.labels["label"] == "chimera") == list(doubled)


def test_reads_follow_the_seed_and_the_drawn_layout_is_told():
    one, other = (nanopore(errors_per_read=20, ragged=0.2, seed=seed) for seed in (4, 5))
    same = nanopore(errors_per_read=20, ragged=0.2, seed=4, flanks=one.settings.flanks)
    assert list(one.amplicons.sequences) == list(same.amplicons.sequences) != list(other.amplicons.sequences)
    assert one.settings.flanks and one.labels.equals(same.labels)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"processing": "denoised"}, "processing must be raw"),
        ({"flanks": "some"}, "flanks must be one of all, primers, none"),
        ({"flanks": "all", "platform": "hifi"}, "flanks needs the platform nanopore"),
        ({"errors_per_read": 100}, "errors_per_read must be at most 6"),
    ],
)
def test_senseless_settings_are_refused(settings, message):
    with pytest.raises(CatchError, match=message):
        nanopore(**settings)
