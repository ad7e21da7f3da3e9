import pytest

import verdict_analytics as va
from tests.display.reading import click, listed, of_class, panel, parsed, text


def matrix(explorer):
    return [text(row) for row in panel(explorer, "matrix").xpath("//tbody/tr")]


def test_a_replays_cell_leads_to_its_flips_with_both_trees(shop, candidate):
    explorer = shop.replay(candidate).explore()
    assert "<= 2 → <= 4" in text(panel(explorer, "model"))
    assert matrix(explorer) == ["ask 3 · ·", "post · 2 ·", "van · 2 4"]
    click(explorer, "matrix", "van → van")
    assert listed(explorer) == 4
    click(explorer, "matrix", "van → post")
    assert listed(explorer) == 2
    assert of_class(panel(explorer, "pair"), "matched") == ['2 ✓ (2..8] "van"', '1 ✓ <= 4 "post"']


def test_an_edit_replays_at_once_and_can_be_undone_or_saved(shop, candidate, tmp_path):
    explorer = shop.replay(candidate).explore()
    click(explorer, "model", "Edit")
    click(explorer, "model", "Rule 3, column 1", typed="> 8")
    assert matrix(explorer)[0] == "ask 1 2 · ·"
    click(explorer, "model", "Rule default, column 1", typed='"van"')
    assert explorer.result.summary()["changed"] == 5
    explorer._undo.click()
    explorer._path.value = str(tmp_path / "edited.vdj")
    explorer._act("save")
    assert (tmp_path / "edited.vdj").read_text() == candidate.read_text().replace("> 100", "> 8")


def test_a_bad_edit_is_refused_and_saving_never_overwrites_another_file(shop, candidate):
    explorer, source = shop.replay(candidate).explore(), candidate.read_bytes()
    click(explorer, "model", "Edit")
    click(explorer, "model", "Rule 1, column 1", typed="<= (")
    assert "'<= (' was not applied" in text(panel(explorer, "error"))
    click(explorer, "model", "Rule 1, column 1", typed="<= 5")  # which overlaps the next rule
    click(explorer, "headline", "newly failing")
    assert listed(explorer) == 1
    assert len(panel(explorer, "pair").find_class("conflict")) == 2
    explorer._path.value = str(candidate)
    explorer._act("save")
    assert "was not overwritten" in text(panel(explorer, "error"))
    assert candidate.read_bytes() == source


def test_a_baseline_an_unreplayable_trace_and_an_empty_replay(demo, shop, candidate):
    data = va.demo_data()
    view = demo.where(since="2026-09-10", until="2026-09-14")
    result = view.replay(data / "candidates/working_capital-1.2.dmn", data / "models/working_capital-1.1.vdj")
    explorer = result.explore()
    assert text(panel(explorer, "pair")).startswith("Baseline 1.1")
    click(explorer, "headline", "not replayable")
    assert listed(explorer) == view.sql("from traces where mode = 'summary' or error is not null").height
    assert "Not replayed" in text(panel(explorer, "pair"))
    with pytest.warns(va.VerdictAnalyticsWarning, match="no traces"):
        empty = shop.where(since="2030-01-01").replay(candidate)
    assert listed(empty.explore()) == 0
    assert "no traces to replay" in text(parsed(empty))
    assert parsed(empty.chart()).find_class("empty")


def test_a_click_on_an_edit_lists_its_traces(demo):
    explorer = demo.where(since="2026-10-01").replay(va.demo_data() / "candidates/working_capital-1.2.dmn").explore()
    click(explorer, "attribution", "> 4 → > 3.5")
    assert listed(explorer) == 57
    assert "Outcome (needed, and enough alone)" in text(panel(explorer, "traces"))
    click(explorer, "attribution", "refer → approve")
    assert listed(explorer) == 82


def test_an_edit_redraws_the_open_trace_before_it_waits_for_attribution(shop, candidate):
    explorer, drawn = shop.replay(candidate).explore(), []
    click(explorer, "model", "Edit")
    opened = explorer._opened
    for name in ("attribution", "pair"):
        explorer._panels[name].observe(lambda _, name=name: drawn.append(name), "html")
    for result in ("bike", "drone"):
        click(explorer, "model", "Rule 1, column 2", typed=f'"{result}"')
        click(explorer, "matrix", f"van → {result}")
        assert explorer._opened == opened
        assert of_class(panel(explorer, "pair"), "matched") == ['2 ✓ (2..8] "van"', f'1 ✓ <= 4 "{result}"']
    drawn.clear()
    explorer._undo.click()
    assert drawn[-2:] == ["pair", "attribution"] and not explorer._error.html
