"""The package as an editor or a notebook sees it."""

import ast
import hashlib
import inspect
import pkgutil
from collections import Counter
from pathlib import Path

import pytest
from inferred import write_fastq

import catch_ml
from catch_ml.formats.study import Study
from catch_ml.inference.methods import METHODS
from catch_ml.report.chimeras import chimera_sections
from catch_ml.report.files import write_report
from catch_ml.tidying import tidy

EXPORTED = [
    getattr(catch_ml, name) for name in catch_ml.__all__ if name not in ("CatchError", "CatchWarning")
]
PACKAGE = Path(catch_ml.__file__).parent
# If a change alters results on purpose, raise `__version__` and add a line. Never change an old one.
RESULTS = {
    "0.2.0": "6b9e6677ec7a99f6",
    "0.3.0": "5f1eb677db2e5637",
    "0.4.0": "5f1eb677db2e5637",
    "0.5.0": "8a005bac38c2ed69",
    "0.6.0": "8a005bac38c2ed69",
}
# Shown in the docs and notebooks of 0.1.0, beside the names of the package itself.
RELEASED = """
ensemble.findings:examine ensemble.findings:Findings.probabilities ensemble.model:bundled
evaluation.categories:CATEGORIES evaluation.diversity:rarefaction_curves inference.methods:METHODS
preparation:ReadSettings reference.database:build_reference report.charts:histogram report.charts:scatter
report.chimeras:chimera_sections report.files:write_report report.page:Section report.page:bullets
report.page:paragraph report.page:table report.page:tiles tidying:tidy tidying.known_primers:PRIMERS
"""


@pytest.mark.parametrize("documented", [*EXPORTED, Study, chimera_sections, tidy, write_report])
def test_signatures_can_be_shown(documented):
    """Showing one evaluates its annotations, so a name imported for type checkers alone needs quotes."""
    assert inspect.signature(documented).parameters


@pytest.mark.parametrize("name", RELEASED.split())
def test_released_names_stay(name):
    assert pkgutil.resolve_name(f"catch_ml.{name}")


def test_each_public_name_is_defined_once():
    """Commands aside, which are named after the calls that they make."""
    modules = (path for path in PACKAGE.rglob("*.py") if path.parent.name != "cli")
    nodes = [node for path in modules for node in ast.parse(path.read_text("utf-8")).body]
    names = [node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = (it for node in nodes if isinstance(node, ast.Assign) for it in ast.walk(node.targets[0]))
    names += [it.id for it in targets if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)]
    assert [name for name, uses in Counter(names).items() if uses > 1 and name[0] != "_"] == []


def test_the_version_changes_when_results_do(tmp_path):
    """Calls and tables, not probabilities, whose last digits depend on the processor."""
    example = Path(__file__).parents[1] / "examples/reads.fasta.gz"
    tables = [
        catch_ml.predict(example, mode=mode, denoised=denoised).predictions[
            ["chimera", "parent_a", "parent_b"]
        ]
        for mode in ("denovo", "reference", "combined")
        for denoised in (False, True)
    ]
    reads = catch_ml.read_study(example).amplicons
    fastq = write_fastq(tmp_path / "reads.fastq", dict(zip(reads.sequences, reads.sizes, strict=True)))
    results = [catch_ml.run(fastq, method=method, mode="denovo") for method in ("unoise3", "dada2")]
    results += [
        catch_ml.infer(example, method)
        for method in METHODS
        if method not in ("dada2", "muscle-mothur", "consensus")
    ]
    noisy = catch_ml.simulate(region="v34", platform="nanopore", species=8, reads=600, errors_per_read=20)
    cleaned = catch_ml.predict(noisy, mode="denovo")
    tables.append(cleaned.predictions[["chimera"]])
    results.append(catch_ml.infer(cleaned))
    tables += [result.table.rename(index=result.sequences) for result in results]
    digest = hashlib.sha256("".join(table.to_csv(lineterminator="\n") for table in tables).encode())
    assert RESULTS.get(catch_ml.__version__) == digest.hexdigest()[:16]
