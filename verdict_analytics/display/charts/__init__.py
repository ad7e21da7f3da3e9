"""Charts: Altair describes each one, from a frame of a few rows."""
