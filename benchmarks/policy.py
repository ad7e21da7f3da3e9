"""Times `grid`, `rule_value` and `outcome_change` against one pass of GoRules ZEN: python -m benchmarks.policy [TRACES]

The traces are synthetic, of the demo's lending model. ZEN evaluates the same requests once, from memory. The exit code
is 1 if a target is missed.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import verdict_analytics as va
from benchmarks import peers
from benchmarks.workload import CANDIDATE, MODEL, Workload

METRICS = {
    "approval": "avg((outcome = 'approve')::int)",
    "bad_rate": "avg(bad) filter (outcome = 'approve')",
    "interest": """sum("Request.amount" * annual_rate / 100) filter (outcome = 'approve')""",
}
KNOBS = {
    "ceiling": {"decision": "outcome", "literal": 4, "values": [3 + n / 5 for n in range(10)]},
    "new": {"decision": "track_record", "literal": 12, "values": range(6, 26, 2)},
}


def main(count: int) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder, workload = Path(scratch), Workload.evaluated(count)
        archive = va.Archive(folder / "lake")
        archive.ingest(workload.write_traces(folder / "traces.jsonl", count), MODEL)
        archive.add_labels(archive.sql("select trace_id, (exposure > 2)::int as bad from cases"))
        middle = archive.sql("select quantile_disc(started_at, 0.5)::varchar from traces").item()
        zen = peers.zen_replay(str(workload.write_requests(folder / "requests.jsonl")), str(count))
        if (changed := archive.compare([CANDIDATE])["changed"].item()) != zen["answer"]:
            raise SystemExit(f"The candidate changes {changed:,} traces here, and {zen['answer']:,} in ZEN.")
        jobs = [
            ("A 10 by 10 grid", 2.0, lambda: archive.grid(MODEL, KNOBS, METRICS)),
            ("rule_value", 0.5, lambda: archive.rule_value(MODEL, METRICS)),
            ("outcome_change", None, lambda: archive.outcome_change("outcome", at=middle)),
        ]
        print(f"One ZEN pass over {count:,} requests takes {zen['seconds']:.1f} s.\n")
        print("| Question | Seconds | ZEN passes | Target |\n|---|---|---|---|")
        met = True
        for name, target, job in jobs:
            start = time.perf_counter()
            job()
            seconds = time.perf_counter() - start
            print(f"| {name} | {seconds:.1f} | {seconds / zen['seconds']:.2f} | {target or 'none'} |", flush=True)
            met &= target is None or seconds <= target * zen["seconds"]
        return met


if __name__ == "__main__":
    warnings.simplefilter("ignore", va.VerdictAnalyticsWarning)
    sys.exit(0 if main(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000) else 1)
