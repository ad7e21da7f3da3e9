"""Reasons, counterfactuals and fairness beside one pass of ZEN: python -m benchmarks.explaining [TRACES]

Each figure is the median of three runs on `benchmarks.workload`, after one run that loads the code.
"""

import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import verdict_analytics as va
from benchmarks.peers import zen_replay
from benchmarks.workload import MODEL, Workload


def median_seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measure(archive_path: str) -> dict[str, float]:
    archive = va.Archive(archive_path)
    declined = "select trace_id from cases where outcome = 'decline' and mode = 'full' order by all limit 5"
    traces = [archive.trace(each) for each in archive.sql(declined)["trace_id"]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", va.VerdictAnalyticsWarning)
        decided = archive.sql("select count(outcome) from cases").item()
        if (explained := archive.reasons("outcome")["trace_id"].n_unique()) != decided:
            sys.exit(f"{explained:,} traces have reasons, but {decided:,} have an outcome")
        return {
            "reasons": median_seconds(lambda: archive.reasons("outcome")),
            "fairness": median_seconds(lambda: archive.fairness("Business.sector", "outcome", "approve")),
            "counterfactuals, the slowest of five traces": max(
                median_seconds(lambda trace=trace: trace.counterfactuals("outcome", "approve")) for trace in traces
            ),
        }


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
    with tempfile.TemporaryDirectory(prefix="verdict-benchmark-") as folder:
        work, workload = Path(folder), Workload.evaluated(count)
        va.Archive(work / "lake").ingest(workload.write_traces(work / "traces.jsonl", count), MODEL)
        one_pass = zen_replay(str(workload.write_requests(work / "requests.jsonl")), str(count))["seconds"]
        print(f"| Job on {count:,} traces | Time | Passes of ZEN ({one_pass:.3g} s) |\n|---|---|---|")
        for name, seconds in measure(str(work / "lake")).items():
            print(f"| {name} | {seconds:.3g} s | {seconds / one_pass:.2f} |")
