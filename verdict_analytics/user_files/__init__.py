"""The one reader of the tables that users bring: labels, supplied inputs and prices."""
