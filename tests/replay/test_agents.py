import pytest

from tests import builders
from tests.model.documents import agent, context, decision, table
from tests.replay.recording import outputs, recorded, redacting, saved, statuses, summary_mode, traces

TONES = {"enumeration": ["calm", "angry"]}
NO_MODEL = pytest.mark.filterwarnings("ignore:The archive lacks the model")


def model(folder, size="x > 5", binding="big", answer=TONES, **options):
    """Big requests are escalated if the agent says angry, and those over 100 whatever it says."""
    route = table("F", ["> 100", "-", '"up"'], ["-", '"angry"', '"up"'], ["-", "-", '"stay"'], inputs=["x", "tone"])
    asked = decision("tone", agent(bindings=[("v", binding)], output_type=answer, **options), "big")
    return saved(
        folder, decision("big", size), asked, decision("route", route, "tone"), decision("plain", '"angry"', "big")
    )


def archive_of(folder, old, *cases, **options):
    answers = [answer and {"tone": answer} for _, answer in cases]
    return recorded(folder, old, [x for x, _ in cases], answers=answers, decision="route", **options)


def flags(result):
    return result.traces["agent_stale", "depends_on_agent"].rows()


@NO_MODEL
@pytest.mark.parametrize("with_model", [True, False])
def test_stale_answers_matter_only_where_the_result_varies(tmp_path, with_model):
    archive = archive_of(
        tmp_path,
        model(tmp_path, on_failure="null"),
        (1, "calm"),
        (6, "calm"),
        (200, "calm"),
        (6, None),
        with_model=with_model,
    )
    result = archive.replay(model(tmp_path, "x > 500", on_failure="null"))
    assert statuses(result) == ["unchanged"] * 4
    assert flags(result) == [(False, False), (True, True), (True, False), (False, False)]
    assert (result.share_at_risk(), result.share_at_risk("depends_on_agent")) == (0.25, 0)
    reworded = archive.replay(model(tmp_path, prompt="Be kind: {{.v}}", on_failure="null"))
    assert reworded.traces["agent_stale"].to_list() == [True, True, True, False]


def test_a_stale_open_answer_always_matters(tmp_path):
    archive = archive_of(tmp_path, model(tmp_path, answer={"type_ref": "string"}), (200, "calm"))
    assert flags(archive.replay(model(tmp_path, "x > 500", answer={"type_ref": "string"}))) == [(True, True)]


@pytest.mark.parametrize("mode", [summary_mode, redacting("v")])
def test_a_hidden_binding_is_worked_out_from_the_recording(tmp_path, mode):
    def chain(level):
        return saved(
            tmp_path,
            decision("a", "x"),
            decision("n", level, "a"),
            decision("tone", agent(bindings=[("v", "n > 5")], output_type=TONES), "n"),
        )

    archive = recorded(tmp_path, chain("a"), [1, 5], answers=[{"tone": "calm"}] * 2, mode=mode)
    assert archive.replay(chain("a + 1")).traces["agent_stale"].to_list() == [False, True]


def test_recorded_answers_and_failures_meet_the_candidates_checks_and_policy(tmp_path):
    archive = archive_of(tmp_path, model(tmp_path, on_failure="null"), (1, "calm"), (1, "angry"), (1, None))
    assert statuses(archive.replay(model(tmp_path, validator='value != "calm"'))) == ["failed", "unchanged", "failed"]
    narrower = model(tmp_path, answer={"enumeration": ["ANGRY"]}, on_failure="fallback", fallback_decision="plain")
    assert outputs(archive.replay(narrower)) == [{"route": "up"}, {"route": "stay"}, {"route": "up"}]
    assert statuses(archive.replay(model(tmp_path, prompt="{{len .v}}"))) == ["failed"] * 3


def test_a_new_agent_has_no_recorded_answer_unless_a_function_gives_one(tmp_path):
    old = saved(tmp_path, decision("big", "x > 5"), decision("route", '"stay"', "big"))
    archive, asked = recorded(tmp_path, old, [1, 6, 7], decision="route"), []

    def answer(question):
        asked.append((question.decision_id, question.prompt, question.bindings, question.recorded_answer))
        return [" Calm", "angry"][len(asked) - 1]

    assert statuses(archive.replay(model(tmp_path))) == ["no_agent_answer"] * 3
    result = archive.replay(model(tmp_path), agents=answer)
    assert (
        statuses(result) == ["unchanged", "changed", "no_agent_answer"] and "IndexError" in result.traces["detail"][2]
    )
    assert result.replayed(result.traces["trace_id"][1])["root"]["output"] == {"route": "up"}
    assert asked == [("tone", "false", {"v": False}, None), *[("tone", "true", {"v": True}, None)] * 2]
    assert result.agent_calls()["calls_before", "calls_after", "cost_after_usd"].rows() == [(0, 2, None)]


def test_a_function_is_asked_the_stale_questions_only(tmp_path):
    archive = archive_of(tmp_path, model(tmp_path), (1, "calm"), (6, "calm"))
    result = archive.replay(model(tmp_path, "x > 9"), agents=lambda question: "angry")
    assert (statuses(result), flags(result)) == (["unchanged", "changed"], [(False, False), (True, False)])


def test_two_stale_agents_are_tried_together(tmp_path):
    def pair(prompt):
        asks = [decision(name, agent(prompt, output_type={"type_ref": "boolean"})) for name in "ab"]
        return saved(tmp_path, *asks, decision("both", "a and b and x > 0", "a", "b"))

    archive = recorded(tmp_path, pair("{{.v}}"), [1, 0], answers=[{"a": False, "b": False}] * 2)
    assert flags(archive.replay(pair("{{.v}}?"))) == [(True, True), (True, False)]


@NO_MODEL
@pytest.mark.parametrize("with_model", [True, False])
def test_an_agent_inside_a_service_gets_its_recorded_answer(tmp_path, with_model):
    def calling(text):
        service = {"name": "judge", "output_decisions": ["tone"], "input_data": ["x"]}
        return saved(tmp_path, decision("tone", agent(output_type=TONES)), decision("d", text), services=[service])

    old = calling("judge(x)")
    archive = recorded(
        tmp_path, old, [1, 2], answers=[{"tone": "calm"}, {"tone": "angry"}], decision="d", with_model=with_model
    )
    result = archive.replay(calling('judge(min(x, 1)) + "!"'))
    assert (outputs(result), flags(result)) == ([{"d": "calm!"}, {"d": "angry!"}], [(False, False), (True, True)])
    assert archive.replay(old).agent_calls()["decision_id", "calls_before", "calls_after"].rows() == [("tone", 2, 2)]
    assert statuses(archive.replay(old, agents="fallback")) == ["failed"] * 2


def test_an_agent_inside_a_context_left_no_answer_of_its_own(tmp_path):
    old, new = (
        saved(tmp_path, decision("d", context(("a", agent()), ("", f'a + "{end}"'))), decision("e", "x"))
        for end in "!?"
    )
    archive = builders.archive_of(tmp_path, *traces(old, [1], answers=[{"d": "hm"}]), models=[old])
    assert (statuses(archive.replay(old)), statuses(archive.replay(new))) == (["unchanged"], ["no_agent_answer"])
