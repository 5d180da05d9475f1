"""Cuts a timeline into the training and test windows of each fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, count, pairwise
from math import comb

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.bars import DAY, as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.lengths import shift, to_ts
from walkfold.engine.splits.split_section import Split

MAX_FOLDS = 2_000
BEGINNING, END = -(2**62), 2**62

Span = tuple[int, int]  # from inclusive, until exclusive


@dataclass(frozen=True)
class Window:
    """One fold's spans of time, before the purge."""

    train: tuple[Span, ...]
    test: tuple[Span, ...]
    complete: bool = True
    paths: tuple[int, ...] = ()  # combinatorial: the backtest path that each test span is on


@dataclass(frozen=True)
class Layout:
    """The choices of a walk-forward split that later runs keep, so that no old fold moves."""

    train: int | str
    test: int | str
    starts: tuple[int, ...] = ()


def choose_layout(split: Split, times: Ints, period: int) -> Layout:
    """Three years and then quarters on long daily data; otherwise half, and ten test windows."""
    years = (times[-1] - times[0]) / (365.25 * DAY)
    train: int | str = max(len(times) // 2, 1)
    test: int | str = max(len(times) // 20, 1)
    if DAY <= period < 2 * DAY and years >= 2:
        train = "3y" if years >= 5 else "2y" if years >= 4 else "1y"
        test = "3mo" if years >= 3 else "1mo"
    return Layout(split.train or train, split.test or test)


def walk_forward(
    split: Split, layout: Layout, times: Ints, period: int
) -> tuple[list[Window], Layout]:
    step = split.step or layout.test
    anchor = int(times[0]) if split.anchor is None else to_ts(split.anchor)
    starts = list(layout.starts) or [moved(times, anchor, layout.train)]
    if starts[0] > times[-1]:
        raise WalkfoldError(
            f"`split.train` = {layout.train!r} leaves nothing to test: the folds have "
            f"{len(times):,} timestamps, from {as_text(times[0])} to {as_text(times[-1])}. "
            "Shorten it, or add history."
        )
    for k in count(len(starts)):
        if k > MAX_FOLDS:
            raise _too_many(f"`split.test` and `split.step` ({step!r})", f"over {MAX_FOLDS:,}")
        # Months are counted from the first start, so that a 31st does not decay to a 28th.
        starts.append(
            shift(starts[0], step, k) if isinstance(step, str) else moved(times, starts[-1], step)
        )
        if starts[-1] > times[-1]:
            break
    windows = []
    for start, following in pairwise(starts):
        until = following if step == layout.test else moved(times, start, layout.test)
        first, after = np.searchsorted(times, (start, until))
        if first < after:
            sliding = split.window == "sliding"
            since = moved(times, start, layout.train, -1) if sliding else BEGINNING
            if isinstance(layout.test, str):
                complete = times[-1] + period >= until
            else:
                complete = after - first >= layout.test
            test = (start, min(until, int(times[-1]) + 1))
            train = (since, moved(times, start, split.gap, -1))
            windows.append(Window((train,), (test,), bool(complete)))
    kept = tuple(start for start in starts if start <= times[-1])
    return windows, Layout(layout.train, layout.test, kept)


def moved(times: Ints, ts: int, length: int | str, direction: int = 1) -> int:
    if isinstance(length, str):
        return shift(ts, length, direction)
    if length == 0:
        return ts
    position = int(np.searchsorted(times, ts)) + direction * length
    return BEGINNING if position < 0 else END if position >= len(times) else int(times[position])


def fixed_count(split: Split, times: Ints) -> list[Window]:
    """The schemes that divide the whole timeline into `n_splits` parts."""
    if split.n_splits > MAX_FOLDS:
        raise _too_many("`split.n_splits`", f"{split.n_splits:,}")
    scheme = {"time_series": _time_series, "blocked": _blocked}.get(split.scheme, _combinations)
    return list(scheme(split, times))


def _span(times: Ints, start: int, stop: int) -> Span:
    return int(times[start]), int(times[stop - 1]) + 1


def _time_series(split: Split, times: Ints) -> Iterator[Window]:
    n = len(times)
    size = split.test_size or n // (split.n_splits + 1)
    if size < 1 or split.n_splits * size >= n:
        raise _too_few(split, n, split.n_splits * max(size, 1) + 1)
    for start in range(n - split.n_splits * size, n, size):
        until = moved(times, int(times[start]), split.gap, -1)
        since = moved(times, until, split.max_train_size, -1) if split.max_train_size else BEGINNING
        yield Window(((since, until),), (_span(times, start, start + size),))


def _blocked(split: Split, times: Ints) -> Iterator[Window]:
    size = len(times) // split.n_splits
    train = int(split.train_share * size)
    if train < 1 or size - split.block_gap <= train:
        share = min(split.train_share, 1 - split.train_share)
        raise _too_few(split, len(times), split.n_splits * int((1 + split.block_gap) / share))
    for start in range(0, split.n_splits * size, size):
        test = _span(times, start + train, start + size - split.block_gap)
        yield Window(((int(times[start]), moved(times, test[0], split.gap, -1)),), (test,))


def _combinations(split: Split, times: Ints) -> Iterator[Window]:
    groups, tested = split.n_splits, split.n_test if split.scheme == "combinatorial" else 1
    if tested >= groups:
        raise WalkfoldError(
            f"[split] Testing {tested} of {groups} groups leaves none to train. Raise `n_splits`."
        )
    if (folds := comb(groups, tested)) > MAX_FOLDS:
        total = f"{folds:,}" if folds < 10**15 else "over 10^15"
        raise _too_many(f"`split.n_splits` = {groups} with `n_test` = {tested}", total)
    if len(times) < groups:
        raise _too_few(split, len(times), groups)
    blocks = [_span(part, 0, len(part)) for part in np.array_split(times, groups)]
    uses = [0] * groups
    for chosen in combinations(range(groups), tested):
        test = tuple(blocks[group] for group in chosen)
        edges = [BEGINNING, *(edge for span in test for edge in span), END]
        train = tuple(zip(edges[::2], edges[1::2], strict=True))
        yield Window(train, test, paths=tuple(uses[group] for group in chosen))
        for group in chosen:
            uses[group] += 1


def _too_many(setting: str, folds: str) -> WalkfoldError:
    return WalkfoldError(
        f"{setting} would make {folds} folds, and the limit is {MAX_FOLDS:,}. Ask for fewer."
    )


def _too_few(split: Split, have: int, need: int) -> WalkfoldError:
    return WalkfoldError(
        f"`split.n_splits` = {split.n_splits} needs at least {need:,} rows under scheme "
        f"{split.scheme}, but only {have:,} have every feature and target. Lower it."
    )
