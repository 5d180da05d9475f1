"""A run computes exactly the cells that a change touches, and ends as if it had computed all."""

import pandas as pd
import pytest
from operation.checks import (
    BASELINES,
    RIDGES,
    assert_as_if_fresh,
    assert_tables,
    cells,
    computed,
    contents,
    tables_of,
)

from walkfold.engine.blocks import Block
from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.experiment_file import load_experiment
from walkfold.storage.workspace import Workspace
from walkfold.tasks.runs.preview import preview as preview_of

from project import EXPERIMENT, RIDGE

POOLED = '[[models]]\nname = "pool"\nestimator = "ridge"\npooled = true\nparams = { alpha = 5 }\n'
MINE = """
import numpy as np
from helper import SHRINK

class Mine:
    def fit(self, X, y):
        self.level = y.mean() * SHRINK
        return self

    def predict(self, X):
        return np.full(len(X), self.level)
"""


def upto(prices, bars):
    return prices.groupby("symbol").head(bars)


def corrected(prices, symbol, bar):
    prices = upto(prices, 590).copy()
    prices.loc[prices.index[prices.symbol == symbol][bar], "close"] *= 1.001
    return prices


def preview(project):
    return preview_of(load_experiment(project.experiment), Workspace.at(project.workspace))


def test_no_new_data_computes_nothing(project, prices):
    first = project.run()
    assert computed(first) == cells()
    expected = tables_of(first)
    for content in (upto(prices, 590), upto(prices, 590).sample(frac=1, random_state=0)):
        project.write("prices.csv", content)
        again = project.run()
        assert computed(again) == set()
    assert_tables(again, expected)
    assert set(project.sql("FROM latest_leaderboard").run_id) == {again.run_id}


def test_comments_a_schedule_and_a_new_name_compute_nothing(project):
    project.run()
    project.define(f"# a comment\n{RIDGE}[schedule]\ncron = '0 2 * * *'\n[run]\nretries = 2\n")
    again = project.run()
    assert computed(again) == set()
    assert "0 2 * * *" in again.runs.spec[0]
    project.define(RIDGE + 'name = "renamed"\n')
    renamed = project.run()
    assert computed(renamed) == set()
    assert_as_if_fresh(project, renamed)


@pytest.mark.parametrize(
    ("bars", "folds"),
    [
        (590, [4]),
        # A fold of one bar has no known target, and does not open yet.
        pytest.param(600, [4], marks=pytest.mark.slow),
        pytest.param(601, [4, 5], marks=pytest.mark.slow),
        (602, [4, 5]),  # fold 4's last row learns its target 3 bars ahead
        (603, [5]),
    ],
)
def test_one_more_bar_computes_the_folds_that_see_it(project, prices, bars, folds):
    project.write("prices.csv", upto(prices, bars))
    project.run()
    project.write("prices.csv", upto(prices, bars + 1))
    results = project.run()
    assert computed(results) == cells(folds=folds)
    assert_as_if_fresh(project, results)


@pytest.mark.parametrize(
    ("window", "bar", "folds"),
    [
        ("expanding", 450, [2, 3, 4]),
        ("expanding", 421, [1, 2, 3, 4]),  # a target of fold 1's last rows
        ("sliding", 100, [0, 1]),
    ],
)
def test_a_corrected_bar_computes_its_symbols_cells_that_see_it(
    project, prices, window, bar, folds
):
    project.define(RIDGE + POOLED, EXPERIMENT + f'window = "{window}"\n')
    project.run()
    project.write("prices.csv", corrected(prices, "S1", bar))
    pooled = cells(["*"], folds, ["pool", "drift(pooled=true)"])
    results = project.run()
    assert computed(results) == cells(["S1"], folds) | pooled
    assert_as_if_fresh(project, results)


def test_a_correction_that_is_taken_back_computes_nothing(project, prices):
    expected = tables_of(project.run())
    project.write("prices.csv", corrected(prices, "S1", 450))
    project.run()
    project.write("prices.csv", upto(prices, 590))
    results = project.run()
    assert computed(results) == set()
    assert_tables(results, expected)


def test_a_new_symbol_computes_its_own_cells(project, prices):
    project.write("prices.csv", upto(prices, 590).query("symbol != 'S1'"))
    project.run()
    project.write("prices.csv", upto(prices, 590))
    results = project.run()
    assert computed(results) == cells(["S1"])
    assert_as_if_fresh(project, results)


@pytest.mark.parametrize("lengths", ["train = 300\ntest = 60", 'train = "1y"\ntest = "3mo"', ""])
def test_back_filled_bars_move_no_old_fold(project, prices, lengths):
    project.define(head=EXPERIMENT.replace("train = 300\ntest = 60", lengths))
    project.write("prices.csv", prices.groupby("symbol").tail(600))
    before = project.run().folds
    project.write("prices.csv", prices)
    after = project.run().folds
    tested = ["fold", "test_start", "test_end", "train_end"]
    pd.testing.assert_frame_equal(after[tested], before[tested])
    assert (after.train_start < before.train_start).all()


def test_back_filled_bars_give_the_tables_of_a_run_anchored_there(project, prices):
    project.write("prices.csv", late := prices.groupby("symbol").tail(590))
    project.run()
    project.write("prices.csv", prices)
    assert computed(project.run()) == cells()
    found = tables_of(project.run())
    project.define(head=EXPERIMENT + f"anchor = {late.date.min().date()}\n")
    project.workspace = project.folder / "empty"
    fresh = project.run()
    assert_tables(fresh, found | {"runs": tables_of(fresh)["runs"]})


def test_a_wider_grid_computes_the_new_candidates(project):
    project.run()
    project.define(RIDGE.replace("[1, 1000]", "[1, 30, 1000]"))
    results = project.run()
    assert computed(results) == cells(candidates=["ridge(alpha=30)"])
    assert_as_if_fresh(project, results)


def test_a_changed_model_or_helper_computes_its_own_cells_and_a_comment_none(project):
    project.write("mine.py", MINE)
    project.write("helper.py", "SHRINK = 0.5\n")
    project.define(RIDGE + '[[models]]\nestimator = "mine.Mine"\n[run]\nworkers = 1\n')
    project.run()
    project.write("mine.py", f"# a comment\n{MINE}\nclass Other: ...\n")
    project.write("helper.py", "SHRINK = (0.5)  # half\n")
    assert computed(project.run()) == set()
    project.write("mine.py", MINE.replace("y.mean()", "np.median(y)"))
    assert computed(project.run()) == cells(candidates=["Mine"])
    project.write("helper.py", "SHRINK = 0.7\n")
    results = project.run()
    assert computed(results) == cells(candidates=["Mine"])
    assert_as_if_fresh(project, results)


def test_recent_days_restated_after_a_split_leave_no_false_jump(project, prices):
    project.run()
    split = upto(prices, 591).copy()
    split[["open", "high", "low", "close"]] /= 4
    split["volume"] *= 4
    project.write("prices.csv", split.groupby("symbol").tail(10))
    results = project.run()
    assert set(results.data_issues.query("kind == 'restated'").symbol) == {"S0", "S1", "S2"}
    assert computed(project.run()) == set()
    project.write("prices.csv", split)
    assert_as_if_fresh(project, results)


def test_a_new_bar_in_the_holdout_computes_the_holdout_alone(project, prices):
    project.define(head=EXPERIMENT + f"holdout = {prices.date[540].date()}\n")
    finalists = project.run().holdout.candidate
    assert len(finalists) == 3
    project.write("prices.csv", upto(prices, 591))
    results = project.run()
    assert computed(results) == cells(folds=[-1], candidates=finalists)
    assert_as_if_fresh(project, results)


def test_a_holdout_added_later_takes_its_targets_from_the_last_fold(project, prices):
    project.run()
    project.define(head=EXPERIMENT + f"holdout = {prices.date[540].date()}\n")
    results = project.run()
    assert computed(results) == cells(folds=[3])  # the holdout has the rows of the old fold 4
    assert_as_if_fresh(project, results)


EDITS = [
    ("[target]", '[score]\nrank_by = "ic"\n[trading]\ncost_bps = 3\n[target]'),
    ("[target]", "[run]\nseed = 7\n[target]"),
]
MORE_EDITS = [
    ("horizons = [1, 3]", "horizons = [1, 2]"),
    ("[target]", "adjust = false\n[target]"),
    ("[target]", '[target]\nkind = "log_return"'),
    ("[target]", '[target]\ncolumn = "open"'),
    ("[target]", 'symbols = ["S0", "S2"]\n[target]'),
    ("[target]", "end = 2017-01-31\n[target]"),
    ("returns = [1, 5]", "returns = [5, 1, 2]"),
    ("test = 60", "test = 60\ngap = 10"),
    ("test = 60", "test = 60\npurge = false"),
    ("test = 60", "test = 60\nstep = 30"),
    ("alpha = [1, 1000] }", "alpha = [1, 1000] }\nscale = false"),
]


@pytest.mark.parametrize(
    ("old", "new"), [*EDITS, *(pytest.param(*e, marks=pytest.mark.slow) for e in MORE_EDITS)]
)
def test_no_changed_setting_is_hidden_by_the_run_before(project, prices, old, new):
    adjusted = prices.assign(adj_close=prices.close * (1 + prices.index / 10_000))
    project.write("prices.csv", upto(adjusted, 590))
    project.run()
    project.write("experiment.toml", project.experiment.read_text().replace(old, new))
    assert_as_if_fresh(project, project.run())


def test_the_order_of_features_is_not_hidden_by_the_run_before(project):
    def features(lags):
        project.define(head=EXPERIMENT.replace("returns = [1, 5]", f"lags = {{ {lags} }}"))
        return list(project.run().candidates.features.iloc[-1])

    first = features("return = [1], volume = [1]")
    assert features("volume = [1], return = [1]") == first[::-1]


def test_bars_ingested_by_hand_into_a_joined_dataset_are_not_hidden(project, prices):
    def load(frame):
        source = project.write("market.csv", frame.query("symbol == 'S0'"))
        project.cli("ingest", source, "--dataset", "market")

    join = 'returns = [1, 5]\njoins = { market = { dataset = "market", symbol = "S0" } }'
    project.define(head=EXPERIMENT.replace("returns = [1, 5]", join))
    load(upto(prices, 590))
    project.run()
    load(corrected(prices, "S0", 500))
    assert computed(project.run()) == cells(folds=[3, 4], candidates=RIDGES)


def test_a_bar_that_ends_with_no_change_is_not_hidden(project, prices, clock):
    last = prices.date[589]
    clock(last + pd.Timedelta(hours=12))
    assert project.run().runs.data_end[0] == prices.date[588]
    clock(last + pd.Timedelta(hours=26))
    assert project.run().runs.data_end[0] == last


def test_plan_gives_counts_and_reasons_and_stores_nothing(project, prices):
    assert preview(project).reasons == {"no earlier run has them": 60}
    assert not project.workspace.exists()
    project.run()
    stored = contents(project.workspace)
    assert preview(project).reasons == {}
    project.write("prices.csv", upto(prices, 610))
    project.define(RIDGE.replace("[1, 1000]", "[1, 30, 1000]"))
    assert preview(project).reasons == {
        "new candidates": 6 * 3,
        "new folds": 4 * 3,
        "their rows are new or changed": 4 * 3,
    }
    printed = project.cli("plan", project.experiment).stdout
    assert "42 cells to compute, 48 to reuse" in printed
    assert "60 bars added" in printed
    assert contents(project.workspace) == stored
    assert len(computed(project.run())) == 42


def test_plan_does_not_call_a_renamed_model_new(project, prices):
    project.run()
    project.write("prices.csv", upto(prices, 591))
    project.define(RIDGE + 'name = "renamed"\n')
    assert preview(project).reasons == {"their rows are new or changed": 12}


def test_stale_data_fails_the_run_even_if_nothing_changed(project, prices, clock):
    project.define(head=EXPERIMENT.replace("[target]", 'max_stale = "3d"\n[target]'))
    clock(prices.date[589] + pd.Timedelta(days=4))
    good = project.run()
    clock(prices.date[589] + pd.Timedelta(days=4, seconds=1))
    with pytest.raises(WalkfoldError, match=f"stale: its newest bar is of {prices.date[589]:%F}"):
        project.run()
    assert list(project.sql("FROM runs ORDER BY run_id").status) == ["complete", "failed"]
    assert set(project.sql("FROM latest_leaderboard").run_id) == {good.run_id}


@pytest.mark.parametrize("content", [None, "", "<html>Service unavailable</html>"])
def test_a_failing_source_fails_the_run_and_leaves_the_data_whole(project, prices, content):
    good, bars = project.run(), contents(project.workspace / "versions")
    project.write("prices.csv", upto(prices, 591))
    project.define(head=EXPERIMENT.replace('"prices.csv"', '"prices.csv", "other.csv"'))
    if content is not None:
        project.write("other.csv", content)
    with pytest.raises(WalkfoldError, match=r"other\.csv"):
        project.run()
    assert contents(project.workspace / "versions") == bars
    last = project.sql("FROM runs ORDER BY run_id").iloc[-1]
    assert last.status == "failed"
    assert "other.csv" in last.error
    assert set(project.sql("FROM latest_leaderboard").run_id) == {good.run_id}
    project.define()
    assert computed(project.run()) == cells(folds=[4], candidates=BASELINES + RIDGES)


def test_planning_computes_no_feature(project, monkeypatch):
    monkeypatch.delattr(Block, "covering")
    assert preview(project).reasons == {"no earlier run has them": 60}
    with pytest.raises(AttributeError, match="covering"):
        project.run()
