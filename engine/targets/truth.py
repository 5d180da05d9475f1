"""What a fold's forecasts are scored against, and the baselines' forecasts."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats, Ints, expand
from walkfold.engine.gather import CHUNK, gather
from walkfold.engine.jit import inlined, kernel
from walkfold.engine.models.fit import Fit
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold
from walkfold.engine.targets.forward import forward_closes
from walkfold.engine.targets.panel import to_target
from walkfold.experiment.candidates import Candidate
from walkfold.experiment.spec import Kind


@dataclass(frozen=True, eq=False)
class Truth:
    """Flat arrays hold each symbol's horizon × row block; the others are symbol × horizon."""

    fold: Fold
    kind: Kind
    rows: Ints  # the test bars
    actual: Floats  # NaN where it is unknown, or hidden in the holdout
    change: Floats  # less the naive forecast
    base: Floats  # the last close
    per_close: Floats  # turns an error into a share of the forward close
    drift: Floats
    train_n: Floats
    train_sst: Floats
    train_change_sst: Floats
    train_mean: Floats

    @classmethod
    def of(cls, problem: Problem, fold: Fold) -> "Truth":
        panel, horizons = problem.panel, np.array(fold.horizons)
        rows = problem.usable[expand(fold.test)]
        forward, base = forward_closes(panel, fold, rows)
        actual = to_target(panel.kind, forward, base)
        change = actual - base if panel.kind == "close" else actual
        with np.errstate(divide="ignore"):
            per_close = np.abs((1 if panel.kind == "close" else base) / forward)
        train = np.zeros((5, len(fold.train), len(panel.horizons)))
        _summarise(panel.targets, panel.naive, problem.trainable, fold.train, train)
        if problem.fixed_origin:
            # Training rows know one step, and k steps drift k times as far.
            train = train * np.stack([horizons, *[horizons == 1] * 3, horizons > 0])[:, None]
        return cls(fold, panel.kind, rows, actual, change, base, per_close, *train)

    def spread(self, values: Floats, symbols: Ints) -> Floats:
        """A symbol × horizon array as flat blocks."""
        sizes = self.fold.test_sizes[symbols]
        return np.repeat(values[symbols].ravel(), np.repeat(sizes, len(self.fold.horizons)))

    def baseline(self, candidate: Candidate, symbols: Ints) -> Fit:
        of_level = candidate.method == "mean"
        mean = self.train_mean if of_level else self.drift
        forecast = np.zeros_like(mean) if candidate.method == "naive" else mean
        if candidate.pooled:
            weights = self.fold.train_sizes[symbols]
            forecast = 0 * mean + np.average(mean[symbols], axis=0, weights=weights)
        sst = self.train_sst if of_level else self.train_change_sst
        sse = sst + self.train_n * (forecast - mean) ** 2
        change = self.spread(forecast, symbols)
        if of_level:
            change -= self.base[self.fold.places(symbols)]
        return Fit(change, sse[symbols])

    def sums(self) -> dict[str, Floats]:
        """The sums that all candidates share, symbol × horizon."""
        test = np.zeros((6, *self.drift.shape))
        _test_sums(self.fold.test_offsets, self.actual, self.change, self.drift, test)
        names = ("n", "mean", "sst", "sum_a", "naive_sse", "drift_sse")
        train = {"drift": self.drift, "train_n": self.train_n, "train_sst": self.train_sst}
        return dict(zip(names, test, strict=True)) | train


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
