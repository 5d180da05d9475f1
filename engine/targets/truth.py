"""What a fold's forecasts are scored against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from walkfold.engine.arrays import Floats, Ints, expand
from walkfold.engine.gather import CHUNK, gather
from walkfold.engine.jit import inlined, kernel
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold
from walkfold.engine.targets.forward import forward_closes
from walkfold.engine.targets.kinds import Target


@dataclass(frozen=True, eq=False)
class Training:
    """The targets of a fold's training rows, symbol × horizon."""

    drift: Floats  # the mean change over the naive forecast
    n: Floats
    sst: Floats
    change_sst: Floats
    mean: Floats

    @classmethod
    def of(cls, problem: Problem, fold: Fold) -> Self:
        panel, horizons = problem.panel, np.array(fold.horizons)
        sums = np.zeros((5, len(fold.train), len(panel.horizons)))
        _summarise(panel.targets, panel.naive, problem.trainable, fold.train, sums)
        if problem.fixed_origin:
            # Training rows know one step, and k steps drift k times as far.
            sums = sums * np.stack([horizons, *[horizons == 1] * 3, horizons > 0])[:, None]
        return cls(*sums)


@dataclass(frozen=True, eq=False)
class Truth:
    """Flat arrays hold each symbol's horizon × row block."""

    fold: Fold
    target: Target
    rows: Ints  # the test bars
    actual: Floats  # NaN where it is unknown, or hidden in the holdout
    change: Floats  # less the naive forecast
    base: Floats  # the last close
    per_close: Floats  # turns an error into a share of the forward close
    training: Training

    @classmethod
    def of(cls, problem: Problem, fold: Fold) -> Self:
        panel, target = problem.panel, problem.panel.target
        rows = problem.usable[expand(fold.test)]
        forward, base = forward_closes(panel, fold, rows)
        actual = target.value(forward, base)
        change = actual - base if target.is_level else actual
        with np.errstate(divide="ignore"):
            per_close = target.per_close(forward, base)
        return cls(fold, target, rows, actual, change, base, per_close, Training.of(problem, fold))

    def sums(self) -> dict[str, Floats]:
        """The sums that all candidates share, symbol × horizon. A skipped symbol's are 0."""
        training, entered = self.training, self.fold.entered[:, None]
        test = np.zeros((6, *training.drift.shape))
        _test_sums(self.fold.test_offsets, self.actual, self.change, training.drift, test)
        names = ("n", "mean", "sst", "sum_a", "naive_sse", "drift_sse")
        train = {"drift": training.drift, "train_n": training.n, "train_sst": training.sst}
        return dict(zip(names, test, strict=True)) | {k: v * entered for k, v in train.items()}


@kernel
def _test_sums(offsets: Ints, actual: Floats, change: Floats, drift: Floats, out: Floats) -> None:
    """Over the known targets y and changes a: n, ȳ, Σ(y - ȳ)², Σa, Σa² and Σ(a - drift)²."""
    for s in range(len(drift)):
        size = offsets[s + 1] - offsets[s]
        for h in range(drift.shape[1]):
            first = offsets[s] * drift.shape[1] + h * size
            y, a = actual[first:], change[first:]
            n = sum_y = sst = sum_a = naive_sse = drift_sse = 0.0
            for i in range(size):
                known = y[i] == y[i]
                n += 1.0 if known else 0.0
                sum_y += y[i] if known else 0.0
            mean = sum_y / max(n, 1.0)
            for i in range(size):
                known = y[i] == y[i]
                sst += (y[i] - mean) ** 2 if known else 0.0
                sum_a += a[i] if known else 0.0
                naive_sse += a[i] ** 2 if known else 0.0
                drift_sse += (a[i] - drift[s, h]) ** 2 if known else 0.0
            out[0, s, h], out[1, s, h], out[2, s, h] = n, mean, sst
            out[3, s, h], out[4, s, h], out[5, s, h] = sum_a, naive_sse, drift_sse


@kernel
def _summarise(targets: Floats, naive: Floats, rows: Ints, spans: Ints, out: Floats) -> None:
    """Mean change, count, centred sums of squares of target and of change, and mean target."""
    y, base = np.empty(CHUNK), np.empty(CHUNK)
    sums, origin = np.empty((len(targets), 5)), np.empty(len(targets))
    for s in range(len(spans)):
        sums[:], n = 0.0, 0
        for g in range(spans.shape[1]):
            for start in range(spans[s, g, 0], spans[s, g, 1], CHUNK):
                chunk = rows[start : min(start + CHUNK, spans[s, g, 1])]
                gather(naive, chunk, 0.0, base)
                for h in range(len(targets)):
                    origin[h] = origin[h] if n else targets[h, chunk[0]]
                    gather(targets[h], chunk, 0.0, y)
                    _add_sums(y, base, len(chunk), origin[h], sums[h])
                n += len(chunk)
        for h in range(len(targets) if n else 0):
            sy, syy, changes, sc, scc = sums[h, 0], sums[h, 1], sums[h, 2], sums[h, 3], sums[h, 4]
            out[0, s, h], out[1, s, h] = sc / changes, n
            out[2, s, h] = max(syy - sy * sy / n, 0.0)
            out[3, s, h] = max(scc - sc * sc / changes, 0.0) * n / changes
            out[4, s, h] = origin[h] + sy / n


@inlined
def _add_sums(y: Floats, base: Floats, n: int, origin: float, sums: Floats) -> None:
    sy = syy = changes = sc = scc = 0.0
    for i in range(n):
        known = base[i] == base[i]  # at horizon 0 the first bar has no close before it
        change = y[i] - base[i] if known else 0.0
        sy += y[i] - origin
        syy += (y[i] - origin) ** 2
        changes += 1.0 if known else 0.0
        sc += change
        scc += change * change
    sums[0] += sy
    sums[1] += syy
    sums[2] += changes
    sums[3] += sc
    sums[4] += scc
