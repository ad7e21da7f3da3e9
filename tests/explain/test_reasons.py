import json

import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests import builders
from tests.display.reading import HOSTILE, of_class, parsed, stays_text
from tests.explain.models import flags_of, is_new, status_of
from tests.model.documents import agent, bkm, context, decision, table
from tests.replay.recording import quietly, recorded, redacting, saved, summary_mode, traces
from verdict_analytics.cli import app
from verdict_analytics.display.privacy import Screen
from verdict_analytics.display.trace.tree import read_record, tree
from verdict_analytics.engine.program import Program
from verdict_analytics.policy.explain import findings
from verdict_analytics.store.source import Source

HEURISTIC_TESTS = {1: "A", 2: "C", 3: "CA", 4: "CA", 5: "CA", 6: "CA"}  # its columns: Credit rating, Affordability


def by_trace(frame):
    """Each trace's reasons as (decision, rule or else kind, passed over)."""
    found = {}
    for row in frame.iter_rows(named=True):
        found.setdefault(row["trace_id"], []).append(
            (row["decision_id"], row["rule_id"] or row["kind"], row["passed_over"])
        )
    return {key: sorted(rows) for key, rows in found.items()}


def loan_reasons(reference, case):
    """Written out from the published model's cells."""
    ran = reference.decide(reference.CURRENT, case)
    [winner], comfort, tier = ran["routing"][1], ran["affordability"][0], ran["risk_tier"][0]
    rows = [("routing", f"routing_r{winner}", False)]
    follow = {1: "A", 2: "T", 3: "TA", 4: "TA"}[winner]
    rows += [("routing", f"routing_r{n}", True) for n in (1, 2, 3) if winner == 4]
    assert winner != 4 or (comfort, tier) != ("comfortable", "low")
    if "T" in follow and not case["agent_failed"]:
        rows.append(("risk_tier", "agent", False))
    elif "T" in follow and (matched := ran["risk_tier_heuristic"][1]):
        rows.append(("risk_tier_heuristic", f"rth_r{matched[0]}", False))
        follow += HEURISTIC_TESTS[matched[0]]
    elif "T" in follow:
        rows += [("risk_tier_heuristic", "no_match", False)]
        rows += [("risk_tier_heuristic", f"rth_r{n}", True) for n in HEURISTIC_TESTS]
        follow += "CA"
    for key, name, size, otherwise in (("A", "affordability", 3, "no_match"), ("C", "credit_rating", 4, "default")):
        if key in follow and ran[name][1]:
            rows.append((name, f"{name}_r{ran[name][1][0]}", False))
        elif key in follow:
            rows += [(name, otherwise, False), *((name, f"{name}_r{n + 1}", True) for n in range(size))]
    return sorted(rows)


def test_every_loan_has_the_reasons_that_the_simulation_gives(lender):
    found = lender.archive.reasons("Routing")
    assert by_trace(found) == {key: loan_reasons(lender.reference, case) for key, case in lender.cases.items()}
    assert found["trace_id"].unique(maintain_order=True).to_list() == list(lender.cases)
    for row in found.filter(decision_id="affordability").iter_rows(named=True):
        ratio = lender.reference.decide(lender.reference.CURRENT, lender.cases[row["trace_id"]])["ratio"]
        assert json.loads(row["values"]) == {"Debt service ratio": ratio}
    for row in found.filter(rule_id="routing_r3", passed_over=True).iter_rows(named=True):
        ran = lender.reference.decide(lender.reference.CURRENT, lender.cases[row["trace_id"]])
        cells = {'Risk tier: "low"': ran["risk_tier"][0], 'Affordability: "comfortable"': ran["affordability"][0]}
        assert row["conditions"] == "; ".join(cell for cell, value in cells.items() if f'"{value}"' not in cell)
    depths = found.group_by("decision_id").min().sort("depth", "decision_id")["decision_id", "depth"].rows()
    assert depths == [
        ("routing", 0),
        ("affordability", 1),
        ("risk_tier", 1),
        ("risk_tier_heuristic", 2),
        ("credit_rating", 3),
    ]
    assert "stood in for the agent of Risk Tier" in found.filter(decision_id="risk_tier_heuristic")["note"][0]


def test_summary_and_redacted_traces_have_the_same_reasons_and_say_what_they_lack(lender):
    with pytest.warns(va.VerdictAnalyticsWarning, match="Some tested values of .* are unknown"):
        found = lender.masked.reasons("routing")
    assert by_trace(found) == {key: loan_reasons(lender.reference, case) for key, case in lender.hidden.items()}
    for key, values in found.filter(decision_id="affordability")["trace_id", "values"].rows():
        assert (values is None) == (lender.hidden[key]["mode"] == "summary")


def premium_reasons(x):
    loadings = [name for name, holds in (("van", x["car"] == "van"), ("claimed", x["claims"] >= 1)) if holds]
    rows = [("offer", "expression", False), ("Base", "dear" if is_new(x) else "cheap", False)]
    rows += [("Band", "new", False)] if is_new(x) else [("Band", "settled", False), ("Band", "new", True)]
    nothing = [("Loading", "empty", False), ("Loading", "van", True), ("Loading", "claimed", True)]
    return rows + ([("Loading", name, False) for name in loadings] or nothing)


def status_reasons(x):
    if flags := flags_of(x):
        return [("offer", "flagged", False), *(("Flags", name, False) for name in flags)]
    if status_of(x) == "refer":
        return [("offer", "costly", False), *premium_reasons(x)]
    clear = [("Flags", "empty", False), *(("Flags", name, True) for name in ("young", "claims", "old"))]
    passed = [("offer", "flagged", True), ("offer", "costly", True)]
    return [("offer", "fine", False), *passed, *clear, *premium_reasons(x)]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("offer.status", status_reasons),
        ("offer.premium", premium_reasons),
        ("offer.note", lambda _: [("offer", "expression", False)]),
        ("offer", lambda x: {*status_reasons(x), *premium_reasons(x)}),
    ],
)
def test_collect_tables_bkms_dates_and_a_context(insured, field, expected):
    assert by_trace(insured.archive.reasons(field)) == {
        key: sorted(expected(x)) for key, x in insured.applicants.items()
    }


def test_values_include_what_a_cell_compares_with(insured):
    view = insured.archive.where(condition='"x.age" = 40 and "x.claims" = 1 and "x.budget" = 120 and "x.car" = \'van\'')
    found = dict(view.reasons("offer.status").drop_nulls("rule_id")["rule_id", "values"].rows())
    assert json.loads(found["costly"]) == {"premium": 145, "x.budget": 120}
    assert json.loads(found["new"]) == {"days": 1428}
    assert not view.reasons("offer.status", passed_over=False)["passed_over"].any()


def side(name, field):
    return decision(name, table("U", ["> 0", "true"], ["<= 0", "false"], inputs=[field], ids=[f"{name}+", f"{name}-"]))


def rules_of(archive, name="top"):
    """In time order, the rules or else kinds of each trace."""
    return [[rule for _, rule, _ in rows] for rows in by_trace(archive.reasons(name)).values()]


@pytest.mark.parametrize(
    ("logic", "expected"),
    [
        ("if x.a > 0 then A else B", [["A+", "expression"], ["B+", "expression"], ["A+", "expression"]]),
        ("A and B", [["B-", "expression"], ["A-", "expression"], ["A+", "B+", "expression"]]),
        ("A or B", [["A+", "expression"], ["B+", "expression"], ["A+", "B+", "expression"]]),
        ("{p: A, q: B}.q", [["B-"], ["B+"], ["B+"]]),
        ("First(B, A)", [["B-"], ["B+"], ["B+"]]),
    ],
)
def test_only_the_parts_of_an_expression_that_decided_are_followed(tmp_path, logic, expected):
    top = decision("top", logic, "A", "B", knowledge=["First"])
    model = saved(tmp_path, side("A", "x.a"), side("B", "x.b"), top, bkms=[bkm("First", ["A", "B"], "A")])
    requests = [{"x": {"a": a, "b": b}} for a, b in ((1, 0), (0, 1), (1, 1))]
    assert rules_of(recorded(tmp_path, model, requests)) == expected


@pytest.mark.parametrize(
    ("policy", "outputs", "expected"),
    [
        ("P", ("1", "3", "2"), ["b"]),
        ("P", ("x", "x + 2", "x + 1"), ["b"]),
        ("P", ("3", "1", "3"), ["a", "c"]),
        ("C<", ("1", "3", "1"), ["a", "c"]),
        ("C>", ("x", "x + 1", "x + 2"), ["c"]),
        ("A", ("1", "1", "1"), ["a", "b", "c"]),
    ],
)
def test_a_rule_that_matches_but_loses_is_no_reason(tmp_path, policy, outputs, expected):
    logic = table(policy, *(["> 0", each] for each in outputs), outputs=[{"values": "3,2,1"}], ids="abc")
    assert rules_of(recorded(tmp_path, saved(tmp_path, decision("top", logic)), [1])) == [expected]


def test_what_cannot_be_followed_says_so(tmp_path):
    top = decision("top", "if x.a > 0 then A else sum(for n in [1, 2] return Fee(n))", "A", knowledge=["Fee"])
    model = saved(tmp_path, side("A", "x.a"), top, bkms=[bkm("Fee", ["x"], table("F", ["-", "1"]))])
    full, looping, bare, edited = traces(model, [{"x": {"a": a}} for a in (1, 0, 1, 1)])
    edited["root"]["children"][-1]["output"] = "not what the model gives"
    archive = builders.archive_of(tmp_path, full, looping, summary_mode(bare), edited, models=[model])
    with pytest.warns(va.VerdictAnalyticsWarning) as told:
        found = archive.reasons("top")
    assert "The reasons of 3 traces are incomplete" in str(told[0].message)
    assert found.filter(rule_id="A+").height == 1
    notes = found.filter(kind="unknown")["note"]
    assert ["inside a loop" in notes[0], "which branch" in notes[1], "which branch" in notes[2]] == [True] * 3


def test_a_redacted_trace_still_shows_which_cells_failed(tmp_path):
    logic = table("F", ["> 5", "> 5", "1"], ["-", "-", "0"], inputs=["x.a", "x.b"])
    model = saved(tmp_path, decision("top", logic))
    archive = recorded(tmp_path, model, [{"x": {"a": 9, "b": 2}}], mode=redacting("x"))
    assert archive.reasons("top").filter("passed_over")["conditions", "values"].rows() == [("x.b > 5", '{"x.b":2}')]


def test_supplied_results_failed_agents_and_failures(tmp_path):
    top = table("U", ["true", "null", "1"], ["false", "-", "2"], ["false", "-", "3"], inputs=["A", "ask"], ids="abc")
    model = saved(tmp_path, side("A", "x"), decision("ask", agent(on_failure="null")), decision("top", top, "A", "ask"))
    archive = recorded(tmp_path, model, [{"x": 0, "A": True}, {"x": 0}])
    with pytest.warns(va.VerdictAnalyticsWarning, match="Left out: 1 trace with no result of top"):
        assert rules_of(archive) == [["supplied", "agent_failed", "a"]]


def test_without_the_model_only_the_matched_ids_are_known(tmp_path):
    archive = recorded(tmp_path, saved(tmp_path, side("top", "x")), [1], with_model=False)
    with pytest.warns(va.VerdictAnalyticsWarning, match="lacks the model that recorded 1 trace"):
        assert archive.reasons("top")["rule_id", "kind", "conditions"].rows() == [("top+", "unknown", None)]


def test_each_trace_is_explained_by_its_own_version(tmp_path):
    for first, cell in ((1, "> 0"), (0, "> -5")):
        archive = recorded(tmp_path, saved(tmp_path, decision("top", table("F", [cell, "1"]))), [1], first=first)
    assert archive.reasons("top")["conditions"].to_list() == ["x > -5", "x > 0"]


def test_a_view_may_lack_the_field_or_have_no_trace(tmp_path):
    archive = recorded(tmp_path, saved(tmp_path, decision("top", "if x > 0 then {status: 1} else null")), [0, 1])
    assert archive.where(condition="x = 0").reasons("top.status")["kind", "values"].rows() == [
        ("expression", '{"x":0}')
    ]
    with pytest.warns(va.VerdictAnalyticsWarning, match="There are no traces in this view"):
        assert archive.where(condition="x = 7").reasons("top").schema == archive.reasons("top").schema


def test_an_answer_past_the_limit_is_refused(insured, monkeypatch):
    monkeypatch.setattr(findings, "MAX_ROWS", 20)
    with pytest.raises(va.VerdictAnalyticsError, match="more than the limit of 20 rows"):
        insured.archive.reasons("offer")


def test_the_command(insured):
    key, x = next(iter(insured.applicants.items()))
    words = ["reasons", str(insured.archive.path), "offer.status", "--trace", key[:12], "--format", "json"]
    assert [row["rule_id"] for row in json.loads(CliRunner().invoke(app, words).stdout)] == ["flagged", *flags_of(x)]


def test_a_traces_view_says_why_and_hides_values_behind_a_screen(tmp_path):
    logic = table("F", ["< 10", "-", '"low"'], ["-", '"secret"', '"high"'], inputs=["x.n", "ask"])
    logic["rules"][1] |= {"when": [">= 10", "-"], "description": HOSTILE}
    ask = decision("ask", agent(bindings=[("v", "x.n")]))
    top = decision("top", context(("band", logic), ("echo", "ask"), ("big", "x.n > 5")), "ask")
    archive = recorded(tmp_path, saved(tmp_path, ask, top), [{"x": {"n": 48213}}], answers=[{"ask": "Ms Example"}])
    trace = archive.trace(archive.sql("select trace_id from traces").item())
    [shown] = of_class(parsed(trace), "why")
    assert "rule 2 x.n >= 10 (x.n was 48213" in shown
    assert '"Ms Example" The agent gave this answer' in shown
    assert stays_text(trace)
    with quietly():
        record = read_record(Source(archive.path), trace.trace_id)
    record.screen = Screen([Program(record.model)])
    [screened] = of_class(parsed(str(tree(record))), "why")
    assert "rule 2 x.n >= 10" in screened
    assert "48213" not in screened
    assert "Ms Example" not in screened
