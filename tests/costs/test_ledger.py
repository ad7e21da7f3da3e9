import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import verdict_analytics as va
from tests.builders import agent_node, archive_of, journal_event, node, record, session_event, statement, trace
from verdict_analytics.costs.pairing import pair

SONNET = "claude-sonnet-4-5"


def statuses(archive):
    return sorted(archive.reconcile()["status"])


def asked(tokens, seconds=10, *, when=0, ref="s", **more):
    session = {"agent_session_ref": ref} if ref else {}
    return trace(agent_node(tokens=tokens, **session, **more) | {"duration_ns": seconds * 10**9}, when=when)


def attempt(tokens, when, ref="s", model=SONNET):
    used = {"input_tokens": tokens[0], "output_tokens": tokens[1], "model": model} if tokens else {"error": "no"}
    return journal_event(
        "verdict.decision.completed", when=when, call_id=f"c{when}", decision_name="ask", session_ref=ref, **used
    )


@pytest.mark.parametrize("order", [1, -1])
def test_one_call_in_a_trace_a_statement_a_bundle_and_an_event_counts_once(tmp_path, order):
    signed = record(statement(prompt="Why?", when=2, confidence=0.9, summary="Because"))
    listing = {"type": "treeship/bundle/v1", "artifacts": [{"id": signed["artifact_id"]}]}
    bundle = {"version": "treeship-export/v1", "bundle": record(listing)["envelope"], "artifacts": [signed["envelope"]]}
    mirror = session_event("e1", artifact_ref=signed["artifact_id"], provider="Azure", tokens_in=7)
    for each in [trace(agent_node()), signed, bundle, mirror][::order]:
        archive = archive_of(tmp_path, each)
    columns = "source, provider, provider_inferred, tokens_in, confidence, summary, statement_id, node_id"
    assert archive.sql(f"select {columns} from llm_calls").rows() == [
        ("trace+statement", "azure", False, 1000, 0.9, "Because", signed["artifact_id"], 1)
    ]


@pytest.mark.parametrize(
    ("other", "right"),
    [
        (statement(prompt="Why?", when=300), ["matched"]),
        (statement(prompt="Why?", when=-300, tokens=None), ["matched"]),
        (statement(prompt="Why?", when=301), ["statement_only", "trace_only"]),
        (statement(prompt="Why?", tokens=(1000, 101)), ["statement_only", "trace_only"]),
        (statement(prompt="Why not?"), ["statement_only", "trace_only"]),
        (statement(), ["possible_duplicate"] * 2),
    ],
)
def test_a_pair_needs_prompt_time_and_tokens(tmp_path, other, right):
    assert statuses(archive_of(tmp_path, trace(agent_node()), other)) == right


def test_repeated_prompts_pair_one_to_one_with_the_nearest(tmp_path):
    traces = [trace(agent_node(), when=when) for when in (0, 60, 120)]
    archive = archive_of(tmp_path, *traces, *(statement(prompt="Why?", when=w + 2, summary=str(w)) for w in (60, 120)))
    assert archive.sql("select summary from llm_calls order by timestamp").to_series().to_list() == [None, "60", "120"]


def test_a_summary_node_and_its_likely_statement_are_both_kept_and_shown(tmp_path):
    archive = archive_of(tmp_path, trace(agent_node(prompt=None)), statement(prompt="Why?"), statement(tokens=(9, 9)))
    assert archive.token_cost().select("calls", "possible_duplicate_calls").row(0) == (3, 2)
    assert statuses(archive) == ["possible_duplicate", "possible_duplicate", "statement_only"]


def test_a_filter_never_splits_a_pair_and_says_what_it_drops(tmp_path):
    before, after = "2026-03-05T23:59:59Z", "2026-03-06T00:00:01Z"
    archive = archive_of(
        tmp_path, trace(agent_node(), when=before), statement(prompt="Why?", when=after), statement("gpt-5")
    )
    assert statuses(archive.where(until="2026-03-06")) == ["matched", "statement_only"]
    assert statuses(archive.where(since="2026-03-06")) == []
    with pytest.warns(va.VerdictAnalyticsWarning, match="1 LLM call"):
        assert statuses(archive.where(model_id="m")) == ["matched"]


def test_a_journal_s_attempts_replace_the_last_attempt_s_figure(tmp_path):
    archive = archive_of(tmp_path, asked((150_000, 10), attempts=3), statement(tokens=(150_000, 10), prompt="Why?"))
    sql = "select source, tokens_in, tokens_out, unrecorded_attempts, round(cost_usd, 9) from llm_calls"
    assert archive.sql(sql).rows() == [("trace+statement", 150_000, 10, 2, 0.45015)]
    archive_of(tmp_path, attempt(None, 2), attempt((140_000, 20), 5), attempt((150_000, 10), 10))
    # Together they pass 200,000 tokens, where the price doubles; alone, neither does.
    assert archive.sql(sql).rows() == [("trace+statement", 290_000, 30, 1, 0.87045)]


def test_overlapping_evaluations_in_one_session_never_swap_or_double_attempts(tmp_path):
    sql = "select source, tokens_in from llm_calls order by all"
    events = [attempt((1, 1), 3), attempt((10, 1), 10), attempt((100, 1), 11)]
    archive = archive_of(tmp_path, asked((10, 1), attempts=2), asked((100, 1), when=1), *events)
    assert archive.sql(sql).rows() == [("trace", 11), ("trace", 100)]
    # With a second retried evaluation at the same time, the first attempts cannot be told apart.
    archive_of(tmp_path, asked((1000, 1), when=2, attempts=2), attempt((2, 1), 4), attempt((1000, 1), 12))
    assert archive.sql(sql).rows() == [("journal", 1), ("journal", 2), ("trace", 10), ("trace", 100), ("trace", 1000)]


def test_a_journal_prices_a_failed_node_and_an_evaluation_with_no_trace(tmp_path):
    failed = asked(None, ref=None, attempts=2, absorbed="bad answer", fallback_used=True)
    archive = archive_of(tmp_path, failed, attempt((1000, 100), 4), attempt(None, 9), attempt((2000, 200), 3600))
    sql = "select source, provider, model, failed, round(cost_usd, 9) from llm_calls order by timestamp"
    assert archive.sql(sql).rows() == [
        ("trace", "anthropic", SONNET, True, 0.0045),
        ("journal", "anthropic", SONNET, False, 0.009),
    ]


def most_pairs(lefts, rights):
    """By trying every choice."""
    if not lefts:
        return 0
    near = [i for i, time in enumerate(rights) if abs(time - lefts[0]) <= 5]
    return max(
        [most_pairs(lefts[1:], rights), *(1 + most_pairs(lefts[1:], rights[:i] + rights[i + 1 :]) for i in near)]
    )


@given(*[st.lists(st.integers(0, 20), max_size=5)] * 2)
def test_pairing_strands_no_record_that_could_be_paired(lefts, rights):
    def frame(minutes):
        columns = {"at": [minute * 60 * 10**9 for minute in minutes], "tie": range(len(minutes))}
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.Int64)).with_columns(key=pl.col("at") * 0)

    found = pair(frame(lefts), frame(rights), ["key"])
    assert found.height == found["left"].n_unique() == found["right"].n_unique() == most_pairs(lefts, rights)
    assert all(abs(lefts[a] - rights[b]) <= 5 for a, b in found.iter_rows())


@pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")
def test_stored_call_records_equal_those_read_from_nodes(tmp_path):
    uncounted = [
        node("ask", "agentDecision", **more)
        for more in ({}, {"output": 1}, {"error": "timeout"}, {"error": "VERDICT_EVAL_005: no binding"})
    ]
    counted = [agent_node(tokens=tokens, prompt=None) for tokens in ((5, 0), (0, 5), None)]
    odd = [agent_node(attempts=0), agent_node(model=""), agent_node(absorbed="no", fallback_used=True)]
    archive = archive_of(tmp_path, *(trace(each, when=n) for n, each in enumerate(uncounted + counted + odd)))
    stored = archive.sql("select * rename (node_key as key) from _all_agent_calls order by timestamp")
    assert stored.equals(archive.sql(f"select {', '.join(stored.columns)} from _all_agent_nodes order by timestamp"))
    assert stored["timestamp"].dt.second().to_list() == [1, 2, 4, 5, 6, 8, 9]
    assert stored.select("tokens_in", "tokens_out").rows()[2:5] == [(5, 0), (0, 5), (None, None)]
