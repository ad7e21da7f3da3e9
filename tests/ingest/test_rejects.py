import gzip
import json

import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.builders import trace, write_lines
from verdict_analytics.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")

LINES = [json.dumps(trace(when=index)) + "\n" for index in range(4)]


def rejects(archive):
    return archive.sql("select parse_filename(file), line from rejects order by all").rows()


@pytest.mark.parametrize(
    ("cut", "name", "content", "left"),
    [
        (30, "app.log.1", LINES[0] + LINES[1], []),
        (30, "old.gz", LINES[0] + LINES[1], []),
        (30, "old.gz", LINES[0] + LINES[1][:30], [("old.gz", 2)]),
        (250, "export.jsonl", LINES[3] + LINES[2] + LINES[1], []),
        (250, "export.jsonl", LINES[3] + LINES[2], [("app.log", 2)]),
        (30, "export.jsonl", LINES[3] + LINES[2], [("app.log", 2)]),
        (250, "earlier copy.log", LINES[0], [("app.log", 2)]),
    ],
    ids=["renamed", "gzipped", "still cut", "arrives elsewhere", "never arrives", "too short to tell", "a stale copy"],
)
def test_the_reject_of_a_lost_file_clears_when_its_record_is_read(tmp_path, cut, name, content, left):
    archive, log = va.Archive(tmp_path / "lake"), tmp_path / "app.log"
    log.write_text(LINES[0] + LINES[1][:cut])
    assert archive.ingest(log).rejected == 1
    log.unlink()
    (tmp_path / name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    archive.ingest(tmp_path / name)
    assert rejects(archive) == left


def test_a_reject_stays_while_its_own_file_does(tmp_path):
    archive = va.Archive(tmp_path / "lake")
    for name in "ab":
        archive.ingest(write_lines(tmp_path / f"{name}.jsonl", [trace(), "{broken", trace(when=1)]))
    assert rejects(archive) == [("a.jsonl", 2), ("b.jsonl", 2)]


def test_rejects_can_be_dismissed(tmp_path):
    archive = va.Archive(tmp_path / "lake")
    logs = [write_lines(tmp_path / f"{name}.jsonl", [trace(), "{broken", "{too"]) for name in "ab"]
    archive.ingest(logs)
    logs[0].unlink()
    assert archive.dismiss_rejects(logs[0]) == 2
    with pytest.raises(va.VerdictAnalyticsError, match=r"Unknown file with rejects .*b\.jsonl"):
        archive.dismiss_rejects(logs[0])
    printed = CliRunner().invoke(app, ["dismiss-rejects", str(archive.path), "--format", "json"]).stdout
    assert json.loads(printed) == {"dismissed": 2}
    archive.ingest(logs[1], strict=True)
    assert rejects(archive) == []
