import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import verdict_analytics as va
from tests.builders import archive_of, command, run_cli, statement, table_node, trace, write_lines
from tests.store.interruptions import interrupted_copies

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these faults are injected with Linux's tools")

TABLES = ("traces", "nodes", "trace_refs", "statement_copies")


def records(start, stop):
    return [each for i in range(start, stop) for each in (trace(table_node("t", "r1"), when=i), statement(when=i))]


def rows(lake):
    """Counted as another tool would: from the manifest's list of files."""
    parts = json.loads((lake / "manifest.json").read_text())["parts"]
    return tuple(
        sum(pq.ParquetFile(lake / p["path"]).read().num_rows for p in parts if p["table"] == t) for t in TABLES
    )


def whole(count):
    return (count, 2 * count, count, count)


def killed_copies(folder, method, *arguments):
    return interrupted_copies(folder / "lake", lambda: getattr(va.Archive(folder / "lake"), method)(*arguments))


def leftovers(lake):
    listed = {part["path"] for part in json.loads((lake / "manifest.json").read_text())["parts"]}
    return {path.relative_to(lake).as_posix() for path in lake.rglob("*.parquet")} - listed


@pytest.mark.parametrize("before", [0, 3], ids=["first ingest", "later ingest"])
def test_an_ingest_killed_at_any_step_shows_all_or_nothing_and_a_rerun_completes(tmp_path, before):
    if before:
        archive_of(tmp_path, *records(0, before))
    more = write_lines(tmp_path / "more.jsonl", records(before, 5))
    seen = set()
    for lake in killed_copies(tmp_path, "ingest", more):
        seen.add(rows(lake) if (lake / "manifest.json").exists() else whole(0))
        va.Archive(lake).ingest(more)
        assert (rows(lake), leftovers(lake)) == (whole(5), set())
    assert seen == {whole(before), whole(5)}


def test_compact_killed_at_any_step_changes_nothing(tmp_path):
    archive_of(tmp_path, *records(0, 2))
    archive_of(tmp_path, *records(2, 4))
    for lake in killed_copies(tmp_path, "compact"):
        assert rows(lake) == whole(4)
        va.Archive(lake).compact()
        assert (rows(lake), leftovers(lake)) == (whole(4), set())


def test_forget_killed_at_any_step_removes_all_or_nothing(tmp_path):
    chosen = archive_of(tmp_path, *records(0, 3)).sql("select min(trace_id) from traces").item()
    assert {rows(lake) for lake in killed_copies(tmp_path, "forget", chosen)} == {whole(3), (2, 4, 2, 3)}


@pytest.mark.parametrize("fails_at", ["a part", "the manifest"])
def test_a_full_disk_leaves_the_last_commit(tmp_path, fails_at):
    import resource

    archive = archive_of(tmp_path, *records(0, 2))
    more = write_lines(tmp_path / "more.jsonl", records(2, 400))
    draft = archive.path / "manifest.json.draft"
    if fails_at == "the manifest":
        draft.symlink_to("/dev/full")
    limit = 8000 if fails_at == "a part" else resource.RLIM_INFINITY
    result = run_cli(
        "ingest", archive.path, more, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert (result.returncode, rows(archive.path)) == (1, whole(2))
    assert "Check free space" in result.stderr
    assert "Traceback" not in result.stderr
    draft.unlink(missing_ok=True)
    assert archive.ingest(more).traces == 398
    assert (rows(archive.path), leftovers(archive.path)) == (whole(400), set())


def test_simultaneous_writers_lose_nothing_and_readers_never_see_half(tmp_path):
    lake = tmp_path / "lake"
    files = [
        write_lines(tmp_path / f"{n}.jsonl", [*records(0, 500), *records(500 * n, 500 * n + 500)]) for n in (1, 2, 3)
    ]
    writers = [
        subprocess.Popen(command("ingest", lake, file, "--format", "json"), stdout=subprocess.PIPE) for file in files
    ]
    seen = set()
    while any(writer.poll() is None for writer in writers):
        time.sleep(0.02)
        if (lake / "manifest.json").exists():
            sql = "select count(*), (select count(*) // 2 from nodes), (select count(*) from statements) from traces"
            seen.add(va.Archive(lake).sql(sql).row(0))
    assert sorted(json.loads(writer.communicate()[0])["traces"] for writer in writers) == [500, 500, 1000]
    assert seen
    assert seen <= {(count,) * 3 for count in (0, 1000, 1500, 2000)}
    assert rows(lake)[:2] == (2000, 4000)


ON_A_POOL = """
import os, signal, sys, time
import verdict_analytics.cli as cli
from verdict_analytics.ingest import plan, run

plan.WORTH_A_POOL = 0
if sys.argv.pop(1) == "spawned":
    cli.allow_forking = lambda: None

def die(task):
    os.kill(os.getpid(), signal.SIGKILL)

def hang(task):
    print(os.getpid(), flush=True)
    time.sleep(600)

run.read_pieces = globals().get(sys.argv.pop(1), run.read_pieces)
cli.main()
"""
either_pool = pytest.mark.parametrize("pool", ["forked", "spawned"])


def ingest_on(pool, task, lake, path):
    arguments = [sys.executable, "-c", ON_A_POOL, pool, task, "ingest", lake, path]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0)


@either_pool
def test_local_workers_add_to_an_archive_what_one_process_would(tmp_path, pool):
    archive = archive_of(tmp_path, *records(0, 2))
    more = write_lines(tmp_path / "more.jsonl", records(0, 3000))
    assert more.stat().st_size > 2**20  # so that it is cut
    assert ingest_on(pool, "read", archive.path, more).communicate()[1] == ""
    alone = va.Archive(tmp_path / "alone")
    alone.ingest(more)
    for table in ("nodes", "cases"):
        assert archive.sql(f"from {table} order by all").equals(alone.sql(f"from {table} order by all"))
    assert rows(archive.path)[:2] == (3000, 6000)


@either_pool
def test_a_lost_local_worker_is_an_error_and_changes_nothing(tmp_path, pool):
    archive = archive_of(tmp_path, *records(0, 2))
    more = write_lines(tmp_path / "more.jsonl", records(2, 5))
    ingest = ingest_on(pool, "die", archive.path, more)
    assert "a worker was lost" in ingest.communicate()[1]
    assert (ingest.returncode, rows(archive.path)) == (1, whole(2))
    assert archive.ingest(more).traces == 3


@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_forked_workers_end_with_their_coordinator_and_free_the_archive(tmp_path, how):
    archive = archive_of(tmp_path, *records(0, 2))
    more = write_lines(tmp_path / "more.jsonl", records(2, 5))
    ingest = ingest_on("forked", "hang", archive.path, more)
    assert int(ingest.stdout.readline()) != ingest.pid
    if how == "kill":
        ingest.kill()
    else:
        os.killpg(ingest.pid, signal.SIGINT)
    # Each worker holds the pipes, so this returns only once all of them have ended.
    assert "Traceback" not in ingest.communicate(timeout=60)[1]
    assert archive.ingest(more).traces == 3


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: os.truncate(path, 100), flip_a_byte], ids=["gone", "cut", "changed"]
)
def test_a_harmed_part_is_named_and_never_skipped(tmp_path, harm):
    archive_of(tmp_path, *records(0, 2))
    archive = archive_of(tmp_path, *records(2, 4))
    harm(part := next((archive.path / "parts/nodes").iterdir()))
    for ask in (
        archive.cases,
        archive.token_cost,
        archive.compact,
        lambda: archive.sql("select count(*) from nodes"),
    ):
        with pytest.raises(va.VerdictAnalyticsError, match=part.name):
            ask()


@pytest.mark.parametrize(
    ("manifest", "message"),
    [('{"format_version": 3, "parts": 0}', "version 3, newer .* Upgrade"), ('{"form', "damaged"), (None, "is missing")],
)
def test_an_unreadable_manifest_is_refused_and_never_overwritten(tmp_path, manifest, message):
    archive = archive_of(tmp_path, trace())
    path = archive.path / "manifest.json"
    path.unlink() if manifest is None else path.write_text(manifest)
    parts = set(archive.path.rglob("*.parquet"))
    for ask in (archive.default_rates, archive.compact, lambda: archive_of(tmp_path, trace(when=1))):
        with pytest.raises(va.VerdictAnalyticsError, match=message):
            ask()
    assert set(archive.path.rglob("*.parquet")) == parts


def test_a_moved_and_read_only_copy_opens_and_is_not_written_to(tmp_path):
    original = archive_of(tmp_path, *records(0, 3))
    copy = tmp_path / "it's [a] copy*" / "year=2026"
    shutil.copytree(original.path, copy, copy_function=shutil.copyfile)
    shutil.rmtree(original.path)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o555)
    stamps = {path: path.stat().st_ctime_ns for path in (copy, *copy.rglob("*"))}
    archive = va.Archive(copy)
    assert archive.default_rates()["evaluations"].item() == archive.token_cost()["calls"].item() == 3
    assert "year" not in archive.sql("from traces").columns
    assert {path: path.stat().st_ctime_ns for path in (copy, *copy.rglob("*"))} == stamps
