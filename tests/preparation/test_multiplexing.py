import random
from contextlib import nullcontext

import pytest
from raw_reads import FORWARD, REVERSE, counts_of, ends_of, fragments, random_dna, records, save

import catch_ml
from catch_ml import CatchError
from catch_ml.core.letters import reverse_complement

READS = 800
PRIMERS = FORWARD, REVERSE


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


def save_pool(folder, molecules, headers=None):
    for mate, letters in enumerate(ends_of(molecules, 200, 200), 1):
        lines = (
            records([bases], f"M1:7:FC:1:1:{n}:9 {mate}:N:0:{headers[n] if headers else 1}")
            for n, bases in enumerate(letters)
        )
        save(folder / f"pool_R{mate}.fq", "".join(lines))
    return folder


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
