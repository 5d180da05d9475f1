"""The `status` command: the runs, and one run's grid of cells with the cause of each failure."""

from itertools import groupby

from walkfold.commands.console import cell_counts, command, records, say, table
from walkfold.storage import runs
from walkfold.storage.catalog import Catalog, sql
from walkfold.storage.record import FolderRecord
from walkfold.storage.workspace import Workspace

_RUNS, _CANDIDATES, _CAUSES = 15, 60, 10
_MARKS = {"failed": "F", "pending": "?", "done": ".", "skipped": "s"}


def show_status(workspace: Workspace, run: str | None) -> None:
    with Catalog.of(workspace) as catalog:
        every = catalog.rows("SELECT * EXCLUDE (spec) FROM runs ORDER BY run_id")
    if run is None:
        if not every:
            say("There is no run yet. `walkfold run EXPERIMENT.toml` makes one.")
            return
        shown = ("run_id", "experiment", "status", "data_end")
        records(
            [
                {name.replace("_", " "): row[name] for name in shown}
                | {kind: row[f"cells_{kind}"] for kind in ("computed", "reused", "failed")}
                | {"retry of": row["parent_run_id"]}
                for row in every[-_RUNS:]
            ]
        )
        say()
    by_id = {row["run_id"]: row for row in every}
    if run not in by_id and not runs.entries(workspace):
        return
    row = by_id[run if run in by_id else runs.find_run(workspace, run, statuses=None).run_id]
    say(f"Run {row['run_id']} of {row['experiment']}: {row['status']}", "bold")
    if row["status"] in runs.FINISHED:
        say(f"{cell_counts(row)}.\n")
        _show_cells(workspace, row["run_id"])
    elif row["status"] != "running":
        say(row["error"] or "It was stopped. The next run reuses the cells that it had finished.")


def _show_cells(workspace: Workspace, run_id: str) -> None:
    with FolderRecord(workspace.run(run_id)).catalog() as catalog:
        grid, notes = catalog.rows(sql("cell_grid")), catalog.rows(sql("cell_notes"))
    if not grid:
        say("`gc` has dropped its cells. Its leaderboard stays.")
        return
    folds = sorted({row["fold"] for row in grid}, key=lambda fold: (fold < 0, fold))
    lines = []
    for candidate, own in groupby(grid, lambda row: row["candidate"]):
        marks = {row["fold"]: _MARKS[row["status"]] for row in own}
        lines.append((candidate, "".join(marks.get(fold, " ") for fold in folds)))
    if len(lines) > _CANDIDATES:
        lines.sort(key=lambda line: not {"F", "?"} & set(line[1]))
    table(["candidate", "".join("H" if f < 0 else str(f % 10) for f in folds)], lines[:_CANDIDATES])
    more = f" {len(lines) - _CANDIDATES:,} more candidates are in `cells`." * (
        len(lines) > _CANDIDATES
    )
    say(f"One mark a fold: . done, F failed, ? pending, s skipped. H is the holdout.{more}")
    for note in notes[:_CAUSES]:
        say(f"{note['kind']}, {note['cells']:,} cells of {note['symbols']}: {note['text']}")
    show_failures(workspace, run_id)


def show_failures(workspace: Workspace, run_id: str) -> None:
    with FolderRecord(workspace.run(run_id)).catalog() as catalog:
        causes = catalog.rows(sql("failure_causes"))
    for cause in causes[:_CAUSES]:
        say(f"\n{cause['cells']:,} failed: {cause['error']}", "red")
        for name in ("folds", "candidates", "symbols"):
            say(f"  {name}: {', '.join(map(str, cause[name][:8]))}{', …' * (len(cause[name]) > 8)}")
    if causes:
        more = f"{len(causes) - _CAUSES:,} more causes and the" if len(causes) > _CAUSES else "The"
        say(f"\n{more} tracebacks are in the table `failures`.")
        say(f"Retry: {command(workspace, 'retry', run_id)}")
