"""What a trace means. Each rule here is written once, and every view of an archive uses it."""
