"""A table that collects knock-out reasons finds none in the good case. No view may call that a gap."""

import pytest

from tests.display.reading import of_class, parsed, words
from tests.model.documents import decision, table
from tests.replay.recording import recorded, saved

ALARMS = ("no rule matched", "No rule matched", "table default used in")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """Every collecting hit policy, and one table with a default. Three of four requests match nothing."""
    folder, policies = tmp_path_factory.mktemp("clean"), ("C", "R", "O", "C#", "C+", "C<", "C>")
    ranked = [{"values": "1"}]
    tables = [decision(f"d{n}", table(each, ["> 5", "1"], outputs=ranked)) for n, each in enumerate(policies)]
    fee = decision("fee", table("C+", ["> 5", "1"], outputs=[{"default_value": "0"}]))
    return recorded(folder, saved(folder, *tables, fee), [1, 2, 3, 9])


def test_the_counts_keep_their_meaning_and_show_no_gap(clean):
    assert clean.default_rates()["defaulted", "unmatched", "gaps"].rows() == [(0, 3, 0)] * 7 + [(3, 0, 0)]
    assert clean.rule_gaps().is_empty()


def test_the_report_and_the_views_show_no_gap(clean, tmp_path):
    report = words(clean.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "No table has a gap" in report
    assert "No rule applied, so nothing was collected" in report
    trace = clean.trace(clean.find("2")["trace_id"][0])
    for shown in (report, words(clean.show_graph()), words(clean.show_rules())):
        assert [alarm for alarm in ALARMS if alarm in shown] == []
    assert of_class(parsed(trace), "warn") + of_class(parsed(trace), "fell-through") == []


def test_a_real_gap_beside_it_still_shows(tmp_path):
    model = saved(tmp_path, decision("flags", table("C", ["> 5", "1"])), decision("band", table("U", ["> 1", "1"])))
    archive = recorded(tmp_path, model, [1, 2, 9])
    assert archive.default_rates()["decision_id", "unmatched", "gaps"].rows() == [("band", 1, 1), ("flags", 2, 0)]
    drawn = words(archive.chart("table_defaults"))
    assert "band: no default" in drawn
    assert "flags" not in drawn
