"""The boosters check values only when they train, and pass over a misspelt parameter."""

import re
import warnings
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from typing import Any

import numpy as np

from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.models.parts import library_of

_BY_FEATURE = ("monotone_constraints", "interaction_constraints", "feature_weights")
# XGBoost lists only the parameters of the booster and the objective in use.
_XGBOOST_SETUPS: tuple[dict[str, Any], ...] = (
    {"booster": "dart", "objective": "reg:pseudohubererror"},
    {"booster": "gblinear", "updater": "coord_descent", "objective": "reg:tweedie"},
    {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
)


def check_booster(estimator: Any, place: str) -> None:
    """Grows one tree on made-up rows."""
    params = estimator.get_params(deep=False)
    trees = params["n_estimators"]
    if trees is not None and (type(trees) is not int or trees < 1):
        raise ValueError("`n_estimators` must be a whole number of at least 1")
    trial = {name: value for name, value in params.items() if name not in _BY_FEATURE}
    known = {*type(estimator)().get_params(), *_BY_FEATURE}
    if library_of(estimator) == "lightgbm":
        # Only its warnings tell an alias from a mistake.
        with redirect_stdout(StringIO()) as printed:
            booster = _one_tree(type(estimator), trial | {"verbosity": 0}).booster_
        unknown = re.findall(r"Unknown parameter: (\S+)", printed.getvalue())
        known.update(re.findall(r"^\[(\w+): ", booster.model_to_string(), re.MULTILINE))
    else:
        known |= _xgboost_names(type(estimator), trial) | _usual_xgboost_names()
        unknown = [name for name in params if name not in known]
    for name in unknown:
        raise WalkfoldError(
            f"{place}: {type(estimator).__name__} has no parameter {name!r}. {suggest(name, known)}"
        )


def _one_tree(kind: type, params: dict[str, Any]) -> Any:
    rows = np.random.default_rng(0).random((30, 2))
    with warnings.catch_warnings(action="ignore"):
        return kind(**params | {"n_estimators": 1}).fit(rows, rows[:, 0])


def _xgboost_names(kind: type, params: dict[str, Any]) -> set[str]:
    return set(re.findall(r'"(\w+)":', _one_tree(kind, params).get_booster().save_config()))


@cache
def _usual_xgboost_names() -> set[str]:
    from xgboost import XGBRegressor

    return {name for setup in _XGBOOST_SETUPS for name in _xgboost_names(XGBRegressor, setup)}
