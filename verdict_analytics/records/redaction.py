"""What Verdict writes in place of a value that it was told to hide."""

MARKER = "[redacted]"
MARKER_JSON = f'"{MARKER}"'
