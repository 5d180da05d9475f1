"""Means and centred cross-products of training rows, which all linear candidates share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Floats, Ints, expand, offsets_of
from walkfold.engine.features.design import Design, compute
from walkfold.engine.gather import CHUNK, gather
from walkfold.engine.jit import inlined, kernel
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold, sizes_of

# Feature values that are held at a time: 32 MB.
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Moments:
    """Of Z = [features | their targets], by unit (a symbol or the pool) and list of formulas."""

    count: Ints
    mean: Floats  # unit × list × column
    scatter: Floats  # unit × list × column × column: Σ (z - mean)(z - mean)ᵀ

    @cached_property
    def std(self) -> Floats:
        variance = np.einsum("ubjj->ubj", self.scatter) / self.count.clip(1)[:, None, None]
        std: Floats = np.sqrt(variance)
        return std

    @cached_property
    def pooled(self) -> "Moments":
        mean = np.average(self.mean, axis=0, weights=self.count)
        # Averaging equal means must not round a constant column into a varying one.
        held = self.mean[self.count > 0]
        mean = np.where((held == held[0]).all(axis=0), held[0], mean)
        apart = self.mean - mean
        between = np.einsum("s,sbi,sbj->bij", self.count, apart, apart)
        return Moments(self.count.sum()[None], mean[None], (self.scatter.sum(0) + between)[None])


class MomentCarrier:
    """Where a fold's training rows extend the fold before's, only the new rows are read."""

    def __init__(self, problem: Problem, design: Design) -> None:
        self._problem, self._formulas, self._places = problem, design.distinct, design.places
        symbols, (lists, features) = len(problem.panel.bars.symbols), self._places.shape
        width = features + len(problem.panel.horizons) // lists
        self._held = np.zeros((symbols, 2), dtype=np.int64)
        self._count = np.zeros(symbols, dtype=np.int64)
        self._origin, self._mean = np.zeros((2, symbols, lists, width))
        self._scatter = np.zeros((symbols, lists, width, width))

    def moments(self, fold: Fold, symbols: Ints) -> Moments:
        """Those of other symbols come back with a count of 0."""
        problem, spans, held = self._problem, fold.train[symbols], self._held[symbols]
        single = spans.shape[1] == 1
        extends = single & (held[:, 0] == spans[:, 0, 0]) & (held[:, 1] <= spans[:, 0, 1])
        extends &= held[:, 1] > held[:, 0]
        self._held[symbols] = spans[:, 0] if single else 0
        spans[extends, 0, 0] = held[extends, 1]
        self._count[symbols[~extends]] = 0
        rows, offsets = problem.trainable[expand(spans)], offsets_of(sizes_of(spans))
        size = max(_BLOCK_VALUES // len(self._formulas), 16 * max(f.back for f in self._formulas))
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            _accumulate(
                compute(self._formulas, problem.panel.bars, block),
                self._places,
                problem.panel.targets,
                block,
                symbols,
                (offsets - start).clip(0, len(block)),
                self._count,
                self._origin,
                self._mean,
                self._scatter,
            )
        count = np.zeros_like(self._count)
        count[symbols] = self._count[symbols]
        scatter = self._scatter * (count > 0)[:, None, None, None]
        return Moments(count, self._origin + self._mean, scatter)


@kernel
def _accumulate(
    x: Floats,
    places: Ints,
    targets: Floats,
    rows: Ints,
    symbols: Ints,
    offsets: Ints,
    count: Ints,
    origin: Floats,
    mean: Floats,
    scatter: Floats,
) -> None:
    """S ← S + S_chunk + δδᵀ·n·m/(n + m), where δ is the difference of the two means.

    Values are taken relative to the first row, so that price levels keep their precision and a
    constant column's scatter is exactly 0.
    """
    (lists, features), width, every = places.shape, mean.shape[2], np.arange(len(rows))
    z, delta = np.zeros((width + 3, CHUNK)), np.empty(width)
    for k, s in enumerate(symbols):
        for start in range(offsets[k], offsets[k + 1], CHUNK):
            n, m = count[s], min(CHUNK, offsets[k + 1] - start)
            for b in range(lists):
                for j in range(width):
                    source = x[places[b, j]] if j < features else targets[b + j - features]
                    chunk = (every if j < features else rows)[start : start + m]
                    if n == 0:
                        origin[s, b, j], mean[s, b, j] = source[chunk[0]], 0.0
                        scatter[s, b, j] = 0.0
                    delta[j] = _centre(source, chunk, origin[s, b, j], z[j]) - mean[s, b, j]
                    mean[s, b, j] += delta[j] * m / (n + m)
                _add_products(z, m, delta, n * m / (n + m), scatter[s, b])
            count[s] = n + m


@inlined
def _centre(source: Floats, rows: Ints, origin: float, out: Floats) -> float:
    gather(source, rows, origin, out)
    total = 0.0
    for i in range(len(rows)):
        total += out[i]
    mean = total / len(rows)
    for i in range(len(rows)):
        out[i] -= mean
    return mean


@inlined
def _add_products(z: Floats, m: int, delta: Floats, weight: float, scatter: Floats) -> None:
    for a in range(len(delta)):
        # Four products for each load of z[a]; z has spare rows for the overrun.
        for b in range(0, a + 1, 4):
            p0 = p1 = p2 = p3 = 0.0
            for i in range(m):
                p0 += z[a, i] * z[b, i]
                p1 += z[a, i] * z[b + 1, i]
                p2 += z[a, i] * z[b + 2, i]
                p3 += z[a, i] * z[b + 3, i]
            for c in range(b, min(b + 4, a + 1)):
                scatter[a, c] += (p0, p1, p2, p3)[c - b] + weight * delta[a] * delta[c]
                scatter[c, a] = scatter[a, c]
