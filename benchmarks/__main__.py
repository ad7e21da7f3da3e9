"""Speed and memory beside peers, in one run: python -m benchmarks [--traces N ...] [--files N] [--spans N]"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.spans import write_spans
from benchmarks.workload import CANDIDATE, MODEL, Workload

SMALL = 200_000  # above this, the pandas script needs more memory than most machines have


def measured(*arguments: object) -> dict:
    """Run Python, and give what it printed, its time unless it gave its own, and the peak of all its processes."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        while True:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.1):
                    sys.exit(f"Failed: {arguments}")
                break
        return {"seconds": time.perf_counter() - start, "peak": peak} | json.loads(process.stdout.read())


def job(*arguments: object) -> dict:
    return measured("benchmarks.jobs", *arguments)


def ingest(lake: Path, *paths: Path) -> dict:
    result = measured("verdict_analytics", "ingest", lake, *paths, "--format", "json")
    return result | {"answer": result["traces"]}


def show(label: str, ours: dict, peer_name: str = "", peer: dict | None = None, note: str = "") -> None:
    if peer:
        if peer.get("answer") != ours.get("answer"):
            sys.exit(f"{label}: we answer {ours['answer']}, but {peer_name} answers {peer['answer']}")
        ratio = peer["seconds"] / ours["seconds"]
        note = (
            f"{ratio:.1f} times as fast as {peer_name} ({peer['seconds']:.3g} s, {peer['peak'] / 1e9:.2f} GB). {note}"
        )
    first = f"First in a process: {ours['first']:.2f} s." if "first" in ours else ""
    memory = f"{ours['peak'] / 1e9:.2f} GB" if "peak" in ours else ""
    print(f"| {label} | {ours['seconds']:.3g} s | {memory} | {note}{first} |", flush=True)


def heading(title: str) -> None:
    print(f"\n## {title}\n\n| Job | Time | Peak memory | |\n|---|---|---|---|", flush=True)


def one_log(work: Path, workload: Workload, count: int) -> None:
    log, lake = workload.write_traces(work / "traces.jsonl", count), work / "lake"
    heading(f"{count:,} traces in one file of {log.stat().st_size / 1e9:.2f} GB")
    ours = ingest(lake, log, MODEL)
    shrink = log.stat().st_size / sum(path.stat().st_size for path in lake.rglob("*") if path.is_file())
    peer = job("pandas_ingest", log, work / "peer.parquet") if count <= SMALL else None
    show("ingest", ours, "json and pandas", peer, f"The archive is {shrink:.1f} times smaller.")
    show("rule_hits", job("rule_hits", lake), "DuckDB on the JSON", job("duckdb_rule_hits", log))
    peer = job("duckdb_declines_by_sector", log)
    show("SQL on cases", job("declines_by_sector", lake), "DuckDB on the JSON", peer)
    log.unlink()
    if count <= SMALL:
        annotated = ingest(work / "annotated", workload.write_annotated(log, count), MODEL)
        show("ingest with an unknown annotation in each trace", annotated, "without it", ours)
    for name in ("default_rates", "token_cost"):
        show(name, job("query", lake, name))
    show("open one trace", job("open_trace", lake))
    peer = job("zen_replay", workload.write_requests(work / "requests.jsonl"), count)
    show("replay", job("replay", lake, CANDIDATE, 3), "ZEN", peer)
    one_pass = peer | {"answer": None}
    show("edit one cell", job("edit", lake, CANDIDATE), "one pass of ZEN", one_pass)
    times = job("several", "signing_off", lake)["each"]
    show("attribution of four edits", {"seconds": times["attribution"]}, "one pass of ZEN", one_pass)
    for name in ("counts_and_matrix", "traces", "every_panel"):
        note = f"{times[name] / times['edit']:.1f} times as long as `edit`."
        show(f"an edit in the replay explorer: {name.replace('_', ' ')}", {"seconds": times[name]}, note=note)
    show("sweep 20 values", job("sweep", lake, CANDIDATE), "one pass of ZEN", one_pass)

    show("ingest a statement for one call in three", ingest(lake, workload.write_statements(log, count)))
    show("token_cost with those", job("query", lake, "token_cost"))
    for module in ("analyses", "explorer") if count <= SMALL else ():
        for name, seconds in job("several", module, lake)["each"].items():
            show(f"{module}: {name}", {"seconds": seconds})
    extras = [workload.write_traces(work / f"extra{n}.jsonl", 1000, first_day=1000 + n) for n in range(5)]
    show(
        "add 1,000 traces",
        job("add", lake, *extras),
        "the same into an empty archive",
        job("add_to_empty", work, *extras),
    )


def many_files(work: Path, workload: Workload, count: int) -> None:
    folder = workload.write_files(work / "files", count)
    heading(f"{count:,} files of one trace each")
    show("ingest", ingest(work / "lake", folder), "json and pandas", job("pandas_ingest", folder, work / "p.parquet"))
    show("ingest again, nothing new", ingest(work / "lake", folder))


def spans(work: Path, _: Workload, count: int) -> None:
    log, lake = write_spans(work / "spans.jsonl", count), work / "lake"
    heading(f"{count:,} spans in one file of {log.stat().st_size / 1e9:.2f} GB")
    ours = ingest(lake, log)
    show("ingest", ours | {"answer": ours["spans"]}, "json and pandas", job("pandas_spans", log, work / "p.parquet"))
    show("token_cost", job("query", lake, "token_cost"))
    show("token_cost by meta.team", job("query", lake, "token_cost", "meta.team"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, nargs="*", default=[SMALL, 2_000_000], help="sizes of one log")
    parser.add_argument("--files", type=int, default=50_000, help="how many one-record files; 0 for none")
    parser.add_argument("--spans", type=int, default=1_000_000, help="how many OpenTelemetry spans; 0 for none")
    options = parser.parse_args()
    workload = Workload.evaluated(max([*options.traces, options.files]))
    plan = [*((one_log, count) for count in options.traces), (many_files, options.files), (spans, options.spans)]
    for measure, count in (each for each in plan if each[1]):
        work = Path(tempfile.mkdtemp(prefix="verdict-benchmark-"))
        try:
            measure(work, workload, count)
        finally:
            shutil.rmtree(work)


if __name__ == "__main__":
    main()
