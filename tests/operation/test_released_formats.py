"""A workspace that a release wrote opens whole. Never write these archives anew."""

import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from walkfold.engine.errors import WalkfoldError

from project import Project

ROWS = {
    "bars": 460,
    "candidates": 8,
    "cells": 44,
    "coefficients": 80,
    "data_issues": 1,
    "equity": 194,
    "fold_scores": 16,
    "folds": 6,
    "forecasts": 8,
    "holdout": 6,
    "horizon_verdicts": 4,
    "latest_leaderboard": 4,
    "leaderboard": 8,
    "predictions": 3876,
    "runs": 2,
    "scores": 176,
    "selections": 2,
    "skill_by_symbol": 4,
    "skill_by_year": 2,
    "targets": 1836,
    "trading": 4,
    "verdicts": 2,
}


def unpacked(folder):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return Project(folder)


def assert_whole(project):
    assert {table: len(project.sql(f"FROM {table}")) for table in ROWS} == ROWS
    closes = pd.read_csv(project.folder / "prices.csv").close.tolist()
    assert project.sql("SELECT close FROM bars ORDER BY symbol, ts").close.tolist() == closes


def test_a_workspace_of_format_1_is_read_whole_and_carried_on(tmp_path):
    assert_whole(project := unpacked(tmp_path))
    bars = project.sql("SELECT * EXCLUDE (version, source) FROM bars ORDER BY symbol, ts")
    project.cli("report")

    query = "SELECT candidate, avg((predicted - actual) ^ 2) AS mse FROM predictions"
    query += " WHERE run_id = (SELECT max(run_id) FROM runs) GROUP BY 1 ORDER BY 1"
    stored = project.sql(query)
    assert project.run(forecast=True).status == "complete"
    assert project.sql(query).mse.tolist() == pytest.approx(stored.mse.tolist(), rel=1e-6)
    assert len(project.sql("FROM runs")) == ROWS["runs"] + 1
    assert bars.equals(project.sql(f"SELECT {', '.join(bars)} FROM bars ORDER BY symbol, ts"))
    assert set(project.sql("FROM bars").source) == {"prices.csv"}


def test_format_1_keeps_history_that_its_source_no_longer_delivers(tmp_path):
    project = unpacked(tmp_path)
    project.write("prices.csv", pd.read_csv(tmp_path / "prices.csv").groupby("symbol").tail(5))
    assert len(project.run().bars) == ROWS["bars"]
    text = project.experiment.read_text().replace("data = {", 'data = { decimal = ".",')
    project.write("experiment.toml", text)
    with pytest.raises(WalkfoldError, match=r"data keep .* --source 'format 1'"):
        project.run()


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_the_migration_survives_kill_9_and_keeps_the_users_tables(tmp_path, stride):
    def doomed(step):
        project = unpacked(tmp_path / str(step))
        with duckdb.connect(project.workspace / "walkfold.duckdb") as catalog:
            catalog.execute("CREATE TABLE notes AS SELECT 'mine' AS note")
        script = Path(__file__).with_name("doomed.py")
        command = [sys.executable, "-P", script, "SIGKILL", str(step), "0", "sql", "SELECT 1"]
        return project, subprocess.run(command, cwd=project.folder, capture_output=True)

    steps = int(doomed(0)[1].stdout.split()[-1])
    for step in range(steps, 0, -stride):
        project, done = doomed(step)
        assert done.returncode == -signal.SIGKILL
        assert_whole(project)
        with duckdb.connect(project.workspace / "walkfold.duckdb", read_only=True) as catalog:
            found = catalog.execute("SELECT note, count(*) FROM bars, notes GROUP BY ALL")
            assert found.fetchall() == [("mine", ROWS["bars"])]


def test_a_symbol_of_format_1_that_is_read_under_another_name_leaves(tmp_path):
    project = unpacked(tmp_path)
    project.write("prices.csv", pd.read_csv(tmp_path / "prices.csv").replace({"B": "C"}))
    assert project.run().bars.symbol.value_counts().to_dict() == {"A": 230, "C": 230}


def test_a_retry_of_format_1_names_the_command_that_finishes_the_run(tmp_path):
    cure = r"way walkfold computes has changed.* Use `walkfold run experiment.toml`"
    with pytest.raises(WalkfoldError, match=cure):
        unpacked(tmp_path).retry()
