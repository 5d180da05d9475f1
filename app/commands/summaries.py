"""What the commands print about runs, plans and data."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from walkfold.commands.console import cell_counts, command, percent, records, say, shown, table
from walkfold.commands.data import holdings
from walkfold.commands.status import show_failures
from walkfold.engine.bars import as_text
from walkfold.engine.lengths import to_datetime
from walkfold.report.overview import overview
from walkfold.report.source import ReportedRun
from walkfold.storage.record import FolderRecord
from walkfold.storage.workspace import Workspace

if TYPE_CHECKING:
    from walkfold.tasks.data.snapshots import Snapshot
    from walkfold.tasks.runs.preview import Preview
    from walkfold.tasks.runs.run import RunEnding

Row = dict[str, Any]
_LEADERS = 10
_FINDINGS = 8
_VERDICT_STYLES = {
    "predictive": "bold green",
    "drift only": "bold yellow",
    "suspect": "bold red",
    "no evidence": "bold",
}


def show_overview(record: FolderRecord) -> None:
    with record.catalog() as catalog:
        say("\n".join(overview(ReportedRun(catalog))) + "\n")


def show_run(workspace: Workspace, ending: "RunEnding") -> None:
    record = FolderRecord(workspace.run(ending.run_id))

    def rows(name: str) -> list[Row]:
        return record.get(name).to_pylist() if record.path(name).exists() else []

    [run], [verdict] = rows("run"), rows("verdicts")
    say(f"Run {ending.run_id} of {run['experiment']}: {run['status']}", "bold")
    folds = [fold for fold in rows("folds") if fold["fold"] >= 0]
    say(f"{len(folds):,} folds, data to {shown(run['data_end'])}. {cell_counts(run)}.")
    show_overview(record)
    board = rows("leaderboard")
    always = {verdict["candidate"], *(r["candidate"] for r in rows("candidates") if r["baseline"])}
    leaders = [r for i, r in enumerate(board) if i < _LEADERS or r["candidate"] in always]
    _scores(record, leaders, "test")
    if len(leaders) < len(board):
        say(f"… and {len(board) - len(leaders):,} more in the table `leaderboard`.")
    if holdout := rows("holdout"):
        say("\nOn the holdout, which took no part in the ranking:")
        _scores(record, holdout, "holdout")
    if stability := rows("stability"):
        say("\nWins across seeds:")
        won = [r for r in stability if r["wins"]][:_LEADERS]
        table(["candidate", "wins", "of"], [(r["family"], r["wins"], r["repeats"]) for r in won])
    if trading := rows("trading"):
        _trading(trading)
    say(f"\nVerdict: {verdict['verdict']}", _VERDICT_STYLES[verdict["verdict"]])
    say(" ".join([verdict["explanation"], *_remarks(verdict)]))
    for note in ending.notes:
        say(note, "red")
    if run["status"] == "partial":
        show_failures(workspace, ending.run_id)
    say(f"\nReport: {command(workspace, 'report', ending.run_id)}")


def _scores(record: FolderRecord, rows: list[Row], part: str) -> None:
    with record.catalog() as catalog:
        source = ReportedRun(catalog)
        rows, rank_by = source.with_metrics(rows, part), source.setting("score", "rank_by", "skill")
    metrics = {name: m for name, m in source.metrics.items() if m.header or name == rank_by}
    headers = [metric.header or name for name, metric in metrics.items()]
    first = ["rank", "candidate"] if part == "test" else ["candidate"]
    lines = [
        [row[name] for name in first]
        + ["" if row[key] is None else format(row[key], m.format) for key, m in metrics.items()]
        for row in rows
    ]
    table(first + headers, lines, right=headers)


def _trading(rows: Sequence[Row]) -> None:
    say(f"\nTrading on the best model, after costs of {rows[0]['cost_bps']:g} bp:")
    lines = [
        {"": row["account"].replace("_", " "), "a year": percent(row["annual_return"], 1)}
        | {"Sharpe": "" if row["sharpe"] is None else f"{row['sharpe']:.2f}"}
        | {"drawdown": percent(-row["max_drawdown"], 1), "turnover": f"{row['turnover']:.1f}"}
        for row in rows
    ]
    records(lines, right=list(lines[0])[1:])


def _remarks(verdict: Row) -> list[str]:
    remarks = []
    if (skill := verdict["selection_skill"]) is not None:
        remarks.append(f"Choosing the best so far at each fold had a skill of {percent(skill)}.")
    if verdict["no_slope"]:
        remarks.append("The best model has no slope: it is only an intercept.")
    elif verdict["grid_edge"]:
        remarks.append(f"The best model is at its grid's edge in {verdict['grid_edge']}.")
    return remarks


def show_ingest(snapshot: "Snapshot") -> None:
    deleted = f"{snapshot.deleted:,} deleted, " if snapshot.deleted else ""
    say(
        f"Dataset {snapshot.dataset.name}: {snapshot.added:,} bars added, {snapshot.revised:,} "
        f"revised, {deleted}{snapshot.left_out:,} rows left out."
    )
    say(f"It holds {holdings(snapshot)}.")
    if findings := snapshot.findings:
        kinds = Counter(finding.kind for finding in findings)
        say(f"New in data_issues: {', '.join(f'{n:,} {kind}' for kind, n in kinds.items())}.")
        firsts = {finding.kind: finding for finding in reversed(findings)}.values()
        for finding in list(dict.fromkeys([*firsts, *findings]))[:_FINDINGS]:
            where = [finding.symbol, finding.ts is not None and as_text(finding.ts), finding.kind]
            say(f"  {' '.join(part for part in where if part)}: {finding.detail}")


def show_plan(preview: "Preview") -> None:
    show_ingest(preview.snapshot)
    say()
    lines = [
        {"fold": "holdout" if row["fold"] < 0 else row["fold"]}
        | {
            name.replace("_", " "): to_datetime(row[name]) if name in row else None
            for name in ("train_start", "train_end", "test_start", "test_end")
        }
        | {name: row.get(name) for name in ("complete", "symbols", "compute", "reuse")}
        for row in preview.folds
    ]
    records(lines)
    compute, reuse = (sum(row.get(k, 0) for row in preview.folds) for k in ("compute", "reuse"))
    say(f"\n{preview.candidates:,} candidates: {compute:,} cells to compute, {reuse:,} to reuse.")
    for cause, count in preview.reasons.most_common():
        say(f"  {count:,}: {cause}")
    if preview.holdout_cells:
        say(f"The ranking then decides {preview.holdout_cells:,} cells on the holdout.")
    say("Nothing was stored.")
