"""Each decision's results as a few groups: common values one by one, many numbers in bands, and the rest pooled."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from math import ceil, floor, log10
from typing import Literal

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from verdict_analytics.records.case_table.kinds import Kind
from verdict_analytics.records.case_table.reader import RecordedDecision
from verdict_analytics.records.case_table.values import Values
from verdict_analytics.records.node_status import Status

Codes = npt.NDArray[np.int8]
Numbers = npt.NDArray[np.float64]

NOT_RUN = -1
_MAX_VALUES = 20  # with more, numbers go into bands, and only the commonest other values keep a group
_MAX_BANDS = 7  # which leaves a chart one of its eight colours for null
_MAX_FIELDS = 12  # of one output; an output with more is grouped whole
_NUMBERS = (Kind.WHOLE, Kind.LONG, Kind.FRACTION, Kind.HUGE)
_NO_VALUE = {Kind.NOT_RECORDED, Kind.ABSENT, Kind.NULL}
_TYPES = ({Kind.TEXT}, {Kind.WHOLE, Kind.FRACTION}, {Kind.BOOLEAN})


@dataclass(frozen=True)
class Group:
    kind: Literal["value", "band", "absent", "other", "failed"]
    text: str = ""  # a value's JSON
    low: float | None = None  # a band's ends: `low` is included, and `high` is not
    high: float | None = None

    @property
    def label(self) -> str:
        """As the `outcomes` query spells it: text has no quotes."""
        if self.kind == "value":
            return str(json.loads(self.text)) if self.text.startswith('"') else self.text
        if self.kind != "band":
            return f"({self.kind})"
        low, high = (None if end is None else f"{Decimal(f'{end:.15g}'):,f}" for end in (self.low, self.high))
        return f"under {high}" if low is None else f"{low} and over" if high is None else f"{low} to under {high}"


@dataclass(frozen=True, eq=False)
class Outcome:
    """One decision's output, or one field of it, in the traces of one model."""

    model_id: str
    decision_id: str
    decision_name: str
    path: tuple[str, ...]
    groups: list[Group]
    codes: Codes  # each trace's place in `groups`, or NOT_RUN
    has_one_type: bool  # its values are all text, all numbers or all booleans, so its column of `cases` is typed

    @property
    def name(self) -> str:
        return ".".join((self.decision_name, *self.path))

    @property
    def is_banded(self) -> bool:
        return any(group.kind == "band" for group in self.groups)


def outcomes_of(
    model_id: str, decision_id: str, recorded: Sequence[RecordedDecision], path: tuple[str, ...] | None = None
) -> list[Outcome]:
    """The decision at `path`; by default, each field of its output. `recorded` has it for each run of rows, in turn."""
    status = np.concatenate([each.status for each in recorded])
    output = Values.concat([each.output() for each in recorded])
    fields = list(_fields(output, ())) if path is None else [(path, output.at(path))]
    name = next((each.name for each in reversed(recorded) if each.status.any()), decision_id)
    found = []
    for own_path, values in fields if 0 < len(fields) <= _MAX_FIELDS else [((), output)]:
        groups, codes = _grouped(values, status == Status.RAN)
        codes[(status == Status.FAILED) | (status == Status.CANCELLED)] = len(groups)
        groups.append(Group("failed"))
        has_one_type = any(values.present - _NO_VALUE <= kinds for kinds in _TYPES)
        found.append(Outcome(model_id, decision_id, name or decision_id, own_path, groups, codes, has_one_type))
    return found


def _fields(values: Values, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Values]]:
    """Only a context is taken apart, and only where the decision never gives another kind of value."""
    kinds = values.present - _NO_VALUE
    if kinds != {Kind.OBJECT} or not values.members:
        yield path, values
        return
    for key in values.members:
        yield from _fields(values.members[key], (*path, key))


def _grouped(values: Values, ran: npt.NDArray[np.bool_]) -> tuple[list[Group], Codes]:
    codes, groups = np.full(values.size, NOT_RUN, np.int8), list[Group]()
    is_number = ran & values.are(*_NUMBERS)
    numbers = _numbers(values.take(np.flatnonzero(is_number)))
    if len(np.unique(numbers)) > _MAX_VALUES:
        edges = _round_edges(numbers)
        groups += [Group("band", low=low, high=high) for low, high in pairwise([None, *edges, None])]
        codes[is_number] = np.searchsorted(edges, numbers, side="right")
        ran = ran & ~is_number
    rest = np.flatnonzero(ran)
    if len(rest):
        places, texts = (values if len(rest) == values.size else values.take(rest)).coded()
        common = np.argsort(-np.bincount(places), kind="stable")[:_MAX_VALUES]
        group_of = np.full(len(texts), len(groups) + len(common), np.int8)
        group_of[common] = len(groups) + np.arange(len(common))
        groups += [Group("absent") if text is None else Group("value", text) for text in texts.take(common).to_pylist()]
        groups += [Group("other")] if len(texts) > len(common) else []
        codes[rest] = group_of[places]
    return groups, codes


def _numbers(values: Values) -> Numbers:
    """Values that are all numbers, as floats. Only bands use them, so the digits of a long integer do not matter."""
    if not values.size:
        return np.zeros(0)
    typed = values.typed
    column = typed if typed is not None and not typed.null_count else values.json()
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def _round_edges(numbers: Numbers) -> list[float]:
    """Evenly spaced round numbers across all but the outermost 1% on each side."""
    low, high = map(float, np.quantile(numbers, [0.01, 0.99], method="nearest"))
    if low == high:
        low, high = float(numbers.min()), float(numbers.max())
    least = high / (_MAX_BANDS - 1) - low / (_MAX_BANDS - 1)
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10.0 ** floor(log10(least))) >= least)
    edges = [float(f"{count * step:.15g}") for count in range(floor(low / step) + 1, ceil(high / step))]
    return sorted(set(edges)) or [high]
