"""The columns of the files that outlive runs: datasets and issued forecasts."""

import pyarrow as pa

from walkfold.storage.column_types import schema_of

# A row's `change` is `bar`, `deleted`, or `restated`: then its values are the factors for the bars
# up to its time. `correction` is the ratio of a corrected close to the one that it replaces.
VERSIONS = pa.schema(
    [
        *schema_of(
            "text dataset symbol change source",
            "time ts stored_at",
            "double open high low close adj_close volume correction",
            "int source_id layer version replaces",
        ),
        ("extra", pa.map_(pa.string(), pa.float64())),
        ("labels", pa.map_(pa.string(), pa.string())),
    ]
)
# Each edition has the findings that were made since the last, and with no version those that fell.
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

DATA = {"versions": VERSIONS, "issues": ISSUES, "forecasts": FORECASTS}
