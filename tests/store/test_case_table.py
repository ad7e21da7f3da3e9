import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verdict_analytics as va
from tests.builders import agent_node, archive_of, node, table_node, trace
from verdict_analytics.records.case_table.kinds import Kind
from verdict_analytics.records.case_table.reader import case_families, read_cases
from verdict_analytics.records.node_status import Status
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

SCALARS = st.sampled_from([None, True, 0, 1, -7, 2**53, 2**64, 10**40, 0.5, 1e-7, 1.5e300, "", 'é"\n', "[redacted]"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("aA."), inner), max_leaves=5
)


def rows_of(archive):
    with Session.open(Source(archive.path)) as session:
        return list(read_cases(archive.path, case_families(session), session.selection))


def parsed(values):
    return ["nothing" if text is None else json.loads(text) for text in values.json().to_pylist()]


@settings(max_examples=8)
@given(st.lists(st.lists(VALUES, min_size=4, max_size=8), min_size=2, max_size=2))
def test_every_value_comes_back_whatever_the_types_of_its_part_and_of_the_others(tmp_path_factory, batches):
    folder, values = tmp_path_factory.mktemp("values"), []
    for batch in batches:
        nodes = [node("d", output=value, inputs={"x": value}) for value in batch]
        archive = archive_of(folder, *(trace(each, when=len(values) + n) for n, each in enumerate(nodes)))
        values += batch
    [rows] = rows_of(archive)
    # Compared as text, because Python holds true equal to 1.
    assert json.dumps(parsed(rows.input(["x"]))) == json.dumps(values, sort_keys=True)
    assert json.dumps(parsed(rows.decision("d").output())) == json.dumps(values, sort_keys=True)
    under_a = [each.get("a", "nothing") if isinstance(each, dict) else "nothing" for each in values]
    expected = ["[redacted]" if whole == "[redacted]" else part for whole, part in zip(values, under_a, strict=True)]
    assert parsed(rows.input(["x", "a"])) == expected


def test_each_decision_has_its_status_rules_and_bindings(tmp_path):
    blank = node("d") | {"duration_ns": 0}
    fallback = table_node("spare", "s1", output="no")
    archive = archive_of(
        tmp_path,
        trace(node("d", output=1, children=[table_node("b", "r2"), table_node("c", "r1", 'r"3')])),
        trace(blank, agent_node(inputs={"x": 1}, attempts=2), when=1),
        trace(blank, when=2, error="boom"),
        trace(table_node("d", error="boom"), when=3, error="boom"),
        trace(node("d", error="d: context canceled"), when=4, error="boom"),
        trace(agent_node(inputs={"x": 2}, absorbed="late", fallback_used=True, children=[fallback]), when=5),
        trace(node("d", output="other", inputs={"x": "y"}), when=6, model_id="other"),
    )
    rows, other = rows_of(archive)
    d, ask = rows.decision("d"), rows.decision("ask")
    assert [Status(each).name for each in d.status] == ["RAN", "RAN", "NOT_STARTED", "FAILED", "CANCELLED", "NO_NODE"]
    assert parsed(d.output()) == [1, None, *["nothing"] * 4]
    codes, rules = d.rules
    assert [rules[code] for code in codes] == [("r2", "r1", 'r"3'), None, None, (), None, None]
    assert ask.attempts.tolist() == [0, 2, 0, 0, 0, 1]
    assert rows.agent_calls["ask"].tolist() == [0, 1, 0, 0, 0, 1]
    assert (ask.fell_back.nonzero()[0].tolist(), ask.agent_error[5].as_py()) == ([5], "late")
    assert parsed(rows.take(ask.asked).decision("ask").binding(["x"])) == [1, 2]
    assert rows.input(["x"]).present == {Kind.NOT_RECORDED}
    assert (other.model_id, parsed(other.input(["x"]))) == ("other", ["y"])
    nodes, starts = rows.take(ask.asked).nodes(["decision_id"])
    assert (nodes[0].to_pylist(), starts.tolist()) == (["m", "d", "ask", "m", "ask", "spare"], [0, 3, 6])


def test_paths_and_names_past_the_limit_are_still_read(tmp_path):
    def inputs(n):
        return {"A": {"age": n, "by id": {f"k{n}": {f"j{n}{m}": m for m in range(30)}}}} | {
            f"n{n}.{m}": m for m in range(30)
        }

    [rows] = rows_of(archive_of(tmp_path, *(trace(node("d", inputs=inputs(n)), when=n) for n in range(40))))
    assert rows.input(["A", "by id"]).present == {Kind.MAP}
    assert rows.input(["A", "age"]).typed.to_pylist() == list(range(40))
    assert parsed(rows.input(["A", "by id", "k1", "j17"]))[:3] == ["nothing", 7, "nothing"]
    assert "n9.9" not in rows.names
    assert parsed(rows.input(["n9.9"]))[8:11] == ["nothing", 9, "nothing"]


def test_forget_leaves_no_key_or_value_in_the_case_table(tmp_path):
    inputs = [{"A": {"acct-88123": "Zürich"}}, {"A": {"age": 3}}]
    archive = archive_of(tmp_path, *(trace(node("d", inputs=each), when=n) for n, each in enumerate(inputs)))
    assert archive.forget(until="2026-03-05T10:00:01Z") == 1
    [part] = (archive.path / "parts/cases").iterdir()
    assert b"88123" not in part.read_bytes()
    assert parsed(rows_of(archive)[0].input(["A"])) == [{"age": 3}]


@pytest.mark.parametrize("stale", ["missing", "of another version"])
def test_a_part_without_current_cases_is_derived_on_read_and_stored_by_compact(tmp_path, stale):
    archive = archive_of(tmp_path, trace(node("d", output=2, inputs={"x": 1.5})))
    path = archive.path / "manifest.json"
    manifest = json.loads(path.read_text())
    others = [part for part in manifest["parts"] if part["table"] != "cases"]
    newer = [part | {"version": 99} for part in manifest["parts"] if part["table"] == "cases"]
    path.write_text(json.dumps(manifest | {"parts": others + ([] if stale == "missing" else newer)}))
    copy = va.Archive(shutil.copytree(archive.path, tmp_path / "copy"))
    assert rows_of(copy)[0].pieces[0].file.stored is None
    assert parsed(rows_of(copy)[0].input(["x"])) == [1.5]
    copy.compact()
    assert rows_of(copy)[0].pieces[0].file.stored is not None
    assert parsed(rows_of(copy)[0].input(["x"])) == [1.5]
