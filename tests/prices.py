"""Seeded, made-up prices."""

import numpy as np
import pandas as pd


def walks(symbols=3, bars=600, seed=0, drift=0.0, ar=0.0, start="2015-01-01", freq="B"):
    """A long OHLCV panel of random walks named S0, S1, …; `ar` plants a signal in the returns."""
    rng = np.random.default_rng(seed)
    returns = rng.standard_t(5, (bars, symbols)) * 0.008
    for t in range(1, bars if ar else 0):
        returns[t] += ar * returns[t - 1]
    close = (100 * np.exp(np.cumsum(returns + drift, axis=0))).T.ravel()
    open_ = close * (1 + rng.normal(0, 0.002, close.size))
    return pd.DataFrame(
        {
            "symbol": np.repeat([f"S{i}" for i in range(symbols)], bars),
            "date": np.tile(pd.date_range(start, periods=bars, freq=freq), symbols),
            "open": open_,
            "high": np.maximum(open_, close) * (1 + rng.random(close.size) / 100),
            "low": np.minimum(open_, close) * (1 - rng.random(close.size) / 100),
            "close": close,
            "volume": rng.lognormal(17, 0.5, close.size).round(),
        }
    )
