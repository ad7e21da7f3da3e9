"""An archive and a saved replay of format 2 must open, whole, in every later release. Never write them again.

The archive has a part of every stored table. A customer was erased from it, and one reject was dismissed.
"""

import json
import shutil
from pathlib import Path

import pytest

import verdict_analytics as va
from tests.builders import node, trace, write_lines
from tests.store.recorded import assert_recorded_answers

FIXTURE = Path(__file__).with_name("format_2")

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")


@pytest.fixture
def archive(tmp_path):
    return va.Archive(shutil.copytree(FIXTURE / "archive", tmp_path / "lake"), prices=FIXTURE / "prices.csv")


def test_it_gives_the_recorded_answers_before_and_after_compact(archive):
    assert_recorded_answers(archive, FIXTURE)
    archive.compact()
    assert_recorded_answers(archive, FIXTURE)


def test_its_sources_are_still_duplicates_and_what_was_erased_stays_out(archive):
    report = archive.ingest(FIXTURE / "sources")
    assert (report.traces, report.statements, report.models, report.events, report.spans) == (0, 0, 0, 0, 0)
    assert archive.find("gone-customer").is_empty()


def test_its_labels_join_a_later_trace(archive, tmp_path):
    later = trace(node("offer", output=1, inputs={"customer": "later"}), model_id="mixed")
    archive.ingest(write_lines(tmp_path / "later.jsonl", [later]))
    labelled = archive.sql("select customer, repaid from cases where repaid is not null order by all")
    assert labelled.rows() == [("c1", True), ("c2", False), ("later", True)]


def test_the_saved_replay_keeps_its_dialect_override_and_condition(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "copy")
    # The replay and its condition each name the archive and the prices by the folder in which they were written.
    text = (index := folder / "replay/replay.json").read_text()
    index.write_text(text.replace(json.loads(text)["archive"].removesuffix("/archive"), folder.as_posix()))
    loaded = va.load_replay(index.parent)
    assert loaded.traces["status"].to_list() == ["unchanged", "unreplayable", "unreplayable"]
    # Only the override takes x from 5 past 100, and the condition leaves out the fourth trace, which failed.
    edited = loaded.edit("band", '"huge"', rule=3, column=2)
    assert edited.transitions("band").rows() == [("band", "mid", "huge", 1)]
    assert edited.summary()["traces"] == 3 and "dmn dialect" in edited.summary()["notes"][0]
