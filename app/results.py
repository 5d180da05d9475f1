"""One run's tables, as pandas frames."""

import os
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from walkfold.engine.errors import suggest
from walkfold.engine.metrics.registry import HEADLINE
from walkfold.storage.catalog import table_names
from walkfold.storage.record import Record

if TYPE_CHECKING:
    import pandas as pd

_NOTEBOOK_ROWS = 15


class Results:
    """Every table is an attribute, such as `leaderboard`, `scores` or `predictions`."""

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def run_id(self) -> str:
        return self._record.run_id

    @property
    def status(self) -> str:
        """`complete`, or `partial` if cells failed."""
        return self._value("run", "status")

    @property
    def verdict(self) -> str:
        """`predictive`, `drift only`, `suspect` or `no evidence`."""
        return self._value("verdicts", "verdict")

    @property
    def explanation(self) -> str:
        return self._value("verdicts", "explanation")

    def sql(self, query: str, **values: Any) -> "pd.DataFrame":
        """Queries this run's tables. `values` fill the query's `$names`."""
        with self._record.catalog() as catalog:
            return catalog.execute(query, values).df()

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Writes the HTML report."""
        from walkfold.report.page import write_report

        write_report(self._record, Path(path))
        return Path(path)

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name not in table_names():
            raise AttributeError(f"There is no table {name!r}. {suggest(name, table_names())}")
        if name == "runs":
            return self.sql("FROM runs WHERE run_id = $run", run=self.run_id)
        return self.sql(f"FROM {name}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *table_names()]

    def __repr__(self) -> str:
        board = self._leaders().to_string(index=False)
        return f"{self.status}, {self.verdict}. {self.explanation}\n{board}"

    def _repr_html_(self) -> str:
        head = f"<b>{self.verdict.capitalize()}</b> (run {self.status}). {escape(self.explanation)}"
        return f"<p>{head}</p>{self._leaders().to_html(index=False, na_rep='')}"

    def _leaders(self) -> "pd.DataFrame":
        board = self.leaderboard[["rank", "candidate", *HEADLINE]].head(_NOTEBOOK_ROWS)
        own = self.sql("FROM metrics WHERE part = 'test'")
        return board.join(
            own.pivot(index="candidate", columns="metric", values="value"), "candidate"
        )

    def _value(self, table: str, column: str) -> str:
        return str(self._record.get(table, [column])[column][0])
