"""What every peer shares: the workload's rows and folds, and the form of its answer.

A peer is run as `python PEER.py FOLDER [SYMBOLS]`. It prints each candidate's mean squared error,
and the seconds of the part of its work that grows with the symbols.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd


def load() -> tuple[SimpleNamespace, list[pd.DataFrame]]:
    folder = Path(sys.argv[1])
    work = SimpleNamespace(**json.loads((folder / "workload.json").read_text()))
    file = folder / work.file
    frame = pd.read_parquet(file) if work.minutes else pd.read_csv(file, engine="pyarrow")
    symbols = [bars for _, bars in frame.groupby("symbol")]
    return work, symbols[: int(sys.argv[2])] if len(sys.argv) > 2 else symbols


def rows(work: SimpleNamespace, bars: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    close, change = bars.close, bars.close.pct_change()
    ahead = [close.shift(-h) for h in range(1, work.horizons + 1)]
    if work.columns:
        x, y = bars[work.columns].to_numpy(), np.column_stack(ahead)
    else:
        features = [change.shift(lag) for lag in range(work.lags)]
        features += [close.pct_change(n) for n in work.windows]
        features += [change.rolling(n).std() for n in work.windows]
        x, y = np.column_stack(features), np.column_stack([later / close - 1 for later in ahead])
    first = 0 if work.columns else max(work.lags, *work.windows)
    return x[first : -work.horizons], y[first : -work.horizons]


def pooled_rows(work: SimpleNamespace, symbols: list[pd.DataFrame]) -> tuple[np.ndarray, ...]:
    """By time and then symbol, so that a fold is one slice."""
    parts = zip(*(rows(work, bars) for bars in symbols), strict=True)
    return tuple(np.stack(part, axis=1).reshape(-1, part[0].shape[1]) for part in parts)


def folds(work: SimpleNamespace, n: int, width: int = 1) -> list[tuple[slice, slice]]:
    """TimeSeriesSplit with the purge, over `n` rows of which `width` share a time."""
    n //= width
    size = work.test_size or n // (work.folds + 1)
    return [
        (
            slice(0, (start - work.horizons + 1) * width),
            slice(start * width, (start + size) * width),
        )
        for start in range(n - work.folds * size, n, size)
    ]


def answer(work: Callable[[], dict[str, float]]) -> None:
    started = time.perf_counter()
    errors = work()
    print(json.dumps({"seconds": time.perf_counter() - started, "mse": errors}))


def name(params: dict[str, object]) -> str:
    return f"m({','.join(f'{key}={value}' for key, value in sorted(params.items()))})"
