"""The manual is whole and current: its links lead somewhere, and its reference says what the code says."""

import re
from urllib.parse import urlsplit

import pytest

from docs.tools import reference
from tests.docs import pages


def inline(page):
    return [child for token in pages.tokens(page) for child in token.children or ()]


def links(page):
    addresses = [child.attrs.get("href") or child.attrs.get("src") for child in inline(page)]
    return [link for link in map(urlsplit, filter(None, addresses)) if not link.scheme]


def anchors(page):
    """The ids that GitHub and the site give to a page's headings."""
    tokens = pages.tokens(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages.PAGES, ids=pages.name)
def test_links_lead_somewhere(page):
    for link in links(page):
        target = (page.parent / link.path).resolve() if link.path else page
        assert target.exists(), link.geturl()
        assert pages.DOCS in target.parents or pages.DOCS not in page.parents, f"the site lacks {link.geturl()}"
        assert not link.fragment or link.fragment in anchors(target), link.geturl()


def test_the_index_lists_every_page():
    index = pages.DOCS / "index.md"
    assert {pages.DOCS / link.path for link in links(index)} | {index} == set(pages.DOCS.rglob("*.md"))


def test_the_reference_is_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `python3 run.py docs`, or `python -m docs.tools.reference`"


def test_the_modules_in_the_architecture_exist():
    spans = [child.content for child in inline(pages.DOCS / "architecture.md") if child.type == "code_inline"]
    named = [span for span in spans if span.endswith((".py", "/"))]
    roots = pages.ROOT, pages.ROOT / "verdict_analytics"
    assert named and [path for path in named if not any((root / path).exists() for root in roots)] == []


def test_the_pages_that_the_source_names_exist():
    texts = (path.read_text(encoding="utf-8") for path in (pages.ROOT / "verdict_analytics").rglob("*.py"))
    named = {page for text in texts for page in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named and [page for page in named if not (pages.ROOT / page).exists()] == []
