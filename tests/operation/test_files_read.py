"""The files that a user's code opens decide reuse, and `--fresh` reuses nothing."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from operation.checks import cells, computed

from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.experiment_file import load_experiment
from walkfold.experiment.user_code import recipe_for
from walkfold.runtime.workers.file_log import FileLog
from walkfold.runtime.workers.pool import Workers
from walkfold.storage.workspace import Workspace
from walkfold.tasks.runs.preview import preview

from project import EXPERIMENT, RIDGE, Project, cells_of

# A forecaster, as it needs no scikit-learn in the worker. Fold 4 has over 500 training bars.
MINE = """
import json, subprocess
from pathlib import Path

HERE = Path(__file__).parent

class Mine:
    def fit(self, y):
        self.last = y[-1]
        if len(y) > 500 and (HERE / "edit").exists():
            subprocess.run(["sh", "-c", "sleep 0.02; mv edit growth.json"], cwd=HERE)
        self.growth = json.loads((HERE / "growth.json").read_text())
        if len(y) > 500:
            self.growth += json.loads((HERE / "late.json").read_text())

    def update(self, value):
        self.last = value

    def forecast(self, steps):
        return [self.last * (1 + self.growth)] * steps
"""
MODELS = RIDGE + '[[models]]\nestimator = "mine.Mine"\n[run]\nworkers = 1\n'
OWN = cells(candidates=["Mine"])


@pytest.fixture
def mine(project):
    project.write("mine.py", MINE)
    project.write("growth.json", "0.01")
    project.write("late.json", "0")
    project.define(MODELS)
    return project


def growths(results):
    found = results.sql(
        "SELECT DISTINCT round(predicted, 4) AS p FROM predictions WHERE candidate = 'Mine'"
    )
    return sorted(round(p, 4) for p in found.p)


def planned(project):
    return preview(load_experiment(project.experiment), Workspace.at(project.workspace)).reasons


def test_an_edit_computes_the_models_cells_again_and_a_touch_or_a_move_none(
    mine, prices, tmp_path_factory
):
    assert growths(mine.run()) == [0.01]
    moved = Project(shutil.move(mine.folder, tmp_path_factory.mktemp("moved") / "project"))
    moved.write("growth.json", "0.01")
    assert computed(moved.run()) == set()
    moved.write("late.json", "0.02")
    assert planned(moved) == {"the model's code, files, settings or libraries changed": 15}
    results = moved.run()
    assert (computed(results), growths(results)) == (OWN, [0.01, 0.03])

    moved.write("growth.json", "0.05")
    moved.define(MODELS, EXPERIMENT.replace('"test"', '"other"'))
    results = moved.run()
    assert (computed(results), growths(results)) == (OWN, [0.05, 0.07])
    moved.define(MODELS)
    moved.write("prices.csv", prices.groupby("symbol").head(591))
    results = moved.run()
    assert (computed(results), growths(results)) == (
        cells(folds=[4]) | cells(folds=[4], candidates=["Mine"]),
        [0.05, 0.07],
    )


def test_an_edit_in_mid_run_or_after_an_interrupted_run_mixes_nothing(mine, interrupt):
    mine.write("edit", "0.02")
    with pytest.raises(WalkfoldError, match=r"growth\.json changed while your code was using it"):
        mine.run()
    mine.write("growth.json", "0.01")
    with interrupt(), pytest.raises(KeyboardInterrupt):
        mine.run()
    mine.write("growth.json", "0.03")
    results = mine.run()
    assert (computed(results), growths(results)) == (OWN, [0.03])


def test_an_edit_just_before_a_nights_only_fit_reads_the_file_is_seen(mine, prices):
    mine.write("prices.csv", prices.head(590))
    mine.run()
    mine.write("prices.csv", prices.head(620))  # a fold opens
    mine.write("edit", "0.02")
    with pytest.raises(WalkfoldError, match=r"growth\.json changed"):
        mine.run()


def test_a_retry_refuses_a_changed_file_but_takes_one_that_only_failed_fits_lacked(mine):
    (mine.folder / "late.json").unlink()
    assert mine.run().status == "partial"
    mine.write("growth.json", "0.02")
    with pytest.raises(WalkfoldError, match="files or libraries of Mine have changed"):
        mine.retry()
    mine.write("growth.json", "0.01")
    mine.write("late.json", "0")
    assert computed(mine.retry()) == cells(folds=[4], candidates=["Mine"])


def test_a_fresh_run_reuses_nothing_and_later_runs_never_go_back_before_it(project, interrupt):
    project.run()
    project.define(RIDGE, EXPERIMENT.replace('"test"', '"other"'))
    assert cells_of(project.run()) == 0
    project.define(RIDGE.replace("1, 1000", "1"))
    assert (
        "45 computed, 0 reused"
        in project.cli("run", "experiment.toml", "--direct", "--fresh").stdout
    )
    project.define()
    assert planned(project) == {"new candidates": 15}
    assert computed(project.run()) == cells(candidates=["ridge(alpha=1000)"])

    with interrupt(), pytest.raises(KeyboardInterrupt):
        project.run(fresh=True, forecast=True)
    stopped = project.sql("SELECT max(run_id) AS id FROM runs").id[0]
    results = project.run()
    files = (project.workspace / "runs" / results.run_id).rglob("cells-*.parquet")
    assert {run for file in files for run in pd.read_parquet(file).computed_in} == {stopped}


READERS = """
import contextlib, functools, importlib, os, sqlite3, sys, tempfile, time
from pathlib import Path
import numpy as np, pandas as pd, pyarrow as pa, pyarrow.parquet as pq

HERE = Path(__file__).parent
AT_IMPORT = (HERE / "import.txt").read_text()

@functools.cache
def once():
    return (HERE / "cached.txt").read_text()

def read(write):
    once(), time.sleep(0.02)
    with contextlib.suppress(FileNotFoundError):
        open(HERE / "optional.txt").close()
    list((HERE / "parts").glob("*.txt")), list(os.walk(HERE / "walkfold-data"))
    pd.read_csv(HERE / "frame.csv"), np.load(HERE / "array.npy")
    pd.read_parquet(HERE / "pandas.parquet"), pq.read_table(HERE / "arrow.parquet")
    sqlite3.connect(f"file:{HERE}/table.db?mode=ro", uri=True).execute("SELECT * FROM t")
    sys.path.append(str(HERE / "lib"))
    importlib.import_module("found" + "_late")
    with contextlib.suppress(FileNotFoundError):
        (HERE / "parts/log").read_text()
    with open(HERE / "parts/log", "a") as log, sqlite3.connect(HERE / "log.db") as db:
        print(write, file=log)
        db.executescript("CREATE TABLE IF NOT EXISTS t (a); INSERT INTO t VALUES (1)")
    with tempfile.TemporaryDirectory() as folder:
        for file in (Path(folder, "import.txt"), HERE / "checkpoint"):  # written in C++
            pq.write_table(pa.table({"a": [time.time()]}), file)
            file.read_bytes(), os.listdir(folder)
"""


def test_every_way_of_reading_counts_and_nothing_else_does(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    folder, frame = project.folder, pd.DataFrame({"a": [1]})
    texts = ("import.txt", "cached.txt", "frame.csv", "lib/found_late.py", "parts/a.txt")
    for name in (*texts, "walkfold-data/a"):
        project.write(name, "1")
    np.save(folder / "array.npy", [1])
    for name in ("pandas", "arrow"):
        frame.to_parquet(folder / f"{name}.parquet")
    with closing(sqlite3.connect(folder / "table.db")) as db:
        db.execute("CREATE TABLE t (a)")
    project.write("readers.py", READERS)
    recipe = recipe_for("readers:read", folder)

    def key(log=None):
        return (log or FileLog()).revise(project.workspace, "key", str(folder), ())

    with Workers(1) as workers:
        first = key(workers.files)
        workers.files.start_storing()
        for name in ("another model's", first, first):
            workers.check("read", recipe.build, {"write": name}, recipes=[recipe], key=name)
        workers.files.refuse_changes()
    for name in ("readers.py", "unread.txt", "parts/a.txt", "parts/log", "walkfold-data/b"):
        project.write(name, "2")
    assert key() == first
    binary = ("array.npy", "pandas.parquet", "arrow.parquet", "table.db")
    for path in (folder / name for name in (*texts[:4], *binary, "optional.txt", "parts/b.txt")):
        before = path.read_bytes() if path.exists() else None
        path.write_bytes(b"2")
        assert key() != first, path.name
        path.write_bytes(before) if before else path.unlink()
        assert key() == first
    project.write("walkfold-data/revisions/key.json", "")
    assert key() != first
