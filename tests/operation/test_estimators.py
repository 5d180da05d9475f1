"""Whatever a user's estimator does, it fails its own cells and no others."""

import psutil
import pytest
from operation.checks import assert_as_if_fresh, cells, computed, failed
from operation.faults import fits, install, set_faults

from walkfold.runtime.workers.pool import Workers, cores

from project import EXPERIMENT

CAUSES = {
    "S0 0": ("raise", "ValueError: no luck in S0 0"),
    "S1 0": ("segfault", "Crash: the worker process died of SIGSEGV"),
    "S1 1": ("kill", "Crash: the worker process died of SIGKILL, most likely for lack of memory"),
    "S0 2": ("exit", "SystemExit: 3"),
    "S2 2": ("vanish", "Crash: the worker process exited with status 4"),
    "S1 3": ("nan", "ValueError: the forecasts hold NaN, infinity or a value beyond 3e38"),
    "S0 4": ("hang", "Timeout: stopped after 2 seconds"),
    "S2 4": ("stuck", "Timeout: stopped after 2 seconds"),
}


def test_each_fault_fails_its_own_cell_with_its_cause(project, prices):
    children = set(psutil.Process().children(recursive=True))
    install(project, prices, {cell: fault for cell, (fault, _) in CAUSES.items()}, "timeout = 2")
    results = project.run()
    errors = {f"{row.symbol} {row.fold}": row.error for row in results.failures.itertuples()}
    assert errors == {cell: error for cell, (_, error) in CAUSES.items()}
    lost = failed(results)
    assert computed(results) == cells(candidates=["naive", "drift", "mine"]) - lost
    assert results.sql("FROM predictions SEMI JOIN failures USING (symbol, fold, candidate)").empty
    assert set(psutil.Process().children(recursive=True)) <= children

    set_faults(project, {})
    results = project.run()
    assert computed(results) == lost
    assert_as_if_fresh(project, results)


def test_retries_back_off_and_fit_only_the_failed_cells(project, prices, monkeypatch):
    pauses = []
    monkeypatch.setattr(Workers, "pause", lambda _, seconds: seconds and pauses.append(seconds))
    install(project, prices, {"S1 1": "twice", "S2 3": "raise"}, "retries = 3\nretry_delay = 5")
    results = project.run()
    assert pauses == [5, 10, 5, 10, 20]
    tried = results.sql("FROM cells WHERE attempts > 1 ORDER BY fold").fillna({"error": ""})
    assert tried[["symbol", "status", "attempts", "error"]].to_numpy().tolist() == [
        ["S1", "done", 3, ""],
        ["S2", "failed", 4, "ValueError: no luck in S2 3"],
    ]
    assert len(fits(project)) == 15 + 2 + 3


@pytest.mark.skipif(cores() < 2, reason="needs two cores")
def test_a_lone_task_uses_every_worker(project):
    module = """
        import os, time
        from pathlib import Path

        class Meeting:
            def fit(self, x, y):
                Path(__file__).with_name(f"met-{os.getpid()}").touch()
                while len(list(Path(__file__).parent.glob("met-*"))) < 2:
                    time.sleep(0.01)

            def predict(self, x):
                return 0 * x[:, 0]
    """
    project.write("meeting.py", module)
    head = EXPERIMENT.replace("train = 300\ntest = 60", "train = 500\ntest = 200")
    project.define("[[models]]\nestimator = 'meeting.Meeting'\n[run]\ntimeout = 60", head)
    results = project.run(workers=2)
    assert (len(results.folds), results.status) == (1, "complete")
