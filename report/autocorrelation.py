"""Autocorrelation and partial autocorrelation, without the second that statsmodels takes to load.

acf[k] = Σ x[t] x[t − k] / Σ x[t]², for centred x
pacf[k] = the last coefficient of the Yule-Walker autoregression of order k
"""

import numpy as np

from walkfold.engine.arrays import Floats

MOST_LAGS = 40


def autocorrelations(values: Floats) -> tuple[Floats, Floats]:
    """Both from lag 1. They are empty for a constant, or for fewer than four values."""
    lags = min(MOST_LAGS, len(values) // 2 - 1)
    if lags < 1 or not np.ptp(values) > 0:
        return np.empty(0), np.empty(0)
    x = values - values.mean()
    acf = np.array([x[k:] @ x[: len(x) - k] for k in range(lags + 1)]) / (x @ x)
    pacf, slopes = np.empty(lags), np.empty(0)
    for k in range(1, lags + 1):  # Durbin and Levinson's recursion
        last = (acf[k] - slopes @ acf[k - 1 : 0 : -1]) / (1 - slopes @ acf[1:k])
        pacf[k - 1], slopes = last, np.append(slopes - last * slopes[::-1], last)
    return acf[1:], pacf
