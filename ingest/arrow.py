"""Between Arrow and NumPy by way of buffers: pyarrow's own conversions import pandas (0.3 s)."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from walkfold.engine.arrays import Bools, Ints

# A pyarrow Array or ChunkedArray.
Column: TypeAlias = Any


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type))


def is_number(column: Column) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def chunks_of(column: Column) -> list[Column]:
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return [chunk for chunk in chunks if len(chunk)]


def view_of(chunk: Column, dtype: DTypeLike, null: float = 0) -> NDArray[Any]:
    """Of an array whose values are laid out as `dtype`. With nulls to replace, it is a copy."""
    values = np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :]
    if chunk.null_count:
        values = values.copy()
        values[to_mask(chunk.is_null())] = null
    return values


def to_numpy(column: Column, dtype: DTypeLike, null: float = 0) -> NDArray[Any]:
    """Always a copy."""
    parts = [view_of(chunk, dtype, null) for chunk in chunks_of(column)]
    return np.concatenate(parts) if parts else np.empty(0, dtype)


def to_mask(column: Column) -> Bools:
    """Null counts as false."""
    return to_numpy(column.cast(pa.uint8()), np.bool_)


def from_numpy(values: NDArray[Any]) -> Column:
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def matches(column: Column, pattern: str) -> Bools:
    return to_mask(pc.match_substring_regex(column, f"^(?:{pattern})$"))


def distinct(column: Column) -> tuple[list[str], Ints]:
    """A column's different texts, trimmed, and each row's index into them. Null is ""."""
    chunks = chunks_of(pc.dictionary_encode(column.cast(pa.string()), null_encoding="encode"))
    if not chunks:
        return [], np.empty(0, np.int64)
    codes = to_numpy(pa.chunked_array([chunk.indices for chunk in chunks]), np.int32)
    texts = [(text or "").strip() for text in chunks[-1].dictionary.to_pylist()]
    return texts, codes.astype(np.int64)
