"""Whether small ingests stay quick as an archive grows, and what a bucket adds to a query.

python -m benchmarks.storage ingests [--bucket]    the 1,000th small ingest against the 50th
python -m benchmarks.storage queries               queries on a warm cache against a folder
"""

import argparse
import json
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import verdict_analytics as va
from benchmarks import minio
from verdict_analytics.store.locations import locate, read_manifest
from verdict_analytics.store.source import Source
from verdict_analytics.store.trees import read_tree

_TRACES_PER_INGEST = 20
_WINDOW = 40  # some ingests also merge parts, so each figure is a mean over this many


def ingests(scratch: Path, root: str, *, cpu: bool) -> None:
    """Two archives take turns, one around its 50th ingest and one around its 1,000th, so both meet the same load."""
    data = va.demo_data()
    demo = va.Archive(scratch / "demo")
    demo.ingest(data / "traces" / "branch.jsonl.zst")
    some = demo.sql(f"select trace_id from traces limit {_TRACES_PER_INGEST}")["trace_id"]
    samples = [read_tree(Source(locate(demo.path)), trace_id)[1] for trace_id in some]

    def ingest(archive: va.Archive, number: int) -> float:
        start, file = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number), scratch / f"{number}.jsonl"
        times = [(start + timedelta(seconds=each)).isoformat() for each in range(_TRACES_PER_INGEST)]
        file.write_text("".join(json.dumps(s | {"started_at": t}) + "\n" for s, t in zip(samples, times, strict=True)))
        return _seconds(partial(archive.ingest, file), time.process_time if cpu else time.perf_counter)

    archives = {50: va.Archive(f"{root}-young"), 1000: va.Archive(f"{root}-old")}
    for middle, archive in archives.items():
        for number in range(1, middle - _WINDOW // 2):
            ingest(archive, number)
    offsets = range(-_WINDOW // 2, _WINDOW // 2)
    young, old = zip(*([ingest(a, middle + n) for middle, a in archives.items()] for n in offsets), strict=True)
    for (middle, archive), seconds in zip(archives.items(), (young, old), strict=True):
        parts = len(read_manifest(locate(archive.path)).parts)
        print(f"around ingest {middle:,}: mean {statistics.mean(seconds) * 1000:.0f} ms, {parts} parts")
    means, medians = (average(old) / average(young) for average in (statistics.mean, statistics.median))
    print(f"ratio of means {means:.2f}, of medians {medians:.2f}")


def queries(scratch: Path) -> None:
    archives = [va.Archive(scratch / "lake"), va.Archive(f"s3://{minio.BUCKET}/lake")]
    for archive in archives:
        archive.ingest(va.demo_data() / name for name in ("models", "traces", "treeship"))
    questions: dict[str, Callable[[va.Archive], object]] = {
        "count(*)": lambda archive: archive.sql("select count(*) from traces"),
        "rule_hits": lambda archive: archive.rule_hits(),
        "token_cost": lambda archive: archive.token_cost(),
    }
    for name, ask in questions.items():
        rounds = [[_seconds(partial(ask, archive)) for archive in archives] for _ in range(16)][1:]
        folder, bucket = (statistics.median(seconds) for seconds in zip(*rounds, strict=True))
        print(f"{name}: folder {folder * 1000:.0f} ms, bucket {bucket * 1000:.0f} ms, ratio {bucket / folder:.2f}")


def _seconds(function: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    function()
    return clock() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["ingests", "queries"])
    parser.add_argument("--bucket", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="time ingests by CPU, for a busy machine")
    options = parser.parse_args()
    warnings.simplefilter("ignore", va.VerdictAnalyticsWarning)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.bucket or options.what == "queries":
            stack.enter_context(minio.serving(scratch / "minio"))
        if options.what == "queries":
            queries(scratch)
        else:
            ingests(scratch, f"s3://{minio.BUCKET}/lake" if options.bucket else str(scratch / "lake"), cpu=options.cpu)


if __name__ == "__main__":
    main()
