"""The `latest_` tables follow each experiment's latest finished run, whatever happens to it."""

import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest
from operation.faults import install, set_faults

import walkfold
from walkfold.storage import runs
from walkfold.storage.workspace import Workspace

from project import Project

TABLES = ("latest_leaderboard", "latest_scores", "latest_predictions", "latest_cells")


def client_of(project):
    return duckdb.connect(project.workspace / "walkfold.duckdb", read_only=True)


def assert_latest(client, expected):
    for table in TABLES:
        found = client.execute(f"SELECT DISTINCT experiment, run_id FROM {table}").fetchall()
        assert sorted(found) == sorted(expected.items()), table


def test_an_open_client_follows_each_experiment_and_only_the_newest_runs_are_listed(project):
    expected, odd = {"test": project.run().run_id}, "a/b.c=d * 'é'"
    project.experiment.write_text(project.experiment.read_text().replace('"test"', f'"{odd}"'))
    with client_of(project) as client:
        for _ in range(4):
            expected[odd] = project.run().run_id
            assert_latest(client, expected)
        project.cli("gc", "--keep", 1)
        assert_latest(client, expected)
    assert len(list(project.workspace.glob("runs/2*/latest"))) == 1 + 2


def test_a_retry_is_the_latest_only_if_the_run_that_it_repairs_was(project, prices):
    install(project, prices, {"S1 2": "raise"})
    old, new = project.run(workers=1).run_id, project.run(workers=1).run_id
    set_faults(project, {})
    with client_of(project) as client:
        project.retry(old)
        assert_latest(client, {"test": new})
        assert_latest(client, {"test": project.retry(new).run_id})


@pytest.mark.parametrize("published", [False, True])
def test_one_rename_shows_a_run_and_a_failed_run_never_shows(project, monkeypatch, published):
    first, publish = project.run().run_id, runs._publish

    def stopped(workspace, folder):
        monkeypatch.undo()
        assert_latest(client, {"test": first})
        if published:
            publish(workspace, folder)
        assert_latest(client, {"test": folder.name if published else first})
        raise KeyboardInterrupt

    monkeypatch.setattr(runs, "_publish", stopped)
    with client_of(project) as client:
        with pytest.raises(KeyboardInterrupt):
            project.run()
        _, second = runs.entries(runs.recover(Workspace.at(project.workspace)))
        assert_latest(client, {"test": second.run_id if published else first})


def test_a_query_that_was_planned_before_a_commit_still_finds_its_run(project):
    run_ids = [project.run().run_id for _ in range(3)]
    with client_of(project) as client:
        client.execute("PREPARE planned AS SELECT run_id, count(*) FROM latest_scores GROUP BY 1")
        [(_, count)] = client.execute("EXECUTE planned").fetchall()
        run_ids.append(project.run().run_id)
        runs.recover(Workspace.at(project.workspace))
        assert client.execute("EXECUTE planned").fetchall() in [[(r, count)] for r in run_ids[-2:]]


def test_no_file_of_an_earlier_run_is_opened_so_its_mark_can_go_at_any_time(project):
    *earlier, last = (project.run().run_id for _ in range(3))
    for run_id in earlier:
        for file in list(project.workspace.glob(f"runs/{run_id}/run_id=*/**/*.parquet")):
            file.unlink()
            file.write_text("unreadable")
    with client_of(project) as client:
        for table in TABLES[1:]:
            assert client.execute(f"SELECT DISTINCT run_id FROM {table}").fetchall() == [(last,)]


def without_links(folder, names):
    return [name for name in names if Path(folder, name).is_symlink()]


@pytest.mark.parametrize("how", [{"symlinks": True}, {}, {"ignore": without_links}])
def test_a_copy_has_them_whether_it_keeps_follows_or_drops_links(project, how):
    last, original = project.run().run_id, project.workspace
    project.workspace = shutil.copytree(original, project.folder / "copy", **how)
    shutil.rmtree(original)
    with walkfold.connect(project.workspace) as connection, client_of(project) as client:
        assert_latest(connection, {"test": last})
        assert_latest(client, {"test": last})
        assert_latest(client, {"test": project.run().run_id})


def test_a_file_system_without_links_has_them(project, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    project.run()
    with client_of(project) as client:
        assert_latest(client, {"test": project.run().run_id})


def test_a_workspace_of_format_1_has_them(tmp_path):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path)
    last = project.sql("FROM runs ORDER BY run_id").iloc[-1]
    with client_of(project) as client:
        assert_latest(client, {last.experiment: last.run_id})


def test_the_results_of_one_run_have_that_run(project, prices):
    earlier = project.run()
    project.run()
    in_memory = walkfold.backtest(prices, split={"train": 300, "test": 60})
    for results, experiment in ((earlier, "test"), (in_memory, "backtest")):
        for table in ("scores", "predictions", "cells"):
            latest = getattr(results, f"latest_{table}")
            assert set(latest.run_id + latest.experiment) == {results.run_id + experiment}
            assert len(latest) == len(getattr(results, table))
