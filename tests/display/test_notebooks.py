"""The notebooks in a real kernel, and one of them exported to a browser with no network."""

import json
import re
import tempfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_notebook

import verdict_analytics as va
from tests.display.browser import CLIPPED_CELLS, KERNEL, jupyter_environment, offline_page
from tests.display.reading import words
from tests.display.shop import SHOP, order, shop_archive, trace_of
from tests.model.documents import decision, document, table

NOTEBOOKS = sorted((Path(__file__).resolve().parents[2] / "notebooks").glob("*.ipynb"))
# What each notebook's prose says, as its outputs must show it.
STORIES = {
    "1-tour": [
        "3,548 traces 20 failed",
        "Why Outcome",
        "126,300 80,788",
        'in 5.87 "clean"',
        "matched, but outranked",
        "VERDICT_EVAL_002",
    ],
    "2-rule-health-and-drift": ['"e-commerce": 0% → 20.7%', "dead: never matched", "never_wins", "Late payments: 3"],
    "3-signing-off-a-change": [
        "decline 57 Outcome 57 57 57",
        "refer 82 57 849",
        "140 not replayable",
        "271 depend on",
        "in arrears refer decline 9 ",
    ],
    "4-cost-report": ["Before", "$0.68", "$4.39", "gpt-5: 0% of calls, then 83%", "agent://daily-digest"],
    "5-policy-review": ["+4.2 points", "+3.4 points", "+2.9 points", "0.77", '"decline" 109 97 97 0', "3.5 · "],
}


@pytest.fixture(scope="module")
def executed(tmp_path_factory, demo_lake):
    """Each notebook, run from top to bottom. They share a kernel, emptied in between, to import the libraries once."""
    folder = tmp_path_factory.mktemp("notebooks")
    notebooks = {path.stem: nbformat.read(path, 4) for path in NOTEBOOKS}
    # Only the first starts with nothing. The others find the files that they ingest already in their archive.
    for notebook in list(notebooks.values())[1:]:
        first = next(cell for cell in notebook.cells if cell.cell_type == "code")
        copy = f"import shutil; shutil.copytree({str(demo_lake)!r}, folder / 'lake')"
        first.source = first.source.replace("archive = va.Archive(", f"{copy}\narchive = va.Archive(", 1)
    cells = [cell for each in notebooks.values() for cell in (*each.cells, new_code_cell("%reset -f"))]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in jupyter_environment(folder).items():
            patch.setenv(name, value)
        whole = new_notebook(metadata=KERNEL)
        whole.cells = cells
        NotebookClient(whole, timeout=300, startup_timeout=120, store_widget_state=False).execute(cwd=folder)
    return notebooks


def styled(output):
    """The HTML that an output's script draws."""
    script = output["application/javascript"]
    return json.loads(script[script.index('{"html":') : -2])["html"]


def test_notebooks_are_committed_without_outputs():
    assert [path.stem for path in NOTEBOOKS] == list(STORIES)
    for path in NOTEBOOKS:
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


@pytest.mark.parametrize("name", STORIES)
@pytest.mark.slow
def test_a_notebook_runs_and_shows_what_it_says(executed, name):
    outputs = [output.get("data", {}) for cell in executed[name].cells for output in cell.get("outputs", ())]
    pages = [styled(each) if "application/javascript" in each else each.get("text/html") for each in outputs]
    pages = [page for page in pages if page]
    shown = " ".join(map(words, pages))
    assert [part for part in STORIES[name] if part not in shown] == []
    assert "note bad" not in "".join(page for page in pages if "A still copy" in page)
    assert re.findall(r"\d\.\d+e[-+]?\d+\b", shown) == []
    assert tempfile.gettempdir() not in shown
    streams = [
        each for cell in executed[name].cells for each in cell.get("outputs", ()) if each.get("name") == "stderr"
    ]
    assert [each["text"] for each in streams] == []


@pytest.mark.browser
def test_a_table_of_many_long_names_is_whole_on_a_laptop_and_on_paper(browser, tmp_path):
    names = [f"declared_value_of_item_{n}" for n in range(7)]
    sectors = ",".join(f'"sector_number_{n}"' for n in range(9))
    rules = [sectors, *"------", '"refer_to_an_underwriter"'], [*"------", "> 0", '"accept_at_the_standard_premium"']
    wide = table("FIRST", *rules, inputs=[f"Order.{name}" for name in names])
    model = document(SHOP["decisions"][0], decision("Wide", wide, inputs=("Order",)), inputs=("Order",))
    archive = shop_archive(tmp_path, [order(7, **dict.fromkeys(names, 1))], model)
    views = archive.show_rules(), trace_of(archive, 7), va.load_model(tmp_path / "shop.vdj").lint()
    (changed := tmp_path / "next.vdj").write_text(json.dumps(model).replace("accept", "rejection"))
    views += (archive.replay(changed),)
    assert '2 1 100% Order.declared_value_of_item_6 > 0 output_1 "accept_' in words(views[0])
    with offline_page(browser) as page:
        page.set_content("".join(view._repr_html_() for view in views))
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.locator(".rules:visible").count() == 3
        for width in (930, 688):  # beside the file browser, and A4 less its margins
            page.set_viewport_size({"width": width, "height": 768})
            assert page.evaluate(f"({CLIPPED_CELLS})(document)") == []


@pytest.mark.browser
@pytest.mark.slow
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
        assert page.locator(".jp-OutputArea img:visible, [class$=-plain]:visible").count() == 0
        assert page.evaluate(f"({CLIPPED_CELLS})(document)") == []
