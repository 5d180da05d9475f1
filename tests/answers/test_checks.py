"""Artefacts that pass the test of accuracy, and the checks and baselines that catch them."""

import numpy as np
import pandas as pd
import pytest

import walkfold

from artefacts import (
    ARTEFACTS,
    LABEL,
    PRICES,
    SIGNALS,
    forward_return,
    level,
    noisy_future,
    pooled_noise_p_value,
    with_ticks,
)
from nulls import POOLED
from prices import walks


def failed(results):
    return results.checks.query("not passed").name.tolist()


@pytest.mark.parametrize("name", ARTEFACTS)
def test_an_artefact_is_not_predictive(name):
    seeds = range(1 if "fixed origin" in name else 3)
    assert "predictive" not in {ARTEFACTS[name].outcome(seed) for seed in seeds}


@pytest.mark.parametrize("name", SIGNALS)
def test_a_signal_passes_every_check(name):
    assert {SIGNALS[name].outcome(seed) for seed in range(3)} == {"predictive"}


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("a noisy copy of the next return as a column", "plausible_skill"),
        ("triple-barrier labels as the target", "target_known_in_time"),
        ("a forward return as the target", "target_known_in_time"),
        ("20 ticks of ×1.3", "holds_without_findings"),
        ("20 ticks of ×1.3, three bars each", "holds_without_findings"),
    ],
)
def test_the_failed_check_is_the_verdicts_first_sentence(name, check):
    results = ARTEFACTS[name].backtest(0)
    assert (results.verdict, failed(results)) == ("suspect", [check])
    assert results.explanation.startswith(results.checks.set_index("name").detail[check])
    assert not {"predictive", "drift only"} & set(results.horizon_verdicts.verdict)


def test_closes_divided_by_a_hundred_are_never_drift():
    outcomes = {ARTEFACTS["6 closes a symbol divided by 100"].outcome(seed) for seed in range(5)}
    assert outcomes == {"suspect", "no evidence"}


def test_weighing_down_real_jumps_makes_no_drift():
    runs = [
        ARTEFACTS["rare jumps up, paid for by a drift down"].backtest(seed) for seed in range(6)
    ]
    assert {results.verdict for results in runs} == {"suspect", "no evidence"}
    assert ["wild_moves_agree"] in [failed(results) for results in runs]


def test_a_signal_outlives_one_wild_symbol():
    frame = walks(8, 1_000, ar=0.3)
    frame.loc[[500, 800], PRICES] *= 100
    assert walkfold.backtest(frame).verdict == "predictive"


def test_rows_that_touch_a_tick_are_counted_and_still_scored():
    frame = walks(4, 1_000, ar=0.35)
    frame.loc[700, PRICES] *= 1.1
    sections = {"features": {"returns": [1, 30]}, "split": {"train": 500, "test": 250}}
    results = walkfold.backtest(frame, target={"horizons": [1, 3]}, **sections)
    detail = results.checks.set_index("name").detail["holds_without_findings"]
    # Three rows before it, its own, and 31 whose window reaches it or the return from it.
    assert "the 35 of 2,000 test rows" in detail
    assert set(results.leaderboard.n) == {4 * (499 + 497)}


def test_the_next_close_under_noise_is_suspect_as_a_level_too():
    frame = noisy_future(0).eval("hint = close * (1 + hint / 2)")[
        ["symbol", "date", "close", "hint"]
    ]
    sections = {"target": {"kind": "close"}, "features": {"columns": ["close", "hint"]}}
    assert failed(walkfold.backtest(frame, "linear", **sections)) == ["plausible_skill"]


@pytest.mark.parametrize("kind", ["close", "return"])
def test_airline_passengers_are_predictive_however_great_the_skill(shared, kind):
    results = walkfold.backtest(
        pd.read_csv(shared / "reference" / "AirPassengers.csv"),
        target={"kind": kind},
        features={"lags": {"close": [0, 11, 12]}, "seasonal": ["month"]},
        split={"train": 48, "test": 12},
    )
    assert results.verdict == "predictive"
    assert results.leaderboard.skill[0] > 0.8


def test_a_target_made_from_earlier_prices_is_known_in_time():
    frame = walks(2, 1_000, ar=-0.2)
    frame["trailing"] = frame.groupby("symbol").close.pct_change(5)
    assert walkfold.backtest(frame, **level("trailing")).verdict == "predictive"
    # Yesterday's one-bar label is known today.
    results = walkfold.backtest(forward_return(0, days=1), **LABEL)
    assert (results.verdict, failed(results)) == ("drift only", [])


def test_ticks_in_a_price_of_another_name_are_found():
    frame = with_ticks(0)[["symbol", "date", "close", "volume"]].rename(columns={"close": "rate"})
    results = walkfold.backtest(frame, POOLED, target={"column": "rate"})
    assert "holds_without_findings" in failed(results)


def test_clark_west_does_not_take_the_panels_drift_for_a_signal():
    assert np.median([pooled_noise_p_value(seed) for seed in range(5)]) > 0.1
