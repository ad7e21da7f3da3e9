"""Immutable Parquet parts, the manifest that lists them, and DuckDB on top."""
