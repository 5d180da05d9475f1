"""A run whose bars and tables are a workspace's."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from functools import cached_property

from walkfold.engine.bars import Bars
from walkfold.experiment.models import CandidateSet
from walkfold.storage.fits import Fits
from walkfold.storage.forecasts import issue
from walkfold.storage.record import Record
from walkfold.storage.runs import Draft
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.snapshots import Snapshot
from walkfold.tasks.runs.run import Row, Run


class StoredRun(Run):
    # The experiment's own dataset, and those that it joins.
    snapshots: dict[str, Snapshot]

    def __init__(self, workspace: Workspace, workers: int | None) -> None:
        super().__init__(workers)
        self.workspace = workspace

    @cached_property
    def draft(self) -> Draft:
        """Made on first use, so that a retry that is refused leaves no run."""
        return self._stack.enter_context(Draft(self.workspace, self._opening()))

    @property
    def record(self) -> Record:
        return self.draft.record

    @property
    def checkpoints(self) -> Record:
        return self.draft.checkpoints

    @property
    def root_run_id(self) -> str:
        return str(self.draft.row["root_run_id"])

    def datasets(self) -> Mapping[str, Bars]:
        return {name: snapshot.bars for name, snapshot in self.snapshots.items()}

    def commit(self, ending: Row, forecasts: Sequence[Row], open_fits: Sequence[int]) -> None:
        self.draft.commit(ending)
        issue(self.workspace, self.draft.run_id, forecasts)

    def _open_fits(self) -> None:
        path = self.workspace.root / "cache" / "fits.sqlite"
        self.fits = self._stack.enter_context(closing(Fits(path, self.spec.name)))

    def _expand_models(self, preferred: Collection[str] = ()) -> CandidateSet:
        """With keys that change when a file does that the user's code has read."""
        root, folder, files = self.workspace.root, str(self.experiment.folder), self.workers.files
        plain = super()._expand_models()
        return plain.rekeyed(lambda key: files.revise(root, key, folder, preferred))
