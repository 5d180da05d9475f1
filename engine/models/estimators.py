"""Builds users' estimators safely, and checks them before any fit. Runs in a worker process."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

from walkfold.engine.candidates import Stage
from walkfold.engine.errors import WalkfoldError, missing_extra, suggest
from walkfold.engine.models.recipe import SHORT_NAMES, Recipe, split_path

BOOSTERS = ("lightgbm", "xgboost")
_LIBRARIES = ("numpy", "scipy", "sklearn")


@dataclass(frozen=True)
class Traits:
    forecaster: bool
    versions: Mapping[str, str]


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def new_estimator(stage: Stage, seed: int) -> Any:
    """Seeded, on one thread, and never stopped early on a shuffled share of its rows."""
    estimator = stage.recipe.build(stage.params)
    if not hasattr(estimator, "get_params") or not hasattr(estimator, "set_params"):
        takes_seed = stage.recipe.pickled is None and "random_state" in _parameters(stage.recipe)
        seeded = {"random_state": seed} | dict(stage.params)
        return stage.recipe.build(seeded) if takes_seed else estimator
    settings: dict[str, Any] = {}
    for name, value in estimator.get_params().items():
        leaf = name.rpartition("__")[2]
        if leaf == "random_state" and value is None:
            settings[name] = seed
        elif leaf in ("n_jobs", "num_threads", "nthread") and (
            value is not None or library_of(estimator) in BOOSTERS
        ):
            settings[name] = 1
        elif leaf == "early_stopping" and value == "auto":
            settings[name] = False
    if library_of(estimator) == "lightgbm" and "verbosity" not in stage.params:
        settings["verbose"] = stage.params.get("verbose", -1)
    if settings:
        estimator.set_params(**settings)
    return estimator


def _parameters(recipe: Recipe) -> Mapping[str, Any]:
    return signature(recipe.load()).parameters


def examine(recipe: Recipe, settings: Sequence[Mapping[str, Any]], place: str) -> Traits:
    """Refuses an estimator that cannot be imported or built with each of these parameters."""
    load(recipe, f"{place}: estimator")
    for params in settings:
        try:
            _refuse_unknown(recipe, params, place)
            estimator = new_estimator(Stage(recipe, params), 0)
            _check(estimator, place)
        except WalkfoldError:
            raise
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise WalkfoldError(
                f"{place}: {recipe.path} refuses the parameters {dict(params)}: {cause}"
            ) from None
    names = {*_LIBRARIES, *recipe.imports, library_of(estimator)}
    names |= {"statsmodels"} if library_of(estimator) == "walkfold" else set()
    return Traits(_forecasts(estimator), {name: _version(name) for name in sorted(names)})


def load(recipe: Recipe, place: str) -> Any:
    module, name = split_path(recipe.path)
    try:
        return recipe.load()
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing in BOOSTERS:
            raise missing_extra(f"{place} {recipe.path!r}", str(missing)) from None
        if missing and f"{module}.".startswith(f"{missing}."):
            cure = f"There is no module {missing!r}: install it, or put it in {recipe.folder}."
        elif isinstance(error, AttributeError) and error.obj is sys.modules.get(module, ...):
            cure = f"{module} has no {name!r}. {suggest(name, dir(error.obj))}"
        else:
            cure = f"Importing it raised {type(error).__name__}: {error}"
        raise WalkfoldError(f"{place} {recipe.path!r} cannot be loaded. {cure}") from None


def _refuse_unknown(recipe: Recipe, params: Mapping[str, Any], place: str) -> None:
    if recipe.pickled is not None:
        return
    known = dict(_parameters(recipe))
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        known = _booster_parameters(recipe.load()()) if recipe.path in SHORT_NAMES.values() else {}
    for name in params:
        if known and name not in known:
            raise WalkfoldError(
                f"{place}: {recipe.path} has no parameter {name!r}. {suggest(name, known)}"
            )


def _booster_parameters(estimator: Any) -> dict[str, Any]:
    """The boosters take any keyword, and ignore a misspelt one."""
    known = dict(estimator.get_params())
    if library_of(estimator) == "lightgbm":
        aliases = import_module("lightgbm.basic")._ConfigAliases._get_all_param_aliases()
        return known | dict.fromkeys(name for names in aliases.values() for name in names)
    native = "eta alpha lambda nthread seed min_split_loss huber_slope quantile_alpha updater"
    return known | dict.fromkeys(native.split())


def _forecasts(estimator: Any) -> bool:
    return all(hasattr(estimator, method) for method in ("fit", "update", "forecast"))


def _check(estimator: Any, place: str) -> None:
    if _forecasts(estimator):
        return
    kind = type(estimator).__name__
    if not hasattr(estimator, "fit") or not hasattr(estimator, "predict"):
        raise WalkfoldError(
            f"{place}: {kind} is neither a regressor, with fit(X, y) and predict(X), nor a "
            "forecaster, with fit(y), update(value) and forecast(steps)."
        )
    from sklearn.base import BaseEstimator, is_classifier

    if not isinstance(estimator, BaseEstimator):
        return
    if is_classifier(estimator):
        raise WalkfoldError(f"{place}: {kind} is a classifier. Use a regressor.")
    parts = [estimator, *estimator.get_params().values()]
    for part in parts:
        if hasattr(part, "_parameter_constraints") and not isinstance(part, type):
            part._validate_params()
        if isinstance(part, BaseEstimator) and library_of(part) == "sklearn":
            stops = getattr(part, "early_stopping", getattr(part, "n_iter_no_change", None))
            if stops and hasattr(part, "validation_fraction") and part.validation_fraction:
                raise WalkfoldError(
                    f"{place}: {kind} would stop early on a shuffled share of its rows, whose "
                    "overlapping targets leak. Turn that off, and put its iterations in `grid`."
                )
    if library_of(estimator) in BOOSTERS:
        # They check values only when they train, so grow one tree on made-up rows.
        rows = np.random.default_rng(0).random((30, 2))
        trees = estimator.get_params()["n_estimators"]
        if trees is not None and (type(trees) is not int or trees < 1):
            raise ValueError("`n_estimators` must be a whole number of at least 1")
        by_feature = ("monotone_constraints", "interaction_constraints", "feature_weights")
        free = {name: None for name in by_feature if name in estimator.get_params()}
        estimator.set_params(n_estimators=1, **free).fit(rows, rows[:, 0])


def _version(name: str) -> str:
    try:
        return str(getattr(import_module(name), "__version__", ""))
    except ImportError:  # an import that the user's code only tries
        return ""
