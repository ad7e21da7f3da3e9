"""Gates for jobs that nobody watches: nightly checks on an archive, and regression tests for a model."""
