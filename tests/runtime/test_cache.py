"""Entries on disk: damaged, unwritable, in use by two, and old."""

import os
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import PYTHON

from catch_ml.runtime.cache import keep, prune, recall

MODULE = "catch_ml.core.arrays"
DAY = 24 * 3600


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "catch-ml"


def age(folder, days):
    for path in (*folder.rglob("*"), folder):
        os.utime(path, (time.time() - days * DAY,) * 2)


def test_arrays_come_back_as_kernels_need_them(root):
    arrays = [np.arange(3, dtype=np.uint8), np.ones((3, 5)), np.zeros(0, np.int32), np.arange(7)]
    keep(MODULE, "entry", arrays)
    for given, back in zip(arrays, recall(MODULE, "entry"), strict=True):
        np.testing.assert_array_equal(given, back, strict=True)
        assert back.flags.carray


def test_no_cut_changed_or_misplaced_entry_is_used(root):
    keep(MODULE, "entry", np.arange(3))
    (path,) = root.glob("*/*")
    whole = path.read_bytes()
    for place in range(len(whole)):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            assert recall(MODULE, "entry") is None
    path.with_name("other").write_bytes(whole)
    assert recall(MODULE, "other") is None


def test_an_entry_that_does_not_fit_leaves_nothing_behind(root):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        keep(MODULE, "entry", np.zeros(10_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.is_dir() for path in root.rglob("*")] == [True]


def test_jobs_may_share_a_folder_that_keeps_vanishing(root):
    def job(number):
        keep(MODULE, "entry", np.full(50_000, number), most=2)
        back = recall(MODULE, "entry")
        if number % 5 == 0:
            shutil.rmtree(root, ignore_errors=True)
        return 0 if back is None else len(set(back))

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(job, range(100))) == 1


def test_the_entries_that_were_used_last_stay(root):
    for name in "ab":
        keep(MODULE, name, name, most=2)
    age(root, 1)
    recall(MODULE, "a")
    keep(MODULE, "c", "c", most=2)
    assert [recall(MODULE, name) for name in "abc"] == ["a", None, "c"]


def test_only_our_own_unused_folders_are_pruned(root, tmp_path):
    keep(MODULE, "entry", 1)
    unused, read, recent, linked = (root / (digit * 16) for digit in "0123")
    for folder in (unused, read, recent, root / "notes", tmp_path / "elsewhere"):
        (folder / "inner").mkdir(parents=True)
        (folder / "inner/code.nbc").touch()
    linked.symlink_to(tmp_path / "elsewhere")
    age(tmp_path, 31)
    age(recent, 29)
    os.utime(linked, (0, 0), follow_symlinks=False)
    os.utime(read / "inner/code.nbc", (time.time(), 0))
    recall(MODULE, "entry")
    before = set(root.iterdir())
    prune(root)
    assert before - set(root.iterdir()) == {unused} and (linked / "inner/code.nbc").exists()


def test_damaged_code_is_replaced_and_read_only_code_is_used(root, tmp_path):
    (script := tmp_path / "double.py").write_text(
        "from catch_ml.runtime.jit import kernel\n@kernel\ndef double(value): return 2 * value\n"
        "print(double(21), double(0.25), sum(double.stats.cache_hits.values()))"
    )

    def run(*wrapper):
        return subprocess.run([*wrapper, *PYTHON, script], check=True, capture_output=True, text=True).stdout

    (unused := root / ("0" * 16)).mkdir(parents=True)
    age(unused, 31)
    assert run() == "42 0.5 0\n" and not unused.exists()
    path = next(root.glob("*/*.nbc"))
    code = bytearray(path.read_bytes())
    start = code.index(b"\x7fELF" if b"\x7fELF" in code else b"__text") + 64
    code[start : start + 200] = bytes(200)
    path.write_bytes(code)
    assert run() == "42 0.5 1\n"
    path.parent.chmod(0o555)
    # Permissions bind root only without this capability.
    bound = [shutil.which("setpriv", path=os.defpath), "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if None in bound:
        pytest.skip("root needs setpriv for the rest")
    assert run(*bound) == "42 0.5 2\n"
    path.parent.chmod(0o755)
