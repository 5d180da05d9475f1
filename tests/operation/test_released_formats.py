"""A workspace that a release wrote opens whole. Never write these archives anew."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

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


def test_a_workspace_of_format_1_is_read_whole_and_carried_on(project):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(project.folder, filter="data")
    assert {table: len(project.sql(f"FROM {table}")) for table in ROWS} == ROWS
    closes = pd.read_csv(project.folder / "prices.csv").close.tolist()
    assert project.sql("SELECT close FROM bars ORDER BY symbol, ts").close.tolist() == closes
    project.cli("report")

    query = "SELECT candidate, avg((predicted - actual) ^ 2) AS mse FROM predictions"
    query += " WHERE run_id = (SELECT max(run_id) FROM runs) GROUP BY 1 ORDER BY 1"
    stored = project.sql(query)
    assert project.run(forecast=True).status == "complete"
    assert project.sql(query).mse.tolist() == pytest.approx(stored.mse.tolist(), rel=1e-6)
    assert len(project.sql("FROM runs")) == ROWS["runs"] + 1
