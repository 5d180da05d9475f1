"""Tells a price from other series, and a series that was computed from later prices."""

import numpy as np

from walkfold.engine.arrays import Floats, Ints, groups_of

# Enough to settle any of these questions, however large the market.
MOST_BARS = 500_000
MOST_LEADS = 256
# Weaker correlations are the stuff of markets, however many bars show them.
LEAST_CORRELATION = 0.1
LONGEST_SEASON = 60


def wanders(series: Floats, offsets: Ints) -> bool:
    """Whether it is positive and strays far beside its steps, as a price does."""
    series, offsets = _first_bars(series, offsets)
    strays = _means(np.abs(series - _means(series, offsets)[groups_of(offsets)]), offsets)
    wandering = strays > 3 * _means(np.abs(_steps(series, offsets)), offsets)
    return bool(np.mean(series <= 0) < 0.25 and wandering.mean() >= 0.5)


def pattern_lag(series: Floats, offsets: Ints) -> int:
    """The lag at which its ups and downs plainly follow a pattern, or 0. Bad ticks make none."""
    series, offsets = _first_bars(series, offsets)
    signs = _standardised(np.sign(_steps(series, offsets)), offsets)
    strength = np.abs(_correlations(signs, signs)[0][:LONGEST_SEASON])
    return int(strength.argmax()) + 1 if strength.max() > max(0.3, 4 / len(series) ** 0.5) else 0


def lead_on_prices(series: Floats, close: Floats, offsets: Ints) -> tuple[int, float] | None:
    """A later bar whose return the series already knows, and their correlation.

    A label such as a triple barrier follows the next returns. A forward return or volatility
    changes by the return that enters its window, or by that return's size.
    """
    (series, _), (close, offsets) = _first_bars(series, offsets), _first_bars(close, offsets)
    moves = _steps(np.log(np.where(close > 0, close, np.nan)), offsets)
    level, change, returns, sizes = (
        _standardised(values, offsets)
        for values in (series, _steps(series, offsets), moves, np.abs(moves))
    )
    # In standard errors: 3.6 for the next bar, and more as more leads are searched.
    errors = np.sqrt(13 + 2 * np.log(np.arange(1, MOST_LEADS + 1)))
    known = max(int(np.isfinite(series + moves).sum()), 1)
    chance = np.maximum(errors / known**0.5, LEAST_CORRELATION)
    # A series made from past prices forecasts returns as well as their own past does.
    own = np.abs(_correlations(returns, returns)[0])
    limit = np.maximum(chance, 1.5 * own[own > chance].max(initial=0))
    found = [(_correlations(each, returns)[0], limit) for each in (level, change)]
    # Sizes cluster and have seasons, which relate them to the past at least as strongly.
    later, earlier = _correlations(change, sizes)
    echo = np.where(later > 0, earlier.max(), -earlier.min())
    found.append((later, np.maximum(2 * chance, 1.5 * echo)))
    beyond = np.array([np.where(np.abs(c) > limit, c, 0) for c, limit in found])
    kind, lead = np.unravel_index(np.abs(beyond).argmax(), beyond.shape)
    return (int(lead) + 1, float(beyond[kind, lead])) if beyond.any() else None


def _first_bars(values: Floats, offsets: Ints) -> tuple[Floats, Ints]:
    return values[:MOST_BARS], np.unique(offsets.clip(max=MOST_BARS))


def _steps(values: Floats, offsets: Ints) -> Floats:
    steps = np.diff(values, prepend=np.nan)
    steps[offsets[:-1]] = np.nan
    return steps


def _means(values: Floats, offsets: Ints) -> Floats:
    """Of each symbol's known values."""
    known = np.isfinite(values)
    sums = np.add.reduceat(np.where(known, values, 0), offsets[:-1])
    means: Floats = sums / np.add.reduceat(known, offsets[:-1], dtype=np.float64).clip(1)
    return means


def _standardised(values: Floats, offsets: Ints) -> Floats:
    """Within each symbol, with outliers clipped. Unknown values are 0."""
    owner = groups_of(offsets)
    centred = values - _means(values, offsets)[owner]
    size = _means(np.abs(centred), offsets)[owner]
    clipped = (centred / np.where(size > 0, size, np.inf)).clip(-4, 4)
    standard: Floats = np.nan_to_num(clipped - _means(clipped, offsets)[owner])
    return standard


def _correlations(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Of centred `x` with `y` 1, 2, … bars later; and with `y` up to the same bar."""
    size = 1 << (len(x) + MOST_LEADS).bit_length()
    sums = np.fft.irfft(np.fft.rfft(x, size).conj() * np.fft.rfft(y, size), size)
    around = sums[np.arange(-MOST_LEADS, MOST_LEADS + 1)] / (np.sqrt(x @ x * (y @ y)) or np.inf)
    return around[MOST_LEADS + 1 :], around[: MOST_LEADS + 1]
