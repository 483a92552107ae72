"""Sequence files and tables in the forms that people have, against the clean form."""

import bz2
import gzip
import io
import json
import lzma
import textwrap
import zipfile

import pandas as pd
import pytest
from Bio import SeqIO

from catch_ml import CatchError, read_study
from catch_ml.core.letters import as_dna
from catch_ml.formats import sources
from catch_ml.formats.sequences import read_records


@pytest.fixture
def save(tmp_path):
    def save(content, name="reads.fasta"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def totals(study):
    return dict(zip(study.amplicons.sequences, study.amplicons.sizes.tolist(), strict=True))


def true_totals(community):
    return {sequence: sum(community.counts[name]) for name, sequence in community.sequences.items()}


def assert_counts(study, community):
    amplicons = study.amplicons
    found = pd.DataFrame(amplicons.counts.toarray(), amplicons.sequences, amplicons.samples)
    assert found.shape == (len(community.sequences), 3)
    for name, sequence in community.sequences.items():
        assert tuple(found.loc[sequence, list(community.samples)]) == community.counts[name]


def on_letters(change):
    return lambda text: "".join(f"{line if line[0] == '>' else change(line)}\n" for line in text.split())


def on_rows(change):
    """`change` takes the number and the cells of each row of a TSV."""
    return lambda text: "".join(
        "\t".join(map(str, change(number, line.split("\t")))) + "\n"
        for number, line in enumerate(text.splitlines())
    )


FASTA_FORMS = {
    "crlf and mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n \n" + text.replace("\n>", " \n\n>").rstrip(),
    "wrapped": on_letters(lambda letters: " \n".join(textwrap.wrap(letters, 60))),
    "lower-case RNA": on_letters(lambda letters: letters.lower().replace("t", "u")),
    "aligned": on_letters(lambda letters: f"..{'-'.join(letters)}..."),
    "among fields": lambda text: text.replace(";size=", ";clustersize=1;size=").replace("0\n", "0;ee=1; x\n"),
    "after a description": lambda text: text.replace(";size=", " some gene;Size="),
    "ab": lambda text: text.replace(";size=", "/ab=").replace("0\n", "0/\n"),
    "exponent": lambda text: text.replace("0\n", "e+01\n"),
    "gzip twice": lambda text: gzip.compress(text[:700].encode()) + gzip.compress(text[700:].encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("block", [7, 1 << 19])
@pytest.mark.parametrize("form", FASTA_FORMS)
def test_forms_of_fasta(form, block, community, save, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", block)
    study = read_study(save(FASTA_FORMS[form](community.fasta()), "named_wrongly.fq.gz"))
    assert totals(study) == true_totals(community)
    assert study.amplicons.has_abundances


@pytest.mark.parametrize("block", [1, 5, 23, 1 << 19])
@pytest.mark.parametrize(
    "text",
    [
        "@a x\nACGT\n+\n@III\n@b\n\n+\n\n@c\nAC\n+c\n+>",
        "@a x\nAC\nGT\n+\n@I\n@I\n@b\nACG\nT\n+\n+II\n+\n\n\n",
        "@a\nACGT \n+\nIIII \n@b\nAC \n+\nII \n",
    ],
)
def test_fastq_agrees_with_biopython(text, block, save, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", block)
    found = "".join(records.text() for records in read_records(save(text)))
    assert found == "".join(record.format("fastq") for record in SeqIO.parse(io.StringIO(text), "fastq"))


def test_references_are_plain_dna(save):
    batches = read_records(save(">a Bacteria;x\n..ac-gu\nRn\n>a\nxT\n"))
    assert [dna for it in batches for dna in as_dna(it.letters, it.headers, "")] == ["ACGTRN", "NT"]


def test_final_number_is_an_abundance_only_on_request(community, save):
    path = save(community.fasta("{id}_{size}"))
    assert not read_study(path).amplicons.has_abundances
    assert totals(read_study(path, underscore_sizes=True)) == true_totals(community)


@pytest.mark.parametrize(
    ("text", "expected"),
    [(">a\nAC\n>b\nac\n", True), (">a\n\n>b\n\n>c\nAC\n", False), (">a;size=1\nAC\n>b;size=1\nAG\n", False)],
)
def test_abundances_need_a_repeated_sequence(text, expected, save):
    assert read_study(save(text)).amplicons.has_abundances == expected


def raw_reads(community):
    for name, sequence in community.sequences.items():
        for sample, reads in zip(community.samples, community.counts[name], strict=True):
            yield from [(sample, sequence)] * reads


@pytest.mark.parametrize("header", ["{sample}_{serial} read", "r{serial};sample={sample};"])
def test_samples_in_headers(header, community, save):
    reads = enumerate(raw_reads(community))
    text = "".join(f">{header.format(sample=s, serial=n)}\n{sequence}\n" for n, (s, sequence) in reads)
    assert_counts(read_study(save(text)), community)


def test_coordinates_in_ids_are_not_samples(community, save):
    reads = enumerate(raw_reads(community))
    text = "".join(f">M1_1101_{n // 100}_{n % 100}\n{sequence}\n" for n, (_, sequence) in reads)
    assert read_study(save(text)).amplicons.samples == ["reads"]


def test_files_are_samples_and_may_share_ids(save):
    paths = [
        save(">u1;size=5\nAC\n", "a/reads.fa"),
        save(">u1;size=3\nGG\n", "b/reads.fa"),
        save("", "c/x.fq"),
    ]
    study = read_study(paths)
    assert study.amplicons.samples == ["a_reads", "b_reads", "c_x"]
    assert study.amplicons.depths.tolist() == [5, 3, 0]
    assert study.unique_ids == ["u1;sample=a_reads", "u1;sample=b_reads"]


def test_names_of_uniques_do_not_depend_on_order(save):
    records = [">c;size=2\nAC\n", ">b;size=2\nAC\n", ">a;size=1\nAC\n"]
    assert [read_study(save("".join(order))).unique_ids for order in (records, records[::-1])] == [["b"]] * 2


def test_unmerged_pairs_are_refused(save):
    with pytest.raises(CatchError, match="merge the pairs"):
        read_study([save(f"@r {end}\nAC\n+\nII\n", f"gut_R{end}_001.fastq") for end in (1, 2)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">a\nACGT\n>b\nMKLE\n", "record b is not nucleotide sequence: it holds 'L'"),
        (">a;size=2\nAC\n>b\nAG\n>c\nAT\n", "2 of 3 records have no abundance, the first being b"),
        (">a;size=0.5\nAC\n", "record a has the abundance '0.5'"),
        (">a;size=-1\nAC\n", "record a has the abundance '-1'"),
        (">a 1\nAC\n>a 2\nAG\n", "id a is used twice for different sequences"),
        (">a\nAC\n>\nAG\n", "record 2 has no usable id"),
        (">a\nAC\n>b\n" + "A" * 20_001, "record b is longer than the limit of 20,000"),
        ("@a\nACGT\n+\nIIII\n@b\nACGT\n+\nII", "truncated in record @b"),
        ("@a\nACGT\n+\nIIIII\n", "one quality for each base"),
        ("<html>Not found</html>\n", "not FASTA or FASTQ"),
        ("ACGTACGTACGTACGTACGTACGT\n", "not FASTA or FASTQ"),
        (b">caf\xe9\nAC\n", "not UTF-8"),
        (gzip.compress(b">a\nACGT\n" * 99)[:-9], "truncated"),
        (gzip.compress(b">a\nACGT\n")[:10] + b"\xff" * 40, "damaged"),
        (bz2.compress(b">a\nACGT\n")[:10] + b"\xff" * 40, "damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faulty_sequence_files(content, message, save):
    with pytest.raises(CatchError, match=f"reads.fasta: .*{message}"):
        read_study(save(content))


def transposed(text):
    return "".join("\t".join(row) + "\n" for row in zip(*map(str.split, text.splitlines()), strict=True))


def total(number, cells, name="total"):
    return sum(map(int, cells[1:])) if number else name


TABLE_FORMS = {
    "csv from Excel": lambda text: (
        "\ufeffsep=;\r\n" + text.replace("\t", ";").replace("\n", ";\r\n") + ";;;\r\n"
    ),
    "spaced commas": lambda text: text.replace("\t", ", "),
    "blanks": lambda text: text.replace("\t", " "),
    "title": lambda text: "Run 7, spring\t\t\t\n\nExported\ttoday\n" + text.replace("\nreal3", "\n \nreal3"),
    "quoted": on_rows(lambda number, cells: [f'"{cell}"' for cell in cells]),
    "header one short": lambda text: text.removeprefix("id\t"),
    "unnamed ids": lambda text: text.removeprefix("id"),
    "row numbers": on_rows(lambda number, cells: [number or "", *cells]),
    "ids last": on_rows(lambda number, cells: cells[::-1]),
    "sizes in ids": on_rows(lambda number, cells: [cells[0] + ";size=9" * bool(number), *cells[1:]]),
    "biom": lambda text: (
        "# Constructed from biom file\n#OTU ID"
        + on_rows(lambda n, cells: [*(f"{c}.0" if c.isdigit() else c for c in cells), "k__A; p__B"])(text)[2:]
    ),
    "notes and lengths": on_rows(
        lambda n, cells: [*cells, *(('"a\tb\nc"', 250) if n else ("note", "Length"))]
    ),
    "mothur": on_rows(lambda number, cells: [cells[0], total(number, cells), *cells[1:], ""]),
    "total under another name": on_rows(lambda number, cells: [*cells, total(number, cells, "Gesamt")]),
    "samples in rows": transposed,
    "totals in the last row": lambda text: transposed(on_rows(lambda n, c: [*c, total(n, c)])(text)),
}


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_forms_of_tables(form, community, save):
    table = save(TABLE_FORMS[form](community.table()), "table.txt")
    assert_counts(read_study(save(community.fasta("{id}")), table=table), community)


@pytest.mark.parametrize("turn", [str, transposed])
def test_numbers_as_ids_and_sample_names(turn, community, save):
    fasta = "".join(f">{n}\n{sequence}\n" for n, sequence in enumerate(community.sequences.values(), 1))
    table = on_rows(lambda n, cells: [n, *cells[1:]] if n else ["id", 1, 2, 3])(community.table())
    study = read_study(save(fasta), table=save(turn(table), "table.tsv"))
    assert study.amplicons.samples == ["1", "2", "3"]
    assert totals(study) == true_totals(community)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("185", "n/a"), "line 2 has 'n/a' in column 'gut'"),
        (lambda text: text.replace("185", ""), "line 2 has '' in column 'gut'"),
        (lambda text: text.replace("185", "inf"), "line 2 has 'inf'"),
        (on_rows(lambda n, c: [c[0], f"1,{n}00" if n > 1 else c[1], *c[2:]]), "line 3 has '1,200'"),
        (on_rows(lambda n, c: [c[0], f"1,{n}00" if n else c[1], *c[2:]]), "line 2 has '1,100'"),
        (lambda text: text.replace("185", "0.25"), "holds fractions"),
        (lambda text: text.replace("185", "-1"), "a bad value"),
        (lambda text: text.replace("185", "1\t85"), "line 2 has more cells"),
        (lambda text: text.replace("real2", '"real2'), "line 3 opens a quote"),
        (lambda text: text[:-3], "line 13 has '' in column 'soil'"),
        (lambda text: text.replace("skin", "gut"), "sample name 'gut' is used twice"),
        (lambda text: text.replace("real2", "real1"), "id 'real1' is used twice"),
        (lambda text: text.replace("real2", "x"), r"1 only in the table \(first: x\).*first: real2"),
        (lambda text: text + "Total\t1\t1\t1\n", "first: Total"),
        (lambda text: text.partition("\n")[2], "add a header row"),
        (on_rows(lambda n, cells: cells[1:]), "no column that holds the sequences or their ids"),
        (lambda text: "", "the table is empty"),
        (lambda text: text.encode("utf-16-le"), "save it as UTF-8"),
        (lambda text: gzip.compress(b"X\n\0\0\0\3"), "write.csv"),
        (lambda text: json.dumps({"rows": []}), "not a BIOM table"),
        (lambda text: "#Compressed Format\n#1,a\nid\ttotal\ta\nreal1\t5\t1,4\n", "line 4 is not"),
    ],
)
def test_faulty_tables(change, message, community, save):
    with pytest.raises(CatchError, match=f"table.tsv.*{message}"):
        read_study(save(community.fasta()), table=save(change(community.table()), "table.tsv"))


def test_a_truncated_hdf5_table(community, save):
    pytest.importorskip("h5py")
    with pytest.raises(CatchError, match=r"table\.biom.*not a BIOM table"):
        read_study(save(community.fasta()), table=save(b"\x89HDF\r\n\x1a\n", "table.biom"))


def test_a_table_of_sequences_pairs_with_a_fasta_by_sequence(community, save):
    table = on_rows(lambda n, cells: [community.sequences.get(cells[0], ""), *cells[1:]])(community.table())
    assert_counts(read_study(save(community.fasta()), table=save(table, "seqtab.tsv")), community)


def test_samples_named_after_barcodes_are_not_the_sequences(community):
    barcodes = [f"ACGTACGTAC-{base * 10}" for base in "ACG"]
    frame = pd.DataFrame(community.counts, barcodes).rename(columns=community.sequences)
    assert [read_study(table).amplicons.samples for table in (frame, frame.T)] == [barcodes] * 2


def test_objects_in_memory(community):
    frame = pd.DataFrame(community.counts, community.samples).rename(columns=community.sequences)
    records = list(SeqIO.parse(io.StringIO(community.fasta()), "fasta"))
    for reads in (true_totals(community), frame.sum(), iter(records)):
        assert totals(read_study(reads)) == true_totals(community)
    for reads in (frame, frame.T, read_study(frame).amplicons):
        assert_counts(read_study(reads), community)
    assert_counts(read_study(records, table=pd.DataFrame(community.counts, community.samples)), community)


def test_an_archive_of_the_wrong_kind_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.qza", "w") as archive:
        archive.writestr("0/metadata.yaml", "uuid: 0\ntype: FeatureTable[Frequency]\n")
    with pytest.raises(CatchError, match=r"holds FeatureTable\[Frequency\] where FeatureData\[Sequence\]"):
        read_study(tmp_path / "table.qza")


def test_a_shared_file_pairs_with_mothurs_representatives(community, save):
    otus = {name: f"Otu{number:02}" for number, name in enumerate(community.sequences, 1)}
    fasta = "".join(
        f">{name}\t{otus[name]}|9|gut-soil\n{bases}\n" for name, bases in community.sequences.items()
    )
    shared = pd.DataFrame(community.counts, community.samples).rename(columns=otus).iloc[:, ::-1]
    shared = shared.assign(label=0.03, Group=shared.index, numOtus=12).set_index(
        ["label", "Group", "numOtus"]
    )
    study = read_study(save(fasta), table=save(shared.to_csv(sep="\t"), "final.shared"))
    assert_counts(study, community)
    assert list(study.ids) == list(community.sequences)
