"""The two keys of a cell: hashes of all that decides its fit, and its forecasts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from walkfold.engine.arrays import Ints, Keys
from walkfold.engine.blocks import Block
from walkfold.engine.digests import key_of
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold

_ODD = np.uint64(0x9E3779B97F4A7C15)
_CHUNK = 1 << 15


def mixed(key: Keys, *others: NDArray[Any]) -> Keys:
    """Each step is one-to-one in its input, so any single change always changes the key."""
    for other in others:
        key = key ^ other.view(np.uint64)
        key ^= key >> np.uint64(31)
        key *= _ODD
        key ^= key >> np.uint64(29)
    return key * _ODD


def _running(seed: int, columns: list[NDArray[Any]]) -> Keys:
    """The running sum of each bar's hash, so that a span's hash is a difference."""
    sums = np.zeros(len(columns[0]) + 1, np.uint64)
    for at in range(0, len(sums) - 1, _CHUNK):  # in pieces that stay in the cache
        keys = mixed(_one(seed), *(each[at : at + _CHUNK] for each in columns))
        sums[at + 1 : at + 1 + _CHUNK] = keys ^ (keys >> np.uint64(32))
    return sums.cumsum(out=sums)


def _block(index: Ints, spans: Ints) -> Block:
    """From each span's first row to its last, for spans of places in `index`."""
    first, last = index.take(spans[..., 0], mode="clip"), index.take(spans[..., 1] - 1, mode="clip")
    return Block(np.stack((first, last + 1), axis=-1) * (spans[..., 1:] > spans[..., :1]))


class Keyer:
    """Features are a function of the bars, so a key hashes the bars and computes no feature."""

    def __init__(self, problem: Problem) -> None:
        self._problem, panel, bars = problem, problem.panel, problem.panel.bars
        self._stretch_starts = bars.ts[bars.stretches[:-1]]
        cut = np.zeros(len(bars), np.int64)
        cut[np.setdiff1d(bars.stretches, bars.offsets)] = 1
        seed = key_of(panel.target.key, panel.horizons, problem.fixed_origin)
        self._closes = _running(seed, [bars.ts, cut, panel.series, panel.base])
        # Another model's features also decide which bars are rows.
        self._trainable = _running(1, [bars.ts[problem.trainable]])
        self._usable = _running(2, [bars.ts[problem.usable]])
        self._inputs: dict[int | None, tuple[Keys, int]] = {None: (self._closes, 0)}
        for index, design in enumerate(problem.designs):
            series = {id(i.series): i.series for each in design.distinct for i in each.inputs}
            running = _running(key_of(design.names), [bars.ts, cut, *series.values()])
            self._inputs[index] = running, max(each.back for each in design.distinct)

    def keys(
        self, fold: Fold, design: int | None, follows: bool, pooled: bool
    ) -> tuple[Keys, Keys]:
        """By symbol, those of the fits and of the forecasts; 0 where a symbol is skipped.

        A model that `follows` the series also reads the bars between its rows.
        """
        problem, (inputs, back) = self._problem, self._inputs[design]
        bars, reach = problem.panel.bars, problem.panel.horizons[-1]
        first, stop = bars.offsets[:-1], bars.offsets[1:]
        train, test = _block(problem.trainable, fold.train), _block(problem.usable, fold.test)
        fits = mixed(
            Block(fold.train).digests(self._trainable),
            train.widened(0, reach, first, stop).digests(self._closes),
            train.widened(back, 0, first, stop).digests(inputs),
        )
        # The holdout or the data's end may cut the closes that test rows are scored on.
        scored = test.widened(0, fold.horizons[-1], first, fold.known_until)
        forecasts = mixed(
            Block(fold.test).digests(self._usable),
            scored.digests(self._closes),
            test.widened(back, 0, first, stop).digests(inputs),
            _one(key_of(len(fold.horizons), problem.fixed_origin and int(fold.window.test[0][0]))),
        )
        if follows:
            spans = np.concatenate((train.spans, test.spans), axis=1)
            since = np.where(spans[..., 1] > 0, spans[..., 0], len(bars)).min(axis=1)
            whole = Block(np.stack((since, spans[..., 1].max(axis=1)), axis=-1)[:, None])
            whole = whole.widened(back, 0, first, stop)
            forecasts = mixed(forecasts, whole.digests(self._closes), whole.digests(inputs))
        if follows and design is None:  # it fits the stretch that it forecasts, up to any origin
            stretch = self._stretch_starts[bars.stretch_of(test.spans[:, 0, 0])]
            fits = mixed(fits, stretch, forecasts if problem.fixed_origin else stretch)
        if pooled:
            every = xxh3_64_intdigest(fits[fold.train_sizes > 0].data)
            forecasts = mixed(forecasts, fits)
            forecasts = mixed(forecasts, _one(xxh3_64_intdigest(forecasts[fold.entered].data)))
            fits = np.full_like(fits, every)
        return fits * fold.entered, mixed(forecasts, fits) * fold.entered


def _one(key: int) -> Keys:
    return np.array([key], np.uint64)
