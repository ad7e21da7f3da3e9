"""Whether the records can be trusted: checksums, signatures, chains and redaction."""
