"""Answers as users hold them: results and frames that can also draw themselves."""
