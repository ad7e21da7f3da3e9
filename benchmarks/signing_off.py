"""Attribution, and an edit in the replay explorer: python -m benchmarks.signing_off ARCHIVE

The archive holds traces of `benchmarks.workload`. Times are the kernel's; the browser's is extra.
"""

import json
import statistics
import sys
import time
from collections import defaultdict
from typing import Any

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

    return seconds | edits_in_the_explorer(result, "outcome", [f"> {3.2 + step / 100:.2f}" for step in range(10)])


def edits_in_the_explorer(result: Any, decision: str, texts: list[str]) -> dict[str, float]:
    """Median seconds of `edit`, and of each stage of a redraw. The two take turns at the decision's first cell."""
    explorer, drawn, times = result.explore(), {}, defaultdict(list)
    for panel, stage in {"matrix": "counts_and_matrix", "pair": "traces"}.items():
        explorer._panels[panel].observe(lambda _, stage=stage: drawn.update({stage: time.perf_counter()}), "html")
    for plain, typed in zip(texts[::2], texts[1::2], strict=True):
        began = time.perf_counter()
        result.edit(decision, plain, rule=1, column=1)
        start = time.perf_counter()
        times["edit"].append(start - began)
        if not explorer._act("edit", decision, "", 1, 1, typed) or explorer._error.html:
            sys.exit(f"The edit failed: {explorer._error.html}")
        for stage, end in (drawn | {"every_panel": time.perf_counter()}).items():
            times[stage].append(end - start)
    return {stage: statistics.median(each) for stage, each in times.items()}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]), indent=2))
