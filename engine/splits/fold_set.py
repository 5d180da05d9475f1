"""Lays an experiment's folds over a problem, and refuses a split that the data cannot bear."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.bars import as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.lengths import to_ts
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import FORECAST, HOLDOUT, Clock, Fold, purged, sizes_of
from walkfold.engine.splits.schemes import (
    BEGINNING,
    END,
    Layout,
    Window,
    choose_layout,
    fixed_count,
    moved,
    walk_forward,
)
from walkfold.engine.splits.split_section import Split
from walkfold.engine.targets.non_positive import explain

DEFAULT_MIN_TRAIN = 250
_MAX_POINTS = 2_048


class FoldSet:
    """`folds` rank the candidates; `holdout` is scored after them."""

    def __init__(self, problem: Problem, split: Split, layout: Layout | None = None) -> None:
        self.problem, self.split = problem, split
        self.clock = Clock(problem.panel.bars)
        self._min_train = split.min_train
        self._reach = max(problem.panel.horizons)
        self.held_from = held_from = self._holdout_start()
        self._held_rows = self.clock.rows(held_from)
        hidden = split.purge or split.trains_on_later_data
        self._known_until = self.clock.rows(held_from if hidden else END)
        times = self._timeline()
        self.layout: Layout | None = None
        if split.scheme == "walk_forward":
            period = problem.panel.bars.period_before(held_from)
            layout = layout or choose_layout(split, times, period)
            windows, self.layout = walk_forward(split, layout, times, period)
        else:
            try:
                windows = fixed_count(split, times)
            except WalkfoldError as error:
                cause = explain(problem.non_positive, held_from)
                raise WalkfoldError(f"{error} {cause}".rstrip()) from None
        self._refuse_long_features(windows[0], times)
        self.folds = [
            self._fold(number, window, windows[number - number % split.refit])
            for number, window in enumerate(windows)
        ]
        if len(self.folds) > 1 and not self._can_be_scored(self.folds[-1]):
            self.folds.pop()
        if not any(map(self._can_be_scored, self.folds)):
            reason = next(iter(self.folds[-1].skipped.values()), "no test row's target is known")
            cause = explain(problem.non_positive, held_from) or (
                f"{reason}. Lower `min_train`, shorten the horizons or add history."
            )
            raise WalkfoldError(
                f"[split] None of the {len(self.folds):,} folds can be scored: {cause}"
            )
        self.holdout: Fold | None = None
        if held_from != END:
            train = (BEGINNING, moved(self.clock.times, held_from, split.gap, -1))
            window = Window((train,), ((held_from, END),))
            self.holdout = self._fold(HOLDOUT, window, window)

    def latest(self) -> Fold:
        """Trains on all that is known, and forecasts from each symbol's last bar."""
        problem, offsets = self.problem, self.problem.panel.bars.offsets
        train = np.stack((offsets[:-1], offsets[1:]), axis=-1)[:, None]
        test = np.stack((offsets[1:] - 1, offsets[1:]), axis=-1)[:, None]
        fold = self._entered(FORECAST, Window(((BEGINNING, END),), ((END, END),)), train, test)
        steps = self.folds[0].horizons if problem.fixed_origin else fold.horizons
        return replace(fold, horizons=steps)

    @cached_property
    def bars_per_point(self) -> int:
        """The verdict needs a loss for each timestamp. On minute bars, neighbours are added up."""
        times = self.clock.times
        longest = max(np.diff(times.searchsorted(fold.window.test)).sum() for fold in self.folds)
        return 1 << int((longest - 1) // _MAX_POINTS).bit_length()

    def is_open(self, fold: Fold) -> bool:
        """Whether another bar can change its test rows, and leave its training rows as they are."""
        times = self.clock.times
        stays = fold.number < 0 or self.split.scheme == "walk_forward"
        end = int(times.searchsorted(fold.window.test[-1][1]))
        return stays and end + self._reach >= len(times)

    def _timeline(self) -> Ints:
        """The times before the holdout that the folds divide."""
        problem, times = self.problem, self.clock.times
        counted = times < self.held_from
        if self.split.scheme != "walk_forward":
            rows = problem.usable if problem.fixed_origin else problem.trainable
            if self.held_from != END:
                # Whether the holdout has a row's target must not move the folds.
                ends = self._held_rows[problem.panel.bars.owner[problem.usable]]
                rows = np.append(rows, problem.usable[problem.usable + self._reach >= ends])
            counted &= np.bincount(self.clock.tick[rows], minlength=len(times)) > 0
        return times[counted]

    def _holdout_start(self) -> int:
        problem, holdout, times = self.problem, self.split.holdout, self.clock.times
        if holdout is None:
            return END
        if self.split.scheme != "walk_forward":
            # From the first full row to the last that can have a target, whatever lies between.
            first = self.clock.tick[
                problem.usable if problem.fixed_origin else problem.trainable
            ].min()
            times = times[first : len(times) - (0 if problem.fixed_origin else self._reach)]
        if isinstance(holdout, float):
            start = int(times[min(int(len(times) * (1 - holdout)), len(times) - 1)])
        else:
            start = to_ts(holdout)
        if not times[0] < start <= self.clock.times[-1]:
            raise WalkfoldError(
                f"`split.holdout` starts at {as_text(start)}, but it must leave rows on both "
                f"sides: they run from {as_text(times[0])} to {as_text(self.clock.times[-1])}. "
                f"{explain(problem.non_positive, start)}".rstrip()
            )
        return start

    def _refuse_long_features(self, window: Window, times: Ints) -> None:
        split = self.split
        if split.scheme in ("walk_forward", "blocked") or split.max_train_size:
            length = np.diff(times.searchsorted(window.train[0]))[0]
            length = split.max_train_size or length
            for design in self.problem.designs:
                feature = max(design.features, key=lambda feature: feature.window)
                if feature.window > length:
                    raise WalkfoldError(
                        f"The feature {feature.name!r} spans {feature.window:,} bars, but the "
                        f"training window has {length:,}. Shorten the feature under [features], "
                        "or lengthen the window under [split]."
                    )

    def _fold(self, number: int, window: Window, fitted: Window) -> Fold:
        """It trains on the rows of the window `fitted`, which is an earlier one under `refit`."""
        train, test = purged(self.clock, window, self.split, self._reach)
        if fitted is not window:
            train, _ = purged(self.clock, fitted, self.split, self._reach)
        if number != HOLDOUT and self.held_from != END:  # later rows train too under k-fold
            clear = np.maximum(self._held_rows - self._reach, self.clock.bars.offsets[:-1])
            train = np.minimum(train, clear[:, None, None])
        if not self.problem.fixed_origin:
            return self._entered(number, window, train, test)
        # The forecast is made at the last bar before the gap, for every step to the window's end.
        until = test[:, 0, 1].copy()
        origin = self.clock.rows(window.train[0][1]) - 1
        valid = (origin >= train[:, 0, 0]) & (until > test[:, 0, 0])
        train[:, 0, 1] = np.maximum(origin, train[:, 0, 0])
        test[:, 0] = np.where(valid[:, None], np.stack((origin, origin + 1), axis=-1), 0)
        fold = self._entered(number, window, train, test)
        steps = np.max(until - origin - 1, where=fold.entered, initial=1)
        return replace(fold, horizons=tuple(range(1, steps + 1)), known_until=until)

    def _entered(self, number: int, window: Window, train: Ints, test: Ints) -> Fold:
        problem = self.problem
        train, test = problem.trainable.searchsorted(train), problem.usable.searchsorted(test)
        sizes = sizes_of(train)
        if self._min_train is None:
            self._refuse_empty_training(window, int(sizes.max()))
            self._min_train = min(DEFAULT_MIN_TRAIN, int(sizes.max()))
        # Sliding calendar windows vary in rows, and the default must not shut the shorter out.
        need = self.split.min_train or max(2, min(self._min_train, int(sizes.max())))
        skipped = {
            int(symbol): f"{sizes[symbol]:,} training rows, and min_train is {need:,}"
            for symbol in np.flatnonzero(sizes < need)
        }
        for symbol in np.flatnonzero(sizes_of(test) == 0).tolist():
            skipped[symbol] = "no bar with every feature in the test window"
        for symbol, lost in problem.non_positive.items():
            if sizes[symbol] < need and lost.ts[0] < window.test[-1][1]:
                skipped[symbol] += f"; {lost.describe(window.test[-1][1])}"
        train[sizes < need] = test[list(skipped)] = 0
        until = self._known_until if number >= 0 else problem.panel.bars.offsets[1:]
        return Fold(number, window, train, test, until, problem.panel.horizons, skipped)

    def _refuse_empty_training(self, window: Window, rows: int) -> None:
        if rows < 2:
            warm_up = max(
                (f.window - 1 for d in self.problem.designs for f in d.features), default=0
            )
            cure = "Lengthen `train`" if self.layout else "Lower `n_splits`"
            cause = explain(self.problem.non_positive, window.train[-1][1]) or (
                f"The features need {warm_up:,} earlier bars, the longest horizon is "
                f"{self._reach:,} and the gap is {self.split.gap}. {cure}, or shorten those."
            )
            raise WalkfoldError(
                f"[split] Fold 0, tested from {as_text(window.test[0][0])}, has {rows} training "
                f"rows and needs at least 2. {cause}"
            )

    def _can_be_scored(self, fold: Fold) -> bool:
        first = self.problem.usable[fold.test[fold.entered, :, 0].min(axis=1)]
        return bool((first + fold.horizons[0] < fold.known_until[fold.entered]).any())
