import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pytest
from click.testing import CliRunner
from gold import load_gold

from catch_ml.cli import main


@pytest.fixture(scope="session")
def shared():
    """The folder of measuring data, which is no part of the project."""
    if not os.environ.get("CATCH_ML_SHARED"):
        pytest.skip("CATCH_ML_SHARED is not set")
    return Path(os.environ["CATCH_ML_SHARED"])


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `catch-ml` in `tmp_path` and check its exit status. The result has `stdout` and `stderr`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return run


@dataclass(frozen=True)
class Community:
    """`real1` to `real8` and their exact joins `chimera1` to `chimera4`, with reads in three samples."""

    sequences: dict
    counts: dict
    samples = ("gut", "skin", "soil")

    def fasta(self, header="{id};size={size}"):
        return "".join(
            f">{header.format(id=name, size=sum(self.counts[name]))}\n{sequence}\n"
            for name, sequence in self.sequences.items()
        )

    def table(self, separator="\t"):
        rows = [["id", *self.samples], *([name, *counts] for name, counts in self.counts.items())]
        return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture(scope="session")
def community():
    """A tiny study of V4 amplicons cut from Gold, with chimeras that no detector should miss."""
    genes = load_gold().sequences
    amplicons = (gene.partition("GTGCCAGCAGCCGCGGTAA")[2][:250] for gene in genes[200::350])
    real = list(islice((v4 for v4 in amplicons if len(v4) == 250 and set(v4) <= set("ACGT")), 8))
    sequences = {f"real{n}": sequence for n, sequence in enumerate(real, 1)}
    counts = {f"real{n}": (200 - 15 * n, 100 + 5 * n, 80) for n in range(1, 9)}
    for n in range(1, 5):
        sequences[f"chimera{n}"] = real[n - 1][: 100 + 10 * n] + real[n + 3][100 + 10 * n :]
        counts[f"chimera{n}"] = (5 - n, n % 2, 1)
    return Community(sequences, counts)
