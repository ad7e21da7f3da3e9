"""A Verdict trace, whichever source held it: its structure, its id and its rows."""
