"""One trace, drawn as a tree."""
