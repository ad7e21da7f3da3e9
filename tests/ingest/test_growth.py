import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import verdict_analytics as va
from tests.builders import node, trace, write_lines


def line(index):
    return json.dumps(trace(when=index)) + "\n"


def places(archive):
    return archive.sql("select parse_filename(file), line from trace_refs order by all").rows()


def test_an_unchanged_file_is_not_read_again(tmp_path):
    file, archive = write_lines(tmp_path / "a.jsonl", [trace(), {"other": 1}]), va.Archive(tmp_path / "lake")
    assert archive.ingest(file).skipped == 1
    again = archive.ingest(file)
    file.touch()
    for report in (again, archive.ingest(file)):
        assert (report.traces, report.duplicates, report.skipped, report.unchanged_files) == (0, 0, 0, 1)
    assert archive.sql("select traces from ingests order by ingest").to_series().to_list() == [1, 0, 0]


def test_a_growing_log_adds_only_what_is_new(tmp_path):
    file, archive = tmp_path / "events.jsonl", va.Archive(tmp_path / "lake")
    file.write_text(line(1) + line(2) + line(3)[:60])
    with pytest.warns(va.VerdictAnalyticsWarning, match="line 3: the last line is unfinished"):
        assert archive.ingest(file, strict=True).traces == 2
    with file.open("a") as log:
        log.write(line(3)[60:] + line(4))
    report = archive.ingest(file)
    assert (report.traces, report.duplicates) == (2, 0)
    assert archive.sql("from rejects").is_empty()
    assert places(archive) == [("events.jsonl", number) for number in (1, 2, 3, 4)]


def test_a_rotated_or_edited_log_loses_and_doubles_nothing(tmp_path):
    file, archive = tmp_path / "logs/events.jsonl", va.Archive(tmp_path / "lake")
    write_lines(file, [trace(when=1), trace(when=2)])
    archive.ingest(file.parent)
    file.with_name("events-001.jsonl.gz").write_bytes(gzip.compress(file.read_bytes() + line(3).encode()))
    file.write_text(line(4) + line(5) + line(6))  # longer than before, with another start
    assert archive.ingest(file.parent).traces == 4
    times = file.stat()
    shutil.copy2(file, tmp_path / "times")
    file.write_text(line(4) + line(7) + line(6))
    shutil.copystat(tmp_path / "times", file)
    assert (file.stat().st_size, file.stat().st_mtime_ns) == (times.st_size, times.st_mtime_ns)
    assert archive.ingest(file.parent).traces == 1
    live = archive.sql("select line, second(started_at::timestamptz) from trace_refs where file like '%l' order by all")
    assert live.rows() == [(1, 1), (1, 4), (2, 2), (2, 5), (2, 7), (3, 6)]


@pytest.mark.parametrize("indent", [None, 2, 0], ids=["lines", "indented", "braces at the margin"])
def test_a_file_cut_across_workers_gives_the_same_rows(tmp_path, indent):
    records = [json.dumps(trace(node("d", output="x" * 3000), when=index), indent=indent) for index in range(1200)]
    records[900] = '{"model_id": broken'
    file = write_lines(tmp_path / "big.jsonl", records)
    alone, shared = va.Archive(tmp_path / "alone"), va.Archive(tmp_path / "shared")
    with pytest.warns(va.VerdictAnalyticsWarning), ThreadPoolExecutor(2) as pool:
        assert alone.ingest(file).traces == shared.ingest(file, executor=pool).traces == 1199
        starts = [1 + index * (records[0].count("\n") + 1) for index in range(901)]
        assert shared.sql("select line from rejects").item() == starts[900]
        assert [number for _, number in places(shared)][:900] == starts[:900]
        assert places(shared) == places(alone)
    assert len(list((shared.path / "parts/traces").iterdir())) > 1 or indent == 0
