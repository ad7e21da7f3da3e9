import json

import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_ratio, selection_rate
from scipy.stats import binomtest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.model.documents import context, decision, table
from tests.replay.recording import quietly, recorded, saved
from verdict_analytics.cli import app


def by_fairlearn(lender, policy):
    grouped = {key: group for key, group in lender.groups.items() if group}
    approved = [int(lender.reference.decide(policy, lender.cases[k])["routing"][0] == "auto-approve") for k in grouped]
    given = {"y_true": approved, "y_pred": approved, "sensitive_features": list(grouped.values())}
    return MetricFrame(metrics=selection_rate, **given).by_group.to_dict(), demographic_parity_ratio(**given)


def test_rates_and_ratio_are_fairlearns_and_intervals_scipys(lender):
    missing = list(lender.groups.values()).count(None)
    with pytest.warns(va.VerdictAnalyticsWarning, match=f"{missing} of 2,000 traces have no value of `group`"):
        found = lender.archive.fairness("group", "Routing", "auto-approve")
    rates, ratio = by_fairlearn(lender, lender.reference.CURRENT)
    assert dict(found["group", "rate"].rows()[:-1]) == pytest.approx(rates)
    assert found["impact_ratio"].min() == pytest.approx(ratio)
    assert found["group", "traces", "impact_ratio", "note"].row(-1) == (None, missing, None, "no group")
    for row in found.iter_rows(named=True):
        interval = binomtest(row["favourable"], row["traces"]).proportion_ci(method="wilson")
        assert (row["rate_low"], row["rate_high"]) == pytest.approx(tuple(interval))


def test_a_replay_has_both_sides_and_counts_stale_answers(lender):
    reference = lender.reference
    expected = reference.replay(reference.CURRENT, reference.CANDIDATE, list(lender.cases.values()))
    result = lender.archive.replay(lender.folder / "candidate.dmn")
    with pytest.warns(va.VerdictAnalyticsWarning) as told:
        found = result.fairness("group", "routing", "auto-approve")
    assert f"stale in {expected['agent_stale']} traces" in str(told[0].message)
    assert found["depends_on_agent"].sum() == expected["depends_on_agent"]
    for side, policy in (("", reference.CANDIDATE), ("_before", reference.CURRENT)):
        rates, ratio = by_fairlearn(lender, policy)
        assert dict(found["group", f"rate{side}"].rows()[:-1]) == pytest.approx(rates)
        assert found[f"impact_ratio{side}"].min() == pytest.approx(ratio)
    drawn = found.chart()._repr_html_()
    assert all(text in drawn for text in ("north", "(no group)", "Rings are the rates before", "is stale"))


def offers(folder, overlap=90):
    """Scores of 50 or more are approved, 0 gives null, and from `overlap` on two rules of a UNIQUE table match."""
    status = table("U", [">= 50", '"yes"'], ["(0..50)", '"no"'], [f">= {overlap}", '"no"'], inputs=["x.score"])
    flags = table("C", ["< 50", '"low"'], inputs=["x.score"])
    offer = context(("status", status), ("rate", "x.score / 10"))
    return saved(folder, decision("offer", offer), decision("flags", flags, "offer"))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offers")
    scores = {"a": [60] * 15 + [10] * 14 + [0, 95], "b": [80] * 6 + [10] * 24, "<c>": [60] * 29}
    return recorded(folder, offers(folder), [{"x": {"g": g, "score": s}} for g, each in scores.items() for s in each])


def test_a_small_group_is_never_the_highest_and_failures_are_counted(small):
    with pytest.warns(va.VerdictAnalyticsWarning, match="Left out: 1 trace with no result of offer"):
        found = small.fairness("x.g", "offer.status", "yes")
    assert found["group", "traces", "favourable", "impact_ratio", "left_out", "note"].rows() == [
        ("<c>", 29, 29, 2.0, 0, "under 30 traces"),
        ("a", 30, 15, 1.0, 1, "highest rate"),
        ("b", 30, 6, 0.4, 0, None),
    ]
    drawn = small.chart("fairness", by="x.g", decision="offer.status", favourable="yes")._repr_html_()
    assert "&lt;c&gt;" in drawn
    assert "20% of 30 · ratio 0.40" in drawn
    assert "Left out: 1 trace" in drawn


def test_traces_that_newly_fail_leave_both_sides(small, tmp_path):
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"Left out of both sides: 7 traces \(6 newly failing, 1 with"):
        found = small.replay(offers(tmp_path, 70)).fairness("x.g", "offer.status", "yes")
    assert found["traces", "rate", "rate_before", "left_out"].rows()[1:] == [(30, 0.5, 0.5, 1), (24, 0, 0, 6)]


@pytest.mark.parametrize(
    ("field", "value", "counts"),
    [
        ("flags", [], [29, 15, 6]),
        ("offer.status", ["yes", "no"], [29, 29, 30]),
        ("offer.status", None, [0, 1, 0]),
        ("offer.rate", 8.0, [0, 0, 6]),
        ("offer.rate", "8", [0, 0, 6]),
    ],
)
def test_any_kind_of_result_can_be_the_favourable_one(small, field, value, counts):
    with quietly():
        assert small.fairness("x.g", field, value)["favourable"].to_list() == counts


def test_a_result_that_only_other_traces_have_gives_rates_of_zero(small):
    with pytest.warns(va.VerdictAnalyticsWarning, match="There is no impact ratio"):
        found = small.where(condition='"x.score" = 10').fairness("\"x.g\" = 'a'", "offer.status", "yes")
    assert found["group", "rate", "rate_low", "impact_ratio"].rows() == [(False, 0, 0, None), (True, 0, 0, None)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("x.g", "offer.status", "Yes"), """never gives 'Yes'. It gives: "no", "yes", null"""),
        (("x.g", "offer", "yes"), "name it, as in offer.rate"),
        (("x.gg", "offer.status", "yes"), 'Did you mean: "x.g"'),
        (("x.g", "ofer", "yes"), "Did you mean: offer"),
        (("flags", "offer.status", "yes"), "is a list or a context"),
    ],
)
def test_mistakes_name_what_there_is(small, arguments, message):
    with quietly(), pytest.raises(va.VerdictAnalyticsError, match=message):
        small.fairness(*arguments)


def test_hidden_inputs_are_no_group(lender):
    with pytest.warns(va.VerdictAnalyticsWarning) as told:
        found = lender.masked.fairness('"Loan.amount" > 100000', "routing", "auto-approve")
    summaries = sum(case["mode"] == "summary" for case in lender.hidden.values())
    assert found["group", "traces"].row(-1) == (None, summaries)
    assert f"{summaries} of 500 traces are in summary mode" in str(told[0].message)


def test_the_command(small, tmp_path):
    words = ["fairness", str(small.path), "x.g", "offer.status", "yes", "no", "--format", "json"]
    with quietly():
        done = CliRunner().invoke(app, [*words, "--replay", str(offers(tmp_path, 70))])
    assert [(row["favourable"], row["left_out"]) for row in json.loads(done.stdout)] == [(29, 0), (29, 1), (24, 6)]
