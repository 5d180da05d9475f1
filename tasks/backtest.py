"""The order of a backtest: targets, plan, evaluate, aggregate. Every interface goes through it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from walkfold.engine.bars import Bars
from walkfold.engine.spec import Experiment
from walkfold.engine.splitting import Splitting
from walkfold.engine.windows import Layout
from walkfold.storage.finished import Finished
from walkfold.storage.record import Record
from walkfold.tasks.fanout import FanOut
from walkfold.tasks.forecast import check_forecast, forecast
from walkfold.tasks.history import History
from walkfold.tasks.models import Lineup
from walkfold.tasks.plan import FoldPlan, Planner, Selection
from walkfold.tasks.ranking import Ranking, Row, put_descriptions, put_holdout, rank
from walkfold.tasks.runner import Progress, Runner, T
from walkfold.tasks.series import put_series
from walkfold.tasks.skills import SkillSums
from walkfold.tasks.targets import build_study
from walkfold.tasks.trading import check_trading, put_trading
from walkfold.tasks.verdict import put_verdict
from walkfold.tasks.workers import Workers


@dataclass(eq=False)
class Backtest:
    spec: Experiment
    lineup: Lineup
    datasets: Mapping[str, Bars]
    now: int
    runner: Runner
    workers: Workers
    progress: Progress
    finished: Finished = field(default_factory=Finished)
    layout: Layout | None = None
    selection: Selection | None = None

    def plan(self) -> list[FoldPlan]:
        spec, candidates = self.spec, self.lineup.candidates
        study = self._step(
            "targets", lambda: build_study(spec, self.lineup, self.datasets, self.now, self.workers)
        )
        check_trading(spec, study)
        check_forecast(spec, candidates)

        def plan() -> list[FoldPlan]:
            self.splitting = Splitting(study, spec.split, self.layout)
            self._planner = Planner(self.splitting, self.finished, self.selection)
            return self._planner.plan_folds(candidates)

        return self._step("plan", plan)

    def evaluate(
        self, plans: list[FoldPlan], record: Record, checkpoints: Record | None, root_run_id: str
    ) -> Counter[str]:
        """Fills the record, and counts the cells by what became of them."""
        spec, candidates, splitting = self.spec, self.lineup.candidates, self.splitting
        fan_out = FanOut(
            self._planner, record, checkpoints, self.runner, self.workers, spec.run, self.progress
        )
        put_series(record, splitting, self.finished)
        put_descriptions(record, splitting, candidates)
        fan_out.run(plans)
        self._history = History(record, splitting, candidates, fan_out.parts)
        fixed = splitting.study.fixed_origin

        def aggregate() -> Ranking:
            common = {"experiment": spec.name, "root_run_id": root_run_id}
            metric = spec.score.rank_by
            sums = SkillSums.read(record, fan_out.parts, splitting.folds, candidates, fixed)
            ranking = rank(record, sums, splitting.folds, fan_out.unranked, metric, common)
            per_point = self._planner.bars_per_point
            put_verdict(spec, self._history, ranking, sums, per_point, self.workers.count)
            if spec.trading:
                put_trading(spec.trading, self._history, ranking)
            return ranking

        self._ranking = self._step("aggregate", aggregate)
        if splitting.holdout and (finalists := self._ranking.finalists()):
            fan_out.run([self._planner.plan(splitting.holdout, finalists)])
            held = SkillSums.read(record, fan_out.parts, [splitting.holdout], finalists, fixed)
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
            "data_end": int(self.splitting.clock.times[-1]),
            "cells_total": sum(cells[kind] for kind in kinds),
            **{f"cells_{kind}": cells[kind] for kind in kinds},
        }

    def _step(self, name: str, work: Callable[[], T]) -> T:
        self.progress(name, 0, 0)
        return self.runner.step(name, work)
