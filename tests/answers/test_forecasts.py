"""Issued forecasts, in a workspace."""

from math import ceil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prices import walks
from project import EXPERIMENT

PRICES = ["open", "high", "low", "close"]
RIDGE = '[[models]]\nestimator = "ridge"\nparams = { alpha = 50 }\n'
NEIGHBOURS = '[[models]]\nestimator = "sklearn.neighbors.KNeighborsRegressor"\n'
ISSUED = ["symbol", "ts", "horizon", "candidate", "predicted_close", "lower", "upper", "run_id"]


def issue(project, frame, models=RIDGE, head=EXPERIMENT):
    project.write("prices.csv", frame)
    project.define(models, head)
    results = project.run(forecast=True)
    return results, project.sql("FROM forecasts ORDER BY ts, symbol, horizon")


def first(frame, bars):
    return frame.groupby("symbol").head(bars)


def refitted(frame, estimator, pooled):
    """The closes 1 and 3 bars on, by symbol, from a fit on every row that has both targets."""
    close = frame.groupby("symbol").close
    x = pd.concat([close.pct_change(n) for n in (1, 5)], axis=1).to_numpy()
    y = pd.concat([close.shift(-h) / frame.close - 1 for h in (1, 3)], axis=1).to_numpy()
    known = np.isfinite(np.hstack([x, y])).all(axis=1)
    closes = []
    for last in frame.groupby("symbol").tail(1).itertuples():
        rows = known & (pooled | (frame.symbol == last.symbol))
        model = make_pipeline(StandardScaler(), estimator).fit(x[rows], y[rows])
        closes += list(last.close * (1 + model.predict(x[[last.Index]])[0]))
    return closes


@pytest.mark.parametrize(
    ("models", "estimator", "pooled"),
    [
        (RIDGE, Ridge(50), False),
        (RIDGE + "pooled = true", Ridge(50), True),
        (NEIGHBOURS, KNeighborsRegressor(), False),
    ],
    ids=["tuned", "pooled", "regressor"],
)
def test_a_forecast_is_a_refit_on_all_data_with_the_holdout(project, models, estimator, pooled):
    frame = walks(ar=0.2)
    _, issued = issue(project, frame, models, EXPERIMENT + "holdout = 0.2\n")
    np.testing.assert_allclose(issued.predicted_close, refitted(frame, estimator, pooled), 1e-8)
    assert issued.actual_close.isna().all()
    assert issued.target_ts[:2].tolist() == list(
        pd.bdate_range(frame.date.max(), periods=4)[[1, 3]]
    )


@pytest.mark.parametrize(
    ("head", "steps"),
    [
        (EXPERIMENT, [1, 3]),
        (EXPERIMENT.replace("horizons = [1, 3]", "") + 'origin = "fixed"\n', range(1, 61)),
    ],
    ids=["rolling", "fixed"],
)
def test_a_forecaster_has_seen_the_last_bar(project, head, steps):
    frame = walks(1)
    models = '[[models]]\nestimator = "seasonal_naive"\nparams = { period = 5 }\n'
    _, issued = issue(project, frame, models, head)
    assert issued.horizon.tolist() == list(steps)
    expected = frame.close.to_numpy()[-5:][(issued.horizon - 1) % 5]
    np.testing.assert_allclose(issued.predicted_close, expected, 1e-7)


def test_a_named_baseline_is_issued_with_the_quantile_of_its_own_errors(project):
    frame = walks(2)
    chosen = RIDGE + '[forecast]\ncandidate = "naive"\nlevel = 0.8\n'
    results, issued = issue(project, frame, chosen)
    past = results.predictions.query("candidate == 'naive'").dropna(subset="actual")
    assert len(issued) == 4
    for row in issued.itertuples():
        own = past[(past.symbol == row.symbol) & (past.horizon == row.horizon)]
        width = np.sort(own.actual.abs())[ceil((len(own) + 1) * 0.8) - 1]
        last = frame.close[frame.symbol == row.symbol].iloc[-1]
        expected = last * np.array([1 - width, 1, 1 + width])
        assert [row.lower, row.predicted_close, row.upper] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["return", "log_return", "close"])
def test_adjusted_history_is_fitted_and_the_quoted_price_is_forecast(project, kind):
    frame = walks(1).eval("adj_close = close")
    head = EXPERIMENT.replace("[target]", f'[target]\nkind = "{kind}"')
    _, plain = issue(project, frame, head=head)
    frame[PRICES] *= np.where(frame.index < 400, 28, 7)[:, None]
    _, both = issue(project, frame, head=head.replace('"test"', '"quoted"'))
    columns = ["last_close", "predicted_close", "lower", "upper"]
    np.testing.assert_allclose(both.query("experiment == 'quoted'")[columns], 7 * plain[columns])


def test_forecasts_are_never_rewritten_and_are_scored_as_they_mature(project):
    frame = walks(2, 603)
    _, before = issue(project, first(frame, 600))
    _, again = issue(project, first(frame, 600), RIDGE.replace("50", "5000"))
    pd.testing.assert_frame_equal(again, before)

    closes = frame.close.to_numpy().reshape(2, -1)
    _, after = issue(project, first(frame, 601))
    assert len(after) == 8
    np.testing.assert_allclose(
        after.actual_close[:4], [closes[0, 600], np.nan, closes[1, 600], np.nan]
    )

    matured = issue(project, frame)[1][:4]
    pd.testing.assert_frame_equal(matured[ISSUED], before[ISSUED])
    actual = closes[:, [600, 602]].ravel()
    np.testing.assert_allclose(matured.error, actual - before.predicted_close)
    assert (
        matured.covered.tolist() == ((before.lower <= actual) & (actual <= before.upper)).tolist()
    )


@pytest.mark.parametrize("restated", [[*PRICES], ["adj_close"], [*PRICES, "adj_close"]], ids=str)
def test_after_a_split_the_outcome_is_on_the_scale_that_was_issued(project, restated):
    frame = walks(1, 603)
    if "adj_close" in restated:
        frame["adj_close"] = frame.close
    _, before = issue(project, frame[:600])
    later = frame.copy()
    later.loc[601:, frame.columns.intersection([*PRICES, "adj_close"])] /= 4
    later.loc[:600, restated] /= 4
    matured = issue(project, later)[1][:2]
    pd.testing.assert_frame_equal(matured[ISSUED], before[ISSUED])
    np.testing.assert_allclose(matured.actual_close, frame.close[[600, 602]])


def test_the_command_names_a_symbol_left_out_and_reports_coverage(project):
    frame = walks(2, 601)
    frame = frame[(frame.symbol == "S0") | (frame.date > "2017-01-01")]
    issue(project, frame[frame.date < frame.date.max()])
    results, issued = issue(project, frame)
    done = project.cli("forecast", "experiment.toml", "--direct")
    assert set(issued.symbol) == {"S0"}
    assert "No forecast for S1: 71 training rows, and min_train is 250." in done.stderr
    printed = " ".join(done.stdout.split())
    assert f"held {results.horizon_verdicts.interval_coverage[0]:.1%} at horizon 1" in printed
    assert f"Of 1 issued intervals that have matured, {issued.covered[0]:.1%} held" in printed
    assert "never rewritten" in printed


def test_a_candidate_with_failed_cells_issues_nothing_and_says_so(project):
    project.write("prices.csv", walks(1))
    project.define('[[models]]\nestimator = "seasonal_naive"\nparams = { period = 400 }')
    done = project.cli("forecast", "experiment.toml", "--direct", code=1)
    assert "No forecast was issued" in done.stdout
    assert project.sql("FROM forecasts").empty
