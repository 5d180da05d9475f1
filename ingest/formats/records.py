"""JSON, to a table: lists of rows or records, pandas' orients, and any of them in an envelope."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.dates import reads_as_date
from walkfold.ingest.document import Document
from walkfold.ingest.formats.cell_tables import find_table, table_of
from walkfold.ingest.paging import next_page
from walkfold.ingest.synonyms import is_ticker, role_of
from walkfold.ingest.table import Header, Table, shorten

# Alpha Vantage numbers its keys.
_SYMBOL_KEY = re.compile(r"(?:\d\. )?(?:symbol|ticker|instrument|pair)", re.IGNORECASE)


def read_json(
    document: Document, text: str, date_format: str | None
) -> list[tuple[Document, Table]]:
    """The tables, each with what its envelope says of it."""
    name, value = document.name, None
    try:
        found = _tables(name, value := _values(text), date_format)
    except json.JSONDecodeError as error:
        raise WalkfoldError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg}). "
            "If the file is truncated, download it again."
        ) from None
    except RecursionError:
        found = []
    if not found and _is_empty(value):
        found = [(None, Table.without_rows(name))]
    if not found:
        # An envelope's addresses may hold the caller's key.
        start = shorten(re.sub(r"\?[^\s\"]+", "?…", text.strip()[:200]))
        raise WalkfoldError(
            f"{name} holds no bars: it starts with {start!r}. "
            "JSON must hold a list of records or of rows, or an object of columns."
        )
    if sign := next_page(value):
        document = replace(document, more=sign[0])
    if len(found) == 1:
        key, table = found[0]
        symbol = _symbol_in(value) or (key if key and is_ticker(key) else None)
        return [(replace(document, stem=symbol, guessed=False) if symbol else document, table)]
    if all(key and is_ticker(key) for key, _ in found):
        return [(replace(document, stem=str(key), guessed=False), table) for key, table in found]
    keys = ", ".join(repr(key) for key, _ in found[:10])
    raise WalkfoldError(f"{name} holds several tables: {keys}. Keep one, or key them by symbol.")


def _is_empty(value: Any) -> bool:
    """Whether it is an empty list of bars, and no report of an error."""
    if not isinstance(value, dict):
        return bool(value == [])
    complains = any(item and re.search("(?i)err|message|msg|note", k) for k, item in value.items())
    lists = [item for item in value.values() if isinstance(item, list)]
    return not complains and ((bool(lists) and not any(lists)) or value.get("resultsCount") == 0)


def _symbol_in(envelope: Any, depth: int = 1) -> str | None:
    """The symbol that an envelope, or an object of details in it, names."""
    if not isinstance(envelope, dict):
        return None
    for key, item in envelope.items():
        if isinstance(item, str) and item.strip() and _SYMBOL_KEY.fullmatch(key):
            return item.strip()
    inner = {_symbol_in(item, depth - 1) for item in envelope.values()} - {None} if depth else set()
    return inner.pop() if len(inner) == 1 else None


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
