"""Which rules never decide anything, and which inputs no rule covers."""
