"""Diebold-Mariano and Clark-West tests of one candidate, uncorrected for the search that chose it.

    Diebold-Mariano:  E[(y − b)² − (y − f)²] = 0
    Clark-West:       E[(y − b)² − (y − f)² + (f − b)²] = 2 E[(y − b)(f − b)] = 0

for the actual `y`, forecast `f` and baseline `b`, added over symbols at each timestamp with
the weights of the skill.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from walkfold.engine.arrays import Bools, Floats
from walkfold.engine.stats.inputs import Forecasts
from walkfold.engine.stats.means import overlapping_t

Baseline = Literal["naive", "drift"]

# A forecast this close to the baseline, relative to the baseline's error, is the baseline rounded.
SAME = 1e-6


@dataclass(frozen=True)
class Comparison:
    """A positive statistic favours the candidate."""

    horizon: int
    baseline: Baseline
    timestamps: int
    dm: float | None
    # Two-sided.
    dm_p: float | None
    cw: float | None
    # One-sided.
    cw_p: float | None


def compare(
    forecasts: Forecasts, drifts: Sequence[Floats], weights: Floats
) -> tuple[Comparison, ...]:
    """For each horizon, the candidate against naive and then against the hardest of `drifts`.

    Those and the weights are horizon × row.
    """
    from scipy.special import stdtr as student_cdf

    found: list[Comparison] = []
    for column, horizon in enumerate(forecasts.horizons):
        actual, predicted = forecasts.actual[column], forecasts.predicted[column]
        add = _adder(forecasts, np.isfinite(actual), weights[column])
        baselines: dict[Baseline, list[Floats | float]] = {
            "naive": [0.0],
            "drift": [drift[column] for drift in drifts],
        }
        for name, own in baselines.items():
            with np.errstate(over="ignore", invalid="ignore"):
                tests = [_statistics(horizon, actual - b, predicted - b, add) for b in own]
            n, dm, cw = tests[0][0], _weakest(t[1] for t in tests), _weakest(t[2] for t in tests)
            dm_p = None if dm is None else 2 * float(student_cdf(n - 1, -abs(dm)))
            cw_p = None if cw is None else float(student_cdf(n - 1, -cw))
            found.append(Comparison(horizon, name, n, dm, dm_p, cw, cw_p))
    return tuple(found)


def _weakest(statistics: Iterable[float | None]) -> float | None:
    """A claim to beat every baseline is as weak as its weakest part."""
    return min(statistics, key=lambda t: -np.inf if t is None else t)


def _adder(forecasts: Forecasts, known: Bools, weights: Floats) -> Callable[[Floats], Floats]:
    """From one term per row to the weighted sum of the known ones at each timestamp with any."""
    if len(forecasts.offsets) <= 2:
        return lambda terms: (weights * terms)[known]
    # Bin 0 takes the unknown rows.
    bins = np.where(known, forecasts.point + 1, 0)
    used = np.flatnonzero(np.bincount(bins)[1:]) + 1
    return lambda terms: np.bincount(bins, weights * terms)[used].astype(np.float64, copy=False)


def _statistics(
    horizon: int, error: Floats, move: Floats, add: Callable[[Floats], Floats]
) -> tuple[int, float | None, float | None]:
    """The timestamps, DM and CW. `error` is the baseline's, and `move` the forecast less it."""
    cross, square = add(error * move), add(move * move)
    if not square.sum() > SAME**2 * add(error * error).sum():
        return len(cross), None, None
    return len(cross), overlapping_t(2 * cross - square, horizon), overlapping_t(cross, horizon)
