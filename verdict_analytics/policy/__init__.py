"""Questions that take many replays."""
