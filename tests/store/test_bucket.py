import gzip
import multiprocessing
import pickle
import shutil
import threading
import traceback
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import verdict_analytics as va
from benchmarks import minio
from tests.builders import archive_of, node, statement, table_node, trace, write_lines
from tests.model.documents import DATA, VDJ, decision
from tests.replay.recording import quietly, recorded, saved
from verdict_analytics.cli import app
from verdict_analytics.store.backends import bucket as backend
from verdict_analytics.store.backends import client
from verdict_analytics.store.locations import locate, read_manifest
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

DAY = 86_400


def person(number):
    return trace(node("d", inputs={"name": f"person-{number}"}), table_node("t", "r1"), when=number * DAY)


def log(folder, *numbers):
    records = [each for number in numbers for each in (person(number), statement(when=number * DAY))]
    return write_lines(folder / f"{'-'.join(map(str, numbers))}.jsonl", records)


def counts(archive):
    tables = ("traces", "nodes", "trace_refs", "statements")
    return archive.sql("select " + ", ".join(f"(select count(*) from {table})" for table in tables)).row(0)


def stored(url):
    return {f"parts/{each.key}" for each in client.listing(locate(url).child("parts"))}


def listed(url):
    return {part.path for part in read_manifest(locate(url)).parts}


def cached(folder):
    return list((folder / "cache").rglob("*.parquet"))


def empty_the_cache(folder):
    shutil.rmtree(folder / "cache")


def before_first_commit(proxy, action):
    """Run `action` when a writer has staged its parts and its manifest is on the way to the store."""

    def answer(request):
        if request.commits:
            proxy.answer = type(request).forward
            action()
        return request.forward()

    proxy.answer = answer


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("ftp://127.0.0.1/lake", "Unknown kind of location ftp://"),
        (Path("hdfs://127.0.0.1/lake"), "Unknown kind of location hdfs://"),
        ("s3://key:hush/hush@127.0.0.1/lake", "no keys"),
        ("s3://bucket/lake?X-Amz-Signature=hush", "no keys"),
        ("s3://", "bucket/prefix"),
    ],
)
def test_a_url_that_names_no_bucket_is_refused_and_not_repeated(tmp_path, monkeypatch, given, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(va.VerdictAnalyticsError, match=message) as raised:
        va.Archive(given)
    assert "hush" not in str(raised.value)
    assert list(tmp_path.iterdir()) == []


def test_an_archive_and_its_sources_in_a_bucket_give_the_local_answers(tmp_path, bucket, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("verdict_analytics.store.backends.remote_files.BLOCK_BYTES", 1000)
    first, second, logs = log(tmp_path, 0, 1), log(tmp_path, 1, 2), locate(f"{bucket}/logs")
    client.put(logs.child("a b%20é.jsonl"), first.read_bytes())
    client.put(logs.child("2026/b.jsonl.gz"), gzip.compress(second.read_bytes()))
    client.put(logs.child("keys/key_1.json"), b"never opened")
    archive, local = va.Archive(Path(f"{bucket}/lake")), va.Archive(tmp_path / "lake")
    assert repr(archive) == "<Archive lake: nothing ingested yet>"
    assert archive.ingest(f"{logs}/**/*.gz").traces == 2
    report = archive.ingest(f"{bucket}/")  # the archive's own objects are left out
    assert (report.traces, report.files, report.unchanged_files, report.skipped) == (1, 2, 1, 1)
    local.ingest(first, second)
    empty_the_cache(tmp_path)
    for sql in ("select * exclude (source) from traces", "from nodes", "from statements"):
        assert_frame_equal(*(each.sql(f"{sql} order by all") for each in (archive, local)))
    assert_frame_equal(archive.cases(), local.cases())
    client.put(logs.child("a b%20é.jsonl"), first.read_bytes() + log(tmp_path, 3).read_bytes())
    report = archive.ingest(f"{logs}/a b%20é.jsonl")
    assert (report.traces, report.duplicates) == (1, 0)
    assert archive.sql("select file, line from trace_refs order by started_at desc").row(0) == (
        f"{logs}/a b%20é.jsonl",
        5,
    )
    assert (archive.path, stored(archive.path)) == (f"{bucket}/lake", listed(archive.path))
    assert not (tmp_path / "s3:").exists()
    with pytest.raises(va.VerdictAnalyticsError, match="logz' does not exist"):
        archive.ingest(f"{bucket}/logz")
    with pytest.raises(va.VerdictAnalyticsError, match="holds other files"):
        va.Archive(str(logs)).ingest(first)


class AnotherMachine(Executor):
    """Runs each task with an empty cache, and with the coordinator's temporary folder out of sight."""

    def __init__(self, folder):
        self.folder = folder

    def submit(self, task, *arguments):
        future, hidden = Future(), self.folder.rename(self.folder.with_name("hidden"))
        try:
            task, arguments = pickle.loads(pickle.dumps((task, arguments)))
            future.set_result(pickle.loads(pickle.dumps(task(*arguments))))
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
            hidden.rename(self.folder)
        return future


@pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")
def test_a_model_prices_labels_and_checks_are_read_from_a_bucket(tmp_path, bucket):
    model = saved(tmp_path, decision("d", "x > 1"))
    recorded(tmp_path, model, [1, 2])
    files = {
        "m.vdj": model.read_bytes(),
        "prices.csv": b"model,input_per_mtok,output_per_mtok\nown,3,0\n",
        "labels.csv": b"x,bad\n2,1\n",
        "checks.toml": b'[[check]]\nreplay = "m.vdj"\nmax = 0',
    }
    for name, content in files.items():
        client.put(locate(f"{bucket}/{name}"), content)
    archive = archive_of(tmp_path, statement("own", (10**6, 0)), prices=f"{bucket}/prices.csv")
    assert archive.token_cost()["cost_usd"].to_list() == [3]
    assert va.load_model(f"{bucket}/m.vdj").hash == va.load_model(model).hash
    with quietly():
        archive.add_labels(f"{bucket}/labels.csv", key="x")
    assert archive.sql("select x from cases where bad = 1").rows() == [(2,)]
    assert archive.check(f"{bucket}/checks.toml")["status"].to_list() == ["pass"]
    with pytest.raises(va.VerdictAnalyticsError, match="No such object"):
        archive.replay(f"{bucket}/absent.vdj")


def test_workers_need_no_shared_disk_and_results_are_saved_in_the_bucket(tmp_path, bucket, monkeypatch):
    (disk := tmp_path / "disk").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(disk))
    monkeypatch.setenv("VERDICT_ANALYTICS_CACHE", str(disk / "cache"))
    lines = pa.input_stream(DATA / "traces/nexus/journal/events-003.jsonl.zst").read().decode().splitlines()
    sources = (write_lines(tmp_path / "log.jsonl", lines[:200]), VDJ)
    candidate = DATA / "candidates/working_capital-1.2.dmn"
    archive, local, workers = va.Archive(f"{bucket}/lake"), va.Archive(tmp_path / "lake"), AnotherMachine(disk)
    assert archive.ingest(sources, executor=workers) == local.ingest(sources)
    expected = local.replay(candidate)
    assert expected.summary()["changed"] > 0
    local.replay(VDJ).save(f"{bucket}/saved")
    assert archive.replay(candidate, executor=workers, out=f"{bucket}/saved").summary() == expected.summary()
    monkeypatch.setattr("verdict_analytics.store.backends.remote_files._mirrors", {})
    loaded = va.load_replay(f"{bucket}/saved")
    assert_frame_equal(loaded.flips(), expected.flips())
    assert CliRunner().invoke(app, ["cases", archive.path, "--out", f"{bucket}/cases.csv"]).exit_code == 0
    assert client.get(locate(bucket).child("cases.csv"))[0].count(b"\n") == 1 + expected.summary()["traces"]
    with pytest.raises(va.VerdictAnalyticsError, match="holds other files"):
        loaded.save(archive.path)
    with pytest.raises(va.VerdictAnalyticsError, match="Nothing is saved at s3:"):
        va.load_replay(archive.path)
    assert not (tmp_path / "s3:").exists()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_that_were_forked_can_reach_the_bucket(tmp_path, bucket):
    archive = va.Archive(bucket)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert archive.ingest(log(tmp_path, 0), executor=pool).traces == 1
    assert counts(archive) == (1, 3, 1, 1)


def test_three_racing_writers_store_each_record_once(tmp_path, bucket, proxy):
    together, arrived = threading.Barrier(3, timeout=30), []

    def answer(request):
        if request.commits and len(arrived) < 3:
            arrived.append(request)
            together.wait()
        return request.forward()

    proxy.answer = answer
    files = [log(tmp_path, 0, 1), log(tmp_path, 0, 2), tmp_path / "0-2.jsonl"]
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(va.Archive(bucket).ingest, files))
    assert sorted(report.traces for report in reports) == [0, 1, 2]
    assert counts(va.Archive(bucket)) == (3, 9, 4, 3)
    assert stored(bucket) == listed(bucket)


def test_a_writer_whose_staged_parts_a_forget_deletes_starts_again(tmp_path, bucket, proxy):
    archive = va.Archive(bucket)
    archive.ingest(log(tmp_path, 0, 1))
    before_first_commit(proxy, lambda: archive.forget(until="2026-03-06"))
    with pytest.warns(va.VerdictAnalyticsWarning, match="Left out 1 trace"):
        assert archive.ingest(log(tmp_path, 0, 2)).traces == 1
    empty_the_cache(tmp_path)
    assert (counts(archive), stored(bucket)) == ((2, 6, 2, 3), listed(bucket))


def test_a_reader_outlives_compact_and_replaced_parts_go_when_their_time_is_up(tmp_path, bucket, monkeypatch):
    archive = va.Archive(bucket)
    for number in range(2):
        archive.ingest(log(tmp_path, number))
    client.put(locate(bucket).child("parts/nodes/left.parquet"), b"from a killed writer")
    with Session.open(Source(locate(bucket))) as reader:
        assert archive.compact()["files_removed"] == 0
        empty_the_cache(tmp_path)
        assert reader.rows("select count(*) from nodes") == [(6,)]
    monkeypatch.setattr(backend, "KEEP_UNCOMMITTED_SECONDS", -5)
    assert archive.compact()["files_removed"] == 1
    monkeypatch.setattr(backend, "KEEP_REPLACED_SECONDS", -5)
    archive.ingest(log(tmp_path, 2))
    assert (counts(archive), stored(bucket)) == ((3, 9, 3, 3), listed(bucket))


def test_forget_deletes_at_once_from_the_bucket_and_from_every_cache(tmp_path, bucket, monkeypatch):
    archive = va.Archive(bucket)
    for number in range(2):
        archive.ingest(log(tmp_path, number))
    archive.compact()
    shutil.copytree(tmp_path / "cache", tmp_path / "elsewhere/cache")
    with Session.open(Source(locate(bucket))) as reader:
        assert archive.forget(value="person-0") == 1
        with pytest.raises(va.VerdictAnalyticsError, match="while it was being read"):
            reader.rows("from nodes")
    assert stored(bucket) == listed(bucket)
    monkeypatch.setenv("VERDICT_ANALYTICS_CACHE", str(tmp_path / "elsewhere/cache"))
    assert counts(archive) == (1, 3, 1, 2)
    for machine in (tmp_path, tmp_path / "elsewhere"):
        assert {path.name.replace("-", "/") for path in cached(machine)} <= listed(bucket)


def test_a_query_fetches_only_its_parts_once_and_the_cache_is_bounded(tmp_path, bucket, proxy, monkeypatch):
    archive = va.Archive(bucket)
    for number in range(3):
        archive.ingest(log(tmp_path, number))
    empty_the_cache(tmp_path)
    latest = max((p for p in read_manifest(locate(bucket)).parts if p.table == "nodes"), key=lambda p: p.max_time)

    def fetched(view):
        proxy.seen.clear()
        assert view.sql("select count(inputs) from nodes").item()
        return [path.partition("/parts/")[2] for _, path in proxy.seen if "/parts/" in path]

    assert fetched(archive.where(since="2026-03-07")) == [f"nodes/{latest.name}"]
    assert fetched(archive.where(since="2026-03-07")) == []
    cached(tmp_path)[0].write_bytes(bytes(latest.bytes))
    assert fetched(archive.where(since="2026-03-07")) == [f"nodes/{latest.name}"]
    monkeypatch.setenv("VERDICT_ANALYTICS_CACHE_MB", str(1.5 * latest.bytes / 1e6))
    assert len(fetched(archive)) == 2
    assert len(cached(tmp_path)) == 1


def test_a_harmed_object_is_named_even_where_the_cache_has_a_good_copy(tmp_path, bucket):
    archive = va.Archive(bucket)
    archive.ingest(write_lines(tmp_path / "one.jsonl", [person(0)]))
    (part,) = (part for part in read_manifest(locate(bucket)).parts if part.table == "nodes")
    client.put(locate(bucket).child(part.path), bytes(part.bytes))
    assert archive.verify().filter(status="damaged")["id"].to_list() == [part.path]
    empty_the_cache(tmp_path)
    with pytest.raises(va.VerdictAnalyticsError, match=f"{part.name} is damaged"):
        archive.sql("from nodes")
    client.delete(locate(bucket), [part.path])
    with pytest.raises(va.VerdictAnalyticsError, match=f"{part.name} is missing"):
        archive.sql("from nodes")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "dummy-wrong"}, r"refused access \(403 SignatureDoesNotMatch\)"),
        ({"AWS_ACCESS_KEY_ID": "dummy-wrong"}, r"refused access \(403 InvalidAccessKeyId\)"),
        ({"AWS_SESSION_TOKEN": "dummy-wrong"}, "refused access"),
        ({"AWS_ALLOW_HTTP": "false"}, "needs AWS_ALLOW_HTTP=true"),
        ({}, "The bucket s3://absent does not exist"),
    ],
)
def test_a_wrong_setting_is_explained_with_no_secret(tmp_path, bucket, monkeypatch, setting, message):
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    url = bucket if setting else "s3://absent/lake"
    for attempt in (lambda: va.Archive(url).ingest(log(tmp_path, 0)), lambda: va.Archive(tmp_path / "l").ingest(url)):
        with pytest.raises(va.VerdictAnalyticsError, match=message) as raised:
            attempt()
        assert raised.value.__context__ is None or isinstance(raised.value.__context__, va.VerdictAnalyticsError)
        assert "dummy-" not in "".join(traceback.format_exception(raised.value))


def test_a_reply_that_repeats_the_credentials_is_not_shown(bucket, proxy):
    body = f"<Error><Code>InternalError</Code><Message>{minio.KEY} {minio.SECRET}</Message></Error>"
    proxy.answer = lambda request: (500, [], body.encode())
    assert repr(va.Archive(bucket)).endswith("error (500 InternalError). Check the store, and run this again.>")


@pytest.mark.parametrize("status", [200, 501], ids=["ignores the condition", "refuses the condition"])
def test_a_store_with_no_conditional_put_is_refused_before_any_write(tmp_path, bucket, proxy, status):
    proxy.answer = lambda request: (status, [("ETag", '"1"')], b"") if request.command == "PUT" else request.forward()
    with pytest.raises(va.VerdictAnalyticsError, match="does not honour conditional writes"):
        va.Archive(bucket).ingest(log(tmp_path, 0))
    assert {path.rpartition("/")[2] for method, path in proxy.seen if method == "PUT"} == {"writer.lock"}


@pytest.mark.parametrize("retries", [0, 1], ids=["noticed", "sent again by the client"])
def test_a_commit_whose_reply_is_lost_counts_once_though_another_follows(tmp_path, bucket, proxy, monkeypatch, retries):
    monkeypatch.setattr(client, "RETRIES", retries)
    archive = va.Archive(bucket)

    def answer(request):
        reply = request.forward()
        if not request.commits:
            return reply
        proxy.answer = type(request).forward
        archive.ingest(log(tmp_path, 1))
        return (503, [], b"") if retries else None

    proxy.answer = answer
    assert archive.ingest(log(tmp_path, 0)).traces == 1
    assert (counts(archive), archive.sql("select traces from ingests").rows()) == ((2, 6, 2, 2), [(1,), (1,)])


@pytest.mark.parametrize("arrives", [False, True])
def test_a_server_that_dies_during_a_commit_loses_nothing(tmp_path, bucket, proxy, arrives):
    archive = va.Archive(bucket)
    archive.ingest(log(tmp_path, 0))

    def answer(request):
        if not request.commits:
            return request.forward()
        proxy.answer = lambda request: None
        if arrives:
            request.forward()
        return None

    proxy.answer, more = answer, log(tmp_path, 1)
    with pytest.raises(va.VerdictAnalyticsError, match=r"does not answer.*all of this change or none"):
        archive.ingest(more)
    proxy.answer = lambda request: request.forward()
    empty_the_cache(tmp_path)
    assert archive.ingest(more).traces == (0 if arrives else 1)
    assert counts(archive) == (2, 6, 2, 2)
