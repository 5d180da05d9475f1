"""Seeded series whose make-up could pass for skill, and the signals that must still be found."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from nulls import POOLED, Null, panel
from prices import walks

PRICES = ["open", "high", "low", "close"]
DAYS = pd.bdate_range("2015-01-01", periods=1_200)


def noise(seed, ar=0.0, symbols=1):
    """A level around 0, in the only column, which is therefore stored as the close."""
    shocks = np.random.default_rng(seed).normal(size=(symbols, len(DAYS)))
    return panel(DAYS, close=lfilter([1], [1, -ar], shocks))


def shuffled_sizes(seed):
    frame = walks(1, 1_200, seed)
    sizes = frame.close.pct_change().abs().bfill()
    return frame.assign(size=np.random.default_rng(seed).permutation(sizes))


def noisy_future(seed):
    """The next return, under as much noise again."""
    frame = walks(3, 900, seed)
    ahead = frame.groupby("symbol").close.shift(-1) / frame.close - 1
    return frame.assign(hint=ahead + np.random.default_rng(seed).normal(0, 0.01, len(frame)))


def triple_barrier(seed, width=0.04, days=20):
    """The side of the first barrier that the close reaches within `days`, or 0."""
    frame = walks(1, 1_200, seed)
    paths = np.column_stack([frame.close.shift(-k) / frame.close - 1 for k in range(1, days + 1)])
    crossed = np.abs(paths) >= width
    first = paths[np.arange(len(frame)), crossed.argmax(axis=1)]
    return frame.assign(label=np.sign(first) * crossed.any(axis=1))[:-days]


def forward_return(seed, days=21):
    frame = walks(1, 1_200, seed)
    return frame.assign(label=frame.close.shift(-days) / frame.close - 1)[:-days]


def forward_volatility(seed, days=21):
    frame = walks(1, 1_200, seed)
    return frame.assign(label=frame.close.pct_change().rolling(days).std().shift(-days))[:-days]


def with_ticks(seed, factor=1.3, each=5, length=1, ar=0.0):
    """10,080 bars, of which `each` runs of `length` a symbol are wrong by `factor`."""
    frame, rng = walks(4, 2_520, seed, ar=ar), np.random.default_rng(seed)
    starts = rng.integers(30, 2_490, (4, each)) + 2_520 * np.arange(4)[:, None]
    frame.loc[np.unique(starts[..., None] + np.arange(length)), PRICES] *= factor
    return frame


def lottery(seed, chance=0.0005):
    """Fair games that lose a little every day, and quadruple once in eight years."""
    rng = np.random.default_rng(seed)
    shape = (30, len(DAYS))
    returns = rng.normal(0, 0.02, shape) + 3 * ((rng.random(shape) < chance) - chance)
    return panel(DAYS, close=100 * np.cumprod(1 + returns, axis=1))


def pooled_noise_p_value(seed):
    results = Null(lambda seed: walks(30, 750, seed), models=POOLED).backtest(seed)
    return results.horizon_verdicts.cw_p_vs_drift[0]


def level(column, horizon=1):
    target = {"kind": "close", "column": column, "horizons": [horizon]}
    return {"target": target, "features": {"lags": {column: [1, 2] if horizon == 0 else [0, 1]}}}


LABEL = level("label", 0) | {"features": {"lags": {"label": [1, 2]}, "returns": [1, 5]}}
YEARLY = {"split": {"train": 750, "test": 250}}
ARTEFACTS = {
    "noise as a level": Null(noise, level("close")),
    "noise as a level, at horizon 0": Null(noise, level("close", 0)),
    "noise as a level, 10 symbols pooled": Null(
        lambda seed: noise(seed, symbols=10), level("close"), POOLED
    ),
    "noise as a level, from a fixed origin": Null(
        noise,
        {"target": {"kind": "close"}, "split": {"train": 300, "test": 20, "origin": "fixed"}},
        {"estimator": "holt_winters"},
    ),
    "shuffled absolute returns": Null(shuffled_sizes, level("size")),
    "a noisy copy of the next return as a column": Null(
        noisy_future, {"features": {"columns": ["hint"]}}
    ),
    "triple-barrier labels as the target": Null(triple_barrier, LABEL),
    "a forward return as the target": Null(forward_return, LABEL),
    "a forward volatility as the target": Null(forward_volatility, level("label", 5)),
    "20 ticks of ×1.3": Null(with_ticks, YEARLY, POOLED),
    "20 ticks of ×1.3, three bars each": Null(
        lambda seed: with_ticks(seed, length=3), YEARLY | {"target": {"horizons": [1, 5]}}, POOLED
    ),
    "rare jumps up, paid for by a drift down": Null(
        lottery, {"split": {"train": 400, "test": 100}}, POOLED
    ),
    "6 closes a symbol divided by 100": Null(lambda seed: with_ticks(seed, 0.01, 6), YEARLY),
}
SIGNALS = {
    "an AR(1) level of 0.3": Null(lambda seed: noise(seed, ar=0.3), level("close")),
    "an AR(1) of 0.3 in returns, with 4 bad ticks": Null(
        lambda seed: with_ticks(seed, 1.1, each=1, ar=0.3), YEARLY, POOLED
    ),
}
