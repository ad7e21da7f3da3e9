from itertools import product

import pytest

import verdict_analytics as va
from tests.analysis.evaluated import evaluated
from tests.builders import archive_of, table_node, trace
from tests.model.documents import bkm, context, decision, document, table

REQUESTS = [{"x": x} for x in range(10)]
RANKED = ({"values": '"decline", "refer", "approve"'},)


def rules(policy, *rows, **options):
    return table(policy, *rows, ids="abcd", **options)


def health(archive, decision_id):
    frame = archive.rule_health().filter(decision_id=decision_id)
    return {row[0]: row[1:] for row in frame.select("rule_id", "status", "hits", "wins", "beaten_by").rows()}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    overlapping = ([">= 8", "1"], [">= 5", "2"], ["< 5", "3"])
    model = document(
        decision(
            "priority", rules("P", [">= 8", '"refer"'], [">= 5", '"decline"'], ["-", '"approve"'], outputs=RANKED)
        ),
        decision("unranked", rules("P", *overlapping)),
        decision("computed", rules("P", [">= 8", "string(x)"], ["-", '"refer"'], outputs=RANKED)),
        decision("first", rules("F", [">= 5", "1"], [">= 8", "2"], ["> 99", "3"], ["-", "4"])),
        decision("greatest", rules("C>", *overlapping)),
        decision("sum", rules("C+", *overlapping)),
        decision("nested", context(("inner", rules("F", ["> 99", "1"], ["-", "2"])))),
        decision("caller", "called(x)", knowledge=["called"]),
        bkms=[bkm("called", ["x"], rules("F", ["> 99", "1"], ["< 9", "2"]))],
    )
    with pytest.warns(va.VerdictAnalyticsWarning, match="rule order applies"):
        return evaluated(tmp_path_factory.mktemp("health"), model, REQUESTS)


def ok(hits, wins=None, beaten_by=None):
    return "ok", hits, hits if wins is None else wins, beaten_by


@pytest.mark.parametrize(
    ("decision_id", "expected"),
    [
        ("priority", {"a": ("never_wins", 2, 0, "b"), "b": ok(5), "c": ok(10, 5, "b")}),
        ("unranked", {"a": ok(2), "b": ok(5, 3, "a"), "c": ok(5)}),
        ("computed", {"a": ("unknown", 2, None, None), "b": ("ok", 10, None, None)}),
        ("first", {"a": ok(5), "b": ("shadowed", 0, 0, "a"), "c": ("dead", 0, 0, None), "d": ok(5)}),
        ("greatest", {"a": ("never_wins", 2, 0, "b"), "b": ok(5), "c": ok(5)}),
        ("sum", {"a": ok(2), "b": ok(5), "c": ok(5)}),
        ("nested", {"a": ("unknown", 0, 0, None), "b": ok(10)}),
        ("called", {"a": ("unknown", 0, 0, None), "b": ok(9)}),
    ],
)
def test_winning_follows_the_hit_policy(archive, decision_id, expected):
    assert health(archive, decision_id) == expected


def test_a_rule_that_only_matches_in_an_overlap_never_wins(tmp_path):
    archive = evaluated(tmp_path, document(decision("d", rules("U", [">= 8", "1"], [">= 0", "2"]))), REQUESTS)
    assert health(archive, "d") == {"a": ("never_wins", 2, 0, None), "b": ok(10, 8)}


def test_without_the_model_a_winner_is_not_guessed(tmp_path):
    archive = archive_of(
        tmp_path, trace(table_node("d", "a", "b", policy="P")), trace(table_node("d", "b", policy="P"))
    )
    with pytest.warns(va.VerdictAnalyticsWarning, match="not in the archive"):
        assert health(archive, "d") == {"a": ("unknown", 1, None, None), "b": ("ok", 2, None, None)}


def test_gaps_are_the_regions_that_no_rule_covers(tmp_path):
    holes = table("F", ["< 3", "-", "1"], ["[6..16]", "-", "1"], [">= 17", '"a"', "1"], inputs=("x", "y"))
    model = document(
        decision("holes", holes, inputs=("x", "y")),
        decision("listed", table("U", ['"a"', "1"], inputs=("y",), outputs=({"default_value": "0"},)), inputs=("y",)),
        decision("whole", table("U", ["-", "1"])),
        inputs=("x", "y"),
    )
    archive = evaluated(tmp_path, model, [{"x": x, "y": y} for x, y in product(range(20), ["a", "b", None])])
    assert archive.rule_gaps().select(
        "decision_id", "result", "conditions", "evaluations", "matched_inside"
    ).rows() == [
        ("listed", "defaulted", 'y: "b", null', 40, 0),
        ("holes", "unmatched", 'x: [3..5]; y: "a", "b", null', 9, 0),
        ("holes", "unmatched", 'x: [17..19]; y: "b", null', 6, 0),
    ]
    detail = archive.rule_gaps("listed", detail=True)
    assert detail.select("conditions", "share").rows() == [('y: "b"', 1 / 3), ("y: null", 1 / 3)]
    assert detail.schema == archive.rule_gaps("whole").schema == archive.rule_gaps("holes").schema
    assert archive.rule_gaps("whole").is_empty()
    assert set(archive.rule_health()["status"]) == {"ok"}
    with pytest.raises(va.VerdictAnalyticsError, match=r"Did you mean: .*holes"):
        archive.rule_gaps("hole")


def test_a_table_called_from_feel_has_its_gap_under_its_own_name(archive):
    assert archive.rule_gaps().select("decision_id", "conditions").rows() == [("called", "x: 9")]


def test_a_stale_default_and_a_rerun_are_no_gaps_and_summary_mode_is_said(tmp_path):
    rerun = table_node("d", input_values={"x": 1})
    agent = {"decision_id": "ask", "node_kind": "agentDecision", "duration_ns": 1, "children": [rerun]}
    archive = archive_of(
        tmp_path,
        trace(table_node("d", "a", defaulted=True, input_values={"x": 2})),
        trace(table_node("d", input_values={"x": 1}), agent | {"annotations": {"fallback_used": True}}),
        trace(table_node("d")),
    )
    for detail in (False, True):
        assert archive.rule_gaps(detail=detail).select("conditions", "evaluations", "share").rows() == [
            ("(inputs not recorded)", 1, 1 / 3),
            ("x: 1", 1, 1 / 3),
        ]


def test_an_empty_result_of_a_collecting_table_is_no_gap(tmp_path):
    flags, band = table("C", ["> 5", '"high"']), table("U", ["> 5", '"high"'])
    model = document(decision("flags", flags), decision("band", band) | {"id": "band", "name": "The Band"})
    archive = evaluated(tmp_path, model, [{"x": 1}, {"x": 2}, {"x": 9}])
    assert archive.default_rates().select("decision_id", "unmatched", "empty").rows() == [
        ("band", 2, 0),
        ("flags", 2, 2),
    ]
    assert archive.rule_gaps().select("decision_id", "conditions").rows() == [("band", "x: [1..2]")]
    assert archive.rule_gaps("The Band").equals(archive.rule_gaps())
    assert archive.rule_gaps("flags").is_empty()
