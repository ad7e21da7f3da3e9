import json
import subprocess
import sys
import time
from concurrent.futures import Executor, Future
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import verdict_analytics as va
from tests.builders import command, run_cli, write_lines
from tests.model.documents import DATA, VDJ

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
CANDIDATE = DATA / "candidates/working_capital-1.2.dmn"
TRACES = 12_000


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two workers."""
    from distributed import Client

    file, quiet = tmp_path / "scheduler.json", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    started = [subprocess.Popen([DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", file], **quiet)]
    try:
        worker = [DASK, "worker", *LOOPBACK, "--no-nanny", "--nthreads", "1", "--scheduler-file", file]
        started += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        with Client(scheduler_file=str(file), timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield client.scheduler.address, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    model, lines = va.load_model(VDJ), []
    for index in range(60):
        business = {
            "sector": "retail",
            "months_trading": 30,
            "annual_revenue": 120_000,
            "other_debt": 0,
            "late_payments": index % 5,
        }
        inputs = {"Business": business, "Request": {"amount": 1000 * index, "purpose": "payroll"}, "Cover Letter": ""}
        lines.append(json.dumps(model.evaluate(inputs, agent_answers={"purpose_review": "sound"}).trace))
    varied = [
        line.replace('"months_trading": 30', f'"months_trading": {30 + n}')
        for n in range(TRACES // 60)
        for line in lines
    ]
    return write_lines(tmp_path_factory.mktemp("log") / "log.jsonl", [*varied, *lines])


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_answers(tmp_path, cluster, log):
    (address, workers), lake = cluster, tmp_path / "lake"
    flags = ("--scheduler", address, "--format", "json")
    with subprocess.Popen(command("ingest", lake, log, VDJ, *flags), stdout=subprocess.PIPE) as ingest:
        wait_for(lambda: list(lake.glob("staging/*/parts/nodes/*")))
        workers[0].kill()
        assert not (lake / "manifest.json").exists()
        report = json.loads(ingest.stdout.read())
    local = va.Archive(tmp_path / "local")
    assert report == dict(local.ingest(log, VDJ))
    assert (report["traces"], report["duplicates"]) == (TRACES, 60)
    for table in ("traces", "nodes", "trace_refs"):
        assert_frame_equal(*(each.sql(f"from {table} order by all") for each in (va.Archive(lake), local)))
    summary = json.loads(run_cli("replay", lake, CANDIDATE, *flags).stdout)
    assert summary == local.replay(CANDIDATE).summary()
    assert summary["changed"] > 0


class Twice(Executor):
    """Runs every task twice, as a cluster does when it loses a result, and weighs what travels."""

    heaviest = 0

    def submit(self, task, *arguments):
        import cloudpickle

        task(*arguments)
        future = Future()
        future.set_result(task(*arguments))
        self.heaviest = max(self.heaviest, len(cloudpickle.dumps((task, arguments, future.result()))))
        return future


def test_tasks_can_run_twice_and_carry_no_bulk_data(tmp_path, log):
    archive, executor = va.Archive(tmp_path), Twice()
    assert archive.ingest(log, VDJ, executor=executor).traces == TRACES
    assert archive.sql("select count(*) from trace_refs").item() == TRACES + 60
    assert archive.replay(CANDIDATE, executor=executor).summary()["traces"] == TRACES
    assert executor.heaviest < 100_000 < log.stat().st_size / 100
