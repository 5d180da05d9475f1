"""The terminal: results on standard output, progress and messages on standard error."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from typing import TYPE_CHECKING, Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

from walkfold.storage.workspace import Workspace

if TYPE_CHECKING:
    from walkfold.tasks.step import Progress

_STEPS = {
    "ingest": "reading the sources",
    "targets": "building targets",
    "plan": "planning",
    "evaluate": "evaluating cells",
    "aggregate": "aggregating",
    "recording": "recording the task runs",
}


def _console() -> Console:
    # In a pipe or a log, no line is wrapped and no value cut.
    return Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)


def plain(text: str) -> str:
    """Users' text must not be able to drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def say(text: str = "", style: str = "") -> None:
    _console().print(Text(plain(text), style=style))


def shown(value: Any) -> str:
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value.replace(microsecond=0))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:,.0f}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def percent(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{round(value * 100, digits) + 0:+.{digits}f}%"


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]], right: Iterable[str] = ()) -> None:
    listed, grid = list(rows), Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        numeric = header in right or any(type(row[index]) in (int, float) for row in listed)
        grid.add_column(
            Text(plain(header)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in listed:
        grid.add_row(*(Text(plain(shown(value))) for value in row))
    _console().print(grid)


def records(rows: Sequence[Mapping[str, Any]], right: Iterable[str] = ()) -> None:
    if rows:
        table(list(rows[0]), [list(row.values()) for row in rows], right)


@contextmanager
def progress() -> Iterator["Progress"]:
    """A bar that vanishes when done, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda step, done, total: None
        return
    from rich import progress as bars

    parts = (bars.SpinnerColumn(), "{task.description}", bars.BarColumn(), "{task.fields[count]}")
    console = Console(stderr=True)
    with bars.Progress(*parts, bars.TimeElapsedColumn(), console=console, transient=True) as live:
        bar = live.add_task("starting", total=None, count="")

        def update(step: str, done: int, total: int) -> None:
            count = f"{done:,} of {total:,}" if total else ""
            # One short of the end, or the bar would count as finished and its clock stop.
            amounts: dict[str, Any] = {"completed": done, "total": total + 1} if total else {}
            live.update(bar, description=_STEPS.get(step, step), count=count, **amounts)

        yield update


def command(workspace: Workspace, *words: str) -> str:
    """As the user can paste it."""
    elsewhere = (
        () if workspace.root == Workspace.default() else ("--workspace", str(workspace.root))
    )
    return shlex.join(("walkfold", *words, *elsewhere))


def cell_counts(run: Mapping[str, Any]) -> str:
    kinds = ("computed", "reused", "failed", "pending", "skipped")
    counts = [f"{run[f'cells_{k}']:,} {k}" for k in kinds if run[f"cells_{k}"] or k in kinds[:2]]
    return f"{run['cells_total']:,} cells: {', '.join(counts)}"
