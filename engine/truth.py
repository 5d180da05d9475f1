"""What a fold's forecasts are scored against, and the two baselines' forecasts."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats, Ints, groups_of
from walkfold.engine.candidates import Candidate
from walkfold.engine.folds import Fold, expand
from walkfold.engine.jit import kernel
from walkfold.engine.models.fit import Fit
from walkfold.engine.panel import to_target
from walkfold.engine.spec import Kind
from walkfold.engine.study import Study


@dataclass(frozen=True, eq=False)
class Truth:
    """Flat arrays hold each symbol's horizon × row block; the others are symbol × horizon."""

    fold: Fold
    kind: Kind
    rows: Ints  # the test bars
    actual: Floats  # NaN where it is unknown, or hidden in the holdout
    change: Floats  # less the naive forecast
    per_close: Floats  # turns an error into a share of the forward close
    drift: Floats
    train_n: Floats
    train_sst: Floats
    train_change_sst: Floats

    @classmethod
    def of(cls, study: Study, fold: Fold) -> "Truth":
        panel, horizons = study.panel, np.array(fold.horizons)
        rows = study.usable[expand(fold.test)]
        forward, now, base = np.empty((3, fold.size))
        earliest = fold.window.test[0][0]
        _look_up(
            panel.series,
            panel.base,
            panel.bars.ts,
            rows,
            fold.test_offsets,
            horizons,
            earliest,
            fold.known_until,
            forward,
            now,
            base,
        )
        actual = np.where(np.isnan(base), np.nan, to_target(panel.kind, forward, now))
        change = actual - base if panel.kind == "close" else actual
        with np.errstate(divide="ignore"):
            per_close = 1 / np.abs(actual if panel.kind == "close" else 1 + actual)
        per_close[np.isnan(actual)] = 0
        train = np.zeros((4, len(fold.train), len(panel.horizons)))
        _summarise(panel.targets, panel.naive, study.trainable, fold.train, train)
        if study.fixed_origin:
            # Training rows know one step, and k steps drift k times as far.
            train = train * np.stack([horizons, *[horizons == 1] * 3])[:, None]
        return cls(fold, panel.kind, rows, actual, change, per_close, *train)

    def spread(self, values: Floats, symbols: Ints) -> Floats:
        """A symbol × horizon array as flat blocks."""
        sizes = np.diff(self.fold.test_offsets)[symbols]
        return np.repeat(values[symbols].ravel(), np.repeat(sizes, len(self.fold.horizons)))

    def baseline(self, candidate: Candidate, symbols: Ints) -> Fit:
        level = self.drift if candidate.method == "drift" else np.zeros_like(self.drift)
        if candidate.pooled:
            weights = self.fold.train_sizes[symbols]
            level = 0 * level + np.average(level[symbols], axis=0, weights=weights)
        sse = self.train_change_sst + self.train_n * (level - self.drift) ** 2
        return Fit(self.spread(level, symbols), sse[symbols])

    def sums(self) -> dict[str, Floats]:
        """The sums that all candidates share, symbol × horizon."""
        fold = self.fold
        symbols, shape = np.flatnonzero(fold.entered), self.drift.shape
        sizes = np.diff(fold.test_offsets)[symbols].repeat(shape[1])
        known = ~np.isnan(self.actual)

        def total(values: Floats) -> Floats:
            sums = np.zeros(shape)
            if len(symbols):
                flat = np.add.reduceat(np.where(known, values, 0), np.cumsum(sizes) - sizes)
                sums[symbols] = flat.reshape(-1, shape[1])
            return sums

        n = total(np.ones(1))
        mean = total(self.actual) / n.clip(1)
        return {
            "n": n,
            "mean": mean,
            "sst": total((self.actual - self.spread(mean, symbols)) ** 2),
            "sum_a": total(self.change),
            "naive_sse": total(self.change**2),
            "drift_sse": total((self.change - self.spread(self.drift, symbols)) ** 2),
            "drift": self.drift,
            "train_n": self.train_n,
            "train_sst": self.train_sst,
        }

    @property
    def owner(self) -> Ints:
        return groups_of(self.fold.test_offsets)


@kernel
def _look_up(
    series: Floats,
    bases: Floats,
    ts: Ints,
    rows: Ints,
    offsets: Ints,
    horizons: Ints,
    earliest: int,
    until: Ints,
    forward: Floats,
    now: Floats,
    base: Floats,
) -> None:
    at = 0
    for s in range(len(until)):
        for h in horizons:
            for row in rows[offsets[s] : offsets[s + 1]]:
                scored = row + h < until[s] and ts[row + h] >= earliest
                forward[at] = series[row + h] if scored else np.nan
                now[at], base[at] = series[row], bases[row]
                at += 1


@kernel
def _summarise(targets: Floats, naive: Floats, rows: Ints, spans: Ints, out: Floats) -> None:
    """The mean change, the count, and the centred sums of squares of target and of change."""
    for s in range(len(spans)):
        for h in range(len(targets)):
            n = changes = sy = syy = sc = scc = 0.0
            origin = np.nan
            for g in range(spans.shape[1]):
                own = rows[spans[s, g, 0] : spans[s, g, 1]].view(np.uint64)
                if len(own) and n == 0:
                    origin = targets[h, own[0]]
                n += len(own)
                for row in own:
                    y, c = targets[h, row] - origin, targets[h, row] - naive[row]
                    sy += y
                    syy += y * y
                    if c == c:  # at horizon 0 the first bar has no close before it
                        changes += 1
                        sc += c
                        scc += c * c
            if changes:
                out[0, s, h], out[1, s, h] = sc / changes, n
                out[2, s, h] = max(syy - sy * sy / n, 0.0)
                out[3, s, h] = max(scc - sc * sc / changes, 0.0) * n / changes
