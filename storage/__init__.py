"""The workspace: its Parquet record and its DuckDB catalog."""
