import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest

import pyarrow.parquet as pq
import pytest

import verdict_analytics as va
from tests.builders import node, record, statement, table_node, trace, write_lines
from tests.ingest import logs

NOTE = 'Zürich\'s "x" \\ {y} 😀\n' + "note " * 60
NOISE = ["listening on :8080", '{"level":"info","model_id":"m","decision_id":"d"}', "panic: {"]


def line(index, note=NOTE):
    built = trace(table_node("t", "r1", inputs={"note": f"{index} {note}"}), node("d", output=1.5), when=index)
    return json.dumps(built, ensure_ascii=False, separators=(",", ":"))


LINES = [line(index) for index in range(3)]


def stored(archive, table):
    return [row for part in (archive.path / "parts" / table).glob("*") for row in pq.read_table(part).to_pylist()]


def ids_by_file(archive):
    found = {}
    for ref in stored(archive, "trace_refs"):
        found.setdefault(ref["file"].rpartition("/")[2], []).append(ref["trace_id"])
    return found


def ingest(folder, lines, **options):
    return va.Archive(folder / "lake").ingest(write_lines(folder / "app.log", lines), **options)


def test_every_wrapper_gives_the_ids_of_the_bare_traces(tmp_path):
    wrapped = {name: wrap(LINES) for name, wrap in logs.WHOLE.items()}
    for wrap in logs.SPLITTING:
        for size in (16384, 301, 13, 1):
            wrapped[f"{wrap.__name__} {size}"] = wrap([NOISE[0], *LINES[:2], *NOISE, LINES[2]], size)
    del wrapped["syslog 1"]  # a line that ends in a space cannot be told from its prefix
    for name, lines in (wrapped | {"bare": LINES}).items():
        write_lines(tmp_path / "logs" / f"{name}.log", lines)
    archive = va.Archive(tmp_path / "lake")
    report = archive.ingest(tmp_path / "logs", strict=True)
    found = ids_by_file(archive)
    assert [name for name in wrapped if found.get(f"{name}.log") != found["bare.log"]] == []
    assert (report.traces, report.untraced) == (3, 0)


@pytest.mark.parametrize("wrap", [logs.docker, logs.cri, logs.unheard_of])
def test_interleaved_streams_are_joined_apart(tmp_path, wrap):
    out, err = wrap(LINES[:2], 100), wrap(["warning", LINES[2], "done"], 100, "stderr")
    mixed = [each for each in chain(*zip_longest(out, err)) if each]
    assert ingest(tmp_path, [*mixed, *LINES], strict=True).duplicates == 3
    refs = stored(va.Archive(tmp_path / "lake"), "trace_refs")
    assert [ref["line"] for ref in refs if ref["line"] < 5] == [1, 4]


def test_other_formats_are_read_from_logs_too(tmp_path):
    reply = json.dumps({"outputs": {}, "duration_ms": 1})
    report = ingest(tmp_path, logs.docker([json.dumps(record(statement())), reply], 100), strict=True)
    assert (report.statements, report.untraced) == (1, 1)


def test_a_cut_inside_a_character_is_joined(tmp_path):
    whole = LINES[0].encode()
    cut = whole.index("ü".encode()) + 1
    text = b"2026-03-05T10:00:00Z stdout P %b\n2026-03-05T10:00:01Z stdout F %b\n" % (whole[:cut], whole[cut:])
    (tmp_path / "0.log").write_bytes(text + whole)
    assert va.Archive(tmp_path / "lake").ingest(tmp_path / "0.log", strict=True).duplicates == 1


HALF = LINES[0].index("note note") + 20
HEAD, TAIL = LINES[0][:HALF], LINES[0][HALF:]
DAMAGED = {
    "shortened": logs.go_log([HEAD]),
    "shortened early": logs.slog([LINES[0][:40]]),
    "shortened in logfmt": logs.logfmt([HEAD]),
    "the last piece lost": logs.cri(LINES[:1], 300)[:-1] + logs.cri(["x"]),
    "the first piece lost": logs.docker(LINES[:1], 300)[1:],
    "an unknown quoting": [LINES[0].replace('"', "'").replace(":", " =>")],
    "a shortened Python dict": [f"got {json.loads(LINES[0])}"[:HALF]],
    "no JSON": logs.docker([LINES[0].replace("1.5", "NaN")], 300),
    "no zone": logs.slog([LINES[0].replace('Z"', '"')]),
    "another message between the pieces": logs.syslog([HEAD, "intruder", TAIL[:30]]),
    "a character lost in the cut": [
        json.dumps({"log": text, "stream": "stdout"}) for text in (HEAD + "\ufffd", "\ufffd" + TAIL + "\n")
    ],
    "too many wrappers": ['{"a":' * 100 + LINES[0] + "}" * 100],
}


def test_what_looks_like_a_trace_is_rejected_once_and_costs_no_neighbour(tmp_path):
    for name, lines in DAMAGED.items():
        write_lines(tmp_path / "logs" / f"{name}.log", ["starting", *lines, *logs.docker(LINES[1:], 300)])
    archive = va.Archive(tmp_path / "lake")
    with pytest.warns(va.VerdictAnalyticsWarning, match="rejected"):
        assert archive.ingest(tmp_path / "logs").traces == 2
    rejects = stored(archive, "rejects")
    places = sorted((each["file"].rpartition("/")[2], each["line"], each["unfinished"]) for each in rejects)
    assert [each for each in places if each[0] != "the first piece lost.log"] == sorted(
        (f"{name}.log", 2, False) for name in DAMAGED if name != "the first piece lost"
    )
    assert any(name == "the first piece lost.log" for name, *_ in places)
    assert all(len(ids) == 2 for ids in ids_by_file(archive).values())


def test_a_lost_piece_does_not_take_the_next_trace_with_it(tmp_path):
    cuts = range(30, len(LINES[0]), 7)
    lines = [each for cut in cuts for each in (logs.cri(LINES[:1], cut)[0], *logs.cri(LINES[1:2], 300))]
    with pytest.warns(va.VerdictAnalyticsWarning):
        report = ingest(tmp_path, lines)
    assert (report.traces, report.duplicates, report.rejected) == (1, len(cuts) - 1, len(cuts))


def test_pieces_of_two_writers_are_never_joined_into_a_trace_that_neither_wrote(tmp_path):
    first, second = (logs.pieces(each, HALF) for each in LINES[:2])
    with pytest.warns(va.VerdictAnalyticsWarning):
        assert ingest(tmp_path, [{"msg": text} for text, _ in chain(*zip(first, second, strict=True))]).traces == 0


@pytest.mark.parametrize("lead", [b"starting up, and reading the configuration\n" * 2000, b"\0" * 100_000, b"\0"])
def test_traces_are_found_after_plain_lines_or_a_hole(tmp_path, lead):
    (tmp_path / "app.log.1").write_bytes(lead + "\n".join(LINES).encode())
    assert va.Archive(tmp_path / "lake").ingest(tmp_path / "app.log.1", strict=True).traces == 3


@pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")
@pytest.mark.parametrize("wrap", [logs.docker, logs.cri])
def test_a_log_that_grows_between_the_pieces_of_a_line_loses_and_doubles_nothing(tmp_path, wrap):
    out = wrap(LINES[:2], 300)
    text = "\n".join([out[0], *wrap(LINES[2:], stream="stderr"), *out[1:], ""]).encode()
    archive = va.Archive(tmp_path / "lake")
    for end in sorted([*range(400, len(text), 700), text.index(out[-1].encode()), len(text)]):
        (tmp_path / "0.log").write_bytes(text[:end])
        archive.ingest(tmp_path / "0.log", strict=True)
    assert archive.sql("select count(*), count(distinct trace_id) from trace_refs").row(0) == (3, 3)
    assert archive.sql("from rejects").is_empty()


@pytest.mark.parametrize("wrap", [logs.docker, logs.cri])
def test_tasks_are_cut_between_split_lines(tmp_path, wrap):
    with ThreadPoolExecutor(2) as pool:
        lines = wrap([line(index, "x" * 50_000) for index in range(70)])
        assert ingest(tmp_path, lines, strict=True, executor=pool).traces == 70
    archive = va.Archive(tmp_path / "lake")
    assert sorted(ref["line"] for ref in stored(archive, "trace_refs")) == list(range(1, 280, 4))
    assert len(list((archive.path / "parts/traces").iterdir())) > 1


def test_an_empty_log_is_nothing_new(tmp_path):
    archive, log = va.Archive(tmp_path / "lake"), write_lines(tmp_path / "logs/app.log", [])
    assert archive.ingest(log, strict=True).traces == 0
    assert archive.ingest(write_lines(log, LINES)).traces == 3
    for content in ([], ["listening"]):
        assert archive.ingest(write_lines(log, content).parent, strict=True).traces == 0


def test_millions_of_empty_records_are_passed_in_bulk(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"{}\n" * 2_400_000 + LINES[0].encode()))
    archive = va.Archive(tmp_path / "lake")
    assert archive.ingest(tmp_path / "a.jsonl.gz").skipped == 2_400_000
    assert stored(archive, "trace_refs")[0]["line"] == 2_400_001
