"""Showing answers: in a terminal, as HTML, as charts and as widgets. Import the module that you need."""
