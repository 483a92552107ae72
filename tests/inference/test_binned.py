"""`dada2` on pairs whose qualities the sequencer binned."""

import numpy as np
import pytest
from inferred import dna, substituted

from catch_ml import infer, prepare

# The lowest score of each bin but the first, and the scores that are written.
BINS = {
    "NovaSeq 6000": ([3, 15, 31], [2, 11, 25, 37]),
    "NovaSeq X": ([3, 18, 30], [2, 12, 24, 40]),
    "HiSeq": ([3, 10, 20, 25, 30, 35, 40], [2, 6, 15, 22, 27, 33, 37, 40]),
}


def write_pairs(folder, truth, length, edges, written):
    """Errors follow the scores before binning, which worsen along a read. PCR adds transitions."""
    rng = np.random.default_rng(0)
    molecules = np.repeat([list(map("ACGT".index, taxon)) for taxon in truth], list(truth.values()), axis=0)
    molecules ^= 2 * (rng.random(molecules.shape) < 2e-4)
    for mate, bases in enumerate((molecules[:, :length], 3 - molecules[:, ::-1][:, :length]), 1):
        poor = rng.random(bases.shape) < 0.02 + 0.06 * mate * np.linspace(0, 1, length) ** 3
        scores = np.where(poor, rng.integers(7, 31, bases.shape), rng.integers(32, 42, bases.shape))
        wrong = (rng.random(bases.shape) < 10 ** (-scores / 10)) * rng.integers(1, 4, bases.shape)
        letters = np.frombuffer(b"ACGT", np.uint8)[(bases + wrong) % 4]
        text = (np.array(written, np.uint8) + 33)[np.searchsorted(edges, scores, "right")]
        records = enumerate(zip(map(bytes, letters), map(bytes, text), strict=True))
        lines = (b"@read%d\n%b\n+\n%b\n" % (number, *record) for number, record in records)
        (folder / f"pond_R{mate}.fastq").write_bytes(b"".join(lines))


@pytest.mark.parametrize("machine", BINS)
def test_rare_variants_one_base_from_an_abundant_taxon_are_found(tmp_path, machine):
    taxon = dna(np.random.default_rng(1), 253)
    truth = {taxon: 12_000} | {substituted(taxon, place): 100 for place in (20, 90, 126, 170, 230)}
    write_pairs(tmp_path, truth, 150, *BINS[machine])
    result = infer(prepare(tmp_path), "dada2")
    assert set(result.features.sequences) == set(truth)
    assert "binned" in result.notices[-1]
