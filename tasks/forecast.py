"""Refits the chosen candidate on all data, and forecasts the coming closes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Singles
from walkfold.engine.bars import PRICES, Bars, as_text, is_long_hole
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.calendar import MarketTime
from walkfold.engine.lengths import just_after
from walkfold.engine.outcome import Outcome, Status
from walkfold.engine.rows import Rows
from walkfold.engine.splits.fold import Fold
from walkfold.engine.stats.intervals import conformal
from walkfold.experiment.spec import Experiment
from walkfold.tasks.evaluate import fill_slot
from walkfold.tasks.plan import Plan
from walkfold.tasks.prepare import FoldWork
from walkfold.tasks.rank import Ranked
from walkfold.tasks.runs.run import Row
from walkfold.tasks.step import task
from walkfold.tasks.tables.leaderboard import Ranking
from walkfold.tasks.tables.run_history import RunHistory

_MOST_NAMED = 5


class NoForecast(WalkfoldError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"No forecast was issued: {cause}.")


class Issued:
    def __init__(self, rows: Sequence[Row] = (), faults: Sequence[str] = ()) -> None:
        self.rows, self.faults = rows, faults  # those of `forecasts`, and what failed


class Refit:
    """The chosen candidate on all data, and the half widths of its intervals."""

    def __init__(self, plan: Plan, history: RunHistory, ranking: Ranking) -> None:
        spec, bars = plan.run.spec, plan.problem.panel.bars
        named = (c for c in ranking.ranked if c.id == spec.forecast.candidate)
        of_model = (c for c in ranking.ranked if c.model == spec.forecast.candidate)
        chosen = next(chain(named, of_model), None) if spec.forecast.candidate else ranking.best
        if not chosen:
            raise NoForecast("the candidate has failed cells")
        fold, ended = plan.fold_set.latest(), find_ended(spec, bars, plan.quoted)
        _name_left_out(fold, bars, ended)
        if not (fold.entered & ~ended).any():
            raise NoForecast("every symbol was left out")
        self.candidate, self.fold = chosen, replace(fold, test=fold.test * ~ended[:, None, None])
        latest = plan.of_other([self.fold], [chosen])
        self.work = FoldWork(latest, latest.folds[0])
        intervals = conformal(history.forecasts(chosen), spec.forecast.level)
        self.widths = np.full((len(bars.symbols), len(fold.horizons)), np.nan)
        self.widths[intervals.symbols] = intervals.half_width[: len(fold.horizons)].T

    def succeeded(self, outcome: Outcome) -> tuple[Rows, list[str]]:
        """The last rows of the symbols that have a forecast, and the others' errors."""
        problem, done = self.work.plan.problem, outcome.status == Status.done.value
        faults = [
            f"No forecast for {problem.panel.bars.symbols[symbol]}: {outcome.notes[symbol].error}"
            for symbol in np.flatnonzero(self.fold.entered & ~done).tolist()
        ]
        prepared = self.work.shared.prepared
        return Rows(problem, self.fold, False, np.flatnonzero(done), prepared), faults


@task("forecast")
def forecast(ranked: Ranked) -> Issued:
    plan = ranked.plan
    plan.run.progress("forecast", 0, 0)
    try:
        refit = Refit(plan, ranked.history, ranked.ranking)
    except NoForecast as cause:
        return Issued(faults=[str(cause)])
    outcome = fill_slot(refit.work, refit.candidate.id)
    test, faults = refit.succeeded(outcome)
    changes = outcome.change[refit.fold.places(test.symbols)].reshape(-1, len(test.fold.horizons))
    widths, name = refit.widths[test.symbols], refit.candidate.id
    return Issued(forecast_rows(plan.run.spec, plan.quoted, name, test, changes, widths), faults)


def forecast_rows(
    spec: Experiment, quoted: Bars, candidate: str, test: Rows, changes: Singles, widths: Floats
) -> list[Row]:
    """The `changes` over the naive forecast and their half `widths` are symbol × horizon."""
    panel, horizons, rows = test.problem.panel, test.fold.horizons, []
    bars, market = panel.bars, MarketTime(panel.bars, spec.data.timezone)
    middle, latest = changes.astype(np.float64), panel.series[test.bars]
    ends = np.stack((middle, middle - widths, middle + widths), axis=-1)
    closes = panel.target.to_close(ends.ravel(), latest.repeat(3 * len(horizons))).reshape(
        ends.shape
    )
    falling = closes[..., 1] > closes[..., 2]  # a user's target may fall as the price rises
    closes[falling] = closes[falling][:, [0, 2, 1]]
    for symbol, now, prices in zip(test.symbols, latest, closes, strict=True):
        name, own = bars.symbols[symbol], slice(*bars.offsets[symbol : symbol + 2])
        ts = int(bars.ts[own][-1])
        # Adjusted history serves the fit, but the forecast is of the price as it is quoted.
        last = _quoted_close(quoted, name, ts, panel.column)
        last = last if np.isfinite(last) else now
        scale = last / now if now else 1.0
        times, _ = market.coming(own, horizons[-1])
        common = {"experiment": spec.name, "symbol": name, "ts": ts, "candidate": candidate}
        common |= {"last_close": last, "level": spec.forecast.level, "dataset": spec.dataset}
        common |= {
            "target_column": panel.column,
            "adjusted": spec.data.adjust and panel.column in PRICES,
        }
        rows += [
            common
            | {"horizon": h, "predicted_close": p, "lower": low, "upper": high}
            | {"expected_ts": int(times[h - 1])}
            for h, (p, low, high) in zip(horizons, prices * scale, strict=True)
        ]
    return rows


def find_ended(spec: Experiment, bars: Bars, quoted: Bars) -> Bools:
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
    for reasons, shared in (
        (old, "their bars ended long ago"),
        (young, "they have fewer training rows than min_train"),
        (lacking, "their last bars lack a feature or a value"),
    ):
        if names := [bars.symbols[symbol] for symbol in reasons]:
            why = shared if len(names) > 1 else next(iter(reasons.values()))
            logging.getLogger("walkfold").warning(no_forecast_for(names, why))


def no_forecast_for(names: Sequence[str], why: str) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return f"No forecast for {', '.join(names[:_MOST_NAMED])}{more}: {why}."


def _quoted_close(quoted: Bars, symbol: str, ts: int, column: str) -> float:
    index = quoted.symbols.index(symbol)
    own = slice(*quoted.offsets[index : index + 2])
    return float(quoted.numbers[column][own][quoted.ts[own].searchsorted(ts)])
