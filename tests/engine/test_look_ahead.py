"""Nothing that happens after a date may change a forecast made up to that date: not prices that
are 1,000 times as high, a split that restates the history, or a symbol that stops for good."""

import numpy as np
import pandas as pd
import pytest

import walkfold

from prices import walks

PRICES = ["open", "high", "low", "close"]
EVERY_FEATURE = {
    "columns": ["volume", "adj_close", "mood"],
    "lags": {"close": [0, 2], "return": [1]},
    "returns": [5],
    "volatility": [8],
    "rolling": [
        {"column": "close", "windows": [6], "stats": ["mean", "std", "min", "max", "zscore"]}
    ],
    "ranges": [3],
    "relative_volume": [5],
    "correlations": [{"column": "return", "other": "volume", "lag": 1, "window": 9}],
    "joins": {"market": {"symbol": "S1"}, "level": {"symbol": "S2", "column": "close", "delay": 0}},
    "pacf": {"max_lag": 4, "threshold": 0.03},
    "trend": 2,
    "fourier": {"year": 1},
    "seasonal": ["weekday"],
}
TUNED = {
    "linear": "linear",
    "lasso": {"estimator": "lasso", "params": {"relative_alpha": 0.05}},
    "pooled": {"estimator": "ridge", "params": {"alpha": 3}, "pooled": True},
}
FEW = {"n_estimators": 4}
OTHERS = {
    "pls": "pls",
    "forest": {"estimator": "random_forest", "params": FEW, "pooled": True},
    "boosting": {"estimator": "hist_gradient_boosting", "params": {"max_iter": 3}},
    "lightgbm": {"estimator": "lightgbm", "grid": {"n_estimators": [2, 4]}},
    "hybrid": {"estimator": "linear", "residual": {"estimator": "xgboost", "params": FEW}},
    "holt": {"estimator": "holt_winters", "params": {"trend": "add"}},
    "season": {"estimator": "seasonal_naive", "params": {"period": 5}},
}
SPLITS = [
    {"train": 120, "test": 50},
    {"train": "6mo", "test": "2mo", "step": "1mo", "window": "sliding", "gap": 2},
    {"scheme": "time_series", "n_splits": 3, "holdout": 0.2},
    {"scheme": "blocked", "n_splits": 2},
]


def check(seed, models, cuts, **sections):
    rng = np.random.default_rng(seed)
    frame = walks(3, 280, seed)
    frame["mood"] = rng.choice(["calm", "wild"], len(frame))
    # Different calendars, so that a symbol's next bar is not the panel's next timestamp.
    frame = frame[rng.random(len(frame)) > 0.1]
    frame = frame.drop(range(30, 60), errors="ignore")  # a long hole
    frame["adj_close"] = frame.close * (0.9 + frame.index // 70 / 100)  # dividends
    before = walkfold.backtest(frame, models, **sections)
    assert before.status == "complete"
    made = before.predictions.query("fold >= 0")
    # A fold's first test bar is where a short purge would show.
    starts = made.groupby("fold").ts.min().to_numpy()
    for date in [*rng.permutation(starts)[:cuts], rng.choice(made.ts)]:
        later, changed = frame.date > date, frame.copy()
        changed.loc[later, [*PRICES, "adj_close", "volume"]] *= 1_000
        splits = frame.symbol == "S0"
        changed.loc[splits, "adj_close"] /= 8
        changed.loc[splits & later, PRICES] /= 8
        if sections.get("target", {}).get("kind") != "close":  # a vendor that restates it all
            restated = frame.symbol == "S1"
            changed.loc[restated, [*PRICES, "adj_close"]] /= 4
            changed.loc[restated, "volume"] *= 4
        changed.loc[later, "mood"] = "another"
        after = walkfold.backtest(changed, models, **sections).predictions
        keys = ["symbol", "fold", "candidate", "ts", "horizon"]
        both = made[made.ts <= date].merge(after, on=keys, how="left")
        assert len(both)
        np.testing.assert_allclose(both.predicted_x, both.predicted_y, rtol=1e-6, atol=1e-9)
        moved = made[made.ts > date].merge(after, on=keys)
        assert moved.empty or not np.allclose(moved.predicted_close_x, moved.predicted_close_y)


@pytest.mark.parametrize("kind", ["return", "log_return", "close"])
@pytest.mark.parametrize("seed", range(len(SPLITS)))
def test_no_feature_or_fold_looks_ahead(seed, kind):
    target = {"kind": kind, "horizons": [1, 7]}
    check(seed, TUNED, 2, target=target, features=EVERY_FEATURE, split=SPLITS[seed])


def test_no_model_looks_ahead():
    target = {"kind": "close", "horizons": [1, 7]}
    check(0, OTHERS, 1, target=target, features=EVERY_FEATURE, split={"train": 170, "test": 60})


def test_a_fixed_origin_does_not_look_ahead():
    split = {"train": 170, "test": 40, "gap": 2, "origin": "fixed"}
    check(0, {"season": OTHERS["season"]}, 1, split=split)


def test_the_check_notices_a_run_without_the_purge():
    split = {"train": 120, "test": 50, "purge": False}
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        check(0, TUNED, 1, target={"horizons": [7]}, split=split)


@pytest.mark.parametrize("scheme", ["kfold", "combinatorial"])
def test_schemes_that_train_on_later_data_never_train_on_a_test_close(scheme):
    frame = walks(1, 240)
    sections = {
        "target": {"kind": "close", "horizons": [1, 5]},
        "features": {"columns": ["volume"]},
    }
    sections["split"] = {"scheme": scheme, "n_splits": 4}
    before = walkfold.backtest(frame, "linear", **sections).predictions.query("fold == 1")
    tested = np.flatnonzero(frame.date.isin(before.ts))
    touched = np.unique(tested[:, None] + np.arange(6))
    frame.loc[touched, "close"] *= 1_000
    after = walkfold.backtest(frame, "linear", **sections).predictions.query("fold == 1")
    both = before.merge(after, on=["candidate", "ts", "horizon"]).query("candidate == 'linear'")
    np.testing.assert_allclose(both.predicted_x, both.predicted_y, rtol=1e-4)


def test_a_symbol_that_stops_changes_no_forecast_made_before():
    frame = walks(3, 400)
    features = {key: EVERY_FEATURE[key] for key in ("returns", "joins", "seasonal")}
    sections = {"features": features, "split": {"train": 150, "test": 50}}
    date = frame.date[260]
    halted = frame[(frame.symbol != "S1") | ~frame.date.between(frame.date[261], frame.date[330])]
    before, after = (walkfold.backtest(f, TUNED, **sections).predictions for f in (frame, halted))
    both = before[before.ts <= date].merge(after, on=["symbol", "candidate", "ts"], how="left")
    np.testing.assert_allclose(both.predicted_x, both.predicted_y, rtol=1e-6)


@pytest.mark.parametrize("share", [False, True], ids=["date", "share"])
@pytest.mark.parametrize(
    "split",
    [
        {},
        {"scheme": "time_series"},
        {"scheme": "blocked", "n_splits": 2},
        {"scheme": "kfold", "embargo": 3},
        {"scheme": "kfold", "purge": False},
        {"scheme": "combinatorial", "n_splits": 4},
    ],
    ids=str,
)
def test_files_that_differ_only_in_the_holdout_rank_and_trade_alike(split, share):
    rng = np.random.default_rng(0)
    frame = walks(3, 400).assign(mood=rng.choice(["calm", "wild"], 1_200))
    frame["adj_close"] = frame.close.where(frame.symbol != "S2")
    sections = {"target": {"horizons": [1, 7]}, "trading": {}}
    sections["features"] = EVERY_FEATURE | {"columns": ["volume", "mood"]}
    sections["split"] = split | {"holdout": 0.25 if share else frame.date[300]}
    before = walkfold.backtest(frame, TUNED, **sections)
    start = before.folds.set_index("fold").test_start[-1]
    held = frame.date >= start
    frame.loc[held, [*PRICES, "adj_close"]] = rng.uniform(1, 900, (held.sum(), 5))
    frame.loc[held, "mood"] = "another"
    frame.loc[held & (frame.date < start + pd.Timedelta(days=20)), ["adj_close", "volume"]] = (
        -1,
        np.nan,
    )
    if not share:  # most of the file is then weekly
        weekly = walks(4, 500, start=frame.date.max() + pd.Timedelta(days=7), freq="7D")
        frame = pd.concat([frame, weekly])
    after = walkfold.backtest(frame, TUNED, **sections)
    for table in ("leaderboard", "equity"):
        pd.testing.assert_frame_equal(
            *(getattr(r, table).drop(columns="run_id", errors="ignore") for r in (before, after))
        )


def test_the_holdout_takes_no_part_in_the_ranking():
    frame = walks(2, 400)
    start = frame.date[330]
    sections = {"target": {"horizons": [1, 10]}}
    sections["split"] = {"train": 200, "test": 50, "holdout": start}
    before = walkfold.backtest(frame, **sections)
    frame.loc[frame.date >= start, "close"] *= 1_000
    after = walkfold.backtest(frame, **sections)
    columns = ["skill", "mse", "ic", "n"]
    np.testing.assert_allclose(before.leaderboard[columns], after.leaderboard[columns])
    best = before.verdicts.candidate[0]
    assert set(before.scores.query("part == 'holdout'").candidate) == {"naive", "drift", best}
    held = before.folds.set_index("fold").loc[-1]
    assert (held.train_end, held.test_start) == (frame.date[320], start)
