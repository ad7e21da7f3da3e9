"""Questions asked of an archive: the query catalogue, prices, and the analyses built on them."""
