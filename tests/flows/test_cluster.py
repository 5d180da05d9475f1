"""A real Dask scheduler and two workers, on loopback and in a folder of their own."""

import os
import sys
from collections import Counter
from importlib.metadata import version

import psutil
import pytest
from distributed import Client

from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.spec import Experiment
from walkfold.runtime.dask import cluster
from walkfold.tasks.runs.in_memory import MemoryRun

# It waits at a gate that only the workers know of, and with alpha 13 it crashes in fold 2.
MINE = """
import os
import time
from pathlib import Path

from sklearn.linear_model import Ridge


class Mine(Ridge):
    def fit(self, X, y):
        while (gate := os.environ.get("GATE")) and Path(gate, "shut").exists():
            Path(gate, f"waiting-{os.getpid()}").touch()
            time.sleep(0.05)
        if self.alpha == 13 and 400 < len(X) < 450:
            os.abort()
        return super().fit(X, y)
"""
# Logs each sending that reaches this worker, and lets the test see what it holds.
SPY = """
import os
from walkfold.runtime.dask import cluster_worker

def spy(run, key, start, part, size, receive=cluster_worker.receive):
    with open("received", "a") as log:
        print(os.getpid(), run, key, file=log)
    receive(run, key, start, part, size)

if cluster_worker.receive.__name__ != "spy":  # Dask runs this file several times
    cluster_worker.receive = spy
"""


class Dask:
    def __init__(self, site):
        self.site, self.address = site, f"tcp://127.0.0.1:{site.free_port()}"
        port = self.address.rpartition(":")[2]
        self._start("scheduler", "--port", port)
        self.client = Client(self.address, timeout=120, set_as_default=False)

    def _start(self, *words):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = {"GATE": str(self.site.folder), "DASK_TEMPORARY_DIRECTORY": str(self.site.folder)}
        return self.site.spawn([sys.executable, "-m", "dask", *words, *loopback], env)

    def two_workers(self):
        spy = self.site.write("spy.py", SPY)
        for _ in range(2 - len(self.client.nthreads())):
            self._start("worker", self.address, "--nthreads", 1, "--no-nanny", "--preload", spy)
        self.client.wait_for_workers(2, timeout=120)

    def held(self):
        """By worker: for each run, the keys of its data."""

        def look():
            from walkfold.runtime.dask.cluster_worker import RUNS

            return [sorted(stay.held) for stay in RUNS.values()]

        return list(self.client.run(look).values())

    def waiting(self):
        """The processes whose fits are at the gate."""
        return [psutil.Process(int(f.name[8:])) for f in self.site.folder.glob("waiting-*")]


@pytest.fixture(scope="module")
def scheduler(module_site):
    dask = Dask(module_site)
    yield dask
    dask.client.close()


@pytest.fixture
def dask(scheduler):
    scheduler.two_workers()
    yield scheduler
    for pattern in ("shut", "waiting-*", "received"):
        for file in scheduler.site.folder.glob(pattern):
            file.unlink()


def describe(site, address, alphas=(1, 2)):
    site.write("mine.py", MINE)
    model = f'[[models]]\nestimator = "mine.Mine"\ngrid = {{ alpha = {list(alphas)} }}\n'
    site.describe(more=f'{model}[run]\ndask = "{address}"')


def test_results_equal_a_direct_run_and_data_travels_once_though_a_worker_dies(
    site, dask, standing
):
    describe(site, dask.address)
    shut = dask.site.write("shut", "")
    run = site.start("run", "experiment.toml", env=standing.environment)
    site.until(lambda: len(dask.waiting()) == 2)
    source = (site.folder / "mine.py").rename(site.folder / "mine.hidden")
    fits = dask.waiting()
    victim = fits[0].parent()
    victim.kill()
    site.until(lambda: not site.is_alive(fits[0]))
    dask.two_workers()  # the newcomer has never seen the model
    shut.unlink()
    assert run.wait(240) == 0, run.said()
    source.rename(site.folder / "mine.py")

    [flow_run] = site.sql("FROM runs").prefect_flow_run_id
    site.until(
        lambda: (
            [t["state_type"] for t in standing.under(flow_run, "task_runs")] == ["COMPLETED"] * 45
        )
    )
    assert "fold 4 · Mine(alpha=2)" in [t["name"] for t in standing.under(flow_run, "task_runs")]
    sendings = Counter((dask.site.folder / "received").read_text().splitlines())
    assert set(sendings.values()) == {1}
    assert len({line.split()[2] for line in sendings}) == 1 + 5  # the study, and the folds
    assert len(sendings) <= 3 * 6 < 30  # three workers in all, and 30 tasks
    assert dask.held() == [[], []]
    assert not site.is_alive(fits[1])
    site.assert_same_as_direct()


@pytest.mark.slow
def test_a_file_that_a_fit_reads_on_a_worker_decides_reuse_and_fresh_reuses_nothing(
    site, dask, standing
):
    describe(site, dask.address, alphas=(1,))
    reads = 'y * float(Path(__file__).with_name("share").read_text())'
    site.write("mine.py", MINE.replace("super().fit(X, y)", f"super().fit(X, {reads})"))
    for share, options in (("1", []), ("1", []), ("0.5", []), ("0.5", ["--fresh"])):
        site.write("share", share)
        site.cli("run", "experiment.toml", *options, env=os.environ | standing.environment)
    assert site.sql("FROM runs ORDER BY run_id").cells_computed.tolist() == [50, 0, 10, 50]
    site.assert_same_as_direct()


@pytest.mark.slow
def test_a_fit_that_crashes_fails_its_own_cells_and_spares_the_dask_worker(site, dask, standing):
    describe(site, dask.address, alphas=(1, 13))
    before, env = dask.client.nthreads(), os.environ | standing.environment
    site.cli("run", "experiment.toml", code=1, env=env)
    failures = site.sql("SELECT DISTINCT fold, candidate, error FROM failures").values.tolist()
    assert failures == [[2, "Mine(alpha=13)", "Crash: the worker process died of SIGABRT"]]
    assert dask.client.nthreads() == before


@pytest.mark.slow
def test_a_folds_data_is_released_when_the_fold_is_over(site, dask, standing):
    describe(site, dask.address)
    site.write("mine.py", MINE.replace('"shut").exists()', '"shut").exists() and len(X) > 500'))
    shut = dask.site.write("shut", "")
    run = site.start("run", "experiment.toml", env=standing.environment)
    site.until(dask.waiting)
    site.until(lambda: {key for w in dask.held() for stay in w for key in stay} == {0, 5})
    shut.unlink()
    assert run.wait(240) == 0, run.said()


@pytest.mark.slow
def test_workers_drop_a_run_that_was_killed(site, dask):
    """On the temporary server, which the workers know nothing of."""
    describe(site, dask.address)
    dask.site.write("shut", "")
    run = site.start("run", "experiment.toml")
    fits = site.until(dask.waiting)
    run.kill()
    site.until(lambda: dask.held() == [[], []] and not any(map(site.is_alive, fits)))


@pytest.mark.slow
def test_a_task_that_dask_gives_up_on_fails_only_its_cells(site, standing, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    own = Dask(site)
    own.two_workers()
    own.client.close()
    describe(site, own.address)
    shut = site.write("shut", "")
    run = site.start("run", "experiment.toml", env=standing.environment)
    site.until(own.waiting)[0].parent().kill()
    shut.unlink()
    assert run.wait(240) == 1, run.said()
    assert set(site.sql("FROM failures").error) == {
        "Crash: every Dask worker that took this task died"
    }
    assert site.sql("FROM runs").cells_computed[0] >= 60 - 4 * 2  # at most four tasks are out


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_losing_the_cluster_in_mid_run_ends_the_run(site, standing, lost):
    own = Dask(site)
    own.two_workers()
    own.client.close()
    describe(site, own.address)
    site.write("shut", "")
    scheduler, *workers = site.started
    run = site.start("run", "experiment.toml", env=standing.environment)
    site.until(own.waiting)
    for process in workers if lost == "workers" else [scheduler]:
        process.kill()
    assert run.wait(240) == 2
    assert f"Error: `run.dask`: the Dask scheduler at {own.address}" in run.said()
    assert "Traceback" not in run.said()


def test_a_worker_with_another_version_is_refused(dask, monkeypatch, tmp_path):
    (info := tmp_path / "walkfold-99.dist-info").mkdir()
    (info / "METADATA").write_text("Name: walkfold\nVersion: 99\n")
    theirs = version("walkfold")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(WalkfoldError, match=f"has walkfold {theirs}, and this machine has 99"):
        cluster.Cluster(dask.address)


def test_a_scheduler_that_is_down_or_has_no_workers_is_named(site, monkeypatch):
    empty = Dask(site)
    empty.client.close()
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 3)
    with pytest.raises(WalkfoldError, match=f"{empty.address} has no workers"):
        cluster.Cluster(empty.address)
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with pytest.raises(WalkfoldError, match="cannot be reached"):
        cluster.Cluster(f"tcp://127.0.0.1:{site.free_port()}")


def test_without_the_extra_the_error_says_how_to_install_it(site, monkeypatch):
    monkeypatch.delitem(sys.modules, "walkfold.runtime.dask.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    run = {"dask": f"tcp://127.0.0.1:{site.free_port()}"}
    spec = Experiment(name="t", data={"sources": []}, models=[{"estimator": "ridge"}], run=run)
    with pytest.raises(WalkfoldError, match="--extra dask"):
        _ = MemoryRun(spec, bars=None).most_tasks
