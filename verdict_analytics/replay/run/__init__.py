"""Whole models over batches of traces: the job, its tasks, and each trace's status."""
