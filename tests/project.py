"""A user's folder: an experiment file, its data and modules, and a workspace."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pandas as pd

import walkfold

EXPERIMENT = """
name = "test"
[data]
sources = ["prices.csv"]
[target]
horizons = [1, 3]
[features]
returns = [1, 5]
[split]
train = 300
test = 60
"""
RIDGE = """
[[models]]
estimator = "ridge"
grid = { alpha = [1, 1000] }
"""


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.workspace = self.folder / "walkfold-data"
        self.experiment = self.folder / "experiment.toml"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content.to_csv(path, index=False)
        else:
            path.write_text(dedent(content), encoding="utf-8")
        return path

    def define(self, models=RIDGE, head=EXPERIMENT):
        """With 600 bars, the default head gives five folds."""
        return self.write("experiment.toml", dedent(head) + dedent(models))

    def run(self, **options):
        return walkfold.run(self.experiment, self.workspace, **{"direct": True} | options)

    def retry(self, run=None, **options):
        return walkfold.retry(run, self.workspace, **{"direct": True} | options)

    def sql(self, query, *values):
        with walkfold.connect(self.workspace) as connection:
            return connection.execute(query, values).df()

    def command(self, *words):
        return [sys.executable, "-m", "walkfold", *map(str, words)]

    def cli(self, *words, code=0, **options):
        done = subprocess.run(
            self.command(*words), cwd=self.folder, capture_output=True, text=True, **options
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done


def cells_of(results, kind="computed"):
    return int(results.runs[f"cells_{kind}"][0])
