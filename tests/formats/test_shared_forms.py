"""The shared cases of real-world input: `predict` must give each its right result."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import catch_ml

CHIMERAS = set(range(13, 23))
TABLE = "seqs.fasta --table table.tsv"

# Each entry is a case and the arguments of predict.
SUCCESSES = [
    *(
        (case, "seqs.fasta")
        for case in """clean wrapped_lines lower_case unsorted aligned_fasta ambiguous_bases empty_record
        size_among_fields abundance_ab sample_in_header mixed_orientation primers_left_on ragged_ends
        its_like_lengths full_length""".split()  # noqa: SIM905
    ),
    *(
        (case, TABLE)
        for case in """clean unsorted biom_tsv rare_real_sequences real_looks_chimeric
        chimeras_with_an_error three_segments concatemers""".split()  # noqa: SIM905
    ),
    ("windows_text", "crlf.fasta"),
    ("windows_text", "bom.fasta --table table.csv"),
    *(
        ("compressed", f"{name}")
        for name in ("seqs.fasta.gz", "seqs.fasta.bz2", "two_members.fasta.gz", "gzip_no_suffix.fasta")
    ),
    ("abundance_underscore", "seqs.fasta --underscore-sizes"),
    ("raw_reads_qiime1", "seqs.fna.gz"),
    ("fastq_per_sample", "gutA.fastq.gz gutB.fastq.gz soilC.fastq.gz blank.fastq.gz"),
    *(
        (f"mothur_count_{form}", "seqs.fasta --table seqs.count_table")
        for form in ("full", "compressed", "no_groups")
    ),
    ("mothur_names_groups", "seqs.fasta --names seqs.names"),
    ("mothur_names_groups", "seqs.fasta --names seqs.names --groups seqs.groups"),
    *(("dada2_seqtab", name) for name in ("seqtab.csv", "seqtab.tsv", "seqtab_transposed.tsv")),
    ("table_with_sequence_column", "table.tsv"),
    *((case, "seqs.fasta --table table.biom") for case in ("biom_json", "biom_hdf5")),
    ("qiime2_qza", "rep-seqs.qza --table table.qza"),
]
BY_REFERENCE = [
    *((case, "seqs.fasta") for case in ("abundance_underscore", "serial_numbers", "no_abundance")),
    ("no_abundance", "seqs.fasta --reference reference.fasta"),
    ("reference_quirks", "seqs.fasta --reference reference_silva_style.fasta.gz"),
    ("reference_quirks", "seqs.fasta --reference reference_reverse.fasta"),
]
NOISY = [
    ("noisy_long_reads", f"seqs.fasta.gz {options}")
    for options in ("", "--reference reference.fasta", "--mode denovo", "--mode reference")
]
REFUSALS = [
    ("cut_download", "seqs.fasta.gz", "seqs.fasta.gz.*truncated"),
    ("not_dna", "seqs.fasta", "seq01 is not nucleotide"),
    *(
        (case, "seqs.fasta --mode denovo", "no abundances found")
        for case in ("serial_numbers", "no_abundance")
    ),
    ("some_sizes_missing", "seqs.fasta", "2 of 22 records have no abundance, the first being seq01"),
    ("duplicate_ids", "seqs.fasta", "seq02 is used twice"),
    ("dada2_seqtab", "seqtab.rds", "write.csv"),
    ("qiime2_qza", "table.qza --table rep-seqs.qza", r"holds FeatureTable\[Frequency\]"),
    ("table_fasta_mismatch", TABLE, "1 only in the table .*seq03.*1 only in the sequences .*seq20"),
    ("relative_abundance", TABLE, "holds fractions"),
]


@pytest.fixture
def run(shared, cli):
    def run(case, arguments, status=0):
        paths = [shared / "forms" / case / word if "." in word else word for word in arguments.split()]
        return cli("predict", *paths, "-o", "out", status=status).stderr

    return run


def test_every_case_is_listed(shared):
    listed = {case for case, *_ in SUCCESSES + BY_REFERENCE + NOISY + REFUSALS} | {
        "empty_file",
        "one_sequence",
    }
    assert listed == set(pd.read_csv(shared / "forms/CASES.tsv", sep="\t")["case"])


@pytest.mark.parametrize(("case", "arguments"), SUCCESSES + BY_REFERENCE + NOISY)
def test_the_right_chimeras_are_removed(case, arguments, run, shared):
    if case in ("biom_hdf5", "qiime2_qza"):
        pytest.importorskip("h5py")
    run(case, arguments)
    summary = json.loads(Path("out/summary.json").read_text())
    rows = pd.read_csv("out/predictions.tsv", sep="\t")
    numbers = rows["id"].str.extract(r"^(?:seq|ASV_)(\d+)")[0]
    extra = {23, 24} if case in ("three_segments", "concatemers") else set()
    if numbers.notna().all():
        assert rows["chimera"].tolist() == numbers.astype(int).isin(CHIMERAS | extra).tolist()
    else:
        truth = pd.read_csv(shared / "forms/clean/truth.tsv", sep="\t")
        removed = catch_ml.read_study(
            list(Path("out").glob("chimeras[.]*")) or list(Path("out/chimeras").iterdir())
        )
        assert set(removed.amplicons.sequences) == set(truth["sequence"][truth["label"] == "chimera"])
    if (case, arguments) in BY_REFERENCE:
        assert summary["mode"] == "reference"
    elif (case, arguments) in NOISY:
        assert summary["model"]["noisy"] and summary["chimeric_reads"] == len(CHIMERAS)
    elif not extra:
        assert summary["chimeric_reads"] == 50
    assert summary["not_judged"] == 2 * (case == "empty_record")


@pytest.mark.parametrize(("case", "records"), [("empty_file", 0), ("one_sequence", 1)])
def test_tiny_inputs_pass_through(case, records, run):
    assert ("Warning" in run(case, "seqs.fasta")) or records
    assert Path("out/nonchimeras.fasta").read_text().count(">") == records


@pytest.mark.parametrize(("case", "arguments", "message"), REFUSALS)
def test_refusals(case, arguments, message, run):
    assert re.fullmatch(f"Error: .*{message}.*\n", run(case, arguments, status=1))
    assert not Path("out").exists()


NAMES = "mothur-names/sop3.trim.contigs.good"


@pytest.mark.parametrize(
    ("reads", "beside"),
    [
        ("biom-json/unoise3.fasta.gz", {"table": "biom-json/unoise3.biom.gz"}),
        ("dada2/seqtab_pacbio_fecal.tsv.gz", {}),
        ("dada2/seqtab_sop.csv.gz", {}),
        ("mothur/final.fasta.gz", {"table": "mothur/final.count_table.gz"}),
        (f"{NAMES}.unique.fasta.gz", {"table": "mothur-names/sop3.full.count_table.gz"}),
        (f"{NAMES}.unique.fasta.gz", {"table": "mothur-names/sop3.compressed.count_table.gz"}),
        (
            f"{NAMES}.unique.fasta.gz",
            {"names": f"{NAMES}.names.gz", "groups": "mothur-names/sop3.contigs.good.groups.gz"},
        ),
        ("qiime2/rep_seqs.qza", {"table": "qiime2/table.qza"}),
    ],
)
def test_real_pipeline_outputs_are_written_back(reads, beside, shared, tmp_path):
    if reads.endswith(".qza"):
        pytest.importorskip("h5py")
    folder = shared / "data/pipeline-outputs"
    result = catch_ml.predict(folder / reads, **{key: folder / name for key, name in beside.items()})
    result.write(tmp_path)
    written = {key: next(tmp_path.glob("table.*" if key == "table" else f"table.{key}")) for key in beside}
    left = catch_ml.read_study(
        next(tmp_path.glob("nonchimeras.*" if beside else "table.*")), **written
    ).amplicons
    assert (left.sequences, left.samples) == (result.clean.sequences, result.clean.samples)
    assert (left.counts != result.clean.counts).nnz == 0
    assert left.sizes.sum() == result.summary["reads"] - result.summary["chimeric_reads"] > 0
