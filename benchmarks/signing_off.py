"""Attribution, and an edit in the replay explorer: python -m benchmarks.signing_off ARCHIVE

The archive holds traces of `benchmarks.workload`. Times are the kernel's; the browser's is extra.
"""

import json
import sys
import time

import polars as pl

import verdict_analytics as va
from benchmarks.workload import CANDIDATE


def measure(archive_path: str) -> dict[str, float]:
    """Seconds for each step. The candidate has three edits, and a higher sector premium makes the fourth."""
    result, seconds = va.Archive(archive_path).replay(CANDIDATE).edit("annual_rate", 1, rule=2, column=3), {}
    start = time.perf_counter()
    frame = result.attribution()
    seconds["attribution"] = time.perf_counter() - start
    totals = frame.group_by("decision_id", "before", "after").agg(pl.sum("share"), pl.first("traces"))
    if frame["edited_id"].n_unique() != 4 or (totals["share"] - totals["traces"]).abs().max() > 1e-3:
        sys.exit(f"The shares of four edits do not add up: {totals}")

    start = time.perf_counter()
    result.edit("outcome", "> 3.3", rule=1, column=1)
    seconds["edit"] = time.perf_counter() - start

    explorer, drawn = result.explore(), {}
    for name in ("matrix", "pair"):
        explorer._panels[name].observe(lambda _, name=name: drawn.update({name: time.perf_counter()}), "html")
    start = time.perf_counter()
    if not explorer._act("edit", "outcome", "", 1, 1, "> 3.2"):
        sys.exit(f"The edit failed: {explorer._error.html}")
    return seconds | {"counts_and_matrix": drawn["matrix"] - start, "every_panel": drawn["pair"] - start}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]), indent=2))
