"""A fold's cells with their results, as dense arrays that tasks fill and storage writes."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from walkfold.engine.arrays import Floats, Ints, Singles
from walkfold.engine.folds import Fold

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
        where = slice(None) if len(symbols) == len(self.status) else symbols
        self.status[where] = Status.done.value
        self.sums[:, where] = sums
        if len(change) == len(self.change):
            self.change = change
        else:
            self.change[fold.places(symbols)] = change
        if weights is not None:
            if self.weights is None:
                self.weights = np.full((len(self.status), weights[0].size), np.nan, np.float32)
            self.weights[where], self.weight_kind = weights.reshape(len(symbols), -1), weight_kind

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
