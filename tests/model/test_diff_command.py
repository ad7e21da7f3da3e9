import json

import typer
from typer.testing import CliRunner

from tests.model.documents import DMN, VDJ
from verdict_analytics.cli.diff import diff


def test_the_command_prints_text_json_and_csv():
    app = typer.Typer()
    app.command()(diff)
    text, data, csv = (
        CliRunner().invoke(app, [str(DMN), str(VDJ), "--format", f]).stdout for f in ("table", "json", "csv")
    )
    assert "Annual Rate (annual_rate)\n  rule 1 (rate_base) 'percent': 8.5 -> 8.25\n" in text
    assert [(row["position"], row["after"]) for row in json.loads(data)][:2] == [(1, "< 12"), (7, "<= 2.5")]
    assert len(csv.splitlines()) == 5
