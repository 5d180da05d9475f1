import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats

from walkfold.engine.bars import DAY
from walkfold.engine.stats.sharpe import deflate
from walkfold.engine.stats.trading import Trading, deflated_sharpe, trade, trial_sharpe

NAN = np.nan


def run(forecast, close, open_=None, function=trade, **options):
    """Trades daily bars, given as one list per symbol."""
    matrices = [
        np.array(each, float, ndmin=2).T for each in (forecast, close, open_) if each is not None
    ]
    return function(Trading(**options), np.arange(len(matrices[0])) * DAY, *matrices)


def random_market(symbols, bars):
    rng = np.random.default_rng(0)
    prices = 100 * np.exp(rng.normal(0.001, 0.01, (symbols, 2 * bars)).cumsum(axis=1))
    return rng.normal(size=(symbols, bars)), prices[:, 1::2], prices[:, ::2]


def test_a_round_trip_worked_out_by_hand():
    # Buys at day 1's open of 100, and sells at day 3's open of 121, paying 1% each way.
    view = run([1, 1, -1, -1, -1], [90, 110, 99, 130, 150], [90, 100, 105, 121, 140], cost_bps=100)
    ours, passive = view.strategy, view.buy_and_hold
    np.testing.assert_allclose(ours.gross.equity, [1, 1.1, 0.99, 1.21, 1.21])
    np.testing.assert_allclose(ours.net.equity, [1, 1.089, 0.9801, 1.185921, 1.185921])
    returns = np.array([0.089, -0.1, 0.21, 0])
    assert (view.bars_per_year, view.filled_at_open) == (365.25, 1)
    assert ours.net.sharpe == pytest.approx(returns.mean() / returns.std(ddof=1) * 365.25**0.5)
    assert ours.net.annual_return == pytest.approx(1.185921 ** (365.25 / 4) - 1)
    assert ours.net.max_drawdown == pytest.approx(0.1)
    assert (ours.turnover, ours.exposure) == pytest.approx((2 * 365.25 / 4, 0.5))
    assert ours.break_even_bps == pytest.approx((1 - 1 / 1.1) * 10_000)
    np.testing.assert_allclose(passive.net.equity, [1, 1.089, 0.9801, 1.287, 1.485])


@pytest.mark.parametrize(
    ("open_", "fill"), [(None, "open"), ([NAN, 0, NAN], "open"), ([100] * 3, "close")]
)
def test_without_an_open_the_fill_is_the_next_close(open_, fill):
    view = run([1, 1, 1], [100, 200, 220], open_, fill=fill)
    np.testing.assert_allclose(view.strategy.gross.equity, [1, 1, 1.1])
    assert view.filled_at_open == 0


def test_keeping_a_short_at_its_weight_is_a_trade():
    # A 20% fall leaves a short of 0.8 on equity of 1.2; selling 0.4 more restores it.
    ours = run([-1, -1, -1], [100, 100, 80], rule="long_short", cost_bps=100).strategy
    np.testing.assert_allclose(ours.net.equity, [1, 0.99, 0.99 * (1.2 - 0.004)])
    assert (ours.exposure, ours.net_exposure) == (1, -1)


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [0.25, 0, 0.25, 0, 0]),
        ({"rule": "long_short", "threshold": 1}, [0.25, -0.25, 0, 0, 0]),
        ({"rule": "top_k", "k": 3}, [1 / 3, 0, 1 / 3, 1 / 3, 0]),
        ({"rule": "top_k", "k": 3, "threshold": 0}, [1 / 3, 0, 1 / 3, 0, 0]),
        ({"rule": "top_k", "k": 9}, [0.25, 0.25, 0.25, 0.25, 0]),
        ({"rule": "top_bottom_k", "k": 1}, [0.5, -0.5, 0, 0, 0]),
        ({"rule": "top_bottom_k", "k": 9}, [0.25, -0.25, 0.25, -0.25, 0]),
    ],
)
def test_each_rule_gives_its_weights_a_bar_later(options, weights):
    view = run([[each, NAN] for each in (3, -2, 1, -1, NAN)], np.ones((5, 2)), **options)
    np.testing.assert_allclose(view.weights, [[0] * 5, weights])


def test_hold_staggers_the_decisions():
    view = run([1, 1, -1, -1, -1], [1] * 5, hold=2)
    assert view.weights[:, 0].tolist() == [0, 0.5, 1, 0.5, 0]


def test_a_halted_symbol_cannot_be_sold_and_bears_the_gap():
    close = [[100, 100, NAN, NAN, NAN, 50], [1] * 6]
    view = run([[1, -1, NAN, NAN, NAN, NAN], [1] * 6], close, stale_days=1)
    assert view.weights.T.tolist() == [[0, 0.5, 0.5, 0.5, 0.5, 0], [0, 0.5, 0.5, 0.5, 1, 1]]
    assert view.strategy.gross.total_return == view.buy_and_hold.gross.total_return == -0.25


def test_buy_and_hold_trades_only_to_admit_a_latecomer():
    close = np.array([[1, 1, 2, 2, 2, 2], [1, 1, 1, 1, 2, 2], [NAN, NAN, 5, 5, 5, 20]])
    passive = run(close, close).buy_and_hold
    # On day 3, holdings of 1 and 0.5 shrink by a third to buy 0.5 of the third symbol.
    np.testing.assert_allclose(passive.gross.equity, [1, 1, 1.5, 1.5, 11 / 6, 20 / 6])
    assert passive.turnover == pytest.approx((1 + 2 / 3) * 365.25 / 5)


@pytest.mark.parametrize("options", [{"rule": "long_short", "hold": 3}, {"rule": "top_k", "k": 2}])
def test_later_bars_change_nothing_before_them(options):
    forecast, close, open_ = random_market(5, 60)
    close[np.random.default_rng(1).random(close.shape) < 0.2] = NAN
    close[0, 30:] = close[1, :20] = close[2, 10:45] = NAN
    whole = run(forecast, close, open_, **options)
    for end in range(5, 60, 5):
        part = run(forecast[:, :end], close[:, :end], open_[:, :end], **options)
        np.testing.assert_allclose(part.weights, whole.weights[:end])
        for account in ("strategy", "buy_and_hold"):
            early, late = (getattr(view, account).net.equity for view in (part, whole))
            np.testing.assert_allclose(early, late[:end])


def test_the_break_even_cost_leaves_the_equity_where_it_began():
    _, close, open_ = random_market(3, 200)
    foresight = np.roll(close, -1, axis=1) - close
    cost = run(foresight, close, open_, rule="long_short").strategy.break_even_bps
    view = run(foresight, close, open_, rule="long_short", cost_bps=cost)
    assert view.strategy.net.total_return == pytest.approx(0, abs=1e-9)


@pytest.mark.filterwarnings("ignore:Some trades remain open", "ignore:.*dayofweek")
def test_equity_matches_backtesting_py():
    from backtesting import Backtest, Strategy

    (forecast,), (close,), (open_,) = random_market(1, 300)
    # The library takes its first decision on the second bar.
    forecast[0] = -1

    class LongFlat(Strategy):
        def init(self):
            pass

        def next(self):
            if forecast[len(self.data) - 1] <= 0:
                self.position.close()
            elif not self.position:
                self.buy(size=1 - 1e-9)

    high, low = np.maximum(open_, close), np.minimum(open_, close)
    prices = {"Open": open_, "High": high, "Low": low, "Close": close}
    frame = pd.DataFrame(prices, index=pd.date_range("2020-01-01", periods=300))
    for cost_bps, tolerance in ((0, 1e-7), (5, 5e-5)):
        theirs = Backtest(frame, LongFlat, cash=1e12, commission=cost_bps / 1e4).run()
        ours = run(forecast, close, open_, cost_bps=cost_bps).strategy.net
        np.testing.assert_allclose(ours.equity, theirs._equity_curve.Equity / 1e12, rtol=tolerance)
        assert ours.max_drawdown == pytest.approx(-theirs["Max. Drawdown [%]"] / 100, abs=1e-4)


def test_the_deflated_sharpe_ratio_takes_annualised_trials():
    view = run(*random_market(2, 400))
    net = view.strategy.net
    assert run(*random_market(2, 400), function=trial_sharpe) == net.sharpe
    returns, variance = net.equity[1:] / net.equity[:-1] - 1, np.var([net.sharpe, 0, -1], ddof=1)
    moments = stats.skew(returns), stats.kurtosis(returns, fisher=False)
    expected = deflate(net.sharpe / 365.25**0.5, 399, *moments, 3, variance / 365.25)
    assert deflated_sharpe(view, [net.sharpe, None, -1]) == pytest.approx(expected)
    assert deflated_sharpe(view, [net.sharpe]) > expected


def test_ruin_is_final():
    ours = run([-1] * 5, [1, 1, 3, 1, 0.1], rule="long_short").strategy
    assert ours.gross.equity.tolist() == [1, 1, 0, 0, 0]
    assert (ours.net.max_drawdown, ours.net.annual_return, ours.break_even_bps) == (1, -1, None)


def test_never_trading_has_no_sharpe_ratio():
    view = run([0, 0, 0], [1, 2, 3])
    assert view.strategy.net.sharpe is view.strategy.break_even_bps is None
    assert deflated_sharpe(view, [None]) is None


def test_the_view_runs_from_the_first_forecast_to_the_bar_after_the_last():
    assert (run([NAN, 1, 1, NAN, NAN], [1] * 5).ts // DAY).tolist() == [1, 2, 3]
    assert run([NAN, 1], [1, 1]) is run([NAN, NAN], [1, 1]) is run([1, 1], [-1, 0]) is None


@pytest.mark.parametrize(("options", "cure"), [({"rule": "top_k"}, "needs k"), ({"k": 2}, "no k")])
def test_k_must_suit_the_rule(options, cure):
    with pytest.raises(ValidationError, match=cure):
        Trading(**options)
