"""Numbers that are no sample never count as one, and no sample is lost for its name or its shape."""

import shutil
import time
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from catch_ml import CatchError, find_contaminants, infer, read_study
from catch_ml.core.amplicons import Amplicons
from catch_ml.formats.sources import Source
from catch_ml.formats.tables import read_table

FEATURES = 120
RANDOM = np.random.default_rng(0)
IDS = [f"u{number}" for number in range(FEATURES)]
SEQUENCES = ["".join(RANDOM.choice(list("ACGT"), length)) for length in RANDOM.integers(60, 66, FEATURES)]
SHARES = 3000 / np.arange(1, FEATURES + 1) ** 1.3
COUNTS = pd.DataFrame(
    RANDOM.poisson(SHARES[:, None] * (RANDOM.random((FEATURES, 4)) < 0.6)),
    IDS,
    ["gut", "skin", "soil", "sea"],
)
COUNTS.loc[COUNTS.sum(axis=1) == 0, "sea"] = 1
SUMS = COUNTS.sum(axis=1)
# The data show what these are, under any name.
PLAIN_NOTES = {
    "len": [len(sequence) for sequence in SEQUENCES],
    "amplicon length (bp)": [len(sequence) + 39 for sequence in SEQUENCES],
    "bootstrap": np.minimum(RANDOM.integers(50, 150, FEATURES), 100),
    "Confidence": RANDOM.uniform(0.7, 1, FEATURES).round(2),
    "%GC": RANDOM.integers(50, 58, FEATURES),
    "No.": np.arange(FEATURES) + 1,
    "Total reads": SUMS,
    "mean": (SUMS / 4).round().astype(int),
    "n_samples": (COUNTS > 0).sum(axis=1),
    "e-value": 10.0 ** -RANDOM.integers(20, 99, FEATURES),
}
NAMED_NOTES = {
    "rank": SUMS.rank(method="min", ascending=False).astype(int),
    "taxid": RANDOM.integers(2, 2_000_000, FEATURES),
    "pident": [*["NA"] * 9, *RANDOM.integers(90, 101, FEATURES - 9)],
    "Query cover": 1.5 + RANDOM.integers(90, 99, FEATURES),
    "coverage": ["99%"] * FEATURES,
    "total_body": COUNTS["gut"] + COUNTS["skin"],
}


@pytest.fixture(params=["features in rows", "samples in rows"])
def read(request, tmp_path):
    def read(table, sizes=None):
        headers = IDS if sizes is None else [f"{name};size={size}" for name, size in sizes.items()]
        records = zip(headers, SEQUENCES, strict=True)
        (tmp_path / "in.fasta").write_text("".join(f">{header}\n{bases}\n" for header, bases in records))
        table = table.astype(object)
        (table.T if request.param == "samples in rows" else table).to_csv(tmp_path / "in.csv")
        return read_study(tmp_path / "in.fasta", table=tmp_path / "in.csv")

    return read


def counts_of(study):
    return pd.DataFrame(study.counts.toarray(), list(study.ids), study.amplicons.samples)


@pytest.mark.parametrize(
    ("name", "values"),
    [*(PLAIN_NOTES | NAMED_NOTES).items(), *(("x", values) for values in PLAIN_NOTES.values())],
    ids=[*PLAIN_NOTES, *NAMED_NOTES, *(f"{name} as x" for name in PLAIN_NOTES)],
)
def test_other_numbers_are_set_aside_and_named(read, name, values):
    (table := COUNTS.copy()).insert(len(name) % 5, name, values)
    study = read(table)
    assert counts_of(study).equals(COUNTS)
    assert study.notices[0].endswith(f"not counted as samples: {name}.")


def test_notes_do_not_hide_each_other(read):
    assert counts_of(read(COUNTS.assign(**PLAIN_NOTES))).equals(COUNTS)


@pytest.mark.parametrize(
    "name", ["Total", "Size", "Reads", "Length", "Label", "bp", "1", "NA", "Max", "Boot"]
)
def test_a_sample_stays_whatever_its_name(read, name):
    table = COUNTS.rename(columns={"skin": name})
    assert counts_of(read(table)).equals(table)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("deep", RANDOM.poisson(SHARES * 50)),
        ("Mock", RANDOM.poisson(300, FEATURES)),
        ("x", [500] * 20 + [0] * (FEATURES - 20)),
        ("x", [0] * FEATURES),
    ],
)
def test_a_sample_stays_whatever_its_shape(read, name, values):
    table = COUNTS.assign(**{name: values})
    assert counts_of(read(table)).equals(table)


@pytest.mark.parametrize(
    ("name", "values"),
    [("Total", 3 * SUMS + 1), *((name, RANDOM.poisson(300, FEATURES)) for name in ("x", "Size", "Label"))],
)
def test_an_unclear_column_is_refused_with_both_remedies(read, name, values):
    table = COUNTS.assign(**{name: values})
    with pytest.raises(
        CatchError, match=f"in.csv: cannot tell whether '{name}'.*'sample:{name}'.*'note:{name}'"
    ):
        read(table)
    assert counts_of(read(table.rename(columns={name: f"sample:{name}"}))).equals(table)
    assert counts_of(read(table.rename(columns={name: f"note:{name}"}))).equals(COUNTS)


@pytest.mark.parametrize("read", ["features in rows"], indirect=True)
@pytest.mark.parametrize("order", [1, -1])
def test_numbers_like_reads_beyond_a_column_of_text_are_unclear(read, order):
    hits = np.arange(FEATURES) % 3 * (np.arange(FEATURES) % 7) ** 3
    table = COUNTS.assign(genus="Bacillus", hits=hits).iloc[:, ::order]
    with pytest.raises(CatchError, match="cannot tell whether 'hits'"):
        read(table)
    assert set(counts_of(read(table.rename(columns={"hits": "note:hits"})))) == set(COUNTS)
    assert "hits" in counts_of(read(table, table.drop(columns="genus").sum(axis=1)))
    assert "S3" in counts_of(read(table.rename(columns={"gut": "S1", "hits": "S3"})))
    table.loc["u1", COUNTS.columns] = 0
    assert "hits" in counts_of(read(table))


@pytest.mark.parametrize("read", ["features in rows"], indirect=True)
def test_an_empty_column_between_samples_parts_nothing(read):
    (table := COUNTS.assign(lake=SUMS // 2 * (np.arange(FEATURES) % 2))).insert(4, "", "")
    assert list(counts_of(read(table))) == [*COUNTS, "lake"]


def test_sizes_in_headers_settle_a_total(read):
    table = COUNTS.assign(Total=3 * SUMS + 1)
    assert counts_of(read(table, table.sum(axis=1))).equals(table)
    assert counts_of(read(table, table["Total"])).equals(COUNTS)


def test_sizes_in_headers_show_up_any_other_column(read):
    hits = np.arange(FEATURES) % 3 * (np.arange(FEATURES) % 7) ** 3
    assert counts_of(read(COUNTS.assign(gaps=hits), SUMS)).equals(COUNTS)
    with pytest.raises(CatchError, match="cannot tell whether 'hits'"):
        read(COUNTS.assign(hits=hits), SUMS)


@pytest.mark.parametrize("features", [4, 15, FEATURES])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("taxid", [1906661, 0, 562, 1280, 2]),
        ("evalue", [0]),
        ("identity", [100, 99, 97, 91]),
        ("mismatches", [0, 0, 0, 12, 1]),
        ("is_chimera", [0, 0, 1]),
        ("label", [1, 0, 0]),
    ],
)
def test_the_results_of_other_tools_are_no_samples(features, name, values):
    table = COUNTS.set_axis(SEQUENCES)[:features].assign(**{name: np.resize(values, features)})
    assert read_study(table).amplicons.samples == list(COUNTS)


def test_fractions_do_not_drop_one_of_a_series(read):
    with pytest.raises(CatchError, match="holds fractions"):
        read(COUNTS.set_axis(["S1", "S2", "S3", "S4"], axis=1).assign(S5=SUMS + 0.5))


def test_vsearchs_table_with_a_total_is_not_taken_for_ours(tmp_path):
    table = COUNTS.assign(total=SUMS).set_axis([f"OTU{n + 1}" for n in range(FEATURES)]).sort_index()
    table.to_csv(tmp_path / "in.tsv", sep="\t", index_label="#OTU ID")
    assert read_table(Source.at(tmp_path / "in.tsv")).samples == list(COUNTS)


@pytest.mark.parametrize("prefix", ["", "total_"])
def test_thousands_of_odd_samples_take_no_minutes(prefix):
    names = [prefix + "".join(letters) for letters in product("dfhjkwxyzv", repeat=4)]
    table = pd.DataFrame(np.random.default_rng(0).integers(1, 4, (30, len(names))), SEQUENCES[:30], names)
    start = time.process_time()
    assert read_table(Source.at(table)).samples == names
    assert time.process_time() - start < 5


def test_a_fault_in_a_sample_does_not_make_it_a_note(read):
    table = COUNTS.rename(columns={"skin": "Length"}).astype(object)
    table.iloc[3, 1] = "n/a"
    with pytest.raises(CatchError, match="has 'n/a' in column"):
        read(table)


def test_numbers_about_samples_are_no_sequences():
    table = COUNTS.set_axis(SEQUENCES).T.assign(mass=[1, 2, 3, 4], pH=6.5)
    assert sorted(read_study(table).amplicons.sequences) == sorted(SEQUENCES)


def written(table, folder):
    amplicons = Amplicons.from_records(SEQUENCES, csr_array(table.to_numpy()), list(table))
    (result := infer(amplicons, "swarm")).write(folder)
    return result


def test_our_table_is_read_exactly_or_else_refused(tmp_path):
    result = written(COUNTS.assign(Total=SUMS), tmp_path / "out")
    assert counts_of(read_study(tmp_path / "out")).equals(result.table)
    assert list(find_contaminants(tmp_path / "out/table.tsv", blanks="s*").table) == list(result.table)
    (fasta := tmp_path / "plain.fasta").write_text(
        "".join(f">{n}\n{s}\n" for n, s in result.sequences.items())
    )
    for copy in (shutil.copy(tmp_path / "out/table.tsv", tmp_path), result.table):
        with pytest.raises(CatchError, match="cannot tell whether 'Total'"):
            read_study(fasta, table=copy)


def test_our_samples_may_be_named_like_prefixes(tmp_path):
    result = written(COUNTS.set_axis(["note:a", "sample:b", "taxid", "d"], axis=1), tmp_path / "out")
    assert counts_of(read_study(tmp_path / "out")).equals(result.table)


@pytest.mark.parametrize(
    "names",
    [
        ["total"],
        ['a "b"', "c, d; e", "#1", "007"],
        ["OTU1", "OTU2", "#OTU ID", "id"],
        ["ACGT" * 40, "GATTACA" * 9],
    ],
)
def test_a_copy_of_our_table_keeps_awkward_names(names, tmp_path):
    result = written(COUNTS.iloc[:, : len(names)].set_axis(names, axis=1), tmp_path / "out")
    for copy in (shutil.copy(tmp_path / "out/table.tsv", tmp_path), result.table):
        assert counts_of(read_study(tmp_path / "out/features.fasta", table=copy)).equals(result.table)
        if len(names) > 1:
            found = find_contaminants(copy, blanks=[names[0]], threshold=0.6)
            assert list(found.samples.index) == names


def test_a_sample_sheet_vouches_for_its_samples():
    table = COUNTS.assign(Total=3 * SUMS + 1, length=250)
    sheet = pd.DataFrame({"conc": [1, 2, 4, 8, 16]}, [*COUNTS, "Total"])
    for given in (table, table.T):
        assert list(find_contaminants(given, sheet).samples.index) == list(sheet.index)


def test_every_shared_table_keeps_its_samples(shared):
    paths = sorted(shared.glob("data/**/counts.tsv.gz"))
    assert paths
    for path in paths:
        assert read_table(Source.at(path)).samples == list(pd.read_table(path, nrows=0))[1:]
