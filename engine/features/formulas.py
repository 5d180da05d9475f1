"""The built-in features. Each takes its settings, a block's series, and the block's offsets."""

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.features import calendar, rolling
from walkfold.engine.features.feature_section import Cycle, Season
from walkfold.engine.targets.panel import lagged


def equals(code: int, codes: Ints, offsets: Ints) -> Floats:
    return np.asarray(codes == code, dtype=np.float64)


def change(n: int, price: Floats, earlier: Floats, offsets: Ints) -> Floats:
    return price / lagged(earlier, offsets, n) - 1


def mean_range(n: int, high: Floats, low: Floats, close: Floats, offsets: Ints) -> Floats:
    return rolling.mean(high / close - low / close, offsets, n)


def relative(values: Floats, offsets: Ints, window: int) -> Floats:
    return rolling.quotient(values, rolling.mean(values, offsets, window))


def lagged_correlation(n: int, lag: int, x: Floats, y: Floats, offsets: Ints) -> Floats:
    return rolling.correlation(x, lagged(y, offsets, lag), offsets, n)


def trend(power: int, horizon: int, numbers: Floats, offsets: Ints) -> Floats:
    return (numbers + horizon) ** power


def wave(function: np.ufunc, order: int, cycle: Cycle, times: Ints, offsets: Ints) -> Floats:
    values = function(2 * np.pi * order * calendar.phase(times, cycle))
    # A sine that is 0 but for rounding would otherwise be standardised into noise.
    return np.where(np.abs(values) < 1e-12, 0.0, values)


def in_season(name: Season, value: int, times: Ints, offsets: Ints) -> Floats:
    return np.asarray(calendar.season(times, name) == value, dtype=np.float64)
