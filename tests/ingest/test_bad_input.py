import gzip
import json

import pytest

import verdict_analytics as va
from tests.builders import archive_of, node, table_node, trace, write_lines
from tests.model.documents import DMN

GOOD = json.dumps(trace(node("d", output="PRIVATE"), when=999))
BAD = {
    "cut short": GOOD[:150],
    "not JSON": "panic: runtime error",
    "trailing comma": GOOD[:-1] + ",}",
    "no root": json.dumps({key: value for key, value in trace().items() if key != "root"}),
    "no zone": GOOD.replace("Z", ""),
    "no time": GOOD.replace("2026-03-05T", "yesterday "),
    "fractional duration": GOOD.replace("2000", "1.5"),
    "rules as text": json.dumps(trace(table_node("t"))).replace("[]", '"r1"'),
    "NaN": GOOD.replace('"PRIVATE"', "NaN"),
    "huge number": GOOD.replace('"PRIVATE"', "1e999"),
    "lone surrogate": GOOD.replace("PRIVATE", "\\ud800"),
    "too deep": GOOD.replace('"PRIVATE"', "[" * 5000 + "]" * 5000),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_line_is_named_and_its_neighbours_are_kept(tmp_path, kind):
    good = [trace(when=index) for index in range(200)]
    file = write_lines(tmp_path / "log.jsonl", [*good[:100], "", BAD[kind], *good[100:]])
    archive = va.Archive(tmp_path / "lake")
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"log\.jsonl, line 102"):
        report = archive.ingest(file)
    assert (report.traces, report.rejected) == (200, 1)
    [(name, line, reason)] = archive.sql("select file, line, reason from rejects").rows()
    assert (name, line) == (str(file), 102)
    assert "PRIVATE" not in reason
    with pytest.warns(va.VerdictAnalyticsWarning, match="1 record rejected"):
        archive.query("latency")


def test_strict_commits_nothing_until_the_file_is_mended(tmp_path):
    archive = archive_of(tmp_path, trace())
    file = write_lines(tmp_path / "log.jsonl", [trace(when=1), BAD["cut short"], trace(when=2)])
    with pytest.raises(va.VerdictAnalyticsError, match="line 2"):
        archive.ingest(file, strict=True)
    assert archive.sql("select count(*), (select count(*) from rejects) from traces").row(0) == (1, 0)
    with pytest.warns(va.VerdictAnalyticsWarning):
        archive.ingest(file)
    with pytest.raises(va.VerdictAnalyticsError, match="line 2"):
        archive.ingest(file, strict=True)  # unchanged, and still bad
    write_lines(file, [trace(when=1), GOOD, trace(when=2)])
    assert archive.ingest(file, strict=True).traces == 1
    assert archive.sql("from rejects").is_empty()


def test_a_damaged_compressed_file_keeps_what_precedes_the_damage(tmp_path):
    whole = gzip.compress("".join(json.dumps(trace(when=index)) + "\n" for index in range(3000)).encode())
    (tmp_path / "log.gz").write_bytes(whole[: len(whole) // 2])
    with pytest.warns(va.VerdictAnalyticsWarning, match="cut short or damaged"):
        report = va.Archive(tmp_path / "lake").ingest(tmp_path / "log.gz")
    assert 1000 < report.traces < 2000
    assert report.rejected == 1


def test_a_broken_model_is_rejected_with_its_line(tmp_path):
    lines = DMN.read_text(encoding="utf-8").splitlines()
    broken = write_lines(tmp_path / "broken.dmn", [*lines[:20], "<oops", *lines[20:]])
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"broken\.dmn, line 2[12]: not a valid model"):
        archive_of(tmp_path, trace(), models=[broken])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent", None, "does not exist. Expected"),
        ("*.absent", None, "matches no file"),
        ("notes.txt", b"model_id=m {x}", "Nothing recognisable.*Expected Verdict traces"),
        ("other.json", b'{"name": 1}', "Nothing recognisable"),
        ("wide.jsonl", GOOD.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_nothing_to_ingest_is_an_error_and_makes_no_archive(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    archive = va.Archive(tmp_path / "lake")
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        archive.ingest(tmp_path / name)
    with pytest.raises(va.VerdictAnalyticsError, match="is not an archive"):
        archive.rule_hits()


def test_swapped_arguments_do_not_write_among_the_sources(tmp_path):
    file = write_lines(tmp_path / "traces/a.jsonl", [trace()])
    with pytest.raises(va.VerdictAnalyticsError, match="holds other files"):
        va.Archive(file.parent).ingest(file)
    assert list(file.parent.iterdir()) == [file]
