"""Every analysis from the command line, on the demo data, whose README lists what is planted."""

import json
import re

import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.builders import archive_of, statement
from tests.model.documents import DATA
from verdict_analytics.archive.analyses import Analyses
from verdict_analytics.archive.costs import Costs
from verdict_analytics.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")
METHODS = [name for name in vars(Analyses) | vars(Costs) if not name.startswith("_")]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    archive = va.Archive(tmp_path_factory.mktemp("demo") / "lake")
    archive.ingest(DATA / "models", DATA / "traces", DATA / "treeship")
    return archive


def rows(archive, command, *arguments):
    result = CliRunner().invoke(app, [command, str(archive.path), *arguments, "--format", "json"])
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("arguments", "first"),
    [
        (
            ["drift", "--at", "2026-10-20", "--since", "2026-10-01"],
            {"name": "Business.sector", "value": '"e-commerce"'},
        ),
        (["contrast", "--no-match", "track_record"], {"name": "Business.late_payments", "condition": "3"}),
        (["contrast", "--sql", "from traces where error is not null"], {"condition": "12"}),
        (["rule-health"], {"rule_id": "sector_mining", "status": "dead"}),
        (["rule-gaps", "sector_band", "--detail"], {"conditions": 'Sector: "e-commerce"', "result": "defaulted"}),
        (["redaction-leaks"], {"redacted": "Cover Letter", "location": "prompt"}),
        (["repeated-prompts", "--tz", "Asia/Kolkata"], {"model": "gpt-5"}),
        (["agent-worth", "--until", "2026-10-01"], {"fallback_id": "purpose_screen", "model": "claude-haiku-4-5"}),
    ],
)
def test_the_planted_finding_comes_first(demo, arguments, first):
    assert rows(demo, *arguments)[0].items() >= first.items()


def test_the_provider_switch_explains_the_bill(demo):
    effects = rows(demo, "cost-change", "--before", "2026-10", "--after", "2026-11")
    bills = {str(month): cost for month, cost in demo.token_cost("month").select("month", "cost_usd").rows()}
    assert sum(row["change_usd"] for row in effects) == pytest.approx(
        bills["2026-11-01"] - bills["2026-10-01"], abs=1e-9
    )
    largest = max(effects, key=lambda row: row["change_usd"])  # gpt-5 reasons before it answers
    assert (largest["effect"], largest["explanation"][:6]) == ("tokens_per_call", "gpt-5,")


def test_contrast_reads_a_file_of_request_ids(demo, tmp_path):
    late = [line for line in (DATA / "labels.csv").read_text().splitlines() if "in arrears" in line]
    (tmp_path / "late.csv").write_text("\n".join(["Request ID,status,loss", *late]))
    assert rows(demo, "contrast", "--traces", str(tmp_path / "late.csv"))[0]["selected_count"] == len(late)
    assert CliRunner().invoke(app, ["contrast", str(demo.path)]).exit_code == 2


@pytest.fixture(scope="module")
def nothing(tmp_path_factory):
    return archive_of(tmp_path_factory.mktemp("nothing"), statement())


@pytest.mark.parametrize(
    "arguments",
    [
        *([name] for name in ("rule-health", "rule-gaps", "redaction-leaks", "cost-per-decision", "cost-per-outcome")),
        *([name] for name in ("repeated-prompts", "agent-worth", "chains")),
        ["reprice", "gpt-5"],
    ],
    ids=" ".join,
)
def test_an_empty_view_gives_no_rows(nothing, arguments):
    assert rows(nothing, *arguments, "--since", "2030-01-01") == []


def test_every_analysis_has_a_command():
    listed = CliRunner().invoke(app, ["--help"]).output
    assert {"drift", "cost_forecast"} <= set(METHODS)
    for name in METHODS:
        assert re.search(rf"\s{name.replace('_', '-')}\s", listed)
