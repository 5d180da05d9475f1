"""The life of a run on disk: staged, then committed by one rename, and in the end pruned."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.storage import marks, schema
from walkfold.storage.catalog import link_catalog
from walkfold.storage.checksums import is_whole
from walkfold.storage.columns import table_of_rows
from walkfold.storage.files import read_if_whole, read_parquet, sync, write_json, write_parquet
from walkfold.storage.migration import migrate
from walkfold.storage.record import FolderRecord
from walkfold.storage.results_file import write_results
from walkfold.storage.workspace import EMPTY_RUN, FORMAT, Workspace, details_of

FINISHED = ("complete", "partial")
_ID = "%Y%m%d-%H%M%S-%f"
_IDS = "-".join("[0-9]" * digits for digits in (8, 6, 3))
# How many of an experiment's runs a plan looks through for cells to reuse.
_RUNS_SEARCHED = 8


@dataclass(frozen=True)
class Entry:
    """A line of the workspace's index of runs."""

    run_id: str
    experiment: str
    root_run_id: str
    status: str

    @property
    def finished(self) -> bool:
        return self.status in FINISHED


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def run_id_at(moment: datetime) -> str:
    return moment.strftime(_ID)[:-3]


def entries(workspace: Workspace) -> list[Entry]:
    """Oldest first. A retry stands right after the run that it repairs."""
    found = map(_entry, (workspace.root / "runs").glob(_IDS))
    return sorted(found, key=lambda entry: (entry.root_run_id, entry.run_id))


def _entry(folder: Path) -> Entry:
    with suppress(TypeError):
        return Entry(**read_if_whole(folder / "entry.json"))
    row = _only_row(FolderRecord(folder).path("run"), f"move {folder} out of the workspace")
    return Entry(folder.name, row["experiment"], row["root_run_id"], row["status"])


def _only_row(path: Path, cure: str) -> dict[str, Any]:
    if not is_whole(path):
        raise WalkfoldError(f"{path} is missing or damaged. Restore it from a backup, or {cure}.")
    return dict(read_parquet(path).to_pylist()[0])


def find_run(
    workspace: Workspace, name: str | None, statuses: tuple[str, ...] | None = FINISHED
) -> Entry:
    """A run by its id; else the latest with one of `statuses`, of that experiment or of any."""
    every = entries(workspace.existing())
    if exact := [entry for entry in every if entry.run_id == name]:
        return exact[0]
    named = [entry for entry in every if name in (None, entry.experiment)]
    if fitting := [entry for entry in named if not statuses or entry.status in statuses]:
        return fitting[-1]
    if named or not every:
        whose = f" of {name!r}" if name else ""
        raise WalkfoldError(f"{workspace.root} has no finished run{whose}. Use `walkfold run`.")
    known = [*{entry.experiment for entry in every}, *(entry.run_id for entry in every[-5:])]
    raise WalkfoldError(f"There is no run or experiment {name!r}. {suggest(str(name), known)}")


def manifest_of(workspace: Workspace, run_id: str) -> dict[str, Any] | None:
    manifest: dict[str, Any] | None = read_if_whole(workspace.run(run_id) / "manifest.json")
    return manifest


def work_of(workspace: Workspace, run_id: str) -> list[Path]:
    """The folders with a run's cells, whether it finished or not."""
    staged = workspace.staged(run_id)
    return [details_of(workspace.run(run_id)), details_of(staged), details_of(staged / "saved")]


def is_pruned(workspace: Workspace, run_id: str) -> bool:
    """Whether `gc` has dropped a finished run's cells."""
    return not any(details_of(workspace.run(run_id)).glob("cells/*.parquet"))


def is_intact(workspace: Workspace, run_id: str) -> bool:
    """Whether a finished run has every table that it wrote, and each is whole."""
    record = FolderRecord(workspace.run(run_id))
    names = record.names()
    whole = read_if_whole(record.run / "tables.json") == names
    return whole and all(is_whole(record.path(name)) for name in names)


def reusable(workspace: Workspace, every: list[Entry], experiment: str) -> list[Path]:
    """The experiment's newest runs, any left unfinished, and each other experiment's latest."""
    finished = [entry for entry in every if entry.finished]
    own = [entry.run_id for entry in finished if entry.experiment == experiment]
    others = {entry.experiment: entry.run_id for entry in finished}
    staged = sorted(folder.name for folder in (workspace.root / "staging").glob(_IDS))
    ids = dict.fromkeys(
        [*own[::-1][:_RUNS_SEARCHED], *staged[::-1], *sorted(others.values())[::-1]]
    )
    return [folder for run_id in ids for folder in work_of(workspace, run_id)]


def _journal(workspace: Workspace) -> Iterator[Path]:
    return (workspace.root / "journal").glob(f"{_IDS}.parquet")


@contextmanager
def writing(workspace: Workspace, wait: bool = True) -> Iterator[bool]:
    """Takes the lock, and mends what a crash or a move left behind."""
    with workspace.lock(wait) as held:
        if held:
            migrate(workspace)
            ended = {folder.name for folder in (workspace.root / "runs").iterdir()}
            for note in _journal(workspace):
                if note.stem not in ended:
                    with suppress(OSError):  # on a full disk, `gc` must still get its turn
                        _end(workspace, _only_row(note, "delete it"), "interrupted", None)
            with suppress(OSError):
                _mark_newest(workspace)
            link_catalog(workspace)
        yield held


def _mark_newest(workspace: Workspace) -> None:
    """Adds the marks that a copy or an older format lacks, and removes those of older runs."""
    finished = defaultdict(list)
    for entry in entries(workspace):
        if entry.finished:
            finished[entry.experiment].append(entry)
    newest = [entry for own in finished.values() for entry in own[-marks.MARKED_PER_EXPERIMENT :]]
    # A glob that matches no file is an error in DuckDB.
    newest.append(Entry(EMPTY_RUN, "", "empty", "complete"))
    for entry in reversed(newest):
        marks.mark(workspace.run(entry.run_id), entry.experiment, entry.root_run_id)
    kept = {workspace.run(entry.run_id) for entry in newest}
    for run in marks.marked_runs(workspace.root / "runs") - kept:
        marks.unmark(run)


def recover(workspace: Workspace) -> Workspace:
    """For commands that only read: they neither wait for a writer nor need leave to write."""
    with suppress(OSError), writing(workspace.existing(), wait=False):
        pass
    return migrated(workspace)


def migrated(workspace: Workspace) -> Workspace:
    """A workspace of an older format cannot be read until it is converted."""
    if workspace.format < FORMAT:
        with writing(workspace):
            pass
    return workspace


class Draft:
    """A run in the making. No view reads its folder."""

    def __init__(self, workspace: Workspace, row: Mapping[str, Any]) -> None:
        started = now()
        # Ids sort by time, even if the clock is set back.
        last = max((note.stem for note in _journal(workspace)), default=None)
        floor = datetime.strptime(last, _ID) + timedelta(milliseconds=1) if last else started
        self.run_id = run_id_at(max(started, floor))
        self.workspace = workspace
        self.row = {"run_id": self.run_id, "status": "running", "started_at": started, **row}
        self.row["root_run_id"] = row.get("root_run_id") or self.run_id
        self.record = FolderRecord(workspace.staged(self.run_id))
        self.checkpoints = FolderRecord(self.record.run / "saved")
        note = workspace.root / "journal" / f"{self.run_id}.parquet"
        write_parquet(note, table_of_rows(schema.JOURNAL, [self.row]))
        for record in (self.record, self.checkpoints):
            details_of(record.run).mkdir(parents=True)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or self.workspace.run(self.run_id).exists():
            return
        stopped, known = _is_stop(error), isinstance(error, WalkfoldError)
        cause = None if stopped else str(error) if known else f"{type(error).__name__}: {error}"
        with suppress(OSError):  # then the next writer marks it interrupted
            _end(self.workspace, self.row, "interrupted" if stopped else "failed", cause)
        if stopped and isinstance(error, Exception):
            raise KeyboardInterrupt from None

    def describe(self, manifest: Mapping[str, Any]) -> None:
        """What a retry or the next run needs to know."""
        write_json(self.record.run / "manifest.json", manifest)

    def commit(self, row: Mapping[str, Any]) -> None:
        self.row |= {**row, "finished_at": now()}
        _write_ending(self.record, self.row)
        write_json(self.record.run / "tables.json", self.record.names())
        write_results(self.record, failures=bool(self.row["cells_failed"]))
        shutil.rmtree(self.checkpoints.run)
        marks.mark(self.record.run, self.row["experiment"], self.row["root_run_id"])
        _publish(self.workspace, self.record.run)
        self._drop_unfinished()

    def _drop_unfinished(self) -> None:
        """What this run wanted of the experiment's earlier staged cells is its own."""
        for staged in (self.workspace.root / "staging").glob(_IDS):
            if (run := self.workspace.run(staged.name)).exists():
                entry = _entry(run)
                earlier = entry.root_run_id <= self.row["root_run_id"]
                if earlier and entry.experiment == self.row["experiment"]:
                    shutil.rmtree(staged, ignore_errors=True)


def _is_stop(error: BaseException) -> bool:
    """Ctrl-C in the middle of an import or of compiled code comes out as some other error."""
    earlier = error.__cause__ or error.__context__
    return not isinstance(error, Exception) or isinstance(earlier, KeyboardInterrupt)


def _write_ending(record: FolderRecord, row: Mapping[str, Any]) -> None:
    record.put("run", table_of_rows(schema.RUN, [row]))
    write_json(record.run / "entry.json", {name: row[name] for name in Entry.__annotations__})


def _publish(workspace: Workspace, folder: Path) -> None:
    for path in (*details_of(folder).glob("*/"), details_of(folder), folder):
        sync(path)
    folder.rename(workspace.run(folder.name))
    sync(workspace.root / "runs")


def _end(workspace: Workspace, row: Mapping[str, Any], status: str, error: str | None) -> None:
    """Records a run that did not finish. Its cells stay staged, for the next plan to reuse."""
    staged = workspace.staged(row["run_id"])
    record = FolderRecord(staged / row["run_id"])
    shutil.rmtree(record.run, ignore_errors=True)
    # No plan reuses its summaries, and on a full disk each failed night would add its own.
    summaries = (FolderRecord(staged).path(name) for name in ("run", *schema.SUMMARY))
    for file in [*summaries, *staged.glob("results.duckdb*")]:
        file.unlink(missing_ok=True)
    details_of(record.run).mkdir(parents=True)
    _write_ending(record, {**row, "status": status, "error": error, "finished_at": now()})
    if manifest := read_if_whole(staged / "manifest.json"):
        write_json(record.run / "manifest.json", manifest)
    _publish(workspace, record.run)
    if not any(staged.glob("**/cells-*.parquet")):
        shutil.rmtree(staged)


def prune(workspace: Workspace, keep: int, experiment: str | None = None) -> tuple[int, int]:
    """Drops the details of all but the newest `keep` finished runs. Gives runs and bytes freed."""
    newer = Counter[str]()
    runs = freed = 0
    for entry in reversed(entries(workspace)):
        if experiment not in (None, entry.experiment):
            continue
        if newer[entry.experiment] >= keep:
            # Cells first: no plan will then look for the predictions that are about to go.
            files = sorted(
                f for d in work_of(workspace, entry.run_id) for f in d.glob("*/*.parquet")
            )
            runs += 1 if files else 0
            for file in files:
                if (stat := file.stat()).st_nlink == 1:
                    freed += stat.st_size
                file.unlink()
            shutil.rmtree(workspace.staged(entry.run_id), ignore_errors=True)
        if entry.finished:
            newer[entry.experiment] += 1
    return runs, freed
