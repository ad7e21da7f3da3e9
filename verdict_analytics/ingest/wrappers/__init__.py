"""Finding records inside log lines and log records, whatever wrote those."""
