import pytest

from tests.lint.linting import brief, findings
from tests.model.documents import DATA, agent, bkm, context, decision, function, invocation, table
from verdict_analytics.engine.program import Program
from verdict_analytics.lint import all_findings
from verdict_analytics.model.read import read_model_file

PAIR = table("F", ["-", "1", "2"], outputs=[{"name": "rate"}, {"name": "fee"}])


@pytest.mark.parametrize(
    ("decisions", "parts", "says"),
    [
        ([decision("d", "Incme", inputs=["Income"])], {"inputs": ["Income"]}, "Did you mean 'Income'?"),
        ([decision("d", "y")], {"inputs": "xy"}, "Make 'd' require 'y'"),
        ([decision("a", "1"), decision("d", "a")], {}, "Make 'd' require 'a'"),
        ([decision("d", "d")], {}, "its own result"),
        ([decision("d", table("F", ["-", "True"]))], {}, "FEEL writes it true"),
        ([decision("d", "string lenght(x)")], {}, "Did you mean 'string length'?"),
        ([decision("d", table("F", ["-", "1"], inputs=["product"]))], {}, "the built-in function of that name"),
        ([decision("d", context(("a", "b"), ("b", "1")))], {}, "nothing binds 'b'"),
        ([decision("d", "k(1)", knowledge=["k"])], {"bkms": [bkm("k", "n", "n + x")]}, "sees only its arguments"),
        ([decision("d", "k(1)")], {"bkms": [bkm("k", "n", "n")]}, "Make 'd' require 'k'"),
        ([decision("p", PAIR), decision("d", "p.rates", "p")], {}, "no field 'rates', so that is null. Did you mean"),
        (
            [
                decision("a", "1"),
                decision("f", "a", "a"),
                decision("d", agent(on_failure="fallback", fallback_decision="f")),
            ],
            {},
            "runs in the scope of the decision that uses it",
        ),
    ],
)
def test_an_unbound_name_is_an_error_with_its_remedy(decisions, parts, says):
    found = findings(*decisions, **parts)
    assert [(f.severity, f.code) for f in found] == [("error", "unbound_name")]
    assert says in found[0].text


@pytest.mark.parametrize(
    "logic",
    [
        "for i in x return i",
        "x[amount > 5]",
        "is defined(y)",
        "{a: 1, b: a}",
        "sort(x, function(a, b) a < b)",
        context(("f", function(["n"], "n + x")), ("", "f(x)")),
        agent(validator="value != x"),
        invocation("k", ("n", "1")),
        "level",
    ],
)
def test_names_that_are_bound(logic):
    aliased = decision("a", table("F", ["-", "1"], outputs=[{"name": "level"}]))
    assert findings(aliased, decision("d", logic, "a", knowledge=["k"]), bkms=[bkm("k", "n", "n + x")]) == []


def test_a_name_that_only_the_shared_scope_binds_is_no_error():
    found = findings(decision("a", "y", inputs="y"), decision("d", "x + y"), inputs="xy")
    assert brief(found) == [("warning", "dialect", None)]


def test_a_bkm_that_calls_a_bkm_from_text_and_a_host_function_are_unsupported():
    bkms = [bkm("outer", "n", "inner(n)", knowledge=["inner"]), bkm("inner", "n", "n")]
    found = findings(decision("d", "outer(bureau.score(x))", knowledge=["outer"]), bkms=bkms)
    assert [(f.code, f.place.decision_id) for f in found] == [("unsupported", "d"), ("unsupported", "outer")]


def test_a_near_miss_of_a_declared_field_is_a_warning():
    types = [{"name": "T", "components": [{"name": "income"}]}]
    data = [{"name": "x", "variable": {"name": "x", "type_ref": "T"}}]
    found = findings(decision("d", "x.incme + x.bonus"), inputs=data, item_definitions=types)
    assert [(f.severity, f.subject) for f in found] == [("warning", "x.incme")]


def unbound_in(paths):
    found = [all_findings(Program(read_model_file(path))) for path in paths if path.suffix in (".dmn", ".vdj")]
    return len(found), [f.message for each in found for f in each if f.code == "unbound_name"]


def test_no_false_alarm_on_the_demo_models():
    count, unbound = unbound_in([*DATA.glob("models/*"), *DATA.glob("candidates/*")])
    assert count >= 3
    assert unbound == []


def test_no_false_alarm_on_the_published_models(shared):
    assert unbound_in((shared / "verdict/models").iterdir()) == (8, [])
