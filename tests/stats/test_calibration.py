import numpy as np
import pandas as pd
import pytest

from walkfold.engine.stats.verdict import judge

HORIZONS = (1, 5, 21)


def random_walks(rng, symbols, bars, drift):
    """Student-t returns of 1% a bar, correlated by 0.5, with clustered volatility."""
    shocks = (rng.standard_t(4, bars) + rng.standard_t(4, (symbols, bars))) / 2
    mood = np.convolve(rng.normal(size=bars + 199), 0.1 * 0.98 ** np.arange(200), "valid")
    return np.cumprod(1 + drift / 252 + 0.01 * shocks * np.exp(mood - 0.25), axis=1)


def share_predictive(ridge_backtest, panels, symbols, drift, planted=0.0):
    found = 0
    for seed in range(panels):
        rng = np.random.default_rng(seed)
        close = random_walks(rng, symbols, 1_100, drift)
        losses, best = ridge_backtest(close, HORIZONS, 500, 200, planted, rng)
        found += judge(losses, best, "naive", ("drift",), seed).verdict == "predictive"
    return found / panels


@pytest.mark.parametrize(("symbols", "drift"), [(1, 0.0), (1, 0.2), (5, 0.2), (5, 1.0)])
def test_random_walks_are_rarely_predictive(ridge_backtest, symbols, drift):
    assert share_predictive(ridge_backtest, 100, symbols, drift) <= 0.05


@pytest.mark.parametrize(("symbols", "planted"), [(1, 0.5), (5, 0.3)])
def test_a_signal_at_the_first_horizon_alone_is_found(ridge_backtest, symbols, planted):
    assert share_predictive(ridge_backtest, 50, symbols, 0.2, planted) >= 0.9


def test_big_technology_stocks_are_not_predictive(ridge_backtest, shared):
    bars = pd.read_csv(shared / "reference" / "big_tech_stock_prices.csv", parse_dates=["date"])
    close = bars.pivot(index="date", columns="stock_symbol", values="adj_close")
    close = close.loc[:"2022-12-29"].dropna(axis=1).to_numpy().T
    verdict = judge(*ridge_backtest(close, HORIZONS, 756, 63), "naive", ("drift",))
    assert verdict.verdict == "no evidence"
    assert verdict.p_vs_naive == pytest.approx(0.12, abs=0.03)
    assert verdict.p_vs_drift == pytest.approx(0.24, abs=0.05)
