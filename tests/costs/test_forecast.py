from datetime import date, timedelta

import numpy as np
import pytest

import verdict_analytics as va
from benchmarks.forecast import KINDS, measure
from tests.builders import archive_of, statement

AMOUNTS = ("cost_usd", "forecast_usd", "forecast_low", "forecast_high")


@pytest.fixture(scope="module")
def weekdays(tmp_path_factory):
    """From Monday 2 February to Friday 13 March: $3 at 09:00 and at 15:00 on weekdays, and $3 at 09:00 on Saturdays."""
    days = [date(2026, 2, 2) + timedelta(n) for n in range(40)]
    hours = {5: ["09"], 6: []}
    calls = [
        statement("gpt-4o", (0, 300_000), when=f"{day}T{hour}:00:00Z")
        for day in days
        for hour in hours.get(day.weekday(), ["09", "15"])
    ]
    late = [statement(model, when="2026-03-10T12:00:00Z") for model in ("claude-sonnet-4-5", "mystery")]
    return archive_of(tmp_path_factory.mktemp("weekdays"), *calls, *late)


@pytest.mark.parametrize(("now", "spent"), [("2026-03-01", 0), ("2026-03-07", 30), ("2026-03-11T12:00", 48)])
def test_a_steady_week_gives_the_month_s_own_weekdays(weekdays, now, spent):
    month = 22 * 6 + 4 * 3
    row = weekdays.cost_forecast(now).filter(provider="openai").select(AMOUNTS).row(0)
    # Within a day, the rest of it is the usual share of a day, which is not quite a weekday's.
    assert row == pytest.approx((spent, month, month, month), abs=0.3 if "T" in now else 1e-6)


def test_no_forecast_comes_with_its_reason(weekdays):
    rows = {row["provider"]: row for row in weekdays.cost_forecast("2026-03-13").iter_rows(named=True)}
    assert [rows["anthropic"][name] for name in AMOUNTS] == [0.0045, None, None, None]
    assert "needs a week of data" in rows["anthropic"]["note"]
    assert (rows["unknown"]["cost_usd"], rows["unknown"]["unpriced_calls"]) == (None, 1)
    assert weekdays.cost_forecast("2026-02-08")["forecast_usd"].to_list() == [None]
    assert weekdays.cost_forecast("2026-02-09")["forecast_usd"].to_list() == [pytest.approx(20 * 6 + 4 * 3)]
    with pytest.raises(va.VerdictAnalyticsError, match="now='soon' is not a date"):
        weekdays.cost_forecast("soon")


def test_days_not_yet_ingested_are_not_taken_for_free_days(weekdays):
    row = weekdays.cost_forecast("2026-03-19").filter(provider="openai").row(0, named=True)
    assert (row["cost_usd"], row["forecast_usd"]) == pytest.approx((63, 144))
    assert "a gap in the records" in row["note"]
    stale = weekdays.cost_forecast("2026-03-25")
    assert not stale["forecast_usd"].count() and "more than a week behind" in stale["note"][1]
    assert not weekdays.cost_forecast("2026-04-02")["cost_usd"].count()


def test_the_chart_names_each_forecast_and_what_has_none(weekdays):
    page = weekdays.chart("cost_forecast", now="2026-03-13")._repr_html_()
    assert all(text in page for text in ("March 2026", "openai: $144", "anthropic: no forecast"))


def test_on_synthetic_months_it_beats_the_run_rate_and_covers_about_four_in_five():
    error, run_rate_error, coverage = np.mean([measure(kind, 14, 30) for kind in KINDS], axis=0)
    assert error < run_rate_error
    assert 0.68 <= coverage <= 0.92
