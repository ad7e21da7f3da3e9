import gzip
import hashlib
import json
import struct

import pytest

import verdict_analytics as va
from tests.builders import HASH, agent_node, archive_of, journal_event, node, table_node, trace, write_lines
from verdict_analytics.ingest.traces import decoding

PLAIN = trace(table_node("t", "r1", output=100, inputs={"a": {"x": 1e-7, "y": "<é>"}}, input_values={"x": 1}))


def test_the_id_is_the_documented_hash(tmp_path):
    canonical = (
        '{"model_id":"m","started_at":"","duration_ns":2000,"root":{"decision_id":"m","node_kind":"evaluation",'
        '"started_at":"","duration_ns":1000,"decision_name":"m","children":[{"decision_id":"t",'
        '"node_kind":"decisionTable","started_at":"","duration_ns":1000,"decision_name":"t",'
        '"inputs":{"a":{"x":1e-7,"y":"<é>"}},"output":100,"annotations":{"hit_policy":"F","rule_count":3,'
        f'"matched_rules":["r1"],"input_values":{{"x":1}}}}}}]}},"model_hash":"{HASH}","entry":"m"}}'
    )
    times = struct.pack("<3q", *[1772704800 * 10**9] * 3)
    right = hashlib.sha256(canonical.encode() + times).hexdigest()[:32]
    assert archive_of(tmp_path, PLAIN).sql("select trace_id from traces").item() == right


@pytest.mark.parametrize(
    "spelling",
    [
        json.dumps(PLAIN, indent="\t", sort_keys=True),
        json.dumps(PLAIN, ensure_ascii=False).replace("<", "\\u003c"),
        json.dumps(PLAIN).replace('"output": 100', '"output": 100.0').replace("1e-07", "0.0000001"),
        json.dumps(PLAIN).replace('"output": 100', '"output": 1E2').replace("1e-07", "1e-7"),
        json.dumps(PLAIN).replace("10:00:00Z", "15:30:00.000+05:30"),
        json.dumps({"duration_ms": 1, "outputs": {}, "trace": PLAIN}, indent=2),
        json.dumps({"trace_json": json.dumps(PLAIN)}),
        json.dumps({"jsonrpc": "2.0", "result": {"content": [{"text": json.dumps({"outputs": {}, "trace": PLAIN})}]}}),
        json.dumps(journal_event("decision.completed", trace=PLAIN)),
    ],
    ids=range(9),
)
def test_another_spelling_or_container_is_a_duplicate(tmp_path, spelling):
    report = va.Archive(tmp_path / "lake").ingest(write_lines(tmp_path / "a.txt", [PLAIN, spelling]))
    assert (report.traces, report.duplicates) == (1, 1)


def test_equal_times_with_different_data_are_both_kept(tmp_path):
    outputs = [1, "1", True, None, [1], 1.5, 107505301260286111, 107505301260286112]
    archive = archive_of(tmp_path, *(trace(node("d", output=output)) for output in outputs))
    assert archive.sql("select count(*) from traces").item() == len(outputs)


def test_late_keys_and_late_fractions_are_kept(tmp_path):
    early = [trace(node("d", output=index), when=index) for index in range(25_000)]
    archive = archive_of(tmp_path, *early, trace(node("d", output=1.5), agent_node(fallback_used=True), when=25_000))
    assert archive.query("agent_reliability")["fallbacks"].item() == 1
    assert archive.sql("select arg_max(output, started_at) from nodes where decision_id = 'd'").item() == "1.5"


def test_a_long_number_keeps_its_digits(tmp_path):
    archive = archive_of(tmp_path, trace(node("d", inputs={"account": 107505301260286111})))
    trace_id, inputs = archive.sql("select trace_id, inputs from nodes where depth = 1").row(0)
    assert inputs == '{"account":107505301260286111}'
    assert "107505301260286111" in archive.trace(trace_id).text(values=True)


def test_no_nanosecond_or_offset_is_lost(tmp_path):
    archive = archive_of(tmp_path, trace(when="2026-03-05T15:30:00.123456789+05:30"))
    assert archive.sql("select started_at from traces").to_series().dt.epoch("ns").item() == 1772704800123456789
    assert archive.where(until="2026-03-05T10:00:00.123456789Z").sql("from traces").is_empty()
    assert archive.where(since="2026-03-05T10:00:00.123456789Z").sql("from traces").height == 1


def test_depth_and_unknown_things_are_kept(tmp_path):
    deep = node("leaf", "toolCall", 1, novelty={"k": [1]})
    for level in range(150):
        deep = node(f"n{level}", "custom", children=[deep])
    written = trace(deep) | {"engine": "v9"}
    archive = archive_of(tmp_path, written)
    leaf = archive.sql("select node_id, parent_id, depth, node_kind, annotations from nodes where decision_id = 'leaf'")
    assert leaf.row(0) == (151, 150, 151, "toolCall", '{"novelty":{"k":[1]}}')
    assert archive.trace(archive.sql("select trace_id from traces").item()).to_dict() == written


def test_modes_and_failures(tmp_path):
    archive = archive_of(
        tmp_path,
        trace(node("d", inputs={"a": {"b": "[redacted]"}}), when=0),
        trace(node("d", inputs={"a": "[redacted]"}), when=1),
        trace(table_node("t", "r1"), when=2),
        trace(node("d", error="boom"), when=3, error="decision d: boom"),
    )
    assert archive.sql("select mode, error from traces order by started_at").rows() == [
        ("full", None),
        ("redacted", None),
        ("summary", None),
        ("unknown", "decision d: boom"),
    ]


def test_only_a_repeat_of_an_evaluated_decision_is_a_rerun(tmp_path):
    asking = agent_node(children=[table_node("t", "r1")], fallback_used=True)
    archive = archive_of(tmp_path, trace(table_node("t", "r1"), asking), trace(asking, when=1))
    flags = archive.sql("select is_rerun from nodes where decision_id = 't' order by started_at, node_id")
    assert flags.to_series().to_list() == [False, True, False]


def test_files_are_known_by_content_in_folders_and_globs(tmp_path):
    write_lines(tmp_path / "in/a/no_suffix", [trace(when=1)])
    (tmp_path / "in/a/b.log").write_bytes(gzip.compress(json.dumps([trace(when=2), trace(when=3)]).encode()))
    write_lines(tmp_path / "in/package.json", [{"name": "other"}])
    (tmp_path / "in/logo.png").write_bytes(b"\x89PNG\0\0")
    archive = va.Archive(tmp_path / "lake")
    assert archive.ingest(tmp_path / "in/**/*.log").traces == 2
    report = archive.ingest(tmp_path / "in")
    assert (report.traces, report.skipped, report.rejected) == (1, 2, 0)


def test_a_journal_s_node_events_double_nothing(tmp_path):
    nodes = [journal_event("verdict.trace.node", model_id="m", node=PLAIN["root"], depth=0)]
    events = [journal_event("decision.completed", request_id="q1", trace=PLAIN), *nodes]
    archive = archive_of(tmp_path, *events, journal_event("decision.failed", model_id="m", error="x"))
    assert archive.sql("select count(*), max(request_id) from nodes join trace_refs using (trace_id)").row(0) == (
        2,
        "q1",
    )
    assert archive.query("coverage").select("gap", "count").rows() == [("no_model", 1), ("no_trace", 1)]


def test_unknown_keys_give_the_same_rows_before_and_after_they_are_learned(tmp_path, monkeypatch):
    odd = trace(agent_node(novelty={"b": 1.0, "a": None}, empty=None), table_node("t", "r1", **{'a"b': 1})) | {"v": 9}
    odd["root"]["children"][0]["annotations"]["agent_tokens"]["cached"] = 5
    odd["root"]["children"][0]["region"] = "eu"
    learnable = json.loads(json.dumps(odd).replace('a\\"b', "ab"))
    for number, written in enumerate([odd, learnable]):
        monkeypatch.setattr(decoding, "_learned", None)
        report = va.Archive(tmp_path / str(number)).ingest(write_lines(tmp_path / "a.jsonl", [written, PLAIN] * 2))
        assert (report.traces, report.duplicates) == (2, 2)
    notes = decoding.decode_trace(json.dumps(learnable).encode()).root.children[0].annotations
    assert notes.extra == {"novelty": {"b": 1, "a": None}, "empty": None, "agent_tokens": {"cached": 5}}
