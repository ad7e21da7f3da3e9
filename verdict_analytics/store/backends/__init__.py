"""The storage interface, and its two implementations: a folder and a bucket."""
