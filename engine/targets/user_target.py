"""A target of the user's, whose code runs in worker processes like their models'."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.estimators import library_version, load
from walkfold.engine.models.recipe import Recipe
from walkfold.engine.targets.kinds import Target

PLACE = "`target.custom`"


@dataclass(eq=False)
class CustomTarget(Target):
    recipe: Recipe
    has_close: bool
    needs_positive: bool
    # As `Workers.check`. A pickled copy has none, and runs the code in its own process.
    in_worker: Callable[..., Floats] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"in_worker": None}

    @property
    def key(self) -> str:
        return self.recipe.source_key

    def value(self, forward: Floats, now: Floats) -> Floats:
        if self.needs_positive:
            now = np.where((forward > 0) & (now > 0), now, np.nan)
        return self._call("value", forward, now)

    def of_forecast(self, forward: Floats, now: Floats) -> Floats:
        return self._call("of_forecast", forward, now)

    def to_close(self, change: Floats, now: Floats) -> Floats:
        return self._call("to_close", change, now)

    def _call(self, method: str, first: Floats, now: Floats) -> Floats:
        """On known values alone, or `forward > now` would make a label of an unknown close."""
        first, now = np.broadcast_arrays(first, now)
        known, values = np.isfinite(first) & np.isfinite(now), np.full(first.shape, np.nan)
        request = self.recipe, method, first[known], now[known]
        if known.any() and self.in_worker:
            values[known] = self.in_worker(_apply, *request, recipes=[self.recipe])
        elif known.any():
            values[known] = _apply(*request)
        return values


def examine_target(recipe: Recipe) -> tuple[bool, bool, list[str]]:
    """In a worker: its `has_close` and `needs_positive`, and the versions of its libraries."""
    target = _build(recipe)
    has_close = type(target).to_close is not Target.to_close
    return has_close, target.needs_positive, [library_version(name) for name in recipe.imports]


def _build(recipe: Recipe) -> Target:
    found = load(recipe, PLACE)
    target = found() if isinstance(found, type) and issubclass(found, Target) else found
    if not isinstance(target, Target) or target.is_level:
        raise WalkfoldError(
            f"{PLACE} {recipe.path!r} must be a subclass of `walkfold.Target` whose "
            "`value(forward, now)` gives a change, not a level."
        )
    return target


def _apply(recipe: Recipe, method: str, first: Floats, now: Floats) -> Floats:
    function, name = getattr(_build(recipe), method), f"{PLACE}: `{recipe.path}.{method}`"
    values = np.asarray(function(first.copy(), now.copy()))
    if values.shape != now.shape or values.dtype.kind not in "biuf":
        raise WalkfoldError(
            f"{name} must give a number for each of its {len(now):,} rows, but gave "
            f"{values.dtype.name} of shape {values.shape}."
        )
    values = values.astype(np.float64)
    if method == "value" and (infinite := np.isinf(values)).any():
        raise WalkfoldError(
            f"{name} is infinite for a close of {now[infinite][0]:g} and a later one of "
            f"{first[infinite][0]:g}. Give NaN for an unknown value."
        )
    # A mean, rank, quantile or shift over the arrays would carry later bars into earlier targets.
    known = np.nan_to_num(values)
    rounding = 1e-9 * np.median(np.abs(known[:1_000]))
    for rows in (np.arange(len(now))[::-7], [0], [-1], [known.argmin()], [known.argmax()]):
        again = np.asarray(function(first[rows], now[rows]), np.float64)
        if not np.allclose(again, values[rows], 1e-9, rounding, equal_nan=True):
            raise WalkfoldError(
                f"{name} changes with the other rows that it is given, so it could see the "
                "future. Compute each value from its own row alone: no mean, rank, shift or chance."
            )
    return values
