"""`overrides=`, `dialect=` and `cases()`, on traces whose answers can be worked out by eye: see `scores`."""

import json

import polars as pl
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.model.documents import agent, decision
from tests.replay.recording import outputs, quietly, recorded, redacting, saved, statuses
from verdict_analytics.cli import app

LOWER = {"x.score": "x.score - 25"}


def test_an_override_applies_after_only_and_outlasts_an_edit_and_a_save(scores, tmp_path):
    result = scores.archive.replay(scores.old, scores.old, overrides=LOWER, out=tmp_path / "out")
    assert result.flips()["trace_id"].to_list() == scores.ids[2:5]  # 700, 710 and 720
    assert result.causes()["edit"].to_list() == ["x.score set to x.score - 25"]
    assert result.paths().filter(decision_id="fee")["path"].to_list() == ["reused"]
    assert "x.score = x.score - 25" in result.summary()["notes"][0]
    assert result.replayed(scores.ids[2])["root"]["children"][0]["inputs"]["x"]["score"] == 675
    assert va.load_replay(tmp_path / "out").edit("fee", "0").summary()["changed"] == 3


def test_each_override_reads_the_recorded_inputs(tmp_path):
    model = saved(tmp_path, decision("d", "[x.a, x.b]"))
    archive = recorded(tmp_path, model, [{"x": {"a": 1, "b": 2}}, {"x": {"a": 3}}])
    swapped = archive.replay(model, overrides={"x.a": "x.b", "x.b": "x.a"})
    assert outputs(swapped) == [{"d": [2, 1]}, {"d": [None, 3]}]
    assert outputs(archive.replay(model, overrides={"x.b": 0.5})) == [{"d": [1, 0.5]}, {"d": [3, 0.5]}]


def test_an_override_of_a_redacted_input_is_known_only_if_it_does_not_read_it(tmp_path):
    model = saved(tmp_path, decision("d", "x.a"))
    archive = recorded(tmp_path, model, [{"x": {"a": 1}}], mode=redacting("x"))
    assert statuses(archive.replay(model, overrides={"x.a": "x.a + 1"})) == ["input_redacted"]
    assert outputs(archive.replay(model, overrides={"x.a": "7"})) == [{"d": 7}]


def test_an_override_makes_an_agents_answer_stale_where_it_changes_the_question(tmp_path):
    model = saved(tmp_path, decision("d", agent(bindings=[("v", "x")], output_type={"type_ref": "boolean"})))
    archive = recorded(tmp_path, model, [1, 9], answers=[{"d": True}] * 2)
    assert archive.replay(model, overrides={"x": "min(x, 5)"}).traces["agent_stale"].to_list() == [False, True]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"x.scor": "1"}, "Did you mean: x.score"),
        ({"score": "1"}, "Did you mean: x.score"),
        ({"x.score": "x.scor - 1"}, "override of x.score: Unknown input field 'x.scor'. Did you mean: x.score"),
        ({"x.score": "high"}, 'Text needs its quotes: "high"'),
        ({"x.score": "x.score -"}, "is not FEEL"),
        ({"x.score": "fee"}, "can read only inputs"),
        ({"band": '"low"'}, "is a decision"),
        ({"x": "null", "x.score": "1"}, "sets both x and x.score"),
        ({"x.score": [1]}, "Give FEEL text"),
        ("x.score=1", "maps fields to FEEL"),
    ],
)
def test_a_bad_override_is_refused(scores, overrides, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        scores.archive.replay(scores.old, overrides=overrides)


def test_an_override_that_nothing_reads_is_reported(scores):
    with pytest.warns(va.VerdictAnalyticsWarning, match="does not read x.region"):
        scores.archive.replay(scores.old, overrides={"x.region": '"n"'})


def test_the_flags(scores):
    def run(*flags):
        return CliRunner().invoke(app, ["replay", str(scores.archive.path), str(scores.old), *flags])

    assert (
        json.loads(run("--set", "x.score=x.score - 25", "--dialect", "dmn", "--format", "json").stdout)["changed"] == 3
    )
    assert run("--set", "x.score").exit_code == 2


def test_the_dmn_dialect_lists_what_a_quirk_decided(tmp_path):
    texts = {"a": 'if x.score >= 700 then "approve" else "refer"', "b": "x.share >= 0.95"}
    model = saved(tmp_path, *(decision(name, text) for name, text in texts.items()))
    requests = [{"share": 1}, {"score": 600, "share": 0.95}, {"score": 800, "share": 1}]
    with quietly():
        archive = recorded(tmp_path, model, [{"x": each} for each in requests])
    result = archive.replay(model, dialect="dmn", out=tmp_path / "out")
    assert outputs(result) == [{"a": "refer", "b": True}] * 2 + [{"a": "approve", "b": True}]
    assert statuses(result) == ["changed", "changed", "unchanged"]
    assert set(result.causes()["edit"]) == {"the dmn dialect"}
    assert statuses(va.load_replay(tmp_path / "out").edit("b", "x.share > 0.96")) == ["changed", *["unchanged"] * 2]
    for each in (result, archive.replay(model)):  # in the second, every decision is reused
        assert "In 1 trace the condition of an `if` is null" in each.summary()["notes"][-1]


def test_cases_has_the_candidates_results_and_a_status(scores):
    recorded_cases, cases = scores.archive.cases(), scores.result.cases()
    assert cases["offer"].to_list() == ["no"] * 5 + ["yes"] * 3
    assert cases["fee"].to_list() == [11 * n for n in range(1, 9)]
    assert cases["status"].to_list() == ["unchanged"] * 2 + ["changed"] * 3 + ["unchanged"] * 3
    assert scores.archive.replay(scores.old).cases().drop("status").equals(recorded_cases)


def test_cases_keeps_types_labels_and_a_name_that_clashes(tmp_path):
    old, new = (saved(tmp_path, decision("d", f"{{n: x * {n}, l: [x]}}"), decision("status", "x")) for n in (1, 2))
    archive = recorded(tmp_path, old, [1, 2])
    archive.add_labels(pl.DataFrame({"trace_id": archive.cases()["trace_id"], "bad": [True, False]}))
    result = archive.replay(new)
    assert result.cases()["status", "d", "output.status", "bad"].row(1) == ("changed", {"l": [2], "n": 4}, 2, False)
    assert result.cases(flat=True)["d.l", "d.n"].row(1) == ("[2]", 4)
    assert result.transitions("d.n", by="bad")["bad", "before", "after"].rows() == [(False, 2, 4), (True, 1, 2)]
