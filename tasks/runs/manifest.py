"""What a run notes of its inputs, for a retry and for the run after it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from walkfold.engine.digests import as_json
from walkfold.engine.splits.schemes import Layout
from walkfold.engine.validation import parse
from walkfold.experiment.experiment_file import ExperimentFile, stored_form
from walkfold.experiment.spec import Experiment
from walkfold.storage.datasets import Dataset
from walkfold.storage.runs import Entry, manifest_of, reusable, work_of
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.snapshots import Snapshot


@dataclass(frozen=True)
class Manifest:
    spec: dict[str, Any]
    folder: str
    folder_from_workspace: str
    file: str
    versions: dict[str, int]  # of each dataset
    now: int
    keys: dict[str, str]
    folds: int
    layout: dict[str, Any] | None
    # Equal for two runs that must give the same tables. None if that cannot be known beforehand.
    signature: str | None
    # The experiment's last run that reused nothing. No cell from before it is used again.
    fresh_run_id: str | None = None

    @classmethod
    def of(cls, workspace: Workspace, experiment: ExperimentFile, **rest: Any) -> "Manifest":
        folder, file = experiment.folder, Path(experiment.name).name
        relative = os.path.relpath(folder, workspace.root)
        return cls(stored_form(experiment.spec), str(folder), relative, file, **rest)

    @classmethod
    def read(cls, workspace: Workspace, run_id: str) -> "Manifest | None":
        values = manifest_of(workspace, run_id)
        return cls(**values) if values else None

    def experiment(self, workspace: Workspace) -> ExperimentFile:
        """With the user's modules beside the workspace, if both were moved or copied together."""
        moved = (workspace.root / self.folder_from_workspace).resolve()
        folder = moved if (moved / self.file).exists() else Path(self.folder)
        return ExperimentFile(parse(Experiment, self.spec, self.file), folder, self.file)

    def snapshots(self, workspace: Workspace) -> dict[str, Snapshot]:
        """The bars as the run saw them."""
        return {
            name: Snapshot.of(Dataset(workspace, name), version)
            for name, version in self.versions.items()
        }

    def layout_for(self, spec: Experiment) -> Layout | None:
        """The folds stay as first laid out, until the user changes what decides them."""
        now = stored_form(spec)
        if self.layout is None or _what_lays_out(self.spec) != _what_lays_out(now):
            return None
        if (sources := {*self.spec["data"]["sources"]}) and not sources & {*now["data"]["sources"]}:
            return None  # they were laid over other files
        return Layout(self.layout["train"], self.layout["test"], tuple(self.layout["starts"]))


def latest_manifest(
    workspace: Workspace, every: list[Entry], experiment: str
) -> tuple[Entry, Manifest] | tuple[None, None]:
    """The experiment's newest run that got as far as a plan."""
    for entry in reversed(every):
        if entry.experiment == experiment and (manifest := Manifest.read(workspace, entry.run_id)):
            return entry, manifest
    return None, None


def reusable_after(
    workspace: Workspace, every: list[Entry], experiment: str, before: Manifest | None
) -> list[Path]:
    """The folders whose cells a run may take, given the manifest of the run before it."""
    folders = reusable(workspace, every, experiment)
    if not before or not before.fresh_run_id:
        return folders
    # Not another experiment's either, as those may carry the older cells forward.
    since = [
        e for e in every if e.experiment == experiment and e.root_run_id >= before.fresh_run_id
    ]
    allowed = {folder for entry in since for folder in work_of(workspace, entry.run_id)}
    return [folder for folder in folders if folder in allowed]


def _what_lays_out(spec: dict[str, Any]) -> str:
    data, split = spec["data"], spec.get("split", {})
    keys = ("train", "test", "step", "anchor", "holdout")
    bars = ("dataset", "start", "end", "symbols", "timezone", "date_format", "sheet")
    return as_json([*map(data.get, bars), *map(split.get, keys)])
