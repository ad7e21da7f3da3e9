"""One measurement, in a process of its own: python -m benchmarks.jobs NAME ARGUMENT..."""

import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from importlib import import_module

import verdict_analytics as va
from benchmarks import peers
from benchmarks.spans import pandas_spans  # noqa: F401 - run by its name


def _median(job: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def rule_hits(lake: str) -> dict:
    hits = va.Archive(lake).rule_hits().filter(dead=False).select("rule_id", "hits")
    return {"seconds": _median(va.Archive(lake).rule_hits), "answer": dict(hits.iter_rows())}


def query(lake: str, name: str, by: str | None = None) -> dict:
    """Also the first time in a process, which loads the list prices and pairs the statements."""
    archive = va.Archive(lake)
    archive.sql("select 1")
    return {"first": _median(lambda: archive.query(name, by), 1), "seconds": _median(lambda: archive.query(name, by))}


def open_trace(lake: str) -> dict:
    archive = va.Archive(lake)
    ids = iter(archive.sql("select trace_id from traces using sample 5 rows").to_series())
    return {"seconds": _median(lambda: archive.trace(next(ids)).text(), 5)}


def add(lake: str, *files: str) -> dict:
    archive, paths = va.Archive(lake), iter(files)
    return {"seconds": _median(lambda: archive.ingest(next(paths)), len(files))}


def add_to_empty(folder: str, *files: str) -> dict:
    pairs = enumerate(files)

    def job() -> None:
        number, path = next(pairs)
        va.Archive(f"{folder}/{number}").ingest(path)

    return {"seconds": _median(job, len(files))}


def replay(lake: str, model: str, runs: str) -> dict:
    summaries = []
    seconds = _median(lambda: summaries.append(va.Archive(lake).replay(model).summary()), int(runs))
    return {"seconds": seconds, "answer": summaries[0]["changed"]}


def edit(lake: str, model: str) -> dict:
    """The exposure above which the first rule of Outcome declines is moved, in an open replay."""
    result, ceilings = va.Archive(lake).replay(model), iter(("> 3.2", "> 3.3", "> 3.4"))
    return {"seconds": _median(lambda: result.edit("outcome", next(ceilings), rule=1, column=1).summary())}


def sweep(lake: str, model: str) -> dict:
    ceilings = [3 + step / 20 for step in range(20)]
    return {"seconds": _median(lambda: va.Archive(lake).sweep(model, "outcome", ceilings, rule=1, column=1).outcomes)}


def declines_by_sector(lake: str) -> dict:
    question = """select "Business.sector", count(*) from cases where outcome = 'decline' group by all"""
    answer = dict(va.Archive(lake).sql(question).iter_rows())
    return {"seconds": _median(lambda: va.Archive(lake).sql(question)), "answer": answer}


def several(module: str, lake: str) -> dict:
    return {"each": import_module(f"benchmarks.{module}").measure(lake)}


if __name__ == "__main__":
    warnings.simplefilter("ignore", va.VerdictAnalyticsWarning)
    name, *arguments = sys.argv[1:]
    print(json.dumps((globals().get(name) or getattr(peers, name))(*arguments)))
