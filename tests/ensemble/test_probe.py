"""Another gene is recognised from a few sequences, and what can be refused without reads is."""

import os
import threading

import numpy as np
import pytest
from gold import gold_amplicons
from inferred import dna

import catch_ml
from catch_ml import CatchError, Model
from catch_ml.core.errors import UnlikeReference
from catch_ml.detectors.scans import by_reference
from catch_ml.ensemble import findings, judging
from catch_ml.reference import loading

RANDOM = np.random.default_rng(0)
STRANGERS = [dna(RANDOM, 120) for _ in range(1100)]
DEFAULTS = {"mode": "auto", "reference": None, "model": None, "specificity": None}


@pytest.fixture
def searched(monkeypatch):
    """The sequences that are sought in a reference."""
    sought, score = [], by_reference._score
    monkeypatch.setattr(by_reference, "_score", lambda *given: sought.extend(given[-1]) or score(*given))
    return sought


@pytest.fixture
def own(tmp_path, community):
    (path := tmp_path / "db.fasta").write_text(community.fasta())
    loading._last_own.clear()
    return path


def ranked(sequences):
    return {sequence: 1 + 2000 // rank for rank, sequence in enumerate(sequences, 1)}


def test_auto_seeks_the_same_few_sequences_of_another_gene_in_any_order(searched):
    reads = ranked(STRANGERS[:300])
    for given in (reads, dict(reversed(reads.items()))):
        assert catch_ml.predict(given).summary["mode"] == "denovo"
    assert len(searched) == 80 and searched[:40] == searched[40:]


@pytest.mark.parametrize(("mode", "sought"), [("reference", 40), ("combined", 256)])
def test_a_refusal_comes_before_either_search(searched, monkeypatch, own, mode, sought):
    monkeypatch.delattr(findings, "scan_denovo")
    with pytest.raises(UnlikeReference, match=f"{sought} of {sought} sampled sequences are unlike"):
        catch_ml.predict(ranked(STRANGERS), mode=mode, reference=own)
    assert len(searched) == sought


@pytest.mark.parametrize(("strangers", "mode"), [(0, "combined"), (200, "combined"), (201, "denovo")])
def test_a_close_call_is_settled_by_all_sequences(searched, strangers, mode):
    genes = sorted({gene for gene in gold_amplicons("v4").values() if set(gene) <= set("ACGT")})[::15][:200]
    result = catch_ml.predict(ranked(genes + STRANGERS[:strangers]), denoised=True)
    assert result.summary["mode"] == mode
    assert 200 + strangers < len(searched) <= 200 + strangers + (40 if strangers else 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lambda own: {"mode": "both"}, "mode must be"),
        (lambda own: {"specificity": 2}, "specificity"),
        (lambda own: {"model": own}, "db.fasta"),
        (lambda own: {"model": Model.shipped("denovo", False), "mode": "reference"}, "trained for denovo"),
        (lambda own: {"model": Model.shipped("denovo", False), "reference": own}, "uses no reference"),
        (lambda own: {"reference": own.with_name("missing")}, "no such file"),
        (lambda own: own.write_text(">a\n" + "PEPTIDE" * 9) and {"reference": own}, "not nucleotide"),
    ],
)
def test_refusals_that_need_no_reads(own, settings, message):
    with pytest.raises(CatchError, match=message):
        judging.check_judging(**DEFAULTS | settings(own))


def test_checking_leaves_the_bundled_reference_alone(monkeypatch):
    monkeypatch.delattr(judging, "load_reference")
    assert judging.check_judging(**DEFAULTS) == ("auto", None)


@pytest.mark.parametrize("piped", [False, True])
def test_a_checked_reference_is_loaded_once(own, community, monkeypatch, piped):
    asked, reads = [], ranked(list(community.sequences.values())[:8])
    monkeypatch.setattr(loading, "recall", lambda module, name: asked.append(name))
    if piped:
        os.mkfifo(own := own.with_name("pipe"))
        threading.Thread(target=own.write_text, args=[community.fasta()], daemon=True).start()
    judging.check_judging(**DEFAULTS | {"reference": own})
    assert catch_ml.predict(reads, reference=own).summary["mode"] == "combined" and len(asked) == 1
