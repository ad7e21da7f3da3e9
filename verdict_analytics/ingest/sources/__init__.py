"""A module for each format that ingest reads."""
