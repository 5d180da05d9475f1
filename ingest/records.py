"""JSON, to a table: lists of rows or records, pandas' orients, and any of them in an envelope."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.cells import find_table, table_of
from walkfold.ingest.dates import reads_as_date
from walkfold.ingest.synonyms import is_ticker, role_of
from walkfold.ingest.table import Header, Table, shorten


def read_json(name: str, text: str, date_format: str | None) -> list[tuple[str | None, Table]]:
    """The tables, each with the symbol under which it stands, if any."""
    try:
        found = _tables(name, _values(text), date_format)
    except json.JSONDecodeError as error:
        raise WalkfoldError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg}). "
            "If the file is truncated, download it again."
        ) from None
    except RecursionError:
        found = []
    if not found:
        raise WalkfoldError(
            f"{name} holds no bars: it starts with {shorten(text.strip()[:200])!r}. "
            "JSON must hold a list of records or of rows, or an object of columns."
        )
    if len(found) == 1:
        return [(key if key and is_ticker(key) else None, table) for key, table in found]
    if all(key and is_ticker(key) for key, _ in found):
        return found
    keys = ", ".join(repr(key) for key, _ in found[:10])
    raise WalkfoldError(f"{name} holds several tables: {keys}. Keep one, or key them by symbol.")


def _values(text: str) -> Any:
    """The one value of JSON, or the list of those of JSON Lines."""
    decoder, values, position = json.JSONDecoder(), [], 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        else:
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    return values[0] if len(values) == 1 else values


def _tables(
    name: str, value: Any, date_format: str | None, key: str | None = None
) -> list[tuple[str | None, Table]]:
    if table := _table(name, value, date_format):
        return [(key, replace(table, decimal_points=True))]
    if not isinstance(value, dict):
        return []
    return [found for key, item in value.items() for found in _tables(name, item, date_format, key)]


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, Collection) and {type(value) for value in values} == {kind}


def _table(name: str, value: Any, date_format: str | None) -> Table | None:
    def dated(keys: Any) -> bool:
        return bool(keys) and reads_as_date(next(iter(keys)), date_format)

    if isinstance(value, list) and _all(value, list):
        return find_table(name, value, date_format)
    if isinstance(value, list) and _all(value, dict):
        names = list(dict.fromkeys(key for record in value for key in record))
        rows = [[record.get(key) for key in names] for record in value]
    elif not isinstance(value, dict):
        return None
    elif isinstance(value.get("columns"), list) and _all(value.get("data"), list):
        names, rows = value["columns"], value["data"]
        if isinstance(index := value.get("index"), list):
            names, rows = ["", *names], [[a, *b] for a, b in zip(index, rows, strict=False)]
    elif dated(value) and _all(value.values(), dict):
        return _table(name, [{"": key, **row} for key, row in value.items()], date_format)
    elif _all(value.values(), dict) and _same_keys(value):
        index = list(dict.fromkeys(key for column in value.values() for key in column))
        names = ["", *value]
        rows = [[key, *(column.get(key) for column in value.values())] for key in index]
    else:
        lists = {key: item for key, item in value.items() if isinstance(item, list) and item}
        if any(isinstance(item[0], list | dict) for item in lists.values()):
            return None
        if len({len(item) for item in lists.values()}) != 1:
            return None
        names, rows = list(lists), [list(row) for row in zip(*lists.values(), strict=True)]
    names = [str(key) for key in names]
    timed = any(role_of(key) == "time" for key in names) or any(
        reads_as_date(str(cell), date_format) for cell in rows[0]
    )
    return table_of(name, list(map(Header, names)), rows) if timed and len(names) > 1 else None


def _same_keys(columns: dict[str, dict[str, Any]]) -> bool:
    """Whether objects are the columns of one table: plain values under one index."""
    first = next(iter(columns.values()))
    return (
        bool(first)
        and not isinstance(next(iter(first.values())), list | dict)
        and all(column.keys() == first.keys() for column in columns.values())
    )
