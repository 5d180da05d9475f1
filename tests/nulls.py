"""Seeded markets with nothing to forecast, each with a trap that could pass for a signal.

`NULLS[name].outcome(seed)` is the verdict, or "refused". It should not be "predictive".
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import walkfold

from prices import walks

POOLED = {"estimator": "ridge", "pooled": True}
QUARTER = 63


def panel(times, **columns):
    """A long frame of symbols S0, S1, … from columns that are symbol × time."""
    count = len(columns["close"])
    return pd.DataFrame(
        {
            "symbol": np.repeat([f"S{i}" for i in range(count)], len(times)),
            "date": np.tile(times, count),
            **{name: np.ravel(values) for name, values in columns.items()},
        }
    )


def with_next_return(seed):
    frame = walks(3, 900, seed)
    return frame.assign(hint=(frame.groupby("symbol").close.shift(-1) / frame.close - 1).round(4))


def with_next_close(seed):
    frame = walks(3, 900, seed)
    return frame.assign(hint=frame.groupby("symbol").close.shift(-1).round(2))


def tokyo_and_new_york(seed, days=1_000):
    """S0 closes first each day, and S1 then hears news that moves S0 on the next."""
    rng = np.random.default_rng(seed)
    world = rng.normal(0, 0.007, 2 * days).cumsum().reshape(days, 2).T
    own = rng.normal(0, 0.004, (2, days)).cumsum(axis=1)
    return panel(pd.bdate_range("2015-01-01", periods=days), close=100 * np.exp(world + own))


def stamped_at_end_and_at_start(seed, bars=2_000):
    """Two close relatives in 15-minute bars. S0's are stamped at their end, S1's at their start."""
    rng = np.random.default_rng(seed)
    common = rng.normal(0, 0.002, bars + 1).cumsum()
    own = rng.normal(0, 0.0005, (2, bars)).cumsum(axis=1)
    close = 100 * np.exp(np.stack((common[:-1], common[1:])) + own)
    return panel(pd.date_range("2020-01-06", periods=bars, freq="15min"), close=close)


def returning_ticker(seed):
    """S0 ends at 4, and three years later another company trades under its name at 60."""
    frame = walks(3, 2_000, seed)
    old, new = frame.index[:800], frame.index[1_580:2_000]
    prices = ["open", "high", "low", "close"]
    frame.loc[old, prices] *= 4 / frame.close[old[-1]]
    frame.loc[new, prices] *= 60 / frame.close[new[0]]
    return frame.drop(range(800, 1_580)).reset_index(drop=True)


def splitting_walks(seed, symbols=200, days=2_500):
    """Fair games that split two for one above 100. Closes and volumes are as quoted."""
    rng = np.random.default_rng(seed)
    returns = rng.normal(0, 0.025, (symbols, days))
    value = rng.uniform(40, 90, (symbols, 1)) * np.cumprod(1 + returns, axis=1)
    shares = 2 ** np.ceil(np.log2(np.maximum.accumulate(value, axis=1) / 100)).clip(0)
    return panel(
        pd.bdate_range("2012-01-02", periods=days),
        close=value / shares,
        adj_close=value / shares[:, -1:],
        volume=rng.lognormal(13, 0.2, value.shape).round() * shares,
    )


def restated_splitting_walks(seed, **size):
    """As Yahoo has them: the close and the volume are in today's shares too."""
    frame = splitting_walks(seed, **size)
    later_splits = frame.close / frame.adj_close
    return frame.assign(close=frame.adj_close, volume=frame.volume * later_splits)


def with_event_days(seed, symbols=2, days=1_500):
    """Each symbol reports once a quarter, and moves four times as much on the day after."""
    rng = np.random.default_rng(seed)
    event = (np.arange(days) - rng.integers(QUARTER, size=(symbols, 1))) % QUARTER == 0
    returns = rng.normal(0, 0.01, event.shape) * np.where(np.roll(event, 1, axis=1), 4, 1)
    close = 100 * np.cumprod(1 + returns, axis=1)
    return panel(pd.bdate_range("2015-01-01", periods=days), close=close, event=event * 1.0)


def peek_on_event_days(bars):
    reaction = bars.close.shift(-1) / bars.close - 1
    return {"surprise": reaction.where(bars.event == 1).fillna(0)}


def peek_among_honest_values(bars):
    change = bars.close.pct_change()
    return {"surprise": change.shift(-1).where(bars.event == 1).fillna(change)}


@dataclass(frozen=True)
class Null:
    bars: Callable[[int], pd.DataFrame]
    sections: dict = field(default_factory=dict)
    models: object = "ridge"

    def backtest(self, seed):
        run = {"seed": seed, "workers": 1}
        return walkfold.backtest(self.bars(seed), self.models, run=run, **self.sections)

    def outcome(self, seed):
        try:
            return self.backtest(seed).verdict
        except walkfold.WalkfoldError as error:
            if "looks ahead" not in str(error):
                raise
            return "refused"


HINT = {"features": {"columns": ["hint", "close"]}}
JOINED = {"data": {"symbols": ["S0"]}, "features": {"joins": {"other": {"symbol": "S1"}}}}
LEVELS = {
    "target": {"horizons": [21]},
    "features": {"columns": ["close"]},
    "split": {"train": 500, "test": 500},
}
NULLS = {
    "the next return as a column": Null(with_next_return, HINT),
    "the next close as a column": Null(with_next_close, HINT),
    "Tokyo joined to New York": Null(tokyo_and_new_york, JOINED),
    "bars stamped at their end joined to bars stamped at their start": Null(
        stamped_at_end_and_at_start, JOINED
    ),
    "a ticker that returns after three years": Null(returning_ticker, {"trading": {}}),
    "levels of walks that split when dear": Null(splitting_walks, LEVELS, POOLED),
    "levels of such walks in today's shares": Null(restated_splitting_walks, LEVELS, POOLED),
    "a custom feature that peeks on event days": Null(
        with_event_days, {"features": {"custom": "nulls:peek_on_event_days"}}
    ),
    "a custom feature that peeks among honest values": Null(
        with_event_days, {"features": {"custom": "nulls:peek_among_honest_values"}}
    ),
}
