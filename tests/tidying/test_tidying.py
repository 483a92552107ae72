import random
import re
from collections import Counter

import numpy as np
import pytest
from Bio.Data.IUPACData import ambiguous_dna_values
from gold import load_gold

from catch_ml import Amplicons, CatchError
from catch_ml.alignment.encoding import pack
from catch_ml.alignment.patterns import find_pattern, patterns_seen
from catch_ml.core.letters import reverse_complement
from catch_ml.tidying import tidy

F341, F515, R806 = "CCTACGGGNGGCWGCAG", "GTGYCAGCMGCCGCGGTAA", "GGACTACNVGGGTWTCTAAT"
UNLISTED_F, UNLISTED_R = "GGWACWGGWTGAACWGTWTAYCCYCC", "TAAACTTCAGGRTGACCRAARAATCA"


@pytest.fixture(scope="module")
def genes():
    """Full-length genes of 30 diverse bacteria."""
    whole = re.compile("[ACGT]{250,}CCTACGGGAGGCAGCAG[ACGT]+GTGCCAGCAGCCGCGGTAA[ACGT]+ATTAGATACCC[ACGT]+")
    return [gene for gene in load_gold().sequences[100::70] if whole.fullmatch(gene)][:30]


@pytest.fixture(scope="module")
def v4(genes):
    return list(dict.fromkeys(region(gene, "GTGCCAGCAGCCGCGGTAA") for gene in genes))


@pytest.fixture
def rng():
    return random.Random(7)


def region(gene, after):
    return gene.partition(after)[2].partition("ATTAGATACCC")[0]


def noise(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def synthesised(rng, primer):
    return "".join(rng.choice(ambiguous_dna_values[letter]) for letter in primer)


def mutated(rng, sequence, rate):
    return "".join(rng.choice("ACGT") if rng.random() < rate else base for base in sequence)


class Outcome:
    """Tidy {sequence: reads}, check what must always hold, and look results up by input sequence."""

    def __init__(self, reads, threads=1):
        given = Amplicons.from_records(list(reads), list(reads.values()))
        self.tidied = tidied = tidy(given, threads)
        rows = tidied.amplicons.unique_of_record
        self.form = {read: tidied.amplicons.sequences[rows[row]] for row, read in enumerate(given.sequences)}
        self.size = dict(zip(tidied.amplicons.sequences, tidied.amplicons.sizes, strict=True))
        self.concatemers = {given.sequences[row] for row in np.flatnonzero(tidied.concatemer)}
        assert np.array_equal(np.bincount(rows, given.sizes), tidied.amplicons.sizes)
        for read, flip, offset in zip(given.sequences, tidied.reversed, tidied.offset, strict=True):
            oriented = reverse_complement(read) if flip else read
            pairs = zip(self.form[read][max(-offset, 0) :], oriented[max(offset, 0) :], strict=False)
            assert all(ours == theirs or not {ours, theirs} <= set("ACGT") for ours, theirs in pairs)

    @property
    def untouched(self):
        quiet = not (self.tidied.notices or self.tidied.warnings)
        return quiet and all(read == form for read, form in self.form.items())


def falling(sequences):
    return {sequence: 1000 // rank for rank, sequence in enumerate(sequences, 1)}


def edits_by_end(pattern, text, optional):
    column = [max(0, row - optional) for row in range(len(pattern) + 1)]
    for base in text:
        above, column = column, [0]
        for row, letter in enumerate(pattern):
            wrong = base not in ambiguous_dna_values[letter]
            column.append(min(above[row] + wrong, above[row + 1] + 1, column[row] + 1))
        yield column[-1]


@pytest.mark.parametrize("at_end", [False, True])
def test_matching_agrees_with_the_full_matrix(rng, at_end):
    for _ in range(150):
        pattern = "".join(rng.choices("ACGTACGTRYNV", k=rng.choice([12, 20, 62])))
        copy = mutated(rng, synthesised(rng, pattern), 0.1).replace("AC", rng.choice(["AC", "A", "ANC"]), 1)
        text = (noise(rng, rng.randrange(30)) + copy + noise(rng, 30))[rng.randrange(8) :]
        overlap = rng.choice([10, len(pattern)])
        packed = pack([reverse_complement(text) if at_end else text])
        found = find_pattern(
            packed, np.arange(1), pattern, at_end=at_end, reach=20, error_rate=9, min_overlap=overlap
        )
        expected = list(edits_by_end(pattern, text[: 20 + len(pattern)], len(pattern) - overlap))
        assert found.edits[0] == min(expected) == expected[found.depth[0] - 1]


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("overlap", [None, 12])
def test_patterns_side_by_side_are_seen_as_one_by_one(rng, at_end, overlap):
    patterns = tuple("".join(rng.choices("ACGTACGTRYN", k=rng.randint(15, 35))) for _ in range(90))
    copies = (mutated(rng, synthesised(rng, pattern), 0.08) for pattern in patterns[:60])
    texts = [(noise(rng, rng.randrange(9)) + copy)[rng.randrange(6) :] for copy in copies]
    packed, rows = pack([reverse_complement(text) if at_end else text for text in texts]), np.arange(60)
    limits = {"at_end": at_end, "reach": 20, "min_overlap": overlap}
    found = np.array([find_pattern(packed, rows, pattern, **limits).depth.any() for pattern in patterns])
    seen = patterns_seen(packed, rows, patterns, **limits)
    assert 20 < found.sum() <= seen.sum() < 70 and seen[found].all()
    assert overlap or (seen == found).all()


def test_a_primer_that_is_not_dna_is_refused():
    with pytest.raises(CatchError, match="IUPAC"):
        find_pattern(pack(["ACGT"]), np.arange(1), "515F")


def test_clean_reads_are_left_alone(rng, v4):
    errors = {mutated(rng, rng.choice(v4), 0.01): 1 for _ in range(3000)}
    assert Outcome(errors | falling(v4)).untouched


@pytest.mark.parametrize("reads", [{}, {"": 1}, {"": 2, "ACGT": 1}, {"N" * 300: 5}, {"A" * 20_000: 0}])
def test_degenerate_input_passes_through(reads):
    assert Outcome(reads).untouched


@pytest.mark.parametrize("share", [0.05, 0.5, 1])
def test_16s_ends_up_on_the_sense_strand(rng, v4, share):
    copies = [mutated(rng, sequence, rate) for sequence in v4 for rate in (0, 0.01, 0.01, 0.06)]
    given = {reverse_complement(copy) if rng.random() < share else copy: copy for copy in copies}
    assert Outcome(falling(given)).form == given


def test_a_sequence_merges_with_its_reverse_complement(v4):
    outcome = Outcome(falling(v4) | {reverse_complement(v4[0]): 77})
    assert outcome.size[v4[0]] == 1077
    assert outcome.tidied.reversed.sum() == 1
    assert "opposite strand" in outcome.tidied.notices[0]


def test_another_gene_ends_up_on_one_strand(rng):
    ancestor = noise(rng, 300)
    copies = [mutated(rng, ancestor, 0.15) for _ in range(15)]
    copies += [mutated(rng, copy, 0.01) for copy in copies * 4]
    given = {reverse_complement(copy) if rng.random() < 0.3 else copy: copy for copy in copies}
    assert Outcome(falling(given)).form == given


def test_unrelated_sequences_keep_their_strand(rng):
    repeats = ["A" * 30, "T" * 30, "AC" * 20, "GT" * 20, ""]
    assert Outcome(falling(noise(rng, 90) + repeat + noise(rng, 90) for repeat in repeats * 40)).untouched


def amplified(rng, templates, forward, reverse, lead=lambda: "", copies=60, error_rate=0.0):
    """{read: template} and the reads' counts."""
    reads = [
        (
            lead()
            + synthesised(rng, forward)
            + template
            + reverse_complement(lead() + synthesised(rng, reverse)),
            template,
        )
        for template in templates
        for _ in range(copies)
    ]
    reads = [(mutated(rng, read, error_rate), template) for read, template in reads]
    return dict(reads), Counter(read for read, _ in reads)


@pytest.mark.parametrize("primers", [(F515, R806), (UNLISTED_F, UNLISTED_R)], ids=["listed", "unlisted"])
@pytest.mark.parametrize("lead", ["none", "constant", "spacer", "barcode", "adapter"])
def test_primers_are_cut_and_variants_merge(rng, v4, primers, lead):
    barcodes = [noise(rng, 8) for _ in range(4)]
    leads = {
        "none": [""],
        "constant": ["TATGGTAATTGT"],
        "spacer": ["", "T", "GT", "CGA", "ATGA"],
        "barcode": barcodes,
        "adapter": [f"TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG{barcode}" for barcode in barcodes],
    }[lead]
    template_of, reads = amplified(rng, v4[:10], *primers, lambda: rng.choice(leads), copies=200)
    outcome = Outcome(reads)
    assert "Primers seem to be attached" in outcome.tidied.warnings[0]
    assert list(outcome.size.values()) == [200] * 10
    assert all(template in outcome.form[read] for read, template in template_of.items())
    if primers[0] == F515:
        assert outcome.form == template_of
        assert re.search("515F.*806R", outcome.tidied.warnings[0])


def test_primers_on_noisy_reads_of_both_strands(rng, v4):
    template_of, reads = amplified(rng, v4, F515, R806, lambda: noise(rng, rng.randrange(8)), 30, 0.01)
    template_of = {
        reverse_complement(read) if rng.random() < 0.5 else read: t for read, t in template_of.items()
    }
    outcome = Outcome(dict.fromkeys(template_of, 1), threads=2)
    right = sum(len(outcome.form[read]) == len(template) for read, template in template_of.items())
    assert right > 0.98 * len(reads)


def test_only_some_samples_have_primers(rng, v4):
    template_of, reads = amplified(rng, v4[:10], F515, R806)
    assert Outcome(dict(reads) | falling(v4)).form == template_of | dict(zip(v4, v4, strict=True))


def test_the_inner_site_of_a_longer_amplicon_is_kept(rng, genes):
    v3v4 = [region(gene, "CCTACGGGAGGCAGCAG") for gene in genes[:10]]
    assert Outcome(falling(v3v4)).untouched
    template_of, reads = amplified(rng, v3v4, F341, R806)
    assert Outcome(reads).form == template_of


@pytest.mark.parametrize("lead", [8, 20, 60])
def test_an_amplicon_that_starts_near_a_site_is_kept(rng, genes, lead):
    starts = [gene.index("GTGCCAGCAGCCGCGGTAA") - lead for gene in genes]
    amplicons = [gene[start : start + 230] for gene, start in zip(genes, starts, strict=True)]
    assert Outcome(falling(amplicons)).untouched
    ragged = Counter(amplicon[rng.randrange(5) :] for amplicon in amplicons * 30)
    assert not Outcome(ragged).tidied.warnings


def test_two_alleles_near_an_end_are_not_a_primer(v4):
    allele = v4[0][:12] + "ACGT".replace(v4[0][12], "")[0] + v4[0][13:]
    assert Outcome(falling([allele, *v4])).untouched


def with_all_joins(members):
    """A mock community after denoising: each join occurs once, however many reads it had."""
    joins = {a[:cut] + b[cut:] for a in members for b in members for cut in range(10, 240)}
    return sorted(joins)


@pytest.mark.parametrize("first", [0, 8, 16])
@pytest.mark.parametrize("count", [60, 300, 700])
def test_chimeras_without_abundances_are_not_a_primer(rng, v4, first, count):
    members = v4[first : first + 8]
    joins = with_all_joins(members)
    for _ in range(5):
        assert not Outcome(dict.fromkeys(members + rng.sample(joins, count), 1)).tidied.warnings


@pytest.mark.parametrize("primers", [(F515, R806), (UNLISTED_F, UNLISTED_R)], ids=["listed", "unlisted"])
def test_primers_are_found_among_chimeras_without_abundances(rng, v4, primers):
    templates = v4[:8] * 20 + rng.sample(with_all_joins(v4[:8]), 200)
    barcodes = [noise(rng, 20) for _ in range(4)]
    template_of, reads = amplified(rng, templates, *primers, lambda: rng.choice(barcodes), copies=3)
    outcome = Outcome(dict.fromkeys(reads, 1))
    assert all(template in outcome.form[read] for read, template in template_of.items())
    assert len(outcome.size) <= len(set(templates))


@pytest.mark.parametrize("copies", [40, 400])
def test_ragged_copies_merge(rng, v4, copies):
    templates = v4[:12]
    reads = [(t[rng.randrange(9) : len(t) - rng.randrange(21)], t) for t in templates * copies]
    outcome = Outcome(Counter(read for read, _ in reads))
    assert all(outcome.form[read] in template for read, template in reads)
    assert min(sorted(outcome.size.values())[-12:]) >= 0.9 * copies


def test_ambiguous_copies_merge(rng, v4):
    reads = {}
    for template in v4[:5]:
        start = rng.randrange(200)
        reads[template[:start] + "N" * 25 + template[start + 25 :]] = template
        reads[template.replace("A", "R", 3)] = template
    outcome = Outcome(dict.fromkeys(reads, 20) | falling(v4))
    assert all(outcome.form[read] == template for read, template in reads.items())


@pytest.fixture
def family(v4):
    """A parent, another, and their chimera, which has the last 70 bases of the other."""
    return v4[0], v4[15], v4[0][:-70] + v4[15][-70:]


@pytest.mark.parametrize("size", [1, 50, 5000])
@pytest.mark.parametrize("ending", ["", "N" * 70], ids=["short", "unknown"])
def test_a_read_that_fits_parent_and_chimera_never_joins_the_chimera(family, size, ending):
    parent, other, chimera = family
    read = parent[:-70] + ending
    outcome = Outcome({parent: 900, other: 800, chimera: 10, read: size})
    assert outcome.size[chimera] == 10
    assert outcome.form[read] == (parent if size < 900 else read)


@pytest.mark.parametrize("parent_form", [slice(6, None), slice(None, -70)])
def test_a_chimera_does_not_take_the_copies_of_a_shorter_parent(family, parent_form):
    parent, other, chimera = family
    outcome = Outcome({parent[parent_form]: 900, other: 800, chimera: 10, parent[:-80]: 5})
    assert outcome.form[chimera] == chimera
    assert outcome.size[chimera] == 10


def test_a_chimera_that_outnumbers_each_ragged_copy_of_its_parent(family):
    parent, other, chimera = family
    copies = {parent[start:stop]: 1 for start in range(8) for stop in range(150, len(parent) + 1, 4)}
    assert Outcome(copies | {other: 800, chimera: 4}).size[chimera] == 4


def test_a_read_that_fits_two_alike_stays_alone(family):
    parent, _, relative = family
    assert Outcome({parent: 90, relative: 100, parent[:-70]: 9}).untouched


def test_concatemers_are_flagged(rng, v4):
    a, b, c = v4[0], v4[9], v4[17]
    linker = reverse_complement(synthesised(rng, R806)) + synthesised(rng, F515)
    joined = [a + a, a + b, b + linker + c, c + a[:60], a + b + c, mutated(rng, b + c, 0.02), b + a[-90:]]
    folded = [a + reverse_complement(a), b + reverse_complement(c), c + reverse_complement(c)[:50]]
    folded += [reverse_complement(b) + a, a[:126] + reverse_complement(a[:126])]
    assert Outcome(falling(v4) | dict.fromkeys(joined + folded, 1)).concatemers == {*joined, *folded}
    assert Outcome(dict.fromkeys([*v4, a + b, folded[1]], 1)).concatemers == {a + b, folded[1]}


def test_spacers_of_any_length_are_told_from_concatemers(rng):
    """Unalignable amplicons of 120 to 900 bases, some with long tandem or inverted repeats."""
    plain = [noise(rng, rng.randrange(120, 900)) for _ in range(30)]
    unit = noise(rng, 130)
    insides = [unit * 3, unit + noise(rng, 9) + reverse_complement(unit), "AT" * 150, noise(rng, 20) * 12]
    repetitive = [noise(rng, 200) + inside + noise(rng, 200) for inside in insides]
    shortest = min(plain, key=len)
    joined = {plain[0] + plain[1], plain[2] + plain[3][:50], shortest + shortest}
    reads = falling(plain) | dict.fromkeys([*repetitive, *joined], 2)
    assert Outcome(reads).concatemers == joined


def test_an_amplicon_that_spans_two_others_is_no_concatemer(genes):
    v3v4 = [region(gene, "CCTACGGGAGGCAGCAG") for gene in genes[:10]]
    parts = [part for whole in v3v4 for part in whole.split("GTGCCAGCAGCCGCGGTAA")]
    assert not Outcome(dict.fromkeys(parts, 100) | dict.fromkeys(v3v4, 30)).concatemers


@pytest.mark.parametrize("taxa", [1, 10])
@pytest.mark.parametrize(
    ("before", "after", "reads"),
    [(0, 19, 1), (0, 19, 40), (0, 0, 10), (50, 19, 10)],
    ids=["one site, rare", "one site", "no gap", "long gap"],
)
def test_a_rare_amplicon_that_spans_two_others_is_kept_whole(genes, taxa, before, after, reads):
    v3v4 = [region(gene, "CCTACGGGAGGCAGCAG") for gene in genes[:taxa]]
    sites = [whole.index("GTGCCAGCAGCCGCGGTAA") for whole in v3v4]
    v3 = [whole[: site - before] for whole, site in zip(v3v4, sites, strict=True)]
    v4 = [whole[site + after :] for whole, site in zip(v3v4, sites, strict=True)]
    linker = reverse_complement("GGACTACAAGGGTATCTAAT") + "GTGCCAGCAGCCGCGGTAA"
    twice = {v4[0] + linker + v4[-1], v3[-1] + linker + v3[0]}
    outcome = Outcome(dict.fromkeys(v3 + v4, 1000) | dict.fromkeys(v3v4, reads) | dict.fromkeys(twice, 2))
    assert outcome.concatemers == twice
    assert all(outcome.form[whole] == whole for whole in v3v4)


def test_blind_joins_of_two_regions_are_concatemers(genes):
    v3, v4 = region(genes[0], "CCTACGGGAGGCAGCAG").split("GTGCCAGCAGCCGCGGTAA")
    joined = {a + b for a in (v3, v4) for b in (v3, v4)}
    assert Outcome({v3: 1000, v4: 1000} | dict.fromkeys(joined, 6)).concatemers == joined
