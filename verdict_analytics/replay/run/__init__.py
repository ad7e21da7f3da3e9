"""Running a model over a batch of traces, and giving each trace its status."""
