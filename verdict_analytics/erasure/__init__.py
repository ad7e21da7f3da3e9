"""`forget`: erasing traces and what belongs to them, and saying what remains."""
