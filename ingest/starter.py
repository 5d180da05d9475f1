"""The experiment file that `walkfold init` writes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.bars import DAY, SECOND, UTC_OFFSET, Bars, as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.sizes import Size

MIN_BARS = 20
_MAX_FOLDS = 40
_MINUTE, _HOUR, _MONTH, _YEAR = 60 * SECOND, 3600 * SECOND, 61 * DAY // 2, 365 * DAY

_LENGTHS = {
    **{f"{n}min": n * _MINUTE for n in (10, 30)},
    **{f"{n}h": n * _HOUR for n in (1, 3, 6, 12)},
    **{f"{n}d": n * DAY for n in (1, 3)},
    **{f"{n}w": n * 7 * DAY for n in (1, 2)},
    **{f"{n}mo": n * _MONTH for n in (1, 3, 6)},
    **{f"{n}y": n * _YEAR for n in (1, 2, 3, 5, 10)},
}


@dataclass(frozen=True)
class _Scale:
    """What suits bars up to some size, given enough history."""

    up_to: float
    horizons: tuple[int, ...]
    windows: tuple[int, ...]
    longest_train: int


_SCALES = (
    _Scale(2 * _MINUTE, (1, 5, 15), (1, 5, 15, 60), _YEAR),
    _Scale(30 * _MINUTE, (1, 4, 12), (1, 4, 12, 48), _YEAR),
    _Scale(20 * _HOUR, (1, 6, 24), (1, 6, 24, 72), 2 * _YEAR),
    _Scale(4 * DAY, (1, 5, 21), (1, 5, 21, 63), 3 * _YEAR),
    _Scale(20 * DAY, (1, 4, 13), (1, 4, 13, 26), 5 * _YEAR),
    _Scale(45 * DAY, (1, 3, 6), (1, 3, 6, 12), 10 * _YEAR),
    _Scale(np.inf, (1, 2, 4), (1, 2, 4), 10 * _YEAR),
)


def starter(name: str, sources: Sequence[str], options: ReadOptions, bars: Bars) -> str:
    """An experiment that runs as it is on `bars`."""
    longest = int(np.diff(bars.offsets).max(initial=0))
    if longest < MIN_BARS:
        raise WalkfoldError(
            f"An experiment needs at least {MIN_BARS} bars of one symbol, but the longest history "
            f"has {longest}. Add a longer file."
        )
    scale = next(scale for scale in _SCALES if bars.period <= scale.up_to)
    horizons = [n for n in scale.horizons if n <= max(1, longest // 25)]
    windows = [n for n in scale.windows if n <= max(1, longest // 12)]
    windows = windows if len(windows) > 1 else [1, 2]
    train, test = _split(bars, scale, warm_up=windows[-1] + horizons[-1])
    target, features = _target_and_features(bars, windows)
    reading = "".join(
        f"{key} = {_toml(value)}\n" for key, value in options.model_dump(exclude_none=True).items()
    )
    symbols = f"{len(bars.symbols):,} symbol{'s' if len(bars.symbols) > 1 else ''}"
    return f"""\
# Written for {len(bars):,} {Size.of(bars)} bars of {symbols}, \
{as_text(bars.ts.min())} to {as_text(bars.ts.max())}.
# `walkfold plan` shows this experiment's folds, and `walkfold run` runs it.
name = {_toml(name)}

[data]
# Files, globs or URLs, relative to this file. Every run reads them again.
sources = {_toml(sources)}
{reading}
[target]
{target}
# How many bars ahead to forecast.
horizons = {_toml(horizons)}

[features]
{features}

[split]
# Train on the past, test on what follows, and move on. Text is calendar time; a number is bars.
scheme = "walk_forward"
train = {_toml(train)}
test = {_toml(test)}

# Without a `grid`, these models search one that suits the data's scale.
# Every run also scores the baselines `naive` and `drift`.
[[models]]
name = "ridge"
estimator = "ridge"

[[models]]
name = "enet"
estimator = "elastic_net"

# For `walkfold serve`, to run it every night:
# [schedule]
# cron = "0 2 * * *"
# timezone = "UTC"
"""


def _target_and_features(bars: Bars, windows: list[int]) -> tuple[str, str]:
    if (close := bars.numbers.get("close")) is None:
        columns = ", ".join(name for name in bars.numbers if name != UTC_OFFSET)
        raise WalkfoldError(
            f"The data has no close, so there is no telling what to forecast among: {columns}. "
            "Name that column, as in --columns close=HEADER."
        )
    # A series that often touches zero, such as a spread, has no returns.
    if np.mean(close > 0) > 0.99:
        volatility = [n for n in windows if n > 2][-2:] or windows[-1:]
        return (
            '# close[t+h] / close[t] - 1. Or "log_return", or "close".\nkind = "return"',
            "# Returns over the last n bars, and the spread of the last n one-bar returns.\n"
            f"returns = {_toml(windows)}\nvolatility = {_toml(volatility)}",
        )
    return (
        "# The value itself, of any numeric column. Change it here and under `lags`.\n"
        'kind = "close"\ncolumn = "close"',
        "# The column's value n bars ago; 0 is the current bar.\n"
        f"lags = {_toml({'close': [0, *windows]})}",
    )


def _split(bars: Bars, scale: _Scale, warm_up: int) -> tuple[str, str] | tuple[int, int]:
    """Calendar lengths where the history is long and even enough, else counts of bars."""
    times = np.unique(bars.ts)
    owner = np.argmax(np.diff(bars.offsets))
    own: Ints = bars.ts[bars.offsets[owner] : bars.offsets[owner + 1]]
    span = int(times[-1] - times[0])
    trains = [key for key, n in _LENGTHS.items() if n <= min(span / 2, scale.longest_train)]
    if trains:
        length = _LENGTHS[trains[-1]]
        rows = int(own.searchsorted(times[0] + length))
        # Intraday windows shorter than a week would fall on nights and weekends.
        shortest = max(
            (span - length) / _MAX_FOLDS,
            length / 13,
            10 * bars.period,
            min(7 * DAY, 2 * int(np.diff(times).max())),
        )
        tests = [key for key, n in _LENGTHS.items() if shortest <= n <= length]
        if tests and 2 * warm_up + 30 <= rows <= 0.8 * len(own):
            return trains[-1], tests[0]
    # Counts are of the panel's timestamps, and the longest symbol may start late among them.
    rows = max(len(own) // 2, warm_up + 10)
    train = int(times.searchsorted(own[rows]))
    left = len(times) - train
    return train, max(left // 10, min(10, left // 2))


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_toml(k)} = {_toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"[{', '.join(map(_toml, value))}]"
    # JSON's escapes are TOML's too, except that TOML also forbids a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
