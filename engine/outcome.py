"""A fold's cells with their results, as dense arrays that tasks fill and storage writes."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from walkfold.engine.arrays import Floats, Ints, Singles
from walkfold.engine.splits.fold import Fold

CELL_SUMS = ("sse", "sae", "sape", "sum_p", "sum_pp", "sum_pa", "hits", "calls", "train_sse")


class Status(IntEnum):
    pending = 0
    done = 1
    failed = 2
    skipped = 3


@dataclass(frozen=True)
class Note:
    error: str | None = None
    traceback: str | None = None
    warning: str | None = None


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a fit gives for some symbols' test rows, in their order."""

    change: Floats  # as `Fitted.predict` gives it
    train_sse: Floats  # symbol × horizon
    weights: Floats | Singles | None  # symbol × horizon × feature
    weight_kind: str | None


@dataclass(eq=False)
class Outcome:
    """One candidate's cells in one fold, by symbol."""

    status: Ints
    attempts: Ints
    seconds: Floats
    sums: Floats  # CELL_SUMS × symbol × horizon
    change: Singles  # forecasts less the naive one, laid out as `Fold.places` says
    notes: dict[int, Note] = field(default_factory=dict)
    weights: Singles | None = None  # symbol × (horizon · feature)
    weight_kind: str | None = None
    models: dict[int, bytes] = field(default_factory=dict)  # new fits that are to be kept

    @classmethod
    def empty(cls, fold: Fold) -> "Outcome":
        symbols = len(fold.entered)
        return cls(
            ~fold.entered * Status.skipped.value,
            np.zeros(symbols, dtype=np.int64),
            np.zeros(symbols),
            np.full((len(CELL_SUMS), symbols, len(fold.horizons)), np.nan),
            np.zeros(fold.size, dtype=np.float32),
        )

    def fill(
        self,
        fold: Fold,
        symbols: Ints,
        sums: Floats,
        change: Singles,
        weights: Floats | Singles | None,
        weight_kind: str | None,
    ) -> None:
        """Marks ascending `symbols` done, with results that hold those symbols alone."""
        self.sums[:, symbols] = sums
        if len(change) == len(self.change):
            self.change = change
        else:
            self.change[fold.places(symbols)] = change
        self.finish(symbols, weights, weight_kind)

    def finish(
        self, symbols: Ints, weights: Floats | Singles | None, weight_kind: str | None
    ) -> None:
        """For symbols whose sums and forecasts are in place."""
        self.status[symbols] = Status.done.value
        if weights is None:
            return
        rows = weights.reshape(len(symbols), -1).astype(np.float32, copy=False)
        if len(symbols) == len(self.status):
            self.weights = rows
        else:
            if self.weights is None:
                self.weights = np.full((len(self.status), rows.shape[1]), np.nan, np.float32)
            self.weights[symbols] = rows
        self.weight_kind = weight_kind

    def fail(self, symbols: Ints, note: Note) -> None:
        self.status[symbols] = Status.failed.value
        self.sums[:, symbols] = np.nan
        self.notes |= dict.fromkeys(symbols.tolist(), note)

    def absorb(self, fold: Fold, other: "Outcome") -> None:
        """Takes the cells that `other` attempted."""
        tried = np.flatnonzero(other.attempts)
        self.attempts += other.attempts
        self.seconds[tried] = other.seconds[tried]
        self.status[tried] = other.status[tried]
        self.notes = {s: note for s, note in self.notes.items() if not other.attempts[s]}
        self.notes |= other.notes
        if len(done := np.flatnonzero(other.status == Status.done.value)):
            whole = len(done) == fold.entered.sum()
            change = other.change if whole else other.change[fold.places(done)]
            weights = None if other.weights is None else other.weights[done]
            self.fill(fold, done, other.sums[:, done], change, weights, other.weight_kind)
