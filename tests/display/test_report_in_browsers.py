"""The demo's report in Chromium and in Firefox, with no network."""

import io
from contextlib import redirect_stdout

import pytest

from tests.display.browser import CLIPPED_CELLS, offline_page
from tests.display.firefox import measured_in_firefox
from verdict_analytics.cli.write import demo as demo_command

REPORT_FACTS = f"""page => ({{
  marks: [...page.querySelectorAll("figure svg")].map(chart => [...chart.querySelectorAll("path:has(title)")]
    .map(mark => mark.getBoundingClientRect()).filter(box => box.width * box.height).length >= 3),
  ink: page.defaultView.getComputedStyle(page.querySelector("figure svg text")).fill,
  matrix: page.querySelector(".matrix").checkVisibility(),
  fits: page.documentElement.scrollWidth <= page.defaultView.innerWidth,
  clipped: ({CLIPPED_CELLS})(page),
}})"""
SOUND_REPORT = {"marks": [True] * 8, "ink": "rgb(160, 170, 185)", "matrix": True, "fits": True, "clipped": []}


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("command") / "demo"
    with redirect_stdout(io.StringIO()) as printed:
        demo_command(folder)
    assert "report.html" in printed.getvalue()
    return folder


@pytest.mark.browser
def test_the_demos_report_draws_its_charts_in_both_themes_with_no_error(browser, demo_folder):
    with offline_page(browser) as page:
        page.goto((demo_folder / "report.html").as_uri())
        light = page.evaluate(f"({REPORT_FACTS})(document)")
        page.emulate_media(color_scheme="dark")
        dark = page.evaluate(f"({REPORT_FACTS})(document)")
        assert (light, dark) == (SOUND_REPORT | {"ink": "rgb(91, 102, 119)"}, SOUND_REPORT)
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins
        assert page.evaluate(f"({CLIPPED_CELLS})(document)") == []
        assert (page.errors, page.refused) == ([], [])


@pytest.mark.browser
def test_the_demos_report_is_as_sound_in_firefox(demo_folder, tmp_path):
    page = (demo_folder / "report.html").read_text(encoding="utf-8")
    assert measured_in_firefox(page, REPORT_FACTS, tmp_path) == SOUND_REPORT
