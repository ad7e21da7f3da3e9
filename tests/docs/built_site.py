"""The site works from the file system. CI names this file after `python3 run.py docs`, which the tests do not run."""

import pytest
from playwright.sync_api import expect

from tests.display.browser import chromium, offline_page
from tests.docs.pages import ROOT

SITE = ROOT / "site"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with offline_page(browser) as opened:
        yield opened
        assert (opened.refused, opened.errors) == ([], [])


@pytest.mark.parametrize(
    ("words", "first_result"),
    [
        ("sign off", "recipes/signing-off.html"),
        ("add_labels", "archive.html#archive-add-labels"),
        ("PSI", "concepts/drift.html"),
    ],
)
def test_a_search_leads_to_the_page(page, words, first_result):
    page.goto((SITE / "index.html").as_uri())
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    expect(page.locator(".search-summary")).to_contain_text("Search finished")
    expect(page.locator("ul.search .context").first).to_contain_text(words, ignore_case=True)
    page.locator("ul.search a").first.click()
    assert first_result in page.url


def test_every_page_loads_with_the_menu_and_fits_a_laptop(page):
    files = [file for file in SITE.rglob("*.html") if not file.parent.name.startswith("_")]
    assert len(files) > 40
    for file in files:
        page.goto(file.as_uri())
        assert page.locator(".sidebar-tree").get_by_text("Glossary").count() == 1, file
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), file
