"""Primers are cut whole and only where they are, and every amplicon of a library is kept."""

import random
from collections import Counter

import pytest
from libraries import MARKERS, Library
from raw_reads import FORWARD, REVERSE, counts_of, fastq, fragments, random_dna, save, save_pair

import catch_ml
from catch_ml import CatchError
from catch_ml.core.letters import reverse_complement
from catch_ml.tidying.known_primers import PRIMERS, primer_named

UNLISTED = "TGACCYTAGCARTTCGAWGCTAC", "CATTGGACSTTAGCYGAATCGTA"
UNLISTED_PLAIN = "TGACCTTAGCAGTTCGAAGCTAC", "CATTGGACCTTAGCTGAATCGTA"


def members(marker, count=6, reads=30, seed=0):
    return dict.fromkeys(MARKERS[marker].members(random.Random(seed), count), reads)


def unrelated(count=6, reads=30, length=200):
    rng = random.Random(count)
    return {random_dna(rng, length): reads for _ in range(count)}


def primers_of(marker):
    return MARKERS[marker].forward, MARKERS[marker].reverse


def by_amplicon(prepared):
    return {name: counts_of(own.amplicons) for name, own in prepared.by_amplicon.items()}


def common_sequences(prepared):
    return {sequence for sequence, reads in counts_of(prepared.amplicons).items() if reads >= 8}


def test_every_listed_primer_is_cut_exactly(tmp_path):
    inserts, wrong = unrelated(4, 16, 120), []
    for number, primer in enumerate(PRIMERS):
        partner = primer_named("trnL-h" if primer.forward else "LCO1490")
        pair = (primer.sequence, partner.sequence)[:: 1 if primer.forward else -1]
        reads = save(tmp_path / "A.fq", fastq(fragments(inserts, pair, seed=number)))
        if counts_of(catch_ml.prepare(reads).amplicons) != inserts:
            wrong.append(primer.name)
    assert wrong == []


@pytest.mark.parametrize("marker", ["COI", "12S", "18S V4", "fITS7"])
@pytest.mark.parametrize("lead", ["tags", "spacers", "random"])
def test_tags_and_spacers_go_with_their_primers_on_either_strand(tmp_path, marker, lead):
    library = Library.of({marker: 6}, lead=lead, mixed=True, cycles=300)
    prepared = catch_ml.prepare(library.save(tmp_path))
    assert common_sequences(prepared) == set(library.members[marker])


def test_a_rarer_version_of_a_primer_is_not_presumed_from_conserved_bases(tmp_path):
    """TAReukREV3_modified goes on with the three bases that follow TAReukREV3 in the gene."""
    inserts = {insert + "CTTGCCAAGGATGTTTTCA": reads for insert, reads in unrelated().items()}
    save_pair(tmp_path, fragments(inserts, primers_of("18S V4")))
    assert counts_of(catch_ml.prepare(tmp_path).amplicons) == inserts


@pytest.mark.parametrize("marker", ["V4", "V3-V4", "ITS1", "ITS2", "18S V4"])
@pytest.mark.parametrize("strand", [str, reverse_complement])
@pytest.mark.parametrize("cycles", [130, 200, None])
def test_sites_inside_reads_without_primers_stay(tmp_path, marker, strand, cycles):
    reads = Counter(strand(insert)[:cycles] for insert in Counter(members(marker)).elements())
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", fastq(fragments(reads))))
    assert counts_of(prepared.amplicons) == reads


def test_poor_last_cycles_are_no_primer(tmp_path):
    """Every template has the same wrong base in the same late cycles, as in a tired reverse read."""
    rng, records = random.Random(0), []
    for number, insert in enumerate(Counter(members("V4", reads=100)).elements()):
        read = reverse_complement(insert)[:240]
        tail = "".join(
            "C" if place % 5 == 0 and rng.random() < 0.3 else base for place, base in enumerate(read[220:])
        )
        records.append(f"@r{number}\n{read[:220]}{tail}\n+\n{'I' * 220}{'9' * 20}\n")
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", "".join(records)))
    assert set(prepared.amplicon_of) == {"no primers"} and set(prepared.amplicons.lengths) == {240}


@pytest.mark.parametrize(
    ("primers", "spacers", "cause"),
    [
        (UNLISTED, 0, "begin in different ways"),
        (UNLISTED_PLAIN, 5, "begin in different ways"),
        ((FORWARD, UNLISTED[1]), 0, "begin in different ways"),
        ((FORWARD, UNLISTED_PLAIN[1]), 0, "have 515F at one end"),
        ((FORWARD + "RCGYA", REVERSE), 0, "past 515F"),
    ],
)
@pytest.mark.parametrize("mixed", [False, True])
def test_unlisted_primers_are_asked_for(tmp_path, primers, spacers, cause, mixed):
    inserts = unrelated()
    save_pair(tmp_path, fragments(inserts, primers, spacers, mixed))
    with pytest.raises(CatchError, match=f"{cause}.*not listed.*--forward-primer"):
        catch_ml.prepare(tmp_path)
    prepared = catch_ml.prepare(tmp_path, forward_primer=primers[0], reverse_primer=primers[1])
    assert counts_of(prepared.amplicons) == inserts


def test_relatives_that_differ_near_an_end_are_no_primer(tmp_path):
    inserts = unrelated()
    for place, insert in enumerate(list(inserts), 3):
        inserts[insert[: 3 * place] + reverse_complement(insert[3 * place]) + insert[3 * place + 1 :]] = 20
    save_pair(tmp_path, fragments(inserts))
    assert counts_of(catch_ml.prepare(tmp_path).amplicons) == inserts


def test_an_end_without_a_primer(tmp_path):
    varied = unrelated()
    conserved = {insert + "GGATCCATTGACGGTCAATC": reads for insert, reads in varied.items()}
    for inserts, settings in (varied, {}), (conserved, {"reverse_primer": "None"}):
        save_pair(tmp_path, fragments(inserts, (FORWARD, "")))
        assert counts_of(catch_ml.prepare(tmp_path, **settings).amplicons) == inserts


@pytest.mark.parametrize("paired", [True, False])
def test_an_amplicon_too_rare_for_the_survey_is_kept(tmp_path, paired):
    """Its reads come last, and are 0.2% of the library."""
    major, minor = members("V4", reads=1000), members("trnL", 1, 12)
    molecules = fragments(major, primers_of("V4")) + fragments(minor, primers_of("trnL"), 3)
    save_pair(tmp_path, molecules, length=300, name="A_R{}.fq")
    prepared = catch_ml.prepare(tmp_path, forward_only=None if paired else True)
    assert by_amplicon(prepared) == {"515F/806R": major, "trnL-g/trnL-h": minor}


def test_amplicons_that_share_or_overlap_a_primer_are_cut_by_their_own(tmp_path):
    amplicons = {
        "V4": "515F/806R",
        "V4-V5": "515F/926R",
        "V3-V4": "341F/805R",
        "12S": "MiFish-U-F/MiFish-U-R",
    }
    inserts = {marker: members(marker, reads=100 if marker == "V4" else 10) for marker in amplicons}
    molecules = [
        each for marker in amplicons for each in fragments(inserts[marker], primers_of(marker), 4, True)
    ]
    random.Random(0).shuffle(molecules)
    save_pair(tmp_path, molecules, length=300)
    expected = {name: inserts[marker] for marker, name in amplicons.items()}
    assert by_amplicon(catch_ml.prepare(tmp_path)) == expected
    for order in (1, -1):
        forward, reverse = (
            list(names)[::order] for names in zip(*(name.split("/") for name in expected), strict=True)
        )
        assert (
            by_amplicon(catch_ml.prepare(tmp_path, forward_primer=forward, reverse_primer=reverse))
            == expected
        )


def test_given_primers_choose_among_amplicons_with_a_warning(tmp_path):
    wanted = members("V4")
    save_pair(
        tmp_path, fragments(wanted, primers_of("V4")) + fragments(members("12S", 3, 10), primers_of("COI"))
    )
    prepared = catch_ml.prepare(tmp_path, forward_primer="515f-y", reverse_primer="806RB")
    assert counts_of(prepared.amplicons) == wanted
    assert "Reads of mlCOIintF/jgHCO2198 were dropped" in prepared.warnings[0]


def test_a_second_amplicon_with_unlisted_primers_is_asked_for_and_one_with_none_is_kept(tmp_path):
    major, minor = members("V4", reads=100), unrelated(4, 15)
    molecules = fragments(major, primers_of("V4"))
    save_pair(tmp_path, molecules + fragments(minor, UNLISTED_PLAIN))
    with pytest.raises(CatchError, match="some reads lack the primers of the others.*" + UNLISTED_PLAIN[0]):
        catch_ml.prepare(tmp_path)
    save_pair(tmp_path, molecules + fragments(minor))
    assert by_amplicon(catch_ml.prepare(tmp_path)) == {"515F/806R": major, "no primers": minor}


def test_damaged_primers_and_chimeras_of_two_markers_make_no_amplicon(tmp_path):
    its, v4, rng = members("ITS2", reads=200), members("V4", reads=100), random.Random(0)
    molecules = fragments(its, primers_of("ITS2")) + fragments(v4, primers_of("V4"))
    damaged = [random_dna(rng, 20) + molecule[20:] for molecule in molecules[:20]]
    crossed = [
        first[:100] + second[-100:] for first, second in zip(molecules[:12], molecules[::-1], strict=False)
    ]
    save_pair(tmp_path, molecules + damaged + crossed, length=400)
    prepared = catch_ml.prepare(tmp_path)
    assert by_amplicon(prepared) == {"ITS3/ITS4": its, "515F/806R": v4}


def test_spacers_of_two_amplicons_are_no_barcodes(tmp_path):
    library = Library.of({"V3-V4": 6, "V4": 6, "12S": 6}, lead="spacers", cycles=300)
    assert len(catch_ml.prepare(library.save(tmp_path)).by_amplicon) == 3


@pytest.mark.parametrize("primers", [None, primers_of("trnL"), UNLISTED_PLAIN])
def test_the_shortest_length_follows_the_marker(tmp_path, primers):
    rng = random.Random(0)
    inserts = {f"ATCC{random_dna(rng, length)}AAGG": 30 for length in (6, 20, 35, 45, 60)}
    save_pair(tmp_path, fragments(inserts | {"AC": 40}, primers), length=150)
    given = dict(zip(("forward_primer", "reverse_primer"), UNLISTED_PLAIN, strict=True))
    prepared = catch_ml.prepare(tmp_path, **given if primers == UNLISTED_PLAIN else {})
    assert counts_of(prepared.amplicons) == inserts


@pytest.mark.parametrize("marker", ["V4", "ITS2"])
@pytest.mark.parametrize("cycles", [75, 100])
def test_a_short_reads_primer_is_not_also_its_far_primer(tmp_path, marker, cycles):
    inserts, forward = members(marker), MARKERS[marker].forward
    reads = save(tmp_path / "A.fq", fastq(fragments(inserts, primers_of(marker)), cycles))
    expected = Counter(insert[: cycles - len(forward)] for insert in Counter(inserts).elements())
    assert counts_of(catch_ml.prepare(reads).amplicons) == expected


def test_damaged_primers_of_joined_pairs_are_no_unlisted_ones(tmp_path):
    rng, molecules = random.Random(0), fragments(members("V3-V4", reads=300), primers_of("V3-V4"))
    molecules[::25] = [random_dna(rng, 17) + molecule[17:] for molecule in molecules[::25]]
    save_pair(tmp_path, molecules, length=110)
    assert catch_ml.prepare(tmp_path).dropped["no_primer"].sum() == len(molecules[::25])


def test_a_shorter_amplicon_among_long_reads_has_its_own_least_length(tmp_path):
    genes, spacers = unrelated(4, 40, 1450), unrelated(3, 10, 550)
    whole = [primer_named(name).sequence for name in ("27F", "1492R", "ITS1F", "ITS4")]
    molecules = fragments(genes, whole[:2], mixed=True) + fragments(spacers, whole[2:], mixed=True)
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", fastq(molecules, quality="~")))
    assert by_amplicon(prepared) == {"27F/1492R": genes, "ITS1F/ITS4": spacers}


@pytest.mark.parametrize("marker", ["V4", "ITS1"])
def test_single_reads_that_start_after_their_primer_lose_only_the_far_one(tmp_path, marker):
    """As with the Earth Microbiome Project's protocols. A site near the start is the gene's."""
    inserts = {each: 30 for each in members(marker, 40) if len(each) < 265}
    molecules = [
        each + "CGAACTCTCGTACGATCTCGTATGCCGTCTTCTGCTTG" + "A" * 200
        for each in fragments(inserts, ("", MARKERS[marker].reverse))
    ]
    reads = save(tmp_path / "A.fq", fastq(molecules, 300))
    assert counts_of(catch_ml.prepare(reads).amplicons) == inserts


def test_a_site_next_to_the_first_primer_is_not_the_far_one(tmp_path):
    """LR0R follows ITS4, and is all that is listed in the few short products that reach the adapter."""
    inserts = {reverse_complement(each): 150 for each in members("ITS2")}
    molecules = fragments(inserts, (MARKERS["ITS2"].reverse, ""), 6)
    rng = random.Random(0)
    short = [
        molecule[: molecule.index("CGGGTAT") + 7] + "GATTACA" * 8 + random_dna(rng, 8)
        for molecule in molecules[:20]
    ]
    prepared = catch_ml.prepare(save(tmp_path / "A.fq", fastq(molecules + short, 200)))
    assert set(prepared.amplicon_of) == {"ITS4"} and len(common_sequences(prepared)) == len(inserts)


def test_single_reads_from_both_ends_give_each_taxon_once(tmp_path):
    inserts = members("V3-V4", reads=60)
    prepared = catch_ml.prepare(
        save(tmp_path / "A.fq", fastq(fragments(inserts, primers_of("V3-V4"), mixed=True), 150))
    )
    assert set(prepared.amplicons.sequences) == {insert[:133] for insert in inserts}
    assert "lack a primer" in prepared.warnings[0]


def test_primers_may_be_given_with_their_overhangs(tmp_path):
    inserts = members("V4")
    save_pair(tmp_path, fragments(inserts, primers_of("V4")))
    forward, reverse = (
        "TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG" + FORWARD,
        "GTCTCGTGGGCTCGGAGATGTGTATAAGAGACAG" + REVERSE,
    )
    assert (
        counts_of(catch_ml.prepare(tmp_path, forward_primer=forward, reverse_primer=reverse).amplicons)
        == inserts
    )


def test_two_strains_that_differ_in_a_degenerate_site_of_the_gene_are_not_cut_there(tmp_path):
    first = next(each for each in members("V4", 40) if "ATTGGGCGTAAAGCG" in each)
    inserts = {first: 80, first.replace("ATTGGGCG", "ACTGGGCG"): 60}
    save_pair(tmp_path, fragments(inserts))
    assert counts_of(catch_ml.prepare(tmp_path).amplicons) == inserts
