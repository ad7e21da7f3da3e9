import json

import lxml.html
import polars as pl
import pytest
from typer.testing import CliRunner

from tests.model.documents import DMN, VDJ, decision, load, table
from verdict_analytics.cli import app

COLUMNS = ["severity", "code", "decision_id", "rule_id", "message", "example"]


def lint(*arguments):
    return CliRunner().invoke(app, ["lint", *map(str, arguments)])


def test_an_error_exits_3_in_every_format_and_a_warning_0():
    text, data, csv = (lint(DMN, "--format", name) for name in ("table", "json", "csv"))
    assert [result.exit_code for result in (text, data, csv, lint(VDJ))] == [3, 3, 3, 0]
    assert text.stdout.endswith("3 errors, 3 warnings, 0 notes.\n")
    assert csv.stdout.splitlines()[0] == ",".join(COLUMNS)
    assert json.loads(json.loads(data.stdout)[0]["example"]) == {"Months trading": 12, "Late payments": 0}


def test_a_clean_model_gives_an_empty_frame_with_every_column():
    found = load(decision("d", "x")).lint()
    assert isinstance(found, pl.DataFrame)
    assert (found.columns, found.height) == (COLUMNS, 0)
    assert "No findings." in found._repr_html_()


@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_the_view_marks_cells_rules_and_gaps_and_keeps_text_as_text():
    rules = table("F", ['"a"', "decline"], ['"a"', '"<b>x</b>"'], ['"<i>"', "1"])
    found = load(decision("</h4><b>", rules)).lint()
    page = lxml.html.fromstring(found._repr_html_())
    assert [cell.text_content() for cell in page.xpath("//td[@data-mark='bad']")] == ["decline"]
    assert [row[0].text_content() for row in page.xpath("//tr[@data-mark='warn']")] == ["2", "gap"]
    assert not page.xpath("//table//b | //table//i | //h4/b")
    assert "data-mark" not in found.filter(code="gap")._repr_html_()


def test_a_long_table_shows_only_the_rules_that_findings_name():
    found = load(decision("d", table("U", *([str(n), "1"] for n in range(100)), ["50", "2"]))).lint()
    page = lxml.html.fromstring(found._repr_html_())
    assert page.xpath("//tbody/@data-rule") == ["d_rule_51", "d_rule_101"]
    assert "50 rules not shown" in page.text_content()
