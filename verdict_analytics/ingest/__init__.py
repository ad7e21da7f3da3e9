"""From files to Parquet parts: containers, then records, then Arrow batches."""
