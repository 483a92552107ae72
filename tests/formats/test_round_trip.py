"""Kept plus removed is the input, in every format, whatever the verdicts are.

Each form writes a random study with other libraries or by hand, and reads the outputs back the same way.
"""

import gzip
import io
import json
import zipfile
from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from Bio import SeqIO
from scipy.sparse import csr_array

import catch_ml
from catch_ml.workflows import predict as prediction

IDS = ["NA", "007", "1e5", "1+1=2", "<b>x</b>", "sé丙", "a,b", "#1", "x'y", "true", "a|b:c", "ASV_3"]
SAMPLES = ["NA", "01", "<i>&", "taxonomy", "é,1", "2.0"]


def random_study(random):
    """Counts by id and sample, in which rows and columns may be empty, and each id's letters."""
    ids = list(random.permutation(IDS)[: random.integers(3, len(IDS))])
    samples = list(random.permutation(SAMPLES)[: random.integers(2, 5)])
    shape = len(ids), len(samples)
    counts = pd.DataFrame(random.integers(1, 9, shape) * (random.random(shape) < 0.6), ids, samples)
    counts.iloc[0, 0] = 20
    letters = {name: "".join(random.choice(list("ACGT"), 40)) for name in ids}
    letters[ids[-1]] = letters[ids[0]].lower().replace("a", "a-")
    return counts, letters


def dna(letters):
    return letters.upper().replace("-", "")


def cells(frame):
    return +Counter({(str(name), str(sample)): int(n) for (name, sample), n in frame.stack().items()})


def records_in(path):
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text("utf-8")
    parsed = SeqIO.parse(io.StringIO(text), "fastq" if ".fastq" in path.name else "fasta")
    return [(record.description, str(record.seq), str(record.letter_annotations)) for record in parsed]


def save(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def fasta(folder, letters):
    return save(
        folder / "in.fasta", "".join(f">{name} gene\n{text}\n" for name, text in reversed(letters.items()))
    )


def read_frame(path, separator, **options):
    rows = pd.read_csv(
        path, sep=separator, dtype=str, keep_default_na=False, header=None, **options
    ).to_numpy()
    return pd.DataFrame(rows[1:, 1:], rows[1:, 0], rows[0, 1:])


def delimited(folder, counts, letters, separator, name, turned=False):
    (counts.T if turned else counts.assign(note='a "b", c')).to_csv(folder / name, sep=separator)

    def read(out):
        frame = read_frame(out / f"table.{name.split('.')[1]}", separator)
        assert turned or set(frame.pop("note")) <= {'a "b", c'}
        return cells(frame.T if turned else frame)

    return fasta(folder, letters), {"table": folder / name}, read


def dada2(folder, counts, letters):
    lines = [[f'"{letters[name]}"' for name in counts.index]]
    lines += [[f'"{sample}"', *map(str, column)] for sample, column in counts.items()]

    def read(out):
        header, *rows = (line.split("\t") for line in (out / "table.tsv").read_text("utf-8").splitlines())
        names = {f'"{text}"': name for name, text in letters.items()}
        columns = [names[cell] for cell in header if cell]
        return cells(pd.DataFrame({row[0][1:-1]: row[1:] for row in rows}, columns))

    return save(folder / "seqtab.tsv", "".join("\t".join(line) + "\n" for line in lines)), {}, read


def sequence_column(folder, counts, letters):
    counts.assign(sequence=letters).to_csv(folder / "in.csv", index_label="ASV_ID")
    return (
        folder / "in.csv",
        {},
        lambda out: cells(read_frame(out / "table.csv", ",").drop(columns="sequence")),
    )


def mothur(folder, counts, letters, compressed):
    top = [
        "#Compressed Format: groupIndex,abundance.",
        "#" + "".join(f"1,{s}\t" for s in counts),
    ] * compressed
    lines = [*top, "\t".join(["Representative_Sequence", "total", *counts])]
    for name, row in counts.iterrows():
        fields = [f"{i},{n}" for i, n in enumerate(row, 1) if n] if compressed else map(str, row)
        lines.append("\t".join([name, str(row.sum()), *fields]))

    def read(out):
        written, found = (out / "table.count_table").read_text("utf-8").splitlines(), Counter()
        assert written[: len(top) + 1] == lines[: len(top) + 1]
        for name, total, *fields in map(str.split, written[len(top) + 1 :]):
            pairs = [tuple(map(int, f.split(",") if compressed else (i, f))) for i, f in enumerate(fields, 1)]
            assert sum(n for _, n in pairs) == int(total)
            found += {(name, counts.columns[i - 1]): n for i, n in pairs}
        return found

    return fasta(folder, letters), {"table": save(folder / "in.count_table", "\n".join(lines))}, read


def names_and_groups(folder, counts, letters):
    members = {name: [] for name, _ in cells(counts)}
    groups = {}
    for serial, (name, sample) in enumerate(cells(counts).elements()):
        members[name].append(f"r{serial}")
        groups[f"r{serial}"] = sample

    def read(out):
        names, samples = (
            dict(map(str.split, (out / f"table.{kind}").read_text("utf-8").splitlines()))
            for kind in ("names", "groups")
        )
        found = Counter((name, samples.pop(read)) for name in names for read in names[name].split(","))
        assert not samples
        return found

    return (
        fasta(folder, {name: letters[name] for name in members}),
        {
            "names": save(folder / "n", "".join(f"{n}\t{','.join(reads)}\n" for n, reads in members.items())),
            "groups": save(folder / "g", "".join(f"{read}\t{sample}\n" for read, sample in groups.items())),
        },
        read,
    )


def biom_table(folder, counts, letters, kind):
    biom, h5py = pytest.importorskip("biom"), pytest.importorskip("h5py")
    lineages = [{"taxonomy": ["k__A", f"s__{name}"]} for name in counts.index]
    table = biom.Table(
        counts.to_numpy(), counts.index, counts.columns, lineages, [{"pH": "7"}] * counts.shape[1]
    )
    paths = [fasta(folder, letters), folder / "in.biom"]
    if kind == "json":
        save(paths[1], table.to_json("test"))
    else:
        with h5py.File(paths[1], "w") as file:
            table.to_hdf5(file, "test")
    for index, semantic_type in enumerate(
        ["FeatureData[Sequence]", "FeatureTable[Frequency]"] * (kind == "qza")
    ):
        with zipfile.ZipFile(folder / f"{index}.qza", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("0/metadata.yaml", f"uuid: 0\ntype: {semantic_type}\n")
            archive.write(paths[index], f"0/data/{paths[index].name}")
        paths[index] = folder / f"{index}.qza"

    def read(out):
        assert h5py.is_hdf5(out / "table.biom") == (kind != "json")
        assert (out / "import-into-qiime2.sh").exists() == (kind == "qza")
        left = biom.load_table(str(out / "table.biom"))
        assert list(left.ids()) == list(counts) and left.metadata(counts.columns[0])["pH"] == "7"
        for name in left.ids("observation"):
            assert left.metadata(name, "observation")["taxonomy"] == ["k__A", f"s__{name}"]
        return cells(left.to_dataframe(dense=True))

    return paths[0], {"table": paths[1]}, read


def sample_headers(folder, counts, letters):
    text = "".join(
        f">{name};sample={s};size={n}\n{letters[name]}\n" for (name, s), n in cells(counts).items()
    )

    def read(out):
        fields = (header.split(";") for header, _, _ in records_in(out / "nonchimeras.fasta"))
        return Counter({(name, sample[7:]): int(size[5:]) for name, sample, size in fields})

    return save(folder / "in.fasta", text), {}, read


def fastq_by_sample(folder, counts, letters):
    texts = dict.fromkeys(counts, "")
    for serial, (name, sample) in enumerate(cells(counts).elements()):
        texts[sample] += f"@r{serial} {name}\n{letters[name]}\n+\n{'@>I+'[serial % 4] * len(letters[name])}\n"

    def read(out):
        kept = {sample: records_in(out / f"nonchimeras/{sample}.fastq.gz") for sample in counts}
        return Counter((header.split()[1], sample) for sample in counts for header, _, _ in kept[sample])

    return [save(folder / f"{sample}.fastq.gz", text) for sample, text in texts.items()], {}, read


FORMS = {
    "tsv": partial(delimited, separator="\t", name="in.tsv.gz"),
    "csv": partial(delimited, separator=",", name="in.csv"),
    "samples in rows": partial(delimited, separator=",", name="in.csv", turned=True),
    "dada2": dada2,
    "sequence column": sequence_column,
    "mothur full": partial(mothur, compressed=False),
    "mothur compressed": partial(mothur, compressed=True),
    "names and groups": names_and_groups,
    **{kind: partial(biom_table, kind=kind) for kind in ("json", "hdf5", "qza")},
    "sample headers": sample_headers,
    "fastq by sample": fastq_by_sample,
}


def scripted_judge(doomed):
    """A judge that removes the `doomed` pairs of sequence and sample."""

    def judge(amplicons, **_):
        flags = np.array(
            [[(row, sample) in doomed for sample in amplicons.samples] for row in amplicons.sequences]
        )
        table = pd.DataFrame({"chimera": flags.all(axis=1), "probability": 0.5, "note": ""})
        table = table.assign(parent_a=-1, parent_b=-1, breakpoint_min=1, breakpoint_max=2)
        removed = csr_array(amplicons.counts.toarray() * flags)
        nothing = {"reference_ids": [], "notices": [], "warnings": [], "model_summary": {}}
        return SimpleNamespace(table=table, removed=removed, mode="denovo", **nothing)

    return judge


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("form", FORMS)
def test_kept_plus_removed_is_the_input(form, seed, tmp_path, monkeypatch):
    random = np.random.default_rng(seed)
    counts, letters = random_study(random)
    per_sample = seed % 2 == 1 and form != "names and groups"
    sequences = sorted(set(map(dna, letters.values())))
    draws = random.random((len(sequences), counts.shape[1] if per_sample else 1)) < 0.4
    draws[random.integers(len(sequences)) if per_sample else sequences.index(letters[counts.index[0]])] = (
        False
    )
    doomed = set(cells(pd.DataFrame(draws + np.zeros(counts.shape[1]), sequences, counts.columns)))
    monkeypatch.setattr(prediction, "judge", scripted_judge(doomed))
    reads, options, read_back = FORMS[form](tmp_path, counts, letters)

    result = catch_ml.predict(reads, **options, per_sample=per_sample)
    result.write(out := tmp_path / "out")

    left = Counter(
        {cell: n for cell, n in cells(counts).items() if (dna(letters[cell[0]]), cell[1]) not in doomed}
    )
    assert read_back(out) == left
    summary = json.loads((out / "summary.json").read_text())
    assert summary["reads"] == counts.sum().sum() == left.total() + summary["chimeric_reads"]
    assert result.clean.sizes.sum() == left.total()
    for sample, numbers in summary["samples"].items():
        assert numbers["reads"] - numbers["chimeric_reads"] == sum(
            n for (_, s), n in left.items() if s == sample
        )

    def records(*patterns):
        return Counter(r for pattern in patterns for path in tmp_path.glob(pattern) for r in records_in(path))

    kept, removed = (records(f"out/{stem}.fasta", f"out/{stem}/*") for stem in ("nonchimeras", "chimeras"))
    if given := records("in.fasta", "*.fastq.gz"):
        assert kept + removed == given
    else:
        assert sorted(text for _, text, _ in kept + removed) == sorted(letters.values())
    rows = pd.read_csv(out / "predictions.tsv", sep="\t", dtype={"id": str}, keep_default_na=False)
    assert rows["size"].sum() == summary["reads"]
    assert rows["id"].tolist() == result.predictions["id"].tolist()
    for flag, written in ((False, kept), (True, removed)):
        ids = sorted(header.split()[0].split(";")[0] for header, _, _ in written.elements())
        assert ids == sorted(rows["id"][rows["chimera"] == flag])
