"""The user's own feature function, and the test that it does not look ahead."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import Bars, as_text
from walkfold.engine.errors import WalkfoldError

Function = Callable[[pd.DataFrame], object]

_SYMBOLS_TESTED_FULLY = 5


def custom_columns(
    function: Function, name: str, bars: Bars, hidden: str | None
) -> dict[str, Floats]:
    """Calls the function on each symbol's bars. `hidden` is a column that is also the target."""
    place = f"`features.custom` {name}"
    columns: dict[str, Floats] = {}
    for index, symbol in enumerate(bars.symbols):
        rows = slice(bars.offsets[index], bars.offsets[index + 1])
        frame = pd.DataFrame(
            {key: values[rows] for key, values in (bars.numbers | bars.labels).items()},
            index=pd.DatetimeIndex(bars.ts[rows].astype("datetime64[us]"), name="ts"),
        )
        frame.attrs["symbol"] = symbol
        try:
            whole = _call(function, frame)
        except Exception as error:
            raise WalkfoldError(
                f"{place} failed on {symbol!r}: {type(error).__name__}: {error}. It gets one "
                "symbol's bars, and must return a numeric frame or series with the same index."
            ) from error
        cuts = _cuts(frame, thorough=index < _SYMBOLS_TESTED_FULLY)
        _refuse_look_ahead(function, frame, whole, cuts, hidden, f"{place}, on {symbol!r}")
        for key in whole:
            columns.setdefault(key, np.full(len(bars), np.nan))[rows] = whole[key]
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


def _cuts(frame: pd.DataFrame, thorough: bool) -> Ints:
    """Lengths to truncate to: early, where warm-ups get back-filled; at holes; and throughout."""
    n, rng = len(frame), np.random.default_rng(0)
    holes = np.flatnonzero(frame.isna().any(axis=1)) + 1
    spread = rng.integers(1, n + 1, 20 if thorough else 2)
    early = 2 ** np.arange(12) if thorough else np.array([1])
    cuts = np.concatenate((early, spread, holes[:3], rng.permutation(holes)[:5], [n - 1]))
    return np.unique(cuts[(cuts > 0) & (cuts < n)])


def _refuse_look_ahead(
    function: Function,
    frame: pd.DataFrame,
    whole: pd.DataFrame,
    cuts: Ints,
    hidden: str | None,
    place: str,
) -> None:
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
    if len(cuts) and not tested:
        raise WalkfoldError(
            f"{place}: it fails on every shortened history, so it cannot be checked for "
            "look-ahead. Make it work on any number of bars."
        )
