import json

import pytest

import verdict_analytics as va

CONTAINERS = [
    "array.json",
    "cli_appended.json",
    "cli_files",
    "library.jsonl",
    "library.jsonl.gz",
    "mcp.jsonl",
    "nexus",
    "resaved_on_windows.jsonl",
    "twirp.jsonl",
]


def counts(archive):
    rates = archive.default_rates().select("decision_id", "evaluations", "defaulted", "unmatched")
    tokens = archive.token_cost(by="model").drop_nulls("model").select("model", "calls", "tokens_in", "tokens_out")
    sql = "select count(distinct trace_id) traces, count(*) nodes, sum(fallback_used::int) fallbacks from nodes"
    return archive.sql(sql).row(0, named=True) | {
        "rule_hits": dict(archive.rule_hits().select("rule_id", "hits").iter_rows()),
        "default_rates": rates.rows_by_key("decision_id", named=True, unique=True),
        "tokens": tokens.rows_by_key("model", named=True, unique=True),
    }


def expected(loan, name):
    whole = json.loads((loan / "expected.json").read_text())[name]
    return {key: value for key, value in whole.items() if not key.startswith("replay")}


@pytest.mark.parametrize("name", ["traces.jsonl", "masked.jsonl", *(f"containers/{each}" for each in CONTAINERS)])
def test_each_source_gives_the_reference_counts(loan, tmp_path, name):
    archive = va.Archive(tmp_path)
    report = archive.ingest(loan / name, loan / "current.dmn")
    assert (report.duplicates, report.rejected) == (0, 0)
    assert counts(archive) == expected(loan, name.partition("/")[0])


def test_all_containers_together_count_each_trace_once(loan, tmp_path):
    assert sorted(path.name for path in (loan / "containers").iterdir()) == CONTAINERS
    archive = va.Archive(tmp_path)
    report = archive.ingest(loan / "containers")
    archive.ingest(loan / "current.dmn", loan / "candidate.dmn")
    assert (report.traces, report.duplicates) == (20, 160)
    assert counts(archive) == expected(loan, "containers")
    assert archive.sql("select count(*) from trace_refs").item() == 180


def test_a_stored_trace_comes_back_as_it_was_written(loan, tmp_path):
    archive = va.Archive(tmp_path)
    archive.ingest(loan / "containers/library.jsonl")
    lines = (loan / "containers/library.jsonl").read_text(encoding="utf-8").splitlines()
    for trace_id, line in archive.sql("select trace_id, line from trace_refs limit 8").iter_rows():
        assert archive.trace(trace_id).to_dict() == json.loads(lines[line - 1])
