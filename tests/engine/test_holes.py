"""Nothing reaches across a long hole."""

import logging

import numpy as np
import pandas as pd
import pytest

import walkfold
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read_frame

from nulls import returning_ticker
from prices import walks

PRICES = ["open", "high", "low", "close"]


def stretches(frame):
    return read_frame(frame, ReadOptions()).bars.stretches.tolist()


@pytest.mark.parametrize(
    ("freq", "short", "long"),
    [("bh", 130, 200), ("B", 15, 25), ("D", 29, 30), ("W", 4, 5), ("MS", 3, 6), ("YS", 3, 6)],
)
def test_a_hole_is_long_by_the_calendar_and_by_the_bar_size(freq, short, long):
    frame = walks(1, 40 + long, freq=freq, start="1950-01-02")
    assert stretches(frame) == [0, len(frame)]
    assert stretches(frame.drop(range(20, 20 + short))) == [0, len(frame) - short]
    assert stretches(frame.drop(range(20, 20 + long))) == [0, 20, 40]


def test_lone_bars_before_a_listing_are_cut_off():
    assert stretches(walks(1, 500).drop([*range(1, 300), *range(301, 400)])) == [0, 1, 2, 102]


def test_later_bars_change_no_earlier_hole():
    rng = np.random.default_rng(0)
    steps = rng.choice([1, 1, 3, 9, 40, 200], 80).cumsum()
    frame = walks(1, 80).assign(date=pd.Timestamp("2000-01-01") + pd.to_timedelta(steps, "D"))
    whole = stretches(frame)
    assert len(whole) > 5
    for end in range(2, 80, 3):
        assert stretches(frame[:end])[:-1] == [start for start in whole if start < end]


def smoothed(bars):
    return {"stretch": bars.close / bars.close.ewm(span=50).mean()}


def test_no_target_feature_forecast_or_position_knows_the_scale_across_a_hole():
    frame = returning_ticker(0)
    resumed = (frame.symbol == "S0") & (frame.index >= 800)
    models = {
        "ridge": {"estimator": "ridge", "params": {"alpha": 1}},
        "season": {"estimator": "seasonal_naive", "grid": {"period": [50, 150]}},
    }
    features = {"returns": [1, 21], "volatility": [10], "custom": f"{__name__}:smoothed"}
    features["rolling"] = [{"column": "close", "windows": [9], "stats": ["zscore"]}]
    sections = {"features": features, "target": {"horizons": [1, 5]}}
    sections |= {"split": {"train": 700, "test": 480}, "trading": {"rule": "long_short"}}
    before = walkfold.backtest(frame, models, **sections)
    frame.loc[resumed, PRICES] /= 16
    after = walkfold.backtest(frame, models, **sections)
    assert before.status == "complete"
    query = "SELECT predicted, actual FROM predictions ORDER BY symbol, candidate, ts, horizon"
    np.testing.assert_allclose(before.sql(query), after.sql(query), atol=1e-7)
    curves = ["strategy", "buy_and_hold"]
    np.testing.assert_allclose(before.equity[curves], after.equity[curves])
    # The last fold has 80 bars since the hole, which are too few for the longer season.
    last = before.predictions.query("symbol == 'S0' and fold == 2").set_index("candidate").predicted
    assert last["season(period=50)"].ne(0).all()
    assert last["season(period=150)"].eq(0).all()


def test_residual_lags_start_afresh_after_a_hole():
    frame = returning_ticker(0).query("symbol == 'S0'").copy()
    hybrid = {"estimator": "linear", "residual": {"estimator": "linear"}}
    sections = {"features": {"trend": 1}, "split": {"train": 700, "test": 600}}
    before = walkfold.backtest(frame, hybrid, **sections)
    frame.loc[795:799, "close"] *= [2, 1, 3, 1, 2]
    after = walkfold.backtest(frame, hybrid, **sections)
    query = (
        f"SELECT predicted FROM predictions WHERE ts >= '{frame.date[800]}' ORDER BY candidate, ts"
    )
    np.testing.assert_allclose(before.sql(query), after.sql(query))


@pytest.mark.parametrize("kind", ["return", "close"])
def test_the_targets_view_and_the_scored_targets_stop_at_a_hole(project, kind):
    frame = returning_ticker(0)
    project.write("prices.csv", frame)
    head = f'name = "t"\ndata.sources = ["prices.csv"]\n[target]\nkind = "{kind}"\n'
    project.define(head=head + "horizons = [1, 5]\n[split]\ntrain = 700\ntest = 480\n")
    results = project.run()
    found = results.targets.query("horizon == 5").sort_values(["symbol", "ts"])
    later = frame.groupby([frame.symbol, frame.index >= 800])[["date", "close"]].shift(-5)
    np.testing.assert_allclose(found.forward_close, later.close)
    np.testing.assert_array_equal(found.target_ts, later.date)
    both = results.predictions.merge(results.targets, on=["symbol", "ts", "horizon"])
    np.testing.assert_allclose(both.actual, both.target)
    assert results.report(project.folder / "report.html").exists()


def test_a_joined_value_is_not_carried_through_a_long_hole():
    frame = returning_ticker(0)
    join = {"joins": {"m": {"symbol": "S0", "column": "close"}}}
    split = {"train": 700, "test": 480}
    results = walkfold.backtest(frame, data={"symbols": ["S1"]}, features=join, split=split)
    untested = frame.query("symbol == 'S1'").date[700:]
    untested = untested[~untested.isin(results.predictions.ts)]
    assert untested.min() - frame.date[799] <= pd.Timedelta(days=33)
    assert untested.max() == frame.date[800]


@pytest.mark.parametrize("pooled", ["true", "false"])
def test_symbols_that_ended_long_ago_get_no_forecast_and_one_line(project, caplog, pooled):
    frame = walks(9)
    halted = (frame.symbol == "S7") & (frame.index % 600 < 590)
    project.write("prices.csv", frame[(frame.index % 600 < 500) | halted | (frame.symbol == "S8")])
    project.define(f'[[models]]\nestimator = "ridge"\npooled = {pooled}\n')
    with caplog.at_level(logging.WARNING, "walkfold"):
        project.run(forecast=True)
    issued = project.sql("FROM forecasts")
    assert set(issued.symbol) == {"S7", "S8"}
    np.testing.assert_allclose(issued.predicted_close, issued.last_close, rtol=0.02)
    assert [line for line in caplog.messages if "No forecast" in line] == [
        "No forecast for S0, S1, S2, S3, S4 and 2 more: their bars ended long ago."
    ]
