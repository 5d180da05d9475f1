"""A backtest in a workspace: run it, retry it, or only plan it."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from walkfold.engine.digests import as_json
from walkfold.experiment.experiment_file import ExperimentFile, stored_form
from walkfold.experiment.models import CandidateSet, expand_models
from walkfold.experiment.spec import Experiment
from walkfold.runtime.workers.pool import Workers
from walkfold.storage import runs
from walkfold.storage.forecasts import issue
from walkfold.storage.record import FolderRecord
from walkfold.storage.reusable import ReusableCells
from walkfold.storage.runs import Draft, Entry
from walkfold.storage.workspace import Workspace
from walkfold.tasks.inputs import RunInputs
from walkfold.tasks.manifest import Manifest, latest_manifest, reusable_after
from walkfold.tasks.plan import FoldPlan, Selection
from walkfold.tasks.preview import Preview, preview_of, preview_of_repeat
from walkfold.tasks.repeat import repeat
from walkfold.tasks.retry import Parent
from walkfold.tasks.runner import DirectRunner, Progress, Runner

if TYPE_CHECKING:
    from walkfold.tasks.backtest import Backtest

__all__ = ["Pipeline", "Preview", "RunEnding", "no_progress", "opening"]


def no_progress(step: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class RunEnding:
    """How a run ended."""

    run_id: str
    experiment: str
    status: str
    cells_failed: int = 0
    # Whether all that was asked for succeeded. A retry may succeed and leave the run partial.
    succeeded: bool = True
    notes: tuple[str, ...] = ()


@dataclass(eq=False)
class Pipeline:
    workspace: Workspace
    runner: Runner = field(default_factory=DirectRunner)
    progress: Progress = no_progress
    workers: int | None = None

    def run(
        self, experiment: ExperimentFile, forecast: bool = False, fresh: bool = False
    ) -> RunEnding:
        """With `forecast`, it also issues the coming closes. With `fresh`, it reuses no cell."""
        spec, workspace = experiment.spec, self.workspace
        with self._pool(spec) as workers, runs.writing(workspace), self._draft(spec) as draft:
            candidate_set = self._expand_models(experiment, workers)
            workers.files.start_storing()
            self.progress("ingest", 0, 0)
            inputs = self.runner.step(
                "ingest", lambda: RunInputs.read(workspace, experiment, candidate_set, store=True)
            )
            draft.row["data_version"] = inputs.versions[spec.dataset]
            finish = self._bring_up_to_date(draft, inputs, workers, forecast, fresh)
            if spec.run.keep:
                runs.prune(workspace, spec.run.keep, spec.name)
            return finish

    def retry(self, run: str | None, selection: Selection) -> RunEnding:
        workspace = self.workspace.existing()
        with runs.writing(workspace):
            parent = Parent.find(workspace, run)
            entry, manifest = parent.entry, parent.manifest
            experiment = manifest.experiment(workspace)
            with self._pool(spec := experiment.spec) as workers:
                candidate_set = self._expand_models(
                    experiment, workers, set(manifest.keys.values())
                )
                parent.refuse_changed_code(candidate_set)
                workers.files.start_storing()
                inputs = RunInputs.pinned(workspace, experiment, candidate_set, manifest)
                backtest = inputs.backtest(manifest, self.runner, workers, self.progress)
                backtest.finished, backtest.selection = ReusableCells(parent.folders()), selection
                plans = backtest.plan()
                if not parent.lacks(selection):
                    note = f"Run {entry.run_id} has no failed or unfinished cell to retry there."
                    return RunEnding(entry.run_id, spec.name, entry.status, notes=(note,))
                with self._draft(spec, entry) as draft:
                    draft.row["data_version"] = inputs.versions[spec.dataset]
                    draft.describe(asdict(manifest))
                    return _carry_out(draft, backtest, plans, forecast=False)

    def to_retry(self, run: str | None) -> tuple[Entry, Manifest]:
        """Refuses a run that cannot be retried, for callers that have a server to start."""
        parent = Parent.find(self.workspace, run)
        return parent.entry, parent.manifest

    def preview(self, experiment: ExperimentFile) -> Preview:
        """Stores nothing, and waits for no lock."""
        spec, workspace = experiment.spec, self.workspace
        if any(workspace.root.glob("staging/*")):
            runs.recover(workspace)  # a killed run decides what the next one may reuse
        every = runs.entries(workspace)
        last, before = latest_manifest(workspace, every, spec.name)
        with self._pool(spec) as workers:
            candidate_set = self._expand_models(experiment, workers)
            inputs = RunInputs.read(workspace, experiment, candidate_set, store=False)
            snapshot = inputs.snapshots[spec.dataset]
            if last and _is_unchanged(workspace, last, before, inputs.signature()):
                record = FolderRecord(workspace.run(last.run_id))
                return preview_of_repeat(record, snapshot, candidate_set.candidates)
            backtest = inputs.backtest(before, self.runner, workers, self.progress)
            backtest.finished = ReusableCells(reusable_after(workspace, every, spec.name, before))
            return preview_of(backtest, snapshot, before)

    def _bring_up_to_date(
        self, draft: Draft, inputs: RunInputs, workers: Workers, forecast: bool, fresh: bool
    ) -> RunEnding:
        spec, workspace, signature = inputs.spec, self.workspace, inputs.signature()
        every = runs.entries(workspace)
        last, before = latest_manifest(workspace, every, spec.name)
        inputs.put_new_findings(draft.record, before)
        repeats = last and before and _is_unchanged(workspace, last, before, signature)
        if last and before and repeats and not (forecast or fresh):
            draft.describe(asdict(replace(before, spec=stored_form(spec))))
            repeat(draft, last)
            return RunEnding(draft.run_id, spec.name, last.status)
        backtest = inputs.backtest(before, self.runner, workers, self.progress)
        if not fresh:
            backtest.finished = ReusableCells(reusable_after(workspace, every, spec.name, before))
        plans, layout = backtest.plan(), backtest.fold_set.layout
        manifest = Manifest.of(
            workspace,
            inputs.experiment,
            now=inputs.now,
            keys=inputs.candidate_set.keys,
            folds=len(plans),
            versions=inputs.versions,
            layout=asdict(layout) if layout else None,
            signature=signature,
            fresh_run_id=draft.run_id if fresh else before and before.fresh_run_id,
        )
        draft.describe(asdict(manifest))
        return _carry_out(draft, backtest, plans, forecast)

    def _expand_models(
        self, experiment: ExperimentFile, workers: Workers, preferred: Collection[str] = ()
    ) -> CandidateSet:
        """With keys that change when a file does that the user's code has read."""
        root, folder = self.workspace.root, str(experiment.folder)
        candidate_set = expand_models(experiment, workers)
        return candidate_set.rekeyed(lambda key: workers.files.revise(root, key, folder, preferred))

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


def _is_unchanged(
    workspace: Workspace, last: Entry, before: Manifest | None, signature: str | None
) -> bool:
    same = signature is not None and before is not None and before.signature == signature
    return same and last.status == "complete" and runs.is_intact(workspace, last.run_id)


def _carry_out(
    draft: Draft, backtest: "Backtest", plans: list[FoldPlan], forecast: bool
) -> RunEnding:
    spec = backtest.spec
    cells = backtest.evaluate(plans, draft.record, draft.checkpoints, draft.row["root_run_id"])
    issued, faults = backtest.forecast() if forecast and spec.target.horizons != (0,) else ([], [])
    backtest.workers.files.refuse_changes()
    draft.commit(ending := backtest.ending(cells))
    issue(draft.workspace, draft.run_id, issued)
    succeeded = not cells["selected_failed"] and not faults
    return RunEnding(
        draft.run_id, spec.name, ending["status"], cells["failed"], succeeded, tuple(faults)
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
