"""The nearest change of one input field that would have given another result."""
