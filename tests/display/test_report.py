import copy
import json

import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.builders import agent_node, archive_of, node, record, statement, table_node, trace
from tests.display.reading import HOSTILE, of_class, parsed, stays_text, text
from tests.display.shop import SHOP, order, shop_archive
from tests.model.documents import decision
from verdict_analytics.cli import app

SECRETS = ("Zebediah", "987654", "Is this risky")


def report(archive, folder, **options):
    return archive.report(folder / "report.html", **options).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def signed_off(shop, candidate, tmp_path_factory):
    return parsed(report(shop, tmp_path_factory.mktemp("report"), replay=shop.replay(candidate)))


def test_the_findings_are_the_hand_counted_ones(signed_off):
    first_page, findings = of_class(signed_off, "first-page")[0], of_class(signed_off, "findings")[0]
    assert "changes the result of 2 of 11 traces (18.2%)" in first_page
    assert "Carrier: van → post (33.3% of the 6 answered that were van) 2 Carrier 2 2 2" in first_page
    assert "11 before and 11 after." in first_page
    assert "($0.00), at each agent's mean recorded cost" in first_page
    for part in (
        "table default used in 3 of 11 evaluations (27.3%)",
        "Rule 3 of carrier (Order.kg > 100) never matched",
        "11 priced LLM calls cost about $0.050",
    ):
        assert part in findings


def test_it_has_hashes_prices_the_diff_and_an_example(signed_off, shop, candidate):
    shown = text(signed_off)
    for part in (shop.query("model_versions")["model_hash"][0], va.load_model(candidate).hash, "<= 2 → <= 4"):
        assert part in shown
    assert "anthropic claude-sonnet-4-5 list 3 15 11" in shown
    assert of_class(signed_off, "matched") == ['2 ✓ (2..8] "van"', '1 ✓ <= 4 "post"']
    assert "default rate" not in shown.lower()
    assert not signed_off.xpath("//script | //*[@src] | //*[@href][not(starts-with(@href, '#') or @href='data:,')]")


def test_every_figure_names_its_source_and_every_query_runs(signed_off, shop):
    for figure in signed_off.xpath("//figure | //table[not(ancestor::*[@class='card stack' or @class='first-page'])]"):
        assert figure.xpath("ancestor::div[@class='block'][last()]/p[@class='source']"), text(figure)
    queries = {f"#{each.get('id')}": each.text for each in signed_off.xpath("//details[@class='sql']/pre")}
    assert set(signed_off.xpath("//p[@class='source']/a/@href")) == set(queries)
    assert sum(shop.sql(sql).height > 0 for sql in queries.values()) >= 9


@pytest.fixture(scope="module")
def nosy(tmp_path_factory):
    """Inputs that reach outputs, an error, a prompt, a statement and a table's column, and a change that shows them."""
    folder, model = tmp_path_factory.mktemp("nosy"), copy.deepcopy(SHOP)
    model["decisions"] = [
        *model["decisions"],
        decision("Greeting", '"Dear " + Order.note', inputs=("Order",)),
        decision("Echo", "{who: Order.note, weight: Order.kg}", inputs=("Order",)),
        decision("Weight", "Order.kg", inputs=("Order",)),
    ]
    failure = trace(node("d", error="[error] VERDICT_EVAL_005: Zebediah", note="Zebediah"), error="bad Zebediah")
    extra = [failure, record(statement(prompt="Is this risky? Zebediah 1", when=86400, summary="Zebediah"))]
    orders = [order(987654.5 if day > 20 else 3, day=day, note=f"Zebediah {day % 2}") for day in range(1, 41)]
    archive = shop_archive(folder, orders, model, extra=extra)
    changed = (
        json.dumps(model).replace("> 100", "< 0").replace("Dear", "Hello").replace('"text": "Order.kg"', '"text": "0"')
    )
    (folder / "next.vdj").write_text(changed)
    return archive, archive.replay(folder / "next.vdj")


def test_input_values_and_prompts_are_left_out_wherever_they_reach(nosy, tmp_path):
    html = report(nosy[0], tmp_path, replay=nosy[1])
    assert parsed(html).find_class("compare")
    assert [secret for secret in SECRETS if secret in html.replace(",", "")] == []
    assert "an error with no code" in html


def test_they_are_shown_when_asked_for(nosy, tmp_path):
    html = report(nosy[0], tmp_path, replay=nosy[1], values=True)
    assert [secret for secret in SECRETS if secret not in html] == []


def test_everything_excluded_or_unpriced_is_listed(tmp_path):
    records = [trace(table_node("d", "r1"), agent_node("home-made")), "{broken", trace(agent_node(), when=2 * 86400)]
    (prices := tmp_path / "own.csv").write_text("model,input_per_mtok,output_per_mtok\nclaude-sonnet-4-5,1,10\n")
    with pytest.warns(va.VerdictAnalyticsWarning):
        archive = archive_of(tmp_path, *records, prices=prices)
    shown = text(parsed(report(archive, tmp_path)))
    for part in (
        "1 record rejected at ingest",
        "Model not held",
        "Day with no data 2026-03-06",
        "$0.0020 LLM cost, estimated; 1 call unpriced",
        "home-made unpriced",
        "own.csv (SHA-256",
    ):
        assert part in shown


def test_users_text_stays_text(tmp_path):
    nodes = table_node(HOSTILE, HOSTILE, output=HOSTILE), agent_node(HOSTILE, output=HOSTILE)
    archive = archive_of(tmp_path, trace(*nodes, model_id=HOSTILE), trace(model_id=HOSTILE, when=86400, error=HOSTILE))
    assert stays_text(report(archive, tmp_path, values=True))


def test_an_empty_selection_and_statements_alone_have_a_report(shop, tmp_path):
    assert "0 traces 0 failed" in text(parsed(report(shop.where(since="2030-01-01"), tmp_path)))
    assert "$0.0045" in text(parsed(report(archive_of(tmp_path, statement()), tmp_path)))


def test_a_bad_path_or_replay_is_named(shop, tmp_path):
    for path, options, message in [
        (tmp_path, {}, "is a folder"),
        (tmp_path / "no" / "r.html", {}, "does not exist"),
        (tmp_path / "r.html", {"replay": "next.dmn"}, "archive.replay"),
    ]:
        with pytest.raises(va.VerdictAnalyticsError, match=message):
            shop.report(path, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_takes_filters_and_a_replay(shop, candidate, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["report", str(shop.path), "-o", str(tmp_path / "r.html"), *map(str, arguments)])

    assert run("--replay", candidate, "--until", "2026-03-09").exit_code == 0
    assert "changes the result of 1 of 3 traces" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert run("--baseline", candidate).exit_code == 2
