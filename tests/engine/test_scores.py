"""Targets and metrics against pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import walkfold

from prices import walks

KINDS = ["return", "log_return", "close"]


def backtest(kind):
    frame = walks(3, 400, drift=1e-3).drop([*range(60), 500, 777])
    model = {"estimator": "ridge", "params": {"alpha": 10}}
    split = {"train": 200, "test": 66, "min_train": 100}
    return frame, walkfold.backtest(
        frame, model, target={"kind": kind, "horizons": [1, 4]}, split=split
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_target_is_the_symbols_own_later_bar(kind):
    frame, results = backtest(kind)
    for horizon, found in results.targets.sort_values(["symbol", "ts"]).groupby("horizon"):
        later = frame.groupby("symbol")[["date", "close"]].shift(-horizon)
        growth = later.close / frame.close
        expected = {"return": growth - 1, "log_return": np.log(growth), "close": later.close}[kind]
        np.testing.assert_allclose(found.target, expected)
        np.testing.assert_array_equal(found.forward_close, later.close)
        np.testing.assert_array_equal(found.target_ts, later.date)
    both = results.predictions.merge(results.targets, on=["symbol", "ts", "horizon"])
    np.testing.assert_allclose(both.actual, both.target)
    assert both.actual.isna().any()


def twin(rows):
    change, actual = rows.predicted - rows.naive, rows.actual - rows.naive
    mse = metrics.mean_squared_error(rows.actual, rows.predicted)
    called = change * actual != 0
    return pd.Series(
        {
            "n": len(rows),
            "mse": mse,
            "rmse": mse**0.5,
            "mae": metrics.mean_absolute_error(rows.actual, rows.predicted),
            "mape": metrics.mean_absolute_percentage_error(
                rows.forward_close, rows.predicted_close
            ),
            "r2": metrics.r2_score(rows.actual, rows.predicted) if len(rows) > 1 else np.nan,
            "skill": 1 - mse / (actual**2).mean(),
            "skill_vs_drift": 1 - mse / ((rows.actual - rows.drift) ** 2).mean(),
            "ic": change.corr(actual) if change.round(9).nunique() > 1 else np.nan,
            "hit_rate": (np.sign(change) == np.sign(actual))[called].mean(),
        }
    )


@pytest.mark.parametrize("kind", KINDS)
def test_scores_and_leaderboard_follow_from_the_predictions(kind):
    _, results = backtest(kind)
    keys = ["symbol", "fold", "ts", "horizon"]
    rows = results.predictions.dropna(subset="actual")
    rows = rows.join(rows.pivot(index=keys, columns="candidate", values="predicted"), on=keys)
    rows = rows.merge(results.targets[["symbol", "ts", "horizon", "forward_close"]])

    cell = ["candidate", "fold", "symbol", "horizon"]
    by_fold = rows.groupby(cell).apply(twin)
    scores = results.scores.query("part == 'test'").set_index(cell).sort_index()
    np.testing.assert_allclose(scores[by_fold.columns].astype(float), by_fold, rtol=1e-5, atol=1e-5)

    pooled = rows.groupby(["candidate", "symbol", "horizon"]).apply(twin).drop(columns="n")
    expected = pooled.groupby("candidate").mean()
    rows = rows.merge(results.skill_weights).eval("loss = weight * (predicted - actual) ** 2")

    def skill(own, baseline):
        sums = own.pivot_table("loss", "horizon", "candidate", aggfunc="sum")
        return (1 - sums.div(sums[baseline], axis=0)).mean()

    expected = expected.assign(skill=skill(rows, "naive"), skill_vs_drift=skill(rows, "drift"))
    board = results.leaderboard.set_index("candidate")
    np.testing.assert_allclose(board.loc[expected.index, expected.columns], expected, 1e-5, 1e-6)
    assert board.index.tolist() == expected.skill.sort_values(ascending=False).index.tolist()
    assert (board.skill["naive"], board.skill_vs_drift["drift"]) == (0, 0)

    assert results.folds.complete.tolist() == [True, True, True, False]
    of_folds = rows.groupby("fold").apply(skill, "naive")
    found = results.fold_scores.pivot(index="fold", columns="candidate", values="skill")
    np.testing.assert_allclose(found, of_folds, 1e-5, 1e-6)
    spread = of_folds[:3].std()
    np.testing.assert_allclose(board.skill_std[spread.index], spread, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_drift_is_the_training_rows_mean_change(kind):
    frame, results = backtest(kind)
    fold = results.folds.iloc[1]
    own = frame.query("symbol == 'S2'").set_index("date").close
    rows = results.targets.query("symbol == 'S2' and horizon == 4").set_index("ts").sort_index()
    train = rows.target[own.index[21] : fold.train_end]
    change = train - (own[train.index] if kind == "close" else 0)
    where = "symbol == 'S2' and horizon == 4 and fold == 1 and candidate == 'drift'"
    found = results.predictions.query(where).set_index("ts").predicted
    found -= own[found.index] if kind == "close" else 0
    np.testing.assert_allclose(found, change.mean(), rtol=1e-6)
    fitted = results.scores.query(f"{where} and part == 'train'").iloc[0]
    assert (fitted.n, fitted.mse) == (len(train), pytest.approx(change.var(ddof=0)))
    assert own.index.get_loc(fold.test_start) - own.index.get_loc(fold.train_end) == 4


@pytest.mark.parametrize("horizon", [0, 2])
def test_the_mean_baselines_are_the_training_rows_mean_level(horizon):
    frame = walks(2, 300).drop(range(20))
    results = walkfold.backtest(
        frame,
        {"estimator": "ridge", "name": "mean", "pooled": True},
        target={"kind": "close", "horizons": [horizon]},
        features={"columns": ["volume"]},
        split={"train": 200, "test": 100, "min_train": 100},
    )
    train = results.targets[results.targets.ts <= results.folds.train_end[0]]
    rows = results.predictions.query("symbol == 'S1'").groupby("candidate").predicted
    own = train.query("symbol == 'S1'").target
    np.testing.assert_allclose(rows.get_group("training_mean"), own.mean(), rtol=1e-6)
    pooled = rows.get_group("training_mean(pooled=true)")
    np.testing.assert_allclose(pooled, train.target.mean(), rtol=1e-6)
    fitted = results.scores.query("symbol == 'S1' and part == 'train'").set_index("candidate")
    assert fitted.mse["training_mean"] == pytest.approx(own.var(ddof=0))


def test_a_split_is_no_loss_where_there_is_an_adjusted_close():
    frame = walks(1, 300)
    split = frame.assign(adj_close=frame.close)
    split.loc[:199, ["open", "high", "low", "close"]] *= 2
    sections = {"features": {"returns": [1], "lags": {"open": [0]}}}
    smooth, adjusted = (walkfold.backtest(each, **sections) for each in (frame, split))
    np.testing.assert_allclose(adjusted.leaderboard.mse, smooth.leaderboard.mse)
    assert adjusted.bars.close[0] == 2 * frame.close[0]
    raw = walkfold.backtest(split, data={"adjust": False}, **sections)
    assert raw.targets.target.min() == pytest.approx(-0.5, abs=0.03)


def test_a_close_of_zero_makes_no_infinite_feature_or_target():
    frame = walks(1, 300)
    frame.loc[[100, 250], "close"] = 0
    results = walkfold.backtest(frame)
    assert results.status == "complete"
    assert results.targets.target.isna().sum() == 5
    assert np.isfinite(results.leaderboard.mse).all()


def test_at_horizon_zero_a_bar_after_a_hole_trains_but_is_not_tested():
    frame = walks(1, 100).rename(columns={"close": "rate"})[["date", "rate", "volume"]]
    frame.loc[70, "rate"] = np.nan
    results = walkfold.backtest(
        frame,
        "linear",
        target={"column": "rate", "kind": "close", "horizons": [0]},
        features={"columns": ["volume"]},
        split={"scheme": "kfold", "n_splits": 3},
    )
    assert results.status == "complete"
    assert set(frame.date) - set(results.predictions.ts) == set(frame.date[[0, 70, 71]])
    assert results.scores.query("part == 'train'").n.tolist() == [66] * 12


def test_ranking_by_an_error_puts_the_least_first():
    board = walkfold.backtest(walks(2, 300), score={"rank_by": "mae"}).leaderboard
    assert board.mae.is_monotonic_increasing
