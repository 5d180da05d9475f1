"""The run that a report is about, and queries bound to it."""

import json
import re
from importlib.resources import files
from typing import Any

import pyarrow as pa

from walkfold.engine.metrics.registry import COLUMNS, with_own
from walkfold.storage.catalog import Catalog, expanded

Row = dict[str, Any]


def query(name: str) -> str:
    text = files("walkfold.report").joinpath(f"sql/{name}.sql").read_text(encoding="utf-8")
    return expanded(text)


class ReportedRun:
    """A query may name any column of the run's row, such as `$dataset`, without being given it."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        [self.run] = catalog.rows("FROM _run")
        self._spec = json.loads(self.run["spec"])
        self.metrics = with_own(self.setting("score", "metrics", {}))

    def setting(self, section: str, key: str, default: Any) -> Any:
        return (self._spec.get(section) or {}).get(key, default)

    @property
    def fixed_origin(self) -> bool:
        return bool(self.setting("split", "origin", "rolling") == "fixed")

    @property
    def target(self) -> str:
        return str(self.setting("target", "column", "close")).casefold()

    def rows(self, text: str, **values: Any) -> list[Row]:
        return self._catalog.rows(text, **self._bound(text, values))

    def table(self, name: str) -> list[Row]:
        return self.rows(f"SELECT * EXCLUDE (run_id) FROM {name}")

    def with_metrics(self, rows: list[Row], part: str) -> list[Row]:
        """The candidates' rows, with the metrics that have no column."""
        stored = self.rows("FROM metrics WHERE part = $part", part=part)
        values = {(row["candidate"], row["metric"]): row["value"] for row in stored}
        names = [name for name in self.metrics if name not in COLUMNS]
        return [row | {m: values.get((row["candidate"], m)) for m in names} for row in rows]

    def arrow(self, text: str, **values: Any) -> pa.Table:
        connection = self._catalog.define(re.findall(r"\w+", text)).connection
        return connection.sql(text, params=self._bound(text, values)).to_arrow_table()

    def _bound(self, text: str, values: Row) -> Row:
        known = self.run | values
        return {name: known[name] for name in re.findall(r"\$(\w+)", text)}
