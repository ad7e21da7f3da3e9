"""`outcome_change`, against the loan simulation and against causes that were planted."""

import json
from collections import Counter
from datetime import timedelta

import pytest

import verdict_analytics as va
from tests import builders
from tests.cli.test_commands import printed
from tests.model.documents import agent, decision, table
from tests.policy.claims import REQUESTS, decide, saved_model
from tests.replay.recording import recorded, saved, summary_mode, traces

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")

CAUSES = ("policy", "traffic", "agent")
SPLIT = "2026-12-01"


def two_periods(reference, folder, earlier, later, policy):
    """The later cases are moved past SPLIT, and decided by `policy`."""
    records = [reference.trace(reference.CURRENT, case) for case in earlier]
    records += [reference.trace(policy, case | {"at": case["at"] + timedelta(100)}) for case in later]
    for name, each in (("old.dmn", reference.CURRENT), ("new.dmn", policy)):
        (folder / name).write_bytes(each.dmn())
    return builders.archive_of(folder, *records, models=[folder / "old.dmn", folder / "new.dmn"])


def shares(reference, policy, cases, **override):
    counts = Counter(reference.decide(policy, case | override)["routing"][0] for case in cases)
    return {value: counts[value] / len(cases) for value in ("decline", "manual-review", "auto-approve")}


def test_it_equals_the_simulation(reference, tmp_path):
    old, new = reference.CURRENT, reference.Policy(rate="0.12", approve_medium=True)
    earlier, later = list(reference.cases(200, 1, old)), list(reference.cases(250, 2, new))
    with pytest.warns(va.VerdictAnalyticsWarning, match="would have asked its agent another question"):
        change = two_periods(reference, tmp_path, earlier, later, new).outcome_change("Routing", at=SPLIT)
    before, after, on_old = (
        shares(reference, old, earlier),
        shares(reference, new, later),
        shares(reference, old, later),
    )
    alone = [shares(reference, old, cases, agent_failed=True) for cases in (earlier, later)]
    assert set(change["output"]) == set(before)
    for value, *found in change["output", "share_before", "share_after", *CAUSES].rows():
        policy, traffic = after[value] - on_old[value], alone[1][value] - alone[0][value]
        rest = after[value] - before[value] - policy - traffic
        assert found == pytest.approx([before[value], after[value], policy, traffic, rest])
    back = reference.replay(new, old, later)
    assert change["agent_stale", "depends_on_agent", "left_out"].row(0) == (
        back["agent_stale"],
        back["depends_on_agent"],
        0,
    )


@pytest.mark.parametrize("cause", CAUSES)
def test_a_planted_cause_lands_in_its_own_column(reference, tmp_path, cause):
    def agreeing(cases):
        tiers = ((case, reference.decide(reference.CURRENT, case)["risk_tier_heuristic"][0]) for case in cases)
        return [case | {"agent_answer": tier} for case, tier in tiers if tier]

    earlier = later = agreeing(reference.cases(120, 3, reference.CURRENT))
    policy = reference.ROUTING_ONLY if cause == "policy" else reference.CURRENT
    if cause == "traffic":
        later = agreeing(c | {"Loan": c["Loan"] | {"amount": c["Loan"]["amount"] * 2}} for c in earlier)
    if cause == "agent":
        later = [case | {"agent_answer": "high"} if n % 3 else case for n, case in enumerate(earlier)]
    change = two_periods(reference, tmp_path, earlier, later, policy).outcome_change("routing", at=SPLIT)
    before, after = shares(reference, reference.CURRENT, earlier), shares(reference, policy, later)
    assert before != after
    for row in change.iter_rows(named=True):
        moved = after[row["output"]] - before[row["output"]]
        assert [row[each] for each in CAUSES] == [pytest.approx(moved) if each == cause else 0 for each in CAUSES]


def test_a_policy_that_acts_through_the_agent_shows_with_the_agent_off(reference, tmp_path):
    new, cases = reference.Policy(good=720), list(reference.cases(150, 4, reference.CURRENT))
    with pytest.warns(va.VerdictAnalyticsWarning, match="may be counted under `agent`. With the agent off"):
        change = two_periods(reference, tmp_path, cases, cases, new).outcome_change("routing", at=SPLIT)
    before, after = (shares(reference, each, cases, agent_failed=True) for each in (reference.CURRENT, new))
    assert before != after
    assert dict(change["output", "policy_agent_off"].rows()) == pytest.approx({v: after[v] - before[v] for v in after})


def test_a_field_of_a_context_in_a_model_with_no_agent(tmp_path):
    old, new = saved_model(tmp_path), saved_model(tmp_path, limit=30)
    recorded(tmp_path, old, REQUESTS[:45])
    archive = recorded(tmp_path, new, REQUESTS[20:], first=100)
    before, on_old, after = (
        sum(decide(request, limit=limit)[0]["status"] == "review" for request in requests) / len(requests)
        for requests, limit in ((REQUESTS[:45], 40), (REQUESTS[20:], 40), (REQUESTS[20:], 30))
    )
    sides = [va.load_model(each).hash[:12] for each in (old, new)]
    change = archive.outcome_change("offer.status", *sides)
    assert change["output", *CAUSES].row(0) == (
        "review",
        pytest.approx(after - on_old),
        pytest.approx(on_old - before),
        None,
    )
    assert f"+{(after - on_old) * 100:.1f} points · the model changed" in change.chart()._repr_html_()
    assert "share of pay in offer.status" in repr(change.chart("pay"))
    with pytest.raises(va.VerdictAnalyticsError, match='It gives: "pay", "review"'):
        change.chart("paid")
    flags = ["--before", sides[0], "--after", sides[1], "--format", "json"]
    assert json.loads(printed("outcome-change", archive.path, "offer.status", *flags)) == change.to_dicts()
    assert archive.chart("outcome_change", decision="offer.status", at=builders.at(100)).data.equals(change)


def cut_at(folder, cut):
    return saved(folder, decision("d", table("U", [f">= {cut}", '"yes"'], [f"< {cut}", '"no"'])))


def split(archive):
    with pytest.warns(va.VerdictAnalyticsWarning) as said:
        change = archive.outcome_change("d", at=builders.at(100))
    return change.filter(output="no").row(0, named=True), " ".join(str(each.message) for each in said)


def test_traces_that_cannot_be_replayed_are_in_no_term(tmp_path):
    recorded(tmp_path, cut_at(tmp_path, 5), range(10))
    recorded(tmp_path, new := cut_at(tmp_path, 7), range(10), first=100)
    row, said = split(recorded(tmp_path, new, [0] * 10, first=200, mode=summary_mode))
    assert [row[name] for name in ("share_after", "policy", "traffic", "recorded_after", "left_out")] == pytest.approx(
        [0.7, 0.2, 0, 0.85, 10]
    )
    assert "Left out of 20 later traces: 10 cannot be replayed on the old model (input_not_recorded)" in said
    assert "differ by up to 15.0 points" in said


def test_with_no_replayable_trace_or_no_old_model_the_shares_stand_unsplit(tmp_path):
    for name, options in {"replayed": {"mode": summary_mode}, "lacks the old model": {"with_model": False}}.items():
        (folder := tmp_path / name).mkdir()
        recorded(folder, cut_at(folder, 5), range(10), **options)
        archive = recorded(folder, cut_at(folder, 7), range(10), first=100, **options)
        row, said = split(archive)
        assert [row[name] for name in ("share_before", "share_after", *CAUSES)] == [0.5, 0.7, None, None, None]
        assert "cannot be split" in said and name in said
        assert "Not split" in archive.outcome_change("d", at=builders.at(100)).chart()._repr_html_()


def test_an_earlier_side_of_two_versions_says_what_that_hides(tmp_path):
    recorded(tmp_path, old := cut_at(tmp_path, 5), [*range(10)] * 3)
    recorded(tmp_path, cut_at(tmp_path, 9), range(10), first=50)
    row, said = split(recorded(tmp_path, old, range(10), first=100))
    assert row["traffic"] == pytest.approx(-0.1)
    assert "10 of 40 earlier traces were not decided by the old model" in said and "up to 10.0 points" in said


def test_sides_that_overlap_say_so(claims):
    with pytest.warns(va.VerdictAnalyticsWarning, match="The two sides share 10 traces"):
        claims.archive.outcome_change("offer.status", f"..{builders.at(30)}", f"{builders.at(20)}..")


def test_an_agent_with_no_fallback_is_not_told_from_traffic(tmp_path):
    model = saved(tmp_path, decision("d", agent()))
    answers = [{"d": answer} for answer in ("yes", "yes", "no", "yes")]
    records = [*traces(model, [1, 2], answers=answers[:2]), *traces(model, [1, 2], answers=answers[2:], first=100)]
    change = builders.archive_of(tmp_path, *records, models=[model]).outcome_change("d", at=builders.at(100))
    assert change["output", *CAUSES].row(0) == ("no", 0, 0.5, None)
    assert "Traffic and agent" in change.chart()._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ofer", "2026", "2027"), "Unknown model hash"),
        (("offer", "2020-01", "2020-02"), "no traces in `before`"),
        (("offer",), "Say what to compare"),
    ],
)
def test_bad_sides_are_refused(claims, arguments, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        claims.archive.outcome_change(*arguments)
