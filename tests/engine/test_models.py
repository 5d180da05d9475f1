"""Regressors, hybrids and forecasters against their libraries run directly."""

import warnings

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from xgboost import XGBRegressor

import walkfold
from walkfold.engine.models.estimators import new_estimator
from walkfold.engine.models.forecasters import HoltWinters
from walkfold.engine.models.recipe import SHORT_NAMES, Recipe, Stage
from walkfold.experiment.search import combinations
from walkfold.experiment.spec import Model

from prices import walks
from project import EXPERIMENT


def predicted(results, candidate):
    rows = results.predictions.query("candidate == @candidate")
    return rows.pivot(index="ts", columns="horizon", values="predicted")


def test_regressors_equal_their_libraries_also_where_tree_counts_share_a_fit():
    frame = walks(1, 400)
    trees = {"grid": {"n_estimators": [3, 12]}, "params": {"subsample": 0.7}, "scale": False}
    results = walkfold.backtest(
        frame,
        {
            "pls": "pls",
            "svr": {"estimator": "sklearn.svm.SVR", "params": {"epsilon": 0.001}},
            "forest": {"estimator": "random_forest", "params": {"n_estimators": 5}, "scale": False},
            "hist": {"estimator": HistGradientBoostingRegressor(max_iter=5), "scale": False},
            "lgb": {"estimator": "lightgbm", **trees},
            "xgb": {"estimator": "xgboost", **trees},
        },
        target={"horizons": [1, 2]},
        features={"returns": [1, 5]},
        split={"train": 300, "test": 100},
        run={"seed": 7},
    )
    x = np.column_stack([frame.close.pct_change(n) for n in (1, 5)])
    y = np.column_stack([frame.close.shift(-h) / frame.close - 1 for h in (1, 2)])
    twins = {
        "pls": make_pipeline(StandardScaler(), PLSRegression()),
        "svr": make_pipeline(StandardScaler(), MultiOutputRegressor(SVR(epsilon=0.001))),
        "forest": RandomForestRegressor(5, random_state=7),
        "hist": MultiOutputRegressor(HistGradientBoostingRegressor(max_iter=5)),
    }
    for n in (3, 12):
        own = {"n_estimators": n, "subsample": 0.7, "random_state": 7, "n_jobs": 1}
        twins[f"lgb(n_estimators={n})"] = MultiOutputRegressor(LGBMRegressor(verbose=-1, **own))
        standardised = TransformedTargetRegressor(XGBRegressor(**own), transformer=StandardScaler())
        twins[f"xgb(n_estimators={n})"] = MultiOutputRegressor(standardised)
    train = results.scores.query("part == 'train'").groupby("candidate").mse.mean()
    for candidate, twin in twins.items():
        twin.fit(x[5:299], y[5:299])
        np.testing.assert_allclose(predicted(results, candidate), twin.predict(x[300:]), 1e-6, 1e-9)
        errors = twin.predict(x[5:299]) - y[5:299]
        assert train[candidate] == pytest.approx((errors**2).mean(), rel=1e-5)
    weights = results.coefficients.query("horizon == 1").groupby("candidate").value.apply(list)
    np.testing.assert_allclose(weights["forest"], twins["forest"].feature_importances_, rtol=1e-6)
    for name in ("lgb(n_estimators=3)", "xgb(n_estimators=3)"):
        first = twins[name].estimators_[0]
        expected = getattr(first, "regressor_", first).feature_importances_
        np.testing.assert_allclose(weights[name], expected, rtol=1e-5)


def test_training_scores_can_be_left_out():
    model = {"estimator": "sklearn.neighbors.KNeighborsRegressor"}
    models = {"with": model, "without": model | {"train_scores": False}}
    mse = walkfold.backtest(walks(1, 200), models).scores.groupby(["part", "candidate"]).mse.mean()
    assert mse["test", "with"] == mse["test", "without"]
    assert mse["train", "with"] > 0
    assert np.isnan(mse["train", "without"])


def test_no_estimator_stops_early_on_a_shuffled_split_or_takes_more_than_one_thread():
    def built(name, **params):
        return new_estimator(Stage(Recipe(SHORT_NAMES[name]), params), seed=3)

    assert built("hist_gradient_boosting").early_stopping is False
    assert built("random_forest", n_jobs=-1).n_jobs == 1
    assert [built(name).n_jobs for name in ("lightgbm", "xgboost")] == [1, 1]
    assert (built("lightgbm").random_state, built("lightgbm", random_state=9).random_state) == (
        3,
        9,
    )


def seasonal_series(n=900):
    rng, t = np.random.default_rng(0), np.arange(n)
    noise = rng.normal(size=n)
    for i in t[1:]:
        noise[i] += 0.8 * noise[i - 1]
    values = 100 + 0.2 * t + 6 * np.sin(2 * np.pi * t / 365.25) + 3 * (t % 7 == 5) + noise
    return pd.DataFrame({"close": values}, pd.date_range("2018-01-01", periods=n, name="date"))


def test_the_hybrid_beats_the_trees_alone_and_the_line_alone():
    timed = {"trend": 1, "fourier": {"year": 1}, "seasonal": ["weekday"]}
    trees = {"estimator": "xgboost", "params": {"n_estimators": 30, "max_depth": 2}}
    mse = (
        walkfold.backtest(
            seasonal_series(),
            {
                "trees": trees,
                "line": {"estimator": "linear", "features": timed},
                "hybrid": {"estimator": "linear", "residual": trees},
            },
            target={"kind": "close"},
            features=timed | {"lags": {"close": [0, 1]}},
            split={"train": 600, "test": 100},
        )
        .leaderboard.set_index("candidate")
        .mse
    )
    assert mse["hybrid"] < 0.2 * mse["trees"]
    assert mse["hybrid"] < 0.6 * min(mse["line"], mse["naive"])


def test_a_hybrid_adds_the_forecast_of_the_first_models_residual():
    frame = seasonal_series(300)
    results = walkfold.backtest(
        frame,
        {
            "name": "hybrid",
            "estimator": "linear",
            "residual": {"estimator": "linear", "lags": [0, 1]},
        },
        target={"kind": "close", "horizons": [3]},
        features={"trend": 1},
        split={"train": 200, "test": 100},
    )
    t, y = np.arange(303)[:, None], frame.close.to_numpy()
    line = LinearRegression().fit(t[3:201], y[3:201]).predict(t)
    left = pd.Series(y - line[:300]).where(t[:300, 0] >= 3, 0)
    x = np.column_stack([left, left.shift(fill_value=0)])
    rest = LinearRegression().fit(x[:198], left[3:201]).predict(x[200:])
    np.testing.assert_allclose(predicted(results, "hybrid")[3], line[203:] + rest, rtol=1e-7)


@pytest.mark.parametrize("seasonal", [None, "add", "mul"])
@pytest.mark.parametrize(
    ("trend", "damped"), [(None, False), ("add", False), ("add", True), ("mul", True)]
)
def test_updating_holt_winters_equals_statsmodels_filter_with_the_same_parameters(
    trend, damped, seasonal
):
    y = seasonal_series(90).close.to_numpy()
    form = {"trend": trend, "damped_trend": damped, "seasonal": seasonal}
    form["seasonal_periods"] = 7 if seasonal else None
    given = {"smoothing_level": 0.5, "smoothing_trend": 0.2 if trend else None}
    given |= {"smoothing_seasonal": 0.3 if seasonal else None}
    with warnings.catch_warnings(action="ignore"):
        learned = ExponentialSmoothing(y[:60], **form).fit(**given).params
        start = {"initial_level": learned["initial_level"]}
        start |= {"initial_trend": learned["initial_trend"]} if trend else {}
        phi = learned["damping_trend"] if damped else None
        # statsmodels reports b as b**phi / phi, and forecasts from what it reports.
        for _ in range(2 if trend == "mul" and damped else 0):
            start["initial_trend"] = (start["initial_trend"] * phi) ** (1 / phi)
        start |= {"initial_seasonal": learned["initial_seasons"]} if seasonal else {}
        twin = ExponentialSmoothing(y, initialization_method="known", **form, **start)
        expected = twin.fit(**given, damping_trend=phi, optimized=False).forecast(16)
        model = HoltWinters(**form, **given)
        model.fit(y[:60])
    for value in y[60:]:
        model.update(value)
    np.testing.assert_allclose(model.forecast(16), expected, rtol=1e-9)


def test_seasonal_naive_and_the_baselines_from_every_bar_and_from_a_fixed_origin():
    frame = seasonal_series(130)
    y, model = frame.close.to_numpy(), {"estimator": "seasonal_naive", "params": {"period": 7}}
    split = {"train": 100, "test": 20}
    rolling = walkfold.backtest(frame, model, target={"horizons": [2, 9]}, split=split)
    expected = (y[95:125] / y[100:] - 1)[:, None].repeat(2, axis=1)
    np.testing.assert_allclose(predicted(rolling, "seasonal_naive"), expected, rtol=1e-6)

    fixed = walkfold.backtest(
        frame, model, target={"kind": "close"}, split=split | {"origin": "fixed"}
    )
    first = {name: predicted(fixed, name).iloc[0] for name in ("seasonal_naive", "naive", "drift")}
    np.testing.assert_allclose(first["seasonal_naive"], np.resize(y[93:100], 20), rtol=1e-7)
    np.testing.assert_allclose(first["naive"], y[99])
    np.testing.assert_allclose(first["drift"], y[99] + (y[99] - y[0]) / 99 * np.arange(1, 21))
    assert fixed.leaderboard.n.tolist() == [30] * 4  # a level has the baseline `mean` too


def test_a_users_own_regressor_and_forecaster_need_no_base_class(project):
    project.write("prices.csv", walks(2, 400))
    project.write(
        "mine.py",
        """
        import numpy as np

        class Mean:
            def fit(self, X, y):
                print("chatter")
                self.mean = y.mean()
            def predict(self, X):
                return np.full(len(X), self.mean)

        class Last:
            def fit(self, y):
                self.last = y[-1]
            def update(self, value):
                self.last = value
            def forecast(self, steps):
                return [self.last] * steps
        """,
    )
    project.define("[[models]]\nestimator = 'mine.Mean'\n[[models]]\nestimator = 'mine:Last'")
    assert "chatter" not in project.cli("run", "experiment.toml", "--direct").stdout
    mse = project.sql("FROM leaderboard").set_index("candidate").mse
    assert (mse["Mean"], mse["Last"]) == pytest.approx((mse["drift"], mse["naive"]))


def test_a_pooled_cell_counts_once_and_brings_a_pooled_drift(project):
    project.write("prices.csv", walks(3, 420).drop(range(200)))
    project.define("[[models]]\nestimator = 'linear'\npooled = true", EXPERIMENT)
    results = project.run()
    cells = results.cells.query("candidate == 'linear' and fold == 0")
    assert sorted(zip(cells.symbol, cells.status, strict=True)) == [
        ("*", "done"),
        ("S0", "skipped"),
    ]
    assert results.runs.cells_total[0] == len(results.cells)
    drift = results.predictions.query("fold == 0 and horizon == 1").groupby("candidate").predicted
    assert drift.nunique()["drift(pooled=true)"] == 1
    assert drift.mean()["drift(pooled=true)"] == pytest.approx(drift.mean()["drift"])


def test_a_random_search_is_seeded_bounded_and_keeps_its_draws_as_it_grows():
    ranges = {"a": {"low": 1e-4, "high": 1.0, "log": True}, "b": {"low": 2, "high": 4}}

    def draws(samples, seed=0):
        model = Model(estimator="x.Y", search=ranges, samples=samples, grid={"c": ["only"]})
        return combinations(model, "x.Y", seed, "")

    assert draws(5) == draws(400)[:5] != draws(5, seed=1)
    many = pd.DataFrame(draws(400))
    assert set(many.b) == {2, 3, 4}
    assert many.a.between(1e-4, 1).all()
    assert np.log10(many.a).median() == pytest.approx(-2, abs=0.3)


def test_repeats_count_each_seeds_winner():
    model = {"estimator": "random_forest", "params": {"n_estimators": 2}, "repeats": 6}
    results = walkfold.backtest(
        walks(1, 200), model | {"grid": {"max_depth": [2, 3]}}, split={"train": 150, "test": 50}
    )
    board = results.leaderboard.merge(results.candidates.query("not baseline"), on="candidate")
    assert board.skill.nunique() == 12
    winners = board.sort_values("skill").groupby("seed").family.last().value_counts()
    assert (
        results.stability.query("wins > 0").set_index("family").wins.to_dict() == winners.to_dict()
    )
