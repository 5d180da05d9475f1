"""Stores whether the leaderboard's winner means anything, and the figures beside that."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from walkfold.engine.arrays import Bools
from walkfold.engine.models.baselines import Baseline
from walkfold.engine.stats.accuracy import compare
from walkfold.engine.stats.follow_the_leader import follow_the_leader
from walkfold.engine.stats.inputs import Forecasts, Losses
from walkfold.engine.stats.intervals import conformal
from walkfold.engine.stats.overfitting import overfitting
from walkfold.engine.stats.rank_ic import rank_ic
from walkfold.engine.stats.skill import defined
from walkfold.engine.stats.verdict import Verdict, checked, judge, percent
from walkfold.engine.threads import together
from walkfold.experiment.candidates import MEAN, NAIVE, Candidate
from walkfold.experiment.spec import Experiment
from walkfold.tasks.tables.checks import Case, run_checks
from walkfold.tasks.tables.leaderboard import Ranking, Row, put
from walkfold.tasks.tables.run_history import RunHistory
from walkfold.tasks.tables.skill_sums import SkillSums


def put_verdict(
    spec: Experiment,
    history: RunHistory,
    ranking: Ranking,
    sums: SkillSums,
    threads: int,
) -> None:
    record, best = history.record, ranking.best
    row: Row = {"experiment": spec.name, "candidate": best and best.id}
    ranked = [c for c in history.candidates if c in ranking.ranked]
    if any(c.baseline and c not in ranked for c in history.candidates):
        why = "The baselines have unfinished cells, so nothing can be compared. Retry the run."
        put(record, "verdicts", [row | {"verdict": "no evidence", "explanation": why}])
        return
    names = [c.id for c in ranked]
    drifts = tuple(c.id for c in ranked if c.baseline and c.id != NAIVE)
    means = tuple(
        c.id for c in ranked if isinstance(c.learner, Baseline) and c.learner.name == MEAN
    )
    test = partial(
        judge, best=row["candidate"], naive=NAIVE, drifts=drifts, seed=spec.run.seed, means=means
    )

    def judge_without(left_out: Bools) -> Verdict:
        return test(history.losses(names, left_out))

    losses = history.losses(names)
    verdict = test(losses)
    checks = run_checks(Case(spec, history, verdict, judge_without))
    put(record, "checks", [vars(check) for check in checks])
    verdict = checked(verdict, checks)
    row |= vars(verdict) | {"explanation": _explanation(verdict, ranking)}
    row["pbo"] = overfitting(losses, NAIVE, drifts)
    if all(check.passed for check in checks if check.name == "no_hindsight"):
        selection = follow_the_leader(losses, NAIVE, drifts)
        row["selection_skill"] = selection.skill
        row["selection_skill_vs_drift"] = selection.skill_vs_drift
        put(record, "selections", [vars(choice) for choice in selection.choices])
    horizons = {h.horizon: vars(h) | {"explanation": h.sentence} for h in verdict.by_horizon}
    if named := next((c for c in ranked if c.id == verdict.candidate), None):
        row |= {"grid_edge": _edges(named, ranked), "no_slope": history.has_no_slope(named)}
        forecasts = history.forecasts(named)
        parts = [
            partial(_add_tests, horizons, history, forecasts, drifts),
            partial(_add_coverage, horizons, forecasts, spec.forecast.level),
            partial(_add_rank_ic, horizons, _comparable(history, forecasts)),
            partial(_put_skill_by_symbol, history, forecasts, sums, named),
            partial(_put_skill_by_year, history, forecasts, sums, losses, named),
        ]
        together(parts, threads, len(forecasts.ts))
    put(record, "verdicts", [row])
    put(record, "horizon_verdicts", list(horizons.values()))


def _explanation(verdict: Verdict, ranking: Ranking) -> str:
    """The verdict's own sentences, and how they fit the leaderboard that is shown beside them."""
    sentences = [verdict.sentence]
    if verdict.candidate and verdict.horizon is not None and len(verdict.by_horizon) > 1:
        scores = ranking.scores[verdict.candidate]
        vs_naive, vs_drift = (percent(defined(scores[key])) for key in ("skill", "skill_vs_drift"))
        sentences.append(
            f"Over all horizons, as on the leaderboard, its skills are {vs_naive} and {vs_drift}."
        )
    if ranking.best and verdict.candidate != ranking.best.id:
        sentences.append(f"The leaderboard's best, {ranking.best.id}, does not pass.")
    return " ".join(sentences)


def _edges(best: Candidate, ranked: Sequence[Candidate]) -> str | None:
    """The parameters on which the winner is the least or the greatest of three or more tried."""
    edges = []
    for name, value in best.params.items():
        tried = [c.params[name] for c in ranked if c.model == best.model]
        numeric = all(type(each) in (int, float) for each in tried)
        if numeric and len(set(tried)) > 2 and value in (min(tried), max(tried)):
            edges.append(name)
    return ", ".join(edges) or None


def _comparable(history: RunHistory, forecasts: Forecasts) -> Forecasts:
    """Changes of a panel's values on one scale, or the dearest symbol would decide alone."""
    panel = history.fold_set.problem.panel
    if not panel.target.is_level or len(panel.bars.symbols) == 1:
        return forecasts
    unit = panel.base[history.bars]
    if (unit <= 0).any():  # not prices, so by the size of each symbol's changes
        squares = np.nan_to_num(forecasts.actual**2).mean(axis=0)
        sizes = np.diff(forecasts.offsets)
        unit = np.sqrt(np.add.reduceat(squares, forecasts.offsets[:-1]) / sizes).repeat(sizes)
    unit = np.where(unit > 0, unit, np.inf)
    return replace(forecasts, predicted=forecasts.predicted / unit, actual=forecasts.actual / unit)


def _add_tests(
    horizons: dict[int, Row], history: RunHistory, forecasts: Forecasts, drifts: tuple[str, ...]
) -> None:
    baselines = [history.changes(c) for c in history.candidates if c.id in drifts]
    for test in compare(forecasts, baselines, history.weights()):
        for name in ("dm", "dm_p", "cw", "cw_p"):
            horizons[test.horizon][f"{name}_vs_{test.baseline}"] = getattr(test, name)


def _add_rank_ic(horizons: dict[int, Row], forecasts: Forecasts) -> None:
    for ic in rank_ic(forecasts):
        horizons[ic.horizon] |= {"rank_ic": ic.mean, "rank_ic_t": ic.t}


def _add_coverage(horizons: dict[int, Row], forecasts: Forecasts, level: float) -> None:
    for row, coverage in zip(horizons.values(), conformal(forecasts, level).coverage, strict=True):
        row |= {"interval_level": level, "interval_coverage": coverage}


def _put_skill_by_symbol(
    history: RunHistory, forecasts: Forecasts, sums: SkillSums, named: Candidate
) -> None:
    symbols = history.fold_set.problem.panel.bars.symbols
    counts = np.bincount(forecasts.symbol, np.isfinite(forecasts.actual).sum(axis=0), len(symbols))
    rows = zip(symbols, counts.astype(int), sums.of_symbols(named), strict=True)
    table = [{"symbol": symbol, "n": n} | skills for symbol, n, skills in rows if n]
    put(history.record, "skill_by_symbol", table)


def _put_skill_by_year(
    history: RunHistory, forecasts: Forecasts, sums: SkillSums, losses: Losses, named: Candidate
) -> None:
    of_point = losses.ts.astype("datetime64[us]").astype("datetime64[Y]").astype(int) + 1970
    years, starts = np.unique(of_point, return_index=True)
    of_row = losses.ts[starts].searchsorted(forecasts.ts, "right") - 1
    counts = np.bincount(of_row, np.isfinite(forecasts.actual).sum(axis=0), len(years))
    wanted = losses.rows((named.id, *(c.id for c in history.candidates if c.baseline)))
    by_year = np.add.reduceat(np.nan_to_num(losses.loss[wanted]), starts, axis=2).transpose(2, 0, 1)
    rows = zip(years, counts.astype(int), sums.skills(by_year[:, 0], by_year[:, 1:]), strict=True)
    table = [{"year": year, "n": n} | skills for year, n, skills in rows if n]
    put(history.record, "skill_by_year", table)
