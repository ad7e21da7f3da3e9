"""How long `explore()` takes in the kernel to open, and to answer each kind of click. The browser's time is extra."""

import html
import json
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial

import IPython  # noqa: F401 - a notebook's kernel has it already, so its import is no part of opening

import verdict_analytics as va


def measure(archive_path: str | os.PathLike[str]) -> dict[str, float]:
    """Seconds for each step. In a fresh process, opening includes importing the libraries and list prices."""
    archive, seconds = va.Archive(archive_path), {}
    start = time.perf_counter()
    explorer = archive.explore()
    seconds["open"] = time.perf_counter() - start  # the widget goes to the browser here
    from verdict_analytics.display.formats import leaves
    from verdict_analytics.display.outputs.publish import outputs

    outputs(explorer._still(), "", "key")
    seconds["open_with_first_trace"] = time.perf_counter() - start

    def timed(name: str, step: Callable[[], None]) -> None:
        start = time.perf_counter()
        step()
        seconds[name] = time.perf_counter() - start
        if explorer._error.html:
            raise RuntimeError(f"{name} failed: {explorer._error.html}")

    def click(name: str, panel: str, *start: object, place: int = 0) -> None:
        """Clicks as the browser would. An archive with no such element has no such figure."""
        found = [html.unescape(each) for each in re.findall(r'data-act="([^"]*)"', explorer._panels[panel].html)]
        if fitting := [each for each in found if json.loads(each)[: len(start)] == list(start)]:
            timed(name, partial(explorer._panels[panel]._received, None, {"act": fitting[place]}, None))

    click("click_rule", "aggregates", "table")
    click("next_page", "traces", "page")
    click("open_trace", "traces", "trace", place=-1)
    click("click_day", "timeline", "period")
    click("outcomes_tab", "aggregates", "tab", "Outcomes")
    click("click_outcome", "aggregates", "result")
    click("differences_tab", "aggregates", "tab", "Differences")
    click("click_day_with_differences", "timeline", "period", place=-1)
    click("cost_tab", "aggregates", "tab", "Cost")
    click("click_provider", "aggregates", "cost", place=1 if "bars" in explorer._panels["aggregates"].html else 0)
    click("click_llm", "aggregates", "cost", place=-1)
    click("open_call", "aggregates", "trace")
    click("rules_tab", "aggregates", "tab", "Rules")
    filters = explorer._filters
    if len(filters["outcome"].options) > 1:
        timed("filter_outcome", partial(setattr, filters["outcome"], "index", 1))
        filters["outcome"].index = 0
    click("clear", "traces", "clear")
    if columns := explorer._totals.timeline[1]:
        timed("filter_date", partial(setattr, filters["first"], "value", columns[len(columns) // 2].start))
        filters["first"].value = None
        timed("condition", partial(setattr, filters["condition"], "value", "error is null"))
        filters["condition"].value = ""
        request = explorer._rows[0]["request_id"]
        inputs = (node.get("inputs") for node in explorer._record.wire["root"].get("children", ()))
        value = next((str(item) for each in inputs for _, item in leaves(each) if type(item) is int), None)
        texts = {"trace_id": explorer._opened, "request_id": request, "value": value, "in_vain": "no such text"}
        for name, text in texts.items():
            if text:
                timed(f"search_{name}", partial(setattr, filters["search"], "value", text))
    return seconds


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]), indent=2))
