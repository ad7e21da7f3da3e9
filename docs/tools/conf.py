"""Sphinx's settings for the manual. The site opens from the file system, and makes no network request."""

import json
import re

from pygments.lexers.special import TextLexer

project = html_title = "verdict-analytics"
extensions = ["myst_parser"]
exclude_patterns = ["tools"]
myst_heading_anchors = 3
smartquotes = False  # they would turn a flag's two hyphens into a dash

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = html_use_index = html_show_copyright = False

page_bodies = {}  # for static/search.js


def add_menu(app, page, source):
    """Make the menu from the lists of links in index.md, which thus needs no syntax of Sphinx's own."""
    if page != "index":
        return
    for caption, section in re.findall(r"(?ms)^## (.+?)\n(.*?)(?=^## |\Z)", source[0]):
        entries = [f"{title} <{path}>" for title, path in re.findall(r"(?m)^- \[(.+?)\]\((.+?)\.md\)", section)]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```", ""])


def gather_page(app, page, template, context, tree):
    if page == "search":
        app.add_js_file("page_bodies.js")
        app.add_js_file("search.js")
    else:
        page_bodies[page] = context.get("body", "")


def write_page_bodies(app, error):
    if error is None:
        (app.outdir / "_static/page_bodies.js").write_text(f"const PAGE_BODIES = {json.dumps(page_bodies)};")


def setup(app):
    app.connect("source-read", add_menu)
    app.connect("html-page-context", gather_page)
    app.connect("build-finished", write_page_bodies)
    app.add_lexer("csv", TextLexer)
