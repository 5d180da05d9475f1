"""A fit is made once for its training rows, and a night only predicts with it."""

import pandas as pd
import pytest
from operation.checks import assert_as_if_fresh, computed
from operation.faults import fits, install, set_faults
from sklearn.linear_model import Ridge

import walkfold
from walkfold.engine.models.linear import Linear
from walkfold.storage import fits as fit_store

from prices import walks
from project import EXPERIMENT, RIDGE

SYMBOLS = ["S0", "S1", "S2"]
KINDS = """
[[models]]
estimator = "sklearn.tree.DecisionTreeRegressor"
params = { max_depth = 2 }
[[models]]
name = "pool"
estimator = "lasso"
params = { alpha = 1e-5 }
pooled = true
[[models]]
estimator = "seasonal_naive"
params = { period = 5 }
[[models]]
name = "hybrid"
estimator = "linear"
residual = { estimator = "ridge" }
"""


def deliver(project, prices, bars):
    project.write("prices.csv", prices.groupby("symbol").head(bars))


def test_one_more_bar_fits_only_the_issued_model_unless_a_fold_opens(project, prices):
    install(project, prices, {}, bars=580)
    project.run(forecast=True)
    for bars, folds in ((581, [5]), (582, [5]), (610, [5, 5])):  # 5 is also the issued model's
        install(project, prices, {}, bars=bars)
        assert {candidate for *_, candidate in computed(project.run(forecast=True))} >= {"mine"}
        assert sorted(fits(project)) == [f"{s} {fold}" for s in SYMBOLS for fold in folds]


def test_a_night_fits_no_linear_model(project, prices, monkeypatch):
    deliver(project, prices, 580)
    project.run()
    deliver(project, prices, 581)
    monkeypatch.delattr(Linear, "fit")
    assert len(computed(project.run())) == 3 * 4


def test_stored_fits_of_every_kind_give_the_tables_of_a_fresh_run(project, prices):
    project.define(RIDGE + KINDS, EXPERIMENT + f"holdout = {prices.date[540].date()}\n")
    for bars in (570, 571, 590):
        deliver(project, prices, bars)
        results = project.run()
    assert_as_if_fresh(project, results)


def test_a_revised_training_bar_is_fitted_again(project, prices):
    install(project, prices, {}, bars=580)
    project.run()
    revised = prices.copy()
    revised.loc[100, "close"] = (revised.close[100] + revised.high[100]) / 2
    install(project, revised, {}, bars=581)
    project.run()
    assert fits(project) == [f"S0 {fold}" for fold in range(5)]


@pytest.mark.parametrize("damage", ["deleted", "garbage", "full"])
def test_fits_that_are_lost_are_made_again(project, prices, monkeypatch, damage):
    if damage == "full":
        monkeypatch.setattr(fit_store, "MOST_BYTES", 10)
    install(project, prices, {}, bars=580)
    project.run()
    path = project.workspace / "cache" / "fits.sqlite"
    if damage == "deleted":
        path.unlink()
    if damage == "garbage":
        path.write_bytes(b"x" * path.stat().st_size)
    install(project, prices, {}, bars=581)
    assert project.run().status == "complete"
    assert fits(project) == [f"{symbol} 4" for symbol in SYMBOLS]


def test_refit_fits_at_every_nth_fold(project, prices):
    install(project, prices, {})
    text = project.experiment.read_text().replace("[split]", "[split]\nrefit = 2")
    project.write("experiment.toml", text)
    assert len(computed(project.run())) == 3 * 5 * 3
    assert sorted(fits(project)) == [f"{s} {fold}" for s in SYMBOLS for fold in (0, 2, 4)]
    set_faults(project, {})
    assert_as_if_fresh(project, project.run())


@pytest.mark.parametrize("estimator", ["ridge", Ridge(solver="svd")])
def test_between_refits_the_forecasts_are_the_earlier_fits(estimator):
    frame = walks(1, 600)
    model = {"estimator": estimator, "name": "mine", "params": {"alpha": 0.01}, "scale": False}
    results = walkfold.backtest(
        frame,
        model,
        target={"horizons": [1]},
        features={"returns": [1, 5]},
        split={"train": 300, "test": 60, "refit": 3},
    )
    close = frame.set_index("date").close
    x, y = pd.concat([close.pct_change(n) for n in (1, 5)], axis=1), close.pct_change().shift(-1)
    found = results.sql("FROM predictions WHERE candidate = 'mine' ORDER BY ts")
    starts = found.groupby("fold").ts.min()
    assert len(starts) == 5
    for fold, own in found.groupby("fold"):
        train = x.index[5 : x.index.get_loc(starts[fold - fold % 3])]
        twin = Ridge(alpha=0.01).fit(x.loc[train].values, y[train])
        expected = twin.predict(x.loc[own.ts].values)
        assert own.predicted.tolist() == pytest.approx(expected, rel=1e-4, abs=1e-8)
