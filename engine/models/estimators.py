"""Builds users' estimators safely, and checks them before any fit. Runs in a worker process."""

import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from inspect import signature
from typing import Any

from walkfold.engine.errors import WalkfoldError, missing_extra, suggest
from walkfold.engine.models.booster_checks import check_booster
from walkfold.engine.models.parts import (
    BOOSTERS,
    is_from_library,
    library_of,
    parts_of,
    sklearn_class,
)
from walkfold.engine.models.recipe import Recipe, Stage, split_path

_LIBRARIES = ("numpy", "scipy", "sklearn")


@dataclass(frozen=True)
class Traits:
    forecaster: bool
    versions: Mapping[str, str]


def new_estimator(stage: Stage, seed: int) -> Any:
    """Seeded, on one thread, and never stopped early on a shuffled share of its rows."""
    estimator = stage.recipe.build(stage.params)
    if not hasattr(estimator, "get_params") or not hasattr(estimator, "set_params"):
        takes_seed = stage.recipe.pickled is None and "random_state" in _parameters(stage.recipe)
        seeded = {"random_state": seed} | dict(stage.params)
        return stage.recipe.build(seeded) if takes_seed else estimator
    for part in parts_of(estimator):
        if library_of(part) == "sklearn" and getattr(part, "final_estimator", ...) is None:
            # A stack's default, made here so that it can be checked and its inner split purged.
            from sklearn.linear_model import RidgeCV

            part.set_params(final_estimator=RidgeCV())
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
    return Traits(_forecasts(estimator), {name: library_version(name) for name in sorted(names)})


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
    known = _parameters(recipe)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        return
    for name in params:
        if known and name not in known:
            raise WalkfoldError(
                f"{place}: {recipe.path} has no parameter {name!r}. {suggest(name, known)}"
            )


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
    for part in parts_of(estimator):
        if library_of(part) in BOOSTERS:
            check_booster(part, place)
        else:
            _check_values(part)
        if library_of(part) == "sklearn":
            stops = getattr(part, "early_stopping", getattr(part, "n_iter_no_change", None))
            if stops and hasattr(part, "validation_fraction") and part.validation_fraction:
                raise WalkfoldError(
                    f"{place}: {kind} would stop early on a shuffled share of its rows, whose "
                    "overlapping targets leak. Turn that off, and put its iterations in `grid`."
                )


def _check_values(estimator: Any) -> None:
    """scikit-learn's `fit` checks the parameters before it looks at the rows, so give it none."""
    fit = getattr(sklearn_class(estimator), "fit", None)
    _, *inner = parts_of(estimator)
    if not fit or not all(map(is_from_library, inner)):
        return
    try:
        fit(deepcopy(estimator), None, None)
    except Exception as error:
        if isinstance(error, ValueError) and isinstance(error, TypeError):  # a bad parameter
            raise


def library_version(name: str) -> str:
    try:
        return str(getattr(import_module(name), "__version__", ""))
    except ImportError:  # an import that the user's code only tries
        return ""
