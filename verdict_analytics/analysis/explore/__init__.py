"""Looking things up: cases, search, the user's own SQL, and the explorer's pages."""
