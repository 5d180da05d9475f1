"""Which candidates the fast linear solver takes, and with what penalty."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

from walkfold.engine.errors import WalkfoldError

FAMILIES = {
    "sklearn.linear_model.LinearRegression": "linear",
    "sklearn.linear_model.Ridge": "ridge",
    "sklearn.linear_model.Lasso": "lasso",
    "sklearn.linear_model.ElasticNet": "elastic_net",
}
_OWN = {
    "linear": (),
    "ridge": ("alpha", "relative_alpha"),
    "lasso": ("alpha", "relative_alpha"),
    "elastic_net": ("alpha", "relative_alpha", "l1_ratio"),
}
_DEFAULT_GRIDS = {
    "ridge": (0.01, 0.1, 1.0, 10.0, 100.0),
    "lasso": (0.01, 0.03, 0.1, 0.3, 0.7),
    "elastic_net": (0.01, 0.03, 0.1, 0.3, 0.7),
}
# These do not change the converged answer.
_DEFAULTS = {"fit_intercept": True, "positive": False, "selection": "cyclic", "solver": "auto"}
_HARMLESS = ("copy_X", "n_jobs", "precompute", "random_state", "warm_start")


@dataclass(frozen=True)
class Penalty:
    """scikit-learn's objectives. A relative `alpha` is scale-free: for ridge a multiple of the
    features' mean sum of squares, otherwise a share of the least that zeroes every slope."""

    ridge: bool
    alpha: float
    l1_ratio: float
    relative: bool


def is_solved_here(path: str, params: Mapping[str, Any]) -> bool:
    return path in FAMILIES and all(
        name in (*_OWN[FAMILIES[path]], *_HARMLESS) or _DEFAULTS.get(name, ...) == value
        for name, value in params.items()
    )


def default_grid(path: str, params: Mapping[str, Any]) -> dict[str, tuple[float, ...]]:
    """A fixed alpha easily zeroes every slope on returns, so without one a ladder is tried."""
    grid = _DEFAULT_GRIDS.get(FAMILIES.get(path, ""))
    wanted = (
        grid and is_solved_here(path, params) and not params.keys() & {"alpha", "relative_alpha"}
    )
    return {"relative_alpha": grid} if grid and wanted and params.get("l1_ratio") != 0 else {}


def penalty_of(path: str, params: Mapping[str, Any], place: str) -> Penalty | None:
    """None if a parameter would change the answer, so that scikit-learn must do the fit."""
    if not is_solved_here(path, params):
        return None
    for name, top in (("alpha", None), ("relative_alpha", None), ("l1_ratio", 1)):
        value = params.get(name, 0)
        number = isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)
        if not number or value < 0 or (top and value > top):
            bounds = f"from 0 to {top}" if top else "of at least 0"
            raise WalkfoldError(f"{place}: `{name}` = {value!r} must be a number {bounds}.")
    family, relative = FAMILIES[path], "relative_alpha" in params
    l1_ratio = {"lasso": 1.0, "elastic_net": params.get("l1_ratio", 0.5)}.get(family, 0.0)
    if relative and "alpha" in params:
        raise WalkfoldError(f"{place}: give `alpha` or `relative_alpha`, not both.")
    if relative and family == "elastic_net" and l1_ratio == 0:
        raise WalkfoldError(f"{place}: `relative_alpha` needs `l1_ratio` above 0; or use ridge.")
    alpha = params.get("relative_alpha", params.get("alpha", 0.0 if family == "linear" else 1.0))
    return Penalty(family == "ridge", float(alpha), float(l1_ratio), relative)
