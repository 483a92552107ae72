import json

import numpy as np
import pandas as pd
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from inferred import amplicons, dna, sizes_of, substituted, write_fastq
from rapidfuzz.distance import Levenshtein
from scipy.sparse import csr_array

from catch_ml import Amplicons, CatchError, infer, predict, prepare, read_study, sweep
from catch_ml.inference.base_qualities import with_qualities
from catch_ml.inference.methods import METHODS
from catch_ml.simulation.study import simulate

PARENT, STRANGER = (dna(np.random.default_rng(seed), 250) for seed in (1, 2))
SIX = ["unoise3", "dada2", "deblur", "med", "uparse", "uclust"]


@pytest.fixture(scope="module")
def fastqs(community, tmp_path_factory):
    """The community's samples as noisy reads."""
    folder = tmp_path_factory.mktemp("reads")
    return [
        write_fastq(
            folder / f"{sample}.fastq",
            {community.sequences[name]: counts[column] for name, counts in community.counts.items()},
            seed=column,
        )
        for column, sample in enumerate(community.samples)
    ]


@pytest.fixture
def real(community):
    return {sequence for name, sequence in community.sequences.items() if name.startswith("real")}


@pytest.mark.parametrize("method", SIX)
def test_each_method_finds_the_community_and_writes_matching_files(cli, tmp_path, fastqs, real, method):
    done = cli("infer", *fastqs, "-o", "out", "--method", method, "--biom")
    out = tmp_path / "out"
    written = read_study(out / "features.fasta", table=out / "table.tsv")
    assert not written.warnings and "Warning" not in done.stderr
    assert set(written.amplicons.sequences[:8]) == real
    assert len(written.amplicons) == 8 or "removes no chimeras" in METHODS[method].summary
    assert written.amplicons.samples == ["gut", "skin", "soil"]
    biom = read_study(out / "features.fasta", table=out / "table.biom")
    assert (biom.counts != written.counts).nnz == 0
    summary = json.loads((out / "summary.json").read_text())
    assert summary["steps"]["input"] == 2696 and summary["reads"] == written.sizes.sum()
    assert [
        reads["in features"] for reads in summary["samples"].values()
    ] == written.amplicons.depths.tolist()
    if method not in ("dada2", "deblur"):
        members = pd.read_csv(out / "members.tsv", sep="\t")
        table = pd.read_csv(out / "table.tsv", sep="\t", index_col=0)
        assert pd.crosstab(members["feature"], members["sample"]).loc[table.index].equals(table)


@pytest.mark.parametrize("method", SIX)
def test_neither_threads_nor_the_order_of_samples_matter(fastqs, method):
    first, second = infer(fastqs, method, threads=1), infer(fastqs[::-1], method, threads=3)
    assert first.sequences == second.sequences
    assert first.table.equals(second.table[first.table.columns])


@pytest.mark.parametrize("method", ["uclust", "dada2"])
def test_a_prediction_and_its_folder_give_the_same(fastqs, tmp_path, real, method):
    prediction = predict(fastqs)
    prediction.write(tmp_path / "screened")
    direct, stored = (infer(reads, method) for reads in (prediction, tmp_path / "screened"))
    assert set(direct.features.sequences) == real
    assert direct.table.equals(stored.table)
    assert direct.summary["steps"]["input"] == prediction.clean.sizes.sum() < 2696


def test_the_folder_of_predict_brings_its_table_and_names(cli, tmp_path, community):
    (tmp_path / "asvs.fasta").write_text(community.fasta("{id}"))
    (tmp_path / "counts.csv").write_text(community.table(","))
    (tmp_path / "pond.fasta").write_text(community.fasta("{id}_{size}"))
    cli("predict", "asvs.fasta", "--table", "counts.csv", "-o", "tabled")
    cli("predict", "pond.fasta", "--underscore-sizes", "-o", "sized")
    assert infer(tmp_path / "tabled").table.sum().to_dict() == {"gut": 1060, "skin": 980, "soil": 640}
    assert infer(tmp_path / "sized").table.sum().to_dict() == {"pond": 2680}


def test_a_table_in_memory_replaces_the_folders_and_an_imported_one_is_no_rival(tmp_path, community):
    reads = [SeqRecord(Seq(sequence), name, description="") for name, sequence in community.sequences.items()]
    counts = pd.DataFrame(community.counts, community.samples).T
    folder = tmp_path / "screened"
    predict(reads, table=counts).write(folder)
    assert infer(folder, table=2 * counts[:8]).table.sum().tolist() == [2120, 1960, 1280]
    (folder / "table.qza").touch()
    assert infer(folder).table.sum().tolist() == [1060, 980, 640]


def test_the_folder_of_infer_is_an_input_with_its_samples(cli, tmp_path, fastqs):
    cli("infer", *fastqs, "-o", "asvs")
    table = pd.read_csv(tmp_path / "asvs/table.tsv", sep="\t", index_col=0)
    assert infer(tmp_path / "asvs", "uclust").table.sum().equals(table.sum())
    cli("predict", "asvs", "-o", "screened")
    assert (tmp_path / "screened/table.tsv").read_text() == (tmp_path / "asvs/table.tsv").read_text()
    assert "give the input that predict was given" in cli("explain", "screened", status=1).stderr


def test_prepared_reads_keep_their_qualities(fastqs, tmp_path, real):
    prepared = prepare(fastqs)
    prepared.write(tmp_path / "prepared")
    direct, stored = (infer(reads, "dada2") for reads in (prepared, tmp_path / "prepared"))
    assert set(direct.features.sequences) == real
    assert direct.table.equals(stored.table)


@pytest.mark.parametrize("per_sample", [False, True])
def test_qualities_pass_through_predict_in_memory_as_through_its_folder(fastqs, tmp_path, real, per_sample):
    prepared = prepare(fastqs)
    prepared.write(tmp_path / "prepared")
    direct, stored = (predict(reads, per_sample=per_sample) for reads in (prepared, tmp_path / "prepared"))
    stored.write(tmp_path / "screened")
    study = read_study(tmp_path / "screened")
    assert direct.as_study().qualities.scores.tolist() == with_qualities(study)[1].scores.tolist()
    assert set(infer(direct, "dada2").features.sequences) == real


def test_qualities_follow_a_sequence_that_removal_per_sample_moves_down(fastqs, monkeypatch):
    prediction = predict(prepare(fastqs), per_sample=True)
    counts = prediction.study.amplicons.counts
    removed = csr_array((counts.data[:2], ([0, 0], [0, 1])), shape=counts.shape)
    monkeypatch.setattr(type(prediction.judgement), "removed", property(lambda _: removed))

    def by_cell(amplicons, qualities):
        cells, scores = amplicons.counts.tocoo(), np.split(qualities.scores, qualities.starts[1:-1])
        places = zip(cells.row, cells.col, scores, strict=True)
        return {(amplicons.sequences[row], sample): own.tobytes() for row, sample, own in places}

    expected = by_cell(prediction.study.amplicons, prediction.study.qualities)
    first = prediction.study.amplicons.sequences[0]
    del expected[first, 0], expected[first, 1]
    assert prediction.clean.sequences.index(first) == 7
    assert by_cell(prediction.clean, prediction.as_study().qualities) == expected


def test_a_table_beside_a_result_is_refused_and_not_ignored(tmp_path, community):
    reads, table = tmp_path / "asvs.fasta", tmp_path / "counts.tsv"
    reads.write_text(community.fasta())
    table.write_text(community.table())
    prediction = predict(reads)
    for result in (prediction, prediction.clean, prediction.study):
        with pytest.raises(CatchError, match="has its own counts"):
            infer(result, table=table)
    assert list(sweep(reads, "uclust", [0.01, 0.03], table=table)[0.01].table) == ["gut", "skin", "soil"]


def test_unoise3_follows_the_skew_rule():
    variant, deletion = substituted(PARENT, 100), PARENT[:50] + PARENT[51:]
    assert sizes_of(infer(amplicons({PARENT: 800, variant: 100, deletion: 700}))) == {PARENT: 1600}
    assert sizes_of(infer(amplicons({PARENT: 800, variant: 101, STRANGER: 7}))) == {PARENT: 800, variant: 101}


@pytest.mark.parametrize("method", ["unoise3", "deblur"])
def test_own_chimera_filters_can_be_skipped(method):
    reads = amplicons({PARENT: 800, STRANGER: 700, PARENT[:120] + STRANGER[120:]: 30})
    assert [len(infer(reads, method, keep_chimeras=keep).features) for keep in (False, True)] == [2, 3]


def test_uclust_joins_at_the_threshold_and_takes_overhangs_free():
    parent = PARENT[:200]
    near, far = (substituted(parent, *range(start, 200, step)) for start, step in ((20, 30), (5, 28)))
    reads = amplicons({parent: 9, near: 1, far: 1, parent[:120]: 1, PARENT: 1})
    assert sizes_of(infer(reads, "uclust")) == {parent: 12, far: 1}
    assert sizes_of(infer(reads, "uclust", threshold=0.035)) == {parent: 13}


def test_med_splits_by_entropy_and_drops_outliers():
    variant, noisy, remote = (substituted(PARENT, *places) for places in ([70], [9], [20, 90, 160]))
    reads = amplicons({PARENT: 500, variant: 200, noisy: 3, remote: 2})
    assert sizes_of(infer(reads, "med")) == {PARENT: 503, variant: 200}


def test_deblur_chooses_a_length_and_says_so():
    result = infer(amplicons({PARENT: 500, PARENT[:240]: 100, STRANGER[:100]: 3}), "deblur")
    assert sizes_of(result) == {PARENT[:240]: 600}
    assert "240 bases" in result.notices[0]


@pytest.mark.parametrize("levels", [range(12, 40), (11, 25, 37), (40,)])
def test_dada2_resolves_one_base_whatever_the_quality_levels(tmp_path, levels):
    truth = {PARENT: 2000, substituted(PARENT, 77): 150, STRANGER: 800}
    result = infer(write_fastq(tmp_path / "reads.fastq", truth, levels), "dada2")
    assert sizes_of(result) == pytest.approx(truth, abs=5)
    assert result.details.get("quality_bins") == (list(levels) if len(levels) < 9 else None)


def test_dada2_finds_rare_variants_by_pooling(tmp_path):
    variant = substituted(PARENT, 50, 150)
    files = [
        write_fastq(tmp_path / f"{n}.fastq", {PARENT: 500, variant: copies}, range(25, 41), n)
        for n, copies in enumerate((80, 80, 4))
    ]
    found = {
        pool: infer(files, "dada2", pool=pool).table.loc["ASV2", "2"] for pool in ("no", "pseudo", "yes")
    }
    assert found == {"no": 0, "pseudo": 4, "yes": 4}


def test_uparse_recovers_a_simulated_community():
    truth = simulate(species=40, reads=30_000, chimera_rate=0.2, unevenness=1.0, seed=3)
    otus = infer(truth.amplicons, "uparse").features.sequences
    distances = np.array([[Levenshtein.distance(otu, member) for member in truth.members] for otu in otus])
    assert (distances.min(axis=1) == 0).mean() >= 0.9
    assert (distances.min(axis=0) <= 7).mean() >= 0.95
    assert len(infer(truth.amplicons, "uclust", min_size=2).features) > 2 * len(otus)


@pytest.mark.parametrize("method", SIX)
def test_empty_and_unusable_reads_give_an_empty_table_and_a_warning(cli, tmp_path, method):
    (tmp_path / "empty.fastq").write_text("")
    (tmp_path / "short.fastq").write_text("@a\nACGT\n+\nIIII\n@b\nACGT\n+\nIIII\n")
    for name, warning in (("empty", "holds no reads"), ("short", "fewer than 32 bases")):
        assert warning in cli("infer", f"{name}.fastq", "-o", name, "--method", method).stderr
        assert (tmp_path / name / "table.tsv").read_text() == f"#OTU ID\t{name}\n"


@pytest.mark.parametrize("method", SIX)
def test_an_empty_sample_keeps_its_column(tmp_path, fastqs, method):
    (tmp_path / "blank.fastq").write_text("")
    table = infer([tmp_path / "blank.fastq", fastqs[0]], method).table
    assert table["blank"].sum() == 0 < table["gut"].sum()


def test_warnings_name_what_would_spoil_a_result(tmp_path):
    assert "kept only 0 of 4" in infer(amplicons({PARENT: 2, STRANGER: 2})).warnings[0]
    reads = write_fastq(tmp_path / "reads.fastq", {PARENT: 50})
    reads.write_text(reads.read_text() + f"@odd\n{PARENT}N\n+\n{'I' * 251}\n")
    assert "ambiguous bases" in infer(reads, "dada2").warnings[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method dada2", "reads.fasta: dada2 needs base qualities"),
        ("--method uclust --threshold 0.97", "for 97% identity give 0.03"),
        ("--method uclust --threshold nan", "threshold must be a number"),
        ("--method med --threshold 0.03", "med has no setting threshold; it has min_size"),
        ("--set min-size=2.5", "min_size must be a whole number"),
        ("-o -", "catch-ml infer writes several files"),
        ("--set alpha=0", "alpha must be above 0"),
        ("--method dada2 --set pool=maybe", "one of no, pseudo, yes"),
    ],
)
def test_mistakes_get_one_line_and_no_output(cli, tmp_path, community, arguments, message):
    (tmp_path / "reads.fasta").write_text(community.fasta())
    done = cli("infer", "reads.fasta", "-o", "out", *arguments.split(), status=1)
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_denoisers_refuse_reads_without_abundances():
    reads = Amplicons.from_records([PARENT, STRANGER], [1, 1], has_abundances=False)
    with pytest.raises(CatchError, match="no abundances"):
        infer(reads, "unoise3")
    assert len(infer(reads, "uclust").features) == 2
