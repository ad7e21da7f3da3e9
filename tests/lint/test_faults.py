"""Models that Verdict loads and answers wrongly in silence. Each keeps Verdict's answer, and draws a finding."""

import warnings

import pytest

import verdict_analytics as va
from tests.lint.linting import brief, declaring, findings, of_table
from tests.model.documents import context, decision, function, load, read, table
from verdict_analytics.model.read import read_model

SIZES = table("F", ["> 30", '"freight"'], ["-", '"post"'], inputs=["kg"])


def xml(body, namespaces='xmlns:camunda="http://camunda.org/schema/1.0/dmn"'):
    """A model with an input `kg`, whose body may use NEEDS_KG as the requirement for it."""
    body = body.replace("NEEDS_KG", '<informationRequirement><requiredInput href="#kg"/></informationRequirement>')
    document = f'<definitions id="m" {namespaces}><inputData id="kg" name="kg"/>{body}</definitions>'
    return read_model(document.encode(), "m.dmn")


def text(tag, feel):
    return f"<{tag}><text>{feel}</text></{tag}>"


INPUT_VARIABLE = xml(f"""<decision name="d">NEEDS_KG<decisionTable hitPolicy="FIRST">
    <input camunda:inputVariable="weight">{text("inputExpression", "kg")}</input><output/>
    <rule>{text("inputEntry", "weight > 30")}{text("outputEntry", '"freight"')}</rule>
    <rule>{text("inputEntry", "-")}{text("outputEntry", '"post"')}</rule></decisionTable></decision>""")
BY_ID = read(
    decision("Gross weight", "kg + 1", inputs=["kg"], id="gross"),
    decision("d", SIZES | {"inputs": [{"expression": "gross"}]}, "gross", inputs=()),
    inputs=["kg"],
)
UNQUOTED = read(
    decision("d", table("F", ["heavy", '"freight"'], ["-", '"post"'], inputs=["kg"]), inputs=["kg"]), inputs=["kg"]
)


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        (read(decision("d", SIZES, inputs=()), inputs=()), "Add input data of that name"),
        (BY_ID, "Did you mean 'Gross weight'"),
        (INPUT_VARIABLE, "Verdict ignores camunda:inputVariable"),
        (UNQUOTED, 'write "heavy" with its quotes'),
    ],
)
@pytest.mark.filterwarnings("ignore:Nothing in the model reads")
def test_an_unbound_name_lets_the_last_rule_win_and_is_named_at_load(model, remedy):
    with pytest.warns(va.VerdictAnalyticsWarning, match=f"unbound_name.*{remedy}"):
        loaded = va.load_model(model)
    assert loaded.evaluate({"kg": 500}).outputs == {"d": "post"}
    assert loaded.lint().select("severity", "code", "decision_id").row(0) == ("error", "unbound_name", "d")


def test_a_fraction_without_its_zero_matches_everything():
    with pytest.warns(va.VerdictAnalyticsWarning, match="unparsable"):
        model = load(decision("d", table("F", ["< .5", '"low"'], ["-", '"high"'])))
    assert model.evaluate({"x": 0.9}).outputs == {"d": "low"}
    assert model.lint().select("severity", "code", "rule_id").rows() == [
        ("error", "unparsable", "d_rule_1"),
        ("warning", "unreachable_rule", "d_rule_2"),
    ]


def test_a_name_with_a_keyword_is_an_error_in_verdict_only():
    source = read(decision("d", "Weight in KG", inputs=["Weight in KG"]), inputs=["Weight in KG"])
    as_dmn = va.load_model(source, dialect="dmn")
    assert as_dmn.evaluate({"Weight in KG": 5}).outputs == {"d": 5}
    with pytest.warns(va.VerdictAnalyticsWarning, match="cannot read 'Weight in KG'"):
        assert va.load_model(source).evaluate({"Weight in KG": 5}).outputs != {"d": 5}
    assert as_dmn.lint().select("severity", "code").row(0) == ("error", "unbound_name")


def test_a_date_column_that_gets_text():
    rules = declaring(table("F", ['< date("2026-03-01")', '"early"'], ["-", '"late"']), {"type_ref": "date"})
    assert load(decision("d", rules)).evaluate({"x": "2026-01-01"}).outputs == {"d": "late"}
    [finding] = of_table(rules)
    assert (finding.code, finding.place.role) == ("unsupported", "input")
    assert "date(x)" in finding.text
    assert findings(decision("d", rules | {"inputs": [{"expression": "date(x)"}]})) == []


def test_a_pmml_function_is_null():
    source = xml(f"""<businessKnowledgeModel id="k" name="Risk"><encapsulatedLogic kind="PMML">
        <formalParameter name="p"/>{text("literalExpression", "descriptor")}
        </encapsulatedLogic></businessKnowledgeModel>
        <decision name="d">NEEDS_KG<knowledgeRequirement><requiredKnowledge href="#k"/></knowledgeRequirement>
        <invocation>{text("literalExpression", "Risk")}</invocation></decision>""")
    model = va.load_model(source)
    assert model.evaluate({"kg": 1}).outputs == {"d": None}
    assert model.lint().select("code", "decision_id").rows() == [("unsupported", "k")]


def test_an_import_and_an_extension_are_unsupported():
    source = xml(f"""<import name="rates"/>
        <decision name="d" camunda:historyTimeToLive="9">{text("literalExpression", "1")}</decision>""")
    assert va.load_model(source).lint().select("severity", "code", "decision_id").rows() == [
        ("warning", "unsupported", None),
        ("note", "unsupported", "d"),
    ]


@pytest.mark.parametrize(
    ("logic", "code", "says"),
    [
        ('date and time("2026-03-05T08:15")', "unsupported", "always null"),
        ('x + duration("P1D")', "unsupported", "can only hold it as text"),
        (context(("f", function(["n"], "f(n)"))), "unsupported", "cannot call itself"),
        ("for i in x return partial", "unsupported", "no `partial`"),
        ('if x >= 700 then "approve" else "refer"', "dialect", "takes `then`"),
        ("floor(16 / 12 * 6)", "dialect", "is 8 in Verdict, and 7 in DMN"),
        ("x * 0.22 >= 242", "dialect", "in binary"),
        ("x < 0.3", "dialect", "just below the literal 0.3"),
        (table("C", [">= 0.95", "1"]), "dialect", "just below the literal 0.95"),
        (table("C", ["? > 1 and ? < 5", "1"]), "dialect", "also matches a null input"),
        (table("C", ["[5..1]", "1"]), "dialect", "still matches its start"),
        (table("C", ["]1..2], [5..6]", "1"]), "dialect", "counting brackets"),
    ],
)
def test_what_verdict_does_not_evaluate_as_written(logic, code, says):
    assert [f.code for f in findings(decision("d", logic)) if says in f.text] == [code]


@pytest.mark.parametrize(
    "logic",
    [
        "if x = null then 0 else if x > 5 then 1 else 2",
        'if x = "a" then 1 else 2',
        "x >= 0.1",  # the input 0.1 is a little above the literal
        "x * 0.25 >= 2.5",
        table("C", ["? != null and ? > 1 and ? < 5", "1"]),
    ],
)
def test_what_means_the_same_in_both_dialects(logic):
    assert brief(findings(decision("d", logic))) == []


def test_loading_does_not_warn_of_an_overlap():
    with warnings.catch_warnings(action="error"):
        model = load(decision("d", table("U", ["-", "1"], ["-", "2"])))
    assert model.lint()["code"].to_list() == ["overlap"]
