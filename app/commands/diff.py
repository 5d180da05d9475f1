"""The `diff` command: what changed from one run to another. It needs nothing that `gc` drops."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from walkfold.commands.console import cell_counts, command, percent, say
from walkfold.commands.summaries import Row
from walkfold.engine.arrays import Ints
from walkfold.engine.bars import as_text
from walkfold.engine.changes import Changes, rows_by_symbol
from walkfold.storage import runs
from walkfold.storage.catalog import sql
from walkfold.storage.datasets import Dataset
from walkfold.storage.findings import load_findings
from walkfold.storage.record import FolderRecord
from walkfold.storage.runs import Entry
from walkfold.storage.workspace import Workspace

_LISTED = 8


@dataclass(frozen=True)
class _ComparedRun:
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
    old, new = (
        _ComparedRun.read(workspace, first) if first else None,
        _ComparedRun.read(workspace, last),
    )
    say(f"Run {last.run_id} of {last.experiment}: {last.status}", "bold")
    say(f"Compared with run {first.run_id}." if first else "No finished run comes before it.")
    lines = [*_data(workspace, old, new), *(_settings(old, new) if old else ())]
    for line in [*lines, *_outcome(old, new), *_failures(workspace, old, new)]:
        say(line)


def _before(workspace: Workspace, run: Entry) -> Entry | None:
    every = runs.entries(workspace)
    earlier = reversed(every[: every.index(run)])
    return next((e for e in earlier if e.finished and e.experiment == run.experiment), None)


def _data(workspace: Workspace, old: _ComparedRun | None, new: _ComparedRun) -> Iterator[str]:
    dataset, until = Dataset(workspace, new.row["dataset"]), new.row["data_version"]
    if not until:  # it failed before it had its bars
        return
    since = (old.row["data_version"] or 0) if old and old.row["dataset"] == dataset.name else 0
    chosen = new.spec["data"].get("symbols")
    loaded = {version: dataset.load(dataset.chain(version)).bars for version in {since, until}}
    earlier, later = (
        bars.where(np.isin(bars.symbols, chosen)[bars.owner]) if chosen else bars
        for bars in (loaded[since], loaded[until])
    )
    changes = Changes.between(earlier, later)
    added, revised, deleted = changes.counts
    ends = sorted(
        zip(later.ts[later.offsets[1:] - 1], later.symbols, strict=True), key=lambda e: -e[0]
    )
    gone = f", {deleted:,} deleted" if deleted else ""
    newest = f" The newest is of {as_text(ends[0][0])}." if ends else ""
    yield f"Bars: {added:,} added, {revised:,} revised{gone}.{newest}"
    for label, bars in (
        ("Revised", later.where(changes.revised)),
        ("Deleted", earlier.where(changes.deleted)),
    ):
        if spans := [_span(symbol, bars.ts[rows]) for symbol, rows in rows_by_symbol(bars).items()]:
            yield f"{label}: {_listed(spans)}"
    if stale := [f"{symbol} (last bar {as_text(ts)})" for ts, symbol in ends if ts < ends[0][0]]:
        yield f"Stale: {_listed(stale)}"
    made = load_findings(dataset).items()
    if kinds := Counter(finding.kind for finding, version in made if since < version <= until):
        yield "New in data_issues: " + ", ".join(f"{kinds[k]:,} {k}" for k in sorted(kinds))


def _span(symbol: str, ts: Ints) -> str:
    return f"{symbol} ({len(ts):,}: {' to '.join(dict.fromkeys(map(as_text, ts[[0, -1]])))})"


def _settings(old: _ComparedRun, new: _ComparedRun) -> Iterator[str]:
    was, now = dict(_flat(old.spec)), dict(_flat(new.spec))
    changed = [key for key in was | now if was.get(key) != now.get(key)]
    for key in changed:
        yield f"Setting {key}: {was.get(key, 'not set')} → {now.get(key, 'not set')}"
    if refitted := [name for name, key in new.keys.items() if old.keys.get(name, key) != key]:
        yield f"Changed code, files, settings or libraries: {_listed(refitted)}"


def _flat(table: Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if not prefix and key == "models":  # by name, as their order may change
            value = {model.get("name") or model["estimator"]: model for model in value}
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)


def _outcome(old: _ComparedRun | None, new: _ComparedRun) -> Iterator[str]:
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


def _failures(workspace: Workspace, old: _ComparedRun | None, new: _ComparedRun) -> Iterator[str]:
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
