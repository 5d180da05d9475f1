"""Gives a table the columns that its folders hold, as in `symbol=AAA/year=2024/`."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from walkfold.engine.bars import FIELDS, Bars
from walkfold.ingest.dates import reads_as_date
from walkfold.ingest.numbers import reads_as_number, sample_of
from walkfold.ingest.synonyms import role_of
from walkfold.ingest.table import Header, Table


def with_partition_columns(
    table: Table, partitions: dict[str, str], wanted: Collection[str]
) -> Table:
    """Adds those that give the symbol, or a date that the table lacks, or that the user wants."""
    if table.headers is None or not partitions:
        return table
    titles = {header.text.casefold() for header in table.headers}
    roles = ("symbol",) if _has_dates(table) else ("symbol", "time")
    added = {
        key: value
        for key, value in partitions.items()
        if key.casefold() not in titles and (role_of(key) in roles or key in wanted)
    }
    return replace(
        table,
        headers=[*table.headers, *map(Header, added)],
        columns=[*table.columns, *(pa.repeat(value, len(table)) for value in added.values())],
    )


def with_partition_labels(bars: Bars, partitions: dict[str, str]) -> Bars:
    """The other partitions, such as `sector=Energy`, are labels."""
    labels = {
        key: np.full(len(bars), value or None, dtype=object)
        for key, value in partitions.items()
        if role_of(key) not in ("symbol", "time") and key not in (*FIELDS, *bars.numbers)
    }
    return replace(bars, labels=labels | bars.labels) if labels else bars


def _has_dates(table: Table) -> bool:
    def is_date(text: str, title: str) -> bool:
        vouched = not title or role_of(title) == "time" or not reads_as_number(text)
        return vouched and reads_as_date(text)

    return any(
        is_date(text, header.text)
        for header, column in zip(table.headers or [], table.columns, strict=True)
        for text in sample_of(column)[:1]
    )
