"""Outputs appear whole or not at all, and never at the cost of a user's file."""

import errno
import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from processes import PYTHON

from catch_ml import CatchError, CatchWarning
from catch_ml.formats.claim import claim_folder
from catch_ml.formats.output import output_file, output_folder

OLD = {"summary.json": "old", "kept/a.fq": "old", "kept/b.fq": "old", "gone/a.fq": "old", "old.tsv": "old"}
NEW = {"summary.json": "new", "kept/a.fq": "new", "kept/c.fq": "new", "fresh/a.fq": "new", "new.tsv": "new"}
MINE = {"notes.txt": "mine", "kept/notes.txt": "mine"}
CHANGES = ("link", "mkdir", "rename", "replace", "rmdir", "symlink", "unlink")


def visible(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(name): (folder / name).read_text() for name in names if "/." not in f"/{name}"}


def entries(folder):
    """Everything but the manifest, folders and links too."""
    paths = (path for path in folder.rglob("*") if path.name != ".catch-ml.json")
    return {(str(path.relative_to(folder)), path.is_symlink()) for path in paths}


def write(folder, files, command="predict", inputs=(__file__,)):
    with output_folder(folder, command, inputs) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def with_users_files(folder, files):
    write(folder, files)
    for name, text in MINE.items():
        (folder / name).write_text(text)
    return folder


def before_each_change(patch, action):
    """Call `action` before every change to the file system but its own."""
    busy = []

    def watched(change):
        def call(*arguments, **options):
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.pop()
            return change(*arguments, **options)

        return call

    for name in CHANGES:
        patch.setattr(os, name, watched(getattr(os, name)))


def refuse(*arguments, **options):
    raise OSError(errno.EPERM, "Operation not permitted")


def test_a_second_run_replaces_its_own_files_only(tmp_path):
    out = tmp_path / "new/out"
    write(out, {"summary.json": "1", "kept/a.fq": "1", "table.tsv": "1", "edited.tsv": "1"})
    (out / "notes.txt").write_text("mine")
    (out / "edited.tsv").write_text("2")
    with pytest.warns(CatchWarning, match="no part of the new results: edited.tsv"):
        write(out, {"summary.json": "2"})
    assert visible(out) == {"summary.json": "2", "notes.txt": "mine", "edited.tsv": "2"}
    assert not (out / "kept").exists()


def test_at_every_moment_there_is_one_whole_result_and_a_later_job_tidies_up(tmp_path, monkeypatch):
    out, moments = with_users_files(tmp_path / "out", OLD), []

    def freeze():
        moments.append(shutil.copytree(out, tmp_path / str(len(moments)), symlinks=True))

    with monkeypatch.context() as patch:
        before_each_change(patch, freeze)
        write(out, NEW)
    found = [visible(moment) for moment in moments]
    switch = found.index(NEW | MINE)
    assert switch and found == [OLD | MINE] * switch + [NEW | MINE] * (len(found) - switch)
    for moment, files in zip(moments, found, strict=True):
        with claim_folder(moment, "predict"):
            assert visible(moment) == files
        write(moment, NEW)
        assert visible(moment) == NEW | MINE and entries(moment) == entries(out)


def test_without_links_results_never_mix_and_a_later_job_makes_one_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "symlink", refuse)
    out, moments = with_users_files(tmp_path / "out", OLD), []
    with monkeypatch.context() as patch:
        before_each_change(patch, lambda: moments.append(shutil.copytree(out, tmp_path / str(len(moments)))))
        write(out, NEW)
    assert any("summary.json" not in visible(moment) for moment in moments)
    for moment in moments:
        found = visible(moment)
        assert any(found.items() <= (files | MINE).items() for files in (OLD, NEW))
        assert found in (OLD | MINE, NEW | MINE) or "summary.json" not in found
        edited = shutil.copytree(moment, tmp_path / f"edited{moment.name}")
        (edited / "kept/a.fq").write_text("mine")
        with pytest.raises(CatchError, match="was changed after"):
            write(edited, NEW)
        assert visible(edited)["kept/a.fq"] == "mine"
        with claim_folder(moment, "predict"):
            assert visible(moment) in (OLD | MINE, NEW | MINE)
        write(moment, NEW)
        assert visible(moment) == NEW | MINE and entries(moment) == entries(out)


@pytest.mark.parametrize(
    ("fault", "links"),
    [(KeyboardInterrupt(), True), (KeyboardInterrupt(), False), (OSError(errno.ENOSPC, "Disk full"), True)],
)
def test_a_fault_at_any_moment_leaves_one_whole_result(tmp_path, monkeypatch, fault, links):
    def strike():
        if next(changes) == moment:
            raise fault

    if not links:
        monkeypatch.setattr(os, "symlink", refuse)
    outcomes = []
    for moment in count():
        out, changes = with_users_files(tmp_path / str(moment), OLD), count()
        with monkeypatch.context() as patch:
            before_each_change(patch, strike)
            try:
                write(out, NEW)
            except KeyboardInterrupt, CatchError:
                outcomes.append(visible(out))
        if next(changes) <= moment:
            break
    assert OLD | MINE in outcomes and NEW | MINE in outcomes
    assert all(files in (OLD | MINE, NEW | MINE) for files in outcomes)
    assert visible(out) == NEW | MINE


def test_a_second_job_is_refused_while_the_first_runs(tmp_path):
    out = tmp_path / "out"
    (tmp_path / "alias").symlink_to(out)
    with ThreadPoolExecutor() as others, claim_folder(out, "predict"):
        for folder in (out, tmp_path / "alias"):
            with pytest.raises(CatchError, match="another catch-ml job is using this folder"):
                others.submit(write, folder, NEW).result()
        others.submit(write, out / "inner", NEW).result()
        write(out, OLD)
    write(out, OLD)


@pytest.mark.parametrize("edit", ["2", "", "annotated"])
def test_an_edited_result_is_never_overwritten(tmp_path, edit):
    write(tmp_path, {"table.tsv": "1", "summary.json": "1"})
    (tmp_path / "table.tsv").write_text(edit)
    with pytest.raises(CatchError, match=r"table\.tsv: was changed after catch-ml wrote it"):
        write(tmp_path, {"table.tsv": "3", "summary.json": "3"})
    assert visible(tmp_path) == {"table.tsv": edit, "summary.json": "1"}


def test_a_write_protected_result_stays(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "kept/b.fq").chmod(0o444)
    with pytest.raises(CatchError, match=r"b\.fq: is write-protected"):
        write(tmp_path, NEW)
    assert visible(tmp_path) == OLD


def test_results_of_another_user_are_replaced_too(tmp_path, monkeypatch):
    def link(source, target, link=os.link):
        if ".catch-ml-" not in str(source):
            raise PermissionError(errno.EPERM, "Operation not permitted")
        link(source, target)

    write(tmp_path, OLD)
    monkeypatch.setattr(os, "link", link)
    write(tmp_path, NEW)
    assert visible(tmp_path) == NEW


def test_other_input_is_known_by_content(tmp_path):
    out, reads = tmp_path / "out", tmp_path / "gut.fasta"
    reads.write_text("AAAA")
    write(out, OLD, inputs=[reads])
    write(out, NEW, inputs=[shutil.copy(reads, tmp_path / "moved.fasta")])
    reads.write_text("CCCC")
    with pytest.warns(CatchWarning, match=r"holds the results of other input \(moved.fasta\)"):
        write(out, NEW, inputs=[reads])
    with pytest.warns(CatchWarning, match="replaces them"):
        write(out, OLD, inputs=[])
    write(out, OLD, inputs=[])


def test_a_folder_of_the_first_release_is_taken_over(tmp_path):
    for name in ("summary.json", "old.tsv"):
        (tmp_path / name).write_text("old")
    sizes = {"summary.json": 3, "old.tsv": 3, "../outside": 3}
    (tmp_path / ".catch-ml.json").write_text(json.dumps({"command": "predict", "files": sizes}))
    edited = (tmp_path / ".catch-ml.json").stat().st_mtime + 60
    os.utime(tmp_path / "summary.json", (edited, edited))
    with pytest.raises(CatchError, match="was changed after"):
        write(tmp_path, NEW)
    os.utime(tmp_path / "summary.json", (0, 0))
    with pytest.warns(CatchWarning, match="holds earlier results"):
        write(tmp_path, NEW)
    assert visible(tmp_path) == NEW


def test_a_users_link_or_file_is_not_used_as_a_subfolder(tmp_path):
    (tmp_path / "kept").symlink_to(tmp_path.parent)
    (tmp_path / "fresh").write_text("mine")
    for name in ("kept", "fresh"):
        with pytest.raises(CatchError, match=f"{name}: exists, and catch-ml did not write it"):
            write(tmp_path, {f"{name}/a.fq": "1"})


def test_foreign_files_inputs_and_other_results_are_safe(tmp_path):
    write(tmp_path, {"kept.fasta": "1"})
    (tmp_path / "table.tsv").write_text("mine")
    with pytest.raises(CatchError, match="did not write it"):
        write(tmp_path, {"table.tsv": "2"})
    with pytest.raises(CatchError, match="input would be overwritten"):
        write(tmp_path, {"other": "2"}, inputs=[tmp_path / "kept.fasta"])
    with pytest.raises(CatchError, match="results of catch-ml predict"):
        write(tmp_path, {"other": "2"}, "infer")
    with pytest.raises(CatchError, match="this is a file"):
        write(tmp_path / "table.tsv/out", {})
    assert visible(tmp_path) == {"kept.fasta": "1", "table.tsv": "mine"}


def test_a_single_file_appears_whole(tmp_path):
    with output_file(tmp_path / "a.tsv") as path:
        path.write_text("1")
    with pytest.raises(KeyboardInterrupt), output_file(tmp_path / "a.tsv") as path:
        path.write_text("2")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.tsv", "1")]


STOPPED = """
import os, resource, signal
from catch_ml.workflows import predict as prediction
from catch_ml.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
write_json = prediction.write_json

def stopped_while_writing(*arguments, **options):
    {stop}
    write_json(*arguments, **options)

prediction.write_json = stopped_while_writing
main(["predict", "reads.fasta", "-o", "out"])
"""


@pytest.mark.parametrize(
    ("stop", "status", "message", "rerun"),
    [
        ("os.kill(os.getpid(), signal.SIGINT)", 130, "Error: interrupted\n", False),
        ("os.kill(os.getpid(), signal.SIGTERM)", 143, "", True),
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, "", False),
        (
            "resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))",
            1,
            "Error: out: cannot write the results",
            True,
        ),
    ],
)
def test_a_stopped_run_leaves_nothing_that_looks_finished(stop, status, message, rerun, community, tmp_path):
    (tmp_path / "reads.fasta").write_text(community.fasta())
    if rerun:
        earlier = {"summary.json": "earlier", "nonchimeras.fasta": "earlier"}
        write(tmp_path / "out", earlier, inputs=[tmp_path / "reads.fasta"])
    before = visible(tmp_path)
    script = STOPPED.format(stop=stop)
    done = subprocess.run([*PYTHON, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert message in done.stderr and "Traceback" not in done.stderr
    assert visible(tmp_path) == before
    assert (tmp_path / "out").exists() == (rerun or status < 0)  # a killed job cannot take its folder away
    assert bool(list(tmp_path.rglob(".catch-ml-unfinished-*"))) == (status < 0)


@pytest.mark.parametrize("arguments", [("--thread", 2, "predict"), ("predict", "--thread", 2), ("predikt",)])
def test_a_mistyped_command_gets_one_line(cli, arguments):
    (line,) = cli(*arguments, status=2).stderr.splitlines()
    assert line.startswith("Error: No such") and line.endswith("--help.")
