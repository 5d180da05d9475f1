"""The unit in which an estimator sees the target, so that its defaults do not depend on it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from inspect import signature
from typing import Any

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.models.parts import is_from_library, params_of, parts_of

_XGBOOST = "gamma min_split_loss reg_alpha alpha base_score max_delta_step"
_BAYES = "alpha_2 lambda_2 alpha_init lambda_init threshold_lambda tol"
# Their defaults presume a target of about 1. With each, its parameters in the target's unit.
_STANDARDISED = {
    "XGBRegressor": _XGBOOST,
    "XGBRFRegressor": _XGBOOST,
    "SVR": "C epsilon",
    "NuSVR": "C",
    "LinearSVR": "C epsilon",
    "MLPRegressor": "",
    "SGDRegressor": "epsilon penalty",
    "PassiveAggressiveRegressor": "C epsilon",
    "HuberRegressor": "alpha",
    "TheilSenRegressor": "tol",
    "TweedieRegressor": "power link",
    "BayesianRidge": _BAYES,
    "ARDRegression": _BAYES,
    "ElasticNetCV": "alphas",
    "MultiTaskElasticNetCV": "alphas",
    # These make features of their forecasts, so the next model's penalty has the target's unit.
    "StackingRegressor": "final_estimator.alpha final_estimator.alphas",
    "RegressorChain": "estimator.alpha estimator.alphas",
}
_IN_TARGET_UNIT = _STANDARDISED | {
    "LGBMRegressor": "min_split_gain min_gain_to_split reg_alpha lambda_l1 l1_regularization "
    "max_delta_step max_tree_output max_leaf_output cegb_penalty_split cegb_penalty_feature_lazy "
    "cegb_penalty_feature_coupled reg_sqrt",
    "GradientBoostingRegressor": "tol",
    "HistGradientBoostingRegressor": "tol",
    "LassoCV": "alphas",
    "MultiTaskLassoCV": "alphas",
    "OrthogonalMatchingPursuit": "tol",
    "RANSACRegressor": "residual_threshold stop_score",
    "GaussianProcessRegressor": "kernel",
    "SelectFromModel": "threshold",
    "SequentialFeatureSelector": "tol",
    "DummyRegressor": "constant",
    "IsotonicRegression": "y_min y_max",
}
_OF_TREES = ("min_impurity_decrease", "ccp_alpha")
# The unit is part of what these are: a penalty in it, a link or a transformation.
_AS_GIVEN = {"Lasso", "ElasticNet", "LassoLars", "MultiTaskLasso", "MultiTaskElasticNet"}
_AS_GIVEN |= {"PoissonRegressor", "GammaRegressor", "TransformedTargetRegressor"}
_LOSSES = ("objective", "objective_type", "app", "application", "loss", "criterion", "scoring")
# The losses whose best forecast moves with the target's unit and origin.
_PLAIN_LOSSES = {"squared_error", "absolute_error", "friedman_mse", "quantile", "r2"}
_PLAIN_LOSSES |= {"regression", "regression_l2", "l2", "mse", "rmse", "regression_l1", "l1", "mae"}
_PLAIN_LOSSES |= {"reg:squarederror", "reg:absoluteerror", "reg:quantileerror"}
_PLAIN_LOSSES |= {f"neg_{e}_error" for e in ("mean_squared", "root_mean_squared", "mean_absolute")}


@dataclass(frozen=True, eq=False)
class Unit:
    """The estimator learns (y - origin) / size."""

    origin: Floats | float = 0.0  # horizon × 1
    size: float = 1.0


def unit_for(estimator: Any, given: Collection[str], y: Floats) -> Unit:
    """`given` names the parameters that the experiment sets. `y` is horizon × row."""
    parts = list(parts_of(estimator))
    if not all(map(is_from_library, parts)):
        return Unit()
    searched = [pair for part in parts for pair in _searched(part)]
    named = {name.rpartition("__")[2] for name in given}
    if any(_needs_given_unit(part, named, searched) for part in parts):
        return Unit()
    mean = y.mean(axis=1, keepdims=True)
    spread = float(np.sqrt(np.mean((y - mean) ** 2)) or np.abs(mean).max() or 1)
    if not any(type(part).__name__ in _STANDARDISED for part in parts):
        # Dividing by a power of two rounds nothing, so only a library's fixed tolerances notice.
        return Unit(size=2.0 ** round(np.log2(spread)))
    centred = all(getattr(part, "fit_intercept", True) for part in parts)
    return Unit(mean if centred else 0.0, spread)


def _searched(part: Any) -> list[tuple[str, Any]]:
    """The names and values that a search will try. A distribution counts as one value."""
    grids = getattr(part, "param_grid", None) or getattr(part, "param_distributions", [])
    return [
        (name.rpartition("__")[2], value)
        for grid in (grids if isinstance(grids, list | tuple) else [grids])
        for name, values in grid.items()
        for value in (values if np.iterable(values) else [values])
    ]


def _needs_given_unit(part: Any, named: set[str], searched: list[tuple[str, Any]]) -> bool:
    kind, chosen = type(part).__name__, _chosen(part, named)
    for key, inner in params_of(part).items():
        chosen += [(f"{key}.{name}", value) for name, value in _chosen(inner, named)]
    in_unit = (*_IN_TARGET_UNIT.get(kind, "").split(), *_OF_TREES)
    for name, value in chosen + searched:
        if name in _LOSSES and str(value) not in _PLAIN_LOSSES:
            return True
        if name in in_unit and not _is_unit_free(name, value):
            return True
    return kind in _AS_GIVEN


def _chosen(part: Any, named: set[str]) -> list[tuple[str, Any]]:
    kind: type = type(part)
    return [
        (name, value)
        for name, value in params_of(part).items()
        if value is not None and (name in named or repr(value) != _defaults(kind).get(name))
    ]


def _is_unit_free(name: str, value: Any) -> bool:
    """Zero is the same in any unit, and a whole number of `alphas` is a count."""
    count = name == "alphas" and isinstance(value, int)
    return count or (np.isscalar(value) and value == 0 and name != "base_score")


@cache
def _defaults(kind: type) -> dict[str, str]:
    return {name: repr(each.default) for name, each in signature(kind).parameters.items()}
