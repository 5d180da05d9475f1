"""Reads a run's folds back as the series over time that the statistics take."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Singles, expand
from walkfold.engine.gather import scatter
from walkfold.engine.metrics.losses import losses_by_point
from walkfold.engine.splits.fold import Fold
from walkfold.engine.splits.fold_set import FoldSet
from walkfold.engine.stats.inputs import Forecasts, Losses
from walkfold.experiment.candidates import Candidate
from walkfold.storage import columns
from walkfold.storage.record import Record
from walkfold.tasks.tables.fold_tables import points_of
from walkfold.tasks.tables.skill_sums import stored_weights


@dataclass(eq=False)
class RunHistory:
    record: Record
    fold_set: FoldSet
    candidates: Sequence[Candidate]  # in the order of the folds' files
    parts: Mapping[int, str]  # of the folds to read

    @cached_property
    def horizons(self) -> tuple[int, ...]:
        return max((fold.horizons for fold in self.fold_set.folds), key=len)

    def losses(self, ranked: Sequence[str], left_out: Bools | None = None) -> Losses:
        """`left_out` is horizon × bar, and marks rows whose errors are not to count."""
        order = {candidate.id: i for i, candidate in enumerate(self.candidates)}
        times, losses, folds = [], [], []
        for fold, rows in zip(self.fold_set.folds, self._test_rows, strict=True):
            table = self.record.get(f"losses-{self.parts[fold.number]}", ["ts", "loss"])
            ts, offsets = columns.from_lists(table["ts"])
            stored = columns.from_lists(table["loss"])[0].reshape(
                len(table), len(fold.horizons), -1
            )
            if left_out is not None and (marks := left_out[: len(fold.horizons), rows]).any():
                stored = self._losses_without(fold, rows, marks)
            loss = np.full((len(ranked), len(self.horizons), offsets[1]), np.nan)
            loss[:, : len(fold.horizons)] = stored[[order[name] for name in ranked]]
            times.append(ts[: offsets[1]])
            losses.append(loss)
            folds.append(np.full(offsets[1], fold.number))
        ts, loss, fold_of = (np.concatenate(parts, axis=-1) for parts in (times, losses, folds))
        if (np.diff(ts) <= 0).any():  # test windows that overlap
            by_time = np.argsort(ts, kind="stable")
            ts, starts = np.unique(ts[by_time], return_index=True)
            known = np.logical_or.reduceat(np.isfinite(loss[:1, :, by_time]), starts, axis=-1)
            total = np.add.reduceat(np.nan_to_num(loss[..., by_time]), starts, axis=-1)
            loss, fold_of = np.where(known, total, np.nan), fold_of[by_time][starts]
        fixed_origin = self.fold_set.problem.fixed_origin
        return Losses(
            tuple(ranked),
            self.horizons,
            ts,
            loss,
            fold_of,
            self.fold_set.bars_per_point,
            fixed_origin,
        )

    def _losses_without(
        self,
        fold: Fold,
        rows: Ints,
        marks: Bools,
    ) -> Floats:
        part, panel = self.parts[fold.number], self.fold_set.problem.panel
        # Where each horizon × row lies in the fold's flat arrays.
        owner, steps = panel.bars.owner[rows], np.arange(len(fold.horizons))[:, None]
        first = fold.test_offsets[owner]
        places = first * (len(steps) - 1) + steps * fold.test_sizes[owner] + np.arange(len(rows))
        actual = columns.from_lists(self.record.get(f"rows-{part}", ["actual"])["actual"])[0].copy()
        actual[places] -= np.where(marks, np.nan, panel.naive[rows])
        table = self.record.get(f"predictions-{part}", ["change"])
        flat, offsets = columns.from_lists(table["change"])
        own = np.split(flat, offsets[:: len(fold.entered)][1:-1])
        # A candidate that lacks a cell has no rank, and its losses are never read.
        changes = [c if len(c) == fold.size else np.zeros(fold.size, np.float32) for c in own]
        point, _ = points_of(self.fold_set.clock, rows, self.fold_set.bars_per_point)
        return losses_by_point(fold, point, actual, changes, stored_weights(self.record, part))

    def forecasts(self, candidate: Candidate) -> Forecasts:
        bars = self.fold_set.problem.panel.bars
        owner, ts = bars.owner[self.bars], bars.ts[self.bars]
        return Forecasts(owner, ts, self.horizons, self.changes(candidate), self._actual)

    def changes(self, candidate: Candidate) -> Floats:
        """Horizon × row, as in `forecasts`."""
        return self._laid_out(self._stored(candidate, "change"))

    def weights(self) -> Floats:
        """Horizon × row: what each error of `forecasts` counts for in the skill."""
        return self._laid_out(
            stored_weights(self.record, self.parts[fold.number])
            .ravel()
            .repeat(fold.test_sizes.repeat(len(fold.horizons)))
            for fold in self.fold_set.folds
        )

    def has_no_slope(self, candidate: Candidate) -> bool | None:
        seen = False
        for weights in self._stored(candidate, "weights"):
            if np.nan_to_num(weights).any():
                return False
            seen |= bool(len(weights))
        return seen or None

    @cached_property
    def bars(self) -> Ints:
        """The bar of each row of `forecasts`."""
        tested = np.zeros(len(self.fold_set.problem.panel.bars), dtype=bool)
        for rows in self._test_rows:
            tested[rows] = True
        return np.flatnonzero(tested)

    def _stored(self, candidate: Candidate, column: str) -> Iterator[Singles]:
        n = len(self.fold_set.problem.panel.bars.symbols)
        rows = self.candidates.index(candidate) * n + np.arange(n)
        for fold in self.fold_set.folds:
            table = self.record.get(f"predictions-{self.parts[fold.number]}", [column], rows)
            yield columns.from_lists(table[column])[0]

    @cached_property
    def _test_rows(self) -> list[Ints]:
        return [self.fold_set.problem.usable[expand(fold.test)] for fold in self.fold_set.folds]

    @cached_property
    def _places(self) -> list[Ints]:
        place = np.empty(len(self.fold_set.problem.panel.bars), dtype=np.int64)
        place[self.bars] = np.arange(len(self.bars))
        return [place[rows] for rows in self._test_rows]

    @cached_property
    def _actual(self) -> Floats:
        """As changes over the naive forecast."""
        folds, panel = self.fold_set.folds, self.fold_set.problem.panel
        tables = (self.record.get(f"rows-{self.parts[f.number]}", ["actual"]) for f in folds)
        actual = self._laid_out(columns.from_lists(table["actual"])[0] for table in tables)
        if panel.target.is_level:
            actual -= panel.naive[self.bars]
        return actual

    def _laid_out(self, flats: Iterable[Floats | Singles]) -> Floats:
        """Horizon × row, by symbol and then time. Where folds overlap, the newest fit stands."""
        out = np.empty((len(self.horizons), len(self.bars)))
        for fold, places, flat in zip(self.fold_set.folds, self._places, flats, strict=True):
            scatter(fold.test_offsets, len(fold.horizons), places, flat, out)
        return out
