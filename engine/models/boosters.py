"""Boosted trees: the first k iterations of a longer fit are the fit of k iterations."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from walkfold.engine.arrays import Floats

_PATHS = ("lightgbm.LGBMRegressor", "xgboost.XGBRegressor")
# These rescale earlier trees, or give the tree count another name.
_BOOSTING = ("boosting_type", "boosting", "boost", "booster")
_COUNTS = ("num_iteration", "n_iter", "num_tree", "num_round", "nrounds", "num_boost", "max_iter")

Staged = tuple[Floats, Callable[[Floats], Any], Floats | None]


def can_share(path: str, params: Mapping[str, Any]) -> bool:
    return (
        path in _PATHS
        and all(params.get(name) in (None, "gbdt", "gbtree") for name in _BOOSTING)
        and not params.get("rate_drop")
        and not any(name.startswith(_COUNTS) for name in params)
    )


def is_additive(estimator: Any) -> bool:
    kind = type(estimator)
    path = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    return path in _PATHS and can_share(path, estimator.get_params())


def fit_staged(estimator: Any, x: Floats, y: Floats, trees: Sequence[int]) -> list[Staged]:
    """At each count: training forecasts, a way to forecast, and importances. 0 is all trees."""
    if type(estimator).__module__.startswith("lightgbm"):
        return _lightgbm(estimator, x, y, trees)
    booster = estimator.fit(x, y).get_booster()
    stages: list[Staged] = []
    for count in trees:
        grown = booster[:count] if count else booster
        gains = grown.get_score(importance_type=estimator.importance_type or "gain")
        shares = np.array([gains.get(f"f{j}", 0.0) for j in range(x.shape[1])])
        predict = partial(estimator.predict, iteration_range=(0, count))
        stages.append((predict(x), predict, shares / (shares.sum() or 1)))
    return stages


def _lightgbm(estimator: Any, x: Floats, y: Floats, trees: Sequence[int]) -> list[Staged]:
    counts = [count or estimator.n_estimators for count in trees]
    fitted: dict[int, Floats] = {}
    trees_after: dict[int, int] = {}  # an iteration that finds no split leaves no tree

    def note_training_forecasts(step: Any) -> None:
        # The booster holds them already; predicting the training rows would cost a fifth more.
        def note(forecasts: Floats, _: Any) -> tuple[str, float, bool]:
            fitted[step.iteration + 1] = forecasts.copy()
            return "", 0.0, False

        if step.iteration + 1 in counts:
            step.model.eval_train(note)
            trees_after[step.iteration + 1] = step.model.current_iteration()

    booster = estimator.fit(x, y, callbacks=[note_training_forecasts]).booster_
    return [
        (
            fitted[count],
            partial(booster.predict, num_iteration=trees_after[count], num_threads=1),
            booster.feature_importance(estimator.importance_type, iteration=trees_after[count]),
        )
        for count in counts
    ]
