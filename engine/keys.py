"""A cell's key: a hash of all that decides its result, and of nothing else."""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from walkfold.engine.arrays import Floats, Ints, Keys
from walkfold.engine.digests import key_of
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold
from walkfold.experiment.candidates import Candidate

_ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 1 << 15


def mixed(key: Keys, *others: Keys | Ints | Floats) -> Keys:
    """Each step is one-to-one in its input, so any single change always changes the key."""
    for other in others:
        key = key ^ other.view(np.uint64)
        key ^= key >> np.uint64(31)
        key *= _ODD
        key ^= key >> np.uint64(29)
    return key * _ODD


def _by_row(start: Keys, columns: list[Floats]) -> Keys:
    keys = np.empty_like(start)
    for at in range(0, len(start), _BLOCK):  # in blocks that stay in the cache
        block = slice(at, at + _BLOCK)
        keys[block] = mixed(start[block], *(column[block] for column in columns))
    return keys ^ (keys >> np.uint64(32))


def _running(keys: Keys) -> Keys:
    return np.concatenate((np.zeros(1, np.uint64), np.cumsum(keys)))


def _within(running: Keys, spans: Ints) -> Keys:
    sums: Keys = (running[spans[..., 1]] - running[spans[..., 0]]).sum(axis=-1)
    return sums


class Keyer:
    """Each row is hashed once, with its time. A span's hash is a difference of running sums."""

    def __init__(self, problem: Problem) -> None:
        self._problem, panel = problem, problem.panel
        seed = np.array([key_of(panel.kind, panel.horizons, problem.fixed_origin)], np.uint64)
        closes = _by_row(mixed(seed, panel.bars.ts), [panel.series, panel.base])
        plain = _by_row(closes, list(panel.targets))
        self._closes = _running(closes)
        self._rows: dict[int | None, tuple[Keys, Keys, Keys]] = {}
        for index in (None, *range(len(problem.designs))):
            features = closes
            if index is not None:
                design = problem.designs[index]
                columns = [problem.matrix[i] for i in dict.fromkeys(design.columns.ravel())]
                columns += [] if design.pacf_series is None else [design.pacf_series]
                features = _by_row(closes, columns)
            rows = mixed(plain, features)
            self._rows[index] = (
                _running(rows[problem.trainable]),
                _running(rows[problem.usable]),
                _running(features),
            )

    def keys(self, fold: Fold, candidates: Sequence[Candidate]) -> Keys:
        """Candidate × symbol. A skipped cell's key is never looked up."""
        found: dict[tuple[int | None, bool, bool], Keys] = {}
        rows = []
        for candidate in candidates:
            follows = candidate.method == "forecaster" or candidate.residual is not None
            kind = (candidate.design, follows, candidate.pooled)
            rows.append(
                found[kind] if kind in found else found.setdefault(kind, self._of(fold, *kind))
            )
        own = np.array([candidate.key for candidate in candidates], dtype=np.uint64)
        return mixed(own[:, None], np.array(rows))

    def _of(self, fold: Fold, design: int | None, follows: bool, pooled: bool) -> Keys:
        problem, (trainable, usable, every) = self._problem, self._rows[design]
        entered = fold.entered
        last = problem.usable[(fold.test[..., 1] - 1).max(axis=1).clip(0)]
        first = np.minimum(
            problem.trainable[fold.train[..., 0].min(axis=1).clip(max=len(problem.trainable) - 1)],
            problem.usable[fold.test[..., 0].min(axis=1).clip(max=len(problem.usable) - 1)],
        )
        # The closes that the test rows are scored on, which the holdout or the data's end may cut.
        ahead = np.stack((last, np.minimum(last + fold.horizons[-1] + 1, fold.known_until)), -1)
        keys = mixed(
            _within(trainable, fold.train),
            _within(usable, fold.test),
            _within(self._closes, ahead[:, None]),
            np.array([len(fold.horizons)]),
        )
        if problem.fixed_origin:
            keys = mixed(keys, np.array(fold.window.test[0][:1]))
        if follows:  # it reads the bars between its rows too
            keys = mixed(keys, _within(every, np.stack((first, last + 1), -1)[:, None]))
        if pooled:
            keys = mixed(keys, np.array([xxh3_64_intdigest(keys[entered].data)], np.uint64))
        return np.where(entered, keys, 0)
