"""The HTML report that people sign."""
