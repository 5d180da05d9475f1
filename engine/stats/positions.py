"""From forecasts to the share of equity that is held in each symbol. Matrices are time × symbol."""

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints


def last_true(marks: Bools) -> Ints:
    """The latest row so far that is marked, or row 0 before the first."""
    return np.maximum.accumulate(np.arange(len(marks))[:, None] * marks, axis=0)


def by_sign(forecast: Floats, threshold: float, short: bool) -> Floats:
    """Each symbol with a forecast has an equal slice of the equity: long, flat or short."""
    side = (forecast > threshold).astype(np.float64)
    if short:
        side -= forecast < -threshold
    weights: Floats = side / np.maximum(np.isfinite(forecast).sum(axis=1, keepdims=True), 1)
    return weights


def by_rank(forecast: Floats, k: int, threshold: float | None, short: bool) -> Floats:
    """Long the k highest forecasts and, with `short`, short the k lowest, in equal slices."""
    known, sides = np.isfinite(forecast), 2 if short else 1
    n = known.sum(axis=1, keepdims=True)
    taken = np.minimum(n // sides, k)
    order = np.argsort(np.where(known, -forecast, np.inf), axis=1, kind="stable")
    rank = np.empty_like(order)
    np.put_along_axis(rank, order, np.arange(forecast.shape[1]), axis=1)
    least = -np.inf if threshold is None else threshold
    side = ((rank < taken) & (forecast > least)).astype(np.float64)
    if short:
        side -= (rank >= n - taken) & (forecast < -least)
    weights: Floats = side / np.maximum(sides * taken, 1)
    return weights


def staggered(wanted: Floats, hold: int) -> Floats:
    """The mean of the last `hold` decisions: each keeps its part of the equity for that long."""
    if hold == 1:
        return wanted
    total: Floats = wanted.cumsum(axis=0)
    total[hold:] = total[hold:] - total[:-hold]
    total /= hold
    return total


def filled(wanted: Floats, last_bar: Ints) -> Floats:
    """At each of its bars a symbol takes the position wanted just before, and keeps it between."""
    before = np.concatenate((np.zeros_like(wanted[:1]), wanted[:-1]))
    return np.take_along_axis(before, last_bar, axis=0)


def bought_and_held(owned: Bools, price: Floats) -> Floats:
    """The weights of buying each symbol when it is first `owned`, and never rebalancing.

    A latecomer gets an equal share, which the others pay for in proportion to their value.
    """
    entry = np.where(owned.any(axis=0), owned.argmax(axis=0), len(owned))
    units = np.zeros(owned.shape[1])
    for row in sorted(set(entry.tolist()) - {len(owned)}):
        old, new = entry < row, entry == row
        stake = (units[old] * price[row, old]).mean() if old.any() else 1.0
        units[new] = stake / price[row, new]
    value = np.where(np.arange(len(owned))[:, None] >= entry, units * price, 0.0)
    total = value.sum(axis=1, keepdims=True)
    weights: Floats = value / np.where(total > 0, total, 1)
    return weights
