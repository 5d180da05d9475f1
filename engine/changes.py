"""How one panel of bars differs from an earlier one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from walkfold.engine.arrays import Bools, Ints
from walkfold.engine.bars import Bars


def differs(a: NDArray[Any], b: NDArray[Any]) -> Bools:
    """Like `!=`, but NaN equals NaN."""
    return np.asarray((a != b) & ((a == a) | (b == b)))


def places_in(known: Ints, ts: Ints) -> Ints:
    """Each time's index among the sorted `known` times, or -1."""
    if not len(known):
        return np.full(len(ts), -1)
    at = known.searchsorted(ts)
    return np.where(known.take(at, mode="clip") == ts, at, -1)


def rows_by_symbol(bars: Bars) -> dict[str, slice]:
    edges = bars.offsets.tolist()
    return dict(zip(bars.symbols, map(slice, edges, edges[1:]), strict=True))


@dataclass(frozen=True, eq=False)
class Changes:
    # For each new bar: its place among the old ones or -1, and whether a value changed.
    places: Ints
    revised: Bools
    # For each old bar.
    deleted: Bools

    @classmethod
    def between(cls, old: Bars, new: Bars) -> Self:
        places, revised = np.full(len(new), -1), np.zeros(len(new), dtype=bool)
        deleted, earlier = np.ones(len(old), dtype=bool), rows_by_symbol(old)
        columns = [
            [side.get(name, np.broadcast_to(np.array(blank), size)) for side, size in sides]
            for blank, sides in (
                (np.nan, ((old.numbers, len(old)), (new.numbers, len(new)))),
                (None, ((old.labels, len(old)), (new.labels, len(new)))),
            )
            for name in sides[0][0] | sides[1][0]
        ]
        for symbol, rows in rows_by_symbol(new).items():
            if before := earlier.get(symbol):
                was, now = _shared_rows(old.ts, before, new.ts, rows)
                places[now] = np.arange(was.start, was.stop) if isinstance(was, slice) else was
                deleted[was] = False
                for first, second in columns:
                    revised[now] |= differs(first[was], second[now])
        return cls(places, revised, deleted)

    @property
    def added(self) -> Bools:
        return self.places < 0

    @property
    def counts(self) -> tuple[int, int, int]:
        """Added, revised and deleted."""
        return int(self.added.sum()), int(self.revised.sum()), int(self.deleted.sum())


def _shared_rows(
    old: Ints, before: slice, new: Ints, rows: slice
) -> tuple[slice, slice] | tuple[Ints, Ints]:
    """Slices in the usual case that bars were only appended, as those need no copy."""
    head = slice(rows.start, min(rows.stop, rows.start + before.stop - before.start))
    if np.array_equal(old[before], new[head]):
        return before, head
    at = places_in(old[before], new[rows])
    return before.start + at[at >= 0], rows.start + np.flatnonzero(at >= 0)
