"""A fold's squared errors averaged over symbols at each time, which the verdict tests."""

from collections.abc import Sequence

import numpy as np

from walkfold.engine.arrays import Floats, Ints, Singles
from walkfold.engine.jit import kernel
from walkfold.engine.truth import Truth


def losses_by_point(truth: Truth, point: Ints, changes: Sequence[Singles]) -> Floats:
    """Candidate × horizon × point, where `point` is each test row's. NaN if no target is known."""
    fold = truth.fold
    weight = np.ones_like(truth.drift)
    if truth.kind == "close" and len(weight) > 1:
        # Or the dearest symbol would decide alone. The scale comes from training rows only.
        scale = (truth.train_change_sst / truth.train_n.clip(1) + truth.drift**2).mean(1)[:, None]
        weight = np.divide(weight, scale, out=0 * weight, where=scale > 0)
    shape = (len(fold.horizons), int(point.max(initial=-1)) + 1)
    sums = np.zeros((len(changes) + 1, *shape))
    # With every forecast 1 too high, the squared errors are the counts.
    terms = [(0 * truth.change - 1, np.zeros(fold.size, np.float32), np.ones_like(weight))]
    for term, out in zip(
        [*terms, *((truth.change, c, weight) for c in changes)], sums, strict=True
    ):
        _add(fold.test_offsets, point, *term, out)
    mean: Floats = sums[1:] / np.where(sums[0] > 0, sums[0], np.nan)
    return mean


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
