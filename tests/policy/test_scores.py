"""`compare`, `grid` and `rule_value`, against calculations that share no code with them."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from itertools import count, product
from statistics import fmean, median

import polars as pl
import pytest

import verdict_analytics as va
from tests import builders
from tests.cli.test_commands import printed
from tests.model.documents import bkm, decision, table
from tests.policy.claims import REQUESTS, RULES, decide, saved_model
from tests.replay.recording import recorded, saved, summary_mode, traces
from verdict_analytics import progress
from verdict_analytics.policy.scores import replays
from verdict_analytics.replay.run import job

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")

METRICS = {
    "approval": "avg((routing = 'auto-approve')::int)",
    "bad_rate": "avg(bad) filter (routing = 'auto-approve')",
    "lent": """sum("Loan.amount") filter (routing <> 'decline')""",
    "typical": "median(repayment)",
}
CLAIM_METRICS = {
    "reviews": "count(*) filter (offer.status = 'review')",
    "paid": """sum("offer.paid") filter ("offer.status" = 'pay')""",
    "flagged": "coalesce(sum(len(flags)), 0)",
}


def by_hand(reference, cases, policy):
    now = [{key: each for key, each in reference.decide(policy, case).items() if key != "ratio"} for case in cases]
    routed = [(case, each["routing"][0]) for case, each in zip(cases, now, strict=True)]
    changed = [case for case, to in routed if to != reference.decide(reference.CURRENT, case)["routing"][0]]
    counts = reference.replay(reference.CURRENT, policy, cases)
    return {name: counts[name] for name in ("traces", "changed", "failed", "unreplayable", "depends_on_agent")} | {
        "unlabelled_changed": sum("bad" not in case for case in changed),
        "approval": fmean(to == "auto-approve" for _, to in routed),
        "bad_rate": fmean(case["bad"] for case, to in routed if to == "auto-approve" and "bad" in case),
        "lent": sum(case["Loan"]["amount"] for case, to in routed if to != "decline"),
        "typical": median(each["repayment"][0] for each in now),
    }


def assert_agrees(row, expected):
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def claim_metrics(**settings):
    offers = [decide(request, **settings)[0] for request in REQUESTS]
    return {
        "changed": sum(offer != decide(request)[0] for offer, request in zip(offers, REQUESTS, strict=True)),
        "reviews": sum(offer["status"] == "review" for offer in offers),
        "paid": sum(offer["paid"] or 0 for offer in offers if offer["status"] == "pay"),
        "flagged": sum(len(offer["flags"]) for offer in offers),
    }


def test_compare_equals_the_simulation_however_the_work_is_cut(lender, reference, tmp_path, monkeypatch):
    policies = {"live": reference.CURRENT, "strict": reference.CANDIDATE, "cheap": reference.Policy(rate="0.01")}
    for name, policy in policies.items():
        (tmp_path / name).write_bytes(policy.dmn())
    models = {name: tmp_path / name for name in policies}
    with pytest.warns(va.VerdictAnalyticsWarning, match="'bad_rate' reads bad, which"):
        scores = lender.archive.compare(models, METRICS)
    assert scores["labelled_share"][0] == fmean("bad" in case for case in lender.cases)
    assert scores["model", "live"].rows() == [("live", True), ("strict", False), ("cheap", False)]
    for row, policy in zip(scores.iter_rows(named=True), policies.values(), strict=True):
        assert_agrees(row, by_hand(reference, lender.cases, policy))
    assert scores["unlabelled_changed"][2] > 0
    monkeypatch.setattr(job, "TASK_TRACES", 100)
    monkeypatch.setattr(replays, "GROUP_BYTES", 1)
    with ThreadPoolExecutor(1) as executor:
        assert lender.archive.compare(models, METRICS, executor=executor).equals(scores)


def test_grid_equals_the_simulation_when_two_knobs_share_a_cell(lender, reference):
    # With `good` at 740, a knob that moved after it would move that 740 too.
    knobs = {
        "good": {"decision": "credit_rating", "literal": 670, "values": [670, 740]},
        "excellent": {"decision": "Credit Rating", "literal": 740, "values": range(780, 810, 20)},
        "comfortable": {"decision": "affordability", "literal": 0.3, "values": [0.3, 0.4]},
    }
    scores = lender.archive.grid(lender.live, knobs, METRICS)
    assert scores[list(knobs)].rows() == list(product([670, 740], [780, 800], [0.3, 0.4]))
    for row in scores.iter_rows(named=True):
        policy = reference.Policy(row["excellent"], row["good"], str(row["comfortable"]))
        assert_agrees(row, by_hand(reference, lender.cases, policy))
    assert scores.model(good=740, excellent=800, comfortable=0.4).hash == reference.model_hash(policy)


def test_rule_value_equals_the_simulation_without_each_routing_rule(lender, reference):
    def routing(case, without):
        found = reference.decide(reference.CURRENT, case)
        tier, afford = found["risk_tier"][0], found["affordability"][0]
        tests = [afford == "unaffordable", tier == "high", (tier, afford) == ("low", "comfortable"), True]
        rules = enumerate(zip(tests, ["decline", "decline", "auto-approve", "manual-review"], strict=True), 1)
        return next((result for position, (holds, result) in rules if holds and position != without), None)

    rules = lender.archive.rule_value(lender.live, {"declines": "count(*) filter (routing = 'decline')"})
    assert dict(rules["rule_id", "hits"].rows()) == reference.totals(reference.CURRENT, lender.cases)["rule_hits"]
    live = [reference.decide(reference.CURRENT, case)["routing"][0] for case in lender.cases]
    for row in rules.filter(decision_id="routing").iter_rows(named=True):
        now = [routing(case, row["position"]) for case in lender.cases]
        assert row["changed"] == sum(a != b for a, b in zip(live, now, strict=True)) > 0
        assert (row["declines"], row["declines_change"]) == (n := now.count("decline"), n - live.count("decline"))
        assert row["newly_null"] == now.count(None)
    # With no rule for it a score is "poor" by default, so that rule alone decides nothing.
    assert rules.filter(rule_id="credit_rating_r4")["changed", "agent_stale"].row(0) == (0, 0)


def test_all_three_work_with_collect_tables_a_bkm_dates_and_a_context(claims):
    other = saved_model(claims.folder, 3000, 30)
    scores = claims.archive.compare([claims.live, other], CLAIM_METRICS)
    assert_agrees(scores.row(0, named=True), claim_metrics())
    assert_agrees(scores.row(1, named=True), claim_metrics(large=3000, limit=30))
    knobs = {"limit": {"decision": "Offer.status", "literal": 40, "values": [20, 30, 99]}}
    for row in claims.archive.grid(claims.live, knobs, CLAIM_METRICS).iter_rows(named=True):
        assert_agrees(row, claim_metrics(limit=row["limit"]))
    rules = claims.archive.rule_value(claims.live, CLAIM_METRICS)
    assert rules["rule_id"].to_list() == RULES
    for row in rules.iter_rows(named=True):
        hits = sum(row["rule_id"] in decide(request)[1] for request in REQUESTS)
        assert_agrees(row, claim_metrics(without=row["rule_id"]) | {"hits": hits})


def test_a_rate_that_rises_because_results_turn_null_says_so(tmp_path):
    model = saved(tmp_path, decision("d", table("F", ["> 2", '"yes"'], ["-", '"no"'])))
    with pytest.warns(va.VerdictAnalyticsWarning, match="In 1 row, .* becomes null"):
        rules = recorded(tmp_path, model, [1, 2, 3, 4]).rule_value(model, {"yes": "avg((d = 'yes')::int)"})
    assert rules["yes", "newly_null"].rows() == [(0, 0), (1, 2)]


@pytest.mark.parametrize(
    ("share", "narrowed"),
    [
        ("avg((d = 'yes')::int)", (1, False, "gives new nulls")),
        ("avg((coalesce(D, 'none') = 'yes')::int)", (0.5, True, None)),
        ("avg(ifnull(d = 'yes', false)::int)", (0.5, True, None)),
        ("avg((d is not null and d = 'yes')::int)", (0.5, True, None)),
        ("avg((d is not distinct from 'yes')::int)", (0.5, True, None)),
        ("avg((d = 'yes' and coalesce(x, 0) > 0)::int)", (1, False, "gives new nulls")),
    ],
)
def test_new_nulls_do_not_put_a_model_on_the_frontier_or_push_another_off(tmp_path, share, narrowed):
    model = saved(tmp_path, decision("d", table("F", ["> 2", '"yes"'], ["< 3", '"no"'])))
    knobs = {"floor": {"decision": "d", "literal": 3, "values": [3, 0]}}  # at 0, no rule matches 1 or 2
    metrics = {"share": share, "size": "sum(x)", "uncharted": "max(length(d))"}
    with pytest.warns(va.VerdictAnalyticsWarning, match="becomes null"):
        scores = recorded(tmp_path, model, [1, 2, 3, 4]).grid(model, knobs, metrics)
    chart = scores.chart({"share": "higher", "size": "higher"})
    assert chart.data["share", "frontier", "doubt"].rows() == [(0.5, True, None), narrowed]
    assert ("use coalesce" in chart._repr_html_()) is bool(narrowed[2])


def test_a_rule_is_weighed_against_its_own_model_and_not_the_recording(claims):
    rules = claims.archive.rule_value(saved_model(claims.folder, 99_999), decision="flags")
    assert rules["rule_id", "hits", "changed"].row(0) == ("large", 0, 0)


def test_hits_that_no_node_shows_are_null_and_the_last_rule_can_go(tmp_path):
    fee = bkm("Fee", ["n"], table("F", ["> 1", "5"], inputs=["n"]))
    model = saved(tmp_path, decision("cost", "Fee(x)", knowledge=["Fee"]), bkms=[fee])
    with pytest.warns(va.VerdictAnalyticsWarning, match="`hits` is null for 1 rule"):
        rules = recorded(tmp_path, model, [1, 2, 3]).rule_value(model, {"total": "sum(cost)"})
    assert rules["hits", "changed", "total", "total_change"].rows() == [(None, 2, None, None)]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Scores 0 to 9 twice: once in full, and once in summary mode. Only approved ones have a label."""
    folder = tmp_path_factory.mktemp("mixed")
    model = saved(folder, decision("d", table("U", [">= 5", '"yes"'], ["< 5", '"no"'])))
    records = [*traces(model, range(10)), *map(summary_mode, traces(model, range(10), first=10))]
    archive = builders.archive_of(folder, *records, models=[model])
    approved = archive.sql("select trace_id, (x in (5, 7))::int as bad from cases where d = 'yes' and x is not null")
    archive.add_labels(approved)
    return archive, model


def test_rows_on_different_traces_say_so_and_can_be_made_alike(mixed):
    archive, model = mixed
    knobs, metrics = {"cut": {"decision": "d", "literal": 5, "values": [5, 6]}}, {"yes": "count(*) filter (d = 'yes')"}
    with pytest.warns(va.VerdictAnalyticsWarning) as said:
        scores = archive.grid(model, knobs, metrics)
    assert scores["unreplayable", "measured", "yes"].rows() == [(0, 20, 10), (10, 10, 4)]
    assert scores["live"].to_list() == [True, False]
    text = " ".join(str(each.message) for each in said)
    assert "10 of 20 traces cannot be replayed (input_not_recorded)" in text and "same_traces=True" in text
    alike = archive.grid(model, knobs, metrics, same_traces=True)
    assert alike["unreplayable", "measured", "yes"].rows() == [(0, 10, 5), (10, 10, 4)]
    # The difference is that of the traces that both models answer, and not 5 - 10.
    assert archive.rule_value(model, metrics)["yes", "yes_change"].rows() == [(0, -5), (5, 0)]
    nothing = archive.where(condition="mode = 'summary'").grid(model, knobs, metrics)
    assert nothing["measured", "yes"].rows() == [(10, 5), (0, None)]


def test_the_frontier_leaves_out_what_is_beaten_unlabelled_failing_or_measured_otherwise(mixed):
    archive, model = mixed
    metrics = {"yes": "count(*) filter (d = 'yes')", "losses": "sum(bad) filter (d = 'yes')"}
    better = {"yes": "higher", "losses": "lower"}
    knobs = {"cut": {"decision": "d", "literal": 5, "values": [3, 6, 7, 8, 9, 10]}}
    chart = archive.grid(model, knobs, metrics, same_traces=True).chart(better)
    assert chart.data["cut", "unlabelled_changed", "frontier", "doubt"].rows() == [
        (3, 2, False, "changes unlabelled traces"),
        (6, 0, True, None),
        (7, 0, False, None),
        (8, 0, True, None),
        (9, 0, False, None),
        (10, 0, False, "a metric has no value"),
    ]
    # The live model is no row of this grid, and is drawn all the same.
    assert "live model: yes 5, losses 2" in chart._repr_html_()
    assert set(archive.grid(model, knobs, metrics).chart(better).data["doubt"][:5]) == {"measured on other traces"}
    overlap = {"cut": {"decision": "d", "rule": 2, "values": [6]}}
    failing = archive.grid(model, overlap, metrics, same_traces=True)
    assert failing.chart(better).data["failed", "measured", "doubt"].rows() == [(1, 9, "fails on more traces")]
    with pytest.raises(va.VerdictAnalyticsError, match="Did you mean: losses"):
        failing.chart({"yes": "higher", "loses": "lower"})


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("avg(pionts)", r"'m' cannot be computed for .*pionts.*Did you mean: points"),
        ("avg(x.amount)", 'Did you mean: "x.amount"'),
        ('avg("offer.piad")', 'Did you mean: "offer.paid"'),
        ("points", "not an aggregate"),
        ("avg(", "'m' cannot be computed: syntax error"),
        ("1) from cases; select (2", "more than one expression"),
        ("avg(('points' = '20')::int)", "not with a column. Did you mean: points"),
        ("unnest([1, 2])", "gives 2 rows"),
        (7, "SQL text"),
    ],
)
def test_a_metric_that_fails_names_itself_and_the_near_columns(claims, sql, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        claims.archive.compare([claims.live], {"fine": "count(*)", "m": sql})


def test_a_misspelt_result_in_a_metric_is_not_a_silent_zero(claims):
    with pytest.warns(va.VerdictAnalyticsWarning, match="'reveiw', which no model gave.*They gave: 'pay', 'review'"):
        claims.archive.compare([claims.live], {"m": "count(*) filter (offer.status in ('pay', 'reveiw'))"})


def test_a_check_doubts_a_misspelt_result_too(claims, tmp_path):
    (tmp_path / "c.toml").write_text(
        """[[check]]\nname = "a"\nmetric = "avg((offer.status = 'Review')::int)"\nmax = 1"""
    )
    assert (
        "never 'Review' in these traces. Did you mean 'review'?"
        in claims.archive.check(tmp_path / "c.toml")["message"][0]
    )


def test_a_metric_never_reads_the_recording_of_a_decision_that_the_model_lacks(claims):
    without = saved(claims.folder, decision("offer", "1"))
    with pytest.raises(va.VerdictAnalyticsError, match="'m' cannot be computed for other"):
        claims.archive.compare({"live": claims.live, "other": without}, {"m": "sum(points)"})


KNOB = {"decision": "points", "literal": 5000, "values": [1]}


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"a": KNOB | {"values": range(101)}, "b": KNOB | {"values": range(100)}}, "has 10,100 combinations"),
        ({"a": KNOB | {"values": range(10**9)}}, "has 1,000,000,000 combinations"),
        ({"a": KNOB | {"values": count()}}, "at least 10,001"),
        ({"a": KNOB | {"values": []}}, "`values` of the knob 'a'"),
        ({"a": KNOB | {"values": ["ten"]}}, "knob 'a': 'ten' is not a number"),
        ({"a": KNOB | {"litteral": 1}}, "Did you mean: literal"),
        ({"a": {"values": [1]}}, "no `decision`"),
        ({"a": KNOB, "b": KNOB}, "Two knobs move the same thing"),
        ({"changed": KNOB}, "two columns named 'changed'"),
        ([KNOB], "gives each knob a name"),
    ],
)
def test_a_grid_that_cannot_work_is_refused(claims, knobs, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        claims.archive.grid(claims.live, knobs)


def test_a_long_grid_shows_its_progress(claims, monkeypatch, caplog):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    monkeypatch.setattr(replays, "MAX_GROUP", 1)
    with caplog.at_level(logging.INFO, "verdict_analytics"):
        claims.archive.grid(claims.live, {"a": KNOB | {"values": [1, 2, 3]}})
    assert [text.partition(" after")[0] for text in caplog.messages[-4:]] == [f"Grid: {n}%" for n in (25, 50, 75, 100)]


def test_results_of_several_types_get_one_type_over_all_batches(tmp_path, monkeypatch):
    model = saved(tmp_path, decision("d", 'if x > 1 then x * 1.5 else "none"'))
    recorded(tmp_path, model, [0, 1])
    archive = recorded(tmp_path, model, [1, 2, 3], first=2)
    monkeypatch.setattr(job, "TASK_TRACES", 2)
    metric = "string_agg(d, ' ' order by started_at)"
    assert archive.compare([model], {"m": metric})["m"].item() == '"none" "none" "none" 3 4.5'


def test_the_commands(claims):
    def rows(command, *arguments):
        metric = f"reviews={CLAIM_METRICS['reviews']}"
        return pl.DataFrame(
            json.loads(printed(command, claims.archive.path, *arguments, "--metric", metric, "--format", "json"))
        )

    assert rows("compare", f"now={claims.live}")["model", "reviews"].rows() == [("now", claim_metrics()["reviews"])]
    knobs = ["--knob", "limit decision=offer literal=40 values=20:30:10,99"]
    knobs += ["--knob", """flag decision=flags rule=1 column=1 'values=> 5000, > 6000'"""]
    expected = [(limit, "> 5000, > 6000", claim_metrics(limit=limit)["reviews"]) for limit in (20, 30, 99)]
    assert rows("grid", claims.live, *knobs)["limit", "flag", "reviews"].rows() == expected
    assert rows("rule-value", claims.live, "--decision", "points")["rule_id", "reviews"].rows() == [
        ("for_large", 0),
        ("for_repeat", 0),
    ]
