"""Refits the chosen candidate on all data, and forecasts the coming closes."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from walkfold.engine.arrays import Bools
from walkfold.engine.bars import PRICES, Bars, as_text, is_long_hole
from walkfold.engine.features.calendar import MarketTime
from walkfold.engine.lengths import just_after
from walkfold.engine.outcome import Status
from walkfold.engine.splits.fold import Fold
from walkfold.engine.stats.intervals import conformal
from walkfold.experiment.spec import Experiment
from walkfold.tasks.evaluate import fill_slot
from walkfold.tasks.prepare import FoldWork
from walkfold.tasks.rank import Ranked
from walkfold.tasks.runs.run import Row
from walkfold.tasks.step import task

_MOST_NAMED = 5


class Issued:
    def __init__(self, rows: Sequence[Row] = (), faults: Sequence[str] = ()) -> None:
        self.rows, self.faults = rows, faults  # those of `forecasts`, and what failed


@task("forecast")
def forecast(ranked: Ranked) -> Issued:
    plan, history, spec, quoted = (
        ranked.plan,
        ranked.history,
        ranked.plan.run.spec,
        ranked.plan.quoted,
    )
    plan.run.progress("forecast", 0, 0)
    named = (c for c in ranked.ranking.ranked if c.id == spec.forecast.candidate)
    if not (candidate := next(named, None) if spec.forecast.candidate else ranked.ranking.best):
        return Issued(faults=["No forecast was issued: the candidate has failed cells."])
    fold, panel, bars = plan.fold_set.latest(), plan.problem.panel, plan.problem.panel.bars
    ended = _ended(spec, bars, quoted)
    _name_left_out(fold, bars, ended)
    if not (fold.entered & ~ended).any():
        return Issued(faults=["No forecast was issued: every symbol was left out."])
    fold = replace(fold, test=fold.test * ~ended[:, None, None])
    latest = plan.of_other([fold], [candidate])
    outcome = fill_slot(FoldWork(latest, latest.folds[0]), candidate.id)
    intervals = conformal(history.forecasts(candidate), spec.forecast.level)
    widths = np.full((len(bars.symbols), len(intervals.horizons)), np.nan)
    widths[intervals.symbols] = intervals.half_width.T
    changes = np.empty((len(bars.symbols), len(fold.horizons)))
    changes[fold.entered] = outcome.change.reshape(-1, len(fold.horizons))
    rows, faults = [], []
    market = MarketTime(bars, spec.data.timezone)
    for symbol in np.flatnonzero(fold.entered).tolist():
        change = changes[symbol]
        name, own = bars.symbols[symbol], slice(*bars.offsets[symbol : symbol + 2])
        if outcome.status[symbol] != Status.done.value:
            faults.append(f"No forecast for {name}: {outcome.notes[symbol].error}")
            continue
        ts, now = int(bars.ts[own][-1]), panel.series[own][-1:]
        # Adjusted history serves the fit, but the forecast is of the price as it is quoted.
        last = _quoted_close(quoted, name, ts, panel.column)
        last = last if np.isfinite(last) else now[0]
        scale = last / now[0] if now[0] else 1.0
        width = widths[symbol, : len(change)]
        middle, lower, upper = (
            panel.target.to_close(change + side * width if side else change, now) * scale
            for side in (0, -1, 1)
        )
        times, _ = market.coming(own, fold.horizons[-1])
        common = {"experiment": spec.name, "symbol": name, "ts": ts, "candidate": candidate.id}
        common |= {"last_close": last, "level": spec.forecast.level, "dataset": spec.dataset}
        common |= {
            "target_column": panel.column,
            "adjusted": spec.data.adjust and panel.column in PRICES,
        }
        rows += [
            common
            | {"horizon": h, "predicted_close": p, "lower": low, "upper": high}
            | {"expected_ts": int(times[h - 1])}
            for h, p, low, high in zip(fold.horizons, middle, lower, upper, strict=True)
        ]
    return Issued(rows, faults)


def _ended(spec: Experiment, bars: Bars, quoted: Bars) -> Bools:
    """The symbols whose last bar lies a long hole before the dataset's."""
    newest, last = quoted.ts.max(), bars.offsets[1:] - 1
    if spec.data.end:
        newest = quoted.ts[quoted.ts < just_after(spec.data.end)].max()
    return is_long_hole(bars.ts, bars.offsets, last, np.full(len(last), newest))


def _name_left_out(fold: Fold, bars: Bars, ended: Bools) -> None:
    """A warning for each cause and no fault, as a young symbol must not fail every night's run."""
    last = bars.ts[bars.offsets[1:] - 1]
    old = {s: f"its bars ended on {as_text(last[s])}" for s in np.flatnonzero(ended).tolist()}
    skipped = {s: reason for s, reason in sorted(fold.skipped.items()) if s not in old}
    young = {s: reason for s, reason in skipped.items() if "min_train" in reason}
    lacking = {s: "its last bar lacks a feature or a value" for s in skipped if s not in young}
    log = logging.getLogger("walkfold")
    for reasons, shared in (
        (old, "their bars ended long ago"),
        (young, "they have fewer training rows than min_train"),
        (lacking, "their last bars lack a feature or a value"),
    ):
        if names := [bars.symbols[symbol] for symbol in reasons]:
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            why = shared if len(names) > 1 else next(iter(reasons.values()))
            log.warning("No forecast for %s%s: %s.", ", ".join(names[:_MOST_NAMED]), more, why)


def _quoted_close(quoted: Bars, symbol: str, ts: int, column: str) -> float:
    index = quoted.symbols.index(symbol)
    own = slice(*quoted.offsets[index : index + 2])
    return float(quoted.numbers[column][own][quoted.ts[own].searchsorted(ts)])
