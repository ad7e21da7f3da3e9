"""From files to Parquet parts: `files` finds and splits them, `sources` reads records, `staging` writes rows."""
