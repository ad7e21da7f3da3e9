"""Faulty models load with a warning, and runaway ones stop at a limit."""

import json
import re

import pytest

import verdict_analytics as va
from tests.model.documents import agent, bkm, context, decision, invocation, load, table


def broken(message, *decisions, **parts):
    with pytest.warns(va.VerdictAnalyticsWarning, match=message):
        return load(*decisions, **parts).evaluate({"x": 1})


def test_an_unparsable_cell_is_named_and_matches_everything():
    message = r"decision 'Fee', rule 2 \(r2\), column 'x': FEEL syntax error at position 6 .*MATCHES EVERYTHING"
    run = broken(message, decision("Fee", table("F", ["0", "1"], ["[5..9", "2"], ids=["r1", "r2"])))
    assert run.outputs == {"Fee": 2}
    assert "rule 2 (r2)" in run.diagnostics[0]


def test_an_unparsable_output_is_null_and_an_unparsable_default_is_none():
    assert broken("the output is null", decision("d", table("F", ["-", "1 +"]))).outputs == {"d": None}
    assert broken("no default", decision("d", table("C", outputs=[{"default_value": "("}]))).outputs == {"d": []}


def test_an_unparsable_literal_fails_when_reached():
    run = broken("decision 'Fee', entry 'tax'", decision("Fee", context(("tax", "x * * 2"))))
    assert "VERDICT_EVAL_005: FEEL syntax error at position 5" in run.error
    assert "Fee" in run.error


def test_s_feel_has_no_if():
    run = broken("S-FEEL", decision("d", "if true then 1 else 2"), conformance_level="s-feel")
    assert "VERDICT_EVAL_005" in run.error


def test_unsupported_logic_and_dangling_requirements():
    assert broken("kind 'conditional'", decision("d", {"kind": "conditional"})).outputs == {"d": None}
    assert broken("requires 'gone'", decision("d", "1", "gone", "d")).outputs == {"d": 1}
    assert "VERDICT_LOAD_004" in broken("not a BKM", decision("d", invocation("x"))).error


def test_a_cycle_names_its_members_only():
    with pytest.raises(
        va.VerdictAnalyticsError, match=r"cycle: (a -> b -> c -> a|b -> c -> a -> b|c -> a -> b -> c)\."
    ):
        load(decision("top", "1", "a"), decision("a", "1", "b"), decision("b", "1", "c"), decision("c", "1", "a"))


@pytest.mark.parametrize(
    "logic",
    [
        "bureau.score(x)",
        table("F", ["bureau.score(?)", "1"]),
        agent(bindings=[("v", "bureau.score(x)")], on_failure="null"),
    ],
)
def test_a_host_function_is_an_error_that_no_policy_absorbs(logic):
    assert "'bureau.score' is neither built into FEEL" in load(decision("d", logic)).evaluate({"x": 1}).error


FAN_OUT = context(("a", invocation("k", ("n", "n"))), ("b", invocation("k", ("n", "n"))))


@pytest.mark.parametrize(
    ("logic", "body", "message"),
    [
        ("for i in 1..10 ** 12 return i", "0", "VERDICT_EVAL_005.*limit of 1000000"),
        ("9 ** 9999", "0", "limit"),
        ("10 ** 400", "0", "past the limit of what a trace can hold"),
        ("k(1)", "{f: function(n) f(n + 1), r: f(n)}", "recursion is too deep"),
        (invocation("k", ("n", "1")), FAN_OUT, "nested past the limit of 200"),
        ("again(x)", "0", "VERDICT_EVAL_012"),
        ("if x > 30 then 0 else again(x + 1) + again(x + 1)", "0", "limit of 25,000 service calls"),
    ],
)
def test_runaway_logic_stops(logic, body, message):
    service = {"name": "again", "output_decisions": ["d"]}
    run = load(decision("d", logic, knowledge=["k"]), bkms=[bkm("k", ["n"], body)], services=[service]).evaluate(
        {"x": 1}
    )
    assert run.outputs == {}
    assert re.search(message, run.error)
    assert json.loads(json.dumps(run.trace))["root"]["error"] == run.error


def test_a_long_chain_of_decisions_needs_no_deep_stack():
    chain = [decision(f"d{n}", f"d{n - 1} + 1", f"d{n - 1}") for n in range(1, 1200)]
    assert load(decision("d0", "x"), *chain).evaluate({"x": 1}).outputs == {"d1199": 1200}
