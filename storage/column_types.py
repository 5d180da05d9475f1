"""A short notation for Arrow schemas."""

import pyarrow as pa

_TYPES = {
    "text": pa.string(),
    "int": pa.int32(),
    "long": pa.int64(),
    "key": pa.uint64(),
    "double": pa.float64(),
    "float": pa.float32(),
    "bool": pa.bool_(),
    "time": pa.timestamp("us"),
}


def schema_of(*groups: str) -> pa.Schema:
    """Each group is a type and its columns' names; `[]` after the type makes it a list."""
    fields = []
    for group in groups:
        kind, *names = group.split()
        item = _TYPES[kind.removesuffix("[]")]
        listed = pa.list_(pa.field("element", item, nullable=False))
        fields += [(name, listed if kind.endswith("[]") else item) for name in names]
    return pa.schema(fields)
