"""The columns of the files that outlive runs: datasets and issued forecasts."""

import pyarrow as pa

from walkfold.storage.column_types import schema_of

BARS = pa.schema(
    [
        *schema_of(
            "text dataset symbol",
            "time ts",
            "double open high low close adj_close volume",
            "int version replaces",
        ),
        ("extra", pa.map_(pa.string(), pa.float64())),
        ("labels", pa.map_(pa.string(), pa.string())),
    ]
)
ISSUES = schema_of("text dataset symbol", "time ts", "text kind detail", "int version edition")
FORECASTS = schema_of(
    "text experiment symbol",
    "time ts",
    "int horizon",
    "text candidate",
    "double last_close predicted_close lower upper level",
    "time expected_ts issued_at",
    "text run_id dataset target_column",
    "bool adjusted",
)

DATA = {"bars": BARS, "issues": ISSUES, "forecasts": FORECASTS}
