import subprocess
import sys

import numpy as np
import pytest

from walkfold.engine.stats.verdict import Check, checked, judge

N = 960
NAIVE = 10 + np.random.default_rng(0).random(N)


def saving(mean, seed):
    """Losses below naive's by exactly `mean`, with a standard error near 0.03."""
    noise = np.random.default_rng(seed).normal(size=N)
    return NAIVE - mean - noise + noise.mean()


def test_beating_both_baselines_is_predictive(losses_of):
    losses = losses_of(naive=NAIVE, drift=saving(0, 1), model=saving(1.05, 2))
    verdict = judge(losses, "model", "naive", ("drift",))
    assert (verdict.verdict, verdict.horizon, verdict.trials) == ("predictive", 1, 1)
    assert verdict.sentence == (
        "At horizon 1, model beats both naive and drift: its skill is +9.98% against naive "
        "(p = 0.0005) and +9.98% against drift (p = 0.0005). The p-values are corrected for the "
        "1 candidate tried."
    )
    assert verdict.by_horizon[0].skill == pytest.approx(1.05 / NAIVE.mean())


@pytest.mark.parametrize("rounding", [0, 1e-7])
def test_a_model_that_is_drift_rounded_is_drift_only(losses_of, rounding):
    drift = saving(1, 1)
    losses = losses_of(naive=NAIVE, drift=drift, lasso=drift * (1 - rounding))
    verdict = judge(losses, "lasso", "naive", ("drift",))
    assert (verdict.verdict, verdict.p_vs_naive, verdict.p_vs_drift) == ("drift only", 0.0005, 1)


def test_every_drift_must_be_beaten(losses_of):
    losses = losses_of(naive=NAIVE, drift=saving(0, 1), pooled=saving(1, 2), model=saving(1, 3))
    verdict = judge(losses, "model", "naive", ("drift", "pooled"))
    assert verdict.verdict == "drift only"
    assert verdict.by_horizon[0].skill_vs_drift == pytest.approx(0, abs=1e-12)


def test_beating_drift_alone_is_no_evidence(losses_of):
    losses = losses_of(naive=NAIVE, drift=saving(-1, 1), model=saving(0, 2))
    verdict = judge(losses, "model", "naive", ("drift",))
    assert verdict.verdict == "no evidence"
    assert "beats drift but is not shown to beat naive" in verdict.sentence


def test_the_baselines_must_be_beaten_at_one_horizon(losses_of):
    drift, model = [saving(1, 1), saving(-1, 2)], [saving(1, 3), saving(0, 4)]
    losses = losses_of((1, 2), naive=[NAIVE, NAIVE], drift=drift, model=model)
    verdict = judge(losses, "model", "naive", ("drift",))
    assert [each.verdict for each in verdict.by_horizon] == ["drift only", "no evidence"]
    assert (verdict.verdict, verdict.horizon) == ("drift only", 1)
    assert "across the 2 horizons" in verdict.by_horizon[1].sentence


def test_more_trials_weaken_the_same_result_and_copies_do_not(losses_of):
    def p(**others):
        losses = losses_of(naive=NAIVE, drift=NAIVE, model=saving(0.08, 2), **others)
        return judge(losses, "model", "naive", ("drift",)).p_vs_naive

    assert p() < 0.02
    assert p(**{f"m{i}": saving(0, 10 + i) for i in range(100)}) > 0.2
    assert p(copy=saving(0.08, 2), zero=NAIVE, exploded=NAIVE * np.inf, huge=NAIVE * 1e300) == p()


def test_a_horizon_scale_changes_nothing_and_the_seed_decides_the_draws(losses_of):
    def verdict(scale, seed):
        scales = np.array([[1], [scale]])
        model = [saving(0.03, 2), saving(0.05, 3)] * scales
        losses = losses_of((0, 5), naive=NAIVE * scales, drift=NAIVE * scales, model=model)
        return judge(losses, "model", "naive", ("drift",), seed).p_vs_naive

    assert verdict(1, 0) == verdict(1e-12, 0) != verdict(1, 1)


def test_unknown_targets_are_left_out(losses_of):
    gaps = np.where(np.arange(N) % 7 == 3, np.nan, 1)
    model = saving(0.05, 2)
    holed = losses_of(naive=NAIVE * gaps, model=model * gaps)
    whole = losses_of(naive=NAIVE[gaps == 1], model=model[gaps == 1])
    assert judge(holed, "model", "naive", ()) == judge(whole, "model", "naive", ())


@pytest.mark.parametrize(
    ("horizons", "bars_per_point", "blocks"),
    [
        ((0, 1), 1, [64, 64]),
        ((1, 8), 1, [40, 40]),
        ((1, 21, 40, 41), 1, [32, 15, 8, 0]),
        ((1, 41), 10, [64, 64]),
    ],
)
def test_blocks_span_three_overlaps(losses_of, horizons, bars_per_point, blocks):
    naive, model = ([each] * len(horizons) for each in (NAIVE, saving(1, 2)))
    losses = losses_of(horizons, bars_per_point=bars_per_point, naive=naive, model=model)
    verdict = judge(losses, "model", "naive", ())
    assert [each.blocks for each in verdict.by_horizon] == blocks
    assert ("too little data to test horizon 41" in verdict.sentence) == (0 in blocks)


@pytest.mark.parametrize("points", [0, 1, 119])
def test_too_little_data_gives_no_p_values_and_says_why(losses_of, points):
    losses = losses_of((5,), naive=NAIVE[:points], drift=NAIVE[:points], model=np.zeros(points))
    verdict = judge(losses, "model", "naive", ("drift",))
    assert (verdict.verdict, verdict.p_vs_naive, verdict.p_vs_drift) == ("no evidence", None, None)
    assert f"needs 120 test timestamps with a known target, and has {points}." in verdict.sentence


def test_a_constant_price_leaves_nothing_to_beat(losses_of):
    losses = losses_of(naive=np.zeros(N), drift=np.zeros(N), model=np.zeros(N))
    verdict = judge(losses, "model", "naive", ("drift",))
    assert verdict.p_vs_naive is None
    assert "nothing to beat" in verdict.sentence


@pytest.mark.parametrize(("gain", "label"), [(1, "drift only"), (0, "no evidence")])
def test_without_a_model_the_baselines_are_still_compared(losses_of, gain, label):
    verdict = judge(losses_of(naive=NAIVE, drift=saving(gain, 1)), None, "naive", ("drift",))
    assert (verdict.verdict, verdict.p_vs_naive, verdict.trials) == (label, None, 0)
    assert verdict.sentence.startswith("No model finished")


def test_a_lower_ranked_candidate_that_wins_one_horizon_earns_the_verdict(losses_of):
    both = [NAIVE, NAIVE]
    losses = losses_of(
        (1, 5), naive=both, drift=both, zero=both, bold=[saving(1.05, 1), saving(-3, 2)]
    )
    verdict = judge(losses, "zero", "naive", ("drift",))
    assert verdict == judge(losses, "bold", "naive", ("drift",))
    assert (verdict.verdict, verdict.candidate) == ("predictive", "bold")
    assert "bold beats both naive and drift: its skill is +9.98%" in verdict.sentence


@pytest.fixture
def each_wins_a_horizon(losses_of):
    both, wins = [NAIVE, NAIVE], [saving(1, 1), saving(-3, 2)]
    losses = losses_of((1, 5), naive=both, drift=both, short=wins, long=wins[::-1])
    return judge(losses, "short", "naive", ("drift",))


def test_a_horizon_that_another_candidate_earns_names_it(each_wins_a_horizon):
    first, second = each_wins_a_horizon.by_horizon
    assert (first.challenger, second.challenger, second.verdict) == (None, "long", "predictive")
    assert "But long beats both" in second.sentence


def test_a_failed_check_comes_first_and_a_doubted_horizon_falls_alone(each_wins_a_horizon):
    failed = checked(each_wins_a_horizon, [Check("a", True, "Fine."), Check("b", False, "Bad.")])
    assert {failed.verdict, *(each.verdict for each in failed.by_horizon)} == {"suspect"}
    assert failed.sentence.startswith("Bad. So it is not called `predictive`.")
    doubted = checked(each_wins_a_horizon, [Check("a", True, "Fine.", doubted=(5,))])
    assert [each.verdict for each in doubted.by_horizon] == ["predictive", "suspect"]
    assert doubted.sentence.endswith("It is predictive at horizon 1.")


def test_drift_is_not_said_to_beat_naive_if_its_skill_is_negative(losses_of):
    losses = losses_of((1, 2), naive=[NAIVE, NAIVE], drift=[saving(1, 1), saving(-3, 2)])
    assert judge(losses, None, "naive", ("drift",)).verdict == "no evidence"


def test_the_statistics_import_no_heavy_library():
    script = """
import importlib, pkgutil, sys
from walkfold.engine import stats
for module in pkgutil.iter_modules(stats.__path__, stats.__name__ + "."):
    importlib.import_module(module.name)
print(sorted({"arch", "numba", "pandas", "scipy", "statsmodels"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
