"""The answers that a replay gives from what it has kept."""
