"""The leaderboard, and the tables that describe a run's folds and candidates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

import duckdb
import numpy as np

from walkfold.engine.arrays import expand
from walkfold.engine.digests import as_json
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.metrics.registry import COLUMNS
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold
from walkfold.engine.splits.fold_set import FoldSet
from walkfold.experiment.candidates import Candidate
from walkfold.experiment.spec import ScoreSection
from walkfold.storage import columns, schema
from walkfold.storage.catalog import sql
from walkfold.storage.metric_sql import over_rows
from walkfold.storage.record import Record
from walkfold.tasks.tables.skill_sums import SkillSums

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Ranking:
    ranked: list[Candidate]  # best first
    scores: dict[str, Row]

    @property
    def best(self) -> Candidate | None:
        """The best that is not a baseline."""
        return next((candidate for candidate in self.ranked if not candidate.baseline), None)

    def finalists(self) -> list[Candidate]:
        """The baselines, and each model's best."""
        best = {c.id if c.baseline else c.model: c for c in reversed(self.ranked)}
        return sorted(best.values(), key=lambda c: (not c.baseline, c.model != "naive", c.id))


def put(record: Record, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    record.put(name, columns.table_of_rows(schema.SUMMARY[name], rows))


def put_leaderboard(
    record: Record,
    sums: SkillSums,
    folds: Sequence[Fold],
    unranked: Mapping[str, int],
    score: ScoreSection,
    common: Row,
) -> Ranking:
    """A candidate that lacks a cell gets no rank: it was scored on other rows."""
    candidates, scores = sums.candidates, _pooled_scores(record, sums, score, holdout=False)
    metric = score.every_metric[score.rank_by]
    with record.catalog() as catalog:
        averages = catalog.arrow(sql("fold_scores"))
    skills = sums.by_fold()
    keys = list(zip(averages["fold"].to_pylist(), averages["candidate"].to_pylist(), strict=True))
    shape = schema.SUMMARY["fold_scores"]
    for name in ("skill", "skill_vs_drift"):
        values = columns.column([skills[key][name] for key in keys], shape.field(name).type)
        averages = averages.append_column(name, values)
    by_fold = averages.select(shape.names).cast(shape)
    record.put("fold_scores", by_fold)

    def badness(candidate: Candidate) -> float:
        """Rounded, so that ties are not settled by the last bits. They go to the earlier one."""
        value = scores[candidate.id][score.rank_by]
        if value is None or not isfinite(value):
            return inf
        # One that is shown by significant digits has a unit, and may be of any size.
        rounded = float(f"{value:.10e}") if metric.format.endswith("g") else round(value, 10)
        return rounded if metric.better == "lower" else -rounded

    whole = [c for c in candidates if c.id in scores and not unranked.get(c.id)]
    ranked = sorted(whole, key=badness)
    ranks = {candidate.id: place for place, candidate in enumerate(ranked, start=1)}
    spreads = _spreads(by_fold, [fold.number for fold in folds if fold.window.complete])
    rows = [
        common
        | _identity(c)
        | scores.get(c.id, {})
        | spreads.get(c.id, {})
        | {"rank": ranks.get(c.id), "cells_failed": unranked.get(c.id, 0)}
        for c in (*ranked, *(c for c in candidates if c.id not in ranks))
    ]
    put(record, "leaderboard", rows)
    if stability := _stability(ranked, scores, score.rank_by):
        put(record, "stability", stability)
    return Ranking(ranked, scores)


def _pooled_scores(
    record: Record, sums: SkillSums, score: ScoreSection, holdout: bool
) -> dict[str, Row]:
    """Also stores the metrics that have no column."""
    names = [name for name in score.every_metric if name not in COLUMNS]
    with record.catalog() as catalog:
        rows = catalog.rows(sql("pooled_scores"), holdout=holdout)
        for name in names:
            try:
                found = dict(
                    catalog.execute(over_rows(score.every_metric[name], holdout)).fetchall()
                )
            except (duckdb.DataError, duckdb.InvalidInputException) as error:
                raise WalkfoldError(
                    f"`score.metrics.{name}` failed: {str(error).splitlines()[0]}. "
                    "Correct its `sql`; the cells are reused."
                ) from None
            rows = [row | {name: found.get(row["candidate"])} for row in rows]
    if names:
        part = "holdout" if holdout else "test"
        values = [row | {"part": part, "metric": m, "value": row[m]} for row in rows for m in names]
        put(record, "metrics", (record.get("metrics").to_pylist() if holdout else []) + values)
    skills = sums.overall()
    return {row["candidate"]: row | skills[row["candidate"]] for row in rows}


def _identity(candidate: Candidate) -> Row:
    return {
        "candidate": candidate.id,
        "model": candidate.model,
        "params": as_json(candidate.params),
    }


def _spreads(by_fold: Any, complete: Sequence[int]) -> dict[str, Row]:
    """Each metric's sample standard deviation over the complete folds."""
    names, code = columns.from_coded(by_fold["candidate"])
    fold = columns.to_numpy(by_fold["fold"])
    values = np.full((len(names), fold.max(initial=0) + 1, len(COLUMNS)), np.nan)
    values[code, fold] = np.column_stack([columns.to_numpy(by_fold[m]) for m in COLUMNS])
    values = values[:, np.isin(np.arange(values.shape[1]), complete)]
    n = np.isfinite(values).sum(axis=1)
    with np.errstate(all="ignore"):
        squares = np.nansum((values - (np.nansum(values, axis=1) / n)[:, None]) ** 2, axis=1)
        std = np.where(n > 1, np.sqrt(squares / (n - 1)), np.nan)
    keys = [f"{metric}_std" for metric in COLUMNS]
    return {
        name: dict(zip(keys, row, strict=True))
        for name, row in zip(names, std.tolist(), strict=True)
    }


def _stability(ranked: Sequence[Candidate], scores: Mapping[str, Row], metric: str) -> list[Row]:
    """For each seed, the parameters that won among their model's."""
    repeated = [c for c in ranked if not c.baseline and c.family != c.id]
    winners = [c.family for c in {(c.model, c.seed): c for c in reversed(repeated)}.values()]
    families: dict[tuple[str, str], list[float]] = defaultdict(list)
    for candidate in repeated:
        families[candidate.model, candidate.family].append(scores[candidate.id][metric])
    rows = [
        {"model": model, "family": family, "repeats": len(own), "wins": winners.count(family)}
        | {"mean": (v := np.array(own, float)).mean(), "std": v.std(ddof=1) if len(v) > 1 else None}
        for (model, family), own in families.items()
    ]
    return sorted(rows, key=lambda row: (row["model"], -row["wins"]))


def put_holdout(record: Record, sums: SkillSums, score: ScoreSection) -> None:
    scores = _pooled_scores(record, sums, score, holdout=True)
    put(record, "holdout", [_identity(c) | scores.get(c.id, {}) for c in sums.candidates])


def put_descriptions(record: Record, fold_set: FoldSet, candidates: Sequence[Candidate]) -> None:
    problem = fold_set.problem
    put(record, "folds", fold_rows(fold_set))
    if costs := sorted(problem.lost_rows.items(), key=lambda item: -item[1]):
        put(record, "feature_costs", [{"feature": name, "rows_lost": n} for name, n in costs])
    rows = [
        _identity(c)
        | {
            "baseline": c.baseline,
            "family": c.family or c.id,
            "seed": c.seed if c.learner.recipes else None,
        }
        | {"features": [] if c.learner.design is None else problem.designs[c.learner.design].names}
        for c in candidates
    ]
    put(record, "candidates", rows)
    paths = [
        {"path": path, "fold": fold.number, "test_start": start, "test_end": until - 1}
        for fold in fold_set.folds
        for path, (start, until) in zip(fold.window.paths, fold.window.test, strict=False)
    ]
    if paths:
        put(record, "paths", sorted(paths, key=lambda row: (row["path"], row["test_start"])))


def fold_rows(fold_set: FoldSet) -> list[Row]:
    folds = [*fold_set.folds, *filter(None, [fold_set.holdout])]
    return [
        {"fold": fold.number, "complete": fold.window.complete, "symbols": int(fold.entered.sum())}
        | _dates(fold_set.problem, fold)
        for fold in folds
    ]


def _dates(problem: Problem, fold: Fold) -> Row:
    if not fold.entered.any():
        return {}
    ts, dates = problem.panel.bars.ts, {}
    for part, rows, spans in (
        ("train", problem.trainable, fold.train),
        ("test", problem.usable, fold.test),
    ):
        spans = spans[fold.entered]
        spans = spans[spans[..., 1] > spans[..., 0]]
        dates[f"{part}_start"] = int(ts[rows[spans[:, 0]]].min())
        dates[f"{part}_end"] = int(ts[rows[spans[:, 1] - 1]].max())
    if problem.fixed_origin:  # the one test row is the last training bar
        origins = problem.usable[expand(fold.test)]
        tested = ts[expand(np.stack((origins + 1, fold.known_until[fold.entered]), axis=-1))]
        tested = tested[tested >= fold.window.test[0][0]]
        dates |= {"train_end": dates["test_end"], "test_start": int(tested.min())}
        dates["test_end"] = int(tested.max())
    return dates
