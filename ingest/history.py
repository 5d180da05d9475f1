"""One symbol's rows from all its sources, and the bars that they add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Objects, offsets_of
from walkfold.engine.bars import Bars
from walkfold.engine.changes import differs
from walkfold.engine.contents import SOURCE, Restatement, Source
from walkfold.engine.stacking import fields_first


@dataclass(frozen=True)
class Headers:
    """The columns of a dataset."""

    numbers: tuple[str, ...]  # SOURCE is the last
    labels: tuple[str, ...]
    aliases: dict[str, str]


@dataclass(frozen=True, eq=False)
class History:
    """In order of time. A time repeats where several sources have it, and the last row wins."""

    headers: Headers
    ts: Ints
    numbers: Floats  # column × row
    labels: Objects

    @classmethod
    def of(cls, bars: Bars, rows: slice, headers: Headers) -> Self:
        ts = bars.ts[rows]
        numbers = np.full((len(headers.numbers), len(ts)), np.nan)
        labels = np.full((len(headers.labels), len(ts)), None)
        for table, names, given in (
            (numbers, headers.numbers, bars.numbers),
            (labels, headers.labels, bars.labels),
        ):
            for column, name in zip(table, names, strict=True):
                if name in given:
                    column[:] = given[name][rows]
        return cls(headers, ts, numbers, labels)

    def __len__(self) -> int:
        return len(self.ts)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return type(self)(self.headers, self.ts[rows], self.numbers[:, rows], self.labels[:, rows])

    @property
    def source(self) -> Floats:
        source: Floats = self.numbers[-1]
        return source

    @property
    def columns(self) -> dict[str, Floats]:
        """Views of the number columns."""
        return dict(zip(self.headers.numbers, self.numbers, strict=True))

    def changed_from(self, other: "History") -> Bools:
        """Row by row, whichever sources they are from."""
        numbers = differs(self.numbers[:-1], other.numbers[:-1]).any(axis=0)
        return np.asarray(numbers | differs(self.labels, other.labels).any(axis=0))

    def restated(self, restatement: Restatement) -> Self:
        copy = replace(self, numbers=self.numbers.copy())
        end, columns = self.ts.searchsorted(restatement.through, "right"), copy.columns
        for name in restatement.factors.keys() & columns.keys():
            columns[name][:end] *= restatement.factors[name]
        return copy

    def resolved(self) -> "History":
        """One row for each time: the last one's values, and the others' where it has none."""
        first = np.diff(self.ts, prepend=self.ts[:1] - 1) > 0
        if first.all():
            return self
        last = np.append(first[1:], True)

        def givers(known: Bools) -> Ints:
            rows = np.where(known | first, np.arange(len(self)), 0)
            return np.maximum.accumulate(rows, axis=1)[:, last]

        givers_of_numbers = givers(~np.isnan(self.numbers))
        result = History(
            self.headers,
            self.ts[last],
            np.take_along_axis(self.numbers, givers_of_numbers, axis=1),
            np.take_along_axis(self.labels, givers(np.not_equal(self.labels, np.array(None))), 1),
        )
        if {"close", "adj_close"} <= (columns := result.columns).keys():
            # A close corrected without its adj_close takes that along, or it would have no effect.
            was = self.columns["close"][givers_of_numbers[self.headers.numbers.index("adj_close")]]
            moved = (was > 0) & (columns["close"] > 0)
            columns["adj_close"][moved] *= columns["close"][moved] / was[moved]
        return result

    def bridged(self) -> "History":
        """Fills the holes in adj_close, where falling back on the close would be a jump.

        A hole takes the adjustment of the bar before it, or at the start the first there is.
        """
        if not {"close", "adj_close"} <= (columns := self.columns).keys():
            return self
        adjusted, close = columns["adj_close"], columns["close"]
        holes = np.flatnonzero(np.isnan(adjusted))
        if not len(holes) or not len(known := np.flatnonzero((adjusted > 0) & (close > 0))):
            return self
        nearest = known[np.maximum(known.searchsorted(holes) - 1, 0)]
        copy = replace(self, numbers=self.numbers.copy())
        copy.columns["adj_close"][holes] = close[holes] * (adjusted[nearest] / close[nearest])
        return copy


def joined(parts: Sequence[History], precedence: Ints | None = None) -> History:
    """Rows of one time stay in the parts' order, or go by their source's `precedence`."""
    if len(filled := [part for part in parts if len(part)] or parts[:1]) == 1:
        return filled[0]
    whole = History(
        parts[0].headers,
        np.concatenate([part.ts for part in filled]),
        np.concatenate([part.numbers for part in filled], axis=1),
        np.concatenate([part.labels for part in filled], axis=1),
    )
    if (np.diff(whole.ts) > 0).all():
        return whole
    ranks = [] if precedence is None else [precedence[whole.source.astype(np.int64)]]
    return whole[np.lexsort((*ranks, whole.ts))]


def panel_of(histories: Mapping[str, History], headers: Headers) -> Bars:
    """Of histories that have each time once."""
    symbols = sorted(symbol for symbol, history in histories.items() if len(history))
    parts = [histories[symbol] for symbol in symbols]
    numbers = [np.empty((len(headers.numbers), 0)), *(part.numbers for part in parts)]
    labels = [np.empty((len(headers.labels), 0), object), *(part.labels for part in parts)]
    offsets = offsets_of([len(part) for part in parts])
    whole = np.concatenate(numbers, axis=1, out=np.empty((len(headers.numbers), offsets[-1])))
    return Bars(
        tuple(symbols),
        offsets,
        np.concatenate([np.empty(0, np.int64), *(part.ts for part in parts)]),
        dict(zip(headers.numbers, whole, strict=True)),
        dict(zip(headers.labels, np.concatenate(labels, axis=1), strict=True)),
        headers.aliases,
    )


def headers_of(sources: Sequence[Source]) -> Headers:
    return Headers(
        (*fields_first(name for each in sources for name in each.numbers), SOURCE),
        tuple(dict.fromkeys(name for each in sources for name in each.labels)),
        {alias: name for each in sources for alias, name in each.aliases.items()},
    )
