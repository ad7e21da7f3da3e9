"""Kills ingest, add_labels, compact and forget at random steps, and checks that nothing is lost or doubled.

    python -m benchmarks.soak [--kills 1000] [--seed 0] [--storage folder bucket]

A step is any change to the disk, and the moments before and after any request to the bucket. After each kill the
archive must be exactly as it was before the command, or as the whole command would have left it. The next command
starts from there, so it meets whatever the kill left behind. The data is synthetic. Linux only.
"""

import argparse
import json
import logging
import os
import pickle
import random
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import verdict_analytics as va
from benchmarks import minio
from verdict_analytics.store import merging
from verdict_analytics.store.backends import client
from verdict_analytics.store.locations import locate, read_manifest
from verdict_analytics.store.parts import read_parts, require_sound

_KILLS_PER_ARCHIVE = 50
_COMMANDS = ("ingest", "labels", "ingest", "forget", "ingest", "compact")
# Imported once here rather than in each forked process. This process never runs them, which keeps it safe to fork.
_PRELOADED = (
    "obstore", "pandas", "pyarrow.acero", "pyarrow.dataset", "verdict_analytics.ingest.run",
    "verdict_analytics.erasure.forget", "rich.console",
)  # fmt: skip


@dataclass(frozen=True)
class Expected:
    """What the archive should hold. Each customer has one trace."""

    labels: dict[str, int | None] = field(default_factory=dict)
    forgotten: frozenset[str] = frozenset()

    def rows(self) -> dict[str, list[object]]:
        customers: list[object] = [*sorted(self.labels)]
        labels: list[object] = [(c, str(label)) for c, label in sorted(self.labels.items()) if label is not None]
        return {"traces": customers, "cases": [len(customers)], "placed": customers, "labels": labels}


def soak(root: str, folder: Path, kills: int, rng: random.Random, steps: dict[str, int]) -> Counter[str]:
    """`steps` is how many each command last took, from which the step to kill at is drawn."""
    archive, expected, outcomes, turn = va.Archive(root), Expected(), Counter[str](), 0
    while outcomes.total() < kills:
        name = _COMMANDS[turn % len(_COMMANDS)] if expected.labels else "ingest"
        turn += 1
        command, after = _plan(name, archive, expected, folder / f"{turn}", rng)
        # The first ingest is spared, or there would be no archive to look at; tests/store kills that one at each step.
        # So is one command in five, so that the archive grows.
        is_spared = turn == 1 or name not in steps or rng.random() < 0.2
        step = None if is_spared else rng.randrange(steps[name])
        taken = _forked(partial(_run, command, step))
        observed = _forked(partial(_observe, archive))
        if observed != after.rows() and (taken is not None or observed != expected.rows()):
            sys.exit(f"FAILED: {name} at step {step} of turn {turn} left {observed}, not {after.rows()}")
        if taken is None:
            moment = "after" if observed == after.rows() else "before"
            outcomes["compact" if after == expected else f"{name}, {moment} its commit"] += 1
        steps[name] = steps[name] + 1 if taken is None else max(taken, 1)
        expected = after if observed == after.rows() else expected
    _forked(archive.compact)
    if _forked(partial(_answers, archive)) != expected.labels:
        sys.exit("FAILED: `cases` is wrong after the last compact")
    if kept := _forked(partial(_still_stored, root, expected.forgotten)):
        sys.exit(f"FAILED: {kept} were forgotten, but are still stored")
    return outcomes


def _plan(
    name: str, archive: va.Archive, now: Expected, file: Path, rng: random.Random
) -> tuple[Callable[[], object], Expected]:
    if name == "ingest":
        again = rng.sample(sorted(now.labels), min(len(now.labels), 1))
        new = [f"customer-{file.name}-{number}-x" for number in range(2)]
        file.with_suffix(".jsonl").write_text("".join(map(_trace, [*again, *new])))
        after = replace(now, labels=now.labels | dict.fromkeys(new))
        return partial(archive.ingest, file.with_suffix(".jsonl")), after
    if name == "labels":
        labels = dict.fromkeys(rng.sample(sorted(now.labels), min(len(now.labels), 3)), int(file.name))
        file.with_suffix(".csv").write_text("customer,label\n" + "".join(f"{c},{n}\n" for c, n in labels.items()))
        add = partial(archive.add_labels, file.with_suffix(".csv"), key={"customer": "customer"})
        return add, replace(now, labels=now.labels | labels)
    if name == "forget" and len(now.labels) > 1:
        gone = rng.choice(sorted(now.labels))
        kept = {customer: label for customer, label in now.labels.items() if customer != gone}
        return partial(archive.forget, value=gone), Expected(kept, now.forgotten | {gone})
    return archive.compact, now


def _trace(customer: str) -> str:
    times = {"started_at": f"2026-03-05T10:00:00.{int(customer.split('-')[1]):06}Z", "duration_ns": 1000}
    decision = {"decision_id": "d", "decision_name": "d", "node_kind": "literalExpression", "output": 1}
    root = {"decision_id": "m", "decision_name": "m", "node_kind": "evaluation", **times}
    root["children"] = [decision | times | {"inputs": {"customer": customer}}]
    return json.dumps({"model_id": "m", "model_hash": "ab" * 32, "entry": "m", **times, "root": root}) + "\n"


def _run(command: Callable[[], object], fatal_step: int | None) -> int:
    """Gives the number of steps, unless it is killed."""
    taken = 0

    def step() -> None:
        nonlocal taken
        if taken == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)
        taken += 1

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.rename", "os.remove") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            step()

    def request(*arguments: Any, send: Any = client._attempt) -> Any:
        step()
        reply = send(*arguments)
        step()
        return reply

    sys.addaudithook(on_audit)
    client._attempt = request
    command()
    fatal_step = None
    return taken


def _observe(archive: va.Archive) -> dict[str, list[object]]:
    """Read straight from the parts, which takes a tenth of the time of a query."""
    root = locate(archive.path)
    parts = read_manifest(root).parts
    require_sound(root, parts, thorough=True)  # in the bucket itself, since a cached copy would hide a lost part

    def rows(table: str, *columns: str) -> list[tuple[Any, ...]]:
        found = read_parts(root, table, [part for part in parts if part.table == table], list(columns))
        return [tuple(row.values()) for row in found.to_pylist()]

    nodes, refs = rows("nodes", "trace_id", "inputs"), rows("trace_refs", "trace_id", "file", "line")
    customer = {trace_id: json.loads(inputs)["customer"] for trace_id, inputs in nodes if inputs}
    assert len(nodes) == 2 * len(customer), "nodes are lost or doubled"
    assert len(refs) == len(set(refs)), "places are doubled"
    return {
        "traces": sorted(customer[trace_id] for (trace_id,) in rows("traces", "trace_id")),
        "cases": [sum(part.rows for part in parts if part.table == "cases")],
        "placed": sorted({customer[trace_id] for trace_id, _, _ in refs}),
        "labels": sorted(rows("label_values", "case_key", "value")),
    }


def _answers(archive: va.Archive) -> dict[str, int | None]:
    return {case["customer"]: case.get("label") for case in archive.cases().to_dicts()}


def _still_stored(root: str, customers: frozenset[str]) -> list[str]:
    """Looks at every file, listed in the manifest or not."""
    place = locate(root)
    if isinstance(place, Path):
        files = [path.read_bytes() for path in place.rglob("*.parquet")]
    else:
        files = [client.get(place.child(e.key))[0] for e in client.listing(place) if e.key.endswith(".parquet")]
    text = "".join(str(pq.read_table(pa.BufferReader(file)).to_pydict()) for file in files)
    return sorted(customer for customer in customers if customer in text)


def _forked(function: Callable[[], Any]) -> Any:
    """The function's result from a forked process, or None if that was killed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writing, "wb", closefd=False) as pipe:
                pickle.dump(function(), pipe)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:  # noqa: PTH123 - a descriptor
        result = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status not in (0, -signal.SIGKILL):
        sys.exit(f"FAILED: {function} ended with status {status}")
    return None if status else pickle.loads(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000, help="shared equally between the kinds of storage")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--storage", nargs="+", choices=["folder", "bucket"], default=["folder", "bucket"])
    options = parser.parse_args()
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore", va.VerdictAnalyticsWarning)
    logging.basicConfig(level=logging.INFO, handlers=[logging.NullHandler()])
    merging._CROWDED = 4  # so that ingests are also killed while they merge
    for module in _PRELOADED:
        import_module(module)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if "bucket" in options.storage:
            stack.enter_context(minio.serving(scratch / "minio"))
        for storage in options.storage:
            rng, outcomes, steps = random.Random(options.seed), Counter[str](), dict[str, int]()
            while left := options.kills // len(options.storage) - outcomes.total():
                (folder := scratch / f"{storage}-{left}").mkdir()
                root = str(folder / "lake") if storage == "folder" else f"s3://{minio.BUCKET}/{left}"
                outcomes += soak(root, folder, min(left, _KILLS_PER_ARCHIVE), rng, steps)
            print(f"{storage}: {outcomes.total()} kills, nothing lost or doubled")
            print(*(f"  {count:4} in {outcome}" for outcome, count in sorted(outcomes.items())), sep="\n")


if __name__ == "__main__":
    main()
