import lzma
import runpy
from pathlib import Path

import numpy as np
import pytest
from gold import load_gold

import catch_ml
from catch_ml.core.letters import reverse_complement
from catch_ml.reference import loading
from catch_ml.reference.isolates import ISOLATES_PATH, load_isolates
from catch_ml.reference.taxonomy import assign_groups, lineage_of


def switched(first, second, start):
    """A join and its cut. Like a PCR's, it switches within shared bases, so it gains or loses none."""
    cut = next(cut for cut in range(start, len(first)) if second.count(first[cut : cut + 8]) == 1)
    return first[:cut] + second[second.index(first[cut : cut + 8]) :], cut


def fasta(path, records):
    Path(path).write_text("".join(f">{name}\n{sequence}\n" for name, sequence in records.items()))
    return path


@pytest.mark.parametrize(
    "header",
    [
        "AB001.1.1500 Bacteria;Firmicutes;Bacilli;Bacillales;Bacillaceae;Bacillus;Bacillus subtilis 168",
        "Bacteria;Firmicutes;Bacilli;Bacillales;Bacillaceae;Bacillus;",
        "S001\tB. subtilis; type strain\tBacteria; Firmicutes; Bacilli; Bacillales; Bacillaceae; Bacillus",
        "B_sp|SH1.08FU|k__Bacteria;p__Firmicutes;c__Bacilli;o__Bacillales;f__Bacillaceae;g__Bacillus;s__x",
        "AB1;tax=d:Bacteria,p:Firmicutes,c:Bacilli,o:Bacillales,f:Bacillaceae,g:Bacillus;",
    ],
)
def test_lineages_are_read_in_the_usual_styles(header):
    lineage = lineage_of(header)
    assert len(lineage) == 6 and lineage[0].endswith("Bacteria") and lineage[5].endswith("Bacillus")
    assert lineage_of("u1;size=3;sample=a;x=1 a description") == ()


def test_groups_are_the_lowest_taxa_that_are_large_enough():
    lineages = [("B", "p", "x")] * 25 + [("B", "p", "y")] * 3 + [("B", "q", "z")] * 2 + [("A", "r", "w"), ()]
    groups, last = assign_groups(lineages, np.arange(len(lineages)))
    assert groups[[0, 25, 28, 30, 31]].tolist() == [2, 1, 0, -1, -1] and last.tolist() == [2, 2, 2]


@pytest.mark.parametrize("turned", [slice(0), slice(None), slice(None, None, 2)])
def test_a_reference_may_be_gapped_rna_on_any_strand(cli, community, turned):
    real = dict(list(community.sequences.items())[:8])
    real |= {name: reverse_complement(real[name]) for name in list(real)[turned]}
    fasta(
        "reference.fasta",
        {name: ".." + "-".join(each.lower().replace("t", "u")) for name, each in real.items()},
    )
    reads, cuts = dict(community.sequences), []
    for n in range(1, 5):
        reads[f"chimera{n}"], cut = switched(reads[f"real{n}"], reads[f"real{n + 4}"], 100 + 10 * n)
        cuts.append(cut)
    result = catch_ml.predict(fasta("reads.fasta", reads), reference="reference.fasta")
    calls = result.predictions.query("chimera")
    assert list(calls["parent_a"] + calls["parent_b"]) == [f"real{n}real{n + 4}" for n in range(1, 5)]
    assert ((calls["breakpoint_min"] <= cuts) & (calls["breakpoint_max"] >= cuts)).all()
    for n in range(1, 5):
        assert "matches neither parent: 0." in str(result.explain(f"chimera{n}"))


def test_the_cache_follows_content_and_survives_damage(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(loading, "_MIN_CACHED_BASES", 0)
    genes, stages = load_gold().sequences, []

    def load():
        loading._last_own.clear()
        return loading.load_reference("db.fasta", lambda stage, done, total: stages.append(stage))

    fasta("db.fasta", {"a": genes[0], "b": genes[900]})
    built, cached = load(), load()
    assert (
        len(stages) == 1
        and cached.ids == built.ids
        and (cached.word_index.holders[:2000] == built.word_index.holders[:2000]).all()
    )
    (entry,) = tmp_path.glob("catch-ml/*/*.index")
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    entry.write_bytes(damaged)
    assert load().ids == load().ids == built.ids and len(stages) == 2
    fasta("db.fasta", {"c": genes[0], "b": genes[900]})
    assert sorted(load().ids) == ["b", "c"]


def test_an_empty_or_oversized_reference_is_refused(cli, community, monkeypatch):
    fasta("reads.fasta", community.sequences)
    assert (
        "no sequence of 40 bases"
        in cli("predict", "reads.fasta", "--reference", fasta("db.fasta", {}), "-o", "out", status=1).stderr
    )
    monkeypatch.setattr(loading, "MAX_SEQUENCES", 5)
    assert (
        "may hold 5 sequences"
        in cli(
            "predict",
            "reads.fasta",
            "--reference",
            fasta("db.fasta", community.sequences),
            "-o",
            "out",
            status=1,
        ).stderr
    )


def test_the_bundled_genes_are_rebuilt_from_ncbis_files(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "training_data/bundle_reference.py"))
    isolates = load_isolates()
    headers = ("{}_{} {} {} strain 7 16S ribosomal RNA".format(*name.split("_")) for name in isolates.ids)
    ncbi = fasta(tmp_path / "ncbi.fna", dict(reversed(list(zip(headers, isolates.sequences, strict=True)))))
    assert script["bundled_text"]([ncbi]).encode() == lzma.decompress(ISOLATES_PATH.read_bytes())
