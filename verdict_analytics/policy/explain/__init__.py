"""Why a result came about, and what would have changed it."""
