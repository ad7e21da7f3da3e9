import csv
import io
import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.builders import agent_node, archive_of, node, run_cli, table_node, trace, write_lines
from verdict_analytics.cli import app


def printed(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_ingest_prints_data_on_stdout_and_warnings_on_stderr(tmp_path):
    file = write_lines(tmp_path / "a.jsonl", [trace(), trace(), "{broken", {"other": 1}])
    strict = run_cli("ingest", tmp_path / "lake", file, "--strict")
    assert (strict.returncode, strict.stdout) == (1, "")
    assert strict.stderr.startswith("error: 1 record rejected")
    result = run_cli("ingest", tmp_path / "lake", file, "--format", "json")
    counts = {"traces": 1, "statements": 0, "models": 0, "duplicates": 1, "rejected": 1, "skipped": 1}
    assert json.loads(result.stdout).items() >= counts.items()
    assert (result.returncode, result.stderr.startswith("warning:")) == (0, True)


def test_bad_usage_exits_2_and_a_wrong_path_1(tmp_path):
    assert run_cli("query", tmp_path, "--format", "xml").returncode == 2
    result = run_cli("query", tmp_path, "rule_hits")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "is not an archive" in result.stderr


def test_query_lists_groups_filters_and_shows_its_sql(tmp_path):
    lake = archive_of(tmp_path, trace(agent_node()), trace(agent_node("gpt-5"), when=86_400)).path
    assert "default_rates" in printed("query", lake)
    flags = ("--by", "day", "--by", "model", "--until", "2026-03-06", "--format", "json")
    [row] = json.loads(printed("query", lake, "token_cost", *flags))
    right = {"day": "2026-03-05", "model": "claude-sonnet-4-5", "calls": 1, "tokens_in": 1000, "cost_usd": 0.0045}
    assert row.items() >= right.items()
    sql = printed("query", lake, "token_cost", *flags, "--show-sql")
    assert json.loads(printed("sql", lake, sql, *flags[4:])) == [row]


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(tmp_path):
    names = ["=1+1", "+1", "-x", "@SUM(A1)", "plain, with a comma"]
    lake = archive_of(tmp_path, trace(*map(node, names))).path
    text = printed("sql", lake, 'select decision_id as "=id", -1 as n from nodes where depth = 1', "--format", "csv")
    cells = ["'=1+1", "'+1", "'-x", "'@SUM(A1)", "plain, with a comma"]
    assert list(csv.reader(io.StringIO(text))) == [["'=id", "n"], *([cell, "-1"] for cell in cells)]


def test_a_trace_prints_as_a_tree_even_in_an_ascii_locale(tmp_path):
    inner = table_node("bänd", "b2", kind="invocation", output=107505301260286111) | {"duration_ns": 1_204_400}
    failing = node("red\x1b[31m", error="first line\nsecond")
    archive = archive_of(tmp_path, trace(node("pay", "invocation", children=[inner], inputs={"x": 1}), failing))
    trace_id = archive.sql("select trace_id from traces").item()
    result = run_cli("trace", archive.path, trace_id[:8], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.stdout.splitlines() == [
        "m — m",
        "started 2026-03-05T10:00:00Z, took 2µs, version abababababab",
        "",
        "m  [evaluation]  1µs",
        "├── pay  [invocation]  1µs",
        "│   └── bänd  [invocation]  1.204ms",
        "│           matched (F): b2",
        "└── red\\x1b[31m  [literalExpression]  1µs  ✗ first line",
    ]
    assert "out 107505301260286111" in printed("trace", archive.path, trace_id, "--values")


def test_data_commands_load_no_notebook_library(tmp_path):
    file = write_lines(tmp_path / "a.jsonl", [trace(agent_node())])
    script = f"""
import sys
from verdict_analytics.cli import app
for arguments in (["ingest", {str(file)!r}], ["query", "token_cost"], ["sql", "from nodes"], ["find", "x"]):
    app([arguments[0], {str(tmp_path / "lake")!r}, *arguments[1:]], standalone_mode=False)
print({{"altair", "ipywidgets", "anywidget", "IPython", "vl_convert", "distributed"}} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8", check=True)
    assert result.stdout.splitlines()[-1] == "set()"


@pytest.mark.parametrize("command", app.registered_commands, ids=lambda command: command.callback.__name__)
def test_every_command_has_help(command):
    name = command.name or command.callback.__name__.replace("_", "-")
    shown = printed(name, "--help")
    assert "Usage" in shown and "<bool>" not in shown
