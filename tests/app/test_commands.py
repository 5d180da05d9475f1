import os
import pty
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest

import walkfold

from prices import walks
from project import EXPERIMENT, RIDGE


def test_the_demos_splits_are_adjusted_and_a_second_demo_computes_nothing(project):
    first = project.cli("demo", "--direct")
    assert first.stderr == ""
    # Apple split two for one on 2005-02-28.
    [[quoted, target]] = project.sql(
        """SELECT later.close / bars.close, target
           FROM targets JOIN bars USING (symbol, ts)
           JOIN bars AS later ON later.symbol = bars.symbol AND later.ts = target_ts
           WHERE bars.symbol = 'AAPL' AND bars.ts = '2005-02-25' AND horizon = 1"""
    ).values
    assert quoted == pytest.approx(0.504, abs=0.001)
    assert target == pytest.approx(2 * quoted - 1, abs=1e-6)
    assert " 0 computed" in project.cli("demo", "--direct").stdout


def test_init_writes_an_experiment_that_runs_from_another_folder(project):
    project.write("data/my prices.csv", walks(2, 150))
    (project.folder / "studies").mkdir()
    project.cli("init", "data/my prices.csv", "--output", "studies/first.toml")
    assert "of first: complete" in project.cli("run", "studies/first.toml", "--direct").stdout
    again = project.cli("init", "data/my prices.csv", "--output", "studies/first.toml", code=2)
    assert "exists already" in again.stderr


def test_ingest_says_what_it_did_in_any_locale(project):
    frame = walks(1, 30).assign(symbol="日経")
    project.write("a.csv", frame)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "30 bars added, 0 revised" in project.cli("ingest", "a.csv", env=ascii_only).stdout
    frame.loc[5, "volume"] += 1
    project.write("a.csv", frame)
    assert "0 bars added, 1 revised" in project.cli("ingest", "a.csv").stdout
    assert project.sql("SELECT DISTINCT symbol FROM bars").symbol.tolist() == ["日経"]


def test_a_symbol_is_found_however_its_accent_is_typed():
    frame = walks(2, 200).replace({"S0": "Nestl\u00e9"})
    results = walkfold.backtest(frame, data={"symbols": "Nestle\u0301"})
    assert set(results.scores.symbol) == {"Nestl\u00e9"}


def test_an_unchanged_plan_is_the_one_that_building_the_features_gives(project):
    project.write("prices.csv", walks().drop(range(200)))
    head = EXPERIMENT + "holdout = 2017-01-02\n"
    project.define(RIDGE + "[[models]]\nestimator = 'linear'\npooled = true\n", head)
    project.run()
    quick = project.cli("plan", "experiment.toml").stdout
    project.write("experiment.toml", project.experiment.read_text() + "[forecast]\nlevel = 0.8")
    assert quick == project.cli("plan", "experiment.toml").stdout
    assert " 0 cells to compute" in quick


def test_progress_shows_on_a_terminal(project):
    project.write("prices.csv", walks())
    project.define()
    ours, theirs = pty.openpty()
    command = project.command("run", "experiment.toml", "--direct")
    options = {"cwd": project.folder, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, **options):
        os.close(theirs)
        screen = b""
        # Linux ends a terminal's output with an error, and macOS with no bytes.
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                screen += chunk
    assert b"aggregating" in screen


def test_importing_and_asking_for_help_load_no_heavy_library():
    script = "import sys, walkfold.commands.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numpy", "pandas", "pyarrow", "duckdb", "prefect", "pydantic", "rich"}


def test_a_frame_gives_the_tables_of_a_stored_run(project):
    frame = walks()
    project.write("prices.csv", frame)
    project.define()
    stored = project.run()
    direct = walkfold.backtest(
        frame,
        {"estimator": "ridge", "grid": {"alpha": [1, 1000]}},
        name="test",
        target={"horizons": [1, 3]},
        features={"returns": [1, 5]},
        split={"train": 300, "test": 60},
    )
    for name in ("leaderboard", "folds", "scores", "predictions", "targets", "verdicts", "bars"):
        ours, theirs = (
            each.sql(f"FROM {name} ORDER BY ALL").drop(
                columns=["run_id", "source"], errors="ignore"
            )
            for each in (direct, stored)
        )
        assert len(ours)
        pd.testing.assert_frame_equal(ours, theirs, obj=name)


def test_a_notebook_shows_the_verdict_and_keeps_names_as_text():
    page = walkfold.backtest(walks(1, 200), {"<script>": "linear"})._repr_html_()
    assert page.startswith("<p><b>No evidence</b>")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
