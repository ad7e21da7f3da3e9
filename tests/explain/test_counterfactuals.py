import json
from datetime import date, timedelta

import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests import builders
from tests.explain.models import APPLICANTS, status_of
from tests.model.documents import agent, decision, table
from tests.replay.recording import quietly, recorded, redacting, saved, summary_mode, traces
from verdict_analytics.cli import app
from verdict_analytics.policy.counterfactuals import search

FIELDS = [("Applicant", name) for name in ("credit_score", "existing_debt", "monthly_income")]
FIELDS += [("Loan", "amount"), ("Loan", "term_months")]


def by_brute_force(lender, case, wanted, fields):
    """Every whole number in the archive's range is tried, outwards from the recorded one."""
    decide, policy, found = lender.reference.decide, lender.reference.CURRENT, []
    before = decide(policy, case)
    for owner, name in fields:
        seen = [each[owner][name] for each in lender.cases.values() if name in each[owner]]
        here, low, high = case[owner].get(name), min(seen), max(seen)
        ways = {"lowest": range(low, high + 1), "highest": range(high, low - 1, -1)}
        ways = ways if here is None else {"down": range(here - 1, low - 1, -1), "up": range(here + 1, high + 1)}
        for direction, values in ways.items():
            for value in values:
                after = decide(policy, case | {owner: case[owner] | {name: value}})
                if after["routing"][0] == wanted and after["ratio"] is not None:
                    asked_else = any(before[key][0] != after[key][0] for key in ("credit_rating", "affordability"))
                    found.append((f"{owner}.{name}", here, value, asked_else and not case["agent_failed"], direction))
                    break
    return found


@pytest.mark.parametrize(
    ("result", "wanted", "agent_failed", "has_score"),
    [
        ("decline", "auto-approve", True, True),
        ("decline", "manual-review", False, True),
        ("manual-review", "auto-approve", False, True),
        ("auto-approve", "manual-review", True, True),
        ("manual-review", "decline", True, True),
        ("decline", "auto-approve", True, False),
    ],
)
def test_loans_against_brute_force(lender, result, wanted, agent_failed, has_score):
    def fits(case):
        ran = lender.reference.decide(lender.reference.CURRENT, case)
        kind = ran["routing"][0], case["agent_failed"], "credit_score" in case["Applicant"]
        is_small = result != "auto-approve" or (case["Loan"]["amount"] < 60_000 and (ran["ratio"] or 0) > 0.2)
        return kind == (result, agent_failed, has_score) and case["Applicant"]["monthly_income"] and is_small

    # Trying every amount takes seconds, so only the case that has to try few does.
    fields = FIELDS if result == "auto-approve" else FIELDS[:3] + FIELDS[4:]
    cases = ((key, case) for key, case in lender.cases.items() if fits(case))
    key, case = next(each for each in cases if by_brute_force(lender, each[1], wanted, FIELDS[:2]))
    with quietly():
        found = lender.archive.trace(key).counterfactuals("Routing", wanted)
    rows = [row[:5] for row in found.rows() if tuple(row[0].split(".")) in fields]
    assert rows == by_brute_force(lender, case, wanted, fields)


def test_an_income_of_zero_is_no_answer_and_the_range_is_said(lender):
    """It would give manual-review, by a null ratio that matches no rule."""
    decide, policy = lender.reference.decide, lender.reference.CURRENT
    key = next(
        key
        for key, case in lender.cases.items()
        if not case["agent_failed"] and case["agent_answer"] == "medium" and decide(policy, case)["routing"][1] == [1]
    )
    with quietly():
        found = lender.archive.trace(key).counterfactuals("routing", "manual-review", ["Applicant.monthly_income"])
    assert "down" not in found["direction"]
    highest = max(case["Applicant"]["monthly_income"] for case in lender.cases.values())
    said = f"No change of one field gives that result.*monthly_income from 0 to {highest}.*recorded answer was kept"
    with pytest.warns(va.VerdictAnalyticsWarning, match=said):
        assert lender.archive.trace(key).counterfactuals("routing", "auto-approve").is_empty()


def insurer_by_brute_force(x, wanted):
    day = date.fromisoformat(x["licensed"])
    first, last = (date.fromisoformat(pick(each["licensed"] for each in APPLICANTS)) for pick in (min, max))
    ways = {
        ("age", "down"): range(x["age"] - 1, 17, -1),
        ("age", "up"): range(x["age"] + 1, 76),
        ("budget", "up"): [n / 2 for n in range(int(2 * x["budget"]) + 1, 521)],
        ("car", "other"): {"van", "coupe"} - {x["car"]},
        ("claims", "down"): range(x["claims"] - 1, -1, -1),
        ("claims", "up"): range(x["claims"] + 1, 4),
        ("licensed", "down"): [str(day - timedelta(n)) for n in range(1, (day - first).days + 1)],
        ("licensed", "up"): [str(day + timedelta(n)) for n in range(1, (last - day).days + 1)],
    }
    found = {way: next((v for v in each if status_of(x | {way[0]: v}) == wanted), None) for way, each in ways.items()}
    return {
        (f"x.{name}", way): str(value).removesuffix(".0") for (name, way), value in found.items() if value is not None
    }


@pytest.mark.parametrize(
    ("number", "wanted"), [(2, "accept"), (12, "accept"), (19, "accept"), (26, "accept"), (22, "decline")]
)
def test_collect_tables_bkms_dates_and_a_context(insured, number, wanted):
    key, x = list(insured.applicants.items())[number]
    found = insured.archive.trace(key).counterfactuals("offer.status", wanted)
    expected = insurer_by_brute_force(x, wanted)
    assert expected
    assert {(row[0], row[4]): str(row[2]).removesuffix(".0") for row in found.rows()} == expected


def first_trace(archive):
    return archive.trace(archive.sql("select trace_id from traces order by started_at limit 1").item())


@pytest.mark.parametrize(
    ("logic", "expected"),
    [
        (table("F", ["777777", '"yes"'], ["[1234..1236]", '"yes"'], ["-", '"no"']), [1236, 777777]),
        (table("F", ["(0.7..0.700005]", '"yes"'], ["-", '"no"'], inputs=["x / 1000000 + 1 / 10000000"]), [700000]),
        ('if x * x between 400000000 and 400050000 then "yes" else "no"', [20001]),
        ('{half: x / 2, r: if half = 300000 then "yes" else "no"}.r', [600000]),
        ('if 5 / x > 100 then "yes" else "no"', []),  # at 0 the condition is null, and Verdict takes `then`
        ('if x = 0 or 5 / x > 100 then "yes" else "no"', [0]),
    ],
)
def test_a_narrow_window_is_found_in_a_wide_range(tmp_path, logic, expected):
    archive = recorded(tmp_path, saved(tmp_path, decision("d", logic)), [50_000, 0, 1_000_000])
    with quietly():
        assert first_trace(archive).counterfactuals("d", "yes")["needed"].to_list() == expected


def test_fractions_a_wanted_number_and_a_failure_elsewhere(tmp_path):
    overlapping = table("U", ["[3..4]", "1"], ["[3..3.5]", "2"])
    model = saved(tmp_path, decision("d", "x > 2.25"), decision("e", "x >= 3"), decision("other", overlapping))
    trace = first_trace(recorded(tmp_path, model, [1.5, 9]))
    assert trace.counterfactuals("d", True)["value", "needed", "searched"].rows() == [
        (1.5, 2.250001, "from 1.5 to 9.0")
    ]
    assert trace.counterfactuals("e", "true")["needed"].item() == 3.500001
    archive = recorded(tmp_path / "tripled", saved(tmp_path, decision("d", "x * 3")), range(0, 2000, 10))
    assert first_trace(archive).counterfactuals("d", 999)["needed"].item() == 333


def test_a_search_that_meets_its_limit_says_how_far_it_came(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MAX_ATTEMPTS", 10)
    trace = first_trace(recorded(tmp_path, saved(tmp_path, decision("d", "x > 500")), [0, 1000]))
    with pytest.warns(va.VerdictAnalyticsWarning) as told:
        assert trace.counterfactuals("d", True).is_empty()
    assert "the search stopped at 10. 521 works, but a nearer value may too" in str(told[0].message)
    assert "x from 0 to 10" in str(told[1].message)
    assert str(told[1].message).startswith("The search was incomplete")


def test_what_a_trace_lacks_is_said(tmp_path):
    inputs = ["x", "secret"]
    ask = decision("ask", agent(bindings=[("v", "x"), ("w", "secret")]), inputs=inputs)
    hidden = decision("hidden", "secret > 0", inputs=["secret"])
    top = decision("top", 'x > 5 and hidden and ask = "ok"', "ask", "hidden")
    model = saved(tmp_path, ask, hidden, top, inputs=inputs)
    requests = [{"x": x, "secret": 1} for x in (1, 2, 9)]
    redacted, bare, full = traces(model, requests, answers=[{"ask": "ok"}] * 3)
    archive = builders.archive_of(tmp_path, redacting("secret")(redacted), summary_mode(bare), full, models=[model])
    ids = archive.sql("select trace_id from traces order by started_at")["trace_id"]
    with pytest.warns(va.VerdictAnalyticsWarning) as told:
        found = archive.trace(ids[0]).counterfactuals("top", True)
    assert found["field", "needed", "agent_stale"].rows() == [("x", 6, True)]
    assert "Not searched: secret, because secret was redacted" in str(told[0].message)
    assert "In 1 of 1 change, an agent would have been asked another question" in str(told[1].message)
    with pytest.raises(va.VerdictAnalyticsError, match="summary mode"):
        archive.trace(ids[1]).counterfactuals("top", True)
    with pytest.warns(va.VerdictAnalyticsWarning, match="top is already true"):
        assert archive.trace(ids[2]).counterfactuals("top", True).is_empty()


def test_a_trace_that_its_model_does_not_reproduce_or_that_has_none_is_refused(tmp_path):
    model = saved(tmp_path, decision("d", 'if x > 5 then "a" else "b"'))
    [edited] = traces(model, [1])
    edited["root"]["children"][0]["output"] = "c"
    with pytest.raises(va.VerdictAnalyticsError, match="lacks the model"):
        first_trace(builders.archive_of(tmp_path, edited)).counterfactuals("d", "a")
    with pytest.raises(va.VerdictAnalyticsError, match="does not give the recorded result of d"):
        first_trace(builders.archive_of(tmp_path, models=[model])).counterfactuals("d", "a")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("offer.status", "approve"), 'never gives \'approve\'. It gives: "accept", "decline", "refer"'),
        (("offer.status", "accept", "x.agee"), "Did you mean: x.age"),
        (("offer.state", "accept"), "Did you mean: offer.status"),
    ],
)
def test_mistakes_name_what_there_is(insured, arguments, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        first_trace(insured.archive).counterfactuals(*arguments)


def test_the_command(insured):
    words = ["counterfactuals", str(insured.archive.path), next(iter(insured.applicants)), "offer.status", "refer"]
    done = CliRunner().invoke(app, [*words, "--vary", "x.age", "--format", "json"])
    assert [(row["value"], row["needed"]) for row in json.loads(done.stdout)] == [(18, 21)]
