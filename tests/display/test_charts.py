import json
import re

import altair as alt
import pytest

import verdict_analytics as va
from tests.builders import agent_node, archive_of, node, statement, table_node, trace
from tests.display.reading import HOSTILE, LONG, of_class, parsed, stays_text, text, words
from tests.display.shop import order, shop_archive

PLAIN = ("rule_hits", "table_defaults", "outcomes", "latency", "cost")


def tips(chart):
    """What the pointer shows on each mark."""
    return [text(each) for each in parsed(chart).xpath("//svg//title")]


def test_rule_hits_name_each_rule_and_flag_the_dead_one(shop):
    shown = words(shop.chart("rule_hits"))
    for part in ("Carrier 1: Order.kg <= 2", "2 (18.2%)", "6 (54.5%)", "dead: never matched"):
        assert part in shown


def test_a_table_has_a_row_for_every_rule_and_for_its_default(shop):
    assert [text(row) for row in parsed(shop.show_rules("Carrier")).xpath("//tbody")] == [
        '1 2 18.2% <= 2 "post"',
        '2 6 54.5% (2..8] "van"',
        '3 0 0% > 100 "freight" dead: never matched Pallets only',
        '3 27.3% Table default used "ask"',
    ]


def test_a_rule_that_only_other_traces_hit_is_not_called_dead(shop):
    heavy = shop.where(since="2026-03-09")
    assert '<= 2 "post" No hit in this selection 2' in words(heavy.show_rules())
    assert words(heavy.chart("rule_hits")).count("dead: never matched") == 1


def test_without_its_model_a_table_lists_what_fired_and_says_so(tmp_path):
    archive = shop_archive(tmp_path, [order(1), order(9, day=1)], held=False)
    shown = words(archive.show_rules())
    assert "1 50% light" in shown
    assert "rules that never fired cannot be listed" in shown
    assert "not in the archive" in words(archive.show_graph())


def test_hidden_runs_are_shown_as_a_lower_bound(tmp_path):
    archive = archive_of(tmp_path, trace(table_node("d", "r1", kind="context")))
    assert "lower bound" in words(archive.show_rules())
    assert "at least 1" in words(archive.chart("rule_hits"))


def test_defaults_over_time_are_never_called_a_default_rate(shop):
    chart = shop.chart("table_defaults")
    assert "day of 2026-03-14, Carrier: table default used: 1 of 1" in tips(chart)
    assert "default rate" not in words(chart).lower()


def test_outcomes_are_shares_of_each_period(shop):
    assert sorted(tips(shop.chart("outcomes", decision="Carrier", by="month"))) == [
        "month of 2026-03-01, ask: 3 (27.3%)",
        "month of 2026-03-01, post: 2 (18.2%)",
        "month of 2026-03-01, van: 6 (54.5%)",
    ]


def test_versions_are_marked_over_time_and_never_merged_in_rule_hits(tmp_path):
    old, new = trace(table_node("d", "r1", output=1)), trace(table_node("d", "r1"), when=86400, model_hash="cd" * 32)
    archive = archive_of(tmp_path, old, new)
    assert "version cdcdcdcd, 6 Mar" in words(archive.chart("outcomes"))
    chart = archive.chart("rule_hits")
    assert chart.data["hits"].to_list() == [1]
    assert "Not shown: 1 trace of 1 other version" in words(chart)


def test_cost_shows_integer_sums_and_keeps_unpriced_calls_apart(tmp_path):
    archive = archive_of(tmp_path, statement(), statement(when=1), statement("home-made", when=2))
    chart = archive.chart("cost")
    assert tips(chart) == ["$0.0090 · 2 calls; 2,000 tokens in, 200 out", "unpriced · 1 call; 1,000 tokens in, 100 out"]
    assert of_class(parsed(chart), "note") == ["1 call with no price or token count: not in the cost."]
    assert tips(archive.chart("cost", by="day")) == ["day of 2026-03-05, claude-sonnet-4-5: $0.0090, 2 calls"]


def test_an_llm_keeps_its_colour_and_a_month_is_labelled_under_its_bar(tmp_path):
    april = 30 * 86400
    archive = archive_of(tmp_path, statement(), statement(when=1), statement("claude-opus-4-1", when=april))

    def colour_of_opus(chart):
        return parsed(chart).xpath("//path[title[contains(., '$0.02')]]/@fill")

    charts = archive.chart("cost", by="month"), archive.chart("cost"), archive.where(since="2026-04-01").chart("cost")
    assert [colour_of_opus(chart) for chart in charts] == [["#e0a030"]] * 3
    monthly = parsed(archive.chart("cost", by=["provider", "month"]))
    [bar] = monthly.xpath("//path[title[starts-with(., 'month of 2026-04-01, anthropic')]]/@d")
    left, _, width = map(float, re.findall(r"[\d.]+", bar)[:3])
    [place] = monthly.xpath("//text[.='Apr 2026']/@transform")
    assert float(re.findall(r"[\d.]+", place)[0]) == pytest.approx(left + width / 2, abs=2)


def test_a_provider_has_its_colour_in_the_forecast_too(tmp_path):
    dear = statement("gpt-5", tokens=(10**6, 0), provider="openai", when=86400)
    archive = archive_of(tmp_path, statement(), statement(when=1), dear)
    for chart in archive.chart("cost", by=["provider", "day"]), archive.chart("cost_forecast", now="2026-03-07"):
        assert set(parsed(chart).xpath("//path[title[contains(., 'openai')]]/@fill")) == {"#e0a030"}


def test_the_bill_runs_from_before_to_after(shop):
    steps = tips(shop.chart("cost_change", at="2026-03-09"))  # three calls, then eight
    assert [steps[0], steps[1][:6], steps[-1]] in (["$0.013", "+$0.02", "$0.036"], ["$0.014", "+$0.02", "$0.036"])


def test_drift_finds_the_demos_new_sector(demo):
    current = demo.where(since="2026-10-01")
    assert '"e-commerce": 0% → 20.7%' in tips(current.chart("drift", at="2026-10-20"))[0]
    assert "20.7% (320)" in tips(current.chart("drift", at="2026-10-20", field="Business.sector"))


def test_20_rules_over_365_days_draw_with_no_global_setting_changed(tmp_path):
    def settings():
        return [(each.active, dict(each.options)) for each in (alt.data_transformers, alt.renderers, alt.theme)]

    before, rules = settings(), [f"r{n}" for n in range(20)]
    days = (trace(table_node("d", *rules, policy="C", rule_count=20), when=86400 * day) for day in range(365))
    chart = archive_of(tmp_path, *days).chart("rule_hits", by="day")
    assert len(tips(chart)) == 7300
    assert settings() == before


@pytest.mark.parametrize("odd", [HOSTILE, "constructor", "__proto__", "a\x00\x1b'\"\\ datum.x"])
def test_users_text_stays_text_in_every_chart(tmp_path, odd):
    nodes = agent_node(odd, decision_id="a"), table_node(odd, output=odd), table_node("t", odd, output=odd)
    archive = archive_of(tmp_path, trace(*nodes, model_id=odd, output={"t": odd}))
    for name in PLAIN:
        chart = archive.chart(name)
        assert tips(chart), name
        assert stays_text(chart) if odd == HOSTILE else odd[-7:] in words(chart), name


def test_a_long_integer_keeps_its_digits_in_a_label(tmp_path):
    archive = archive_of(tmp_path, trace(node("d", output=LONG)), trace(node("d", output=LONG + 1), when=1))
    assert {str(LONG), str(LONG + 1)} <= set(words(archive.chart("outcomes")).split())


@pytest.mark.parametrize("name", PLAIN)
def test_an_empty_selection_says_so(shop, name):
    chart = shop.where(since="2030-01-01").chart(name)
    assert "here" in of_class(parsed(chart), "empty")[0]
    assert chart.altair.to_dict()["title"]["text"]


def test_a_chart_is_valid_vega_lite_and_saves_in_each_format(shop, tmp_path):
    for name in PLAIN:
        assert shop.chart(name).altair.to_dict(validate=True)["title"]["text"]
    chart = shop.chart("cost")
    for ending, start in {
        "svg": b"<svg",
        "png": b"\x89PNG",
        "pdf": b"%PDF",
        "html": b"<!doctype",
        "json": b"{",
    }.items():
        chart.save(tmp_path / f"c.{ending}")
        assert (tmp_path / f"c.{ending}").read_bytes().startswith(start)
    assert json.loads((tmp_path / "c.json").read_text())["title"]["subtitle"] == ["An estimated $0.050 for 11 calls."]
    assert "<script" not in (tmp_path / "c.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("costs", {}, "Did you mean: cost"),
        ("latency", {"by": "day"}, "takes no `by`"),
        ("outcomes", {"by": "year"}, "Choose from: day, week, month"),
        ("outcomes", {"decision": "carier"}, "Did you mean: carrier"),
        ("outcomes", {"by": ["day", "month"]}, "one period"),
        ("drift", {}, "Say what to compare"),
    ],
)
def test_a_mistake_is_named(shop, name, options, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        shop.chart(name, **options)


def test_transitions_and_sweeps(shop, candidate):
    chart = shop.replay(candidate).chart()
    assert "van → post" in words(chart)
    assert tips(chart) == ["2 (18.2%)"]
    sweep = shop.sweep(candidate, "carrier", [0.5, 6], literal=4)
    assert {"0.5, post: 0 (0%)", "6, post: 6 (54.5%)", "6, van: 2 (18.2%)"} <= set(tips(sweep))
    assert sweep.chart("Carrier").data.equals(sweep.chart().data)
