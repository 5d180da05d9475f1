"""One skill on every table, which no single symbol decides."""

import numpy as np
import pandas as pd
import pytest

import walkfold

from artefacts import PRICES
from nulls import POOLED
from prices import walks

SECTIONS = {"features": {"returns": [1]}, "split": {"train": 400, "test": 200}}
FAINT = {"estimator": "ridge", "params": {"relative_alpha": 0.01}}


def skills(frame, model=FAINT, **sections):
    results = walkfold.backtest(frame, model, **SECTIONS | sections)
    return results.leaderboard.set_index("candidate").skill


def odd_symbol(oddity):
    frame = walks(1, 1_000, seed=9).assign(symbol="odd")
    if oddity in ("calm", "volatile"):
        frame[PRICES] = (frame[PRICES] / 100) ** (1e-4 if oddity == "calm" else 20)
    else:
        frame.loc[100 if oddity == "tick in training" else 700, PRICES] /= 100
    return frame


@pytest.mark.parametrize(
    ("kind", "oddity"),
    [
        *[("return", each) for each in ("calm", "volatile", "tick in training", "tick in a test")],
        *[("close", each) for each in ("calm", "volatile")],
    ],
)
def test_one_odd_symbol_in_nine_moves_the_skill_little(oddity, kind):
    frame = walks(8, 1_000, ar=0.3)
    model = {"estimator": "linear"}
    features = {"returns": [1], "columns": ["close"]} if kind == "close" else {"returns": [1]}
    plain, mixed = (
        skills(each, model, target={"kind": kind}, features=features)
        for each in (frame, pd.concat([frame, odd_symbol(oddity)]))
    )
    assert plain["linear"] > 0.05
    assert mixed["linear"] == pytest.approx(plain["linear"], rel=0.3)
    assert mixed["drift"] == pytest.approx(plain["drift"], abs=0.005)


def test_a_pooled_models_errors_on_a_near_constant_symbol_count_at_their_size():
    frame = walks(8, 1_000, ar=0.3, drift=0.001)
    plain, mixed = (
        skills(each, FAINT | POOLED) for each in (frame, pd.concat([frame, odd_symbol("calm")]))
    )
    assert mixed["ridge"] == pytest.approx(plain["ridge"], abs=0.005)


def test_weights_scale_the_more_volatile_symbols_down_to_the_median_in_training():
    frame = walks(5, 700)
    frame["close"] **= 1 + frame.symbol.str[1].astype(int)
    results = walkfold.backtest(frame, FAINT, **SECTIONS)
    train = results.scores.query("candidate == 'naive' and part == 'train'")
    scale = train.pivot(index="fold", columns="symbol", values="mse")
    expected = scale.rdiv(scale.median(axis=1), axis=0).clip(upper=1)
    found = results.skill_weights.pivot(index="fold", columns="symbol", values="weight")
    np.testing.assert_allclose(found, expected)


def test_the_steps_from_a_fixed_origin_are_pooled():
    results = walkfold.backtest(
        walks(1, 120, freq="MS"),
        {"estimator": "seasonal_naive", "params": {"period": 12}},
        target={"kind": "close"},
        split={"scheme": "time_series", "n_splits": 4, "origin": "fixed"},
    )
    rows = results.predictions.eval("loss = (predicted - actual) ** 2")
    sums = rows.pivot_table("loss", rows.ts.dt.year, "candidate", aggfunc="sum")
    by_year = 1 - sums.seasonal_naive / sums.naive
    np.testing.assert_allclose(results.skill_by_year.skill, by_year, atol=1e-5)
    board = results.leaderboard.set_index("candidate")
    np.testing.assert_allclose(
        board.skill[sums.columns], 1 - sums.sum() / sums.naive.sum(), atol=1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_rank_by_cannot_flip_a_verdict(seed):
    frame = walks(3, 1_500, seed, ar=0.13)
    grid = {"estimator": "ridge", "grid": {"relative_alpha": [0, 1, 1_000]}}
    runs = [
        walkfold.backtest(frame, grid, target={"horizons": [1, 10]}, score={"rank_by": metric})
        for metric in ("skill", "hit_rate", "ic", "mae")
    ]
    assert len({tuple(results.horizon_verdicts.verdict) for results in runs}) == 1
