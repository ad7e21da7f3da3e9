"""Against a simulation of the loan model that shares no code with the product."""

import json
from collections import Counter

import pytest

import verdict_analytics as va
from tests import builders
from tests.replay.recording import interpreter_only


def holds(result, expected):
    summary = result.summary()
    return {key: summary[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("log", "model"), [("traces", "candidate"), ("masked", "routing_only"), ("masked", "candidate")]
)
def test_the_expected_replays(loans, log, model):
    archive, expected = getattr(loans, log), loans.expected[f"{log}.jsonl"][f"replay {model}.dmn"]
    assert holds(archive.replay(loans.folder / f"{model}.dmn"), expected)
    with interpreter_only():
        assert holds(archive.replay(loans.folder / f"{model}.dmn"), expected)


def test_recomputing_the_current_model_changes_nothing(loans):
    result = loans.traces.replay(loans.folder / "current.dmn", recompute=True)
    assert holds(result, {"unchanged": 800, "agent_stale": 0, "transitions": []})
    assert set(result.paths()["path"]) == {"agent", "columnar"}
    assert not result.decisions["changed"].any()
    hits = loans.expected["traces.jsonl"]["rule_hits"]
    assert {rule: (a, b) for rule, a, b in result.rule_hits()["rule_id", "hits_before", "hits_after"].rows()} == {
        rule: (count, count) for rule, count in hits.items()
    }


def test_without_the_old_model_it_recomputes_and_says_so(loans, tmp_path):
    archive = va.Archive(tmp_path / "lake")
    archive.ingest(loans.folder / "traces.jsonl")
    with pytest.warns(va.VerdictAnalyticsWarning, match="lacks the model that recorded 800 traces.*no self-check"):
        result = archive.replay(loans.folder / "candidate.dmn")
    assert holds(result, loans.expected["traces.jsonl"]["replay candidate.dmn"])
    assert "reused" not in result.summary()["evaluations"]


def test_masked_traces_say_what_they_lack(loans):
    traces = loans.masked.replay(loans.folder / "candidate.dmn").traces
    assert set(traces["mode", "reason", "detail"].rows()) == {
        ("summary", "input_not_recorded", "Applicant was not recorded"),
        ("redacted", "input_redacted", "Applicant was redacted"),
    }


def test_unreplayable_traces_count_against_the_candidate_unless_waived(loans):
    result = loans.masked.replay(loans.folder / "candidate.dmn")
    assert result.share_at_risk() == result.share_at_risk("unreplayable") == 1  # nothing is left to judge it by


def test_no_agent_means_the_heuristic_decides(loans):
    result = loans.traces.replay(loans.folder / "current.dmn", agents="fallback")
    after = {name: result.decisions.filter(decision_id=name)["after"] for name in ("risk_tier", "risk_tier_heuristic")}
    assert after["risk_tier"].equals(after["risk_tier_heuristic"])
    assert set(result.causes()["decision_id", "edit"].rows()) == {("risk_tier", "no agent answers")}
    [calls] = result.agent_calls().to_dicts()
    cost = loans.traces.token_cost()["cost_usd"].sum()
    assert (calls["calls_before"], calls["calls_after"], calls["cost_delta_usd"]) == (800, 0, pytest.approx(-cost))


def test_the_command_prints_the_summary_and_gates_a_release(loans):
    expected = loans.expected["traces.jsonl"]["replay candidate.dmn"]
    done = builders.run_cli(
        "replay", loans.traces.path, loans.folder / "candidate.dmn", "--format", "json", "--fail-above", "0.02"
    )
    assert done.returncode == 3 and "Gate failed" in done.stderr
    summary = json.loads(done.stdout)
    assert {key: summary[key] for key in expected} == expected
    assert Counter(summary["evaluations"]).total() == 6 * 800
