"""The tuned path against scikit-learn, and against the optimality conditions themselves."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import walkfold

from prices import walks

CONVERGED = {"tol": 1e-14, "max_iter": 2_000_000, "precompute": True}


def table(seed, rows, columns, shape):
    """Features of one awkward shape, and a target that they partly explain."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = x @ (rng.normal(size=columns) * (rng.random(columns) < 0.6)) + rng.normal(size=rows)
    if shape == "unscaled":
        x = x * 10.0 ** rng.integers(-1, 9, columns) + 10.0 ** rng.integers(0, 7, columns)
    if shape == "collinear":
        x[:, 1], x[:, 2], x[:, 3] = x[:, 0], x[:, 4] - 2 * x[:, 5], 0.1
    names = [f"x{j}" for j in range(columns)]
    index = pd.date_range("2000-01-01", periods=rows, name="date")
    return pd.DataFrame(x, index, names).assign(y=y + 50), names


def forecasts(frame, names, model, train):
    results = walkfold.backtest(
        frame,
        model | {"name": "m"},
        target={"column": "y", "kind": "close", "horizons": [0]},
        features={"columns": names},
        split={"train": train, "test": len(frame)},
    )
    assert results.status == "complete"
    return results, results.sql("FROM predictions WHERE candidate = 'm' ORDER BY ts").predicted


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("shape", ["plain", "unscaled", "collinear", "wide", "many"])
@pytest.mark.parametrize("name", ["linear", "ridge", "lasso", "elastic_net"])
def test_forecasts_equal_converged_scikit_learn(name, shape, scale):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        train, columns = (12, 20) if shape == "wide" else (300, int(rng.integers(6, 20)))
        frame, names = table(seed, train + 30, 75 if shape == "many" else columns, shape)
        alpha, ratio = float(10 ** rng.uniform(-2, 0)), float(rng.uniform(0.1, 0.9))
        params, twin = {
            # Its default cut-off would drop every column that is a million times smaller.
            "linear": ({}, LinearRegression(tol=1e-13 if shape == "unscaled" else 1e-6)),
            "ridge": ({"alpha": alpha}, Ridge(alpha, solver="svd")),
            "lasso": ({"alpha": alpha}, Lasso(alpha, **CONVERGED)),
            "elastic_net": (
                {"alpha": alpha, "l1_ratio": ratio},
                ElasticNet(alpha, l1_ratio=ratio, **CONVERGED),
            ),
        }[name]
        twin = make_pipeline(StandardScaler(), twin) if scale else twin
        x, y = frame[names].to_numpy(), frame.y.to_numpy()
        with warnings.catch_warnings(action="ignore"):
            twin.fit(x[:train], y[:train])
        model = {"estimator": name, "params": params, "scale": scale}
        results, found = forecasts(frame, names, model, train)
        np.testing.assert_allclose(found, twin.predict(x[train:]), rtol=0, atol=1e-6 * np.ptp(y))
        fitted = results.scores.query("candidate == 'm' and part == 'train'").r2.iloc[0]
        assert fitted == pytest.approx(twin.score(x[:train], y[:train]), abs=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_the_optimality_conditions_hold_where_coordinate_descent_would_crawl(seed):
    from walkfold.engine.models.solver import solve

    rng = np.random.default_rng(seed)
    n, f, h = int(rng.choice([5, 20, 60, 400])), int(rng.integers(1, 70)), 4
    x = rng.normal(size=(n, f)).cumsum(axis=1)
    for _ in range(f // 4):
        i, j, k = rng.integers(f, size=3)
        x[:, i] = (
            x[:, j] + rng.choice([0, 1]) * x[:, k] + rng.choice([0, 1e-4]) * rng.normal(size=n)
        )
    x = (x - x.mean(0)) / x.std(0)
    y = x @ rng.normal(size=(f, h)) / f + rng.normal(size=(n, h))
    z = np.hstack((x, y - y.mean(0)))
    for l1 in 10.0 ** np.arange(-7, 1):
        for l2 in (0.0, l1, 1e-13):
            w, solved = np.zeros((1, h, f)), np.zeros(1, bool)
            moments = np.array([n]), np.zeros((1, 1, f + h)), (z.T @ z)[None, None]
            penalties = np.full((1, h), l1), np.full((1, h), l2)
            solve(*moments, np.ones((1, f), bool), np.array([0]), *penalties, True, w, solved)
            assert solved[0]
            pull = (z[:, f:] - x @ w[0].T).T @ x / n - l2 * w[0]
            slack = np.where(w[0] != 0, np.abs(pull - l1 * np.sign(w[0])), np.abs(pull) - l1)
            assert slack.max() < 1e-10 * (1 + np.abs(w).sum())


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize(
    "split",
    [
        {"train": 250, "test": 100},
        {"train": 250, "test": 100, "step": 40, "window": "sliding", "gap": 7},
        {"scheme": "combinatorial", "n_splits": 4, "embargo": 3, "min_train": 50},
    ],
)
def test_every_fold_of_a_ragged_panel_equals_the_fit_by_scikit_learn(split, pooled):
    frame = walks(3, 520, seed=1).drop([*range(90), *range(1500, 1560), 700, 701])
    params = {"alpha": 3e-4, "l1_ratio": 0.5}
    results = walkfold.backtest(
        frame,
        {
            "tuned": {"estimator": "elastic_net", "params": params, "pooled": pooled},
            "plain": {"estimator": "elastic_net", "params": params | CONVERGED, "pooled": pooled},
        },
        target={"horizons": [1, 4]},
        features={"returns": [1, 5], "volatility": [10], "columns": ["volume"], "trend": 1},
        split=split,
    )
    for name, column, keys in (
        ("predictions", "predicted", "ts"),
        ("scores", "mse", "part"),
        ("coefficients", "value", "feature"),
    ):
        both = getattr(results, name).pivot(
            index=["symbol", "fold", "horizon", keys], columns="candidate", values=column
        )
        assert both.tuned.notna().all()
        np.testing.assert_allclose(both.tuned, both.plain, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net"])
def test_the_default_grid_does_not_depend_on_the_targets_units(name):
    frame, names = table(0, 200, 6, "plain")
    settings = {"target": {"column": "y", "kind": "close", "horizons": [0]}}
    settings |= {"features": {"columns": names}, "split": {"train": 150, "test": 50}}
    small, large = (
        walkfold.backtest(frame.assign(y=frame.y * unit), name, **settings) for unit in (1e-4, 1e4)
    )
    assert len(small.leaderboard) == 5 + 3  # naive, drift and mean
    np.testing.assert_allclose(small.leaderboard.skill, large.leaderboard.skill, atol=1e-9)
    assert (small.coefficients.groupby("candidate").value.apply(np.count_nonzero) > 0).all()


def test_a_relative_alpha_of_one_is_the_least_that_zeroes_every_slope():
    frame, names = table(0, 200, 6, "plain")
    for share, slopes in ((1.0001, 0), (0.999, 1)):
        model = {"estimator": "lasso", "params": {"relative_alpha": share}}
        results, _ = forecasts(frame, names, model, 150)
        assert np.count_nonzero(results.coefficients.value) == slopes
