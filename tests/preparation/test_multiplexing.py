import random
from contextlib import nullcontext

import pytest
from pore_reads import BARCODES, letters_of, noisy_reads, relatives
from raw_reads import FORWARD, REVERSE, counts_of, ends_of, fragments, random_dna, records, save, save_archive

import catch_ml
from catch_ml import CatchError
from catch_ml.core.letters import reverse_complement

READS = 800
PRIMERS = FORWARD, REVERSE
CODES = "ACGAGTGC", "TCTCTATG", "AGACGCAC", "CGTGTCTC"
PAD = "TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG"


@pytest.fixture(scope="module")
def inserts(community):
    return {community.sequences[f"real{n}"]: READS // 8 for n in range(1, 9)}


def barcodes(samples, length=8):
    """One for each read."""
    rng = random.Random(samples)
    return rng.choices([random_dna(rng, length) for _ in range(samples)], k=READS)


def random_bases(shortest, longest):
    rng = random.Random(0)
    return [random_dna(rng, rng.randint(shortest, longest)) for _ in range(READS)]


def misread(barcode):
    """Every third copy has a wrong base."""
    rng = random.Random(0)
    places = (rng.randrange(3 * len(barcode)) for _ in range(READS))
    return [(barcode[:at] + rng.choice("ACGTN") + barcode[at + 1 :])[: len(barcode)] for at in places]


def joined(*parts):
    return list(map("".join, zip(*parts, strict=True)))


def save_pool(folder, molecules, headers=None, name="pool", tile=1):
    for mate, letters in enumerate(ends_of(molecules, 200, 200), 1):
        lines = (
            records([bases], f"M1:7:FC:1:{tile}:{n}:9 {mate}:N:0:{headers[n] if headers else 1}")
            for n, bases in enumerate(letters)
        )
        save(folder / f"{name}_R{mate}.fq", "".join(lines))
    return folder


def save_deep_samples(folder, molecules, leads=("",) * 3):
    for number, lead in enumerate(leads):
        save_pool(folder, [lead + each for each in molecules], name=f"deep{number}", tile=2 + number)


def refusal(refused=True, file="pool"):
    return pytest.raises(CatchError, match=f"{file}.*: .* never demultiplexed") if refused else nullcontext()


@pytest.mark.parametrize(
    "leads",
    [
        barcodes(2),
        barcodes(6, 5),
        barcodes(96, 12),
        joined(random_bases(2, 4), barcodes(6)),
        joined(barcodes(6), ["TATGGTAATTGT"] * READS),
    ],
)
@pytest.mark.parametrize("turned", [False, True])
def test_inline_barcodes_are_refused(tmp_path, inserts, leads, turned):
    molecules = joined(leads, fragments(inserts, PRIMERS))
    save_pool(tmp_path, list(map(reverse_complement, molecules)) if turned else molecules)
    with pytest.raises(CatchError, match=rf"pool_R{1 + turned}.fq: .* never demultiplexed"):
        catch_ml.prepare(tmp_path)


def test_barcodes_show_without_a_known_primer_or_without_shared_templates(tmp_path, inserts):
    save_pool(tmp_path, joined(barcodes(6), fragments(inserts)))
    with pytest.raises(CatchError, match="never demultiplexed"):
        catch_ml.prepare(tmp_path)
    assert counts_of(catch_ml.prepare(tmp_path, trim_left=(8, 0)).amplicons) == inserts
    own = dict(zip(sorted(set(barcodes(8))), inserts, strict=True))
    molecules = [code + fragments({own[code]: 1}, PRIMERS, seed=n)[0] for n, code in enumerate(barcodes(8))]
    with pytest.raises(CatchError, match="never demultiplexed"):
        catch_ml.prepare(save_pool(tmp_path, molecules))


@pytest.mark.parametrize(
    "leads",
    [
        misread("ACGAGTGC"),
        random.Random(0).choices(["", "T", "GT", "CGA", "ATGA", "TGCGA", "GAGTGG", "CCTGTGG"], k=READS),
        *(random_bases(length, length) for length in (3, 4, 5, 6, 12)),
        joined(random_bases(2, 4), ["ACGAGTGC"] * READS),
    ],
)
def test_spacers_random_bases_and_one_barcode_are_one_sample(tmp_path, inserts, leads):
    save_pool(tmp_path, joined(leads, fragments(inserts, PRIMERS)), misread("TTGACCAG"))
    save(tmp_path / "pool_I1.fq", records(misread("TTGACCAG"), "M1:7:FC:1:1:{0}:9"))
    assert counts_of(catch_ml.prepare(tmp_path).amplicons).keys() == inserts.keys()


def test_a_genes_own_bases_before_a_primers_site_are_no_barcodes(tmp_path, inserts):
    rng = random.Random(0)
    genes = {random_dna(rng, 10) + "AGAGTTTGATCCTGGCTCAG" + insert: 100 for insert in inserts}
    assert catch_ml.prepare(save_pool(tmp_path, fragments(genes))).amplicons.sizes.sum() == READS


@pytest.mark.parametrize("indexes", [barcodes(4), joined(["ACGTTGCA+"] * READS, barcodes(96))])
def test_several_indexes_in_the_headers_need_the_users_word(tmp_path, inserts, indexes):
    save_pool(tmp_path, fragments(inserts), indexes)
    with pytest.raises(CatchError, match="headers have the barcodes of several samples"):
        catch_ml.prepare(tmp_path)
    prepared = catch_ml.prepare(save(tmp_path / "sheet.tsv", "gut\tpool_R1.fq\tpool_R2.fq\n"))
    assert "taken as the one sample gut" in prepared.warnings[0]


def test_nanopore_reads_of_several_barcodes_are_refused(tmp_path, inserts):
    text = "".join(
        records([read], f"r{n} barcode=barcode0{n % 3}") for n, read in enumerate(fragments(inserts))
    )
    with pytest.raises(CatchError, match="never demultiplexed"):
        catch_ml.prepare(save(tmp_path / "calls.fq", text))


@pytest.mark.parametrize("name", ["pool_I1.fq", "tags.fq"])
@pytest.mark.parametrize("listed", [False, True])
def test_index_files_of_several_barcodes_are_refused(tmp_path, inserts, name, listed):
    save_pool(tmp_path, fragments(inserts))
    lines = (records([code], f"M1:7:FC:1:1:{n}:9") for n, code in enumerate(barcodes(24, 12)))
    save(tmp_path / name, "".join(lines))
    sheet = save(tmp_path / "run.files", f"pool_R1.fq pool_R2.fq {name} NONE\n")
    with pytest.raises(CatchError, match=f"{name}: .* never demultiplexed"):
        catch_ml.prepare(sheet if listed else tmp_path)


@pytest.mark.parametrize(
    ("lead", "header", "refused"),
    [
        ("{code}", "r{{0}}", True),
        ("", "M1:7:FC:1:1:{{0}}:9 1:N:0:{code}", True),
        ("", "{code}_{{0}} orig_bc=AAAAAAAAAAAA new_bc=AAAAAAAAAAAA", True),
        ("", "M1:7:FC{code}:1:1:{{0}}:9 1:N:0:{code}", False),
        ("{code}", "M1:7:FC{code}:1:1:{{0}}:9 1:N:0:1", False),
        ("", "r{code}{{0}} runid=1 barcode={code}", True),
        ("", "r{code}{{0}} runid={code} barcode={code}", False),
    ],
)
def test_samples_that_follow_one_another_are_refused_but_not_runs(tmp_path, inserts, lead, header, refused):
    reads = fragments(inserts, PRIMERS) * 3
    parts = (
        records([lead.format(code=code) + read for read in reads], header.format(code=code))
        for code in ("ACGAGTGC", "TCTCTATG")
    )
    pool = save(tmp_path / "pool.fq", "".join(parts))
    with pytest.raises(CatchError, match="never demultiplexed") if refused else nullcontext():
        catch_ml.prepare(pool)


@pytest.mark.parametrize("place", ["inline", "inline without primers", "headers", "index file"])
def test_a_small_pool_among_deep_samples_is_refused(tmp_path, inserts, place):
    molecules = fragments(inserts, None if "without" in place else PRIMERS)
    save_deep_samples(tmp_path, molecules)
    codes, molecules = barcodes(12)[:400], molecules[:400]
    save_pool(
        tmp_path, joined(codes, molecules) if "inline" in place else molecules, place == "headers" and codes
    )
    if place == "index file":
        save(tmp_path / "pool_I1.fq", records(codes, "i{0}"))
        for name in (f"deep{number}_I{mate}.fq" for number in range(3) for mate in (1, 2)):
            save(tmp_path / name, records([CODES[0]] * READS, "i{0}"))
    with refusal():
        catch_ml.prepare(tmp_path)


def test_lanes_that_usearch_relabelled_are_one_sample(tmp_path, inserts):
    reads = fragments(inserts, PRIMERS)
    save(tmp_path / "gut.fq", "".join(records(reads, f"gut_L00{lane}.{{0}}") for lane in (1, 2)))
    assert catch_ml.prepare(tmp_path).amplicons.sizes.sum() == 2 * READS


@pytest.mark.parametrize("depth", [60, 240])
@pytest.mark.parametrize("strays", [True, False])
def test_a_blank_may_have_the_barcodes_of_the_deep_samples(tmp_path, inserts, strays, depth):
    molecules = fragments(inserts, PRIMERS)
    save_deep_samples(tmp_path, molecules, CODES[:3])
    save_pool(tmp_path, joined((CODES[:3] * depth if strays else barcodes(3))[:depth], molecules[:depth]))
    with refusal(not strays):
        catch_ml.prepare(tmp_path)


def test_a_small_pool_of_very_long_reads_is_refused(tmp_path):
    gene = random_dna(random.Random(0), 4000)
    for number in range(3):
        save(tmp_path / f"deep{number}x.fq", records([gene] * 50, f"m{number}/{{0}}/ccs"))
    save(tmp_path / "pool.fq", "".join(records([gene] * 20, f"m/{n}{{0}}/ccs bc={n},{n}") for n in (1, 2)))
    with refusal():
        catch_ml.prepare(tmp_path)


def test_a_blank_in_an_archive_may_have_them_too(tmp_path, inserts):
    molecules = fragments(inserts, PRIMERS)
    samples = [[code + each for each in molecules] for code in CODES[:3]] + [
        joined(CODES[:3] * 20, molecules[:60])
    ]
    for number, reads in enumerate(samples):
        save(tmp_path / f"data/s{number}_{number}_L001_R1_001.fastq", records(reads, f"s{number}r{{0}}"))
    lines = (f"s{number},s{number}_{number}_L001_R1_001.fastq,forward\n" for number in range(4))
    save(tmp_path / "data/MANIFEST", "sample-id,filename,direction\n" + "".join(lines))
    archive = save_archive(tmp_path / "demux.qza", "SampleData[SequencesWithQuality]", tmp_path / "data")
    assert len(catch_ml.prepare(archive).amplicons.samples) == 4


def test_a_blank_may_have_few_molecules_with_random_tags(tmp_path, inserts):
    molecules = joined(random_bases(12, 12), fragments(inserts, PRIMERS))
    save_deep_samples(tmp_path, molecules, [""])
    assert len(catch_ml.prepare(save_pool(tmp_path, molecules[:6] * 10)).amplicons.samples) == 2


@pytest.mark.parametrize(
    ("leads", "primers", "refused"),
    [
        (joined([PAD] * READS, barcodes(6)), PRIMERS, True),
        (joined([PAD] * READS, barcodes(6)), None, True),
        (joined([PAD + PAD[::-1]] * READS, barcodes(96)), PRIMERS, True),
        (joined(random_bases(0, 5), [PAD] * READS, barcodes(2)), PRIMERS, True),
        (joined([PAD] * READS, misread(CODES[0])), PRIMERS, False),
        (joined([PAD] * READS, random_bases(0, 7)), PRIMERS, False),
        (joined([PAD] * READS, random_bases(8, 8)), PRIMERS, False),
    ],
)
@pytest.mark.parametrize("turned", [False, True])
def test_barcodes_behind_a_long_pad(tmp_path, inserts, leads, primers, refused, turned):
    molecules = joined(leads, fragments(inserts, primers))
    save_pool(tmp_path, list(map(reverse_complement, molecules)) if turned else molecules)
    with refusal(refused, f"pool_R{1 + turned}"):
        catch_ml.prepare(tmp_path)


@pytest.mark.parametrize("site", ["", "AGAGTTTGATCCTGGCTCAG"])
def test_copies_of_a_gene_that_differ_after_a_constant_stretch_are_one_sample(tmp_path, inserts, site):
    genes = {PAD + code + site + next(iter(inserts)): READS // 2 for code in CODES[:2]}
    assert catch_ml.prepare(save_pool(tmp_path, fragments(genes, PRIMERS))).amplicons.sizes.sum() == READS


@pytest.mark.parametrize(
    ("first", "second", "refused"),
    [
        ("gut.{0}", "soil.{0}", True),
        ("gut.1.{0};ee=0.1", "gut.2.{0};ee=0.1", True),
        ("gut.{0}/1", "soil.{0}/1", True),
        ("gut.{0}", "gut.9{0}", False),
        ("SRR1.{0}", "SRR2.{0}", False),
        ("ERR1.{0}.1", "ERR2.{0}.1", False),
        ("a{0}.1", "b{0}.1", False),
        ("M1.7.FC.1.1101.20.{0}", "M1.7.FC.1.1101.30.{0}", False),
        ("r{0};sample=gut", "q{0};sample=soil", True),
        ("m1/{0}/ccs bc=3,3", "m1/9{0}/ccs bc=4,4", True),
        ("m1/{0}/ccs\tbc:B:S,3,3", "m1/9{0}/ccs\tbc:B:S,3,4", True),
        ("m1/{0}/ccs bc=3,4", "m1/9{0}/ccs bc=4,3", False),
        ("m1/{0}/ccs bc=3,3", "m2/{0}/ccs bc=4,4", False),
        ("M1:7:FC:1:1:{0}:9 1:N:0:7", "M1:7:FC:1:2:{0}:9 1:N:0:8", True),
        ("SRR1.{0} M1:7:FC:1:1:{0}:9 1:N:0:7", "SRR1.9{0} M1:7:FC:1:2:{0}:9 1:N:0:8", True),
        ("M1:7:FC:1:1:{0}:9 1:N:0:7", "M1:8:FD:1:1:{0}:9 1:N:0:8", False),
        ("M1:7:FC:1:1:{0}:9 1:N:0:7", "M1:7:FC:2:1:{0}:9 1:N:0:8", False),
        ("SRR1.{0} 1:N:0:7", "SRR2.{0} 1:N:0:8", False),
        ("M1:7:FC:1:1:{0}:9 1:N:0:ACGAGTGC", "M1:7:FC:1:2:{0}:9 1:N:0:TCTCTATG", True),
        ("M1:7:FC:1:1:{0}:9 1:N:0:ACGAGTGC", "M1:7:FC:1:2:{0}:9 1:N:0:GGGGGGGG", False),
        ("r{0} barcode=barcode01", "q{0} barcode=barcode02", True),
        ("r{0} barcode=barcode01", "q{0} barcode=unclassified", False),
    ],
)
def test_a_second_sample_in_the_headers_of_a_twentieth(tmp_path, inserts, first, second, refused):
    reads = fragments(inserts)[:400]
    pool = save(tmp_path / "pool.fq", records(reads[20:], first) + records(reads[:20], second))
    with refusal(refused):
        catch_ml.prepare(pool)


@pytest.mark.parametrize(
    ("others", "refused"),
    [([BARCODES[1]] * 20, True), ([random_dna(random.Random(n % 10), 24) for n in range(20)], False)],
)
def test_a_twentieth_of_noisy_reads_is_a_sample_if_it_has_one_barcode(tmp_path, others, refused):
    genes = relatives(5)
    reads = noisy_reads(genes, 380)
    reads += [noisy_reads(genes, 1, barcode=code, seed=seed)[0] for seed, code in enumerate(others)]
    with refusal(refused):
        catch_ml.prepare(save(tmp_path / "pool.fq", records(letters_of(reads), "r{0}", "2")))


@pytest.mark.parametrize(("both_ends", "owned"), [(True, False), (True, True), (False, False)])
def test_a_twentieth_of_pairs_is_a_sample_if_no_jump_or_stray_explains_it(
    tmp_path, inserts, both_ends, owned
):
    def tagged(molecule, first, second):
        return CODES[first] + molecule + reverse_complement(CODES[2 + second])

    molecules = fragments(inserts, PRIMERS)
    if owned:
        save_deep_samples(tmp_path, [tagged(each, 1, 1) for each in molecules], [""])
    pool = [tagged(each, n % 20 == 0, n % 20 == (0 if both_ends else 1)) for n, each in enumerate(molecules)]
    with refusal(both_ends and not owned):
        catch_ml.prepare(save_pool(tmp_path, pool))


@pytest.mark.parametrize("place", ["forward", "reverse", "headers"])
def test_samples_that_follow_one_another_in_a_small_file_are_refused(tmp_path, inserts, place):
    molecules = fragments(inserts, PRIMERS)
    save_deep_samples(tmp_path, molecules)
    codes, molecules = [CODES[0]] * 300 + [CODES[1]] * 100, molecules[:400]
    if place == "reverse":
        molecules = joined(molecules, list(map(reverse_complement, codes)))
    save_pool(
        tmp_path, joined(codes, molecules) if place == "forward" else molecules, place == "headers" and codes
    )
    with refusal():
        catch_ml.prepare(tmp_path)


def test_several_pools_whose_samples_follow_one_another_are_refused(tmp_path, inserts):
    reads = fragments(inserts, PRIMERS) * 3
    for plate in 1, 2:
        save(
            tmp_path / f"pool{plate}x.fq",
            records([code + read for code in CODES[:2] for read in reads], f"p{plate}r{{0}}"),
        )
    with refusal():
        catch_ml.prepare(tmp_path)
