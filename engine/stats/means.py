"""The t test of a mean whose terms overlap, as those of forecasts several bars ahead do.

t = mean / √(V / n) × √((n + 1 − 2h + h(h − 1) / n) / n)        V = c₀ + 2 (c₁ + … + cₕ₋₁)

The c are the autocovariances, and the last factor is Harvey, Leybourne and Newbold's correction.
"""

import math

import numpy as np

from walkfold.engine.arrays import Floats

# Below this many non-overlapping terms, the variance is a guess.
FEWEST_OVERLAPS = 5


def overlapping_t(terms: Floats, horizon: int) -> float | None:
    """None if the terms are too few, constant or not finite."""
    n, h = len(terms), max(horizon, 1)
    if n < FEWEST_OVERLAPS * h:
        return None
    padded = np.zeros(n + h - 1)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(terms.sum()) / n
        centred = np.subtract(terms, mean, out=padded[:n])
        covariances = np.correlate(padded, centred) / n
        variance = float(2 * covariances.sum() - covariances[0])
    if not (math.isfinite(variance) and covariances[0] > 1e-24 * mean * mean):
        return None
    if variance <= 0:
        # Equal weights can give a negative variance; Bartlett's cannot.
        variance = float(2 * covariances @ (1 - np.arange(h) / h) - covariances[0])
    return mean * math.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / variance)
