"""The report's findings lead with the change in outcomes."""

from unittest import mock

import pytest
from markupsafe import Markup

from tests import builders
from tests.display.reading import parsed
from tests.model.documents import decision, table
from tests.replay.recording import recorded, saved
from verdict_analytics.display.charts.chart import Chart

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")

MONTH = 31 * 86_400


def declining_below(folder, cut):
    rules = table("U", [f"< {cut}", '"decline"'], [f">= {cut}", '"approve"'])
    return saved(folder, decision("routing", rules), version=str(cut))


def findings(archive, folder):
    with mock.patch.object(Chart, "_svg", Markup()):  # drawing takes most of a report's time
        page = parsed(archive.report(folder / "report.html").read_text(encoding="utf-8"))
    return [" ".join(each.text_content().split()) for each in page.xpath("//*[@class='findings']/li/span[2]")]


def test_declines_that_rise_from_33_to_49_percent_with_a_new_version_lead_the_report(tmp_path):
    recorded(tmp_path, declining_below(tmp_path, 33), [*range(100)] * 2)
    archive = recorded(tmp_path, declining_below(tmp_path, 49), [*range(100)] * 2, first=MONTH)
    causes = "By cause: policy +16.0 points, traffic 0.0 points."
    first = findings(archive, tmp_path)[0]
    assert first.startswith("The share of decline in routing rose from 33% in version 33 (") and first.endswith(causes)
    assert "to 49% in version 49 (" in first
    # The month's own report has one version, and is set against the month before.
    first = findings(archive.where(since=builders.at(MONTH), until=builders.at(2 * MONTH)), tmp_path)[0]
    assert "decline in routing rose from 33%" in first and "to 49%" in first and first.endswith(causes)


def test_a_policy_that_traffic_cancels_is_told_and_chance_is_not(tmp_path):
    recorded(tmp_path, old := declining_below(tmp_path, 5), range(10))
    archive = recorded(tmp_path, old, range(1, 11), first=2 * 86_400)
    assert not [text for text in findings(archive, tmp_path) if "The share of" in text]
    recorded(tmp_path, declining_below(tmp_path, 9), [*range(4, 14), *range(5, 15)], first=3 * 86_400)
    first = findings(archive, tmp_path)[0]
    assert "went from" in first and first.count("40.0 points") == 2
