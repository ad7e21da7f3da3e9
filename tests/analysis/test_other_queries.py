from datetime import date

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import verdict_analytics as va
from tests.builders import HASH, agent_node, archive_of, node, statement, trace
from tests.model.documents import DATA, DMN

OVERLAP = "[error] VERDICT_EVAL_002: two rules match (t)"
TIMEOUT = "[error] VERDICT_EVAL_008: timed out"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    archive = va.Archive(tmp_path_factory.mktemp("demo"))
    archive.ingest(DATA / "models", DATA / "traces", DATA / "treeship")
    return archive


@pytest.mark.parametrize("file", sorted((DATA.parent / "queries").glob("*.sql")), ids=lambda file: file.stem)
def test_each_query_is_listed_runs_by_hand_and_takes_its_groupings(demo, file):
    answer = demo.query(file.stem)
    assert answer.height
    assert_frame_equal(demo.sql(file.read_text()), answer)
    if by := demo.query().filter(name=file.stem)["by"].item():
        assert set(by.split(", ")) <= set(demo.query(file.stem, by.split(", ")).columns)
    assert demo.where(since="2099-01-01").query(file.stem).columns == answer.columns


def test_outcomes_are_shares_per_day_and_pool_rare_values(tmp_path):
    verdicts = ["yes"] * 149 + ["no"] * 50 + [None]
    traces = [trace(node("d", output=verdict), node("amount", output=index)) for index, verdict in enumerate(verdicts)]
    archive = archive_of(tmp_path, *traces, trace(node("d", error="boom"), when=86_400))
    assert archive.query("outcomes").select("day", "decision_id", "outcome", "share").rows() == [
        (date(2026, 3, 5), "amount", "(other)", 1.0),
        (date(2026, 3, 5), "d", "yes", 0.745),
        (date(2026, 3, 5), "d", "no", 0.25),
        (date(2026, 3, 5), "d", "null", 0.005),
        (date(2026, 3, 6), "d", "(failed)", 1.0),
    ]


def test_latency_counts_a_call_once_and_not_the_root(tmp_path):
    inner = node("bkm", "invocation", 1, invoked_bkm="bkm")
    calls = [node("m", "invocation", 1, children=[inner]) | {"duration_ns": ms * 10**6} for ms in range(101)]
    found = archive_of(tmp_path, *map(trace, calls)).query("latency")
    assert found.select("decision_id", "evaluations", "p50_ms", "p95_ms", "max_ms").rows() == [("m", 101, 50, 95, 100)]


def test_errors_and_agent_failures_count_once_each(tmp_path):
    archive = archive_of(
        tmp_path,
        trace(node("a", error="context canceled"), node("t", error=OVERLAP), error=f"wrapped: {OVERLAP}"),
        trace(agent_node(attempts=3, absorbed=TIMEOUT, fallback_used=True), when=1),
        trace(agent_node(attempts=2, absorbed=TIMEOUT, output=None), when=2),
        trace(agent_node(error="bridge down", output=None), error='decision "ask": bridge down', when=3),
        trace(agent_node(), when=4),
    )
    assert archive.query("errors").select("code", "failed_traces", "absorbed", "decisions").rows() == [
        ("(no code)", 1, 0, "ask"),
        ("VERDICT_EVAL_002", 1, 0, "t"),
        ("VERDICT_EVAL_008", 0, 2, "ask"),
    ]
    columns = ("calls", "attempts", "retried_calls", "fallbacks", "absorbed_failures", "failures", "answered_rate")
    assert archive.query("agent_reliability").select(columns).row(0) == (4, 7, 2, 1, 2, 1, 0.25)


def test_versions_and_coverage_say_what_is_missing(tmp_path):
    reply = {"outputs_json": "{}", "trace_id": "trace-1", "trace_json": ""}
    archive = archive_of(tmp_path, trace(), trace(when=3 * 86_400, model_hash=None), reply, models=[DMN])
    assert archive.query("coverage").select("gap", "day", "model_hash").rows() == [
        ("no_data", date(2026, 3, 6), None),
        ("no_data", date(2026, 3, 7), None),
        ("no_hash", None, None),
        ("no_model", None, HASH),
        ("no_trace", None, None),
    ]
    with pytest.warns(va.VerdictAnalyticsWarning, match="1 evaluation reported without a trace"):
        versions = archive.query("model_versions")
    assert versions.select("model_id", "traces", "in_archive").rows() == [
        ("m", 1, False),
        ("m", 1, False),
        ("working_capital", 0, True),
    ]


def test_where_gives_a_new_view_and_reads_dates_in_the_archive_s_zone(tmp_path):
    times = ["2026-03-05T18:29:59Z", "2026-03-05T18:30:00Z", "2026-03-06T18:30:00Z"]
    quoted = "o'brien\"; --"
    whole = archive_of(
        tmp_path, *(trace(when=t) for t in times), trace(model_id=quoted), statement(), tz="Asia/Kolkata"
    )
    day = whole.where(since="2026-03-06").where(until=date(2026, 3, 7))
    assert day.sql("select started_at from traces").item().isoformat() == "2026-03-05T18:30:00+00:00"
    assert day.sql("from statements").is_empty()
    assert whole.where(model_id=quoted).sql("select model_id from nodes").item() == quoted
    assert whole.where(trace_ids=day.sql("from traces")).sql("from trace_refs").height == 1
    assert whole.where(trace_ids=[]).sql("from traces").is_empty()
    assert whole.sql("from traces").height == 4


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, lambda data: pl.DataFrame(data).to_arrow()])
def test_sql_joins_the_user_s_own_frames(demo, kind):
    labels = kind({"request_id": ["wc-0901-001", "absent"], "loss": [7, 9]})
    found = demo.sql("select sum(loss) as loss from trace_refs join labels using (request_id)", labels=labels)
    assert (found.item(), found.schema["loss"]) == (7, pl.Int64)


def test_sql_runs_pivots_and_temporary_tables(demo):
    sql = "create table few as from traces where error is not null; pivot few on model_id using count(*) group by entry"
    assert demo.sql(sql)["working_capital"].sum() == 20


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda a: a.query("rule_hit"), "Did you mean: rule_hits"),
        (lambda a: a.token_cost(by="provider; drop table x"), "cannot be grouped by .* Choose from: provider"),
        (lambda a: a.where(model_id="working_capitol"), "Did you mean: working_capital"),
        (lambda a: a.where(model_hash="6008"), "6007313f"),
        (lambda a: a.where(since="01/02/2026"), "like 2026-10-01"),
        (lambda a: a.trace(a.sql("select min(trace_id) from traces").item()[:-1] + "x"), "Did you mean: 00"),
        (lambda a: a.sql("from trace"), "The archive's tables: traces, nodes"),
        (lambda a: a.sql("install httpfs"), "Only queries"),
        (lambda a: a.sql("from traces", traces=pl.DataFrame()), "taken by the archive"),
        (lambda a: a.sql("from x", x=[1]), "not a table"),
        (lambda a: va.Archive(a.path, tz="Asia/Kolkatta"), "Did you mean: Asia/Kolkata"),
    ],
)
def test_a_mistake_gets_a_next_step(demo, ask, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        ask(demo)
