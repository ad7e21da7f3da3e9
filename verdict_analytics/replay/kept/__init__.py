"""What a replay keeps: its counts and its rows, in memory or in a folder."""
