"""The fold diagram's spans: train, purge, test and holdout."""

from datetime import datetime

from walkfold.engine.arrays import Ints
from walkfold.engine.lengths import to_datetime, to_ts
from walkfold.report.series import PriceSeries
from walkfold.report.source import ReportedRun, Row

Span = tuple[int, int]  # half-open


def fold_spans(source: ReportedRun, series: list[PriceSeries]) -> list[Row]:
    """Bars are counted on the longest series. After `gc` there is none, and spans end as stored."""
    longest = max(series, key=lambda each: len(each.ts), default=None)
    clock = longest.ts if longest else None
    reach = longest.horizons[-1] if longest and source.setting("split", "purge", True) else 0
    embargo = source.setting("split", "embargo", 0)
    blocks: dict[int, list[Row]] = {}
    for block in source.rows("FROM paths ORDER BY test_start"):
        blocks.setdefault(block["fold"], []).append(block)
    rows = []
    for fold in source.rows("FROM folds WHERE test_start IS NOT NULL"):
        train = _span(clock, fold["train_start"], fold["train_end"])
        whole = _span(clock, fold["test_start"], fold["test_end"])
        own = [_span(clock, b["test_start"], b["test_end"]) for b in blocks.get(fold["fold"], [])]
        tests = [(max(start, whole[0]), min(end, whole[1])) for start, end in own] or [whole]
        trains = [train]
        if source.run["trains_on_later_data"] and fold["fold"] >= 0:
            kept_out = [
                (_move(clock, a, -reach), _move(clock, b, reach + embargo)) for a, b in tests
            ]
            trains = _without(train, kept_out)
        extent = min(train[0], whole[0]), max(train[1], whole[1])
        parts = {
            "train": trains,
            "purge": _without(extent, [*trains, *tests]),
            "holdout" if fold["fold"] < 0 else "test": tests,
        }
        rows += [
            {"fold": fold["fold"], "part": part, "start": to_datetime(a), "until": to_datetime(b)}
            | {"end": to_datetime(_move(clock, b, -1))}
            for part, spans in parts.items()
            for a, b in spans
        ]
    return rows


def _span(clock: Ints | None, start: datetime, end: datetime) -> Span:
    return to_ts(start), to_ts(end) if clock is None else _move(clock, to_ts(end) + 1, 0)


def _move(clock: Ints | None, ts: int, bars: int) -> int:
    """The first bar at or after `ts`, moved on by `bars`. Past the last, a moment after it."""
    if clock is None:
        return ts
    at = max(int(clock.searchsorted(ts)) + bars, 0)
    return int(clock[at]) if at < len(clock) else max(ts, int(clock[-1]) + 1)


def _without(whole: Span, holes: list[Span]) -> list[Span]:
    left, (at, end) = [], whole
    for start, until in sorted(holes):
        left.append((at, min(start, end)))
        at = max(at, until)
    return [(a, b) for a, b in [*left, (at, end)] if a < b]
