"""An archive that the first release wrote must open, whole, in every later one. Never write it again."""

import json
import shutil
from pathlib import Path

import pytest

import verdict_analytics as va

FIXTURE = Path(__file__).with_name("format_1")
RECORDED = json.loads((FIXTURE / "answers.json").read_text(encoding="utf-8"))

pytestmark = pytest.mark.filterwarnings("ignore:.*(Left out|rejected)")


@pytest.fixture
def archive(tmp_path):
    return va.Archive(shutil.copytree(FIXTURE / "archive", tmp_path / "lake"), prices=FIXTURE / "prices.csv")


def assert_recorded_answers(archive):
    """Later releases may add columns, but not lose or change these."""
    for question, rows in RECORDED.items():
        kind, name = question.split()
        frame = archive.query(name) if kind == "query" else archive.sql(f"from {name}")
        columns = ", ".join(f'"{column}"::varchar as "{column}"' for column in rows[0])
        assert archive.sql(f"select {columns} from answer order by all", answer=frame).to_dicts() == rows, question


def test_it_gives_the_recorded_answers_before_and_after_compact(archive):
    assert_recorded_answers(archive)
    archive.compact()
    assert_recorded_answers(archive)


def test_its_sources_are_still_duplicates_and_the_forgotten_trace_stays_out(archive):
    report = archive.ingest(FIXTURE / "sources")
    assert (report.traces, report.statements, report.models, report.events) == (0, 0, 0, 0)
    assert report.duplicates == 8
