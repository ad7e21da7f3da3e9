"""How times grow with more rules, more decisions and unknown keys: python -m benchmarks.scaling

Each figure is a ratio of the least CPU time of three runs, on synthetic models and traces.
"""

import itertools
import tempfile
import time
import warnings
from pathlib import Path

import verdict_analytics as va
from tests import builders
from tests.model.documents import decision, table
from tests.replay.recording import saved, traces


def least_time(work) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def rule_health(folder: Path, rules: int) -> float:
    model = saved(folder, decision("d", table("F", *((f"[{n}..{n + 1})", str(n)) for n in range(rules)))))
    archive = builders.archive_of(folder, *traces(model, range(0, rules, rules // 250)), models=[model])
    return least_time(archive.rule_health)


def recomputing_replay(folder: Path, decisions: int) -> float:
    """A chain. No row ties with its threshold, since a tie sends that row's whole chain to the interpreter."""
    formula = "if {0} > 100.1 then {0} - 97 else {0} + x"
    steps = (decision(f"d{n}", formula.format(f"d{n - 1}"), f"d{n - 1}") for n in range(1, decisions))
    model = saved(folder, decision("d0", "x / 2"), *steps)
    archive = builders.archive_of(folder, *traces(model, range(200)), models=[model])
    return least_time(lambda: archive.replay(model, recompute=True).summary())


def ingest(folder: Path, has_unknown_key: bool) -> float:
    steps = (decision(f"d{n}", table("F", ("< 5", "1"), ("-", "2"))) for n in range(6))
    [trace] = traces(saved(folder, *steps), [1])
    if has_unknown_key:
        trace["root"]["children"][0]["annotations"]["tenant"] = "north"
    records = (trace | {"started_at": builders.at(n)} for n in range(10_000))
    log, numbers = builders.write_lines(folder / "traces.jsonl", records), itertools.count()
    return least_time(lambda: va.Archive(folder / f"lake{next(numbers)}").ingest(log))


def main() -> None:
    for name, measure, sizes in (
        ("rule_health, 5,000 rules against 500", rule_health, (500, 5000)),
        ("a recomputing replay, 200 decisions against 20", recomputing_replay, (20, 200)),
        ("ingest, with an unknown annotation in each trace against without", ingest, (False, True)),
    ):
        times = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                times.append(measure(Path(folder), size))
        print(f"{name}: {times[1] / times[0]:.2f} times ({times[1]:.2f} s against {times[0]:.2f} s)", flush=True)


if __name__ == "__main__":
    main()
