"""Sphinx's settings for the manual. The site opens from the file system, and makes no network request."""

import re

project = html_title = "verdict-analytics"
extensions = ["myst_parser"]
exclude_patterns = ["tools"]
myst_heading_anchors = 3
smartquotes = False  # they would turn a flag's two hyphens into a dash

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = html_use_index = html_show_copyright = False
html_show_search_summary = False  # a summary is fetched from its page, which browsers forbid under file://


def add_menu(app, page, source):
    """Make the menu from the lists of links in index.md, which thus needs no syntax of Sphinx's own."""
    if page != "index":
        return
    for caption, section in re.findall(r"(?ms)^## (.+?)\n(.*?)(?=^## |\Z)", source[0]):
        entries = [f"{title} <{path}>" for title, path in re.findall(r"(?m)^- \[(.+?)\]\((.+?)\.md\)", section)]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```", ""])


def setup(app):
    app.connect("source-read", add_menu)
