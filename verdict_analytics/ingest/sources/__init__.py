"""The formats that ingest reads, a module each. `formats.FORMATS` lists those of JSON records."""
