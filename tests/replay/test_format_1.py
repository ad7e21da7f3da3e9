"""A replay that the first release saved. It is of the traces and models of `scores`."""

import json
import shutil
from pathlib import Path

import verdict_analytics as va

SAVED = Path(__file__).with_name("format_1") / "saved"


def test_it_loads_whole_without_its_archive(scores):
    loaded = va.load_replay(SAVED)
    assert loaded.transitions().rows() == [("offer", "yes", "no", 3)]
    assert loaded.summary() == scores.result.summary()
    assert loaded.traces.drop("trace_id").equals(scores.result.traces.drop("trace_id"))
    assert loaded.rule_hits().equals(scores.result.rule_hits()) and loaded.deltas().equals(scores.result.deltas())
    saved, fresh = (each.decisions.drop("trace_id").rows() for each in (loaded, scores.result))
    assert sorted(saved, key=repr) == sorted(fresh, key=repr)


def test_it_can_be_edited_and_saved_again(scores, tmp_path):
    index = Path(shutil.copytree(SAVED, tmp_path / "old")) / "replay.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"archive": str(scores.archive.path)}))
    loaded = va.load_replay(index.parent)
    assert loaded.edit("offer", '"yes"', rule=2, column=2).summary()["changed"] == 2
    loaded.save(tmp_path / "new")
    assert va.load_replay(tmp_path / "new").summary() == loaded.summary()
