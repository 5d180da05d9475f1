"""A vendor whose true prices are known, and a user who loads its files each night."""

import numpy as np
import pandas as pd

from walkfold.engine.lengths import to_ts
from walkfold.ingest.options import ReadOptions
from walkfold.storage import runs
from walkfold.storage.datasets import Dataset
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.update import update

PRICES = ["open", "high", "low", "close"]
VALUES = [*PRICES, "volume"]


def dataset_of(project, name="test"):
    return Dataset(Workspace.at(project.workspace), name)


def load(project, *sources, user="test", **options):
    """The first step of a run of the experiment `user`, on the dataset `test`."""
    dataset = dataset_of(project)
    with runs.writing(dataset.workspace):
        now = to_ts(runs.now())
        return update(dataset, user, sources, project.folder, ReadOptions(**options), now)


def stored(project, version=None):
    dataset = dataset_of(project)
    bars = dataset.load(dataset.chain(version or dataset.version)).bars
    keys = {"symbol": np.array(bars.symbols, object)[bars.owner], "date": bars.ts.astype("M8[us]")}
    return pd.DataFrame(keys | bars.numbers)


def assert_same(found, expected, rtol=1e-9):
    expected = expected.sort_values(["symbol", "date"], ignore_index=True)
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=rtol)


def assert_holds(project, expected, rtol=1e-9):
    """Both as a run loads the bars and as SQL shows them."""
    assert_same(stored(project), expected, rtol)
    query = "SELECT ts AS date, * FROM bars WHERE dataset = 'test' ORDER BY symbol, ts"
    assert_same(project.sql(query), expected, rtol)


def split(frame, ratio, rows=slice(None)):
    """As a vendor restates it."""
    frame = frame.copy()
    frame.loc[rows, frame.columns.intersection([*PRICES, "adj_close"])] /= ratio
    frame.loc[rows, "volume"] *= ratio
    return frame


def kinds(snapshot):
    return sorted({finding.kind for finding in snapshot.findings})
