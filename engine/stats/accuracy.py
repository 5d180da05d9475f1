"""Diebold-Mariano and Clark-West tests of one candidate, uncorrected for the search that chose it.

    Diebold-Mariano:  E[(y − b)² − (y − f)²] = 0
    Clark-West:       E[(y − b)² − (y − f)² + (f − b)²] = 2 E[(y − b)(f − b)] = 0

for the actual `y`, forecast `f` and baseline `b`, averaged over symbols at each timestamp.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

import numpy as np

from walkfold.engine.arrays import Bools, Floats
from walkfold.engine.stats.inputs import Forecasts
from walkfold.engine.stats.means import overlapping_t, student_tail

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


def compare(forecasts: Forecasts) -> tuple[Comparison, ...]:
    """For each horizon, the candidate against naive and then against drift."""
    found: list[Comparison] = []
    for column, horizon in enumerate(forecasts.horizons):
        actual, predicted = forecasts.actual[column], forecasts.predicted[column]
        drift = forecasts.drift[column]
        average = _averager(forecasts, np.isfinite(actual))
        with np.errstate(over="ignore", invalid="ignore"):
            found.append(_against("naive", horizon, actual, predicted, average))
            found.append(_against("drift", horizon, actual - drift, predicted - drift, average))
    return tuple(found)


def _averager(forecasts: Forecasts, known: Bools) -> Callable[[Floats], Floats]:
    """From one term per row to the mean of the known ones at each timestamp that has any."""
    if len(forecasts.offsets) <= 2:
        # Unknown targets usually sit at the end, where a slice drops them without a copy.
        n = int(np.count_nonzero(known))
        return itemgetter(slice(n) if known[:n].all() else known)
    # Bin 0 takes the unknown rows.
    bins = (forecasts.point + 1) * known
    counts = np.bincount(bins)
    used = np.flatnonzero(counts[1:]) + 1
    return lambda terms: np.bincount(bins, terms)[used] / counts[used]


def _against(
    baseline: Baseline,
    horizon: int,
    error: Floats,
    move: Floats,
    average: Callable[[Floats], Floats],
) -> Comparison:
    """`error` is the baseline's, and `move` is the forecast less the baseline."""
    cross, square = average(error * move), average(move * move)
    n, dm, cw = len(cross), None, None
    if square.sum() > SAME**2 * average(error * error).sum():
        dm, cw = overlapping_t(2 * cross - square, horizon), overlapping_t(cross, horizon)
    dm_p = None if dm is None else 2 * student_tail(abs(dm), n - 1)
    cw_p = None if cw is None else student_tail(cw, n - 1)
    return Comparison(horizon, baseline, n, dm, dm_p, cw, cw_p)
