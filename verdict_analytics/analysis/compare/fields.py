"""The fields that drift and contrast compare: inputs, results, the items of lists, and labels that were asked for."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa

from verdict_analytics.errors import unknown
from verdict_analytics.records.case_table.kinds import LISTS, NO_VALUE, Kind
from verdict_analytics.records.case_table.list_items import list_items
from verdict_analytics.records.case_table.values import Integers, Values
from verdict_analytics.records.cases.columns import ModelCases
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.store.database import identifier

Result = TypeVar("Result")

_MAX_LIST_DEPTH = 3
_THREADS = 2  # each holds one field's values
_FIELDS_AHEAD = 8  # so that one slow field does not leave the other thread idle


@dataclass(frozen=True, eq=False)
class Field:
    kind: str  # input, output or label
    name: str
    values: Values
    traces: Integers | None = None  # the trace of each value, where there is not exactly one for each trace


def as_names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def case_fields(model: ModelCases, *, outputs: bool) -> Iterator[Field]:
    """Each is read only when it is reached, so that few at a time are in memory."""
    columns = [*model.inputs, *(leaf for column in model.outputs if outputs for leaf in column.leaves())]
    return (Field(column.kind, column.name, model.values(column)) for column in columns)


def side_by_side(work: Callable[[Field], Result], fields: Iterable[Field]) -> Iterator[Result]:
    """What `work` gives for each field, in order. Arrow and NumPy do most of it, outside the interpreter's lock."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[Result]] = deque()
        for field in fields:
            pending.append(pool.submit(work, field))
            if len(pending) > _FIELDS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def label_fields(session: CaseSession, model: ModelCases, names: str | Iterable[str]) -> Iterator[Field]:
    """The session's selection must take in the model's traces. A trace with no label has an unknown value."""
    for name in as_names(names):
        if name not in session.label_names:
            raise unknown("label", name, session.label_names)
        session.register("_compared", pa.table({"trace_id": model.trace("trace_id"), "place": np.arange(model.size)}))
        label = f"cases.{identifier(name)}"
        texts = session.arrow(
            f"select if({label} is null, null, to_json({label})::varchar) "
            "from _compared left join cases using (trace_id) order by _compared.place"
        )
        yield Field("label", name, Values.of_json(texts[0]))


def item_fields(field: Field, depth: int = 1) -> Iterator[Field]:
    """For a field that holds lists: their lengths, as `count(name)`, and their items, as `name[]` or `name[].key`."""
    if field.values.present.isdisjoint(LISTS) or depth > _MAX_LIST_DEPTH:
        return
    rows, lengths, items = list_items(field.values)
    traces = rows if field.traces is None else field.traces[rows]
    counts = Values(np.full(len(rows), Kind.WHOLE, np.uint8), pa.array(lengths))
    yield Field(field.kind, f"count({field.name})", counts, traces)
    for leaf in _leaves(Field(field.kind, f"{field.name}[]", items, np.repeat(traces, lengths))):
        yield leaf
        yield from item_fields(leaf, depth + 1)


def _leaves(field: Field) -> Iterator[Field]:
    if not field.values.members or field.values.present - NO_VALUE != {Kind.OBJECT}:
        yield field
    for key, member in field.values.members.items():
        yield from _leaves(Field(field.kind, f"{field.name}.{key}", member, field.traces))
