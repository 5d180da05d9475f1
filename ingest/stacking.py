"""Sorting, comparing and joining the arrays of a panel."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from walkfold.engine.arrays import Bools, Ints, offsets_of
from walkfold.engine.bars import FIELDS, Bars


def sort_order(owner: Ints, ts: Ints) -> Ints | slice:
    """What sorts rows by symbol and then time, stably. Most files are nearly there."""

    def in_time(order: Ints | slice) -> bool:
        times, owners = ts[order], owner[order]
        return bool(((times[1:] >= times[:-1]) | (owners[1:] != owners[:-1])).all())

    order: Ints | slice = slice(None)
    if (owner[1:] < owner[:-1]).any():
        # NumPy sorts short integers in linear time.
        order = np.argsort(owner.astype(np.min_scalar_type(owner.max())), kind="stable")
    return order if in_time(order) else np.lexsort((ts, owner))


def differs(a: NDArray[Any], b: NDArray[Any]) -> Bools:
    """Like `!=`, but NaN equals NaN."""
    return np.asarray((a != b) & ((a == a) | (b == b)))


def rows_of(bars: Bars, symbol: str) -> slice:
    """Empty if the bars lack the symbol."""
    first, end = bisect_left(bars.symbols, symbol), bisect_right(bars.symbols, symbol)
    return slice(int(bars.offsets[first]), int(bars.offsets[end]))


def fields_first(names: Iterable[str]) -> list[str]:
    unique = dict.fromkeys(names)
    return [*(name for name in FIELDS if name in unique), *(n for n in unique if n not in FIELDS)]


def stack(parts: Sequence[Bars]) -> Bars:
    """One panel of parts that share no (symbol, ts)."""
    if len(parts) == 1:
        return parts[0]
    symbols = sorted({symbol for part in parts for symbol in part.symbols})
    ranks = {symbol: rank for rank, symbol in enumerate(symbols)}
    owner = np.repeat(
        [ranks[symbol] for part in parts for symbol in part.symbols],
        np.concatenate([np.diff(part.offsets) for part in parts]),
    )
    ts = np.concatenate([part.ts for part in parts])
    order = sort_order(owner, ts)

    def join(tables: list[dict[str, Any]], blank: float | None) -> dict[str, Any]:
        return {
            name: np.concatenate(
                [
                    table[name] if name in table else np.full(len(part), blank)
                    for table, part in zip(tables, parts, strict=True)
                ]
            )[order]
            for name in fields_first(name for table in tables for name in table)
        }

    return Bars(
        symbols=tuple(symbols),
        offsets=offsets_of(np.bincount(owner)),
        ts=ts[order],
        numbers=join([part.numbers for part in parts], np.nan),
        labels=join([part.labels for part in parts], None),
        aliases={alias: name for part in parts for alias, name in part.aliases.items()},
    )
