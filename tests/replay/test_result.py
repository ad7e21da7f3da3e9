"""The result's frames, on eight traces whose answers can be worked out by eye: see `scores`."""

import json

import polars as pl
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.model.documents import decision
from tests.replay.recording import outputs, quietly, recorded, saved
from verdict_analytics.cli import app
from verdict_analytics.replay.edits import Knob
from verdict_analytics.replay.results.breakdown import plain


def test_transitions_by_segment_and_weight(scores):
    result = scores.result
    assert result.transitions().rows() == [("offer", "yes", "no", 3)]
    assert result.transitions("band", unchanged=True)["before", "after", "traces"].rows() == [
        ("high", "high", 3),
        ("high", "low", 3),
        ("low", "low", 2),
    ]
    assert result.transitions(by="x.region", weight="x.amount")["x.region", "traces", "weight"].rows() == [
        ("e", 2, 800),
        ("w", 1, 400),
    ]
    assert result.transitions(by=["band", "mode"], weight="fee")["band", "mode", "weight"].rows() == [
        ("high", "full", 120)
    ]
    assert result.transitions("fee").row(0) == ("fee", 10, 11, 1)


def test_the_summary_lists_transitions_in_order_of_value(tmp_path):
    old, new = (saved(tmp_path, decision("d", text)) for text in ("x", "0"))
    moves = recorded(tmp_path, old, [10, 9, 100]).replay(new).summary()["transitions"]
    assert [move["before"] for move in moves] == [9, 10, 100]


@pytest.mark.parametrize("header", ["trace_id,bad,loss", "Trace ID,BAD,Loss"])
def test_labels_report_what_does_not_match(scores, tmp_path, header):
    (file := tmp_path / "labels.csv").write_text(f"{header}\n{scores.ids[2]},yes,12.5\n{scores.ids[3]},no,\nzz,no,1\n")
    with pytest.warns(va.VerdictAnalyticsWarning) as caught:
        moves = scores.result.transitions(by="bad", weight="loss", labels=file)
    assert moves["bad", "traces", "weight", "unweighted"].rows() == [
        ("no", 1, None, 1),
        ("yes", 1, 12.5, 0),
        (None, 1, None, 1),
    ]
    assert [
        "1 row of `labels` matching no" in str(caught[0].message),
        "no row for 1 trace" in str(caught[1].message),
    ] == [True] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"decision": "ofer"}, "Did you mean: offer"),
        ({"by": "x.regin"}, "No replayed trace has a value for x.regin"),
        ({"by": "region"}, "Did you mean: x.region|Unknown input, label"),
        ({"weight": "x.region"}, "is not a number"),
    ],
)
def test_a_mistyped_name_is_refused(scores, arguments, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        scores.result.transitions(**arguments)


def test_flips_lead_back_to_the_archive(scores):
    result = scores.result
    assert result.flips()["trace_id"].to_list() == scores.ids[2:5]
    assert result.flips("band", before="low", after="low")["trace_id"].to_list() == scores.ids[:2]
    assert result.flips("fee", after=22.0)["trace_id"].to_list() == scores.ids[1:2]
    assert scores.archive.where(trace_ids=result.flips()).replay(scores.new).summary()["changed"] == 3


def test_the_cause_is_the_edit_that_reaches_the_result(scores):
    [cause] = scores.result.causes().to_dicts()  # the fee differs everywhere too, but no rule reads it
    assert (cause["decision_id"], cause["rules_before"], cause["rules_after"], cause["traces"]) == (
        "band",
        ["top"],
        ["rest"],
        3,
    )
    assert cause["edit"] == "rule 1 (top) 'x.score': >= 700 -> >= 730; rule 2 (rest) 'x.score': < 700 -> < 730"


def test_deltas_hits_and_paths(scores):
    result = scores.result
    assert result.deltas().rows() == [("fee", None, 8, 8, 8, 0, 0, 360, 396, 36, 4.5, 1, 4.5, 8, 0, 0)]
    assert result.rule_hits().filter(decision_id="band")["rule_id", "hits_before", "hits_after"].rows() == [
        ("top", 6, 3),
        ("rest", 2, 5),
    ]
    assert result.paths().filter(decision_id="offer")["path", "evaluations"].rows() == [("columnar", 3), ("reused", 5)]
    assert result.decision_summary()["decision_id", "numeric", "changed"].rows() == [
        ("band", False, 3),
        ("fee", True, 8),
        ("offer", False, 3),
    ]


def test_the_interpreter_takes_only_the_rows_and_decisions_that_need_it(tmp_path):
    old = saved(tmp_path, decision("a", "x"), decision("b", "x"))
    new = saved(tmp_path, decision("a", "decimal(x / 8, 2)"), decision("b", "(for n in [x] return n)[1]"))
    result = recorded(tmp_path, old, [1, 2, 4, "text"]).replay(new)
    assert result.paths().rows() == [
        ("a", "columnar", None, 2),
        ("a", "interpreter", "a number is on or next to a rounding tie", 1),
        ("a", "interpreter", "a value is not of its column's usual type", 1),
        ("b", "interpreter", "no columnar form for a filter or an index", 4),
    ]
    assert [outcome["a"] for outcome in outputs(result)] == [0.12, 0.25, 0.5, None]


def test_a_replayed_tree_is_what_the_candidate_writes(scores):
    def bare(node):
        kept = {key: value for key, value in node.items() if key not in ("started_at", "duration_ns")}
        return kept | {"children": list(map(bare, node.get("children", ())))}

    run = va.load_model(scores.new).evaluate({"x": {"score": 700, "amount": 300, "region": "e"}})
    assert bare(scores.result.replayed(scores.ids[2][:10])["root"]) == bare(run.trace["root"])
    assert scores.result.replayed(scores.ids[0])["root"]["children"][-1]["annotations"]["replay"] == "reused"


def test_an_edit_replays_again_and_saves_as_a_model(scores, tmp_path):
    edited = scores.result.edit("band", ">= 710", rule="top").edit("band", "< 710", rule=2)
    assert (edited.summary()["changed"], scores.result.summary()["changed"]) == (1, 3)
    edited.model.save(tmp_path / "next.vdj")
    assert scores.archive.replay(tmp_path / "next.vdj").summary() == edited.summary()
    with pytest.raises(va.VerdictAnalyticsError, match="is not FEEL"):
        scores.result.edit("band", ">= ", rule=1)


def test_a_saved_replay_loads_with_the_same_answers(scores, tmp_path):
    replaced = scores.archive.replay(scores.old, out=tmp_path / "out")
    scores.archive.replay(scores.new, out=tmp_path / "out")
    with pytest.raises(va.VerdictAnalyticsError, match="was replaced"):
        replaced.transitions()
    loaded = va.load_replay((tmp_path / "out").rename(tmp_path / "moved"))
    assert loaded.summary() == scores.result.summary()
    assert loaded.traces.equals(scores.result.traces) and loaded.decisions.equals(scores.result.decisions)
    assert loaded.rule_hits().equals(scores.result.rule_hits()) and len(loaded.diff()[0]) == 3
    index = json.loads((tmp_path / "moved/replay.json").read_text())
    assert [index["model_hash"], *index["recorded_hashes"]] == [va.load_model(m).hash for m in (scores.new, scores.old)]
    next((tmp_path / "moved/decisions").iterdir()).unlink()
    with pytest.raises(va.VerdictAnalyticsError, match=r"decisions/.*parquet is missing"):
        va.load_replay(tmp_path / "moved")
    with pytest.raises(va.VerdictAnalyticsError, match="holds other files"):
        loaded.save(scores.archive.path)


def test_no_traces_is_an_empty_result_that_fails_the_gate(scores):
    with pytest.warns(va.VerdictAnalyticsWarning, match="no traces to replay"):
        result = scores.archive.where(since="2030-01-01").replay(scores.new)
    assert (result.summary()["traces"], result.share_at_risk()) == (0, 1)
    names = "transitions flips deltas causes rule_hits agent_calls paths missing_fields decision_summary"
    assert all(getattr(result, name)().is_empty() for name in names.split())


def test_a_sweep_moves_both_sides_of_a_boundary(scores):
    swept = scores.archive.sweep(scores.old, "band", range(700, 761, 30), literal=700)
    assert swept.outcomes["value", "outcome", "share"].rows() == [
        (700, "no", 0.25),
        (700, "yes", 0.75),
        (730, "no", 0.625),
        (730, "yes", 0.375),
        (760, "no", 1),
    ]
    assert swept.summary()["changed"].to_list() == [0, 3, 6]
    assert swept.model(760).evaluate({"x": {"score": 755}}).outputs == {"offer": "no"}


def test_a_sweep_of_one_cell_shows_the_overlap_that_it_makes(scores):
    with pytest.warns(va.VerdictAnalyticsWarning, match="pass literal=700"):
        swept = scores.archive.sweep(scores.old, "band", [690], rule=1, outcome="band")
    assert swept.outcomes["status", "outcome", "traces"].rows() == [
        ("answered", "high", 6),
        ("answered", "low", 1),
        ("failed", None, 1),
    ]


@pytest.mark.parametrize(
    ("text", "literal", "value", "expected"),
    [
        ('if x in [5..50] then "5" else x5 - 5', 5, 0.1 + 0.2, 'if x in [0.3..50] then "5" else x5 - 0.3'),
        ("x in [-5..5]", -5, -7, "x in [-7..5]"),
        ("x in [1..5.0]", 5, 6, "x in [1..6]"),
        ("x * 0.5", None, 2, "x * 2"),
    ],
)
@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_which_numbers_a_sweep_replaces(tmp_path, text, literal, value, expected):
    program = va.load_model(saved(tmp_path, decision("d", text)))._program
    assert Knob(program, "d", None, None, "", literal).set_to(value).decisions[0].logic.text == expected


def test_the_commands(scores):
    def run(command, model, *flags):
        with quietly():
            return CliRunner().invoke(app, [command, str(scores.archive.path), str(model), *flags])

    passed = run("replay", scores.new, "--fail-above", "0.375")
    assert passed.exit_code == 0 and ">= 700 -> >= 730" in passed.stdout and "Gate passed" in passed.stderr
    assert run("replay", scores.new, "--fail-above", "0.37").exit_code == 3
    assert run("replay", scores.new, "--fail-above", "1", "--since", "2030-01-01").exit_code == 3
    assert run("replay", scores.new, "--fail-above", "2").exit_code == 2
    swept = run("sweep", scores.old, "band", "700:730:30", "--literal", "700", "--format", "json")
    assert pl.DataFrame(json.loads(swept.stdout))["value", "traces"].rows() == [(700, 2), (700, 6), (730, 5), (730, 3)]


def test_values_of_several_types_keep_apart():
    assert plain(pl.Series(['"a"', "7", "null", "[1]"]))[0].to_list() == ["a", "7", None, "[1]"]
    assert plain(pl.Series(['"7"', "7"]))[0].to_list() == ['"7"', "7"]
