"""Evaluates one decision for many requests at once, a column at a time.

It never guesses. A row that it cannot settle is put in doubt, and logic that it cannot compile raises Unsupported;
either way the caller turns to the interpreter.
"""
