"""walkfold's splits as scikit-learn cross-validators: pass one as `cv=`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from walkfold.engine.arrays import Ints, expand
from walkfold.engine.bars import Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.splits.fold import Clock, purged
from walkfold.engine.splits.schemes import choose_layout, fixed_count, walk_forward
from walkfold.engine.splits.split_section import Split
from walkfold.engine.validation import parse


class Splitter:
    """Splits on time: `groups` if given, else X's DatetimeIndex, else the order of its rows.

    `horizon` is how many timestamps ahead a row's target lies, which decides the purge. The
    other arguments are the keys of `[split]`. Rows that share a time stay together.
    """

    scheme: str

    def __init__(self, *, horizon: int = 1, **keys: Any) -> None:
        if type(horizon) is not int or horizon < 0:
            raise WalkfoldError(f"`horizon` = {horizon!r}: must be a whole number, at least 0.")
        for key in keys.keys() & {"holdout", "min_train", "origin", "refit"}:
            raise WalkfoldError(f"`{key}` belongs to an experiment, not to a splitter; remove it.")
        self.horizon, self._keys = horizon, keys
        self._split = parse(Split, keys | {"scheme": self.scheme}, type(self).__name__)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        times, tick = np.unique(self._times(X, groups), return_inverse=True)
        clock = Clock(Bars(("",), np.array([0, len(times)]), times, {}))
        split, period = self._split, clock.bars.period
        if split.scheme == "walk_forward":
            windows, _ = walk_forward(split, choose_layout(split, times, period), times, period)
        else:
            windows = fixed_count(split, times)
        for number, window in enumerate(windows):
            train, test = (
                np.flatnonzero(np.isin(tick, expand(spans)))
                for spans in purged(clock, window, split, self.horizon)
            )
            if not len(train):
                raise WalkfoldError(
                    f"{self!r}: of {len(times):,} timestamps, the purge and gap leave fold "
                    f"{number} none to train on. Ask for fewer or longer folds."
                )
            yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is not None:
            return sum(1 for _ in self.split(X, y, groups))
        if self.scheme == "walk_forward":
            raise WalkfoldError(f"{self!r}: the number of folds depends on the data; pass X.")
        return len(fixed_count(self._split, np.arange(10**6)))

    def _times(self, X: Any, groups: Any) -> Ints:
        stamps = getattr(X, "index", None) if groups is None else groups
        if getattr(getattr(stamps, "dtype", None), "kind", "") == "M":
            return np.asarray(getattr(stamps, "values", stamps), "datetime64[us]").astype(np.int64)
        for key in ("train", "test", "step", "gap", "anchor"):
            if not isinstance(self._keys.get(key) or 0, int):
                raise WalkfoldError(f"{self!r}: `{key}` needs a DatetimeIndex, or times as groups.")
        if groups is not None:
            return np.unique(groups, return_inverse=True)[1]
        return np.arange(X.shape[0] if hasattr(X, "shape") else len(X))

    def __repr__(self) -> str:
        keys = self._keys | {"horizon": self.horizon}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in keys.items())})"


class WalkForward(Splitter):
    """With `train=4, test=2, horizon=2` on 8 rows: 0-2 test 4-5, then 0-4 test 6-7."""

    scheme = "walk_forward"


class TimeSeries(Splitter):
    """scikit-learn's `TimeSeriesSplit`, and then the purge."""

    scheme = "time_series"


class Blocked(Splitter):
    """With `n_splits=2` on 8 rows: 0-1 test 2-3, then 4-5 test 6-7."""

    scheme = "blocked"


class PurgedKFold(Splitter):
    """With `n_splits=3` on 9 rows, the middle fold tests 3-5 and trains on 0, 1, 7 and 8."""

    scheme = "kfold"


class Combinatorial(Splitter):
    """Tests every choice of `n_test` of `n_splits` groups, purged on both sides of each."""

    scheme = "combinatorial"
