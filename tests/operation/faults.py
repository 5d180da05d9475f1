"""Sets a project up with the model of `faulty.py`."""

import shutil
from pathlib import Path

HEAD = """
name = "test"
[data]
sources = ["prices.csv"]
[features]
columns = ["number"]
[split]
train = 300
test = 60
[run]
workers = 1
{run}
"""
MODEL = """
[[models]]
name = "mine"
estimator = "faulty.Faulty"
scale = false
"""


def install(project, prices, faults, run="", bars=590):
    numbered = prices.assign(number=prices.symbol.str[1:].astype(int))
    project.write("prices.csv", numbered.groupby("symbol").head(bars))
    project.write("faulty.py", Path(__file__).with_name("faulty.py").read_text())
    project.define(MODEL, HEAD.format(run=run))
    set_faults(project, faults)


def set_faults(project, faults):
    """Also empties the log of fits."""
    shutil.rmtree(project.folder / "faults", ignore_errors=True)
    for cell, fault in faults.items():
        project.write(f"faults/{cell} {fault}", "")
    project.write("fits.log", "")


def fits(project):
    return (project.folder / "fits.log").read_text().splitlines()
