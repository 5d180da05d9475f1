"""The trading view: what acting on the forecasts would have earned, beside buy-and-hold.

    value[t] = value[t − 1] × (1 + Σ w[t − 1] (fill[t] / fill[t − 1] − 1)) × (1 − cost × traded[t])
    equity[t] = value[t] × (1 + Σ w[t] (close[t] / fill[t] − 1))

`w[t]` are the shares of equity held after bar t's fills, decided from the bars before t.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.engine.bars import DAY
from walkfold.engine.sections import Section
from walkfold.engine.stats import positions
from walkfold.engine.stats.sharpe import deflate, sharpe_per_bar

YEAR = 365.25 * DAY
BASIS_POINT = 1e-4


class Trading(Section):
    rule: Literal["long_flat", "long_short", "top_k", "top_bottom_k"] = "long_flat"
    k: int | None = Field(default=None, ge=1)
    # Whose forecasts to trade. Left out, the shortest horizon that looks ahead.
    horizon: int | None = Field(default=None, ge=1)
    # Of the value traded, each way.
    cost_bps: float = Field(default=5.0, ge=0, lt=10_000)
    # The forecast change to exceed. Left out, the sign rules use 0 and the ranking rules none.
    threshold: float | None = Field(default=None, ge=0)
    hold: int = Field(default=1, ge=1)
    fill: Literal["open", "close"] = "open"
    # A symbol with no bar for longer than this gives up its slice of the equity.
    stale_days: float = Field(default=7.0, ge=0)

    @model_validator(mode="after")
    def _k_suits_the_rule(self) -> Self:
        ranks = self.rule in ("top_k", "top_bottom_k")
        if ranks and self.k is None:
            raise ValueError(f'rule = "{self.rule}" needs k, the number of symbols to hold')
        if not ranks and self.k is not None:
            raise ValueError(f'rule = "{self.rule}" takes no k: remove it, or set rule = "top_k"')
        return self


@dataclass(frozen=True, eq=False)
class Performance:
    # At each bar's close, from 1.
    equity: Floats
    total_return: float
    annual_return: float | None
    annual_volatility: float | None
    sharpe: float | None
    # The deepest fall from a peak, as a positive fraction.
    max_drawdown: float


@dataclass(frozen=True, eq=False)
class Account:
    gross: Performance
    net: Performance
    # Value bought and sold in a year, over equity.
    turnover: float
    # The mean of long plus short, and of long less short, over equity.
    exposure: float
    net_exposure: float
    # The cost that would leave the equity where it began; None if there is no gain to lose.
    break_even_bps: float | None


@dataclass(frozen=True, eq=False)
class TradingView:
    # From the first forecast to the bar after the last.
    ts: Ints
    bars_per_year: float
    # The share of bars whose fill price is their open; the others fill at their close.
    filled_at_open: float
    # Time × symbol: the strategy's shares of equity after each bar's fills.
    weights: Floats
    strategy: Account
    buy_and_hold: Account


@dataclass(frozen=True, eq=False)
class _Market:
    """The traded window. A symbol's last close and forecast stand in between its bars."""

    ts: Ints
    forecast: Floats
    fill: Floats
    close: Floats
    has_bar: Bools
    last_bar: Ints
    live: Bools
    filled_at_open: float

    @property
    def years(self) -> float:
        return float(self.ts[-1] - self.ts[0]) / YEAR

    @property
    def bars_per_year(self) -> float:
        return (len(self.ts) - 1) / self.years


def trade(
    trading: Trading, ts: Ints, forecast: Floats, close: Floats, open_: Floats | None = None
) -> TradingView | None:
    """None if no bar follows a forecast.

    Matrices are time × symbol, NaN where there is no bar or no forecast. `forecast` is the change
    expected at `trading.horizon`. Prices are adjusted alike; only positive ones count.
    """
    if (market := _market(trading, ts, forecast, close, open_)) is None:
        return None
    weights = _weights(trading, market)
    owned = positions.filled(np.isfinite(market.forecast).astype(np.float64), market.last_bar) > 0
    passive = positions.bought_and_held(owned, market.fill)
    accounts = (_account(market, held, trading.cost_bps) for held in (weights, passive))
    return TradingView(market.ts, market.bars_per_year, market.filled_at_open, weights, *accounts)


def trial_sharpe(
    trading: Trading, ts: Ints, forecast: Floats, close: Floats, open_: Floats | None = None
) -> float | None:
    """`trade(...).strategy.net.sharpe` alone, for the many trials that `deflated_sharpe` needs."""
    if (market := _market(trading, ts, forecast, close, open_)) is None:
        return None
    growth, traded, mark = _ledger(market, _weights(trading, market))
    return _performance(market, growth * _kept(traded, trading.cost_bps), mark).sharpe


def deflated_sharpe(view: TradingView, trial_sharpes: Sequence[float | None]) -> float | None:
    """The confidence that the Sharpe ratio after costs is more than the luck of the best trial.

    `trial_sharpes` are annualised and include the view's own. A trial that never traded is None,
    which counts as a ratio of 0.
    """
    returns = _returns(view.strategy.net.equity)
    if (sharpe := sharpe_per_bar(returns)) is None:
        return None
    trials = np.array([each or 0.0 for each in trial_sharpes])
    variance = float(trials.var(ddof=1)) / view.bars_per_year if len(trials) > 1 else 0.0
    z = (returns - returns.mean()) / returns.std()
    skew, kurtosis = float((z * z * z).mean()), float(np.square(z * z).mean())
    return deflate(sharpe, len(returns), skew, kurtosis, len(trials), variance)


def _market(
    trading: Trading, ts: Ints, forecast: Floats, close: Floats, open_: Floats | None
) -> _Market | None:
    has_bar = np.isfinite(close) & (close > 0)
    usable = has_bar & np.isfinite(forecast)
    rows = np.flatnonzero(usable.any(axis=1))
    if not len(rows) or rows[0] == len(ts) - 1:
        return None
    window = slice(rows[0], rows[-1] + 2)
    ts, has_bar = ts[window], has_bar[window]
    last_bar = positions.last_true(has_bar)

    def carried(values: Floats, keep: Bools, absent: float) -> Floats:
        return np.take_along_axis(np.where(keep, values[window], absent), last_bar, axis=0)

    # Before its first bar a symbol is not held, so any price will do.
    fill = close = carried(close, has_bar, 1.0)
    at_open = 0.0
    if open_ is not None and trading.fill == "open":
        has_open = has_bar & np.isfinite(open_[window]) & (open_[window] > 0)
        fill, at_open = np.where(has_open, open_[window], close), has_open.sum() / has_bar.sum()
    # Judged by the time since the last bar, never by whether another will come.
    live = ts[:, None] - ts[last_bar] <= trading.stale_days * DAY
    forecast = np.where(live, carried(forecast, usable[window], np.nan), np.nan)
    return _Market(ts, forecast, fill, close, has_bar, last_bar, live, float(at_open))


def _weights(trading: Trading, market: _Market) -> Floats:
    short = trading.rule in ("long_short", "top_bottom_k")
    if trading.k is None:
        wanted = positions.by_sign(market.forecast, trading.threshold or 0.0, short)
    else:
        wanted = positions.by_rank(market.forecast, trading.k, trading.threshold, short)
    return positions.filled(positions.staggered(wanted, trading.hold), market.last_bar)


def _ledger(market: _Market, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Per bar: the growth since the last fills, the share traded, and the growth to the close."""
    growth, traded = np.ones(len(weights)), np.zeros(len(weights))
    grown = weights[:-1] * (market.fill[1:] / market.fill[:-1])
    growth[1:] += (grown - weights[:-1]).sum(axis=1)
    # Prices have moved the weights, and moving them back is a trade too.
    drifted = grown / np.where(growth[1:] > 0, growth[1:], np.inf)[:, None]
    traded[1:] = (np.abs(weights[1:] - drifted) * market.has_bar[1:]).sum(axis=1)
    mark = 1 + (weights * (market.close / market.fill - 1)).sum(axis=1)
    # An account that has lost everything stays empty, even if its shorts recover.
    solvent = np.logical_and.accumulate((growth > 0) & (mark > 0))
    return np.where(solvent, growth, 0.0), traded * solvent, np.where(solvent, mark, 0.0)


def _kept(traded: Floats, cost_bps: float) -> Floats:
    return np.maximum(1 - cost_bps * BASIS_POINT * traded, 0.0)


def _account(market: _Market, weights: Floats, cost_bps: float) -> Account:
    growth, traded, mark = _ledger(market, weights)
    gross = _performance(market, growth, mark)
    at_risk = (weights * market.live * (growth > 0)[:, None])[1:]
    return Account(
        gross=gross,
        net=_performance(market, growth * _kept(traded, cost_bps), mark),
        turnover=float(traded.sum()) / market.years,
        exposure=float(np.abs(at_risk).sum()) / len(at_risk),
        net_exposure=float(at_risk.sum()) / len(at_risk),
        break_even_bps=_break_even_bps(float(gross.equity[-1]), traded[traded > 0]),
    )


def _returns(equity: Floats) -> Floats:
    """Each bar's return, up to and including ruin."""
    solvent = (equity[:-1] > 0) & np.isfinite(equity[1:])
    return equity[1:][solvent] / equity[:-1][solvent] - 1


def _performance(market: _Market, growth: Floats, mark: Floats) -> Performance:
    # A leak, or a good hour compounded over a year, can outgrow a float.
    with np.errstate(over="ignore", invalid="ignore"):
        equity = growth.cumprod() * mark
        annual = float(equity[-1] ** (1 / market.years)) - 1
        drawdown = 1 - float(np.nanmin(equity / np.maximum.accumulate(equity)))
    returns, root = _returns(equity), math.sqrt(market.bars_per_year)
    sharpe = sharpe_per_bar(returns)
    return Performance(
        equity=equity,
        total_return=float(equity[-1]) - 1,
        annual_return=annual if math.isfinite(annual) else None,
        annual_volatility=float(returns.std(ddof=1)) * root if len(returns) > 1 else None,
        sharpe=None if sharpe is None else sharpe * root,
        max_drawdown=drawdown,
    )


def _break_even_bps(final: float, traded: Floats) -> float | None:
    """Solves log(final) + Σ log(1 − cost × traded) = 0."""
    if not (1 < final < math.inf and len(traded)):
        return None
    # Both bounds lie above the root, whence Newton's method descends a concave function safely.
    gain = math.log(final)
    cost = min(gain / traded.sum(), min(1 - 1 / final, 1 - 1e-9) / traded.max())
    for _ in range(50):
        step = (gain + np.log1p(-cost * traded).sum()) / (traded / (1 - cost * traded)).sum()
        if step > -1e-14 * cost:
            break
        cost += step
    return float(cost) / BASIS_POINT
