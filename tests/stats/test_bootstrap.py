from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from walkfold.engine.stats.bootstrap import corrected_p_values
from walkfold.engine.stats.verdict import judge


def test_p_values_match_t_statistics_under_every_pattern_of_signs():
    rng = np.random.default_rng(0)
    baseline = 10 + rng.random((2, 8))
    saved = rng.normal(0.6, 1, size=(2, 3, 8))
    signs = np.array(list(product((-1, 1), repeat=8)), dtype=np.float32)

    def t(blocks):
        return blocks.mean(axis=-1) / blocks.std(axis=-1)

    largest = np.array([t(saved * each).max() for each in signs])
    expected = (1 + (largest >= t(saved)[..., None]).sum(axis=-1)) / 257
    found = corrected_p_values(
        list(baseline), list(baseline[:, None] - saved), np.zeros(2), signs.T
    )
    np.testing.assert_allclose(found, expected)


def test_the_same_block_sums_count_for_less_when_targets_overlap(losses_of):
    saved = np.random.default_rng(0).normal(size=32)
    saved += 2.2 / 32**0.5 - saved.mean()
    naive, model = np.full(960, 9.0), 9 - np.repeat(saved, 30)
    # The horizon of 10 bars holds both to 32 blocks.
    losses = losses_of((1, 10), naive=[naive, naive], model=[model, model])
    short, long = judge(losses, "model", "naive", ()).by_horizon
    t = saved.sum() / np.linalg.norm(saved)
    assert short.p_vs_naive == pytest.approx(norm.sf(t), abs=0.005)
    assert long.p_vs_naive == pytest.approx(norm.sf(t * (1 - 9 / 30) ** 0.5), abs=0.005)
    assert long.p_vs_naive > short.p_vs_naive


@pytest.mark.parametrize("t", [1.5, 2.2, 3.0])
def test_p_value_is_near_that_of_arch_reality_check(losses_of, t):
    from arch.bootstrap import SPA

    rng = np.random.default_rng(1)
    noise = rng.normal(size=(9, 1_921)) + rng.normal(size=1_921)
    saved = noise[:, 1:] + noise[:, :-1]
    saved -= saved.mean(axis=1, keepdims=True)
    saved[0] += t * saved[0].reshape(64, 30).mean(axis=1).std() / 8
    naive = 50 + rng.random(1_920)
    models = naive - saved

    losses = losses_of(naive=naive, **{f"m{i}": each for i, each in enumerate(models)})
    ours = judge(losses, "m0", "naive", ()).p_vs_naive

    def theirs(baseline, rivals, block):
        check = SPA(baseline, rivals.T, block_size=block, reps=1_000, bootstrap="circular", seed=0)
        check.compute()
        return check.pvalues["upper"]

    sums = naive.reshape(64, 30).sum(axis=1), models.reshape(9, 64, 30).sum(axis=2)
    assert ours == pytest.approx(theirs(*sums, block=1), rel=0.1, abs=0.015)
    # With blocks of its own, arch estimates each standard error a little differently.
    assert ours == pytest.approx(theirs(naive, models, block=30), rel=0.4, abs=0.015)
