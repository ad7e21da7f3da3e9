"""The notebooks in a real kernel, and the widgets, an export and the report in a real browser with no network."""

import io
import json
import re
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_notebook

import verdict_analytics as va
from tests.display.browser import CLIPPED_CELLS, chromium, jupyter_environment, jupyterlab, offline_page, run_notebook
from tests.display.firefox import measured_in_firefox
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
REPORT_FACTS = f"""page => ({{
  marks: [...page.querySelectorAll("figure svg")].map(chart => [...chart.querySelectorAll("path:has(title)")]
    .map(mark => mark.getBoundingClientRect()).filter(box => box.width * box.height).length >= 3),
  ink: page.defaultView.getComputedStyle(page.querySelector("figure svg text")).fill,
  matrix: page.querySelector(".matrix").checkVisibility(),
  fits: page.documentElement.scrollWidth <= page.defaultView.innerWidth,
  clipped: ({CLIPPED_CELLS})(page),
}})"""
SOUND_REPORT = {"marks": [True] * 7, "ink": "rgb(160, 170, 185)", "matrix": True, "fits": True, "clipped": []}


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


def styled(output):
    """The HTML that an output's script draws."""
    script = output["application/javascript"]
    return json.loads(script[script.index('{"html":') : -2])["html"]


def test_notebooks_are_committed_without_outputs():
    assert [path.stem for path in NOTEBOOKS] == list(STORIES)
    for path in NOTEBOOKS:
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


@pytest.mark.parametrize("name", STORIES)
def test_a_notebook_runs_and_shows_what_it_says(executed, name):
    outputs = [output.get("data", {}) for cell in executed[name].cells for output in cell.get("outputs", ())]
    pages = [styled(each) if "application/javascript" in each else each.get("text/html") for each in outputs]
    pages = [page for page in pages if page]
    shown = " ".join(map(words, pages))
    assert [part for part in STORIES[name] if part not in shown] == []
    assert "note bad" not in "".join(page for page in pages if "A still copy" in page)
    assert re.findall(r"\d\.\d+e[-+]?\d+\b", shown) == []
    streams = [
        each for cell in executed[name].cells for each in cell.get("outputs", ()) if each.get("name") == "stderr"
    ]
    assert [each["text"] for each in streams] == []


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
        assert page.locator(".jp-OutputArea img:visible, [class$=-plain]:visible").count() == 0
        assert page.evaluate(f"({CLIPPED_CELLS})(document)") == []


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


@pytest.fixture(scope="module")
def lab(browser, shop, candidate, demo_folder, tmp_path_factory):
    """One JupyterLab on a laptop's screen, in the dark theme, with a notebook that has been run and saved.

    The tests that use it share its page, and those that end the kernel or open another notebook come last.
    """
    from playwright.sync_api import expect

    folder = tmp_path_factory.mktemp("lab")
    sources = [
        f"import verdict_analytics as va\narchive = va.Archive({str(shop.path)!r})\narchive.explore()",
        f"archive.replay({str(candidate)!r}).explore()",
        f"va.Archive({str(demo_folder)!r}).explore()",
        "archive.show_rules()",
        "archive.show_graph()",
    ]
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources)), metadata=KERNEL), folder / "try.ipynb")
    with jupyterlab(folder, dark=True) as address, offline_page(browser) as page:
        run_notebook(page, address("try.ipynb"))
        expect(page.locator("svg.graph")).to_be_visible()
        expect(page.locator(".va-frame [data-total]")).to_have_text(["11 traces", "2 traces", "3,548 traces"])
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        yield SimpleNamespace(page=page, folder=folder, expect=expect, frames=page.locator(".va-frame"))
        assert page.refused == []


@pytest.mark.browser
def test_both_explorers_answer_clicks_in_jupyterlab(lab):
    page, expect, explorer, replay = lab.page, lab.expect, lab.frames.nth(0), lab.frames.nth(1)
    expect(page.get_by_text("A still copy").locator("visible=true")).to_have_count(0)
    expect(replay.locator(".matrix .flip")).to_have_text("2")
    total = explorer.locator("[data-total]")
    explorer.locator("[data-panel=aggregates] [data-rule=medium]").dblclick()
    expect(total).to_have_text("6 traces")
    explorer.locator("[data-panel=traces] tr", has_text="2026-03-09").click()
    table = explorer.locator("[data-panel=tree] [data-node=carrier]")
    expect(table.locator(".given code")).to_have_text("4")
    expect(table.locator(".matched")).to_be_visible()
    expect(table.locator(".matched")).to_have_attribute("data-rule", "medium")
    expect(table.locator(".matched")).to_have_css("background-color", "rgb(23, 54, 38)")  # the dark theme's green
    explorer.get_by_placeholder("Id or input value").fill("7")
    page.keyboard.press("Enter")
    expect(total).to_have_text("1 trace")
    explorer.get_by_label("Version").select_option(index=1)
    explorer.get_by_label("Version").select_option(index=0)
    expect(explorer.locator(".python")).not_to_contain_text("where(model_hash")
    expect(explorer.get_by_label("Version").locator(":checked")).to_have_text("All versions")

    replay.get_by_role("button", name="Edit", exact=True).click()
    replay.get_by_label("Rule 3, column 1").fill("> 8")
    page.keyboard.press("Enter")
    expect(replay.locator(".matrix .flip")).to_have_text(["2", "2"])
    replay.get_by_role("button", name="Save model").click()
    expect(replay.locator("[data-panel=told]")).to_contain_text("Saved")
    saved = va.load_model(lab.folder / "shop-2-edited.vdj")
    assert saved.evaluate({"Order": {"kg": 9}}, "carrier").outputs == {"Carrier": "freight"}


@pytest.mark.browser
def test_no_cell_is_clipped_on_a_laptop_and_a_call_opens_in_view(lab):
    page, expect, demo = lab.page, lab.expect, lab.frames.nth(2)
    expect(page.locator("#filebrowser")).to_be_visible()
    assert page.evaluate(f"({CLIPPED_CELLS})(document)") == []
    demo.get_by_role("button", name="Cost", exact=True).click()
    demo.locator(".bars tr", has_text="anthropic").click()
    demo.locator(".bars tr", has_text="claude-sonnet-4-5").click()
    demo.locator(".calls tr", has_text="no trace").first.click()
    call = demo.locator(".chain .chosen")
    expect(call).to_be_visible()
    box, panel = call.bounding_box(), demo.locator("[data-panel=tree]").bounding_box()
    assert panel["y"] <= box["y"] <= panel["y"] + panel["height"] - box["height"]
    assert page.evaluate(f"({CLIPPED_CELLS})(document)") == []


def reads_as_a_plain_copy(outputs, expect):
    expect(outputs.locator("img:visible")).to_have_count(1)
    assert outputs.locator("img:visible").evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    expect(outputs.locator("tr:visible", has_text="Pallets only").last).to_contain_text("dead: never matched")
    shown = " ".join(outputs.all_inner_texts())
    assert "3,548 traces" in shown
    assert [part for part in ("light-dark", "{ ", "</", "<div", "model not found", "Loading") if part in shown] == []


@pytest.mark.browser
def test_the_menus_default_export_is_readable(lab, browser):
    lab.page.evaluate("window.open = address => { window.exported = address }")
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:export-to-format', {format: 'html'})")
    lab.page.locator(".jp-Dialog .jp-mod-accept").click()
    address = lab.page.wait_for_function("window.exported").json_value()
    assert "sanitize_html=true" in address
    exported = lab.page.evaluate("address => fetch(address).then(reply => reply.text())", address)
    (lab.folder / "export.html").write_text(exported, encoding="utf-8")
    with offline_page(browser) as page:
        page.goto((lab.folder / "export.html").as_uri())
        reads_as_a_plain_copy(page.locator(".jp-OutputArea"), lab.expect)


@pytest.mark.browser
def test_with_its_kernel_restarted_an_explorer_gives_way_to_its_still_copy(lab):
    page, expect = lab.page, lab.expect
    stills = page.locator(".va", has_text="run this cell and those above it").locator("visible=true")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(stills).to_have_count(3)
    expect(lab.frames.locator("visible=true")).to_have_count(0)
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    page.reload()
    expect(page.get_by_text("model not found")).to_have_count(3)
    expect(page.get_by_text("model not found").locator("visible=true")).to_have_count(0)
    expect(stills.locator("[data-total]")).to_have_text(["11 traces", "2 traces", "3,548 traces"])


@pytest.mark.browser
def test_a_colleagues_notebook_is_readable_before_it_is_trusted(lab):
    notebook = nbformat.read(lab.folder / "try.ipynb", 4)
    notebook.metadata["sent_by"] = "a colleague"  # which this machine's signature does not cover
    nbformat.write(notebook, lab.folder / "sent.ipynb")
    opening = {"path": "sent.ipynb", "kernelPreference": {"shouldStart": False, "canStart": False}}
    lab.page.evaluate("opening => void jupyterapp.commands.execute('docmanager:open', opening)", opening)
    lab.page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path === 'sent.ipynb'")
    lab.page.evaluate("[...jupyterapp.shell.widgets()].find(tab => tab.context?.path === 'try.ipynb').dispose()")
    outputs = lab.page.locator(".jp-NotebookPanel .jp-OutputArea")
    reads_as_a_plain_copy(outputs, lab.expect)
    assert outputs.locator("style").count() == 0
