"""A file of checks: reading it, measuring each check, and printing the outcome."""
