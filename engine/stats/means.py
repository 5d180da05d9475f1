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


def student_tail(t: float, dof: int) -> float:
    """P(T > t), from the finite series for whole degrees of freedom: SciPy is slow to import."""
    # More degrees of freedom would change no probability by 2e-5.
    dof = min(dof, 10_000)
    angle, odd = math.atan(t / math.sqrt(dof)), dof % 2
    sin, cos = math.sin(angle), math.cos(angle)
    steps = np.arange(2.0 + odd, dof - 1, 2)
    series = 1 + float(np.cumprod((steps - 1) / steps * cos**2).sum()) if dof > 1 else 0.0
    within = (angle + sin * cos * series) * 2 / math.pi if odd else sin * series
    return min(max((1 - within) / 2, 0.0), 1.0)
