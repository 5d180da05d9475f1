"""The order of a backtest: targets, plan, evaluate, aggregate. Every interface goes through it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from walkfold.engine.bars import Bars
from walkfold.engine.splits.fold_set import FoldSet
from walkfold.engine.splits.schemes import Layout
from walkfold.experiment.models import CandidateSet
from walkfold.experiment.spec import Experiment
from walkfold.runtime.workers.pool import Workers
from walkfold.storage.record import Record
from walkfold.storage.reusable import ReusableCells
from walkfold.tasks.fanout import FanOut
from walkfold.tasks.forecast import check_forecast, forecast
from walkfold.tasks.plan import FoldPlan, Planner, Selection
from walkfold.tasks.runner import Progress, Runner, T
from walkfold.tasks.tables.leaderboard import Ranking, Row, put_descriptions, put_holdout, rank
from walkfold.tasks.tables.run_history import RunHistory
from walkfold.tasks.tables.series_table import put_series
from walkfold.tasks.tables.skill_sums import SkillSums
from walkfold.tasks.tables.trading_tables import check_trading, put_trading
from walkfold.tasks.tables.verdict_tables import put_verdict
from walkfold.tasks.targets import build_problem


@dataclass(eq=False)
class Backtest:
    spec: Experiment
    candidate_set: CandidateSet
    datasets: Mapping[str, Bars]
    now: int
    runner: Runner
    workers: Workers
    progress: Progress
    finished: ReusableCells = field(default_factory=ReusableCells)
    layout: Layout | None = None
    selection: Selection | None = None

    def plan(self) -> list[FoldPlan]:
        spec, candidates = self.spec, self.candidate_set.candidates
        problem = self._step(
            "targets",
            lambda: build_problem(spec, self.candidate_set, self.datasets, self.now, self.workers),
        )
        check_trading(spec, problem)
        check_forecast(spec, candidates)

        def plan() -> list[FoldPlan]:
            self.fold_set = FoldSet(problem, spec.split, self.layout)
            self._planner = Planner(self.fold_set, self.finished, self.selection)
            return self._planner.plan_folds(candidates)

        return self._step("plan", plan)

    def evaluate(
        self, plans: list[FoldPlan], record: Record, checkpoints: Record | None, root_run_id: str
    ) -> Counter[str]:
        """Fills the record, and counts the cells by what became of them."""
        spec, candidates, fold_set = self.spec, self.candidate_set.candidates, self.fold_set
        fan_out = FanOut(
            self._planner, record, checkpoints, self.runner, self.workers, spec.run, self.progress
        )
        put_series(record, fold_set, self.finished)
        put_descriptions(record, fold_set, candidates)
        fan_out.run(plans)
        self._history = RunHistory(record, fold_set, candidates, fan_out.parts)
        fixed = fold_set.problem.fixed_origin

        def aggregate() -> Ranking:
            common = {"experiment": spec.name, "root_run_id": root_run_id}
            metric = spec.score.rank_by
            sums = SkillSums.read(record, fan_out.parts, fold_set.folds, candidates, fixed)
            ranking = rank(record, sums, fold_set.folds, fan_out.unranked, metric, common)
            per_point = self._planner.bars_per_point
            put_verdict(spec, self._history, ranking, sums, per_point, self.workers.count)
            if spec.trading:
                put_trading(spec.trading, self._history, ranking)
            return ranking

        self._ranking = self._step("aggregate", aggregate)
        if fold_set.holdout and (finalists := self._ranking.finalists()):
            fan_out.run([self._planner.plan(fold_set.holdout, finalists)])
            held = SkillSums.read(record, fan_out.parts, [fold_set.holdout], finalists, fixed)
            put_holdout(record, held)
        return fan_out.cells

    def forecast(self) -> tuple[list[Row], list[str]]:
        self.progress("forecast", 0, 0)
        quoted = self.datasets[self.spec.dataset]
        return forecast(self.spec, self._history, self._ranking, quoted, self.runner, self.workers)

    def ending(self, cells: Counter[str]) -> dict[str, Any]:
        """The columns of `runs` that are known at the end."""
        kinds = ("computed", "reused", "failed", "skipped", "pending")
        return {
            "status": "partial" if cells["failed"] or cells["pending"] else "complete",
            "data_end": int(self.fold_set.clock.times[-1]),
            "cells_total": sum(cells[kind] for kind in kinds),
            **{f"cells_{kind}": cells[kind] for kind in kinds},
        }

    def _step(self, name: str, work: Callable[[], T]) -> T:
        self.progress(name, 0, 0)
        return self.runner.step(name, work)
