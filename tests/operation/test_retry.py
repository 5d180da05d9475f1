"""A retry computes the selected cells that its parent lacks, and carries the others forward."""

import shutil
from types import SimpleNamespace
from unittest.mock import Mock

import pandas as pd
import pytest
from operation.checks import assert_as_if_fresh, cells, computed, failed
from operation.faults import fits, install, set_faults

from walkfold.commands.status import show_status
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.outcome import Note
from walkfold.experiment.experiment_file import load_experiment
from walkfold.storage import runs
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.update import ingest_into
from walkfold.tasks.runs import run

from project import EXPERIMENT, Project

MINE = '[[models]]\nname = "mine"\nestimator = "ridge"\nparams = { alpha = 1 }\n'
FOLD_3 = {"S0 3": "raise", "S1 3": "raise", "S2 3": "raise"}


def mine(*pairs):
    return {(symbol, fold, "mine") for symbol, fold in pairs}


def latest(project):
    [run_id] = set(project.sql("FROM latest_leaderboard").run_id)
    return run_id


@pytest.fixture
def flaky(project, monkeypatch):
    """A model whose cells in `failing` fail, without the seconds that a worker takes to start."""
    state, real = SimpleNamespace(failing=set(), fitted=[]), run.run_job

    def spoiled(job, workers):
        [outcome] = real(job, workers)
        for symbol in job.symbols[:, None] if job.candidates[0].id == "mine" else ():
            state.fitted.append(cell := (f"S{symbol[0]}", job.fold.number))
            if cell in state.failing:
                outcome.fail(symbol, Note(f"no luck in {cell[0]}"))
        return [outcome]

    monkeypatch.setattr(run, "run_job", spoiled)
    project.define(MINE)
    return state


def test_a_failed_fold_exits_1_with_its_cause_and_a_retry_completes_the_run(project, prices):
    install(project, prices, FOLD_3)
    assert "partial" in project.cli("run", project.experiment, "--direct", code=1).stdout
    printed = project.cli("status").stdout
    assert "...F." in printed
    assert "ValueError: no luck in S1 3" in printed
    failures = project.sql("FROM failures ORDER BY symbol")
    assert list(failures.error) == [f"ValueError: no luck in {cell}" for cell in FOLD_3]
    assert all('raise ValueError(f"no luck' in text for text in failures.traceback)
    board = project.sql("FROM latest_leaderboard").set_index("candidate")
    assert pd.isna(board["rank"]["mine"])
    assert board.cells_failed["mine"] == 3

    set_faults(project, {"S0 3": "raise"})
    project.cli("retry", "--direct", code=1)
    assert fits(project) == list(FOLD_3)
    set_faults(project, {})
    results = project.retry()
    assert fits(project) == ["S0 3"]
    every = project.sql("FROM runs ORDER BY run_id")
    assert list(every.status) == ["partial", "partial", "complete"]
    assert list(every.parent_run_id[1:]) == list(every.run_id[:2])
    assert len(project.sql("FROM failures WHERE run_id = ?", every.run_id[0])) == 3
    assert results.sql("SELECT max(attempts) AS n FROM cells").n[0] == 3
    assert latest(project) == results.run_id
    assert_as_if_fresh(project, results)


def test_failures_that_are_not_selected_stay_failed(project, flaky):
    flaky.failing = {("S0", 1), ("S1", 1), ("S1", 2), ("S2", 4)}
    project.run()
    flaky.failing, flaky.fitted = set(), []
    done = project.cli("retry", "--direct", "--fold", 1, "--symbol", "S1")  # exit 0, though partial
    assert "1 computed, 41 reused, 3 failed" in done.stdout
    results = project.retry(symbol="S2", candidate="mine")
    assert computed(results) == mine(("S2", 4))
    assert failed(results) == mine(("S0", 1), ("S1", 2))
    assert set(results.failures.error) == {"no luck in S0", "no luck in S1"}
    assert project.retry(candidate="naive").run_id == results.run_id
    assert flaky.fitted == [("S2", 4)]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"fold": 5}, "no fold 5: the run has 0 to 4"),
        ({"fold": -1}, "no fold -1"),
        ({"candidate": "rigde"}, "Did you mean 'ridge'"),
        ({"symbol": "S9"}, "no symbol 'S9'"),
        ({"run": "tset"}, "Did you mean 'test'"),
    ],
)
def test_a_selection_of_what_the_run_lacks_is_refused(project, selection, message):
    project.run()
    with pytest.raises(WalkfoldError, match=message):
        project.retry(**selection)
    assert len(project.sql("FROM runs")) == 1


def test_a_retry_of_an_old_run_uses_its_spec_and_data_and_is_not_the_latest(project, prices, flaky):
    flaky.failing = {("S0", 4)}
    old = project.run()
    project.write("prices.csv", prices)
    project.define()
    new = project.run()
    flaky.failing = set()
    results = project.retry(old.run_id)
    assert results.status == "complete"
    assert computed(results) == mine(("S0", 4))
    for column in ("spec", "data_end", "data_version"):
        assert results.runs[column][0] == old.runs[column][0]
    assert latest(project) == new.run_id
    assert runs.find_run(Workspace.at(project.workspace), "test").run_id == new.run_id


def test_a_repaired_model_goes_on_to_the_holdout_which_can_be_retried(project, prices, flaky):
    project.define(MINE, EXPERIMENT + f"holdout = {prices.date[540].date()}\n")
    flaky.failing = {("S0", 2)}
    assert set(project.run().holdout.candidate) == {"naive", "drift"}
    flaky.failing = {("S1", -1)}
    results = project.retry(fold=2)
    assert computed(results) == mine(("S0", 2), ("S0", -1), ("S2", -1))
    assert failed(results) == mine(("S1", -1))
    flaky.failing = set()
    results = project.retry(fold=-1)
    assert computed(results) == mine(("S1", -1))
    assert_as_if_fresh(project, results)


def test_a_retry_refuses_changed_code_but_a_copy_has_its_own(project, prices, tmp_path_factory):
    install(project, prices, FOLD_3)
    project.run()
    copy = Project(shutil.copytree(project.folder, tmp_path_factory.mktemp("copy") / "project"))
    project.write("faulty.py", (project.folder / "faulty.py").read_text().replace("-50:", "-40:"))
    with pytest.raises(WalkfoldError, match=r"mine have changed.*walkfold run experiment\.toml"):
        project.retry()
    set_faults(copy, {})
    assert copy.retry().status == "complete"
    assert fits(copy) == list(FOLD_3)


def test_cells_that_an_interrupted_run_never_began_stay_pending_until_selected(
    project, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "run_job", Mock(side_effect=KeyboardInterrupt))
        project.run()
    results = project.retry(fold=1)
    assert computed(results) == cells(folds=[1])
    assert (results.status, results.runs.cells_pending[0]) == ("partial", 48)
    assert results.leaderboard["rank"].isna().all()
    results = project.retry()
    assert computed(results) == cells(folds=[0, 2, 3, 4])
    assert_as_if_fresh(project, results)


def test_an_interrupted_run_is_retried_from_its_saved_cells(project, interrupt, capsys):
    with interrupt(), pytest.raises(KeyboardInterrupt):
        project.run()
    show_status(Workspace.at(project.workspace), None)
    assert "of test: interrupted" in capsys.readouterr().out
    assert project.sql("FROM latest_leaderboard").empty
    results = project.retry()
    assert results.runs.cells_reused[0] == 60
    assert_as_if_fresh(project, results)


def test_the_cells_of_an_interrupted_retry_are_not_fitted_again(project, flaky, interrupt):
    flaky.failing = {("S0", 3)}
    parent = project.run()
    flaky.failing, flaky.fitted = set(), []
    with interrupt(), pytest.raises(KeyboardInterrupt):
        project.retry()
    assert project.retry(parent.run_id).status == "complete"
    assert flaky.fitted == [("S0", 3)]


def test_a_run_that_failed_before_its_plan_cannot_be_retried(project, capsys):
    (project.folder / "prices.csv").unlink()
    with pytest.raises(WalkfoldError):
        project.run()
    show_status(Workspace.at(project.workspace), None)
    assert "prices.csv" in capsys.readouterr().out
    assert "before it had a plan" in project.cli("retry", "--direct", code=2).stderr


def test_a_retry_does_not_hide_a_bar_that_has_ended_since(project, prices, clock, interrupt):
    clock(prices.date[589] + pd.Timedelta(hours=12))
    with interrupt(), pytest.raises(KeyboardInterrupt):
        project.run()
    clock(prices.date[589] + pd.Timedelta(hours=26))
    options = load_experiment(project.experiment).spec.data.options
    source = str(project.folder / "prices.csv")
    ingest_into(Workspace.at(project.workspace), "test", [source], options)
    assert project.retry().runs.data_end[0] == prices.date[588]
    assert project.run().runs.data_end[0] == prices.date[589]
