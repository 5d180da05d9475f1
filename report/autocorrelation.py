"""Autocorrelation and partial autocorrelation, at as many lags as a series can show."""

import numpy as np
from statsmodels.tsa.stattools import acf, pacf

from walkfold.engine.arrays import Floats

MOST_LAGS = 40


def autocorrelations(values: Floats) -> tuple[Floats, Floats]:
    """Both from lag 1. They are empty for a constant, or for fewer than four values."""
    lags = min(MOST_LAGS, len(values) // 2 - 1)
    if lags < 1 or not np.ptp(values) > 0:
        return np.empty(0), np.empty(0)
    return acf(values, nlags=lags)[1:], pacf(values, nlags=lags, method="ywm")[1:]
