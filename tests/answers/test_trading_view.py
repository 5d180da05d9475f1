"""The trading view of a whole backtest."""

import numpy as np
import pytest

import walkfold
from walkfold.engine.errors import WalkfoldError

from prices import walks

SPLIT = {"train": 300, "test": 100}


def with_oracle(gaps):
    """Each bar nearly knows the next one's return, which comes overnight or during the day."""
    frame = walks(3, 900)
    close = frame.groupby("symbol").close
    frame["open"] = frame.close if gaps else close.shift().fillna(100.0)
    frame["oracle"] = (close.shift(-1) / frame.close - 1).fillna(0.0)
    frame["oracle"] += np.random.default_rng(1).normal(0, 0.001, len(frame))  # or it is refused
    return frame.drop(columns=["high", "low"])


def trade_on_oracle(frame, **trading):
    rules = {"rule": "long_short", "cost_bps": 0} | trading
    features = {"columns": ["oracle"]}
    results = walkfold.backtest(frame, "linear", features=features, split=SPLIT, trading=rules)
    assert results.leaderboard.skill[0] > 0.98
    return results.trading.set_index("account").sharpe["strategy"]


def test_an_oracle_earns_only_the_part_of_its_move_that_comes_after_the_fill():
    assert trade_on_oracle(with_oracle(gaps=False)) > 20
    assert abs(trade_on_oracle(with_oracle(gaps=True))) < 1.5
    assert abs(trade_on_oracle(with_oracle(gaps=False), fill="close")) < 1.5


@pytest.mark.parametrize("kind", ["return", "log_return", "close"])
def test_equity_is_that_of_shares_bought_at_the_next_open_less_costs(kind):
    frame = walks(1, 600, ar=0.2)
    results = walkfold.backtest(
        frame,
        {"estimator": "ridge", "params": {"alpha": 1}},
        target={"kind": kind, "horizons": [1, 3]},
        features={"returns": [1], "columns": ["close"]},
        split=SPLIT,
        trading={"horizon": 3, "cost_bps": 20},
    )
    forecasts = results.predictions.query("candidate == 'ridge' and horizon == 3")
    bars = frame.merge(forecasts, left_on="date", right_on="ts").sort_values("ts")
    wanted = (bars.predicted_close > bars.close).shift(fill_value=False)
    cash, shares, equity = 1.0, 0.0, []
    for long, bar in zip(wanted, bars.itertuples(), strict=True):
        if long and not shares:
            cash, shares = 0.0, cash * 0.998 / bar.open
        elif shares and not long:
            cash, shares = shares * bar.open * 0.998, 0.0
        equity.append(cash + shares * bar.close)
    assert wanted.diff().sum() > 5
    np.testing.assert_allclose(results.equity.strategy, equity)
    held = 0.998 * bars.close / bars.open.iloc[1]
    np.testing.assert_allclose(results.equity.buy_and_hold[1:], held[1:])
    strategy = results.trading.set_index("account").loc["strategy"]
    returns = results.equity.strategy.pct_change()
    a_year = (len(bars) - 1) / ((bars.ts.max() - bars.ts.min()).days / 365.25)
    assert strategy.sharpe == pytest.approx(returns.mean() / returns.std() * a_year**0.5)
    assert strategy.max_drawdown == pytest.approx(1 - min(equity / np.maximum.accumulate(equity)))


def test_at_the_break_even_cost_the_equity_ends_where_it_began():
    def strategy(cost):
        trading = {"rule": "top_bottom_k", "k": 1, "cost_bps": cost}
        results = walkfold.backtest(walks(4, ar=0.3), split=SPLIT, trading=trading)
        return results.trading.set_index("account").loc["strategy"]

    free = strategy(0)
    costly = strategy(float(free.break_even_bps))
    assert free.total_return > 0.1
    assert costly.total_return == pytest.approx(0, abs=1e-9)
    assert costly.sharpe_before_costs == pytest.approx(free.sharpe)
    assert costly.deflated_sharpe < 0.6 < free.deflated_sharpe


def test_a_split_is_no_loss_to_a_holder():
    frame = walks(1).eval("adj_close = close")
    quoted = frame.copy()
    quoted.loc[:450, ["open", "high", "low", "close"]] *= 4
    plain, split = (walkfold.backtest(f, split=SPLIT, trading={}).equity for f in (frame, quoted))
    np.testing.assert_allclose(split.iloc[:, 2:], plain.iloc[:, 2:])


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"trading": {"horizon": 5}}, "not among `target.horizons`"),
        ({"trading": {"rule": "top_bottom_k", "k": 2}}, "would hold 4 symbols"),
        ({"trading": {}, "target": {"column": "volume"}}, "needs a forecast of the close"),
    ],
)
def test_a_rule_that_cannot_be_traded_is_refused(sections, message):
    with pytest.raises(WalkfoldError, match=message):
        walkfold.backtest(walks(), split=SPLIT, **sections)
