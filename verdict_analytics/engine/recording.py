"""Builds a trace in Verdict's wire format while an evaluation runs."""

import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from verdict_analytics.feel.convert import to_wire
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.temporal import SECOND
from verdict_analytics.feel.values import Value, spell


class NodeWriter:
    """A trace node being written. This base class records nothing, and `NO_TRACE` is its one instance."""

    full = False  # inputs, input values and prompts are wanted

    def child(self, decision_id: str, name: str, kind: str) -> "NodeWriter":
        return self

    def set_inputs(self, values: Mapping[str, Value]) -> None:
        pass

    def annotate(self, key: str, value: Any) -> None:
        pass

    def finish(self, output: Value) -> None:
        pass

    def fail(self, error: Exception) -> None:
        pass


NO_TRACE = NodeWriter()


class Recording(NodeWriter):
    """`data` is the node as a trace writes it. Without `full`, it holds what summary mode does."""

    def __init__(self, decision_id: str, name: str, kind: str, at_ns: int, full: bool = True) -> None:
        self.data: dict[str, Any] = {"decision_id": decision_id, "decision_name": name, "node_kind": kind}
        self.data |= {"started_at": timestamp(at_ns), "duration_ns": 0}
        if not name:
            del self.data["decision_name"]
        self.full = full
        self._opened = time.perf_counter_ns()
        self._epoch = at_ns - self._opened

    def child(self, decision_id: str, name: str, kind: str) -> "Recording":
        child = Recording(decision_id, name, kind, self._epoch + time.perf_counter_ns(), self.full)
        self.data.setdefault("children", []).append(child.data)
        return child

    def set_inputs(self, values: Mapping[str, Value]) -> None:
        if self.full and values:
            self.data["inputs"] = {name: written(value) for name, value in values.items()}

    def annotate(self, key: str, value: Any) -> None:
        self.data.setdefault("annotations", {})[key] = value

    def finish(self, output: Value) -> None:
        if output is not None:
            self.data["output"] = written(output)
        self.data["duration_ns"] = time.perf_counter_ns() - self._opened

    def fail(self, error: Exception) -> None:
        self.finish(None)
        self.data["error"] = str(error)
        if self.data["node_kind"] in ("evaluation", "decisionService"):
            self.data["output"] = None


def written(value: Value) -> Any:
    """A value for a trace node. Recording never fails a run, so one that JSON cannot hold is written as FEEL text."""
    try:
        return to_wire(value)
    except FeelError:
        return spell(value)


def timestamp(nanos: int) -> str:
    seconds, fraction = divmod(nanos, SECOND)
    return f"{_whole_seconds(seconds)}.{fraction:09}".rstrip("0").removesuffix(".") + "Z"


@lru_cache(maxsize=8)
def _whole_seconds(seconds: int) -> str:
    return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat()
