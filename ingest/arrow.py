"""What the readers ask of a column of a table."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


def matches(column: Column, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(column, f"^(?:{pattern})$").fill_null(False))


def distinct(column: Column) -> tuple[list[str], Ints]:
    """A column's different texts, trimmed, and each row's index into them. Null is ""."""
    chunks = chunks_of(pc.dictionary_encode(column.cast(pa.string()), null_encoding="encode"))
    if not chunks:
        return [], np.empty(0, np.int64)
    texts = [(text or "").strip() for text in chunks[-1].dictionary.to_pylist()]
    return texts, np.concatenate([chunk.indices for chunk in chunks], dtype=np.int64)
