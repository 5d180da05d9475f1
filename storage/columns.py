"""Arrow columns as the stored tables have them, from and to the engine's arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from walkfold.engine.arrays import Ints, offsets_of


def texts(values: Sequence[str | None]) -> pa.Array:
    """A file's name, and so a message, may hold what UTF-8 cannot."""
    return pa.array([value and value.encode(errors="replace") for value in values], pa.string())


def coded(names: Sequence[str], codes: NDArray[np.integer]) -> pa.Array:
    """Text from few values; a negative code is NULL."""
    indices = pa.array(codes.astype(np.int32, copy=False), mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, texts(names))


def lists(values: Any, offsets: Ints, kind: pa.DataType) -> pa.Array:
    """From a ragged array. NaN stays NaN."""
    items = values if isinstance(values, pa.Array) else pa.array(values.ravel(), kind.value_type)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items, kind)


def column(values: Any, kind: pa.DataType) -> pa.Array:
    """None and NaN become NULL, except inside the lists that a 2-D array's rows become."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return lists(values, np.arange(len(values) + 1) * values.shape[1], kind)
    if pa.types.is_string(kind):
        return texts(values)
    return pa.array(values, kind, from_pandas=True)


def table(schema: pa.Schema, columns: Mapping[str, Any]) -> pa.Table:
    arrays = {field.name: column(columns[field.name], field.type) for field in schema}
    # A list is never NULL, and saying so makes it a quarter faster to write.
    fields = [
        pa.field(name, array.type, nullable=not pa.types.is_list(array.type))
        for name, array in arrays.items()
    ]
    return pa.table(arrays, pa.schema(fields))


def table_of_rows(schema: pa.Schema, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """Unlike `pa.Table.from_pylist`, this stores NaN as NULL."""
    listed = list(rows)
    return table(schema, {name: [row.get(name) for row in listed] for name in schema.names})


def to_numpy(values: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Times come as the engine's integers, and NULL as NaN. It may be a read-only view."""
    array = np.asarray(values)
    return array.view(np.int64) if pa.types.is_timestamp(values.type) else array


def from_lists(values: pa.ChunkedArray) -> tuple[NDArray[Any], Ints]:
    """The flat items and their offsets."""
    return to_numpy(pc.list_flatten(values)), offsets_of(pc.list_value_length(values))


def from_coded(values: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """The different texts, and each row's index into them or -1."""
    encoded = values.combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
