"""Rows of Python values, as workbooks and JSON give them, to a table."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import zip_longest
from math import isfinite

import numpy as np
import pyarrow as pa

from walkfold.ingest.arrow import Column
from walkfold.ingest.layout import HEAD_ROWS, find_layout
from walkfold.ingest.table import Header, Table


def find_table(
    name: str, rows: Sequence[Sequence[object]], date_format: str | None
) -> Table | None:
    head = [[_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    layout = find_layout(head, date_format)
    if layout is None:
        return None
    return table_of(name, layout.headers, rows[layout.start :], layout.start + 1)


def table_of(
    name: str, headers: list[Header] | None, rows: Sequence[Sequence[object]], first: int = 1
) -> Table:
    columns = [column_of(cells) for cells in zip_longest(*rows)]
    if headers is not None:
        headers = (headers + [Header("")] * len(columns))[: len(columns)]
    return Table(name, headers, columns, np.arange(first, first + len(rows)))


def column_of(cells: Sequence[object]) -> Column:
    if all(_is_number(cell) or cell is None or cell == "" for cell in cells):
        return pa.array([cell if _is_number(cell) else None for cell in cells], pa.float64())
    return pa.array([_unmarked(cell) or None for cell in cells], pa.string())


def _is_number(cell: object) -> bool:
    # A longer integer, such as a time in nanoseconds, is no exact float and travels as text.
    return isinstance(cell, float) or (type(cell) is int and abs(cell) < 2**53)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell).strip()


def _unmarked(cell: object) -> str:
    """Text, with 1.234 as 1234e-3: a true number must not depend on the text's decimal mark."""
    if isinstance(cell, float) and isfinite(cell) and not cell.is_integer():
        sign, digits, exponent = Decimal(str(cell)).as_tuple()
        return f"{'-' if sign else ''}{''.join(map(str, digits))}e{exponent}"
    return _text(cell)
