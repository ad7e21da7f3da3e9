"""One decision over a batch of traces: reused, compiled, interpreted, or given its agent's recorded answer."""
