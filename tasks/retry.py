"""The run that a retry repairs: whether it can, and which cells it starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.models import CandidateSet
from walkfold.storage import runs
from walkfold.storage.catalog import sql
from walkfold.storage.record import FolderRecord
from walkfold.storage.runs import Entry
from walkfold.storage.workspace import Workspace
from walkfold.tasks.manifest import Manifest, reusable_after
from walkfold.tasks.plan import Selection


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
            raise WalkfoldError(
                f"The code, files or libraries of {changed[0]} have changed since run "
                f"{self.entry.run_id}, so a retry would mix two models. Use `walkfold run "
                f"{self.manifest.file}`, which reuses every cell that is still valid."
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

    def lacks(self, selection: Selection) -> bool:
        """Whether any of the selected cells is failed or unfinished."""
        if not self.entry.finished:
            return True
        with FolderRecord(self.workspace.run(self.entry.run_id)).catalog() as catalog:
            return bool(catalog.rows(sql("lacking_cells"), **vars(selection)))
