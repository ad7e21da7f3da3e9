import math
import random

import polars as pl
import pytest

import verdict_analytics as va
from tests.analysis.evaluated import evaluated
from tests.builders import archive_of, at, node, table_node, trace
from tests.model.documents import decision, document, table
from verdict_analytics.analysis.compare.significance import chi_squared_tail

APRIL = 30 * 86400  # after the builders' start, in March


def psi(*pairs):
    return sum((after - before) * math.log(after / before) for before, after in pairs)


def by_name(frame):
    assert not frame.select(pl.any_horizontal(pl.col(pl.Float64).is_nan().any())).item()
    return {row["name"]: row for row in frame.iter_rows(named=True)}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """400 traces in March and 400 in April."""
    rng = random.Random(1)

    def one(n, later):
        inputs = {
            "score": n // 2 if later else n,  # April has only the lower five deciles of March
            "channel": "app" if later and n % 4 == 0 else "web",
            "phone": None if n % (2 if later else 10) == 0 else True,
            "debt": -5 if later and n < 100 else 0 if n < 380 else n,
            "noise": rng.random(),
            "constant": 1,
            "ref": f"ref {later}{n}",
        }
        rule = "high" if n % 10 < (6 if later else 2) else "low"
        return trace(table_node("d", rule, output=rule, inputs=inputs), when=n + later * APRIL)

    return archive_of(tmp_path_factory.mktemp("drift"), *(one(n, later) for later in (0, 1) for n in range(400)))


def test_drift_finds_what_was_planted_and_nothing_else(planted):
    frame = planted.drift("2026-03", "2026-04")
    rows, empty = by_name(frame), 0.5 / 400
    expected = {
        "score": psi(*[(0.1, 0.2)] * 5, *[(0.1, empty)] * 5),
        "debt": psi((empty, 0.25), (0.95, 0.7), (0.05, 0.05)),
        "channel": psi((1, 0.75), (empty, 0.25)),
        "phone": psi((0.1, 0.5), (0.9, 0.5)),
        **dict.fromkeys(("d", "d: high", "d: low"), psi((0.2, 0.6), (0.8, 0.4))),
    }
    ranked = frame.drop_nulls("rank")
    assert dict(ranked.select("name", "psi").rows()) == pytest.approx(expected)
    assert ranked["name"].to_list() == list(expected)
    assert ranked["rank"].to_list() == [1, 2, 3, 4, 5, 6, 7]
    assert [rows["channel"][key] for key in ("value", "after_share", "note")] == ['"app"', 0.25, 'new: "app"']
    assert [rows["phone"][key] for key in ("value", "before_count", "shift")] == ["null", 400, "major"]
    assert rows["noise"]["shift"] == "none"
    assert (rows["constant"]["psi"], rows["constant"]["note"]) == (0, "constant")
    assert (rows["ref"]["psi"], rows["ref"]["note"]) == (None, "nearly every value differs")


def test_the_bins_add_up_and_every_spelling_of_the_sides_agrees(planted):
    bins = planted.drift(at="2026-04-01", detail=True).filter(name="score")
    assert bins["value"].to_list()[:2] + bins["value"].to_list()[-1:] == ["<= 39", "(39..79]", "> 359"]
    assert (bins["before_count"].to_list(), bins["after_count"].to_list()) == ([40] * 10, [80] * 5 + [0] * 5)
    by_views = planted.drift(planted.where(until="2026-04-01"), "2026-04-01..")
    assert by_views.equals(planted.drift("2026-03-05", "2026-04..2026-05"))
    assert bins["psi"].sum() == pytest.approx(by_views["psi"][0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Say what to compare"),
        ({"before": "2026-03", "after": "2026-03"}, "select the same"),
        ({"at": at(10)}, "`before` .* has 10 traces"),
        ({"at": "2031-01-01"}, "`after` .* has 0 traces"),
        ({"at": "soon"}, "at='soon' is not a date"),
        ({"before": "2026-13", "after": "2026-04"}, "not in the calendar"),
        ({"before": "03/2026", "after": "2026-04"}, "Cannot compare"),
        ({"before": "ffff", "after": "2026-04"}, "Unknown model hash"),
    ],
)
def test_sides_that_cannot_be_compared(planted, arguments, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        planted.drift(**arguments)


def test_the_view_narrows_both_sides_and_an_overlap_is_said(planted):
    assert set(planted.where(since=at(300)).drift("2026-03", planted.where(since="2026-04-01"))["before_count"]) == {
        100
    }
    with pytest.warns(va.VerdictAnalyticsWarning, match="400 traces are on both sides"):
        planted.drift("2026-03", planted)


def test_what_a_trace_does_not_show_is_not_a_null(tmp_path):
    values = [n % 2 for n in range(60)] + ["[redacted]"] * 40
    archive = archive_of(tmp_path, *(trace(node("d", inputs={"x": x}), when=n) for n, x in enumerate(values)))
    with pytest.warns(va.VerdictAnalyticsWarning, match="Redacted"):
        halves, late = (by_name(archive.drift(at=at(split)))["x"] for split in (30, 50))
    assert (halves["psi"], halves["after_count"]) == (0, 30)
    assert (late["psi"], late["rank"], late["note"]) == (None, None, "fewer than 20 values on one side")


def test_across_versions_a_rule_is_known_by_its_conditions_and_not_its_id(tmp_path):
    old = table("F", ["< 10", "1"], [">= 50", "1"], ids=("r1", "r2"))
    new = table("F", ["< 0", "1"], ["< 10", "1"], [">= 80", "1"], ids=("r1", "r2", "r3"))
    for start, logic in ((0, old), (100, new)):
        archive = evaluated(tmp_path, document(decision("d", logic)), [{"x": x} for x in range(100)], start=start)
    hashes = archive.sql("select model_hash[:8] from traces group by all order by min(started_at)").to_series()
    rules = archive.drift(*hashes).filter(kind="rule")
    assert {row[0]: row[1:] for row in rules.select("value", "before_share", "after_share", "psi").rows()} == {
        "x < 10": (0.1, 0.1, 0),
        "x >= 50": (0.5, None, None),
        "x >= 80": (None, 0.2, None),
        "no rule matched": (0.4, 0.7, pytest.approx(psi((0.4, 0.7), (0.6, 0.3)))),
    }


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """Every loan turns from card to payday in April. Only `lag`, among the dates, moves against the clock."""
    rng = random.Random(2)

    def one(n, later):
        when = n * 7200 + later * APRIL
        loans = [{"type": "payday" if later else "card", "owed": rng.randrange(10**6)} for _ in range(1 + n % 2)]
        dates = {"applied": at(when - n % 3 * 86400)[:10], "lag": at(when - (9 if later else 2) * 86400)[:10]}
        dates |= {"sent": at(when - n % 5), "epoch": 1772704800 + when - n % 5, "tariff": "2020-01-01"}
        return trace(
            table_node("d", "r1", output=1, inputs={"A": {"loans": loans, **dates}}) | {"decision_name": "Dee"},
            when=when,
        )

    return archive_of(tmp_path_factory.mktemp("lists"), *(one(n, later) for later in (0, 1) for n in range(150)))


def test_the_items_of_a_list_are_compared_and_the_list_itself_has_no_verdict(listed):
    rows = by_name(listed.drift("2026-03", "2026-04"))
    assert [rows["A.loans[].type"][key] for key in ("shift", "before_count")] == ["major", 225]
    assert rows["A.loans[].type"]["note"] == 'new: "payday"; gone: "card"'
    assert (rows["A.loans[].owed"]["shift"], rows["count(A.loans)"]["psi"]) == ("none", 0)
    assert (rows["A.loans"]["shift"], rows["A.loans"]["psi"]) == (None, None)


def test_a_field_of_mostly_rare_values_is_not_said_to_be_stable(tmp_path):
    values = [[] if n % 5 == 0 else f"ref {n}" for n in range(100)]
    archive = archive_of(tmp_path, *(trace(node("d", inputs={"x": x}), when=n) for n, x in enumerate(values)))
    row = by_name(archive.drift(at=at(50)))["x"]
    assert (row["psi"], row["shift"], row["note"]) == (None, None, "most values are rare, and were not compared")


def test_a_field_that_follows_the_clock_is_compared_as_its_distance_from_the_start(listed):
    rows = by_name(listed.drift("2026-03", "2026-04"))
    assert [rows[f"A.{name}"]["psi"] for name in ("applied", "sent", "epoch", "tariff")] == [0, 0, 0, 0]
    assert rows["A.applied"]["note"] == "follows the clock, so compared as days after the trace's start"
    assert rows["A.tariff"]["note"] == "constant"
    bins = listed.drift("2026-03", "2026-04", detail=True).filter(name="A.lag")
    assert bins.select("value", "before_count", "after_count").rows() == [("-9", 0, 150), ("-2", 150, 0)]


def test_ignore_takes_a_field_with_all_beneath_it_or_a_decision_with_its_rules(listed):
    names = set(listed.drift("2026-03", "2026-04", ignore=["A.loans", "A.lag", "A.loans[].type", "Dee"])["name"])
    assert names == {"A.applied", "A.sent", "A.epoch", "A.tariff"}
    with pytest.raises(va.VerdictAnalyticsError, match=r"Did you mean: A\.applied"):
        listed.drift("2026-03", "2026-04", ignore="A.aplied")


def test_a_side_can_be_a_condition_and_a_label_is_compared_only_when_named(tmp_path):
    archive = archive_of(tmp_path, *(trace(node("d", output=n % 2, inputs={"x": n % 2}), when=n) for n in range(60)))
    archive.add_labels(archive.sql("select trace_id, x = 1 as bad from cases order by started_at limit 50"))
    sides = [archive.where(condition=f"d = {n}") for n in (0, 1)]
    assert set(archive.drift(*sides)["name"]) == {"x", "d"}
    row = by_name(archive.drift(*sides, labels="bad"))["bad"]
    assert (row["kind"], row["shift"], row["before_count"], row["after_count"]) == ("label", "major", 25, 25)
    assert archive.contrast(sides[1], labels=["bad"]).filter(kind="label")["condition"].to_list() == ["true"]


@pytest.mark.parametrize(("statistic", "freedom"), [(3.841, 1), (5.991, 2), (7.815, 3), (16.919, 9), (67.505, 50)])
def test_the_tail_matches_published_critical_values(statistic, freedom):
    assert chi_squared_tail(statistic, freedom) == pytest.approx(0.05, abs=1e-4)
