"""Known traps, on real prices and on random walks, through the whole backtest."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import walkfold

from prices import walks

CALIBRATION = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "calibration.py")
NINE = [
    {"estimator": "ridge", "grid": {"alpha": [1, 100, 10_000]}},
    {"estimator": "elastic_net", "grid": {"alpha": [1e-4, 1e-3, 1e-2], "l1_ratio": [0.1, 0.9]}},
]


@pytest.mark.parametrize("market", CALIBRATION["MARKETS"], ids=lambda market: market.name)
def test_a_small_calibration_finds_planted_signals_alone(market):
    tally = CALIBRATION["calibrate"](market, 4 if market.planted else 8)
    assert tally.passes(market), tally
    assert tally.coverage == pytest.approx([0.88] * 3, abs=0.06)


def test_big_technology_stocks_owe_their_skill_to_drift(shared):
    frame = pd.read_csv(shared / "reference" / "big_tech_stock_prices.csv")
    results = walkfold.backtest(
        frame, NINE, target={"horizons": [1, 5, 21]}, split={"train": "3y", "test": "3mo"}
    )
    [verdict] = results.verdicts.itertuples()
    skill = results.leaderboard.set_index("candidate").skill
    # The reference figures average the symbols' own skills.
    scores = results.scores.query("part == 'test'").eval("sse = n * mse")
    sse = scores.pivot_table("sse", ["symbol", "horizon"], "candidate", aggfunc="sum")
    plain = (1 - sse.div(sse.naive, axis=0)).mean()
    for name, reference in (("drift", 0.0135), (verdict.candidate, 0.015)):
        assert plain[name] == pytest.approx(reference, abs=0.0005)
        assert skill[name] == pytest.approx(reference, abs=0.001)
    assert verdict.verdict == "no evidence"
    assert min(verdict.p_vs_naive, verdict.p_vs_drift) > 0.05
    assert verdict.pbo < 0.05  # the ranking is stable, which endorses nothing


def test_rising_random_walks_beat_naive_and_never_drift():
    verdicts = pd.concat(
        walkfold.backtest(
            walks(14, 2_500, seed, drift=0.2 / 252),
            NINE,
            target={"horizons": [1, 5, 21]},
            split={"train": "3y", "test": "1y"},
        ).verdicts
        for seed in range(7)
    )
    assert (verdicts.p_vs_naive <= 0.01).sum() >= 6
    assert set(verdicts.verdict) == {"drift only"}


def test_clark_west_finds_a_weak_signal_that_diebold_mariano_misses():
    ridge = {"estimator": "ridge", "params": {"alpha": 1}}
    split = {"train": 750, "test": 750}
    tests = pd.concat(
        walkfold.backtest(walks(1, 3_000, seed, ar=0.06), ridge, split=split).horizon_verdicts
        for seed in range(20)
    )
    found_by_dm = np.mean((tests.dm_vs_naive > 0) & (tests.dm_p_vs_naive <= 0.05))
    found_by_cw = np.mean(tests.cw_p_vs_naive <= 0.05)
    assert found_by_dm <= 0.15
    assert found_by_cw >= 0.4


def test_costs_turn_hourly_bitcoins_profit_into_a_loss(shared):
    results = walkfold.backtest(
        pd.read_csv(shared / "reference" / "gemini_BTCUSD_1hr.csv", skiprows=1),
        NINE,
        target={"horizons": [1, 5, 21]},
        split={"train": "1y", "test": "3mo"},
        trading={"rule": "long_short", "cost_bps": 5},
    )
    strategy = results.trading.set_index("account").loc["strategy"]
    assert strategy.sharpe_before_costs == pytest.approx(1.5, abs=0.2)
    assert strategy.sharpe == pytest.approx(-2, abs=0.4)
    assert strategy.break_even_bps < 5
