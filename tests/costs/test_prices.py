import json
import os
from datetime import UTC, datetime

import genai_prices
import pytest

import verdict_analytics as va
from tests.builders import agent_node, archive_of, at, run_cli, statement, trace
from tests.costs.otel import call, export

MILLION = (1_000_000, 1_000_000)
HEADER = "provider,model,input_per_mtok,output_per_mtok,valid_from\n"


def costs(archive):
    return archive.sql("select cost_usd from llm_calls order by timestamp").to_series().to_list()


def priced(folder, text, *records, **options):
    (folder / "prices.csv").write_bytes(text.encode())
    return archive_of(folder, *records, prices=folder / "prices.csv", **options)


def test_priced_unknown_and_free_models_differ(tmp_path):
    calls = [statement(model, (1000, 100)) for model in ("claude-sonnet-4-5", "free", "mystery")]
    archive = priced(tmp_path, HEADER + ",free,0,0,\n", *calls, trace(agent_node(tokens=None, absorbed="timeout")))
    assert archive.token_cost(by="model").select("model", "cost_usd", "unpriced_calls").rows() == [
        ("claude-sonnet-4-5", 0.0045, 0),  # $3 and $15 a million
        ("free", 0.0, 0),
        ("mystery", None, 1),
        (None, None, 1),
    ]


def test_names_are_priced_only_where_they_are_certain(tmp_path):
    right = {
        (None, "claude-sonnet-4-20250514"): ("anthropic", True, 0.0045),
        (None, "anthropic/claude-sonnet-4-5"): ("anthropic", True, 0.0045),
        (" Anthropic", "Claude-Sonnet-4-5"): ("anthropic", False, 0.0045),
        ("", "gpt-4o-mini-2024-07-18"): ("openai", True, 0.00021),
        (None, "claude-sonnet-4-5-mini"): ("anthropic", True, None),
        ("google", "gemini-2.5-pro-mini"): ("google", False, None),
        ("anthropic", "claude-opus-4-10"): ("anthropic", False, None),
        ("ollama", "deepseek-r1"): ("ollama", False, None),
        (None, "deepseek-r1"): ("unknown", False, None),
        (None, "ollama/deepseek-chat"): ("ollama", True, None),
        (None, "openai/gpt-oss-120b"): ("unknown", False, None),
        ("openai-compatible", "gpt-4o"): ("openai-compatible", False, None),
        ("acme", "gpt-5"): ("acme", False, None),
    }
    archive = archive_of(tmp_path, *(statement(m, provider=p, when=i) for i, (p, m) in enumerate(right)))
    found = archive.sql("select provider, provider_inferred, round(cost_usd, 9) from llm_calls order by timestamp")
    assert dict(zip(right, found.rows(), strict=True)) == right


def test_list_prices_follow_date_hour_and_size_as_the_library_computes_them(tmp_path):
    models = [("openai", "o3"), ("google", "gemini-2.5-pro"), ("deepseek", "deepseek-chat"), ("perplexity", "sonar")]
    times = ["2025-06-09T23:59:59Z", "2025-06-10T00:00:00Z", "2025-06-10T00:30:00Z", "2026-11-01T16:30:00Z"]
    calls = [
        statement(model, (tokens, 500), provider=provider, when=when)
        for provider, model in models
        for when in times
        for tokens in (200_000, 200_001)
    ]
    rows = archive_of(tmp_path, *calls).sql("select provider, model, timestamp, tokens_in, cost_usd from llm_calls")
    for provider, model, when, tokens, cost in rows.iter_rows():
        usage = genai_prices.Usage(input_tokens=tokens, output_tokens=500)
        right = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=when)
        assert cost == pytest.approx(float(right.total_price), rel=1e-12)
    assert rows.filter(model="o3", tokens_in=200_000)["cost_usd"].n_unique() == 2
    assert rows["timestamp"].min() == datetime(2025, 6, 9, 23, 59, 59, tzinfo=UTC)


def test_own_prices_start_on_their_day_and_are_read_at_each_query(tmp_path):
    times = ["2026-02-28T23:59:59Z", "2026-03-01T00:00:00Z", "2026-04-01T00:00:00Z"]
    rows = ",gpt-4o-mini,10,20,2026-04-01\n,GPT-4o-mini,1,2,2026-03-01\nazure,gpt-4o-mini,9,9,\n,gpt-4o,7,7,\n"
    archive_of(tmp_path, statement("gpt-4o", MILLION), statement("gpt-4o-mini", MILLION, provider="azure", when=1))
    archive = priced(tmp_path, HEADER + rows, *(statement("gpt-4o-mini-2024-07-18", MILLION, when=t) for t in times))
    assert costs(archive) == [0.75, 3, 14, 18, 30]
    (tmp_path / "prices.csv").write_text(HEADER + rows + "OpenAI,gpt-4o-mini,2,2,\n")
    assert costs(archive) == [4, 4, 14, 18, 4]


def test_a_price_file_that_fits_no_call_is_warned_of(tmp_path):
    with pytest.warns(va.VerdictAnalyticsWarning, match="No row of .*prices.csv"):
        priced(tmp_path, HEADER + ",claude-sonet-4-5,1,1,\n", statement()).token_cost()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + HEADER.replace("\n", "\r\n") + "acme,m,1.5,2,2026-03-01\r\n,,,,\r\n",
        "Prices, agreed\n\nProvider;Model;Input per MTok;Output per MTok;Valid from\nACME;m;1,5;2,00;01.03.2026",
        "model\toutput_per_mtok\tinput_per_mtok\tvalid_from\tnote\n m \t$2\t1.50 USD\t1 Mar 2026\tx\n",
        HEADER + "acme, m, 1.5, 2, 3/1/2026\nacme,other,1,1,3/15/2026\n",
        HEADER + 'acme,m,"1,5",2,"March 1, 2026"\n' * 2,
    ],
    ids=range(5),
)
def test_a_price_file_as_people_save_it(tmp_path, text):
    calls = [statement("m", MILLION, provider="acme", when=f"2026-{day}T12:00:00Z") for day in ("02-28", "03-01")]
    assert costs(priced(tmp_path, text, *calls)) == [None, 3.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ",m,1,2,01/03/2026", "line 2: .* day or the month first"),
        (HEADER + "\n,m,1,2,soon", "line 3: .* not a date"),
        (HEADER + ",m,-1,2,", "line 2: `input_per_mtok` '-1' is not an amount"),
        (HEADER + ",m,€1,2,", "US dollars"),
        (HEADER + ",m,1,,", "`output_per_mtok` is empty"),
        (HEADER + ',m,"1,250",2,', "decimals or thousands"),
        (HEADER + ",m,1,5,2,5,", "line 2: more cells"),
        (HEADER + ",m,1,2,\n,M,1,3,", "line 3: line 2 gives M another price"),
        ("model,input_per_mtok,output_per_mtok,from\nm,1,2,2026-01-01", "no valid_from"),
        ("model,input,output\nm,1,2", "no column input_per_mtok, output_per_mtok"),
        ("", "It is empty"),
    ],
)
def test_a_doubtful_price_file_is_refused(tmp_path, text, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        priced(tmp_path, text, statement()).token_cost()


@pytest.mark.parametrize(
    ("zone", "days"),
    [("Asia/Kolkata", [19, 24, 24, 5]), ("America/New_York", [5, 24, 23, 20])],  # clocks go forward on 8 March
)
def test_days_follow_the_chosen_zone_and_not_the_host_s(tmp_path, zone, days):
    hours = [f"2026-03-{day:02}T{hour:02}:15:00Z" for day in (7, 8, 9) for hour in range(24)]
    archive = archive_of(tmp_path, *(statement(when=hour) for hour in hours))
    flags = ("--by", "day", "--tz", zone, "--format", "json")
    rows = json.loads(
        run_cli("query", archive.path, "token_cost", *flags, env=os.environ | {"TZ": "Asia/Tokyo"}).stdout
    )
    assert [row["calls"] for row in rows] == days
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(72 * 0.0045)


def test_each_unused_row_is_named_with_its_near_match(tmp_path):
    archive = priced(
        tmp_path, HEADER + ",gpt-5,1,1,\n,claude-sonnet-4.5,1,1,\n", statement(), statement("gpt-5", when=9)
    )
    for view in (archive, archive.where(until=at(5))):  # a row for calls that a filter hides is not unused
        with pytest.warns(
            va.VerdictAnalyticsWarning, match=r"1 row.*\n  line 3: claude-sonnet-4.5. Did you mean claude-"
        ):
            view.cost_per_decision()


def test_fine_tunes_long_contexts_and_a_host_s_spellings_are_priced(tmp_path):
    right = {
        (None, "ft:gpt-4o-mini-2024-07-18:acme::a1b2c3"): ("openai", 0.00042),
        (None, "claude-opus-4-6[1m]"): ("anthropic", 0.0075),
        (None, "us.anthropic.claude-sonnet-4-6"): ("bedrock", 0.00495),
        ("perplexity", "perplexity/sonar"): ("perplexity", 0.0005),
        ("gcp.vertex_ai", "claude-sonnet-4-5@20250929"): ("gcp.vertex_ai", 0.0045),
    }
    archive = archive_of(tmp_path, *(statement(m, provider=p, when=i) for i, (p, m) in enumerate(right)))
    found = archive.sql("select provider, round(cost_usd, 9) from llm_calls order by timestamp")
    assert dict(zip(right, found.rows(), strict=True)) == right


def test_every_model_in_the_catalogue_costs_what_the_library_says(tmp_path):
    from genai_prices.data import providers

    names = [(provider.id, model.id) for provider in providers for model in provider.models]
    uses = [{"sent": 1000}, {"sent": 300_000, "read": 200_000, "written": 50_000}]
    cases = [{"provider": provider, "model": model, **use} for provider, model in names for use in uses]
    archive = archive_of(tmp_path, export(*(call(n, when=n * 3600, **case) for n, case in enumerate(cases, 1))))
    columns = "provider, model, timestamp, tokens_in, cache_read_tokens, cache_write_tokens, cost_usd"
    compared = unknown = 0
    for provider, model, when, sent, read, written, cost in archive.sql(f"select {columns} from llm_calls").rows():
        usage = genai_prices.Usage(
            input_tokens=sent, output_tokens=100, cache_read_tokens=read, cache_write_tokens=written
        )
        try:
            right = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=when)
        except LookupError:  # the catalogue does not find every entry under its own id
            assert cost is None, model
            unknown += 1
            continue
        if cost is None:  # sold by the hour, page or character
            assert (right.total_price, right.model_price.input_mtok) == (0, None), model
        else:
            assert cost == pytest.approx(float(right.total_price), rel=1e-9), model
            compared += 1
    assert unknown < 0.05 * len(cases)
    assert compared > 0.95 * (len(cases) - unknown)
