"""Purged splits for estimators that cross-validate inside their own fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.models.parts import params_of, parts_of, sklearn_class

_DEFAULT_SPLITS = 5
# These forecast every training row out of fold, so each row must be tested exactly once.
_NEED_PARTITION = ("StackingRegressor", "TargetEncoder", "RegressorChain")


@dataclass(frozen=True)
class InnerSplit:
    """For rows in time order, with `gap` rows left out between training and test.

    It counts rows and needs no times, so it also holds on the subset that an outer search hands on.
    """

    n_splits: int
    gap: int
    partition: bool

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        rows = np.arange(np.shape(X)[0])
        if self.partition:
            tests = np.array_split(rows, self.n_splits)
        else:
            tests = np.array_split(rows[self.gap :], self.n_splits + 1)[1:]
        for test in tests:
            train = rows[:0]
            if len(test):
                later = self.partition & (rows > test[-1] + self.gap)
                train = rows[(rows < test[0] - self.gap) | later]
            if not len(train):
                raise ValueError(
                    f"{len(rows):,} rows are too few for {self.n_splits} inner folds with a purge "
                    f"of {self.gap:,} rows. Lengthen `train`, or shorten the horizon."
                )
            yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


def purge_inner_splits(estimator: Any, spans: Callable[[], Ints]) -> Ints | slice:
    """Replaces each `cv` that is unset or a count. Gives the order in which to pass the rows.

    `spans` gives row × (the time of its bar, the time of its target).
    """
    if not (parts := list(filter(_splits_by_default, parts_of(estimator)))):
        return slice(None)
    times = spans()
    order = np.argsort(times[:, 0], kind="stable")
    starts, ends = times[order].T
    # The most later rows that any row's span touches.
    gap = int((starts.searchsorted(ends, "right") - np.arange(len(order)) - 1).max())
    for part in parts:
        kind = _kind(part)
        part.set_params(cv=InnerSplit(part.cv or _DEFAULT_SPLITS, gap, kind in _NEED_PARTITION))
        if kind == "RidgeCV":
            # With a `cv` it would score by R², and refuse the options of leave-one-out.
            part.scoring = part.scoring or "neg_mean_squared_error"
            part.alpha_per_target = part.store_cv_results = False
    return order


def _splits_by_default(part: Any) -> bool:
    kind, params = sklearn_class(part), params_of(part)
    if not kind or "cv" not in params or "cv" not in signature(kind).parameters:
        return False
    unset = params["cv"] is None and _kind(part) != "RegressorChain"  # which then does not split
    return unset or isinstance(params["cv"], int)


def _kind(part: Any) -> str:
    return getattr(sklearn_class(part), "__name__", "")
