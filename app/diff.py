"""The `diff` command: what changed from one run to another. It needs nothing that `gc` drops."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from walkfold.console import percent, say, shown
from walkfold.storage import runs
from walkfold.storage.catalog import Catalog, sql
from walkfold.storage.record import FolderRecord
from walkfold.storage.runs import Entry
from walkfold.storage.workspace import Workspace
from walkfold.summaries import Row, cell_counts, command

_LISTED = 8
_NEW_ISSUES = """
    SELECT kind, count(*) AS n FROM data_issues
    WHERE dataset = $dataset AND version > $since AND version <= $until GROUP BY kind ORDER BY kind
"""


@dataclass(frozen=True)
class _Run:
    entry: Entry
    row: Row
    spec: Row
    keys: dict[str, str]  # of its candidates
    verdict: Row | None
    skills: dict[str, float | None]

    @classmethod
    def read(cls, workspace: Workspace, entry: Entry) -> Self:
        record = FolderRecord(workspace.run(entry.run_id))
        [row] = record.get("run").to_pylist()
        keys = (runs.manifest_of(workspace, entry.run_id) or {}).get("keys", {})
        verdict, board = None, []
        if entry.finished:
            [verdict] = record.get("verdicts").to_pylist()
            board = record.get("leaderboard", ["candidate", "skill"]).to_pylist()
        skills = {line["candidate"]: line["skill"] for line in board}
        return cls(entry, row, json.loads(row["spec"]), keys, verdict, skills)


def show_diff(workspace: Workspace, *names: str) -> None:
    """Of two runs; or of one, by default the latest, and its experiment's finished run before."""
    last = runs.find_run(workspace, names[-1] if names else None, statuses=None)
    first = runs.find_run(workspace, names[0], None) if names[1:] else _before(workspace, last)
    old, new = _Run.read(workspace, first) if first else None, _Run.read(workspace, last)
    say(f"Run {last.run_id} of {last.experiment}: {last.status}", "bold")
    say(f"Compared with run {first.run_id}." if first else "No finished run comes before it.")
    with Catalog.of(workspace) as catalog:
        lines = [*_data(catalog, old, new), *(_settings(old, new) if old else ())]
    for line in [*lines, *_outcome(old, new), *_failures(workspace, old, new)]:
        say(line)


def _before(workspace: Workspace, run: Entry) -> Entry | None:
    every = runs.entries(workspace)
    earlier = reversed(every[: every.index(run)])
    return next((e for e in earlier if e.finished and e.experiment == run.experiment), None)


def _data(catalog: Catalog, old: _Run | None, new: _Run) -> Iterator[str]:
    dataset, until = new.row["dataset"], new.row["data_version"]
    if not until:  # it failed before it had its bars
        return
    since = (old.row["data_version"] or 0) if old and old.row["dataset"] == dataset else 0
    chosen = new.spec["data"].get("symbols")
    span = {"dataset": dataset, "since": min(since, until), "until": max(since, until)}

    def own(name: str, **values: Any) -> list[Row]:
        return [r for r in catalog.rows(sql(name), **values) if not chosen or r["symbol"] in chosen]

    changes, ends = own("changed_bars", **span), own("last_bars", dataset=dataset, until=until)
    added, revised = (sum(row[kind] for row in changes) for kind in ("added", "revised"))
    newest = ends[0]["ts"] if ends else None
    verb = "added" if since <= until else "fewer"
    yield f"Bars: {added:,} {verb}, {revised:,} revised. The newest is of {shown(newest)}."
    if revised:
        yield "Revised: " + _listed([_revision(row) for row in changes if row["revised"]])
    if stale := [f"{r['symbol']} (last bar {shown(r['ts'])})" for r in ends if r["ts"] < newest]:
        yield f"Stale: {_listed(stale)}"
    if since < until and (issues := catalog.rows(_NEW_ISSUES, **span)):
        yield "New in `data_issues`: " + ", ".join(f"{r['n']:,} {r['kind']}" for r in issues)


def _revision(row: Row) -> str:
    dates = dict.fromkeys(shown(row[end]) for end in ("first_revised", "last_revised"))
    return f"{row['symbol']} ({row['revised']:,}: {' to '.join(dates)})"


def _settings(old: _Run, new: _Run) -> Iterator[str]:
    was, now = dict(_flat(old.spec)), dict(_flat(new.spec))
    changed = [key for key in was | now if was.get(key) != now.get(key)]
    for key in changed:
        yield f"Setting {key}: {was.get(key, 'not set')} → {now.get(key, 'not set')}"
    if refitted := [name for name, key in new.keys.items() if old.keys.get(name, key) != key]:
        yield f"Changed code, settings or libraries: {_listed(refitted)}"


def _flat(table: Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if not prefix and key == "models":  # by name, as their order may change
            value = {model.get("name") or model["estimator"]: model for model in value}
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)


def _outcome(old: _Run | None, new: _Run) -> Iterator[str]:
    if not new.verdict:
        return
    yield f"{cell_counts(new.row)}."
    before = old.verdict if old and old.verdict else new.verdict
    winner = new.verdict["candidate"]
    skills = [percent(run.skills.get(winner)) for run in (old, new) if run]
    skill = " → ".join(dict.fromkeys(filter(None, skills)))
    for label, column, remark in (("Winner", "candidate", skill), ("Verdict", "verdict", "")):
        was, now = before[column] or "none", new.verdict[column] or "none"
        line = f"{label}: {now}" if was == now else f"{label} changed: {was} → {now}"
        yield line + f", skill {remark}" * bool(remark)


def _failures(workspace: Workspace, old: _Run | None, new: _Run) -> Iterator[str]:
    if not new.entry.finished:
        yield f"Cause: {new.row['error'] or 'it was stopped.'}"
        if old and old.entry.finished:
            yield f"The results of run {old.entry.run_id} stand."
        return
    was, now = (old.row["cells_failed"] or 0) if old else 0, new.row["cells_failed"]
    if was or now:
        yield f"Failed cells: {was:,} → {now:,}"
    if now:
        with FolderRecord(workspace.run(new.entry.run_id)).catalog() as catalog:
            causes = catalog.rows(sql("failure_causes"))
        yield from (f"  {cause['cells']:,}: {cause['error']}" for cause in causes[:_LISTED])
        if causes:
            yield f"Retry: {command(workspace, 'retry', new.entry.run_id)}"


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _LISTED
    return ", ".join(items[:_LISTED]) + f" and {more:,} more" * (more > 0)
