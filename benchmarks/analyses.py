"""Seconds that each analysis takes: python benchmarks/analyses.py ARCHIVE

Periods and selections come from the data. Signatures are checked against the demo key, which signs the project's own
generated statements.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable

import verdict_analytics as va
from verdict_analytics.paths import shipped


def measure(archive_path: str | os.PathLike[str]) -> dict[str, float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", va.VerdictAnalyticsWarning)
        seconds = {}
        for name, analysis in _analyses(va.Archive(archive_path)).items():
            started = time.perf_counter()
            analysis()
            seconds[name] = time.perf_counter() - started
    return seconds


def _analyses(archive: va.Archive) -> dict[str, Callable[[], object]]:
    model = archive.where(model_id=archive.sql("select mode(model_id) from traces").item())
    middle = model.sql("select started_at from traces")["started_at"].median()
    commonest = model.sql("select trace_id from traces where output = (select mode(output) from traces)")
    some = commonest.head(model.sql("select count(*) // 4 from traces").item())
    value = model.sql(
        "select atom ->> '$' from (select inputs from nodes where inputs is not null limit 1), json_tree(inputs) "
        "where atom is not null limit 1"
    ).item()
    analyses: dict[str, Callable[[], object]] = {
        "cases": model.cases,
        "find": lambda: archive.find(value),
        "drift": lambda: model.drift(at=middle),
        "contrast": lambda: model.contrast(some),
        "rule_health": archive.rule_health,
        "rule_gaps": archive.rule_gaps,
        "cost_per_decision": archive.cost_per_decision,
        "cost_change": lambda: archive.cost_change(at=middle),
        "cost_per_outcome": archive.cost_per_outcome,
        "cost_waste": archive.cost_waste,
        "repeated_prompts": archive.repeated_prompts,
        "reprice": lambda: archive.reprice("gpt-5-mini"),
        "agent_worth": archive.agent_worth,
        "redaction_leaks": archive.redaction_leaks,
        "verify": lambda: archive.verify(shipped("data") / "keys" / "demo.json"),
    }
    for (statement_id,) in archive.sql("select artifact_id from artifacts limit 1").rows():
        analyses |= {"chains": archive.chains, "chain": lambda chosen=statement_id: archive.chain(chosen)}
    return analyses


if __name__ == "__main__":
    for name, taken in measure(sys.argv[1]).items():
        print(f"{name:<18} {taken:5.2f} s")
