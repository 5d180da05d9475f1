"""The `sql` command's three formats."""

import csv
import json
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from math import isfinite
from typing import Any

import duckdb

from walkfold.engine.errors import WalkfoldError
from walkfold.storage.catalog import Catalog, table_names
from walkfold.storage.datasets import Dataset
from walkfold.storage.workspace import Workspace

_TABLE_ROWS = 1_000
# A spreadsheet would run text that starts so.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def run_query(workspace: Workspace, query: str, layout: str) -> None:
    # DuckDB would read a damaged file, or pass over a missing one, without a word.
    if re.search(r"(?i)\b(bars|forecasts)\b", query):
        for dataset in Dataset.all_in(workspace):
            dataset.chain(dataset.version)
    try:
        with Catalog.for_user(workspace) as catalog:
            result = catalog.execute(query)
            if result is not None and result.description is not None:
                names = [column[0] for column in result.description]
                {"table": _table, "csv": _csv, "json": _json}[layout](names, result)
    except duckdb.Error as error:
        cause = str(error)
        if isinstance(error, duckdb.CatalogException) and "Table with name" in cause:
            cause = f"{cause.splitlines()[0]} The tables are: {', '.join(table_names())}."
        raise WalkfoldError(cause) from None


def _rows(result: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while batch := result.fetchmany(10_000):
        yield from batch


def _table(names: list[str], result: duckdb.DuckDBPyConnection) -> None:
    from walkfold.commands.console import table

    rows = result.fetchmany(_TABLE_ROWS + 1)
    table(
        names,
        [[_cell(value) for value in row] for row in rows[:_TABLE_ROWS]],
        _numeric(names, rows),
    )
    if len(rows) > _TABLE_ROWS:
        print(f"Only the first {_TABLE_ROWS:,} rows. --format csv gives all.", file=sys.stderr)


def _numeric(names: list[str], rows: list[tuple[Any, ...]]) -> list[str]:
    columns = zip(names, zip(*rows, strict=True), strict=False)
    return [name for name, values in columns if any(type(v) in (int, float) for v in values)]


def _cell(value: Any) -> Any:
    """Numbers in a query's result keep more digits than a summary's, and a year gets no comma."""
    if isinstance(value, bool) or value is None:
        return "NULL" if value is None else str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return str(value) if isinstance(value, int) else value


def _csv(names: list[str], result: duckdb.DuckDBPyConnection) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_as_text, names))
    writer.writerows(map(_as_text, row) for row in _rows(result))


def _as_text(value: Any) -> Any:
    if isinstance(value, bool | list | tuple | dict):
        return _as_json(value)
    formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if formula else value


def _json(names: list[str], result: duckdb.DuckDBPyConnection) -> None:
    keys = [f"{name}_{n}" if (n := names[:i].count(name)) else name for i, name in enumerate(names)]
    nested = [key for key, c in zip(keys, result.description, strict=True) if str(c[1]) == "JSON"]
    opening = "["
    for row in _rows(result):
        record = dict(zip(keys, row, strict=True))
        record |= {key: json.loads(record[key] or "null") for key in nested}
        sys.stdout.write(f"{opening}\n{_as_json(record)}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _as_json(value: Any) -> str:
    return json.dumps(_plain(value), default=str, ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return float(value) if isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
