"""Re-evaluates archived traces on another model, a batch at a time, and compares the results."""
