"""A run that repairs another, from the bars, code and cells that the other had."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.splits.schemes import Layout
from walkfold.experiment.candidates import NAIVE
from walkfold.experiment.models import CandidateSet
from walkfold.storage import runs
from walkfold.storage.catalog import sql
from walkfold.storage.record import FolderRecord
from walkfold.storage.reusable import ReusableCells
from walkfold.storage.runs import Entry
from walkfold.storage.workspace import Workspace
from walkfold.tasks.runs.manifest import Manifest, reusable_after
from walkfold.tasks.runs.run import Row, RunEnding
from walkfold.tasks.runs.selection import Selection
from walkfold.tasks.runs.stored_run import StoredRun


@dataclass(frozen=True)
class Parent:
    workspace: Workspace
    entry: Entry
    manifest: Manifest

    @classmethod
    def find(cls, workspace: Workspace, run: str | None) -> Self:
        entry = runs.find_run(workspace, run, statuses=None)
        if not (manifest := Manifest.read(workspace, entry.run_id)):
            raise WalkfoldError(
                f"Run {entry.run_id} ended before it had a plan, so it has no cells to retry. "
                "`walkfold status` gives the cause; then use `walkfold run`."
            )
        if entry.finished and runs.is_pruned(workspace, entry.run_id):
            raise WalkfoldError(f"`gc` has dropped run {entry.run_id}'s cells. Use `walkfold run`.")
        return cls(workspace, entry, manifest)

    def refuse_changed_code(self, candidate_set: CandidateSet) -> None:
        keys = self.manifest.keys
        if changed := [name for name, key in candidate_set.keys.items() if keys.get(name) != key]:
            cause = f"The code, files or libraries of {changed[0]} have changed"
            if NAIVE in changed:  # its key is the engine's version and nothing else
                cause = "The way walkfold computes has changed"
            raise WalkfoldError(
                f"{cause} since run {self.entry.run_id}, so it is not the model that was tested. "
                f"Use `walkfold run {self.manifest.file}`, which reuses every cell that is still "
                "valid."
            )

    def folders(self) -> list[Path]:
        """Its own cells, and those that an unfinished retry of it had saved."""
        workspace, own, every = self.workspace, self.entry, runs.entries(self.workspace)
        kin = [entry for entry in reversed(every) if entry.root_run_id == own.root_run_id]
        # A finished run holds all its cells. An unfinished one may not have linked them yet.
        held = [own, *(entry for entry in kin if not (own.finished and entry.finished))]
        folders = [folder for entry in held for folder in runs.work_of(workspace, entry.run_id)]
        if own.finished:
            return folders
        return folders + reusable_after(workspace, every, own.experiment, self.manifest)


class Retry(StoredRun):
    selection: Selection

    def __init__(
        self, workspace: Workspace, run: str | None, selection: Selection, workers: int | None
    ) -> None:
        super().__init__(workspace.existing(), workers)
        self._named, self.selection = run, selection

    def _open(self) -> None:
        self._stack.enter_context(runs.writing(self.workspace))
        self._parent = Parent.find(self.workspace, self._named)
        manifest = self._parent.manifest
        self.experiment, self.now = manifest.experiment(self.workspace), manifest.now
        self._start_workers()
        self.candidate_set = self._expand_models(set(manifest.keys.values()))
        self._parent.refuse_changed_code(self.candidate_set)
        self.workers.files.start_storing()
        self._open_fits()
        self.snapshots = manifest.snapshots(self.workspace)
        self.layout = manifest.layout_for(self.spec)
        self.reusable = ReusableCells(self._parent.folders())

    def needless(self) -> RunEnding | None:
        """The parent's own ending, if none of the selected cells is failed or unfinished."""
        entry = self._parent.entry
        if not entry.finished:
            return None
        record = FolderRecord(self.workspace.run(entry.run_id))
        with record.catalog() as catalog:
            if catalog.rows(sql("lacking_cells"), **vars(self.selection)):
                return None
        self.selection.check(
            record.get("folds")["fold"].to_pylist(),
            self.candidate_set.names,
            self.snapshots[self.spec.dataset].bars.symbols,
        )
        note = f"Run {entry.run_id} has no failed or unfinished cell to retry there."
        return RunEnding(entry.run_id, self.spec.name, entry.status, notes=(note,))

    def note_plan(self, folds: int, layout: Layout | None) -> None:
        self.draft.describe(asdict(self._parent.manifest))

    def _opening(self) -> Row:
        return super()._opening() | {
            "parent_run_id": self._parent.entry.run_id,
            "root_run_id": self._parent.entry.root_run_id,
            "data_version": self.snapshots[self.spec.dataset].version,
        }
