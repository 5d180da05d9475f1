"""A fold's weighted squared errors added over symbols at each time, which the verdict tests."""

from collections.abc import Sequence

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Singles
from walkfold.engine.jit import kernel
from walkfold.engine.splits.fold import Fold
from walkfold.engine.stats.skill import symbol_weights
from walkfold.engine.targets.truth import Truth


def fold_weights(truth: Truth) -> tuple[Floats, Bools]:
    """As `symbol_weights`. They follow from this fold alone, so its files outlast the night."""
    fold, sums = truth.fold, truth.sums()
    training = truth.training
    train_mse = training.change_sst / training.n.clip(1) + training.drift**2
    train_mse *= fold.entered[:, None]
    # From a fixed origin the training rows know the first step alone.
    train_mse = np.maximum.accumulate(train_mse, axis=1)
    unit = np.ones((len(train_mse), 1))
    if truth.target.is_level:  # the square of a typical value, or the dearest would decide alone
        first = fold.test_offsets[:-1][fold.entered] * len(fold.horizons)
        variance = training.sst[fold.entered, 0] / training.n[fold.entered, 0]
        unit[fold.entered, 0] = truth.base[first] ** 2 + variance
    return symbol_weights(train_mse, sums["naive_sse"], sums["n"], np.where(unit > 0, unit, 1))


def losses_by_point(
    fold: Fold, point: Ints, actual: Floats, changes: Sequence[Singles], weights: Floats
) -> Floats:
    """Candidate × horizon × point, where `point` is each test row's. NaN if no target is known."""
    shape = (len(fold.horizons), int(point.max(initial=-1)) + 1)
    counts, sums = np.zeros(shape), np.zeros((len(changes), *shape))
    # With every forecast 1 too high, the squared errors are the counts.
    zeros = np.zeros(fold.size, np.float32)
    _add(fold.test_offsets, point, 0 * actual - 1, zeros, np.ones_like(weights), counts)
    for change, out in zip(changes, sums, strict=True):
        _add(fold.test_offsets, point, actual, change, weights, out)
    return np.where(counts > 0, sums, np.nan)


@kernel
def _add(
    offsets: Ints, point: Ints, actual: Floats, predicted: Singles, weight: Floats, out: Floats
) -> None:
    """out[h, point[i]] += weight[s, h]·(predicted - actual)², where the actual is known."""
    for s in range(len(weight)):
        own = point[offsets[s] : offsets[s + 1]].view(np.uint64)
        for h in range(len(out)):
            first = offsets[s] * len(out) + h * len(own)
            forecast, outcome = predicted[first:], actual[first:]
            scale, total = weight[s, h], 0.0
            for i in range(len(own)):
                error = forecast[i] - outcome[i]
                total += error * error if error == error else 0.0
                if i + 1 == len(own) or own[i + 1] != own[i]:
                    out[h, own[i]] += scale * total
                    total = 0.0
