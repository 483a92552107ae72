import os
import re
import socket
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import pytest
from processes import PYTHON
from raw_reads import FORWARD, REVERSE, fragments, save_pair

import catch_ml
from catch_ml.runtime.parallel import on_scheduler, spread

distributed = pytest.importorskip("distributed")


class Nodes:
    """A scheduler and its workers, each a process."""

    def __init__(self, folder, **keywords):
        self.folder, self.workers = folder, {}
        self.scheduler = self._start(**keywords)
        self.address = self._address_of(self.scheduler)
        with warnings.catch_warnings(action="ignore", category=distributed.versions.VersionMismatchWarning):
            self.client = distributed.Client(self.address, set_as_default=False)

    def _start(self, *arguments, first_on_path=""):
        path = os.pathsep.join(filter(None, [str(first_on_path), str(Path(catch_ml.__file__).parents[1])]))
        settings = {"PYTHONPATH": path, "DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        command = [*PYTHON, Path(__file__).with_name("dask_node.py"), *arguments]
        return subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True)

    def _address_of(self, process):
        with process.stdout:
            address = process.stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        return address

    def fill(self, count, **keywords):
        started = [self._start(self.address, **keywords) for _ in range(count - len(self.workers))]
        self.workers |= {self._address_of(process): process for process in started}

    def kill(self, *workers):
        for process in [self.workers.pop(worker) for worker in workers]:
            process.kill()
            process.wait()

    def kill_a_busy_worker(self):
        """One that is running a task, or holds a result that has not been fetched."""
        tasks = self.client.processing(), self.client.has_what()
        self.kill(next(w for keys in tasks for w in keys if any("run_parcel" in key for key in keys[w])))

    def parcels_done(self):
        def count(dask_scheduler):
            return sum(
                p.state_counts["memory"] for n, p in dask_scheduler.task_prefixes.items() if "parcel" in n
            )

        return self.client.run_on_scheduler(count)

    def close(self):
        self.client.close()
        self.kill(*self.workers)
        self.scheduler.kill()
        self.scheduler.wait()


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    started = Nodes(tmp_path_factory.mktemp("dask"))
    yield started
    started.close()


@pytest.fixture
def cluster(nodes):
    nodes.fill(2)
    return nodes


@pytest.fixture
def bare(nodes):
    nodes.kill(*nodes.workers)
    yield nodes
    nodes.kill(*nodes.workers)


@pytest.fixture(scope="module")
def study():
    return catch_ml.simulate(species=60, samples=4, reads=2500, seed=5).amplicons


@pytest.fixture(scope="module")
def reads(community, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reads")
    for number in range(6):
        inserts = {community.sequences[name]: row[number % 3] for name, row in community.counts.items()}
        molecules = fragments(inserts, (FORWARD, REVERSE), 3, seed=number)
        save_pair(folder, molecules, name=f"s{number}_R{{}}.fq.gz", errors=0.002)
    return folder


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def once_in(stage, action):
    """A `Progress` that acts when a stage has its first result."""
    pending = [action]
    return lambda name, done, total: name.startswith(stage) and done and pending and pending.pop()()


def error_of(cli, address):
    result = cli("predict", "-", "-o", "out", "--scheduler", address, stdin=">a\nACGT\n", status=1)
    (line,) = result.stderr.splitlines()
    return line


def test_missing_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'catch-ml[dask]'" in error_of(cli, "tcp://127.0.0.1:1")


def test_unreachable_scheduler(cli, monkeypatch):
    monkeypatch.setattr("catch_ml.runtime.scheduler._FIRST_WAIT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, but not listening
        for address in f"tcp://127.0.0.1:{closed.getsockname()[1]}", "127.0.0.1", "":
            assert f"no Dask scheduler answers at '{address}'" in error_of(cli, address)


def test_no_workers(cli, bare, monkeypatch):
    monkeypatch.setattr("catch_ml.runtime.scheduler._FIRST_WAIT", 1)
    assert "has no workers" in error_of(cli, bare.address)


@pytest.mark.parametrize(
    ("source", "found"),
    [("__version__ = '0.0.1'", "has catch-ml 0.0.1"), ("raise ImportError", "has no catch-ml")],
)
def test_workers_of_another_installation(cli, bare, tmp_path, source, found):
    (tmp_path / "catch_ml").mkdir()
    (tmp_path / "catch_ml/__init__.py").write_text(source)
    bare.fill(1, first_on_path=tmp_path)
    assert f"worker {next(iter(bare.workers))} {found}" in error_of(cli, bare.address)


@pytest.mark.parametrize("other", ["worker", "scheduler"])
def test_no_code_is_sent_to_another_python(cli, tmp_path, other):
    """The node claims another release and, as a real one does, dies of the bytecode that it is sent."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, distributed.worker, distributed.versions as versions\n"
        "true = versions.get_package_info\n"
        "versions.get_package_info = lambda names: true(names) | {'python': '3.99.1.final.0'}\n"
        "distributed.worker.run = lambda *given, **named: os._exit(1)\n"
    )
    with closing(Nodes(tmp_path, first_on_path=tmp_path if other == "scheduler" else "")) as nodes:
        nodes.fill(1, first_on_path=tmp_path if other == "worker" else "")
        assert re.match(
            f"Error: {other} .* has Python 3.99, but this is Python 3.1", error_of(cli, nodes.address)
        )
        assert [node.poll() for node in (nodes.scheduler, *nodes.workers.values())] == [None, None]


@pytest.mark.parametrize("mode", ["denovo", "reference", "combined"])
def test_predict_is_the_same(cluster, study, mode):
    local, before = catch_ml.predict(study, mode=mode), cluster.parcels_done()
    remote = catch_ml.predict(study, mode=mode, scheduler=cluster.address)
    assert cluster.parcels_done() > before + 2 and local.removed.any()
    assert remote.predictions.equals(local.predictions)
    assert remote.judgement.features.equals(local.judgement.features)


@pytest.mark.parametrize("method", [["unoise3"], ["dada2"]])
def test_run_is_the_same(cli, cluster, reads, tmp_path, method):
    before = cluster.parcels_done()
    cli("run", reads, "-o", "local", "--method", *method)
    cli("run", reads, "-o", "remote", "--method", *method, "--scheduler", cluster.address)
    assert cluster.parcels_done() > before + 6
    assert files_in(tmp_path / "remote") == files_in(tmp_path / "local")


def test_a_bad_file_is_named(cli, cluster, tmp_path):
    """The fault lies beyond what the client surveys, which is all of a sample only if it is the only one."""
    record = f"@r\n{'ACGGT' * 40}\n+\n{'I' * 199}5\n"
    (tmp_path / "a.fastq").write_text(record * 12_000 + "@last\nACGT\n+\nII\n")
    (tmp_path / "b.fastq").write_text(record * 100)
    (line,) = cli(
        "run", "a.fastq", "b.fastq", "-o", "out", "--scheduler", cluster.address, "-q", status=1
    ).stderr.splitlines()
    assert line.startswith("Error: a.fastq") and "on worker" in line


def test_shared_data_reaches_each_worker_once(cluster):
    def mark(shared, task):
        return os.getpid(), shared.setdefault("mark", os.urandom(8))

    shared = {}
    with on_scheduler(cluster.address):
        assert not cluster.client.amm.running()
        marks = [set(spread(_Portable(mark), [shared], range(40), None)) for _ in range(3)]
    assert len(set.union(*marks)) == 2 and cluster.client.amm.running()


class _Portable:
    """A function of this module, which workers cannot import, in a form that plain pickle can carry."""

    def __init__(self, function):
        self.function = function

    def __reduce__(self):
        import cloudpickle

        return cloudpickle.loads, (cloudpickle.dumps(self.function),)


def test_predict_survives_a_killed_worker(cluster, study):
    progress = once_in("Comparing with the reference", cluster.kill_a_busy_worker)
    remote = catch_ml.predict(study, mode="reference", scheduler=cluster.address, progress=progress)
    assert len(cluster.workers) == 1
    assert remote.predictions.equals(catch_ml.predict(study, mode="reference").predictions)


def test_run_survives_a_killed_worker(cluster, reads, tmp_path):
    progress = once_in("Preparing reads", cluster.kill_a_busy_worker)
    catch_ml.run(reads, tmp_path / "remote", scheduler=cluster.address, progress=progress)
    catch_ml.run(reads, tmp_path / "local")
    assert len(cluster.workers) == 1
    assert files_in(tmp_path / "remote") == files_in(tmp_path / "local")


def test_shared_data_is_sent_again_when_all_workers_are_replaced(nodes, study):
    def replace_workers():
        nodes.kill(*nodes.workers)
        nodes.fill(1)

    nodes.fill(1)
    first, progress = set(nodes.workers), once_in("Comparing with more", replace_workers)
    remote = catch_ml.predict(study, mode="denovo", scheduler=nodes.address, progress=progress)
    assert first.isdisjoint(nodes.workers)
    assert remote.predictions.equals(catch_ml.predict(study, mode="denovo").predictions)


def test_losing_every_worker_is_an_error(nodes, study, monkeypatch):
    monkeypatch.setattr("catch_ml.runtime.scheduler._FIRST_WAIT", 1)
    monkeypatch.setattr("catch_ml.runtime.scheduler._LATER_WAIT", 0.5)
    nodes.fill(1)
    progress = once_in("Comparing with more", lambda: nodes.kill(*nodes.workers))
    with pytest.raises(catch_ml.CatchError, match="has no workers"):
        catch_ml.predict(study, mode="denovo", scheduler=nodes.address, progress=progress)
