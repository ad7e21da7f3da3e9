"""Entries, names, boxed expressions and the trace."""

import datetime as dt
import json
import pickle
from decimal import Decimal

import pytest

import verdict_analytics as va
from tests.model.documents import bkm, context, decision, function, invocation, load, read, table


def shape(node):
    children = [shape(child) for child in node.get("children", ())]
    return (node["decision_id"], children) if children else node["decision_id"]


def chain():
    service = {"id": "s", "name": "Pricing", "output_decisions": ["b"], "encapsulated_decisions": ["side"]}
    first = decision("Net Price", "x + 1", id="a")
    return load(first, decision("b", "Net Price * 2", "a"), decision("side", "0"), services=[service])


@pytest.mark.parametrize(
    ("entry", "written", "outputs", "ran"),
    [
        ({}, "m", {"b": 4, "side": 0}, ["a", "side", "b"]),
        ({"decision": "Net Price"}, "Net Price", {"Net Price": 2}, ["a"]),
        ({"decision": ["Net Price", "side"]}, "[Net Price side]", {"Net Price": 2, "side": 0}, ["a", "side"]),
        ({"service": "s", "decision": "a"}, "Pricing", {"b": 4}, ["a", "side", "b"]),
    ],
)
def test_entries(entry, written, outputs, ran):
    model = chain()
    run = model.evaluate({"x": 1}, **entry)
    assert (run.outputs, run.trace["entry"], shape(run.trace["root"])) == (outputs, written, (written, ran))
    assert [[d.id for d in plan.decisions] for plan in model._program.plans_for(written)] == [ran]


def test_an_entry_that_is_gone_has_no_plan():
    assert [chain()._program.plans_for(entry) for entry in ("old", "[a old]", "[]")] == [[], [], []]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"decision": "Net Prize"}, "Did you mean: Net Price"),
        ({"service": "Pricin"}, "Did you mean: Pricing"),
        ({"decision": 3}, "ids or names"),
        ({"inputs": [1]}, "`inputs` is a dict"),
        ({"inputs": {"x": object()}}, "Input 'x'"),
        ({"at": "last week"}, "is not a time"),
    ],
)
def test_a_bad_request_raises(arguments, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        chain().evaluate(**{"inputs": {}} | arguments)


@pytest.mark.filterwarnings("ignore:Nothing in the model reads")
def test_a_supplied_decision_is_skipped_and_has_no_node():
    run = chain().evaluate({"a": 10, "unused": object()}, decision="b")
    assert (run.outputs, shape(run.trace["root"])) == ({"b": 20}, ("b", ["b"]))
    assert ["VERDICT_EVAL_004" in note for note in run.diagnostics] == [True]


@pytest.mark.parametrize("payload", [{"v": 1, "Name": 2, "i": 3}, {"Name": 1, "i": 3}, {"i": 1}])
@pytest.mark.filterwarnings("ignore:Nothing in the model reads")
def test_an_input_is_keyed_by_variable_then_name_then_id(payload):
    model = load(decision("d", "v", inputs=["i"]), inputs=[{"id": "i", "name": "Name", "variable": {"name": "v"}}])
    assert model.evaluate(payload).outputs == {"d": 1}


@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_scope_is_shared_with_earlier_layers_only():
    model = load(decision("a", "1"), decision("b", "a"), decision("c", "[a, x]", "b", inputs=()))
    assert model.evaluate({"x": 5}).outputs == {"a": 1, "c": [1, 5]}
    assert model.evaluate({"x": 5}, decision=["a", "b"]).outputs == {"a": 1, "b": None}


def test_an_output_column_is_an_alias_unless_the_name_is_taken():
    def named(column):
        return table("U", ["-", "7"], outputs=[{"name": column}])

    model = load(decision("a", named("rate")), decision("b", named("x")), decision("c", "[rate, x, a]", "a", "b"))
    assert model.evaluate({"x": 1}).outputs == {"c": [7, 1, 7]}
    assert model.evaluate({"x": 1}, decision="b").outputs == {"x": 7}
    assert model.evaluate({"x": 1, "a": 2}).outputs == {"c": [None, 1, 2]}


def test_decisions_that_share_a_column_name_lose_no_output_but_the_trace_is_verdicts():
    run = load(*(decision(n, table("U", ["-", f'"{n}"'], outputs=[{"name": "out"}])) for n in "ab")).evaluate({"x": 1})
    assert (run.outputs, run.trace["root"]["output"]) == ({"a": "a", "b": "b"}, {"out": "b"})


def test_a_float_keeps_its_binary_value():
    model = load(decision("d", table("F", [">= 0.95", "true"], ["-", "false"])))
    assert [model.evaluate({"x": x}).outputs["d"] for x in (0.95, Decimal("0.95"))] == [False, True]


def test_a_boxed_invocation_sees_the_callers_scope_and_gets_its_own_node():
    rate = bkm("k", ["n", "omitted"], table("U", ["-", "[n, omitted, x]"], inputs=["n"]))
    run = load(decision("d", invocation("k", ("", "x + 1"))), bkms=[rate]).evaluate({"x": 1})
    (outer,) = run.trace["root"]["children"]
    (inner,) = outer["children"]
    assert (run.outputs, "annotations" in outer, inner["inputs"]) == ({"d": [2, None, 1]}, False, {"n": 2})
    assert (inner["annotations"]["invoked_bkm"], inner["annotations"]["matched_rules"]) == ("k", ["k_rule_1"])


@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_a_bkm_called_from_feel_sees_no_data_and_annotates_the_root():
    bkms = [bkm("k", ["n"], table("U", ["-", "[twice(n), x]"], inputs=["n"]), ["twice"]), bkm("twice", ["n"], "2 * n")]
    model = load(decision("d", "[k(x), k()]", knowledge=["k"]), bkms=bkms)
    run = va.load_model(model, dialect="dmn").evaluate({"x": 4})
    assert (run.outputs, shape(run.trace["root"])) == ({"d": [[8, None], None]}, ("m", ["d"]))
    assert run.trace["root"]["annotations"]["matched_rules"] == ["k_rule_1"]


@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_a_bkm_that_nothing_requires_is_null_when_called_and_is_reported():
    run = load(decision("d", "k(1)"), bkms=[bkm("k", ["n"], "n")]).evaluate({"x": 1})
    assert (run.outputs, ["'k' was called" in note for note in run.diagnostics]) == ({"d": None}, [True])


def test_a_called_service_has_a_fresh_scope_and_a_node_under_the_root():
    service = {"name": "both", "output_decisions": ["a", "b"]}
    decisions = decision("a", "[x, y]"), decision("b", "-x"), decision("c", "both(y)", inputs=["y"])
    run = load(*decisions, inputs="xy", services=[service]).evaluate({"x": 1, "y": 2}, decision="c")
    assert run.outputs == {"c": {"a": [2, None], "b": -2}}
    assert shape(run.trace["root"]) == ("c", ["c", ("both", ["a", "b"])])


def test_a_function_in_a_context_can_call_itself_but_does_not_see_later_entries():
    logic = context(("f", function(["n"], "if n = 0 then x else n * f(n - 1)")), ("x", "0"), ("", "f(4)"))
    model = load(decision("d", logic))
    assert va.load_model(model, dialect="dmn").evaluate({"x": 1}).outputs == {"d": 24}
    assert model.evaluate({"x": 1}).outputs == {"d": None}  # in Verdict it cannot


@pytest.mark.parametrize(
    ("at", "today", "started"),
    [
        ("2026-03-05T23:30:00.123456789-02:00", "2026-03-05", "2026-03-05T23:30:00.123456789-02:00"),
        (dt.datetime(2020, 2, 29, 10), "2020-02-29", "2020-02-29T10:00:00Z"),
        (dt.date(1969, 12, 31), "1969-12-31", "1969-12-31T00:00:00Z"),
    ],
)
def test_the_clock(at, today, started):
    run = load(decision("d", "today()")).evaluate({"x": 1}, at=at)
    assert (run.outputs, run.trace["started_at"]) == ({"d": today}, started)


def test_a_failure_ends_the_run_and_is_in_the_trace():
    overlap = table("U", ["-", "1"], ["-", "2"], ids=["r1", "r2"])
    run = load(decision("a", overlap), decision("b", "1"), decision("c", "a", "a", "b")).evaluate({"x": 1})
    root = run.trace["root"]
    failed, unrun = root["children"]
    assert run.error == f"{failed['error']} (a)" == root["error"]
    assert run.error.startswith("[error] VERDICT_EVAL_002: ")
    assert (run.outputs, root["output"], failed["annotations"]["matched_rules"]) == ({}, None, ["r1", "r2"])
    assert ("output" in failed, "output" in unrun, unrun["duration_ns"]) == (False, False, 0)


def test_a_loaded_model_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(chain())).evaluate({"x": 1}).outputs == {"b": 4, "side": 0}


def test_a_field_with_an_operator_in_its_name_does_not_hide_that_operation():
    ratios = table("U", ["-", "x/y", "0"], outputs=[{"name": "x/y"}, {"name": "other"}])
    document = read(decision("a", ratios, inputs="xy"), decision("b", "a.x/y + x/y", "a"), inputs="xy")
    model = va.load_model(document, dialect="dmn")
    assert model.evaluate({"x": 6, "y": 2}).outputs == {"b": 6}


def test_ingest_accepts_our_traces(tmp_path):
    overlap = table("U", ["> 0", "1"], ["> 1", "2"])
    model = load(decision("a", overlap), decision("b", invocation("k", ("n", "a")), "a"), bkms=[bkm("k", ["n"], "n")])
    (tmp_path / "runs.json").write_text(json.dumps([model.evaluate({"x": x}).trace for x in (0, 1, 2)]))
    report = va.Archive(tmp_path / "lake").ingest(tmp_path / "runs.json")
    assert (report.traces, report.rejected) == (3, 0)
