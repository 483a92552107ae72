"""killer.py COMMAND SEED KILLS: kill reruns of `catch-ml COMMAND` on the studies a/ and b/ into out/.

Prints what out/ held after each kill. Jobs are forks of this process, or nearly every kill would only hit
Python's imports.
"""

import os
import random
import signal
import sys
import time
from itertools import count
from pathlib import Path

from catch_ml.cli import main

command, rng, kills = sys.argv[1], random.Random(int(sys.argv[2])), int(sys.argv[3])
CHANGES = {"os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink"}


def job(study, folder):
    reads = sorted(map(str, Path(study).iterdir()))
    extra = ["--biom" if command == "run" else "--accnos"] * (study == "b")
    main.main(["-q", command, *reads, "-o", folder, "--mode", "denovo", *extra], standalone_mode=False)


def result_in(folder):
    files = {str(path.relative_to(folder)): path for path in Path(folder).rglob("*") if path.is_file()}
    aside = (".catch-ml-", ".catch-ml.lock", "checkpoints")
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(aside)}


def rerun(study, seconds=None, change=None):
    """Killed after some seconds, or at one of its changes to the file system. Returns its status."""
    if not (child := os.fork()):
        changes = count()

        def watch(event, arguments):
            if event in CHANGES and next(changes) == change:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        job(study, "out")
        Path("changes").write_text(str(next(changes)))
        os._exit(0)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


for study in "ab":
    job(study, f"whole-{study}")
whole = {study: result_in(f"whole-{study}") for study in "ab"}
assert rerun("a") == 0
started = time.perf_counter()
assert rerun("b") == 0
seconds, changes, held = time.perf_counter() - started, int(Path("changes").read_text()), "b"
while kills:
    # Time finds the long work, and counting the short moments in which the folder changes.
    moment = {"change": rng.randrange(changes)} if kills % 3 else {"seconds": rng.uniform(0, seconds)}
    status = rerun(study := "ab".replace(held, ""), **moment)
    assert status in (0, -signal.SIGKILL)
    held = next((name for name in whole if whole[name] == result_in("out")), None)
    assert held, f"no whole result after a kill at {moment}"
    if status:
        print("new" if held == study else "old")
        kills -= 1
assert rerun("a") == 0 and result_in("out") == whole["a"]
assert not [
    path for path in Path("out").rglob("*") if path.is_symlink() or path.name.startswith(".catch-ml-")
]
