import gzip
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import verdict_analytics as va
from tests.builders import agent_node, archive_of, node, record, statement, table_node, trace, write_lines
from tests.model.documents import DMN, VDJ
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source
from verdict_analytics.store.transaction import Cleanup

DAY = 86_400


def daily(folder, days=4):
    for day in range(days):
        person = node("d", inputs={"name": f"person-{day}"})
        asking = agent_node(prompt=f"About person-{day}")
        one = trace(person, table_node("t", "r1"), asking, when=day * DAY, model_id=f"m{day % 2}")
        archive = archive_of(folder, one, record(statement(when=day * DAY)), models=[(DMN, VDJ)[day % 2]])
    return archive


def everything(archive):
    return {name: archive.sql(f"from {name} order by all") for name in archive.sql("show tables")["name"]}


def on_disk(archive):
    return "".join(str(pq.read_table(path).to_pydict()) for path in archive.path.rglob("*.parquet"))


def test_compact_merges_parts_clears_leftovers_and_changes_no_answer(tmp_path):
    archive = daily(tmp_path)
    (archive.path / "parts/nodes/leftover.parquet").write_bytes(b"from a killed writer")
    before = everything(archive)
    result = archive.compact()
    assert len(list((archive.path / "parts/nodes").iterdir())) == 1
    assert result["parts_before"] > 3 * result["parts_after"]
    for name, table in everything(archive).items():
        assert_frame_equal(table, before[name], check_exact=True)
    again = archive.ingest(tmp_path / "in*.jsonl")
    assert (again.traces, again.unchanged_files) == (0, 4)


def test_small_ingests_merge_their_parts_and_change_no_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("verdict_analytics.store.merging._CROWDED", 4)
    for number in range(16):
        archive = archive_of(tmp_path, trace(table_node("t", "r1", inputs={"n": number}), when=number * DAY))
    assert max(len(list(folder.iterdir())) for folder in (archive.path / "parts").iterdir()) <= 6
    assert archive.cases()["n"].sort().to_list() == list(range(16))
    assert archive.sql("select list(ingest order by ingest) from ingests").item().to_list() == list(range(1, 17))
    assert archive.default_rates()["evaluations"].item() == 16
    again = archive.ingest(tmp_path / "in*.jsonl", shutil.copy(next(tmp_path.glob("in*")), tmp_path / "copy.jsonl"))
    assert (again.traces, again.duplicates, again.unchanged_files) == (0, 1, 16)


def test_a_damaged_part_is_named_but_stops_no_ingest_that_does_not_need_it(tmp_path, monkeypatch):
    archive = daily(tmp_path, 2)
    monkeypatch.setattr("verdict_analytics.store.merging._CROWDED", 2)
    (part := next((archive.path / "parts/nodes").iterdir())).write_bytes(b"harmed")
    with pytest.warns(va.VerdictAnalyticsWarning, match=f"not merged.*{part.name} is damaged"):
        assert archive.ingest(write_lines(tmp_path / "new.jsonl", [trace(when=9 * DAY)])).traces == 1


def test_an_open_reader_survives_compact(tmp_path, monkeypatch):
    archive = daily(tmp_path)
    monkeypatch.setattr("verdict_analytics.store.upkeep._PATIENCE_SECONDS", {Cleanup.LEFTOVERS: 0})
    with Session.open(Source(archive.path)) as reader:
        with pytest.warns(va.VerdictAnalyticsWarning, match="still being read"):
            archive.compact()
        assert reader.rows("select count(distinct trace_id) from nodes") == [(4,)]
    assert archive.compact()["files_removed"] > 0


def test_filters_lookups_and_small_ingests_need_only_their_own_parts(tmp_path):
    archive = daily(tmp_path)
    wanted = archive.sql("select trace_id from traces order by started_at").to_series()[1]
    for part in (archive.path / "parts/nodes").iterdir():
        if pq.read_table(part)["model_id"][0].as_py() == "m0":
            for table in ("nodes", "traces", "table_runs"):
                (archive.path / "parts" / table / part.name).unlink()
    assert archive.where(model_id="m1").default_rates()["evaluations"].item() == 2
    assert archive.where(since="2026-03-08").default_rates()["evaluations"].item() == 1
    assert "person-1" in repr(archive.trace(wanted))
    assert archive.ingest(write_lines(tmp_path / "new.jsonl", [trace(when=DAY // 2)])).traces == 1
    with pytest.raises(va.VerdictAnalyticsError, match="is missing"):
        archive.default_rates()


def test_forgotten_traces_leave_the_disk_and_never_come_back(tmp_path):
    archive = daily(tmp_path)
    archive.compact()
    assert archive.forget(archive.sql("select trace_id from nodes where inputs like '%person-2%'")) == 1
    assert archive.forget(until="2026-03-06") == 1
    assert [f"person-{day}" in on_disk(archive) for day in range(4)] == [False, True, False, True]
    logs = b"".join(path.read_bytes() for path in tmp_path.glob("in*.jsonl"))
    (tmp_path / "backup.gz").write_bytes(gzip.compress(logs))
    archive.compact()
    with pytest.warns(va.VerdictAnalyticsWarning, match="Left out 2 traces"):
        assert archive.ingest(tmp_path / "backup.gz").traces == 0
    assert archive.sql("select count(distinct trace_id), (select count(*) from nodes) from trace_refs").row(0) == (2, 8)
    assert "person-2" not in on_disk(archive)
    with pytest.raises(va.VerdictAnalyticsError, match="Say which traces"):
        archive.forget()


PEAK = """
import resource, sys, warnings, verdict_analytics as va
from concurrent.futures import ThreadPoolExecutor
warnings.simplefilter("ignore")
archive = va.Archive(sys.argv[1])
print(archive.ingest(*sys.argv[2:], executor=ThreadPoolExecutor(1)).traces)
print(*archive.sql("select reason from rejects order by file").to_series(), sep="\\n")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.slow
def test_past_each_limit_a_record_is_refused_in_bounded_memory(tmp_path):
    good = write_lines(tmp_path / "good.jsonl", [trace()]).read_bytes()
    start, filler = gzip.compress(b'{"model_id": "'), gzip.compress(b"x" * 2**24)
    (tmp_path / "1_bomb.gz").write_bytes(start + filler * 600)  # 10 GB
    (tmp_path / "2_deep.jsonl").write_bytes(b'{"model_id":' + b"[" * 10**6 + b"\n" + good.replace(b'"m"', b'"deep"'))
    (tmp_path / "3_large.gz").write_bytes(
        start + filler * 5 + gzip.compress(b'"}\n' + good.replace(b'"m"', b'"large"'))
    )
    arguments = [sys.executable, "-c", PEAK, tmp_path / "lake", tmp_path / "*.*"]
    kept, *reasons, peak_kb = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.splitlines()
    assert int(kept) == 3
    for reason, limit in zip(reasons, ["500 times", "2,048 levels", "64 MB"], strict=True):
        assert limit in reason
    assert int(peak_kb) < 700_000
