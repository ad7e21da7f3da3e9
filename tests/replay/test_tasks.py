"""Many parts, other executors, and archives that are read-only or damaged."""

import gc
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import verdict_analytics as va
from tests import builders
from tests.replay.conftest import scoring
from tests.replay.recording import traces
from verdict_analytics.replay.kept import state
from verdict_analytics.replay.run import job
from verdict_analytics.store import upkeep


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    old = scoring(folder)
    for part in range(3):
        requests = [{"x": {"score": 680 + 10 * n, "amount": part}} for n in range(8)]
        archive = builders.archive_of(folder, *traces(old, requests, first=10 * part), models=[old])
    return archive, scoring(folder, 730)


class Twice(ThreadPoolExecutor):
    """Runs each task again, as a cluster does when it loses a worker."""

    def submit(self, task, *arguments):
        task(*arguments)
        return super().submit(task, *arguments)


@pytest.mark.parametrize("executor", [Twice, partial(ProcessPoolExecutor, 2)], ids=["twice", "processes"])
def test_the_answer_is_the_same_on_any_executor(parts, executor, monkeypatch, tmp_path):
    archive, new = parts
    whole = archive.replay(new)
    monkeypatch.setattr(job, "TASK_TRACES", 16)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with executor() as pool:
        split = archive.replay(new, executor=pool)
        monkeypatch.undo()
        swept = archive.sweep(new, "band", [700, 730], literal=730, executor=pool)
    assert split.summary() == whole.summary() and whole.summary()["changed"] == 9
    assert split.traces.equals(whole.traces) and split.decisions.equals(whole.decisions)
    assert swept.summary()["changed"].to_list() == [0, 9]
    assert [type(piece) for piece in split._state.pieces["decisions"]] == [type(Path())] * 2  # workers return no rows
    del split
    gc.collect()
    assert not list(tmp_path.glob("verdict-replay-*"))


def test_a_large_result_waits_on_disk(parts, monkeypatch, tmp_path):
    archive, new = parts
    whole = archive.replay(new)
    monkeypatch.setattr(job, "TASK_TRACES", 8)
    monkeypatch.setattr(state, "_IN_MEMORY", 2)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    large = archive.replay(new)
    large.save(tmp_path / "saved")
    for result in (large, va.load_replay(tmp_path / "saved")):
        assert result.summary() == whole.summary() and len(result.flips()) == 9
        assert result.traces.equals(whole.traces) and result.decisions.equals(whole.decisions)
    first, *others = tmp_path.glob("verdict-replay-*/*")
    first.unlink()
    with pytest.raises(va.VerdictAnalyticsError, match=f"{first.name} is missing"):
        large.causes()
    assert len(others) == 2


def test_a_replay_writes_nothing_to_the_archive(parts):
    archive, new = parts

    def files():
        return {path: path.stat().st_mtime_ns for path in (archive.path, *archive.path.rglob("*"))}

    before = files()
    assert archive.replay(new).summary()["traces"] == 24 and files() == before


@pytest.mark.parametrize("table", ["traces", "nodes", "models"])
@pytest.mark.parametrize("fault", ["is missing", "is damaged"])
def test_a_bad_part_is_named(parts, tmp_path, table, fault):
    lake = shutil.copytree(parts[0].path, tmp_path / "lake")
    part = next((lake / "parts" / table).iterdir())
    part.unlink() if fault == "is missing" else part.write_bytes(bytes(part.stat().st_size))
    with pytest.raises(va.VerdictAnalyticsError, match=f"{part.name} {fault}"):
        va.Archive(lake).replay(parts[1])


def test_compacting_meanwhile_takes_no_part_away(parts, tmp_path, monkeypatch):
    monkeypatch.setitem(upkeep._PATIENCE_SECONDS, "compact", 0)
    archive = va.Archive(shutil.copytree(parts[0].path, tmp_path / "lake"))

    class Compacting(ThreadPoolExecutor):
        def submit(self, task, *arguments):
            with pytest.warns(va.VerdictAnalyticsWarning, match="still being read"):
                archive.compact()
            return super().submit(task, *arguments)

    with Compacting() as pool:
        result = archive.replay(parts[1], executor=pool)
    assert result.summary()["changed"] == result.edit("fee", "0").summary()["changed"] == 9
