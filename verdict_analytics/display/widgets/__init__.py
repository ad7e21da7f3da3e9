"""The two explorers, which are notebook widgets."""
