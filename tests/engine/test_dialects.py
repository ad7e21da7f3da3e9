"""Whole models in each dialect, on cases where the two part ways."""

import datetime as dt
import pickle

import pytest

import verdict_analytics as va
from tests import builders
from tests.model.documents import agent, bkm, decision, load, read, table
from tests.replay.recording import quietly, saved, traces


def both(*decisions, inputs=("x",), **parts):
    document = read(*decisions, inputs=inputs, **parts)
    with quietly():
        return [va.load_model(document, dialect=dialect) for dialect in ("verdict", "dmn")]


@pytest.mark.parametrize(
    ("logic", "inputs", "in_verdict", "in_dmn"),
    [
        (
            table("F", ['>= date("2026-09-01")', '"new"'], ["-", '"old"']),
            {"x": dt.datetime(2026, 9, 20, 10, tzinfo=dt.UTC)},
            "new",
            "old",
        ),
        ('if Score >= 700 then "approve" else "refer"', {"Score": None}, "approve", "refer"),
        ("Income * 0.22 >= Rent", {"Income": 1100, "Rent": 242}, False, True),
        ("floor(x / 12 * 6)", {"x": 16}, 8, 7),
        (table("F", ["< .5", '"low"'], ["-", '"high"']), {"x": 0.9}, "low", "high"),
        (table("F", [">= 0.95", '"high"'], ["-", '"low"']), {"x": 0.95}, "low", "high"),
        ("Amount in EUR", {"Amount in EUR": 120}, True, 120),  # Verdict asks whether null is in null
    ],
)
def test_results(logic, inputs, in_verdict, in_dmn):
    models = both(decision("d", logic, inputs=list(inputs)), inputs=list(inputs))
    assert [model.evaluate(inputs).outputs for model in models] == [{"d": in_verdict}, {"d": in_dmn}]


def test_a_null_condition_is_a_diagnostic_of_its_decision():
    verdict, dmn = both(decision("gate", "if x.score >= 700 then 1 else 2"), decision("after", "gate", "gate"))
    (message,) = verdict.evaluate({"x": {}}).diagnostics
    assert "uses x.score was null, so `then` was taken" in message and message.endswith("(gate)")
    assert verdict.evaluate({"x": {"score": 1}}).diagnostics == dmn.evaluate({"x": {}}).diagnostics == []


def test_a_cell_that_only_verdict_cannot_parse_warns_at_load():
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"cannot read '\.5'"):
        load(decision("d", table("F", ["< .5", "1"])))


def test_a_bkm_called_from_text_cannot_call_another_in_verdict():
    bkms = [bkm("outer", ["n"], "twice(n) + 1", ["twice"]), bkm("twice", ["n"], "2 * n")]
    verdict, dmn = (m.evaluate({"x": 4}) for m in both(decision("d", "outer(x)", knowledge=["outer"]), bkms=bkms))
    assert (verdict.outputs, verdict.error, dmn.outputs) == ({"d": None}, None, {"d": 9})
    assert any("'twice' was called" in message for message in verdict.diagnostics)


def test_a_number_in_a_prompt():
    runs = (m.evaluate({"x": 0.3}, agent_answers={"d": "ok"}) for m in both(decision("d", agent())))
    prompts = [run.trace["root"]["children"][0]["annotations"]["agent_prompt"] for run in runs]
    assert prompts == ["0.2999999999999999888977697537484346", "0.3"]


def test_a_computed_number_in_a_recorded_prompt_is_not_taken_for_another_template(tmp_path):
    asking = decision("d", agent("{{.v}} {{.w}} {{.input}}", [("v", "0.35"), ("w", "1 / 3"), ("input", "x")]))
    model = saved(tmp_path, asking)
    archive = builders.archive_of(tmp_path, *traces(model, [{"x": 0.3}], answers=[{"d": "ok"}]))
    with quietly():
        summary = archive.replay(model).summary()
    assert (summary["unchanged"], summary["agent_stale"]) == (1, 0)


def test_a_loaded_model_keeps_its_dialect_unless_given_another():
    verdict, dmn = both(decision("d", "1.1 + 2.2 = 3.3"))
    again = [va.load_model(dmn), pickle.loads(pickle.dumps(dmn)), va.load_model(verdict, dialect="DMN")]
    assert [(model.dialect, model.evaluate({"x": 1}).outputs["d"]) for model in again] == [("dmn", True)] * 3
    with pytest.raises(va.VerdictAnalyticsError, match=r"'feel'.*'verdict'.*'dmn'"):
        va.load_model(verdict, dialect="feel")
