"""Arrow tables and pandas frames, whose columns have types, to a table."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.arrow import Column
from walkfold.ingest.formats.cell_tables import column_of
from walkfold.ingest.synonyms import role_of
from walkfold.ingest.table import Header, Table


def read_arrow(name: str, arrow: pa.Table) -> Table:
    # pandas stores a two-level label as the text of a tuple.
    pairs = [re.fullmatch(r"\('(.*)', '(.*)'\)", label) for label in arrow.column_names]
    labels = [
        pair.groups() if pair else (label,)
        for pair, label in zip(pairs, arrow.column_names, strict=True)
    ]
    return _table(name, labels, arrow.columns)


def read_pandas(name: str, frame: Any) -> Table:
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.to_frame("close" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise WalkfoldError(f"Bars must come as a pandas frame, not as {type(frame).__name__}.")
    if frame.columns.nlevels > 2:
        raise WalkfoldError(f"{name} has over two levels of columns. Keep field and symbol.")
    labels: list[tuple[str, ...]] = []
    columns = []
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if label is None and frame.index.nlevels == 2 and pd.api.types.is_string_dtype(values):
            label = "symbol" if not values.str.match(r"\d+\W\d+\W\d").all() else None
        labels.append(("" if label is None else str(label),))
        columns.append(_from_pandas(values))
    for label, values in frame.items():
        labels.append(tuple(map(str, label)) if isinstance(label, tuple) else (str(label),))
        columns.append(_from_pandas(values))
    return _table(name, labels, columns)


def _from_pandas(values: Any) -> Column:
    import pandas as pd

    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return column_of([None if pd.isna(cell) is True else cell for cell in values])


def _table(name: str, labels: list[tuple[str, ...]], columns: list[Column]) -> Table:
    pairs = [label for label in labels if len(label) == 2 and all(label)]
    known = [
        sum(len(pair[side]) > 1 and bool(role_of(pair[side])) for pair in pairs) for side in (0, 1)
    ]
    side = int(known[1] > known[0])
    headers = [
        Header(label[side].strip(), label[1 - side])
        if len(label) == 2 and all(label)
        else Header("".join(label).strip())
        for label in labels
    ]
    kept = [
        (h, plain)
        for h, c in zip(headers, columns, strict=True)
        if (plain := _plain(c)) is not None
    ]
    size = len(columns[0]) if columns else 0
    return Table(name, [h for h, _ in kept], [c for _, c in kept], np.arange(1, size + 1))


def _plain(column: Column) -> Column | None:
    """The column as numbers, times or text. None for lists and the like, which no bar holds."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return column
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column
    if pa.types.is_decimal(kind):
        # By way of text, as Arrow's direct cast is not correctly rounded.
        return column.cast(pa.string()).cast(pa.float64())
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        return None
