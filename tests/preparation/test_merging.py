import math
import random
import shutil
import subprocess

import numpy as np
import pytest
from raw_reads import ADAPTER, fastq, random_dna, save

from catch_ml.alignment.encoding import pack
from catch_ml.core.letters import reverse_complement
from catch_ml.formats.fastq import fastq_batches
from catch_ml.formats.sequences import read_records
from catch_ml.formats.sources import Source
from catch_ml.preparation import reads as bulk
from catch_ml.preparation.losses import AMBIGUOUS_OVERLAP, KEPT, MANY_DIFFERENCES, NO_OVERLAP
from catch_ml.preparation.merging import merge
from catch_ml.preparation.trimming import expected_errors, oriented, passing_lengths, sequences_of


def as_reads(reads):
    bases, starts = pack([letters for letters, _ in reads])
    return bulk.Reads(bases, np.array([score for _, scores in reads for score in scores], np.uint8), starts)


def as_list(reads):
    letters = sequences_of(reads, np.arange(len(reads.lengths)))
    return list(zip(letters, (s.tolist() for s in np.split(reads.scores, reads.starts[1:-1])), strict=True))


def sequenced(rng, molecule, length):
    letters = list((molecule + ADAPTER + random_dna(rng, length))[:length])
    scores = rng.choices([40, 37, 25, 11, 2], [60, 20, 10, 5, 1], k=length)
    for position, score in enumerate(scores):
        if rng.random() < 10 ** (-score / 10):
            letters[position] = rng.choice("ACGTN")
    return "".join(letters), scores


def slow_merge(forward, reverse, length):
    """Lay both reads on a molecule of known length, and apply Bayes' rule to each column."""
    firsts = list(zip(*forward, strict=True))
    seconds = list(zip(reverse_complement(reverse[0])[::-1], reverse[1], strict=True))
    columns = []
    for position in range(length):
        calls = seconds[length - 1 - position :][:1] + firsts[position:][:1]
        known = [call for call in calls if call[0] != "N"]
        if len(known) < 2:
            columns.append((known or calls)[-1])
            continue
        odds = {
            truth: math.prod(1 - 10 ** (-q / 10) if b == truth else 10 ** (-q / 10) / 3 for b, q in known)
            for truth in "ACGT"
        }
        base = max(known, key=lambda call: call[1])[0]
        columns.append((base, min(round(-10 * math.log10(1 - odds[base] / sum(odds.values()))), 41)))
    return "".join(base for base, _ in columns), [score for _, score in columns]


@pytest.mark.parametrize("seed", range(3))
def test_merging_matches_bayes_rule_with_short_overlaps_and_read_through(seed):
    rng = random.Random(seed)
    molecules = [random_dna(rng, rng.randint(40, 230)) for _ in range(150)]
    forwards = [sequenced(rng, molecule, rng.randint(130, 150)) for molecule in molecules]
    reverses = [sequenced(rng, reverse_complement(molecule), rng.randint(130, 150)) for molecule in molecules]
    merged, fates = merge(as_reads(forwards), as_reads(reverses), 12, None)
    assert (fates == KEPT).all()
    assert as_list(merged) == list(map(slow_merge, forwards, reverses, map(len, molecules), strict=True))


def fate_of(molecule, length, wrong=(), min_overlap=12, max_differences=None):
    letters = "".join("CGTA"["ACGT".index(b)] if p in wrong else b for p, b in enumerate(molecule[:length]))
    mates = (letters, reverse_complement(molecule)[:length])
    return merge(*(as_reads([(mate, [35] * len(mate))]) for mate in mates), min_overlap, max_differences)[1][
        0
    ]


def test_pairs_that_must_not_merge():
    rng = random.Random(0)
    molecule = random_dna(rng, 188)
    assert fate_of(molecule, 100) == KEPT
    assert fate_of(molecule, 99) == fate_of(molecule, 100, min_overlap=13) == fate_of("", 0) == NO_OVERLAP
    assert fate_of(molecule, 150, wrong=(60, 90), max_differences=2) == KEPT
    assert fate_of(molecule, 150, wrong=(60, 90), max_differences=1) == MANY_DIFFERENCES
    assert fate_of(molecule[:70] + "CAG" * 25 + molecule[-70:], 125) == AMBIGUOUS_OVERLAP
    assert fate_of(molecule[:70] + "CAG" * 25 + molecule[-70:], 175) == KEPT
    strangers = [[sequenced(rng, random_dna(rng, 250), 250) for _ in range(300)] for _ in range(2)]
    assert (merge(*map(as_reads, strangers), 12, None)[1] == NO_OVERLAP).all()


def test_passing_lengths_match_plain_python():
    rng = random.Random(0)
    reads = [sequenced(rng, random_dna(rng, length), length) for length in range(0, 300, 7)]
    reads[9] = (reads[9][0][:5] + "N" + reads[9][0][6:], reads[9][1])

    def passes(letters, scores):
        return "N" not in letters and sum(min(10 ** (-score / 10), 0.75) for score in scores) <= 0.8

    expected = [
        max(stop for stop in range(len(letters) + 1) if passes(letters[:stop], scores[:stop]))
        for letters, scores in reads
    ]
    assert passing_lengths(as_reads(reads), 0.8).tolist() == expected != [len(each[0]) for each in reads]


def test_expected_errors_and_turning_match_plain_python():
    rng = random.Random(1)
    reads = [sequenced(rng, "", rng.randint(0, 200)) for _ in range(100)]
    plain = [
        math.inf if "N" in letters else sum(10 ** (-q / 10) for q in scores) for letters, scores in reads
    ]
    assert expected_errors(as_reads(reads)) == pytest.approx(plain)
    turned = [(reverse_complement(letters), scores[::-1]) for letters, scores in reads]
    assert as_list(oriented(as_reads(reads), np.ones(100, bool))) == turned


@pytest.mark.parametrize("block", [50, 700, 1 << 20])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: text + "\n\n\n\n\n",
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("@read17 ", "\n@read17 "),
        lambda text: text.replace("\n+\n5I", "\n+\n5\nI"),
        lambda text: text.replace("G", "g").replace("T", "U"),
    ],
)
def test_bulk_reading_takes_files_however_they_were_saved(tmp_path, saved, block):
    rng = random.Random(2)
    molecules = [random_dna(rng, rng.randint(2, 60)) for _ in range(40)]
    source = Source.at(save(tmp_path / "reads.fq", saved(fastq(molecules))))
    reads = bulk.Reads.joined([bulk.decoded(batch, 33, source) for batch in fastq_batches(source, block)])
    assert as_list(reads) == [(molecule, [20] + [40] * (len(molecule) - 1)) for molecule in molecules]


@pytest.mark.skipif(not shutil.which("vsearch"), reason="vsearch is not installed")
@pytest.mark.parametrize("pair", ["hmp-v4/Mock", "fungi-its2/run1_mock1", "zymo-v4/ZymoPCR0_1"])
def test_merging_agrees_with_vsearch(shared, tmp_path, pair):
    forward, reverse = (Source.at(shared / f"data/reads/{pair}_R{mate}.fastq.gz") for mate in (1, 2))
    command = ["vsearch", "--fastq_mergepairs", forward.name, "--reverse", reverse.name, "--threads", "1"]
    options = ["--fastq_allowmergestagger", "--quiet", "--fastqout", tmp_path / "merged.fq"]
    subprocess.run(command + options, check=True, capture_output=True)
    theirs = {
        header: (letters, [ord(letter) - 33 for letter in scores])
        for records in read_records(tmp_path / "merged.fq")
        for header, letters, scores in zip(records.headers, records.letters, records.qualities, strict=True)
    }
    ours = {}
    for left, right in bulk.paired_batches(forward, reverse):
        merged, fates = merge(bulk.decoded(left, 33, forward), bulk.decoded(right, 33, reverse), 12, None)
        ours |= {left.header(row): read for row, read in enumerate(as_list(merged)) if fates[row] == KEPT}
    both = ours.keys() & theirs.keys()
    assert len(both) >= 0.999 * len(theirs) > 1000
    assert [name for name in both if ours[name][0] != theirs[name][0]] == []
    # vsearch sets the quality of an N to 0; such reads are dropped in any case.
    assert [name for name in both if ours[name] != theirs[name] and "N" not in ours[name][0]] == []


def test_a_long_homopolymer_is_ambiguous_and_a_long_gene_is_not():
    molecules = ["A" * 19_000, random_dna(random.Random(0), 19_000)]
    forward, reverse = (
        as_reads([(strand(molecule)[:12_000], [40] * 12_000) for molecule in molecules])
        for strand in (str, reverse_complement)
    )
    merged, fates = merge(forward, reverse, 12, None)
    assert fates.tolist() == [AMBIGUOUS_OVERLAP, KEPT] and as_list(merged)[1][0] == molecules[1]
