"""`check`, spans of time, and the days that a stopped feed lacks."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests import builders
from tests.model.documents import decision, table
from tests.replay.recording import saved
from verdict_analytics.cli import app

NOW = "2026-03-08T10:00:00Z"
DAY = 86_400


def model(folder, band='if x < 50 then "low" else "high"', routing='if band = "low" then "no" else "yes"'):
    return saved(folder, decision("band", band), decision("routing", routing, inputs="", required_decisions=["band"]))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """x runs from 0 to 39 on 5 March and from 40 to 79 on 7 March. Two calls cost $3 each, and one has no price."""
    folder = tmp_path_factory.mktemp("checks")
    live = model(folder)
    loaded = va.load_model(live)
    traces = [loaded.evaluate({"x": x}, at=builders.at(x if x < 40 else 2 * DAY + x - 79)).trace for x in range(80)]
    calls = [builders.statement(name, (1_000_000, 0), when=n) for n, name in enumerate(["own", "own", "unpriced"])]
    (prices := folder / "prices.csv").write_text("model,input_per_mtok,output_per_mtok\nown,3,0\n")
    return builders.archive_of(folder, *traces, *calls, models=[live], prices=prices)


def written(folder, *checks):
    (file := folder / "checks.toml").write_text("".join(f"[[check]]\n{check}\n" for check in checks))
    return file


def outcome(archive, folder, *checks):
    return archive.check(written(folder, *checks), now=NOW).select("status", "value", "limit", "message").rows()


def test_each_kind_passes_fails_or_cannot_be_computed(shop, tmp_path):
    declines = "metric = \"avg((routing = 'no')::int) -- a share\"\n"
    wanted = {
        'fresh = "26h"': ("pass", 24, 26, "24.0 hours old"),
        'fresh = "90min"': ("fail", 24, 1.5, "above the limit of 1.5 hours"),
        'fresh = "1d"\nuntil = 2026-01-01': ("error", None, None, "no traces"),
        declines + "max = 0.4": ("fail", 50 / 80, 0.4, "on 80 traces"),
        declines + 'since = "2d"\nmin = 0.1\nmax = 0.4': ("pass", 10 / 40, 0.4, "at least 0.1 and at most 0.4"),
        declines + 'where = "x > 60"\nmin = 0.1\nmax = 0.4': ("fail", 0, 0.1, "below the limit"),
        'metric = "count(*)"\nsince = "1h"\nmax = 5': ("error", None, 5, "no traces"),
        'metric = "avg(x) filter (x > 99)"\nmax = 5': ("error", None, 5, "is null"),
        'metric = "avg(routin)"\nmax = 5': ("error", None, 5, "Did you mean: routing"),
        'drift = { before = "2026-03-05", after = "2d", ignore = ["x"] }\nmax = 9': ("error", None, 9, "No input"),
        'budget = "month"\nmax = 500': ("error", None, 500, "1 of 3 calls have no price"),
        'budget = "month"\nmax = 5\nmax_unpriced = 1': ("fail", 6, 5, r"\$6.00.*1 of 3 calls have no price"),
        'budget = "month"\nmax = 9\nmax_unpriced = 1\nforecast = true': ("error", None, 9, "needs a week"),
    }
    for check, row in zip(wanted, outcome(shop, tmp_path, *wanted), strict=True):
        assert row[:3] == wanted[check][:3], check
        assert re.search(wanted[check][3], row[3]), check
    [(status, psi, _, message)] = outcome(shop, tmp_path, 'drift = { before = "4d..2d", after = "2d" }\nmax = 0.25')
    assert (status, psi > 1, ", of x," in message) == ("fail", True, True)


def test_a_candidate_is_held_to_every_limit(shop, tmp_path):
    moved = model(tmp_path, band='if x < 54 then "low" else "high"').name
    inner = model(tmp_path, band='if x < 50 then "low" else if x < 72 then "high" else "top"').name
    unbound = model(tmp_path, routing='if band = "low" or bnad = 1 then "no" else if band = "high" then "yes" else 1')
    failing = model(tmp_path, band=table("U", ["< 50", '"low"'], [">= 50", '"high"'], [">= 78", '"top"'])).name
    rows = outcome(
        shop,
        tmp_path,
        f'replay = "{moved}"\nmax = 0.05',
        f'replay = "{moved}"\nmax = 0.04',
        f'replay = "{inner}"\nmax = 0\nmax_changed = {{ band = 0 }}',
        f'replay = "{unbound.name}"\nmax = 1',
        f'replay = "{failing}"\nmax = 1\nmax_lint_errors = 9',
    )
    assert [row[:3] for row in rows[:3]] == [("pass", 0.05, 0.05), ("fail", 0.05, 0.04), ("fail", 0.1, 0)]
    assert 'Changed: routing from "yes" to "no" in 4.' in rows[0][3]
    assert (rows[3][:3], "unbound_name" in rows[3][3]) == (("fail", 1, 0), True)
    assert (rows[4][:3], "newly fails on 2 traces" in rows[4][3]) == (("fail", 2, 0), True)


def test_a_forecast_is_tested_and_not_the_cost_so_far(tmp_path):
    calls = [builders.statement("own", (1_000_000, 0), when=day * DAY) for day in range(-21, 3)]
    (prices := tmp_path / "prices.csv").write_text("model,input_per_mtok,output_per_mtok\nown,1,0\n")
    archive = builders.archive_of(tmp_path, *calls, prices=prices)
    so_far, forecast = outcome(archive, tmp_path, 'budget="month"\nmax=20', 'budget="month"\nmax=20\nforecast=true')
    assert (so_far[:2], forecast[:2]) == (("pass", 7), ("fail", pytest.approx(31, abs=1)))


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ('name = "a"\nmetric = "count(*)"\nmaxx = 1', r"check 2 \('a'\): Unknown key 'maxx'\. Did you mean: max"),
        ('fersh = "1d"', "Did you mean: fresh"),
        ('metric = "count(*)"', "`max` is missing"),
        ('metric = "count(*)"\nmax = nan', "`max` cannot be nan"),
        ('metric = "count(*)"\nmax = "4"', "`max` cannot be '4'"),
        ('fresh = "3m"', "`fresh`: '3m' is not a span"),
        ('fresh = "1d"\nsince = "last week"', "since='last week' is not a date"),
        ('fresh = "1d"\nmetric = "1"', "exactly one of"),
        ('drift = { before = "2026-09", afer = "7d" }\nmax = 1', "`drift`: Unknown key 'afer'"),
        ('drift = { before = "2026-13", after = "7d" }\nmax = 1', "`before`: '2026-13' is not in the calendar"),
        ('replay = "gone.dmn"', "`replay`: there is no file"),
        ('replay = "abcdef"\nmax = 2', "It is a share"),
        ('name = "check 1"\nfresh = "1d"', "an earlier check has this name"),
        ("fresh = 26h", "not valid TOML.*line 4"),
    ],
)
def test_a_faulty_file_is_refused_before_the_archive_is_opened(tmp_path, check, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        va.Archive(tmp_path / "absent").check(written(tmp_path, 'fresh = "1d"', check))


def test_the_formats_keep_names_as_text_and_the_exit_code(shop, tmp_path):
    name = "a | <b> *x* @team [l](u)"
    file = written(tmp_path, 'name = "ok"\nfresh = "2d"', f'name = "{name}"\nfresh = "1h"')

    def printed(format, code=3):
        run = CliRunner().invoke(app, ["check", str(shop.path), str(file), "--now", NOW, "--format", format])
        assert run.exit_code == code
        return run.stdout

    assert [(row["name"], row["status"]) for row in json.loads(printed("json"))] == [("ok", "pass"), (name, "fail")]
    assert printed("table").endswith("2 checks: 1 failed, 1 passed.\n")
    assert (
        printed("markdown").splitlines()[4].startswith("| ❌ Failed | a \\| \\<b\\> \\*x\\* @\u2060team \\[l\\](u) |")
    )
    assert [each.get("name") for each in ElementTree.fromstring(printed("junit")).iterfind(".//*[failure]")] == [name]
    written(tmp_path, 'fresh = "2d"')
    assert printed("table", code=0).startswith("pass")


def test_spans_count_back_from_now_and_coverage_runs_to_the_periods_end(tmp_path):
    now = datetime.now(UTC)
    ages = [timedelta(days=10), timedelta(days=5)]
    archive = builders.archive_of(tmp_path, *(builders.trace(when=(now - age).isoformat()) for age in ages))
    assert [len(archive.where(since=span).sql("from traces")) for span in ("119h", "7d", "2w")] == [0, 1, 2]

    def missing(**period):
        days = archive.where(**period).query("coverage").filter(gap="no_data")["day"]
        return [(now.date() - day).days for day in days]

    assert missing() == [9, 8, 7, 6]
    assert missing(since="7d") == [7, 6, 4, 3, 2, 1]
    assert missing(since=now.date() - timedelta(3), until=date(9999, 1, 1)) == [3, 2, 1]
    assert missing(until=now.date() - timedelta(2)) == [9, 8, 7, 6, 4, 3]


def test_the_version():
    assert re.fullmatch(r"verdict-analytics \d+\.\d+\.\d+\n", CliRunner().invoke(app, ["--version"]).stdout)
