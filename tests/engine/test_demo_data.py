"""The committed demo data is what its generator writes, and holds what its README says."""

import json
import runpy
from collections import Counter

import pyarrow as pa
import pytest

from tests.model.documents import DATA


def content(name):
    with pa.input_stream(DATA / name) as stream:
        return stream.read()


@pytest.fixture(scope="module")
def traces():
    files = DATA.glob("traces/**/*.jsonl*")
    records = [json.loads(line) for path in files for line in content(path).splitlines()]
    return [r if "root" in r else r["payload"]["trace"] for r in records if "root" in r or "trace" in r["payload"]]


def nodes(traces, decision_id):
    return [node for trace in traces for node in trace["root"]["children"] if node["decision_id"] == decision_id]


@pytest.mark.slow
def test_the_generator_writes_the_committed_records():
    files = runpy.run_path(str(DATA / "generate.py"))["generate"]()
    assert len(files) == 14
    assert [name for name, data in files.items() if data != content(name)] == []


def test_it_is_small():
    assert sum(path.stat().st_size for path in DATA.rglob("*") if path.is_file()) < 2_000_000


def test_the_planted_rules(traces):
    hits = Counter(rule for node in nodes(traces, "sector_band") for rule in node["annotations"]["matched_rules"])
    assert set(hits) == {"sector_services", "sector_trades", "sector_volatile"}
    outcomes = nodes(traces, "outcome")
    assert {n["output"] for n in outcomes if "outcome_large_but_clean" in n["annotations"]["matched_rules"]} == {
        "decline"
    }
    assert (len(traces), sum("error" in trace["root"] for trace in traces)) == (3548, 20)


def test_the_planted_drift_and_outage(traces):
    def default_rate(month):
        used = [n["annotations"].get("defaulted", 0) for n in nodes(traces, "sector_band") if month in n["started_at"]]
        return sum(used) / len(used)

    assert default_rate("2026-11") > 5 * default_rate("2026-09")
    days = {trace["started_at"][5:10] for trace in traces}
    assert (len(days), days & {"10-13", "10-14"}) == (88, set())
