import json
from datetime import date

import pytest

import verdict_analytics as va
from tests.builders import agent_node, archive_of, node, record, statement, table_node, trace
from tests.display.reading import HOSTILE, LONG, click, listed, of_class, panel, stays_text, text, words
from tests.display.shop import SHOP, order, shop_archive
from tests.model.documents import bkm, decision, document, table
from verdict_analytics.analysis.explore import differences
from verdict_analytics.analysis.explore.browse import Browser
from verdict_analytics.display.outputs.plain import plain_copy
from verdict_analytics.display.widgets.explorer import PAGE

REGIONS = ("north", "south")


def weights(view):
    return sorted(view.cases()["Order.kg"].drop_nulls())


def test_a_rule_narrows_the_list_opens_its_row_and_becomes_the_selection(shop):
    explorer = shop.explore()
    assert listed(explorer) == 11
    click(explorer, "aggregates", "(2..8]")
    assert listed(explorer) == 6
    assert of_class(panel(explorer, "tree"), "matched") == ['2 ✓ (2..8] "van"']
    assert 'Carrier "van" rule 2 Order.kg: (2..8]' in of_class(panel(explorer, "tree"), "why")[0]
    assert isinstance(explorer.selection, va.Archive)
    assert weights(explorer.selection) == [3, 4, 5, 6, 7, 8]
    click(explorer, "aggregates", "Table default used")
    assert (listed(explorer), weights(explorer.selection)) == (3, [9, 10])
    click(explorer, "traces", "✕")
    assert listed(explorer) == 11


def test_with_many_traces_the_widget_is_sent_before_its_first_trace_is_read(shop, monkeypatch):
    monkeypatch.setattr("verdict_analytics.display.widgets.explorer._MANY_TRACES", 10)
    explorer, trees = shop.explore(), []
    monkeypatch.setattr("IPython.display.display", lambda *_, **__: trees.append(text(panel(explorer, "tree"))))
    explorer._ipython_display_()
    assert trees[0] == "Click a trace to open it."
    assert '"ask"' in trees[-1]


def test_pages_hold_each_trace_once_newest_first(shop):
    explorer, seen = shop.explore(), []
    for _ in range(2):
        seen += [text(row)[:10] for row in panel(explorer, "traces").xpath("//tbody/tr")]
        if len(seen) == PAGE:
            click(explorer, "traces", "Next page")
    assert seen == [f"2026-03-{day:02}" for day in range(16, 5, -1)]
    click(explorer, "traces", "2026-03-06")
    assert of_class(panel(explorer, "tree"), "given") == ["in 1"]


def test_a_day_and_an_outcome_bar_narrow_the_list(shop):
    explorer = shop.explore()
    click(explorer, "timeline", "2026-03-09")
    assert weights(explorer.selection) == [4]
    click(explorer, "aggregates", "Outcomes")
    click(explorer, "aggregates", "post")
    assert (listed(explorer), weights(explorer.selection)) == (2, [1, 2])


def test_days_are_those_of_the_archives_zone(shop):
    explorer = va.Archive(shop.path, tz="Pacific/Kiritimati").explore()  # where 10:00 UTC is the next midnight
    click(explorer, "timeline", "2026-03-09")
    assert weights(explorer.selection) == [3]


def test_filters_add_up_and_reshape_the_aggregates(shop):
    explorer = shop.explore()
    filters = explorer._filters
    filters["first"].value, filters["last"].value = date(2026, 3, 7), date(2026, 3, 10)
    assert weights(explorer.selection) == [2, 3, 4, 5]
    filters["outcome"].label = "Carrier: van"
    assert weights(explorer.selection) == [3, 4, 5]
    rules = [text(row) for row in panel(explorer, "aggregates").xpath("//tbody")]
    assert rules[:3] == [
        '1 0 0% <= 2 "post" No hit in this selection',
        '2 3 100% (2..8] "van"',
        '3 0 0% > 100 "freight" No hit in this selection, or in any trace Pallets only',
    ]
    filters["search"].value = "4"
    assert (listed(explorer), weights(explorer.selection)) == (1, [4])
    filters["search"].value = "FRAG"
    assert listed(explorer) == 3
    assert "These traces contain it" in text(panel(explorer, "timeline"))
    filters["search"].value = "nothing like it"
    assert listed(explorer) == 0
    assert explorer.selection.sql("from traces").is_empty()


def test_models_and_versions_are_kept_apart(tmp_path):
    one, other = table_node("d", "r1"), {"model_hash": "cd" * 32}
    traces = trace(one), trace(one, when=1, **other), trace(one, when=2, **other), trace(model_id="n", error="x")
    explorer = archive_of(tmp_path, *traces).explore()
    [still] = plain_copy(explorer._still())
    assert "Hits of version [m cdcdcdcd] d " in words(still)  # with no highlight, it names only the one that it shows
    click(explorer, "aggregates", "r1")
    assert listed(explorer) == 2
    click(explorer, "traces", "✕")
    explorer._filters["model"].value = "m"
    assert listed(explorer) == 3
    explorer._filters["version"].value = "ab" * 32
    assert listed(explorer) == 1
    explorer._filters["version"].index = 0
    assert (explorer._filters["version"].label, listed(explorer)) == ("All versions", 3)
    explorer._filters["model"].value = "n"
    explorer._filters["outcome"].label = "Failed"
    assert explorer.selection.sql("select error from traces").rows() == [("x",)]


def shown_code_gives(explorer, archive):
    """The ids that the Python under the list selects."""
    code = panel(explorer, "traces").find_class("python")[0].text
    return ids(eval(code, {"archive": archive}))


def ids(view):
    return set(view.sql("select trace_id from traces")["trace_id"])


def test_every_number_in_the_demo_leads_to_as_many_traces(demo):
    explorer, compared = demo.explore(), 0
    explorer._draw_all = lambda: None  # the count is asked for below, without drawing a tree
    for tab, position in (("Rules", 1), ("Outcomes", 2)):
        click(explorer, "aggregates", tab)
        for element in panel(explorer, "aggregates").xpath("//tbody[@data-act] | //tr[@data-act]")[::3]:
            shown = int(text(element.xpath(".//td")[position]).split()[0].replace(",", ""))
            explorer._act(*json.loads(element.get("data-act")))
            assert explorer._click.pick.traces.sum() == shown, text(element)
            compared += 1
    assert compared > 15
    queried = demo.query("outcomes", by=[]).filter(decision_id="outcome").select("outcome", "evaluations").rows()
    [bars] = [bars for title, _, bars in explorer._totals.results if title == "Outcome"]
    assert {bar.label: int(bar.numbers[0].replace(",", "")) for bar in bars} == dict(queried)


def test_a_click_outlasts_a_second_click_and_a_filter_and_the_shown_python_gives_the_list(shop):
    explorer = shop.explore()
    click(explorer, "aggregates", "(2..8]")
    click(explorer, "aggregates", "(2..8]")
    explorer._filters["last"].value = date(9999, 12, 31)
    assert listed(explorer) == 6
    explorer._filters["first"].value = date(2026, 3, 9)
    explorer._filters["condition"].value = "\"Order.kg\" < 7 or carrier = 'ask'"
    assert weights(explorer.selection) == [4, 5, 6]
    assert of_class(panel(explorer, "aggregates"), "chosen")[-1] == '2 3 50% (2..8] "van"'
    assert shown_code_gives(explorer, shop) == ids(explorer.selection)
    explorer._filters["condition"].value = '"Order.kgs" < 7'
    click(explorer, "traces", "2026-03-09")  # the box still holds the text, so the refusal must outlast a click
    [refusal] = of_class(panel(explorer, "timeline"), "note")
    assert refusal.startswith("Not applied. The condition")
    assert "Order.kg" in refusal.rpartition("kgs")[2]
    assert weights(explorer.selection) == [4, 5, 6, 7, 8]


def test_the_shown_python_is_right_on_the_whole_archive_too(shop):
    some = sorted(ids(shop.where(since="2026-03-08")))
    for view, kgs in (
        (shop.where(since="2026-03-09", until="2026-03-12T09:30", model_id="shop"), [4, 5, 6]),
        (shop.where(condition='"Order.kg" <> 4', trace_ids=ids(shop.where(until="2026-03-11"))), [3, 5]),
    ):
        explorer = view.explore()
        click(explorer, "aggregates", "(2..8]")
        assert weights(explorer.selection) == kgs
        assert shown_code_gives(explorer, shop) == shown_code_gives(explorer, view) == ids(explorer.selection)
    assert "must be the view of 9 chosen traces" in text(panel(shop.where(trace_ids=some).explore(), "traces"))


def test_the_shown_python_tells_apart_decisions_that_sql_would_confuse(tmp_path):
    traces = [trace(node("rate", output=n % 3), node("Rate", output=n % 2), when=n) for n in range(6)]
    archive = archive_of(tmp_path, *traces)
    explorer = archive.explore()
    for label, count in (("rate: 1", 2), ("Rate: 1", 3)):
        explorer._filters["outcome"].label = label
        assert listed(explorer) == len(shown_code_gives(explorer, archive)) == count


def test_a_condition_takes_labels_and_what_it_cannot_see_stays_said(tmp_path):
    traces = [trace(node("d", inputs={"Age": age}), when=n) for n, age in enumerate((20, 30, "[redacted]", 40))]
    archive = archive_of(tmp_path, *traces)
    archive.add_labels(archive.sql("select trace_id, second(started_at) > 0 as repaid from traces"))
    explorer = archive.explore()
    explorer._filters["condition"].value = "repaid and Age < 35"
    explorer._filters["model"].value = "m"
    assert listed(explorer) == 1
    assert "Redacted values are unknown" in text(panel(explorer, "timeline"))


def test_a_search_takes_a_value_as_it_is_shown_and_says_what_the_filters_hide(tmp_path):
    archive = shop_archive(tmp_path, [order(126300), order(2, day=1, note="construction"), order(3, day=2, note="x")])
    explorer = archive.where(until="2026-03-07").explore()
    for typed, kg in (("126,300", 126300), ('"construction"', 2)):
        explorer._filters["search"].value = typed
        assert weights(explorer.selection) == [kg]
    assert shown_code_gives(explorer, archive) == ids(explorer.selection)
    explorer._filters["last"].value = date(2026, 3, 5)
    assert "The other filters hide 1 trace that the search found" in text(panel(explorer, "timeline"))
    explorer._filters["search"].value = archive.find(126300)["trace_id"][0]
    assert shown_code_gives(explorer, archive) == ids(archive.where(until="2026-03-06"))
    explorer._filters["search"].value = archive.find("x")["trace_id"][0]
    assert "(until 2026-03-07) hide 1 trace" in text(panel(explorer, "timeline"))


def test_a_search_finds_part_of_a_value_in_any_letter_case(tmp_path):
    notes = ["İZMİR port", "Ärger (a.b*)", 'it\'s "so"\\', "東京都", "300 \u212a"]
    explorer = shop_archive(tmp_path, [order(kg, day=kg, note=note) for kg, note in enumerate(notes, 1)]).explore()
    for kg, typed in enumerate(("izmir", "äRGER (A.B*", '\'S "so"\\', "京", "00 k"), 1):
        explorer._filters["search"].value = typed
        assert weights(explorer.selection) == [kg]


@pytest.fixture(scope="module")
def offers(tmp_path_factory):
    """Amounts of 0 to 590, in steps of 10, from the south below 200. One offer is null, and one trace fails."""
    given = [{"amount": 10 * n, "status": "small" if n < 20 else "large"} for n in range(60)]
    steps = [node("offer", output=each, inputs={"Region": REGIONS[n < 20]}) for n, each in enumerate(given)]
    traces = [trace(step, when=n) for n, step in enumerate([*steps, node("offer", inputs={"Region": "north"})])]
    return archive_of(tmp_path_factory.mktemp("offers"), *traces, trace(node("offer", error="x"), when=99, error="x"))


def test_numbers_are_in_bands_a_context_is_shown_by_field_and_differences_name_the_input(offers):
    explorer = offers.explore()
    click(explorer, "aggregates", "Outcomes")
    bars = [" ".join(text(row).split()[:-1]) for row in panel(explorer, "aggregates").xpath("//tr")]
    assert bars == [
        *("large 40", "small 20", "(absent) 1", "(failed) 1"),
        *("under 100 10", *(f"{n} to under {n + 100} 10" for n in range(100, 500, 100)), "500 and over 10"),
        *("(absent) 1", "(failed) 1"),
    ]
    for label, count in (("(absent)", 1), ("(failed)", 1), ("200 to under", 10), ("small", 20)):
        click(explorer, "aggregates", label)
        assert listed(explorer) == len(selected := shown_code_gives(explorer, offers)) == count
    assert selected == ids(explorer.selection)
    click(explorer, "aggregates", "Differences")
    assert 'Region "south" 100% 0%' in text(panel(explorer, "aggregates"))


@pytest.mark.parametrize("kept", [10**6, 0])
def test_differences_are_those_of_contrast_on_what_the_filters_leave(demo, monkeypatch, kept):
    monkeypatch.setattr(differences, "_MAX_KEPT", kept)
    view, condition = demo.where(since="2026-11-01"), '"Request.amount" > 60000'
    browser = Browser(view._source)
    with pytest.warns(va.VerdictAnalyticsWarning):
        around, declined = browser.condition(condition).traces, browser.condition("outcome = 'decline'").traces
        expected = view.where(condition=condition).contrast(view.where(condition="outcome = 'decline'"))
    found = browser.differences.between("working_capital", around & declined, around & ~declined)
    assert found["rank"].count() > 0
    assert found.equals(expected)


def test_the_outcomes_chart_has_the_same_bands_and_fields(offers):
    chart = offers.chart("outcomes", decision="offer.amount")
    assert chart.data.select("outcome", "evaluations").rows()[:2] == [("under 100", 10), ("100 to under 200", 10)]
    whole = offers.chart("outcomes")
    assert {"large": 40, "small": 20}.items() <= dict(whole.data["outcome", "evaluations"].rows()).items()
    assert "Choose another with decision=: offer.amount." in words(whole)
    with pytest.raises(va.VerdictAnalyticsError, match=r"Did you mean: offer\.status"):
        offers.chart("outcomes", decision="offer.stats")


def test_a_table_called_from_feel_leads_to_its_traces(tmp_path):
    band = bkm("band", ["kg"], table("FIRST", ["< 3", "1"], ["-", "2"], inputs=("kg",)))
    caller = decision("d", "band(Order.kg)", inputs=("Order",), knowledge=["band"])
    model = document(caller, SHOP["decisions"][0], bkms=[band], inputs=("Order",))
    explorer = shop_archive(tmp_path, [order(kg, day=kg) for kg in (1, 2, 5)], model).explore()
    click(explorer, "aggregates", "< 3")
    assert listed(explorer) == 2


def test_cost_drills_from_provider_to_a_call_with_or_without_a_trace(tmp_path):
    untraced = record(statement(tokens=(2000, 200), when=9000))
    explorer = archive_of(tmp_path, trace(agent_node()), trace(agent_node("home-made"), when=1), untraced).explore()
    click(explorer, "aggregates", "Cost")
    assert "unknown unpriced 1 call" in text(panel(explorer, "aggregates"))
    click(explorer, "aggregates", "anthropic")
    click(explorer, "aggregates", "claude-sonnet-4-5")
    assert listed(explorer) == 1
    assert [
        text(row).split()[-1] for row in panel(explorer, "aggregates").xpath("//*[@class='listing calls']/tbody/tr")
    ] == [
        "$0.0090",
        "$0.0045",
    ]
    click(explorer, "aggregates", "$0.0090")
    assert untraced["artifact_id"][:16] in text(panel(explorer, "tree"))
    click(explorer, "aggregates", "$0.0045")
    assert "Prompt Why?" in text(panel(explorer, "tree"))
    explorer._filters["model"].value = "m"
    assert "Left out by the filters: 1 LLM call with no trace" in text(panel(explorer, "aggregates"))
    assert "$0.0045 estimated, for 1 call" in text(panel(explorer, "aggregates"))


def test_the_cost_tab_works_with_no_trace_at_all(tmp_path):
    explorer = archive_of(tmp_path, statement(), statement(when=86400)).explore()
    click(explorer, "aggregates", "Cost")
    explorer._filters["first"].value = date(2026, 3, 6)
    click(explorer, "aggregates", "anthropic")
    assert listed(explorer) == 0
    assert "$0.0045 estimated, for 1 call" in text(panel(explorer, "aggregates"))


def test_users_text_stays_text_and_a_long_integer_can_be_clicked(tmp_path):
    traces = [trace(table_node(HOSTILE, HOSTILE, output=n), when=n % 2, output={HOSTILE: n}) for n in (LONG, LONG + 1)]
    explorer = archive_of(tmp_path, *traces).explore()
    assert stays_text(explorer._repr_mimebundle_()["text/html"])
    click(explorer, "aggregates", "Outcomes")
    click(explorer, "aggregates", str(LONG))
    assert listed(explorer) == 1
    assert str(LONG) in text(panel(explorer, "traces"))
    click(explorer, "traces", "✕")
    explorer._filters["outcome"].label = f"{HOSTILE}: {LONG + 1}"
    assert listed(explorer) == 1


def test_warnings_stand_beside_the_numbers(tmp_path):
    with pytest.warns(va.VerdictAnalyticsWarning):
        archive = archive_of(tmp_path, trace(node("d", output=1)), "{broken", trace(node("d", output=1), when=1))
    assert "1 record rejected at ingest" in text(panel(archive.explore(), "aggregates"))


def test_an_empty_view_and_a_missing_archive_show_something_sensible(shop, tmp_path):
    explorer = shop.where(since="2030-01-01").explore()
    for tab in ("Rules", "Outcomes", "Cost"):
        click(explorer, "aggregates", tab)
        assert panel(explorer, "aggregates").find_class("empty")
    assert listed(explorer) == 0
    assert "is not an archive" in text(panel(va.Archive(tmp_path).explore(), "error"))


def test_a_failing_callback_shows_its_error_until_the_next_one_works(shop, monkeypatch):
    explorer = shop.explore()
    with monkeypatch.context() as patch:
        patch.setattr(Browser, "rows", lambda *_: 1 / 0)
        click(explorer, "aggregates", "(2..8]")
    assert text(panel(explorer, "error")) == "ZeroDivisionError: division by zero"
    click(explorer, "aggregates", "<= 2")
    assert listed(explorer) == 2


def test_dates_in_the_wrong_order_select_nothing_and_say_why(shop):
    explorer = shop.explore()
    explorer._filters["first"].value, explorer._filters["last"].value = date(2026, 3, 9), date(2026, 3, 7)
    assert "From (2026-03-09) is after To (2026-03-07)" in text(panel(explorer, "timeline"))
    assert listed(explorer) == 0
