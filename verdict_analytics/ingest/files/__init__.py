"""Finding files, opening them and splitting them into records."""
