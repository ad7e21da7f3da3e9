import json

import pytest

import verdict_analytics as va
from tests.builders import agent_node, archive_of, node, record, statement, table_node, trace
from tests.display.reading import HOSTILE, LONG, of_class, parsed, stays_text, text, words
from tests.display.shop import SHOP, order, shop_archive, trace_of
from tests.model.documents import bkm, context, decision, load, table
from verdict_analytics.display import formats


def only_trace(folder, *records):
    archive = archive_of(folder, *records)
    return archive.trace(archive.sql("select trace_id from traces")[0, 0])


def test_a_table_opens_as_itself_with_the_input_and_the_matched_row(shop):
    page = parsed(trace_of(shop, 5))
    assert of_class(page, "matched") == ['2 ✓ (2..8] "van"']
    assert of_class(page, "given") == ["in 5"]
    assert '3 > 100 "freight" Pallets only' in text(page)


def test_a_table_default_is_named_as_such(shop):
    page = parsed(trace_of(shop, 9))
    assert of_class(page, "fell-through") == ['No rule matched: table default used "ask"']
    assert not page.find_class("matched")


def test_an_overlap_and_a_lost_priority_are_not_shown_as_plain_matches():
    rules = (["> 1", '"b"'], ["> 2", '"a"'])
    overlap = parsed(load(decision("d", table("UNIQUE", *rules))).evaluate({"x": 3}))
    assert len(overlap.find_class("conflict")) == 2
    assert "VERDICT_EVAL_002" in text(overlap)
    ranked = parsed(load(decision("d", table("PRIORITY", *rules, outputs=({"values": '"a","b"'},)))).evaluate({"x": 3}))
    assert (of_class(ranked, "matched"), of_class(ranked, "outranked")) == (
        ['2 ✓ > 2 "a"'],
        ['1 > 1 "b" matched, but outranked'],
    )


@pytest.mark.parametrize("logic", [context(("t", table("FIRST", ["< 0", "1"], ["-", "2"]))), "band(x)"])
def test_a_table_that_is_nested_or_called_from_feel_is_found(logic):
    band = bkm("band", ["x"], table("FIRST", ["< 0", "1"], ["-", "2"]))
    run = load(decision("d", logic, knowledge=["band"]), bkms=[band]).evaluate({"x": 3})
    assert of_class(parsed(run), "matched") == ["2 ✓ - 2"]


def test_an_agent_shows_prompt_answer_attempts_tokens_cost_and_statement(tmp_path):
    signed = record(statement(prompt="Why?", summary="It is fine"))
    shown = words(only_trace(tmp_path, trace(agent_node(attempts=2)), signed))
    for part in ("Prompt Why?", 'Answer "yes"', "Attempts 2", "1,000 in, 100 out", "$0.0045", "leaves out 1 attempt"):
        assert part in shown
    assert signed["artifact_id"] in shown
    assert "It is fine" in shown


def test_a_fallback_is_not_the_agents_answer_and_an_unknown_model_is_not_free(tmp_path):
    asked = agent_node("home-made", absorbed="timed out", fallback_used=True, fallback_from="Plan B")
    shown = words(only_trace(tmp_path, trace(asked)))
    assert "Answer none; Plan B stood in" in shown
    assert "unpriced" in shown
    assert "$0" not in shown


def test_redaction_summary_mode_and_a_missing_model_are_each_explained(tmp_path):
    redacted = only_trace(tmp_path / "a", trace(node("d", output=1, inputs={"notes": "[redacted]"})))
    assert "notes redacted" in words(redacted)
    shown = words(only_trace(tmp_path / "b", trace(table_node("d", "r2", output=1))))
    assert "summary mode" in shown
    assert "not in the archive" in shown
    assert "Matched 1 of 3 rules: r2" in shown


def test_5000_nodes_are_cut_with_a_count_and_the_failure_is_kept(tmp_path):
    nodes = [node(f"d{n % 10}", output=n) for n in range(4998)] + [node("last", error="it broke")]
    html = only_trace(tmp_path, trace(*nodes))._repr_html_()
    assert "Showing 300 of 5,000 nodes" in words(html)
    assert "it broke" in words(html)
    assert len(html) < 400_000


def test_a_deep_trace_is_cut_with_a_count(tmp_path):
    deep = node("leaf", output=1)
    for level in range(150):
        deep = node(f"d{level}", children=[deep])
    assert "Showing 21 of 152 nodes" in words(only_trace(tmp_path, trace(deep)))


def test_a_megabyte_of_prompt_or_input_is_cut_with_its_size(tmp_path):
    big = "word " * 200_000
    shown = only_trace(tmp_path, trace(agent_node(prompt=big, output=big, inputs={"letter": big}), output={"a": big}))
    assert "the first 4,000 of 1,000,000 characters" in words(shown)
    assert len(shown._repr_html_()) < 50_000


def test_users_text_stays_text_and_long_integers_keep_their_digits(tmp_path):
    odd = agent_node(HOSTILE, prompt=HOSTILE, output=HOSTILE, inputs={HOSTILE: LONG}, decision_id=HOSTILE, odd=HOSTILE)
    shown = only_trace(tmp_path, trace(odd, table_node("t", HOSTILE, error=HOSTILE), model_id=HOSTILE))
    assert stays_text(shown)
    assert stays_text(shown.compare(shown))
    assert str(LONG) in words(shown)


def test_a_comparison_marks_what_differs_and_nothing_else(shop):
    page = parsed(trace_of(shop, 1).compare(trace_of(shop, 5)))
    assert [each.get("data-node") for each in page.find_class("changed")] == ["shop", "carrier"]
    marked = set(of_class(page, "differs"))
    assert {'"post"', '"van"', "1", "5"} <= marked
    assert not any("low" in each or "fragile" in each for each in marked)
    assert "No step has a different result" in words(trace_of(shop, 3).compare(trace_of(shop, 4)))


def test_a_comparison_shows_a_step_that_one_trace_lacks_and_tells_true_from_one(tmp_path):
    one = only_trace(tmp_path / "a", trace(node("a", output=True), node("b", output=2)))
    page = parsed(one.compare(only_trace(tmp_path / "b", trace(node("a", output=1), node("c", output=2)))))
    assert [each.get("data-node") for each in page.find_class("changed")] == ["a", "b", "c"]
    assert text(page).count("not in this trace") == 2
    with pytest.raises(va.VerdictAnalyticsError, match="another trace"):
        one.compare("0123")


def test_a_trace_still_shows_after_it_is_forgotten(tmp_path):
    archive = shop_archive(tmp_path, [order(5)])
    held = trace_of(archive, 5)
    archive.forget(held.trace_id)
    assert '"van"' in words(held)


def test_a_chain_shows_each_statement_its_cost_and_a_missing_parent(tmp_path):
    first = record(statement(parentId="art_" + "0" * 32))
    second = record(statement("home-made", when=1, parentId=first["artifact_id"], summary=HOSTILE))
    view = archive_of(tmp_path, first, second).show_chain(second["artifact_id"][:12])
    assert "2 statements, 2 LLM calls, an estimated $0.0045" in words(view)
    assert "missing parent" in words(view)
    assert "unpriced" in of_class(parsed(view), "chosen")[0]
    assert stays_text(view)


def test_every_public_object_shows_as_html(shop, candidate, tmp_path):
    (old := tmp_path / "shop.vdj").write_text(json.dumps(SHOP))
    model, result = va.load_model(candidate), shop.replay(candidate)
    for shown, expected in [
        (shop, "11 traces 0 failed"),
        (shop.where(since="2026-03-14"), "Viewing since 2026-03-14 3 traces"),
        (shop.where(since="2030-01-01"), "There are no traces here"),
        (va.Archive(tmp_path / "none"), "Nothing ingested yet"),
        (va.Archive(tmp_path / "new").ingest(old), "1 model added"),
        (model, "Carrier: UNIQUE, 3 rules"),
        (model.evaluate({"Order": {"kg": 4}}, decision="carrier"), '1 ✓ <= 4 "post"'),
        (va.diff_models(old, candidate), "<= 2 → <= 4"),
        (va.diff_models(old, old), "No logic change"),
        (result, "2 changed (18.2%)"),
        (result.trace(trace_of(shop, 3).trace_id), '1 ✓ <= 4 "post"'),
        (shop.show_graph(), "Carrier table · 11 runs 27.3% table default used"),
    ]:
        assert expected in words(shown)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (formats.percent(1e-6), "<0.1%"),
        (formats.percent(0.99999), ">99.9%"),
        (formats.percent(0.1), "10%"),
        (formats.money(None), "unpriced"),
        (formats.money(0), "$0.00"),
        (formats.money(0.00024), "$0.00024"),
        (formats.money(-1234.5), "−$1,234.50"),
        (formats.cut(f"id {LONG}", 10), "id …"),
        (formats.result('{"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"status":"ok"}'), "status: ok, a: 1, b: 2, c: 3, …"),
        (formats.cut("the score 7", 10), "the score …"),
        (formats.cut("a note12345", 8), "a note…"),
        (formats.value(10**70, 60), str(10**70)),
    ],
)
def test_no_number_is_written_as_another(written, expected):
    assert written == expected
