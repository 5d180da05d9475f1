"""Every version of a dataset loads as it was stored, from its deltas or from a snapshot."""

import shutil

import numpy as np
import pandas as pd
from operation.checks import cells, computed

from walkfold.ingest.options import ReadOptions
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.update import ingest_into

from project import EXPERIMENT


def assert_same(bars, expected):
    assert (bars.symbols, bars.aliases) == (expected.symbols, expected.aliases)
    for name in ("offsets", "ts", "numbers", "labels"):
        np.testing.assert_equal(getattr(bars, name), getattr(expected, name))


def loaded(dataset, version):
    return dataset.load(dataset.chain(version)).bars


def test_forty_versions_with_columns_that_come_and_go(project, prices):
    workspace, rng, versions = Workspace.at(project.workspace), np.random.default_rng(0), {}
    table = {}
    for night in range(40):
        symbols = rng.choice(["S0", "S1", "S2"], rng.integers(1, 4), replace=False)
        days = prices.date[rng.integers(50) : 60 + night]
        frame = prices[prices.symbol.isin(symbols) & prices.date.isin(days)].copy()
        frame.loc[frame.index[5], "volume"] += night
        if night % 3 == 1:
            frame["trades"] = rng.integers(1, 9, len(frame))
        if night % 5 == 2:
            frame["venue"] = rng.choice(["north", "south"], len(frame))
        snapshot = ingest_into(workspace, "d", [str(project.write("n.csv", frame))], ReadOptions())
        versions[snapshot.version] = snapshot.bars
        assert_same(loaded(snapshot.dataset, snapshot.version), snapshot.bars)
        for row in frame.to_dict("records"):
            table.setdefault((row["symbol"], row["date"]), {}).update(row)

    assert list(versions) == list(range(1, 41))
    assert len(list((project.workspace / "cache").glob("*.parquet"))) == 1
    for version, bars in versions.items():
        assert_same(loaded(snapshot.dataset, version), bars)
    shutil.rmtree(project.workspace / "cache")
    assert_same(loaded(snapshot.dataset, 40), versions[40])
    stored = project.sql(
        "SELECT symbol, ts AS date, close, volume, extra['trades'] AS trades, "
        "labels['venue'] AS venue FROM bars ORDER BY symbol, ts"
    )
    expected = pd.DataFrame(table[key] for key in sorted(table))[stored.columns]
    pd.testing.assert_frame_equal(stored, expected, check_dtype=False)


def test_a_header_that_is_renamed_with_no_other_change_is_remembered(project, prices):
    project.define(head=EXPERIMENT.replace("returns = [1, 5]", 'columns = ["volume"]'))
    assert computed(project.run()) == cells()
    project.write(
        "prices.csv", prices.groupby("symbol").head(590).rename(columns={"volume": "Vol"})
    )
    project.define(head=EXPERIMENT.replace("returns = [1, 5]", 'columns = ["Vol"]'))
    project.run()
    assert computed(project.run(forecast=True)) == set()
    assert len(project.sql("FROM bars")) == 3 * 590
