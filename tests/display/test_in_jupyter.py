"""The widgets in a real JupyterLab with no network: live, exported, without their kernel, and untrusted."""

from types import SimpleNamespace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import verdict_analytics as va
from tests.display.browser import CLIPPED_CELLS, KERNEL, jupyterlab, offline_page, run_notebook


@pytest.fixture(scope="module")
def lab(browser, shop, candidate, demo, tmp_path_factory):
    """One JupyterLab on a laptop's screen, in the dark theme, with a notebook that has been run and saved.

    The tests that use it share its page, and those that end the kernel or open another notebook come last.
    """
    from playwright.sync_api import expect

    folder = tmp_path_factory.mktemp("lab")
    sources = [
        f"import verdict_analytics as va\narchive = va.Archive({str(shop.path)!r})\narchive.explore()",
        f"archive.replay({str(candidate)!r}).explore()",
        f"va.Archive({str(demo.path)!r}).explore()",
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


@pytest.mark.slow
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


# Holds each edit in the kernel until the file "go" exists, as a large archive would.
SLOW_EDITS = """
import os, time
from verdict_analytics.replay.results.result import Replay
def held(*arguments, edit=Replay.edit, **named):
    while not os.path.exists("go"):
        time.sleep(0.02)
    return edit(*arguments, **named)
Replay.edit = held
"""


@pytest.mark.slow
@pytest.mark.browser
def test_the_editor_keeps_typing_refusals_and_findings(lab):
    page, expect, replay = lab.page, lab.expect, lab.frames.nth(1)
    kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
    page.evaluate(f"code => {kernel}.requestExecute({{code}}).done.then(() => null)", SLOW_EDITS)
    replay.get_by_role("button", name="Edit", exact=True).click()
    heavy, light = replay.get_by_label("Rule 3, column 1"), replay.get_by_label("Rule 1, column 1")
    save, told = replay.get_by_role("button", name="Save model"), replay.locator("[data-panel=told]")
    remarks, flips = replay.locator(".at-cell"), replay.locator(".matrix .flip")

    heavy.fill("> 8")
    page.keyboard.press("Enter")
    light.fill("=< 1")  # while that replay runs
    (lab.folder / "go").touch()
    expect(flips).to_have_text(["2", "2"])
    expect(replay.locator(".out-of-date")).to_have_count(0)
    page.keyboard.type(".1")
    expect(light).to_have_value("=< 1.1")
    expect(replay.locator("[data-panel=headline]")).to_contain_text("1 cell edited here")

    save.click()
    expect(replay.locator("[data-panel=error]")).to_contain_text("Nothing was written")
    expect(remarks).to_contain_text("'=< 1.1' was not applied")
    expect(light).to_have_value("=< 1.1")
    assert not list(lab.folder.glob("*.vdj"))
    light.press("Escape")
    expect(light).to_have_value("<= 4")
    expect(remarks).to_have_count(0)

    replay.get_by_label("Rule 1, column 2").fill("decline")
    page.keyboard.press("Enter")
    expect(replay.locator("[data-rule=light] + .at-cell")).to_contain_text("unbound_name")
    replay.get_by_role("button", name="Undo edit").click()
    expect(replay.get_by_label("Rule 1, column 2")).to_have_value('"post"')
    save.click()
    expect(told).to_contain_text("Saved")
    saved = va.load_model(lab.folder / "shop-2-edited.vdj")
    assert saved.evaluate({"Order": {"kg": 9}}, "carrier").outputs == {"Carrier": "freight"}
    replay.locator(".attribution .part").first.click()
    expect(replay.locator("[data-total]")).to_have_text("2 traces")
    expect(replay.locator("[data-panel=pair] [data-node=carrier] .matched").first).to_be_visible()


@pytest.mark.slow
@pytest.mark.browser
def test_no_cell_is_clipped_on_a_laptop_and_a_call_opens_in_view(lab):
    page, expect, demo = lab.page, lab.expect, lab.frames.nth(2)
    expect(page.locator("#filebrowser")).to_be_visible()
    assert page.evaluate(f"({CLIPPED_CELLS})(document)") == []
    expect(demo.locator(".why[open]")).to_be_visible()
    assert demo.locator("[data-panel=tree]").evaluate("panel => panel.scrollTop") == 0
    demo.get_by_label("Condition").fill('"Request.amount" = 126300')
    page.keyboard.press("Enter")
    expect(demo.locator(".why")).to_contain_text("Exposure was 5.87")
    demo.get_by_label("Condition").fill("")
    page.keyboard.press("Enter")
    expect(demo.locator("[data-total]")).to_have_text("3,548 traces")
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


@pytest.mark.slow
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


def reopen(page, name, **options):
    """Close the notebook, and open this one from its file."""
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    page.wait_for_function("!document.querySelector('.jp-NotebookPanel')")
    page.evaluate("opening => void jupyterapp.commands.execute('docmanager:open', opening)", {"path": name, **options})
    page.wait_for_function("name => jupyterapp.shell.currentWidget?.context?.path === name", arg=name)


@pytest.mark.slow
@pytest.mark.browser
def test_with_its_kernel_restarted_an_explorer_gives_way_to_its_still_copy(lab):
    page, expect = lab.page, lab.expect
    stills = page.locator(".va", has_text="run this cell and those above it").locator("visible=true")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(stills).to_have_count(3)
    expect(lab.frames.locator("visible=true")).to_have_count(0)
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    reopen(page, "try.ipynb")
    expect(page.get_by_text("model not found")).to_have_count(3)
    expect(page.get_by_text("model not found").locator("visible=true")).to_have_count(0)
    expect(stills.locator("[data-total]")).to_have_text(["11 traces", "2 traces", "3,548 traces"])


@pytest.mark.slow
@pytest.mark.browser
def test_a_colleagues_notebook_is_readable_before_it_is_trusted(lab):
    notebook = nbformat.read(lab.folder / "try.ipynb", 4)
    notebook.metadata["sent_by"] = "a colleague"  # which this machine's signature does not cover
    nbformat.write(notebook, lab.folder / "sent.ipynb")
    reopen(lab.page, "sent.ipynb", kernelPreference={"shouldStart": False, "canStart": False})
    outputs = lab.page.locator(".jp-NotebookPanel .jp-OutputArea")
    reads_as_a_plain_copy(outputs, lab.expect)
    assert outputs.locator("style").count() == 0
