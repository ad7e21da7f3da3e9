"""The notebooks in a real kernel, and the widgets, an export and the report in a real browser with no network."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_notebook

import verdict_analytics as va
from tests.display.browser import chromium, jupyter_environment, jupyterlab, offline_page, run_notebook
from tests.display.reading import words
from verdict_analytics.cli.write import demo as demo_command

NOTEBOOKS = sorted((Path(__file__).resolve().parents[2] / "notebooks").glob("*.ipynb"))
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
# What each notebook's prose says, as its outputs must show it.
STORIES = {
    "1-tour": ["3,548 traces 20 failed", 'in 5.87 "clean"', "matched, but outranked", "VERDICT_EVAL_002"],
    "2-rule-health-and-drift": ['"e-commerce": 0% → 20.7%', "dead: never matched", "never_wins", "Late payments: 3"],
    "3-signing-off-a-change": ["refer 82 57 849", "140 not replayable", "271 depend on", '"refer" "decline" 9 '],
    "4-cost-report": ["Before", "$0.68", "$4.39", "gpt-5: 0% of calls, then 83%", "agent://daily-digest"],
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    """Each notebook, run from top to bottom. They share a kernel, emptied in between, to import the libraries once."""
    folder = tmp_path_factory.mktemp("notebooks")
    notebooks = {path.stem: nbformat.read(path, 4) for path in NOTEBOOKS}
    cells = [cell for each in notebooks.values() for cell in (*each.cells, new_code_cell("%reset -f"))]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in jupyter_environment(folder).items():
            patch.setenv(name, value)
        whole = new_notebook(metadata=KERNEL)
        whole.cells = cells
        NotebookClient(whole, timeout=300, startup_timeout=120, store_widget_state=False).execute(cwd=folder)
    return notebooks


def test_notebooks_are_committed_without_outputs():
    assert [path.stem for path in NOTEBOOKS] == list(STORIES)
    for path in NOTEBOOKS:
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


@pytest.mark.parametrize("name", STORIES)
def test_a_notebook_runs_and_shows_what_it_says(executed, name):
    outputs = [output.get("data", {}) for cell in executed[name].cells for output in cell.get("outputs", ())]
    pages = [each["text/html"] for each in outputs if "text/html" in each]
    shown = " ".join(map(words, pages))
    assert [part for part in STORIES[name] if part not in shown] == []
    assert "note bad" not in "".join(page for page in pages if "A still copy" in page)


@pytest.mark.browser
def test_an_exported_notebook_shows_trees_and_numbers_offline(browser, executed, tmp_path):
    (tmp_path / "tour.html").write_text(HTMLExporter().from_notebook_node(executed["1-tour"])[0], encoding="utf-8")
    with offline_page(browser) as page:
        page.goto((tmp_path / "tour.html").as_uri())
        tree = page.locator(".trace").first
        assert "> 4" in tree.locator("[data-node=outcome] .matched").inner_text()
        prompt = tree.locator("[data-node=purpose_review] pre")
        assert not prompt.is_visible()
        tree.locator("[data-node=purpose_review] > summary").click()
        assert prompt.is_visible()
        assert page.locator("[data-total='3548']").is_visible()
        assert page.locator("svg.graph").is_visible()


@pytest.mark.browser
def test_the_demos_report_draws_its_charts_in_both_themes_with_no_error(browser, tmp_path, capsys):
    demo_command(tmp_path / "demo")
    assert "report.html" in capsys.readouterr().out
    inks = set()
    for scheme in ("light", "dark"):
        with offline_page(browser, color_scheme=scheme) as page:
            page.goto((tmp_path / "demo" / "report.html").as_uri())
            charts = page.locator("figure svg").all()
            assert len(charts) == 7
            for chart in charts:
                sizes = "marks => marks.map(mark => mark.getBoundingClientRect()).filter(box => box.width * box.height)"
                assert len(chart.locator("path:has(title)").evaluate_all(sizes)) >= 3
            inks.add(page.locator("figure svg text").first.evaluate("text => getComputedStyle(text).fill"))
            assert page.locator(".matrix").first.is_visible()
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert (page.errors, page.refused) == ([], [])
    assert len(inks) == 2


@pytest.mark.browser
def test_both_explorers_answer_clicks_in_jupyterlab(browser, shop, candidate, tmp_path):
    from playwright.sync_api import expect

    opening = f"import verdict_analytics as va\narchive = va.Archive({str(shop.path)!r})\narchive.explore()"
    cells = [new_code_cell(opening), new_code_cell(f"archive.replay({str(candidate)!r}).explore()")]
    nbformat.write(new_notebook(cells=cells, metadata=KERNEL), tmp_path / "try.ipynb")
    with jupyterlab(tmp_path, dark=True) as address, offline_page(browser) as page:
        run_notebook(page, address("try.ipynb"))
        explorer, replay = page.locator(".va-frame").nth(0), page.locator(".va-frame").nth(1)
        expect(replay.locator(".matrix .flip")).to_have_text("2")  # so that nothing moves under the pointer any more
        total = explorer.locator("[data-total]")
        expect(total).to_have_text("11 traces")
        explorer.locator("[data-panel=aggregates] [data-rule=medium]").click()
        expect(total).to_have_text("6 traces")
        explorer.locator("[data-panel=traces] tr", has_text="2026-03-09").click()
        table = explorer.locator("[data-panel=tree] [data-node=carrier]")
        expect(table.locator(".given code")).to_have_text("4")
        expect(table.locator(".matched")).to_be_visible()
        expect(table.locator(".matched")).to_have_attribute("data-rule", "medium")
        expect(table.locator(".matched")).to_have_css("background-color", "rgb(23, 54, 38)")  # the dark theme's green
        explorer.get_by_placeholder("Id or input value").fill("10")
        page.keyboard.press("Enter")
        expect(total).to_have_text("1 trace")

        replay.get_by_role("button", name="Edit", exact=True).click()
        replay.get_by_label("Rule 3, column 1").fill("> 8")
        page.keyboard.press("Enter")
        expect(replay.locator(".matrix .flip")).to_have_text(["2", "2"])
        replay.get_by_role("button", name="Save model").click()
        expect(replay.locator("[data-panel=told]")).to_contain_text("Saved")
        assert page.refused == []
    assert va.load_model(tmp_path / "shop-2-edited.vdj").evaluate({"Order": {"kg": 9}}, "carrier").outputs == {
        "Carrier": "freight"
    }
