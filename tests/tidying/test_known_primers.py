"""The table of primers is well formed, agrees with published sequences, and fits the genes."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

import catch_ml
from catch_ml.alignment.encoding import pack
from catch_ml.alignment.patterns import find_pattern
from catch_ml.core.letters import IUPAC
from catch_ml.reference.isolates import load_isolates
from catch_ml.tidying.known_primers import PRIMERS, primer_named

TABLE = Path(catch_ml.__file__).parent / "data/primers.tsv"


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))


def admits(primer, sequence):
    pairs = zip(primer.sequence, sequence.replace("I", "N"), strict=False)
    return len(sequence) == len(primer.sequence) and all(set(IUPAC[b]) <= set(IUPAC[a]) for a, b in pairs)


def test_every_row_is_complete():
    rows = rows_of(TABLE)
    assert len({row["sequence"] for row in rows}) == len(rows) == len(PRIMERS)
    for row in rows:
        assert re.fullmatch("[ACGTRYSWKMBDHVN]{15,35}", row["sequence"]), row
        assert re.fullmatch(r"(\D+ \d{4})(; \D+ \d{4})*", row["source"]), row
        assert row["direction"] in ("forward", "reverse") and 0 < int(row["shortest"]) <= 50, row
    markers = {primer.marker for primer in PRIMERS}
    assert len({(primer.marker, primer.forward) for primer in PRIMERS}) == 2 * len(markers)


def test_each_name_leads_to_its_own_primer():
    for primer in PRIMERS:
        assert all(primer_named(name) is primer for name in (primer.name, *primer.other_names)), primer


@pytest.mark.parametrize(
    ("name", "sequence"),
    [
        ("785r", "GACTACHVGGGTATCTAATCC"),
        ("806rB", "GGACTACNVGGGTWTCTAAT"),
        ("515FY", "GTGYCAGCMGCCGCGGTAA"),
        (" 515F (Parada) ", "GTGYCAGCMGCCGCGGTAA"),
        ("907R", "CCGTCAATTCMTTTRAGTTT"),
        ("357F", "CCTACGGGAGGCAGCAG"),
        ("pro341f", "CCTACGGGNBGCASCAG"),
        ("ITS1-F", "CTTGGTCATTTAGAGGAAGTAA"),
        ("FITS7", "GTGARTCATCGAATCTTTG"),
        ("MiFish_U_F", "GTCGGTAAAACTCGTGCCAGC"),
        ("trnL g", "GGGCAATCCTGAGCCAA"),
        ("Diat_rbcL_708F_2", "AGGTGAAACTAAAGGTTCWTACTTAAA"),
    ],
)
def test_usual_spellings_are_known(name, sequence):
    assert admits(primer_named(name), sequence)


@pytest.mark.parametrize("text", ["", "-", "515", "574F", "GTGYCAGCMGCCGCGGTAA"])
def test_other_text_names_no_primer(text):
    assert primer_named(text) is None


def test_published_pairs_are_covered_under_their_names(shared):
    for row in rows_of(shared / "methods/primers.tsv"):
        pair = [primer_named(row[f"{end}_name"]) for end in ("forward", "reverse")]
        assert all(pair) and [primer.forward for primer in pair] == [True, False], row
        assert admits(pair[0], row["forward"]) and admits(pair[1], row["reverse"]), row
        assert pair[0].marker == pair[1].marker, row


def test_16s_primers_match_the_genes_on_their_own_strand():
    genes = pack(load_isolates().sequences[::20])
    rows = np.arange(len(genes.lengths))
    for primer in (primer for primer in PRIMERS if primer.marker == "16S"):
        own, other = (
            find_pattern(genes, rows, primer.sequence, at_end=at_end, reach=2000, error_rate=0).depth > 0
            for at_end in (not primer.forward, primer.forward)
        )
        assert own.mean() > 0.01 and not other.any(), primer  # archaea are three genes in a hundred
