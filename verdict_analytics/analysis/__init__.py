"""Questions asked of an archive: the query catalogue, and a package for each kind of analysis."""
