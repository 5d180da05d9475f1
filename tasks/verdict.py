"""Stores whether the leaderboard's winner means anything, and the figures beside that."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.candidates import NAIVE, Candidate
from walkfold.engine.spec import Experiment
from walkfold.engine.stats.accuracy import compare
from walkfold.engine.stats.inputs import Forecasts
from walkfold.engine.stats.intervals import conformal
from walkfold.engine.stats.overfitting import overfitting
from walkfold.engine.stats.rank_ic import rank_ic
from walkfold.engine.stats.selection import follow_the_leader
from walkfold.engine.stats.verdict import HorizonVerdict, Verdict, judge
from walkfold.engine.threads import together
from walkfold.tasks.history import History
from walkfold.tasks.ranking import Ranking, Row, put

Judged = TypeVar("Judged", Verdict, HorizonVerdict)


def put_verdict(
    spec: Experiment, history: History, ranking: Ranking, bars_per_point: int, threads: int
) -> None:
    record, best = history.record, ranking.best
    row: Row = {"experiment": spec.name, "candidate": best and best.id}
    ranked = [c for c in history.candidates if c in ranking.ranked]
    if any(c.baseline and c not in ranked for c in history.candidates):
        why = "The baselines have unfinished cells, so nothing can be compared. Retry the run."
        put(record, "verdicts", [row | {"verdict": "no evidence", "explanation": why}])
        return
    drifts = tuple(c.id for c in ranked if c.method == "drift")
    losses = history.losses([c.id for c in ranked], bars_per_point)
    verdict = judge(losses, best.id if best else None, NAIVE, drifts, spec.run.seed)
    if hindsight := _hindsight(spec):
        by_horizon = tuple(_withheld(each, hindsight) for each in verdict.by_horizon)
        verdict = replace(_withheld(verdict, hindsight), by_horizon=by_horizon)
    row |= vars(verdict) | {"explanation": verdict.sentence}
    row["pbo"] = overfitting(losses, NAIVE, drifts)
    if not hindsight:
        selection = follow_the_leader(losses, NAIVE, drifts)
        row["selection_skill"] = selection.skill
        row["selection_skill_vs_drift"] = selection.skill_vs_drift
        put(record, "selections", [vars(choice) for choice in selection.choices])
    horizons = {h.horizon: vars(h) | {"explanation": h.sentence} for h in verdict.by_horizon}
    if best:
        row |= {"grid_edge": _edges(best, ranked), "no_slope": history.has_no_slope(best)}
        forecasts = history.forecasts(best)
        comparable = _comparable(history, forecasts)
        parts = [
            partial(_add_tests, horizons, comparable),
            partial(_add_coverage, horizons, forecasts, spec.forecast.level),
            partial(_add_rank_ic, horizons, comparable),
            partial(_put_breakdowns, history, forecasts),
        ]
        together(parts, threads, len(forecasts.ts))
    put(record, "verdicts", [row])
    put(record, "horizon_verdicts", list(horizons.values()))


def _hindsight(spec: Experiment) -> str:
    """How the fits knew of their test windows, if they did. One-bar targets need no purge."""
    if spec.split.trains_on_later_data:
        return f"Scheme {spec.split.scheme} trains on later data: no one could have had this."
    if not spec.split.purge and spec.target.horizons[-1] > 1:
        return "The run is leaky: without the purge, training targets reach into the test windows."
    return ""


def _withheld(found: Judged, hindsight: str) -> Judged:
    """People and scripts act on the label alone, so a caveat beside it would not be enough."""
    claim = f"So it is not called `{found.verdict}`. " * (found.verdict != "no evidence")
    sentence = f"{hindsight} {claim}Taken at face value: {found.sentence}"
    return replace(found, verdict="no evidence", sentence=sentence)


def _edges(best: Candidate, ranked: Sequence[Candidate]) -> str | None:
    """The parameters on which the winner is the least or the greatest of three or more tried."""
    edges = []
    for name, value in best.params.items():
        tried = [c.params[name] for c in ranked if c.model == best.model]
        numeric = all(type(each) in (int, float) for each in tried)
        if numeric and len(set(tried)) > 2 and value in (min(tried), max(tried)):
            edges.append(name)
    return ", ".join(edges) or None


def _comparable(history: History, forecasts: Forecasts) -> Forecasts:
    """Changes of a panel's values on one scale, or the dearest symbol would decide alone."""
    panel = history.splitting.study.panel
    if panel.kind != "close" or len(panel.bars.symbols) == 1:
        return forecasts
    unit = panel.base[history.bars]
    if (unit <= 0).any():  # not prices, so by the size of each symbol's changes
        squares = np.nan_to_num(forecasts.actual**2).mean(axis=0)
        sizes = np.diff(forecasts.offsets)
        unit = np.sqrt(np.add.reduceat(squares, forecasts.offsets[:-1]) / sizes).repeat(sizes)
    unit = np.where(unit > 0, unit, np.inf)
    changes = forecasts.predicted, forecasts.actual, forecasts.drift
    return Forecasts(
        forecasts.symbol, forecasts.ts, forecasts.horizons, *(c / unit for c in changes)
    )


def _add_tests(horizons: dict[int, Row], forecasts: Forecasts) -> None:
    for test in compare(forecasts):
        for name in ("dm", "dm_p", "cw", "cw_p"):
            horizons[test.horizon][f"{name}_vs_{test.baseline}"] = getattr(test, name)


def _add_rank_ic(horizons: dict[int, Row], forecasts: Forecasts) -> None:
    for ic in rank_ic(forecasts):
        horizons[ic.horizon] |= {"rank_ic": ic.mean, "rank_ic_t": ic.t}


def _add_coverage(horizons: dict[int, Row], forecasts: Forecasts, level: float) -> None:
    for row, coverage in zip(horizons.values(), conformal(forecasts, level).coverage, strict=True):
        row |= {"interval_level": level, "interval_coverage": coverage}


def _put_breakdowns(history: History, forecasts: Forecasts) -> None:
    """The winner's skill as the leaderboard defines it, within each symbol and within each year."""
    symbols = history.splitting.study.panel.bars.symbols
    first, last = (np.datetime64(int(f(forecasts.ts)), "us").item().year for f in (np.min, np.max))
    years = np.arange(first, last + 1)
    edges = (years - 1970).astype("datetime64[Y]").astype("datetime64[us]").astype(np.int64)
    group = forecasts.symbol * len(years) + edges.searchsorted(forecasts.ts, "right") - 1
    sums = _sums(forecasts, group, len(symbols) * len(years)).reshape(
        4, -1, len(symbols), len(years)
    )
    by_symbol, by_year = sums.sum(axis=3), sums.reshape(4, -1, len(years))
    for table, key, labels, parts in (
        ("skill_by_symbol", "symbol", symbols, by_symbol),
        ("skill_by_year", "year", years.tolist(), by_year),
    ):
        n, own, naive, drift = parts
        rows = [
            {key: label, "n": count, "skill": skill, "skill_vs_drift": beyond}
            for label, count, skill, beyond in zip(
                labels, n.sum(axis=0), _skill(own, naive), _skill(own, drift), strict=True
            )
            if count
        ]
        put(history.record, table, rows)


def _sums(forecasts: Forecasts, group: Ints, groups: int) -> Floats:
    """Counts and the squared errors of the candidate, naive and drift: 4 × horizon × group."""
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    sums = np.zeros((4, len(forecasts.horizons), groups))
    for h, actual in enumerate(forecasts.actual):
        known = ~np.isnan(actual)
        errors = (forecasts.predicted[h] - actual, actual, forecasts.drift[h] - actual)
        for out, values in zip(sums, (known, *(error * error for error in errors)), strict=True):
            out[h, group[starts]] = np.add.reduceat(np.where(known, values, 0.0), starts)
    return sums


def _skill(own: Floats, baseline: Floats) -> Floats:
    defined = baseline > 0
    shares = np.divide(own, baseline, out=np.zeros_like(own), where=defined).sum(axis=0)
    skill: Floats = 1 - shares / np.where(defined.any(axis=0), defined.sum(axis=0), np.nan)
    return skill
