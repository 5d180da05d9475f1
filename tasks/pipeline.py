"""A backtest in a workspace: run it, retry it, or only plan it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from walkfold.engine.candidates import as_json
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.keys import digest_of
from walkfold.engine.lengths import to_ts
from walkfold.engine.spec import Experiment
from walkfold.storage import runs
from walkfold.storage.columns import texts
from walkfold.storage.datasets import Dataset
from walkfold.storage.files import link
from walkfold.storage.finished import Finished
from walkfold.storage.forecasts import issue
from walkfold.storage.record import FolderRecord
from walkfold.storage.runs import Draft, Entry
from walkfold.storage.workspace import Workspace
from walkfold.tasks.experiment import Located, stored_form
from walkfold.tasks.ingest import Snapshot, ingest, refuse_stale
from walkfold.tasks.manifest import Manifest
from walkfold.tasks.models import Lineup, line_up
from walkfold.tasks.plan import FoldPlan, Selection, reasons
from walkfold.tasks.ranking import Row, fold_rows
from walkfold.tasks.runner import DirectRunner, Progress, Runner
from walkfold.tasks.workers import Workers

if TYPE_CHECKING:
    from walkfold.tasks.backtest import Backtest


def no_progress(step: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Finish:
    """How a run ended."""

    run_id: str
    experiment: str
    status: str
    cells_failed: int = 0
    # Whether all that was asked for succeeded. A retry may succeed and leave the run partial.
    succeeded: bool = True
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Preview:
    snapshot: Snapshot
    folds: list[Row]
    candidates: int
    reasons: Counter[str]
    holdout_cells: int


@dataclass(eq=False)
class Pipeline:
    workspace: Workspace
    runner: Runner = field(default_factory=DirectRunner)
    progress: Progress = no_progress
    workers: int | None = None

    def run(self, experiment: Located, forecast: bool = False) -> Finish:
        """With `forecast`, it also issues the coming closes."""
        spec, workspace = experiment.spec, self.workspace
        with self._pool(spec) as workers, runs.writing(workspace), self._draft(spec) as draft:
            lineup = line_up(experiment, workers)
            now, every = to_ts(runs.now()), runs.entries(workspace)
            self.progress("ingest", 0, 0)
            snapshots = self.runner.step(
                "ingest", lambda: self._read(experiment, lineup, now, True)
            )
            last, before = self._latest(every, spec)
            signature = _signature(spec, lineup, snapshots)
            if last and before and signature and before.signature == signature and not forecast:
                finish = self._repeat(draft, last, replace(before, spec=stored_form(spec)))
            else:
                backtest = self._backtest(spec, lineup, snapshots, now, workers, before)
                backtest.finished = Finished(runs.reusable(workspace, every, spec.name))
                finish = self._carry_out(
                    draft, experiment, backtest, backtest.plan(), snapshots, forecast
                )
            if spec.run.keep:
                runs.prune(workspace, spec.run.keep, spec.name)
            return finish

    def retry(self, run: str | None, selection: Selection) -> Finish:
        workspace = self.workspace.existing()
        with runs.writing(workspace):
            parent, manifest = self.to_retry(run)
            experiment = manifest.experiment(workspace)
            spec = experiment.spec
            with self._pool(spec) as workers:
                lineup = line_up(experiment, workers)
                _refuse_changed_code(parent, manifest, lineup)
                snapshots = {
                    name: Snapshot(Dataset(workspace, name), pinned)
                    for name, pinned in manifest.versions.items()
                }
                backtest = self._backtest(spec, lineup, snapshots, manifest.now, workers, manifest)
                backtest.finished = Finished(self._inherited(parent))
                backtest.selection = selection
                plans = backtest.plan()
                if parent.status in runs.FINISHED and not self._selects(parent, selection, plans):
                    note = f"Run {parent.run_id} has no failed or unfinished cell to retry there."
                    return Finish(parent.run_id, spec.name, parent.status, notes=(note,))
                with self._draft(spec, parent) as draft:
                    return self._carry_out(draft, experiment, backtest, plans, snapshots, False)

    def to_retry(self, run: str | None) -> tuple[Entry, Manifest]:
        parent = runs.find_run(self.workspace, run, statuses=None)
        if not (manifest := Manifest.read(self.workspace, parent.run_id)):
            raise WalkfoldError(
                f"Run {parent.run_id} ended before it had a plan, so it has no cells to retry. "
                "`walkfold status` gives the cause; then use `walkfold run`."
            )
        pruned = not any(runs.work_of(self.workspace, parent.run_id)[0].glob("cells-*"))
        if pruned and parent.status in runs.FINISHED:
            raise WalkfoldError(
                f"`gc` has dropped run {parent.run_id}'s cells. Use `walkfold run`."
            )
        return parent, manifest

    def preview(self, experiment: Located) -> Preview:
        """Stores nothing, and takes no lock."""
        spec, now = experiment.spec, to_ts(runs.now())
        every = runs.entries(self.workspace)
        with self._pool(spec) as workers:
            lineup = line_up(experiment, workers)
            snapshots = self._read(experiment, lineup, now, store=False)
            _, before = self._latest(every, spec)
            backtest = self._backtest(spec, lineup, snapshots, now, workers, before)
            backtest.finished = Finished(runs.reusable(self.workspace, every, spec.name))
            plans = backtest.plan()
        folds, holdout = fold_rows(backtest.splitting), backtest.splitting.holdout
        for row, plan in zip(folds, plans, strict=False):
            row |= {"compute": plan.count(plan.todo), "reuse": plan.count(plan.reuse)}
        why = reasons(
            plans, lineup.keys, before.keys if before else None, before.folds if before else 0
        )
        finalists = {c.id if c.baseline else c.model: c.pooled for c in lineup.candidates}
        held = (
            sum(1 if pooled else int(holdout.entered.sum()) for pooled in finalists.values())
            if holdout
            else 0
        )
        return Preview(snapshots[spec.dataset], folds, len(lineup.candidates), why, held)

    @contextmanager
    def _pool(self, spec: Experiment) -> Iterator[Workers]:
        # The workers go first, as the runner's threads may be waiting for them.
        with closing(self.runner), Workers(self.workers or spec.run.workers) as workers:
            yield workers

    def _draft(self, spec: Experiment, parent: Entry | None = None) -> Draft:
        row = opening(spec) | {"prefect_flow_run_id": self.runner.flow_run_id}
        if parent:
            row |= {"parent_run_id": parent.run_id, "root_run_id": parent.root_run_id}
        return Draft(self.workspace, row)

    def _read(
        self, experiment: Located, lineup: Lineup, now: int, store: bool
    ) -> dict[str, Snapshot]:
        spec, data = experiment.spec, experiment.spec.data
        dataset = Dataset(self.workspace, spec.dataset)
        own = ingest(dataset, data.sources, experiment.folder, data.options, now, store=store)
        if data.max_stale:
            refuse_stale(own.bars, data, now)
        names = {join.dataset for each in lineup.features for join in each.joins.values()}
        others = [Dataset(self.workspace, name) for name in sorted(filter(None, names))]
        return {other.name: Snapshot(other, other.version) for other in others} | {
            spec.dataset: own
        }

    def _latest(self, every: list[Entry], spec: Experiment) -> tuple[Entry | None, Manifest | None]:
        for entry in reversed(every):
            if entry.experiment == spec.name and (
                manifest := Manifest.read(self.workspace, entry.run_id)
            ):
                whole = entry.status == "complete"
                return entry, manifest if whole else replace(manifest, signature=None)
        return None, None

    def _backtest(
        self,
        spec: Experiment,
        lineup: Lineup,
        snapshots: Mapping[str, Snapshot],
        now: int,
        workers: Workers,
        before: Manifest | None,
    ) -> "Backtest":
        from walkfold.tasks.backtest import Backtest  # a run that repeats another needs no numba

        datasets = {name: snapshot.bars for name, snapshot in snapshots.items()}
        layout = before.layout_for(spec) if before else None
        return Backtest(
            spec, lineup, datasets, now, self.runner, workers, self.progress, layout=layout
        )

    def _carry_out(
        self,
        draft: Draft,
        experiment: Located,
        backtest: "Backtest",
        plans: list[FoldPlan],
        snapshots: Mapping[str, Snapshot],
        forecast: bool,
    ) -> Finish:
        spec, lineup, layout = experiment.spec, backtest.lineup, backtest.splitting.layout
        manifest = Manifest.of(
            self.workspace,
            experiment,
            now=backtest.now,
            keys=lineup.keys,
            folds=len(plans),
            versions={name: snapshot.version for name, snapshot in snapshots.items()},
            layout=asdict(layout) if layout else None,
            signature=_signature(spec, lineup, snapshots),
        )
        draft.describe(manifest.as_dict())
        draft.row["data_version"] = snapshots[spec.dataset].version
        cells = backtest.evaluate(plans, draft.record, draft.checkpoints, draft.row["root_run_id"])
        ahead = forecast and spec.target.horizons != (0,)
        issued, faults = backtest.forecast() if ahead else ([], [])
        draft.commit(ending := backtest.ending(cells))
        issue(self.workspace, draft.run_id, issued)
        succeeded = not cells["selected_failed"] and not faults
        return Finish(
            draft.run_id, spec.name, ending["status"], cells["failed"], succeeded, tuple(faults)
        )

    def _repeat(self, draft: Draft, last: Entry, manifest: Manifest) -> Finish:
        """Nothing has changed, so every table is the last run's."""
        source = FolderRecord(self.workspace.run(last.run_id))
        [row] = source.get("run").to_pylist()
        for name in set(source.names()) - {"run", "leaderboard"}:
            link(source.path(name), draft.record.path(name))
        board = source.get("leaderboard")
        roots = texts([draft.run_id] * len(board))
        draft.record.put(
            "leaderboard", board.set_column(board.num_columns - 1, "root_run_id", roots)
        )
        draft.describe(manifest.as_dict())
        kept = (
            "status",
            "data_end",
            "data_version",
            "cells_total",
            "cells_skipped",
            "cells_failed",
            "cells_pending",
        )
        reused = row["cells_computed"] + row["cells_reused"]
        draft.commit(
            {name: row[name] for name in kept} | {"cells_computed": 0, "cells_reused": reused}
        )
        return Finish(draft.run_id, last.experiment, "complete")

    def _inherited(self, parent: Entry) -> list[Path]:
        """A finished run holds all its cells. An unfinished one may not have linked them yet."""
        own = runs.work_of(self.workspace, parent.run_id)
        if parent.status in runs.FINISHED:
            return own
        return own + runs.reusable(self.workspace, runs.entries(self.workspace), parent.experiment)

    def _selects(self, parent: Entry, selection: Selection, plans: list[FoldPlan]) -> bool:
        if any(plan.todo.any() for plan in plans):
            return True
        with FolderRecord(self.workspace.run(parent.run_id)).catalog() as catalog:
            held = catalog.rows("FROM failures JOIN candidates USING (candidate) WHERE fold < 0")
        return selection.fold in (None, -1) and any(
            selection.candidate in (None, row["candidate"], row["model"])
            and row["symbol"] in (selection.symbol or row["symbol"], "*")
            for row in held
        )


def opening(spec: Experiment) -> dict[str, Any]:
    """The columns of `runs` that are known at the start."""
    return {
        "experiment": spec.name,
        "dataset": spec.dataset,
        "spec": as_json(stored_form(spec)),
        "leaky": not spec.split.purge,
        "trains_on_later_data": spec.split.trains_on_later_data,
    }


def _signature(spec: Experiment, lineup: Lineup, snapshots: Mapping[str, Snapshot]) -> str | None:
    """A custom feature may read anything, and an unfinished bar ends without any change."""
    running = (f.kind == "unfinished" for s in snapshots.values() for f in s.dataset.findings())
    if lineup.custom or any(running):
        return None
    decisive = {k: v for k, v in stored_form(spec).items() if k not in ("run", "schedule")}
    versions = {name: snapshot.version for name, snapshot in snapshots.items()}
    return digest_of(decisive, spec.run.seed, lineup.keys, versions, version("walkfold"))


def _refuse_changed_code(parent: Entry, manifest: Manifest, lineup: Lineup) -> None:
    if changed := [name for name, key in lineup.keys.items() if manifest.keys.get(name) != key]:
        raise WalkfoldError(
            f"The code or libraries of {changed[0]} have changed since run {parent.run_id}, so a "
            f"retry would mix two models. Use `walkfold run {manifest.file}`, which reuses every "
            "cell that is still valid."
        )
