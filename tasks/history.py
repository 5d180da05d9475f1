"""Reads a run's folds back as the series over time that the statistics take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Floats, Ints, Singles, groups_of
from walkfold.engine.candidates import Candidate
from walkfold.engine.folds import expand
from walkfold.engine.splitting import Splitting
from walkfold.engine.stats.inputs import Forecasts, Losses
from walkfold.storage import columns
from walkfold.storage.record import Record


@dataclass(frozen=True, eq=False)
class _Rows:
    """Each test bar once, from the newest fit that forecast it, by symbol and then time."""

    bars: Ints
    # Horizon × row: positions in the folds' flat arrays laid end to end. The last is "none".
    places: Ints
    actual: Floats
    drift: Floats


@dataclass(eq=False)
class History:
    record: Record
    splitting: Splitting
    candidates: Sequence[Candidate]  # in the order of the folds' files
    parts: Mapping[int, str]  # of the folds to read

    @cached_property
    def horizons(self) -> tuple[int, ...]:
        return max((fold.horizons for fold in self.splitting.folds), key=len)

    def losses(self, ranked: Sequence[str], bars_per_point: int) -> Losses:
        order = {candidate.id: i for i, candidate in enumerate(self.candidates)}
        times, losses, folds = [], [], []
        for fold in self.splitting.folds:
            table = self.record.get(f"losses-{self.parts[fold.number]}", ["ts", "loss"])
            ts, offsets = columns.from_lists(table["ts"])
            loss = np.full((len(ranked), len(self.horizons), offsets[1]), np.nan)
            stored = columns.from_lists(table["loss"])[0].reshape(
                len(table), len(fold.horizons), -1
            )
            loss[:, : len(fold.horizons)] = stored[[order[name] for name in ranked]]
            times.append(ts[: offsets[1]])
            losses.append(loss)
            folds.append(np.full(offsets[1], fold.number))
        ts, loss, fold_of = (np.concatenate(parts, axis=-1) for parts in (times, losses, folds))
        if (np.diff(ts) <= 0).any():  # test windows that overlap
            by_time = np.argsort(ts, kind="stable")
            ts, starts = np.unique(ts[by_time], return_index=True)
            known = np.add.reduceat(np.isfinite(loss[:1, :, by_time]), starts, -1, np.float64)
            total = np.add.reduceat(np.nan_to_num(loss[..., by_time]), starts, axis=-1)
            loss, fold_of = total / np.where(known > 0, known, np.nan), fold_of[by_time][starts]
        return Losses(tuple(ranked), self.horizons, ts, loss, fold_of, bars_per_point)

    def forecasts(self, candidate: Candidate) -> Forecasts:
        rows, bars = self._rows, self.splitting.study.panel.bars
        flat = np.concatenate([*self._stored(candidate, "change"), np.full(1, np.nan, np.float32)])
        predicted = flat[rows.places].astype(np.float64)
        return Forecasts(
            bars.owner[rows.bars],
            bars.ts[rows.bars],
            self.horizons,
            predicted,
            rows.actual,
            rows.drift,
        )

    def has_no_slope(self, candidate: Candidate) -> bool | None:
        seen = False
        for weights in self._stored(candidate, "weights"):
            if np.nan_to_num(weights).any():
                return False
            seen |= bool(len(weights))
        return seen or None

    @property
    def bars(self) -> Ints:
        """The bar of each row of `forecasts`."""
        return self._rows.bars

    def _stored(self, candidate: Candidate, column: str) -> Iterator[Singles]:
        n = len(self.splitting.study.panel.bars.symbols)
        rows = self.candidates.index(candidate) * n + np.arange(n)
        for fold in self.splitting.folds:
            table = self.record.get(f"predictions-{self.parts[fold.number]}", [column], rows)
            yield columns.from_lists(table[column])[0]

    @cached_property
    def _rows(self) -> _Rows:
        study, depth = self.splitting.study, np.arange(len(self.horizons))[:, None]
        folds = self.splitting.folds
        total = sum(fold.size for fold in folds)
        bars, starts, strides, depths, actual, drift = [], [], [], [], [], []
        at = 0
        for fold in folds:
            table = self.record.get(f"rows-{self.parts[fold.number]}", ["actual", "drift"])
            offsets, owner = fold.test_offsets, groups_of(fold.test_offsets)
            bars.append(study.usable[expand(fold.test)])
            starts.append(at + np.arange(offsets[-1]) + offsets[owner] * (len(fold.horizons) - 1))
            strides.append(np.diff(offsets)[owner])
            depths.append(np.full(offsets[-1], len(fold.horizons)))
            actual.append(columns.from_lists(table["actual"])[0])
            sizes = np.diff(offsets).repeat(len(fold.horizons))
            drift.append(columns.from_lists(table["drift"])[0].repeat(sizes))
            at += fold.size
        every = np.concatenate(bars)
        newest = np.full(len(study.panel.bars), -1)
        newest[every] = np.arange(len(every))  # where a bar repeats, the last assignment stands
        kept = newest[newest >= 0]
        start, stride, limit = (np.concatenate(each)[kept] for each in (starts, strides, depths))
        places = start + depth * stride
        if study.fixed_origin:
            places[depth >= limit] = total
        actuals, drifts = (np.concatenate([*each, [np.nan]])[places] for each in (actual, drift))
        return _Rows(every[kept], places, actuals - study.panel.naive[every[kept]], drifts)
