"""Trailing statistics. Each value is computed from its own window alone, never from a running
sum, so a corrected or enormous bar leaves no rounding trace in the windows that do not hold it."""

import itertools

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.jit import strict_kernel

# Rows whose partial sums stay in the first-level cache.
_BLOCK = 512


@strict_kernel
def _windows(x: Floats, y: Floats, offsets: Ints, window: int, mean: Floats, cov: Floats) -> None:
    """cov[t] = Σ (x[t-k] - x̄)(y[t-k] - ȳ) / (window - 1) over k < window; mean[t] = x̄.

    Deviations are taken from the window's newest value, which keeps precision on price levels
    and makes a constant window's variance exactly 0.
    """
    sum_x, sum_y, sum_xy = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for symbol in range(len(offsets) - 1):
        for t in range(offsets[symbol], min(offsets[symbol] + window - 1, offsets[symbol + 1])):
            mean[t] = cov[t] = np.nan
        for start in range(offsets[symbol] + window - 1, offsets[symbol + 1], _BLOCK):
            n = min(_BLOCK, offsets[symbol + 1] - start)
            x_now, y_now = x[start:], y[start:]
            sum_x[:] = 0.0
            sum_y[:] = 0.0
            sum_xy[:] = 0.0
            for back in range(window):
                x_then, y_then = x[start - back :], y[start - back :]
                for i in range(n):
                    dx, dy = x_then[i] - x_now[i], y_then[i] - y_now[i]
                    sum_x[i] += dx
                    sum_y[i] += dy
                    sum_xy[i] += dx * dy
            mean_now, cov_now = mean[start:], cov[start:]
            for i in range(n):
                mean_now[i] = x_now[i] + sum_x[i] / window
                cov_now[i] = (sum_xy[i] - sum_x[i] * sum_y[i] / window) / (window - 1)


def _moments(x: Floats, y: Floats, offsets: Ints, window: int) -> tuple[Floats, Floats]:
    mean, cov = np.empty(len(x)), np.empty(len(x))
    _windows(x, y, offsets, window, mean, cov)
    return mean, cov


def mean(values: Floats, offsets: Ints, window: int) -> Floats:
    return _moments(values, values, offsets, window)[0]


def std(values: Floats, offsets: Ints, window: int) -> Floats:
    variance = _moments(values, values, offsets, window)[1]
    return np.sqrt(np.maximum(variance, 0, out=variance), out=variance)


def zscore(values: Floats, offsets: Ints, window: int) -> Floats:
    return quotient(values - mean(values, offsets, window), std(values, offsets, window))


def correlation(x: Floats, y: Floats, offsets: Ints, window: int) -> Floats:
    spread = std(x, offsets, window) * std(y, offsets, window)
    return quotient(_moments(x, y, offsets, window)[1], spread)


def maximum(values: Floats, offsets: Ints, window: int) -> Floats:
    result = np.full(len(values), np.nan)
    for start, end in itertools.pairwise(offsets):
        if end - start >= window:
            windows = np.lib.stride_tricks.sliding_window_view(values[start:end], window)
            result[start + window - 1 : end] = windows.max(axis=1)
    return result


def minimum(values: Floats, offsets: Ints, window: int) -> Floats:
    return -maximum(-values, offsets, window)


def quotient(above: Floats, below: Floats) -> Floats:
    """0 over a flat window, so that a quiet spell does not cost its rows."""
    result: Floats = np.divide(above, below, out=above * 0.0, where=below != 0)
    return result


STATISTICS = {"mean": mean, "std": std, "min": minimum, "max": maximum, "zscore": zscore}
