import pytest

from tests.model.documents import agent, bkm, context, decision, function, invocation, load, table
from verdict_analytics.engine.dependencies import dependencies


def of(logic, body="n + y", served="x", fallback="y", helper="n + y"):
    program = load(
        decision("d", logic, "early", "helper", inputs="xy", knowledge=["k"]),
        decision("early", "1"),
        decision("helper", function(["n"], helper)),
        decision("served", served),
        decision("rules", fallback),
        inputs="xy",
        bkms=[bkm("k", ["n"], body)],
        services=[{"name": "serve", "output_decisions": ["served"]}],
    )._program
    return dependencies(program, program.plan("d"), program.decisions[0])


FALLS_BACK = agent(on_failure="fallback", fallback_decision="rules", validator="value > early")


@pytest.mark.parametrize(
    ("logic", "paths"),
    [
        ("x.a.b + sum(early) + nowhere", {"x.a.b", "early"}),
        (table("U", ["< y", "early"]), {"x", "y", "early"}),
        (context(("x", "y"), ("", "x")), {"y"}),
        (invocation("k", ("n", "x")), {"x", "y"}),
        (invocation("k", ("n", "1"), ("y", "2")), set()),
        ("k(x)", {"x"}),
        ("serve(early)", {"early"}),
        ("helper(1)", {"helper", "y"}),
        (FALLS_BACK, {"x", "y", "early"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_what_a_decision_really_reads(logic, paths):
    assert {".".join(path) for path in of(logic).paths} == paths


def test_a_decision_outside_the_entry_is_unbound():
    assert (of("served").names, of("served").unbound) == (set(), {"served"})


def test_the_clock_and_agents_are_found_through_calls():
    assert [of(logic, body="today()").clock for logic in ("k(1)", "1")] == [True, False]
    assert [len(of(logic, served=agent()).agents) for logic in ("serve(1)", "1")] == [1, 0]


@pytest.mark.parametrize(
    ("logic", "edit"),
    [
        ("k(x)", "body"),
        (invocation("k", ("n", "x")), "body"),
        ("serve(x)", "served"),
        ("sort([x], helper)", "helper"),
        (FALLS_BACK, "fallback"),
    ],
)
@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_the_fingerprint_follows_only_the_logic_that_is_used(logic, edit):
    edits = ("body", "served", "helper", "fallback")
    assert [name for name in edits if of(logic, **{name: "y + 99"}).fingerprint != of(logic).fingerprint] == [edit]


def test_ids_and_spacing_are_not_in_the_fingerprint():
    assert (
        of(table("U", ["<5", "1"], ids="a")).fingerprint == of(table("U", ["< 5", "1 /* one */"], ids="b")).fingerprint
    )
    assert of(table("U", ["< 5", "1"])).fingerprint != of(table("U", ["< 5", "true"])).fingerprint
