"""What an OpenTelemetry span says: its structure, the LLM call that it records, and the labels that may be kept."""
