import pytest

import verdict_analytics as va
from tests.model.documents import agent, decision, load
from verdict_analytics.engine.context import NoReply, Reply
from verdict_analytics.loaded.model import traced_run

CHOICE = {"enumeration": ["Low", "low", "High", "0.1"]}
RECORD = {"components": {"n": {"type_ref": "number"}, "tags": CHOICE | {"collection": True}}}


def ask(logic, *answer, x=1):
    run = load(decision("d", logic)).evaluate({"x": x}, agent_answers={"d": answer[0]} if answer else None)
    return run, run.trace["root"]["children"][0]


@pytest.mark.parametrize(
    ("output_type", "answer", "value"),
    [
        (CHOICE, " low\n", "low"),
        (CHOICE, "HIGH", "High"),
        (CHOICE, 0.1, "0.1"),
        ({"type_ref": "feel:integer"}, " 42 ", 42),
        ({"type_ref": "boolean"}, "No", False),
        ({"type_ref": "date"}, "2026-03-05", "2026-03-05"),
        ({"type_ref": "tMine"}, [None], [None]),
        (RECORD, '{"n": "1.5", "tags": ["high"], "extra": 0}', {"n": 1.5, "tags": ["High"]}),
    ],
)
def test_answers_are_coerced(output_type, answer, value):
    assert ask(agent(output_type=output_type), answer)[0].outputs == {"d": value}


@pytest.mark.parametrize(
    ("output_type", "answer"),
    [
        (CHOICE, "high risk"),
        (CHOICE, None),
        ({"type_ref": "number"}, True),
        ({"type_ref": "number"}, "NaN"),
        ({"type_ref": "string"}, 5),
        ({"type_ref": "years and months duration"}, "P1D"),
        ({"collection": True}, "a"),
        (RECORD, {"n": 1}),
        (RECORD, "{"),
    ],
)
def test_answers_of_the_wrong_type_fail(output_type, answer):
    assert "VERDICT_EVAL_006" in ask(agent(output_type=output_type), answer)[0].error


def test_the_validator_sees_the_coerced_answer_and_the_scope():
    logic = agent(output_type={"type_ref": "number"}, validator="value > x")
    assert ask(logic, "2")[0].outputs == {"d": 2}
    assert "VERDICT_EVAL_009" in ask(logic, "1")[0].error


def test_failure_policies():
    assert "VERDICT_EVAL_007: agent_answers has no answer for 'd'" in ask(agent())[0].error
    run, node = ask(agent(on_failure="null", max_retries=4))
    assert (run.outputs, "error" in node, node["annotations"]["agent_attempts"]) == ({"d": None}, False, 5)
    assert "VERDICT_EVAL_007" in node["annotations"]["error"]


@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_a_fallback_runs_in_the_agents_scope_without_its_own_requirements():
    logic = agent(on_failure="fallback", fallback_decision="rules")
    model = load(decision("d", logic), decision("rules", "[x, other]", "other"), decision("other", "5"))
    (node,) = model.evaluate({"x": 1}, decision="d").trace["root"]["children"]
    (child,) = node["children"]
    assert (node["output"], node["inputs"], node["annotations"]["fallback_from"]) == ([1, None], {"v": 1}, "rules")
    assert (child["decision_id"], "inputs" in child) == ("rules", False)


def test_an_agent_that_falls_back_to_itself_fails():
    assert "leads back to it" in ask(agent(on_failure="fallback", fallback_decision="d"))[0].error


def test_an_answer_for_no_agent_draws_a_warning():
    with pytest.warns(va.VerdictAnalyticsWarning, match="Did you mean: tier"):
        load(decision("tier", agent())).evaluate({"x": 1}, agent_answers={"tiers": "a"})


def test_a_bridge_is_asked_until_an_answer_fits():
    def bridge(question):
        if question.attempt == 0:
            raise NoReply("busy", final=False)
        return Reply(["?", "high"][question.attempt - 1], {"input": question.attempt})

    program = load(decision("d", agent(output_type=CHOICE, max_retries=5)))._program
    (node,) = traced_run(program, program.plan(), {"x": "a"}, bridge, 0).trace["root"]["children"]
    assert node["output"] == "High"
    assert node["annotations"] == {"agent_prompt": "a", "agent_attempts": 3, "agent_tokens": {"input": 2}}


def prompt(template, x):
    return ask(agent(template), "ok", x=x)[1].get("annotations", {}).get("agent_prompt")


@pytest.mark.parametrize(
    ("template", "x", "text"),
    [
        ("{{ .v }} {{.other}}", 1000000, "1000000 <no value>"),
        ("{{.v}}", 0.3, "0.2999999999999999888977697537484346"),
        ("{{.v}}", None, "null"),
        ("{{.v}}", va.feel.evaluate('duration("PT26H")'), "P1DT2H"),
        ("{{.v}}", {"b": ["<"], "a": 1.5}, '{\n  "a": 1.5,\n  "b": [\n    "\\u003c"\n  ]\n}'),
        ("a \n{{- /* }} */ -}}\t b {{- .v }} c", True, "abtrue c"),
        ("{{if .v}}yes{{else}}no{{end}}", False, "no"),
        ("{{if .v}}yes{{else}}no{{end}}", 0, "yes"),
        ('{{if eq .v "a" "b"}}1{{else if not (ne .v "c")}}2{{else}}3{{end}}!', "c", "2!"),
        ("{{with .v}}[{{.}} {{$.v}}]{{else}}none{{end}}", "a", "[a a]"),
        ('{{or .v "n/a" | printf "%q %5s|" "}}"}}', "", '"}}"   n/a|'),
        ("{{$n := len .v}}{{if gt $n 1}}{{$n = 0}}{{end}}{{print $n 1 .v}}", "é", "0 1é"),
    ],
)
def test_prompts(template, x, text):
    assert prompt(template, x) == text


@pytest.mark.parametrize(
    ("template", "x", "text"),
    [
        ("{{.v.a.b}}", {"a": {"b": 2.5}}, "2.5"),
        ("{{with .v}}{{.a}}{{end}}", {"a": "z"}, "z"),
        ("{{range $i, $e := .v}}{{$i}}={{$e.n}};{{end}}", [{"n": 5}, {"n": 6}], "0=5;1=6;"),
        ("{{range .v}}{{.}}{{else}}empty{{end}}", [], "empty"),
        ('{{index .v "a b" 1}}', {"a b": [1, 2]}, "2"),
    ],
)
def test_reaching_inside_a_binding_renders_with_a_warning(template, x, text):
    with pytest.warns(va.VerdictAnalyticsWarning, match="reaches inside a binding"):
        assert prompt(template, x) == text


@pytest.mark.parametrize("template", ["{{v}}", "{{.v", "{{if .v}}", "{{end}}", "{{(.v}}", "{{}}"])
def test_a_template_that_go_refuses_fails_the_agent(template):
    with pytest.warns(va.VerdictAnalyticsWarning, match="template does not parse"):
        assert "VERDICT_LOAD_012" in ask(agent(template), "ok")[0].error


def test_a_number_reaches_the_template_as_text():
    assert "incompatible types" in ask(agent("{{if gt .v 5}}big{{end}}"), "ok")[0].error


def test_an_unsupported_template_is_reported_and_does_not_change_the_answer():
    with pytest.warns(va.VerdictAnalyticsWarning, match="uses 'urlquery', which is not supported"):
        run, node = ask(agent("{{urlquery .v}}"), "ok")
    assert (run.outputs, "agent_prompt" in node["annotations"]) == ({"d": "ok"}, False)
