"""A user's target, against pandas and scikit-learn."""

import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import HuberRegressor, Ridge

import walkfold
from walkfold import WalkfoldError

from prices import walks
from project import EXPERIMENT, RIDGE, cells_of

MANUAL = (Path(__file__).parents[2] / "docs/extending.md").read_text()
CLIPPED = re.search(r"# my_targets.py\n(.*?)```", MANUAL, re.DOTALL)[1].replace("0.1", "0.01")
HEAD = EXPERIMENT.replace("[target]", '[target]\nkind = "custom"\ncustom = "my_targets:Clipped"')
KEYS = ["symbol", "ts", "horizon"]


def prepared(project, source=CLIPPED, models=RIDGE, head=HEAD):
    project.write("prices.csv", frame := walks())
    project.write("my_targets.py", source)
    project.define(models, head)
    return frame


def by_pandas(frame, function):
    closes = frame.groupby("symbol").close
    parts = [
        frame.assign(ts=frame.date, horizon=h, y=function(closes.shift(-h), frame.close))
        for h in (1, 3)
    ]
    return pd.concat(parts).set_index(KEYS).y.sort_index()


def of_function(function, frame=None, needs_positive=True, **sections):
    members = {"value": staticmethod(function), "needs_positive": needs_positive}
    own = type("Mine", (walkfold.Target,), members | {"__module__": "__main__"})()
    target = {"kind": "custom", "custom": own, "horizons": [1, 3]}
    return walkfold.backtest(walks(2, 300) if frame is None else frame, target=target, **sections)


def test_the_manuals_target_equals_pandas_and_scikit_learn(project):
    models = '[[models]]\nestimator = "ridge"\nscale = false\nparams = { alpha = 0.01 }\n'
    models += '[[models]]\nestimator = "sklearn.linear_model.HuberRegressor"\nscale = false\n'
    models += 'features = { returns = [1] }\n[[models]]\nestimator = "seasonal_naive"\n'
    frame = prepared(project, models=models + "params = { period = 3 }\n[trading]\n")
    results = project.run(forecast=True)
    expected = by_pandas(frame, lambda later, now: (later / now - 1).clip(-0.01, 0.01))
    with duckdb.connect(project.workspace / "walkfold.duckdb", read_only=True) as client:
        for table in ("targets", "latest_targets"):
            stored = client.sql(f"FROM {table}").df().set_index(KEYS).target.sort_index()
            np.testing.assert_allclose(stored, expected, atol=1e-12)
        rows = client.sql("FROM predictions").df().set_index(KEYS).sort_index()
    np.testing.assert_allclose(rows.actual, expected[rows.index], atol=1e-12)
    assert rows.predicted_close.isna().all() and results.leaderboard.mape.isna().all()

    close, fold = frame[frame.symbol == "S1"].set_index("date").close, results.folds.iloc[1]
    X, y = pd.DataFrame({n: close.pct_change(n) for n in (1, 5)}).dropna(), expected["S1", :, 3]
    train, test = X[: fold.train_end], X[fold.test_start : fold.test_end]
    assert close.index.get_loc(fold.test_start) - close.index.get_loc(fold.train_end) == 3
    ours = (
        rows.query("symbol == 'S1' and horizon == 3 and fold == 1").groupby("candidate").predicted
    )
    ridge = Ridge(0.01).fit(train, y[train.index]).predict(test)
    np.testing.assert_allclose(ours.get_group("ridge"), ridge, atol=1e-8)
    huber = HuberRegressor().fit(train[[1]], y[train.index]).predict(test[[1]])
    np.testing.assert_allclose(ours.get_group("HuberRegressor"), huber, atol=2e-5)
    seasonal = rows.query("symbol == 'S1' and horizon == 1 and fold == 1")
    seasonal = seasonal[seasonal.candidate == "seasonal_naive"].predicted
    repeated = (close.shift(2) / close - 1).clip(-0.01, 0.01)[test.index]
    np.testing.assert_allclose(seasonal, repeated, atol=1e-8)
    assert (len(results.forecasts), len(results.trading)) == (6, 2)
    assert "my_targets:Clipped of close" in results.report(project.folder / "r.html").read_text()


def test_a_negated_return_trades_and_forecasts_as_the_built_in_return(project):
    source = CLIPPED.replace("forward / now - 1", "1 - forward / now").replace("1 + ", "1 - ")
    prepared(project, source.replace("0.01", "9"), RIDGE + "[trading]\n")
    ours = project.run(forecast=True)
    project.define(RIDGE + "[trading]\n", EXPERIMENT.replace('"test"', '"plain"'))
    theirs = project.run(forecast=True)
    assert cells_of(theirs, "reused") == 0
    for table, column in (
        ("trading", "sharpe"),
        ("leaderboard", "skill"),
        ("verdicts", "p_vs_naive"),
    ):
        np.testing.assert_allclose(getattr(ours, table)[column], getattr(theirs, table)[column])
    issued = project.sql("SELECT predicted_close, lower, upper FROM forecasts ORDER BY ALL")
    np.testing.assert_allclose(issued[::2], issued[1::2], equal_nan=False)


def test_an_edit_computes_every_cell_again_and_a_retry_refuses_it(project):
    source = CLIPPED.replace("0.01", "self.limit()").replace("to_close", "unused")
    source += "\n    def limit(self):\n"
    source += f"        return float(np.loadtxt({str(project.write('limit.txt', '0.01'))!r}))\n"
    prepared(project, source)
    first = project.run()
    project.write("my_targets.py", f"# A remark.\n{source}")
    assert cells_of(project.run()) == 0
    project.write("limit.txt", "0.02")
    assert project.run().targets.target.max() == 0.02
    project.write("my_targets.py", source.replace("return float", "return 2 * float"))
    with pytest.raises(WalkfoldError, match="of my_targets:Clipped have changed"):
        project.retry()
    edited = project.run()
    assert (cells_of(edited), edited.predictions.actual.max()) == (cells_of(first), 0.04)
    with pytest.raises(WalkfoldError, match=r"A forecast needs a price.*to_close"):
        project.run(forecast=True)


def test_a_label_is_unknown_where_a_close_is_unknown_or_not_positive():
    frame = walks(2, 300)[["symbol", "date", "close"]]
    frame.loc[[100, 250], "close"] = -1.0
    results = of_function(lambda later, now: later > now, frame)
    stored = results.targets.set_index(KEYS).target.sort_index()
    expected = by_pandas(frame, lambda a, b: (a > b).astype(float).where((a > 0) & (b > 0)))
    np.testing.assert_array_equal(stored, expected)


def test_a_spread_may_go_below_zero():
    frame = walks(2, 300)[["symbol", "date", "close"]].eval("close = close - 100")
    features = {"lags": {"close": [0]}}
    results = of_function(lambda a, b: a - b, frame, needs_positive=False, features=features)
    rows = results.predictions.set_index(KEYS).sort_index()
    assert (frame.close < 0).sum() > 50 and len(rows.index.unique()) == 2 * 2 * 150
    np.testing.assert_allclose(rows.actual, by_pandas(frame, lambda a, b: a - b)[rows.index])


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda a, b: a / b - np.mean(a / b), "could see the future"),
        (lambda a, b: np.roll(a, -1) / b - 1, "could see the future"),
        (lambda a, b: np.minimum(a / b, np.quantile(a / b, 0.999)), "could see the future"),
        (lambda a, b: 1.0, r"a number for each of its \d+ rows"),
        (lambda a, b: np.where(a > b, "up", "down"), "a number for each"),
        (lambda a, b: a / (b - b), "is infinite for a close of"),
        (lambda a, b: a * np.nan, "the custom target gives NaN"),
        (lambda a, b: a.shift(), "`target.custom`: AttributeError.*shift"),
    ],
)
def test_bad_values_are_refused(function, said):
    with pytest.raises(WalkfoldError, match=said):
        of_function(function)


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({"trading": {}}, r"\[trading\] needs a price"),
        ({"split": {"origin": "fixed"}}, "custom target has no drift"),
        ({"score": {"rank_by": "mape"}}, "custom target has no MAPE"),
    ],
)
def test_what_a_target_cannot_do_is_refused(sections, said):
    with pytest.raises(WalkfoldError, match=said):
        of_function(lambda a, b: a > b, **sections)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("(walkfold.Target)", "", "must be a subclass of `walkfold.Target`"),
        ("def value", "def values", "abstract method.*value"),
        ("class Clipped", "class Clipper", "has no 'Clipped'.*Clipper"),
        ('kind = "custom"', "", "need each other"),
        ("my_targets:Clipped", "Clipped", 'must be "module:Class"'),
    ],
)
def test_a_bad_class_is_refused(project, old, new, said):
    prepared(project, CLIPPED.replace(old, new), head=HEAD.replace(old, new))
    with pytest.raises(WalkfoldError, match=said):
        project.run()
