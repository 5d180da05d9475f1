"""Lays an experiment's folds over a study, and refuses a split that the data cannot bear."""

from dataclasses import replace

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.bars import as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.folds import FORECAST, HOLDOUT, Clock, Fold, purged, sizes_of
from walkfold.engine.lengths import to_ts
from walkfold.engine.spec import Split
from walkfold.engine.study import Study
from walkfold.engine.windows import (
    BEGINNING,
    END,
    Layout,
    Window,
    choose_layout,
    fixed_count,
    moved,
    walk_forward,
)

DEFAULT_MIN_TRAIN = 250


class Splitting:
    """`folds` rank the candidates; `holdout` is scored after them."""

    def __init__(self, study: Study, split: Split, layout: Layout | None = None) -> None:
        self.study, self.split = study, split
        self.clock = Clock(study.panel.bars)
        self._min_train = split.min_train
        self._reach = max(study.panel.horizons)
        times = self._timeline()
        held_from = self._holdout_start(times)
        times = times[times < held_from]
        self._known_until = self.clock.rows(held_from if split.purge else END)
        self.layout: Layout | None = None
        if split.scheme == "walk_forward":
            period = study.panel.bars.period
            layout = layout or choose_layout(split, times, period)
            windows, self.layout = walk_forward(split, layout, times, period)
        else:
            windows = fixed_count(split, times)
        self._refuse_long_features(windows[0], times)
        self.folds = [self._fold(number, window) for number, window in enumerate(windows)]
        if len(self.folds) > 1 and not self._can_be_scored(self.folds[-1]):
            self.folds.pop()
        if not any(map(self._can_be_scored, self.folds)):
            reason = next(iter(self.folds[-1].skipped.values()), "no test row's target is known")
            raise WalkfoldError(
                f"[split] None of the {len(self.folds):,} folds can be scored: {reason}. "
                "Lower `min_train`, shorten the horizons or add history."
            )
        self.holdout: Fold | None = None
        if held_from != END:
            train = (BEGINNING, moved(self.clock.times, held_from, split.gap, -1))
            self.holdout = self._fold(HOLDOUT, Window((train,), ((held_from, END),)))

    def latest(self) -> Fold:
        """Trains on all that is known, and forecasts from each symbol's last bar."""
        study, offsets = self.study, self.study.panel.bars.offsets
        train = np.stack((offsets[:-1], offsets[1:]), axis=-1)[:, None]
        test = np.stack((offsets[1:] - 1, offsets[1:]), axis=-1)[:, None]
        fold = self._entered(FORECAST, Window(((BEGINNING, END),), ((END, END),)), train, test)
        steps = self.folds[0].horizons if study.fixed_origin else fold.horizons
        return replace(fold, horizons=steps)

    def _timeline(self) -> Ints:
        if self.split.scheme == "walk_forward":
            return self.clock.times
        counted = np.zeros(len(self.clock.times), dtype=bool)
        rows = self.study.usable if self.study.fixed_origin else self.study.trainable
        counted[self.clock.tick[rows]] = True
        return self.clock.times[counted]

    def _holdout_start(self, times: Ints) -> int:
        holdout = self.split.holdout
        if holdout is None:
            return END
        if isinstance(holdout, float):
            start = int(times[min(int(len(times) * (1 - holdout)), len(times) - 1)])
        else:
            start = to_ts(holdout)
        if not times[0] < start <= self.clock.times[-1]:
            raise WalkfoldError(
                f"`split.holdout` starts at {as_text(start)}, but it must leave rows on both "
                f"sides: they run from {as_text(times[0])} to {as_text(self.clock.times[-1])}."
            )
        return start

    def _refuse_long_features(self, window: Window, times: Ints) -> None:
        split = self.split
        if split.scheme in ("walk_forward", "blocked") or split.max_train_size:
            length = np.diff(times.searchsorted(window.train[0]))[0]
            length = split.max_train_size or length
            for design in self.study.designs:
                feature = max(design.features, key=lambda feature: feature.window)
                if feature.window > length:
                    raise WalkfoldError(
                        f"The feature {feature.name!r} spans {feature.window:,} bars, but the "
                        f"training window has {length:,}. Shorten the feature under [features], "
                        "or lengthen the window under [split]."
                    )

    def _fold(self, number: int, window: Window) -> Fold:
        train, test = purged(self.clock, window, self.split, self._reach)
        if not self.study.fixed_origin:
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
        study = self.study
        train, test = study.trainable.searchsorted(train), study.usable.searchsorted(test)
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
        for symbol in np.flatnonzero(sizes_of(test) == 0):
            skipped[int(symbol)] = "no bar with every feature in the test window"
        train[list(skipped)] = test[list(skipped)] = 0
        until = self._known_until if number >= 0 else study.panel.bars.offsets[1:]
        return Fold(number, window, train, test, until, study.panel.horizons, skipped)

    def _refuse_empty_training(self, window: Window, rows: int) -> None:
        if rows < 2:
            warm_up = max((f.window - 1 for d in self.study.designs for f in d.features), default=0)
            cure = "Lengthen `train`" if self.layout else "Lower `n_splits`"
            raise WalkfoldError(
                f"[split] Fold 0, tested from {as_text(window.test[0][0])}, has {rows} training "
                f"rows and needs at least 2. The features need {warm_up:,} earlier bars, the "
                f"longest horizon is {self._reach:,} and the gap is {self.split.gap}. {cure}, "
                "or shorten those."
            )

    def _can_be_scored(self, fold: Fold) -> bool:
        first = self.study.usable[fold.test[fold.entered, :, 0].min(axis=1)]
        return bool((first + fold.horizons[0] < fold.known_until[fold.entered]).any())
