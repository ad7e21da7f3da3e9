"""An archive that the first release wrote must open, whole, in every later one. Never write it again."""

import json
import shutil
from pathlib import Path

import pytest

import verdict_analytics as va
from tests.builders import node, trace, write_lines
from tests.store.recorded import assert_recorded_answers
from tests.store.test_faults import killed_copies

FIXTURE = Path(__file__).with_name("format_1")

pytestmark = pytest.mark.filterwarnings("ignore:.*(Left out|rejected|unknown)")


@pytest.fixture
def archive(tmp_path):
    return va.Archive(shutil.copytree(FIXTURE / "archive", tmp_path / "lake"), prices=FIXTURE / "prices.csv")


def assert_recorded_cases(archive):
    """`cases.json` is what the first release's `cases` gave."""
    for model_id, rows in json.loads((FIXTURE / "cases.json").read_text(encoding="utf-8")).items():
        assert json.loads(archive.cases(model_id).write_json()) == rows


def tables_and_version(lake):
    manifest = json.loads((lake / "manifest.json").read_text())
    return {part["table"] for part in manifest["parts"]}, manifest["format_version"]


def test_it_gives_the_recorded_answers_without_being_written_to(archive):
    paths = [archive.path, *archive.path.rglob("*")]
    for path in paths:
        path.chmod(0o555)  # root ignores this, so the times are compared too
    before = {path: path.stat().st_mtime_ns for path in paths}
    try:
        assert_recorded_answers(archive, FIXTURE)
        assert_recorded_cases(archive)
        assert (
            archive.where(condition="error is not null").sql("from traces").height
            == archive.sql("select count(error) from traces").item()
        )
        assert {path: path.stat().st_mtime_ns for path in [archive.path, *archive.path.rglob("*")]} == before
    finally:
        for path in paths:
            path.chmod(0o755)


def test_it_gives_them_after_a_further_ingest_and_after_compact(archive, tmp_path):
    later = trace(node("d", output=1, inputs={"x": 2}), when="2031-01-01T00:00:00Z", model_id="later")
    archive.ingest(write_lines(tmp_path / "later.jsonl", [later]))
    for upgrade in (dict, archive.compact):
        upgrade()
        assert_recorded_cases(archive)
        assert archive.sql("select x, d from cases where model_id = 'later'").rows() == [(2, 1)]
        assert archive.where(until="2031-01-01").rule_hits().equals(va.Archive(FIXTURE / "archive").rule_hits())


def test_compact_upgrades_it_whole_or_not_at_all_wherever_it_is_killed(archive):
    seen = set()
    for lake in killed_copies(archive.path.parent, "compact"):
        tables, version = tables_and_version(lake)
        seen.add(("cases" in tables, version))
        assert_recorded_cases(va.Archive(lake))
    assert seen == {(False, 1), (True, 2)}
    assert_recorded_answers(archive, FIXTURE)


def test_its_sources_are_still_duplicates_and_the_forgotten_trace_stays_out(archive):
    report = archive.ingest(FIXTURE / "sources")
    assert (report.traces, report.statements, report.models, report.events) == (0, 0, 0, 0)
    assert report.duplicates == 8
