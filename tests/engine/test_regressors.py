"""Shared fits, the target's unit and inner splits, against the libraries run by hand."""

from types import SimpleNamespace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import (
    BayesianRidge,
    ElasticNetCV,
    Lasso,
    LassoCV,
    MultiTaskLasso,
    Ridge,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

import walkfold
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.boosters import fit_staged
from walkfold.engine.models.estimators import examine, new_estimator
from walkfold.engine.models.inner_split import purge_inner_splits
from walkfold.engine.models.recipe import SHORT_NAMES, Recipe, Stage
from walkfold.engine.models.regression import Settings, TrainingSet, regress

from prices import walks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

_RNG = np.random.default_rng(0)
X = _RNG.normal(size=(400, 4))
Y = X[:, 0] + np.abs(X[:, 1]) + _RNG.normal(size=400)
TRAIN, TEST = slice(300), slice(300, None)


def stage_of(estimator):
    return Stage(Recipe("given", pickled=cloudpickle.dumps(estimator)), {})


def learned(estimator, y):
    data = TrainingSet(X[TRAIN], y[None, TRAIN], np.arange(400), np.arange(300), [1])
    [(model, train)] = regress(stage_of(estimator), Settings(scale=False), data)
    weights = {"weights": model.weights, "weight_kind": model.weight_kind}
    return SimpleNamespace(train=train, test=model.predict(X[TEST]), **weights)


@pytest.mark.parametrize("kind", [LGBMRegressor, XGBRegressor])
def test_a_shared_fit_equals_separate_fits_over_random_parameters(kind):
    rng, y, dropped = np.random.default_rng(1), Y[TRAIN] / 100, 0
    for seed in range(15):
        params = {"random_state": seed, "n_jobs": 1, "subsample": rng.choice([0.3, 0.5, 1])}
        params |= {"colsample_bytree": rng.choice([0.3, 1]), "max_depth": int(rng.integers(1, 5))}
        params |= {"learning_rate": rng.uniform(0.05, 0.5), "reg_alpha": rng.choice([0, 0.01])}
        gain = rng.choice([0, 0.0005, 0.002, 0.005, 1])
        if kind is LGBMRegressor:
            params |= {
                "min_split_gain": gain,
                "subsample_freq": int(rng.integers(3)),
                "verbose": -1,
            }
            params |= {"extra_trees": bool(rng.integers(2))}
        else:
            params |= {"gamma": gain, "num_parallel_tree": int(rng.integers(1, 3))}
        params["importance_type"] = str(
            rng.choice(["gain", "split" if "verbose" in params else "cover"])
        )
        counts = [30, *rng.integers(1, 30, size=2).tolist()]
        stages = fit_staged(kind(n_estimators=30, **params), X[TRAIN], y, counts)
        for count, (train, predict, importances) in zip(counts, stages, strict=True):
            alone = kind(n_estimators=count, **params).fit(X[TRAIN], y)
            np.testing.assert_allclose(train, alone.predict(X[TRAIN]), 1e-6, 1e-12)
            np.testing.assert_array_equal(predict(X[TEST]), alone.predict(X[TEST]))
            np.testing.assert_allclose(importances, alone.feature_importances_, 1e-5)
            dropped += kind is LGBMRegressor and 1 < alone.booster_.num_trees() < count
    assert dropped or kind is XGBRegressor


UNIT_FREE = [
    RandomForestRegressor(5, min_samples_leaf=20, random_state=0),
    HistGradientBoostingRegressor(max_iter=10),
    LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1),
]
PRESUMING_A_UNIT = [
    XGBRegressor(n_estimators=10, max_depth=3, gamma=0),
    SVR(gamma=0.1, tol=1e-8),
    MLPRegressor(hidden_layer_sizes=8, max_iter=60, learning_rate_init=0.02),
    BayesianRidge(),
    ElasticNetCV(alphas=10),
    make_pipeline(StandardScaler(), SVR(tol=1e-8)),
    StackingRegressor([("ridge", Ridge())]),
]


@pytest.mark.parametrize("estimator", UNIT_FREE + PRESUMING_A_UNIT, ids=lambda e: type(e).__name__)
def test_no_default_result_depends_on_the_targets_unit(estimator):
    usual = learned(estimator, Y)
    assert np.mean((usual.test - Y[TEST]) ** 2) < 0.8 * Y[TEST].var()
    for unit in (1e-2, 1e-5, 1e-8, 1e-40, 1e12, 1e30):
        other = learned(estimator, Y * unit)
        np.testing.assert_allclose(other.test / unit, usual.test, atol=1e-5)
        np.testing.assert_allclose(other.train / unit, usual.train, atol=1e-5)
        if usual.weight_kind == "coefficient":
            np.testing.assert_allclose(other.weights / unit, usual.weights, atol=1e-9)


class Clipping(Ridge):
    def fit(self, X, y):
        return super().fit(X, y.clip(-0.01, 0.01))


AS_BY_HAND = [
    Lasso(0.002, positive=True),
    SVR(epsilon=0.001),
    SVR(C=0.01),
    LGBMRegressor(n_estimators=10, min_split_gain=0.002, verbose=-1, n_jobs=1),
    LGBMRegressor(n_estimators=10, objective="huber", alpha=0.01, verbose=-1, n_jobs=1),
    XGBRegressor(n_estimators=3, base_score=0.0, n_jobs=1),
    RandomForestRegressor(3, ccp_alpha=1e-5, random_state=0),
    TransformedTargetRegressor(SVR(), func=np.log1p, inverse_func=np.expm1),
    GridSearchCV(SVR(), {"epsilon": [0.001, 0.01]}, cv=TimeSeriesSplit(2)),
    StackingRegressor([("ridge", Ridge())], Ridge(0.01), cv=walkfold.PurgedKFold()),
    Clipping(),
    make_pipeline(StandardScaler(), Clipping()),
    Ridge(fit_intercept=False),
]


@pytest.mark.parametrize("estimator", UNIT_FREE + AS_BY_HAND, ids=lambda e: type(e).__name__)
def test_unit_free_models_given_units_and_users_classes_equal_the_fit_by_hand(estimator):
    ours = learned(estimator, Y / 100)
    twin = cloudpickle.loads(cloudpickle.dumps(estimator)).fit(X[TRAIN], Y[TRAIN] / 100)
    np.testing.assert_allclose(ours.test[0], twin.predict(X[TEST]), 1e-9)
    if ours.weight_kind == "coefficient":
        np.testing.assert_allclose(ours.weights[0], twin.coef_, 1e-9)


def test_a_hybrid_and_a_forest_score_closes_alike_in_any_unit():
    frame = walks(1, 300)[["date", "close"]]
    trees = {"estimator": "xgboost", "params": {"n_estimators": 5, "max_depth": 2}}
    forest = {"estimator": "random_forest", "params": {"n_estimators": 5, "min_samples_leaf": 10}}
    tiny = frame.assign(close=frame.close * 1e-10, symbol="tiny")
    predictions = walkfold.backtest(
        pd.concat([frame.assign(symbol="usual"), tiny]),
        {"hybrid": {"estimator": "linear", "residual": trees}, "forest": forest},
        target={"kind": "close"},
        features={"trend": 1, "lags": {"close": [0]}},
        split={"train": 200, "test": 100},
    ).predictions.pivot(index="ts", columns=["candidate", "symbol"], values="predicted")
    for name in ("hybrid", "forest"):
        np.testing.assert_allclose(
            predictions[name, "tiny"] * 1e10, predictions[name, "usual"], 1e-6
        )


def test_composite_models_fit_each_horizon_alone_with_a_purged_inner_split():
    frame, alphas = walks(1, 400), np.logspace(0, 5, 20)

    def models(forward=None, partition=None, final=None):
        return {
            "best": make_pipeline(SelectKBest(f_regression, k=1), Ridge()),
            "ridge_cv": RidgeCV(alphas, cv=forward, scoring=forward and "neg_mean_squared_error"),
            "lasso_cv": make_pipeline(StandardScaler(), LassoCV(alphas=10, cv=forward)),
            "search": GridSearchCV(Ridge(), {"alpha": alphas[::4]}, cv=forward),
            "stack": StackingRegressor([("ridge", Ridge())], final, cv=partition),
        }

    joint = make_pipeline(StandardScaler(), MultiTaskLasso(1e-4))
    results = walkfold.backtest(
        frame,
        models() | {"joint": joint},
        target={"horizons": [1, 7]},
        features={"returns": [1, 2, 5]},
        split={"train": 300, "test": 100},
    )
    ours = results.predictions.set_index(["candidate", "horizon", "ts"]).predicted.sort_index()
    x = np.column_stack([frame.close.pct_change(n) for n in (1, 2, 5)])
    x = StandardScaler().fit(x[5:294]).transform(x)
    y = np.column_stack([frame.close.shift(-h) / frame.close - 1 for h in (1, 7)])[5:294]
    for column, h in enumerate((1, 7)):
        blocks = np.array_split(np.arange(h, len(y)), 6)[1:]
        forward = [(np.arange(block[0] - h), block) for block in blocks]
        final = RidgeCV(cv=forward, scoring="neg_mean_squared_error")
        for name, twin in models(forward, walkfold.PurgedKFold(horizon=h), final).items():
            if name == "stack":
                twin = TransformedTargetRegressor(twin, transformer=StandardScaler())
            expected = twin.fit(x[5:294], y[:, column]).predict(x[300:])
            np.testing.assert_allclose(ours[name, h], expected, 1e-5, 1e-9, err_msg=name)
    expected = joint.fit(x[5:294], y).predict(x[300:])
    np.testing.assert_allclose(ours["joint", 7], expected[:, 1], 1e-5, 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_no_inner_training_row_touches_a_test_row_in_a_ragged_pool_or_when_nested(seed):
    rng = np.random.default_rng(seed)
    h = int(rng.integers(4))
    times = [np.sort(rng.choice(200, size, replace=False)) for size in (190, 150, 90)]
    spans = np.vstack([np.column_stack((t[: len(t) - h], t[h:])) for t in times])
    stack = new_estimator(stage_of(StackingRegressor([("inner", LassoCV(cv=3))])), 0)
    spans = spans[purge_inner_splits(make_pipeline(StandardScaler(), stack), lambda: spans)]
    tested = []
    for train, test in stack.cv.split(spans):
        (start, end), own = spans[train].T, spans[test]
        assert ((end < own.min()) | (start > own.max())).all()
        tested += test.tolist()
        nested = list(stack.estimators[0][1].cv.split(train))
        assert len(nested) == 3
        for earlier, later in nested:
            assert spans[train[earlier]].max() < spans[train[later]].min()
    assert tested == list(range(len(spans)))


@pytest.mark.parametrize(
    ("name", "params", "refusal"),
    [
        ("xgboost", {"booster": "dart", "rate_drop": 0.1, "skip_drop": 0.5}, None),
        ("xgboost", {"rate_drop": 0.1, "eta": 0.1, "tweedie_variance_power": 1.2}, None),
        ("xgboost", {"booster": "gblinear", "top_k": 1, "lambda": 2, "nthread": 1}, None),
        ("xgboost", {"rate_drp": 0.1, "verbosity": 0}, "Did you mean 'rate_drop'"),
        ("lightgbm", {"sub_feature": 0.5, "min_data": 3, "verbose": -1}, None),
        ("lightgbm", {"feature_fracton": 0.5, "verbose": -1}, "Did you mean 'feature_fraction'"),
        ("lightgbm", {"num_leves": 5, "verbosity": -1}, "Did you mean 'num_leaves'"),
        ("random_forest", {"max_depth": 0}, "'max_depth' parameter"),
    ],
)
def test_valid_parameters_are_accepted_and_misspelt_ones_refused(name, params, refusal):
    recipe = Recipe(SHORT_NAMES[name])
    if refusal is None:
        assert not examine(recipe, [params], "here").forecaster
    else:
        with pytest.raises(WalkfoldError, match=refusal):
            examine(recipe, [params], "here")


@pytest.mark.parametrize(
    ("last", "refusal"), [(SVR(C=-1), "'C' parameter"), (XGBRegressor(max_dept=2), "max_depth")]
)
def test_a_mistake_inside_a_pipeline_is_refused(last, refusal):
    with pytest.raises(WalkfoldError, match=refusal):
        examine(stage_of(make_pipeline(StandardScaler(), last)).recipe, [{}], "here")
