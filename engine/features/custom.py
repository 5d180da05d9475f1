"""The user's own feature function, and the test that it does not look ahead."""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import Bars, as_text
from walkfold.engine.errors import WalkfoldError

Function = Callable[[pd.DataFrame], object]

# The longest stretches are tested fully, the next less, and the rest at two cuts each.
_TESTED_FULLY, _TESTED_LIGHTLY = 5, 100
_MOST_SUSPECTS = 100


def custom_columns(
    function: Function, name: str, bars: Bars, target: str, hidden: bool
) -> dict[str, Floats]:
    """Calls the function on each stretch of bars. `hidden` if a bar's own `target` is forecast."""
    place = f"`features.custom` {name}"
    columns: dict[str, Floats] = {}
    sizes = np.diff(bars.stretches)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    longest = np.maximum.reduceat(sizes, bars.stretch_of(bars.offsets[:-1]))
    tested = 0
    for index, rows in enumerate(itertools.starmap(slice, itertools.pairwise(bars.stretches))):
        frame = pd.DataFrame(
            {key: values[rows] for key, values in (bars.numbers | bars.labels).items()},
            index=pd.DatetimeIndex(bars.ts[rows].astype("datetime64[us]"), name="ts"),
        )
        owner = bars.offsets.searchsorted(rows.start, side="right") - 1
        frame.attrs["symbol"] = symbol = bars.symbols[owner]
        try:
            whole = _call(function, frame)
        except Exception as error:
            if len(frame) < longest[owner]:  # the few bars beside a hole may be too few for it
                continue
            raise WalkfoldError(
                f"{place} failed on {symbol!r}: {type(error).__name__}: {error}. It gets one "
                "symbol's bars, and must return a numeric frame or series with the same index."
            ) from error
        cuts = _cuts(frame, whole, target, ranks[index])
        tested += _refuse_look_ahead(
            function, frame, whole, cuts, target if hidden else None, f"{place}, on {symbol!r}"
        )
        for key in whole:
            if key not in columns:
                columns[key] = np.full(len(bars), np.nan)
            columns[key][rows] = whole[key]
    if not tested and sizes.max() > 1:
        raise WalkfoldError(
            f"{place}: it fails on every shortened history, so it cannot be checked for "
            "look-ahead. Make it work on any number of bars."
        )
    return columns


def _call(function: Function, frame: pd.DataFrame) -> pd.DataFrame:
    result = function(frame.copy())
    if isinstance(result, pd.Series):
        result = result.to_frame(result.name or "custom")
    if not isinstance(result, pd.DataFrame | dict):
        raise TypeError(f"it returned {type(result).__name__}")
    table = pd.DataFrame(result, index=frame.index).rename(columns=str).astype(float)
    if table.columns.has_duplicates:
        raise ValueError("two of its columns have one name")
    return table


def _cuts(frame: pd.DataFrame, whole: pd.DataFrame, target: str, rank: int) -> Ints:
    """Lengths to truncate to: early, where warm-ups get back-filled; at missing values; after
    the values that look most like a peek; and throughout."""
    n, rng = len(frame), np.random.default_rng(rank)
    suspects = _suspects(whole.to_numpy(), frame[target].to_numpy()) + 1
    missing = np.flatnonzero(frame.isna().any(axis=1)) + 1
    others = [missing[:3], rng.permutation(missing)[:5], np.array([1, n - 1])]
    if rank < _TESTED_FULLY:
        likeliest = pd.unique(rng.permutation(suspects, axis=1).ravel())[:_MOST_SUSPECTS]
        parts = [likeliest, 2 ** np.arange(12), rng.integers(1, n + 1, 20), *others]
    elif rank < _TESTED_LIGHTLY:
        parts = [rng.permutation(suspects[0])[:3], rng.integers(1, n + 1, 1), *others]
    else:
        anywhere = np.concatenate([rng.integers(1, n + 1, 2), *others])
        parts = [rng.permutation(suspects[0])[:1], rng.choice(anywhere, 1)]
    cuts = np.concatenate(parts)
    return np.unique(cuts[(cuts > 0) & (cuts < n)])


def _suspects(values: Floats, series: Floats) -> Ints:
    """Each column's three rows, likeliest first, by each of four signs of a rare peek: the highest
    values, the lowest, and the values and the changes that are large before a large move."""
    move = np.abs(np.diff(series, append=np.nan))[:, None]
    with np.errstate(all="ignore"):
        known = np.isfinite(values)
        centred = values - np.sum(values, axis=0, where=known) / known.sum(axis=0)
        changes = np.diff(values, axis=0, prepend=np.nan)
        signs = np.hstack((centred, -centred, np.abs(centred) * move, np.abs(changes) * move))
    signs[~np.isfinite(signs)] = -np.inf
    rows = np.empty((3, signs.shape[1]), np.int64)
    for row in rows:
        row[:] = signs.argmax(axis=0)
        signs[row, np.arange(len(row))] = -np.inf
    return rows


def _refuse_look_ahead(
    function: Function,
    frame: pd.DataFrame,
    whole: pd.DataFrame,
    cuts: Ints,
    hidden: str | None,
    place: str,
) -> int:
    """The number of cuts at which the function ran."""
    tested = 0
    for cut in cuts:
        history = frame.iloc[:cut].copy()
        if hidden:
            history.loc[history.index[-1], hidden] = history[hidden].iloc[-1] * 1.5 + 1
        try:
            part = _call(function, history)
        except Exception:  # a short history may be too short for it
            continue
        tested += 1
        for key in whole:
            then, now = part.get(key, np.zeros(cut)), whole[key].iloc[:cut]
            noise = 1e-9 * np.nan_to_num(now.abs().median(), posinf=0)
            changed = ~np.isclose(then, now, rtol=1e-9, atol=noise, equal_nan=True)
            if changed.any():
                row = int(np.argmax(changed))
                at, end = (as_text(frame.index[i].value // 1000) for i in (row, cut - 1))
                also = f", and {hidden!r} there, which is the target, is altered" if hidden else ""
                raise WalkfoldError(
                    f"{place}: column {key!r} looks ahead. Its value at {at} is "
                    f"{now.iloc[row]:.6g}, but {np.asarray(then)[row]:.6g} when the history ends "
                    f"at {end}{also}. Use trailing windows only: no centred window, back-fill, "
                    "negative shift or whole-series statistic."
                )
    return tested
