"""Looks inside pipelines, searches and other estimators that are made of estimators."""

from collections.abc import Iterator
from typing import Any

BOOSTERS = ("lightgbm", "xgboost")


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def is_from_library(estimator: Any) -> bool:
    """As opposed to a user's class, even one that inherits from a library's."""
    return library_of(estimator) in ("sklearn", *BOOSTERS)


def sklearn_class(estimator: Any) -> type | None:
    """Its own class, or the nearest of scikit-learn's that it inherits from."""
    return next((c for c in type(estimator).__mro__ if c.__module__.startswith("sklearn.")), None)


def params_of(estimator: Any) -> dict[str, Any]:
    has_them = sklearn_class(estimator) and hasattr(estimator, "get_params")
    return dict(estimator.get_params(deep=False)) if has_them else {}


def parts_of(value: Any) -> Iterator[Any]:
    """An estimator and all that it holds, those in a search's grid included."""
    if hasattr(value, "fit") and not isinstance(value, type):
        yield value
        value = params_of(value)
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from parts_of(each)


def fits_horizons_together(estimator: Any) -> bool:
    """Only a model that is multivariate itself, or that takes nothing but several targets.

    A pipeline or a search would choose one set of features or parameters for all horizons.
    """
    if needs_target_columns(estimator):
        return True
    wraps = len(list(parts_of(estimator))) > 1 or {"cv", "estimator"} & params_of(estimator).keys()
    tags = _target_tags(estimator)
    return bool(tags and tags.multi_output and not wraps and library_of(estimator) not in BOOSTERS)


def needs_target_columns(estimator: Any) -> bool:
    """Such as `MultiTaskLasso`, which refuses a flat `y`."""
    return any(tags and not tags.single_output for tags in map(_target_tags, parts_of(estimator)))


def _target_tags(estimator: Any) -> Any:
    try:
        return estimator.__sklearn_tags__().target_tags
    except AttributeError:  # no base class, or a mixin without BaseEstimator
        return None
