"""What the tests of operation ask of a workspace."""

from hashlib import sha256
from itertools import product
from tempfile import TemporaryDirectory

import pandas as pd

import walkfold
from walkfold.storage.catalog import table_names

SYMBOLS, FOLDS = ("S0", "S1", "S2"), range(5)
BASELINES = ("naive", "drift")
RIDGES = ("ridge(alpha=1)", "ridge(alpha=1000)")

# These tell how a run came about, not what it found.
_HISTORY_TABLES = {"data_issues", "new_findings", "forecasts", "failures"}
_HISTORY_COLUMNS = ["run_id", "parent_run_id", "root_run_id", "started_at", "finished_at"]
_HISTORY_COLUMNS += ["reused", "attempts", "seconds", "cells_computed", "cells_reused"]
_HISTORY_COLUMNS += ["version", "data_version"]
_ORDER = ["symbol", "fold", "candidate", "horizon", "part", "ts", "feature", "year", "account"]


def cells(symbols=SYMBOLS, folds=FOLDS, candidates=BASELINES + RIDGES):
    return set(product(symbols, folds, candidates))


def cells_where(results, condition):
    found = results.sql(f"SELECT symbol, fold, candidate FROM cells WHERE {condition}")
    return set(found.itertuples(index=False, name=None))


def computed(results):
    found = cells_where(results, "status = 'done' AND NOT reused")
    assert len(found) == results.runs.cells_computed[0]
    return found


def failed(results):
    return cells_where(results, "status = 'failed'")


def tables_of(results):
    tables = {}
    with results._record.catalog() as catalog:  # one for all, as defining views takes the time
        for name in set(table_names()) - _HISTORY_TABLES:
            own = f" WHERE run_id = '{results.run_id}'" * (name == "runs")
            table = catalog.execute(f"FROM {name}{own}").df()
            table = table.drop(columns=_HISTORY_COLUMNS, errors="ignore")
            tables[name] = table.sort_values([c for c in _ORDER if c in table], ignore_index=True)
    return tables


def fresh_tables(project):
    """Those of a run in an empty workspace."""
    with TemporaryDirectory() as empty:
        return tables_of(walkfold.run(project.experiment, empty, direct=True))


def assert_tables(results, expected):
    assert len(expected["predictions"])
    for name, table in tables_of(results).items():
        pd.testing.assert_frame_equal(table, expected[name], rtol=1e-6, atol=1e-9, obj=name)


def assert_as_if_fresh(project, results):
    assert_tables(results, fresh_tables(project))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: sha256(path.read_bytes()).hexdigest() for path in files}
