"""Between NumPy or Python values and Arrow columns.

Built on buffers, because `pa.array` and `to_numpy` import pandas, which costs a short run a
quarter of its time.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from walkfold.engine.arrays import Bools, Ints, offsets_of
from walkfold.engine.lengths import to_ts

_ARRAYS, _TEXT = (pa.Array, pa.ChunkedArray), pa.string()
# By id, as hashing a type builds its name.
_DTYPES: dict[int, Any] = {
    kind.id: dtype
    for kind, dtype in (
        (pa.bool_(), np.bool_),
        (pa.int32(), np.int32),
        (pa.int64(), np.int64),
        (pa.timestamp("us"), np.int64),
        (pa.uint64(), np.uint64),
        (pa.float32(), np.float32),
        (pa.float64(), np.float64),
    )
}


def _bits(flags: Bools) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def numbers(values: Any, kind: pa.DataType, valid: Bools | None = None) -> pa.Array:
    flat = np.ascontiguousarray(values, _DTYPES[kind.id]).ravel()
    data = _bits(flat) if flat.dtype == bool else pa.py_buffer(flat)
    mask = None if valid is None or valid.all() else _bits(valid)
    return pa.Array.from_buffers(kind, len(flat), [mask, data])


def texts(values: Sequence[str | None]) -> pa.Array:
    encoded = [(value or "").encode(errors="replace") for value in values]
    valid = np.array([value is not None for value in values], dtype=bool)
    offsets = offsets_of([len(value) for value in encoded]).astype(np.int32)
    buffers = [_bits(valid), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def coded(names: Sequence[str], codes: NDArray[np.integer]) -> pa.Array:
    """Text from few values; a negative code is NULL."""
    return pa.DictionaryArray.from_arrays(numbers(codes, pa.int32(), codes >= 0), texts(names))


def lists(values: Any, offsets: Ints, kind: pa.DataType) -> pa.Array:
    items = values if isinstance(values, pa.Array) else numbers(values, kind.value_type)
    buffers = [None, pa.py_buffer(offsets.astype(np.int32))]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[items])


def column(values: Any, kind: pa.DataType) -> pa.Array:
    """None and NaN become NULL, except inside the lists that a 2-D array's rows become."""
    if isinstance(values, np.ndarray) and len(values):
        if values.ndim == 2:
            return lists(values, np.arange(len(values) + 1) * values.shape[1], kind)
        return numbers(values, kind, values == values if values.dtype.kind == "f" else None)
    if isinstance(values, _ARRAYS):
        return values
    if not len(values):
        return pa.nulls(0, kind)
    if isinstance(kind, pa.ListType):
        items = column(list(chain.from_iterable(values)), kind.value_type)
        return lists(items, offsets_of([len(value) for value in values]), kind)
    if kind == _TEXT:
        return texts(values)
    valid = np.array([value is not None and value == value for value in values], dtype=bool)
    plain = [to_ts(value) if isinstance(value, datetime) else value or 0 for value in values]
    return numbers(np.array(plain, _DTYPES[kind.id]), kind, valid)


def table(schema: pa.Schema, columns: Mapping[str, Any]) -> pa.Table:
    named = zip(schema.names, schema.types, strict=True)
    arrays = [column(columns[name], kind) for name, kind in named]
    # A list is never NULL, and saying so makes it a quarter faster to write.
    fields = [
        pa.field(name, kind := array.type, not isinstance(kind, pa.ListType))
        for name, array in zip(schema.names, arrays, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def table_of_rows(schema: pa.Schema, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    listed = list(rows)
    return table(schema, {name: [row.get(name) for row in listed] for name in schema.names})


def whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def to_numpy(values: pa.Array | pa.ChunkedArray, null: float = np.nan) -> NDArray[Any]:
    """A view where there is no NULL to replace."""
    values = whole(values)
    if not len(values):
        return np.empty(0, _DTYPES[values.type.id])
    mask, data = values.buffers()
    span = slice(values.offset, values.offset + len(values))
    flat = np.frombuffer(data, _DTYPES[values.type.id], span.stop)[span]
    if not values.null_count:
        return flat
    valid = np.unpackbits(np.frombuffer(mask, np.uint8), bitorder="little")[span]
    return np.where(valid, flat, null)


def from_lists(values: pa.Array | pa.ChunkedArray) -> tuple[NDArray[Any], Ints]:
    """The flat items and their offsets."""
    values = whole(values)
    offsets = to_numpy(values.offsets).astype(np.int64)
    return to_numpy(values.values)[offsets[0] : offsets[-1]], offsets - offsets[0]


def from_coded(values: pa.Array | pa.ChunkedArray) -> tuple[list[str], Ints]:
    values = whole(values)
    values = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    return values.dictionary.to_pylist(), to_numpy(values.indices, -1).astype(np.int64)
