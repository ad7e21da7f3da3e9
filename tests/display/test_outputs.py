"""What a cell's outputs hold for a reader who runs no script and gets no style sheet."""

from base64 import b64decode
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
from nbconvert.filters.strings import clean_html

import verdict_analytics as va
from tests.display.reading import HOSTILE, parsed, text, words
from verdict_analytics.display.outputs.files import LinkedPath
from verdict_analytics.display.outputs.publish import outputs


def bundles(shown):
    return [data for data, _ in outputs(shown._repr_html_(), repr(shown), "key")]


def exported(shown):
    """The HTML outputs, as the export's own sanitiser leaves them."""
    return parsed(f"<div>{''.join(clean_html(data.get('text/html', '')) for data in bundles(shown))}</div>")


def test_a_sanitised_table_keeps_its_columns_and_shows_no_markup(shop):
    page = exported(shop.show_rules())
    rows = [[text(cell) for cell in row] for row in page.xpath("//tr")]
    assert rows[0] == ["#", "Hits", "Order.kg", "→ carrier", ""]
    assert rows[3] == ["3", "0 · 0%", "> 100", '"freight"', "[dead: never matched] Pallets only"]
    assert [part for part in ("</", "{", "light-dark") if part in text(page)] == []


def test_a_chart_is_an_image_between_its_title_and_its_notes(shop):
    script, title, image = bundles(shop.chart("latency"))
    assert "<svg" in script["application/javascript"]
    assert words(title["text/html"]).startswith("Latency From the median")
    assert b64decode(image["image/png"]).startswith(b"\x89PNG")
    assert [data["text/plain"][:14] for data in (script, title, image)] == ["", "", "<Chart Latency"]


def test_a_frame_reads_as_money_and_shares_and_users_text_stays_text():
    columns = {"amount": [2362900.0], "cost_usd": [0.000021], "approval_rate": [0.25], "annual_rate": [9.5]}
    table = va.show_table(pl.DataFrame(columns | {"note": [f"{HOSTILE} $1 $2"]}))
    cells = ["".join(cell.itertext()).strip() for cell in exported(table).xpath("//tr[2]/td")]
    assert cells == ["2,362,900", "$0.000021", "25%", "9.5", f"{HOSTILE} $1 $2"]
    assert "</script" not in bundles(table)[0]["application/javascript"]


def test_a_frames_ids_have_no_commas_and_its_times_name_their_zone():
    noon = datetime(2026, 3, 5, 12)
    columns = {"Applicant.id": 88123, "year": 2026, "at": noon.replace(tzinfo=ZoneInfo("Asia/Tokyo")), "local": noon}
    shown = words(va.show_table(pl.DataFrame([columns], schema_overrides={"at": pl.Datetime("us", "Asia/Tokyo")})))
    assert shown == "Applicant.id year at (Asia/Tokyo) local 88123 2026 2026-03-05 12:00:00 2026-03-05 12:00:00"


def test_a_report_beside_the_notebook_is_a_link(tmp_path, monkeypatch):
    (tmp_path / "a #1.html").touch()
    path = LinkedPath(tmp_path / "a #1.html")
    assert path == tmp_path / "a #1.html"
    assert f"Written to {path}" in words(path)
    monkeypatch.chdir(tmp_path)
    assert parsed(path).xpath("//a/@href") == ["./a%20%231.html"]
