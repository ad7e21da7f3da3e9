"""Many variants of a model, scored on the user's own metrics."""
