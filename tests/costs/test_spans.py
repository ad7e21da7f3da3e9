import base64
import json

import pyarrow.parquet as pq
import pytest

import verdict_analytics as va
from tests.builders import agent_node, archive_of, statement, trace, write_lines
from tests.costs.otel import call, export, span
from tests.costs.test_ledger import asked, attempt
from tests.display.reading import click, panel, text

TOTALS = ("calls", "tokens_in", "cache_read_tokens", "cache_write_tokens", "tokens_out", "unpriced_calls")
SAMPLES = {
    "traceloop-anthropic.jsonl": (2, 1000, 700, 200, 50, 1),
    "openinference-anthropic.jsonl": (2, 1000, 700, 200, 50, 1),
    "openinference-openai.jsonl": (2, 1000, 700, 0, 50, 1),
    "pydantic-ai.jsonl": (2, 107, 0, 0, 11, 2),
    "agent-prism-rag_earnings_agent.json": (1, 629, 0, 0, 19, 0),
}


def calls(archive, columns):
    return archive.sql(f"select {columns} from llm_calls order by timestamp, span_id").rows()


def stored_text(archive):
    return str(
        [pq.read_table(path).drop_columns("timestamp").to_pylist() for path in archive.path.glob("parts/spans/*")]
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_real_captures_give_their_totals_whatever_the_order_and_the_files(shared, tmp_path, name):
    path = shared / "otel/samples" / name
    text = path.read_text()
    documents = json.loads(text) if name.endswith(".json") else list(map(json.loads, text.splitlines()))
    scopes = [scope for each in documents for resource in each["resourceSpans"] for scope in resource["scopeSpans"]]
    spans = [each for scope in scopes for each in scope["spans"]]
    archive_of(tmp_path, export(*spans[:0:-2]))
    archive = archive_of(tmp_path, models=[path])
    total = archive.token_cost().sum()
    assert total.select(TOTALS).row(0) == SAMPLES[name]
    if "anthropic" in name:
        assert total.select("cost_usd", "cache_savings_usd").row(0) == (0.00201, 0.00174)
    whole = archive_of(tmp_path / "whole", models=[path])
    assert whole.token_cost().sum().select(TOTALS).row(0) == SAMPLES[name]
    assert "sound" not in stored_text(whole)


@pytest.mark.parametrize("order", [1, -1])
def test_only_the_innermost_span_is_the_call(tmp_path, order):
    outer = [call(1, kind="invoke_agent"), call(2, 1, provider="langchain"), span(3, 2), span(4, 3), call(5, 4)]
    inner = [call(6, 5, provider="aws.bedrock"), span(7, 6), call(6, 5, provider="aws.bedrock")]
    others = [call(8, kind="execute_tool"), span(9, **{"gen_ai.aggregated_usage.input_tokens": 5}), call(10, 10)]
    for spans in [outer, inner, others][::order]:
        archive = archive_of(tmp_path, export(*spans))
    assert calls(archive, "source, provider, span_id") == [
        ("span", "aws.bedrock", "0000000000000006"),
        ("span", "anthropic", "000000000000000a"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_two_instrumentations_side_by_side_record_one_call(tmp_path, order):
    """1 and 2 are two equal calls, which 11 and 12 repeat, and 21 repeats one of them. The rest differ somehow."""
    first = export(call(1, 99, read=700), call(2, 99, read=700), call(3, 98), call(4), call(5, 97), scope="a")
    repeats = [call(number, 99, model="claude-sonnet-4-5") for number in (11, 12)]
    second = export(*repeats, call(13, 98, when=5), call(14), call(15, 97, received=7), call(16, 96), scope="b")
    for document in [first, second, export(call(21, 99), scope="c")][::order]:
        archive = archive_of(tmp_path, document)
    assert sorted(int(span_id, 16) for (span_id,) in calls(archive, "span_id")) == [1, 2, 3, 4, 5, 13, 14, 15, 16]


def test_every_spelling_of_a_span_is_one_call(tmp_path):
    plain = call(2**63 + 2**58 * 31, 7)
    in_base64 = {key: base64.b64encode(bytes.fromhex(plain[key])).decode() for key in plain if key.endswith("Id")}
    bare = plain | {"startTimeUnixNano": int(plain["startTimeUnixNano"]), "spanId": plain["spanId"].upper()}
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": [plain | in_base64, call(1)]}]}]}
    snake = json.dumps(export(call(2))).replace("Spans", "_spans").replace("Id", "_id").replace("Value", "_value")
    wrapped = {"result": export(bare, call(3), call(7))}
    archive = archive_of(tmp_path, tempo, snake.replace("TimeUnixNano", "_time_unix_nano"), wrapped)
    assert archive.token_cost().select("calls", "cost_usd").rows() == [(4, 0.018)]


def test_the_names_of_other_instrumentations(tmp_path):
    def one(number, values):
        return span(number, when=number, **values)

    older = {"gen_ai.system": "OpenAI", "gen_ai.request.model": "gpt-4o", "llm.request.type": "chat"}
    usage = {"gen_ai.usage.prompt_tokens": 1000, "gen_ai.usage.completion_tokens": 100}
    vercel = {"ai.model.provider": "openai.chat", "ai.model.id": "gpt-4o", "ai.usage.inputTokens": 1000}
    vercel |= {"ai.usage.outputTokens": 100, "ai.usage.cachedInputTokens": 400}
    embedding = {"openinference.span.kind": "EMBEDDING", "embedding.model_name": "text-embedding-3-small"}
    archive = archive_of(
        tmp_path,
        export(
            one(1, older | usage | {"gen_ai.usage.cache_read_input_tokens": 400}),
            one(2, vercel | {"ai.operationId": "ai.generateText.doGenerate"}),
            one(3, vercel | {"ai.operationId": "ai.generateText"}),
            one(4, older | usage | {"gen_ai.system": "az.ai.openai"}),
            one(5, embedding | {"llm.token_count.prompt": 1000}),
            one(6, older),
            one(7, usage),
        ),
    )
    assert calls(archive, "round(cost_usd, 9), unpriced_reason") == [
        (0.003, None),  # 600 at $2.50, 400 at $1.25 and 100 at $10
        (0.003, None),
        (0.0035, None),
        (0.00002, None),
        (None, "no token count"),
        (None, "no model name"),
    ]


def test_no_prompt_answer_or_secret_is_stored(tmp_path):
    keys = ["gen_ai.prompt.0.content", "input.value", "llm.input_messages.0.message.name", "final_result", "ai.prompt"]
    keys += ["app.userQuestion", "logfire.msg", "http.url", "api_key", "traceloop.association.properties.prompt"]
    private = dict.fromkeys(keys, "PRIVATE") | {"note": "PRIVATE " * 20, "metadata": '{"query": "PRIVATE", "a": 1}'}
    told = call(1, 2, team="risk", **private) | {"name": "PRIVATE", "status": {"code": 2, "message": "PRIVATE"}}
    archive = archive_of(tmp_path, export(told, span(2, team="PRIVATE")))
    assert "PRIVATE" not in stored_text(archive)
    assert calls(archive, "meta, failed") == [('{"gen_ai.operation.name":"chat","team":"risk","metadata.a":1}', True)]


def test_a_bad_span_loses_no_other_and_an_impossible_count_is_unpriced(tmp_path):
    bad = [call(1) | {"spanId": ""}, call(2) | {"attributes": 3}, call(3) | {"startTimeUnixNano": "17"}]
    with pytest.warns(va.VerdictAnalyticsWarning) as said:
        archive = archive_of(tmp_path, export(*bad, call(4, read=900, written=200), call(5, sent=-1), call(6)))
        bill = archive.token_cost(by="unpriced_reason")
        assert archive.reprice("gpt-5").select("tokens_in", "unrepriced_calls").rows() == [(2000, 2)]
    assert bill.select("unpriced_reason", "cost_usd", "cache_read_tokens").rows() == [
        ("cached tokens above input", None, 0),
        ("no token count", None, 0),
        (None, 0.0045, 0),
    ]
    assert all(text in str([str(each.message) for each in said]) for text in ("3 records rejected", "2 spans with"))


def test_binary_otlp_is_told_how_to_export_json(tmp_path):
    (tmp_path / "traces.pb").write_bytes(b"\n\x9b\x02\n\x1c\n\x1a\n\x0cservice.name\x12\n\n\x08checkout\x12\xfa\x01")
    with pytest.raises(va.VerdictAnalyticsError, match=r"binary OTLP.*format: json"):
        va.Archive(tmp_path / "lake").ingest(tmp_path / "traces.pb")


@pytest.mark.parametrize("order", [1, -1])
def test_a_node_a_statement_and_a_span_are_one_call(tmp_path, order):
    spans = export(call(1, when=1, read=700, written=200, team="a"), call(2, when=200), call(3, when=1000, sent=7))
    signed = [statement(prompt="Why?", meta={"customer": {"id": 5}}), statement(tokens=(7, 100), when=1300)]
    for records in [[trace(agent_node())], signed, [spans]][::order]:
        archive = archive_of(tmp_path, *records)
    assert calls(archive, "source, decision_id, cache_read_tokens, round(cost_usd, 9)") == [
        ("trace+statement+span", "ask", 700, 0.00276),
        ("span", None, 0, 0.0045),
        ("statement+span", None, 0, 0.001521),
    ]
    assert archive.reconcile()["status"].to_list() == ["matched", "span_only", "matched"]
    assert archive.token_cost(["meta.team", "meta.customer.id"]).rows()[0][:3] == ("a", "5", 1)
    with pytest.warns(va.VerdictAnalyticsWarning, match="2 LLM calls"):
        assert archive.where(model_id="m").cost_per_decision()["cost_usd"].to_list() == [0.00276]


def test_a_span_that_differs_is_another_call_or_a_possible_duplicate(tmp_path):
    differing = [call(1, when=301), call(2, received=101), call(3, model="claude-sonnet-4-6")]
    archive = archive_of(tmp_path, trace(agent_node()), export(*differing))
    assert archive.token_cost().select("calls", "possible_duplicate_calls").rows() == [(4, 0)]
    archive_of(tmp_path, export(call(4, sent=1700, read=700)))  # the node may have only its uncached tokens
    doubtful = archive.reconcile().filter(status="possible_duplicate")
    assert "0000000000000004" in doubtful["possible_duplicate_of"] and doubtful.height == 2


def test_the_spans_of_a_journal_s_attempts_count_once(tmp_path):
    journal = [attempt((2000, 100), 5), attempt((1000, 100), 10)]
    spans = export(call(1, sent=2000, read=2000), call(2, when=5))
    archive = archive_of(tmp_path, asked((1000, 100), attempts=2), *journal, spans)
    assert calls(archive, "tokens_in, cache_read_tokens, round(cost_usd, 9)") == [(3000, 2000, 0.0066)]


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    """Spans alone. On the second day, 80% of the same input is read from the cache."""
    second = {"when": 86_400, "read": 800}
    web = export(call(1, team="risk"), call(2, team="it's <b>", **second), **{"service.name": "web"})
    return archive_of(tmp_path_factory.mktemp("teams"), web, export(call(3), call(4, **second), team="risk"))


def test_the_bill_by_label(teams):
    assert teams.token_cost("meta.team").select("meta.team", "calls").rows() == [("it's <b>", 1), ("risk", 3)]
    assert teams.sql(teams.query_sql("token_cost", "meta.service.name"))["meta.service.name"].to_list() == ["web", None]
    for label in ("meta.Team", "meta.team'\"--"):
        with pytest.warns(va.VerdictAnalyticsWarning, match="Did you mean: meta.team"):
            assert teams.token_cost(label)["calls"].to_list() == [4]
    assert "it's &lt;b&gt;" in teams.chart("cost", by="meta.team")._repr_html_().replace("&#39;", "'")


def test_a_change_in_the_cached_share_has_its_own_effect(teams):
    steps = teams.cost_change(at="2026-03-06")
    assert dict(steps.select("effect", "change_usd").rows()) == {
        "volume": 0, "model_mix": 0, "tokens_per_call": 0, "cached_share": -0.00432, "price": 0,
    }  # fmt: skip
    assert "0% of input read from the cache and 0% written, then 80% and 0%" in steps["explanation"][3]
    # At $2.50, $1.25 cached and $10: two calls of $0.0035 and two of $0.0025.
    assert teams.reprice("gpt-4o")["repriced_usd"].to_list() == [0.012]


def test_a_price_file_s_cache_rates(teams, tmp_path):
    header = "model,input_per_mtok,output_per_mtok,cache_read_per_mtok"
    archive = va.Archive(teams.path, prices=write_lines(tmp_path / "p.csv", [header, "claude-sonnet-4-5,10,0,1"]))
    assert archive.token_cost().select("cost_usd", "cache_savings_usd").rows() == [(0.0256, 0.0144)]
    write_lines(tmp_path / "p.csv", [header, "claude-sonnet-4-5,10,0,"])
    with pytest.warns(va.VerdictAnalyticsWarning, match="no cache rate for claude-sonnet-4-5"):
        assert archive.token_cost()["cost_usd"].to_list() == [0.04]


@pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")
def test_spans_alone_answer_every_cost_question_and_give_a_report(teams, tmp_path):
    assert teams.cost_per_decision().select("calls", "cost_usd").rows() == [(4, 0.01368)]
    assert teams.cost_waste()["cost_usd"].to_list() == [0] * 4
    assert [len(each()) for each in (teams.cost_per_outcome, teams.repeated_prompts, teams.agent_worth)] == [0] * 3
    page = teams.report(tmp_path / "report.html").read_text()
    assert all(text in page for text in ("4 priced LLM calls", "caching saved", "Cached share", "Read and Write"))
    assert "4 spans" in repr(teams)


def test_spans_alone_fill_the_explorer_s_cost_tab(teams):
    explorer = teams.explore()
    for label in ("Cost", "anthropic", "claude-sonnet-4-5-20250929"):
        click(explorer, "aggregates", label)
    shown = text(panel(explorer, "aggregates"))
    assert all(each in shown for each in ("for 4 calls", "0000000000000004", "caching saved"))
