"""A part of the case table, from the traces and nodes that it stands beside.

Ingest, `compact` and `forget` store the result. A reader calls the same code for a part that has none.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verdict_analytics.garbage_collection import collecting_seldom
from verdict_analytics.records.case_table.branches import Branch, entries
from verdict_analytics.records.case_table.decision_nodes import NODE_COLUMNS, DecisionNodes
from verdict_analytics.records.case_table.kinds import bits_of
from verdict_analytics.records.case_table.layout import (
    FOOTER_KEY,
    REPEATED_TEXT,
    SECTION,
    TRACE_COLUMNS,
    VERSION,
    Layout,
    NodeFacts,
    Numbers,
    Section,
    StoredDecision,
    StoredValues,
)
from verdict_analytics.records.case_table.limits import MAX_PATHS, limit_paths
from verdict_analytics.records.case_table.values import (
    Integers,
    Objects,
    Values,
    decoded,
    dictionary_codes,
    flags,
    object_array,
)
from verdict_analytics.records.node_status import Status
from verdict_analytics.store.parts import Derivation

_SECTION_KEY = ("model_id", "model_hash", "entry")
_SAMPLE = 2000
_COPY_DISTANCE = 50  # how many earlier columns of its type a new one is compared with


@collecting_seldom()
def _build(traces: pa.Table, nodes: pa.Table) -> pa.Buffer:
    numbers = np.zeros(traces.num_rows, np.int64)
    for name in _SECTION_KEY:
        codes, distinct = dictionary_codes(traces[name])
        numbers = numbers * len(distinct) + codes
    numbers, distinct = dictionary_codes(pa.array(numbers))
    decisions = DecisionNodes(nodes, flags(traces["error"].is_valid()))
    sections, tables, members = [], [], [np.flatnonzero(numbers == number) for number in range(len(distinct))]
    for rows in members:
        columns = _Columns(len(rows))
        layout = msgspec.Raw(msgspec.json.encode(_section(decisions, rows, columns)))
        model_id, model_hash, entry = (traces[name][int(rows[0])].as_py() for name in _SECTION_KEY)
        sections.append(Section(model_id, model_hash, entry, len(rows), layout))
        tables.append(pa.table({SECTION: numbers[rows], **columns.arrays}))
    table = pa.concat_tables(tables, promote_options="default")
    if len(tables) > 1:
        table = table.take(np.argsort(np.concatenate(members)))
    for name in TRACE_COLUMNS:
        table = table.append_column(name, traces[name])
    return _as_parquet(table, sections)


CASES = Derivation(VERSION, (*_SECTION_KEY, *TRACE_COLUMNS), NODE_COLUMNS, _build)


def _as_parquet(table: pa.Table, sections: list[Section]) -> pa.Buffer:
    unique = ("trace_id", "started_at", "text", "number")
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(
        buffer,
        table.schema,
        compression="zstd",
        use_dictionary=[name for name in table.column_names if not name.startswith(unique)],
        column_encoding={"started_at": "DELTA_BINARY_PACKED"},
        write_statistics=["started_at"],  # other statistics would copy users' values into the footer
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({FOOTER_KEY: msgspec.json.encode(sections)})
    return buffer.getvalue()


class _Columns:
    """The columns of one section, which are numbered by type so that the sections of a part can share them."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.arrays: dict[str, pa.Array] = {}
        self._names: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, array: pa.Array | None) -> str | None:
        if array is None or array.null_count == len(array):
            return None
        if array.type == pa.string():
            repeats = len(pc.unique(array[:_SAMPLE])) <= _SAMPLE // 2
            return self._add(REPEATED_TEXT if repeats else "text", array)
        return self._add({pa.int64(): "whole", pa.float64(): "number", pa.bool_(): "truth"}[array.type], array)

    def numbers(self, numbers: Integers) -> Numbers:
        if numbers.min() == numbers.max():
            return int(numbers[0])
        return self._add("code" if numbers.dtype == np.uint8 else "count", pa.array(numbers))

    def values(self, branch: Branch) -> StoredValues:
        values = Values.of_objects(branch.objects, branch.kinds)
        return StoredValues(
            self.numbers(branch.kinds),
            bits_of(branch.kinds),
            self.add(values.typed),
            self.add(values.overflow),
            {key: self.values(member) for key, member in branch.members.items()},
            tuple(branch.equals),
            tuple(branch.not_compared),
        )

    def _add(self, prefix: str, array: pa.Array) -> str:
        for name in self._names[prefix][-_COPY_DISTANCE:]:
            if self.arrays[name].equals(array):  # as a decision's output and its variable are
                return name
        name = f"{prefix}{len(self._names[prefix])}"
        self._names[prefix].append(name)
        self.arrays[name] = array
        return name


@dataclass
class _Decision:
    places: Integers  # its nodes, among the DecisionNodes
    rows: Integers  # the section's row of each
    output: Branch
    bindings: Branch | None


class _Name:
    """A top-level name's value in each trace, from the first node that has it."""

    def __init__(self) -> None:
        self._found: list[tuple[Integers, Integers, Objects]] = []
        self.count = 0

    def add(self, rows: Integers, places: Integers, values: Objects) -> None:
        self._found.append((rows, places, values))
        self.count += len(rows)

    def first(self) -> tuple[Integers, Integers, Objects]:
        """The rows that have the name, in order, with the node and the value of each."""
        rows, places, _ = earliest = min(self._found, key=lambda found: found[1][0])
        if all(np.array_equal(rows, each[0]) and (places <= each[1]).all() for each in self._found):
            return earliest
        rows, places, values = (np.concatenate(each) for each in zip(*self._found, strict=True))
        order = np.argsort(places, kind="stable")
        chosen = order[np.diff(rows[order], prepend=-1) > 0]
        return rows[chosen], places[chosen], values[chosen]


def _section(nodes: DecisionNodes, traces: Integers, columns: _Columns) -> Layout:
    decisions: dict[str, _Decision] = {}
    names: dict[str, _Name] = {}
    for decision_id, places, rows in nodes.by_decision(traces):
        ran = nodes.status[places] == Status.RAN
        has_inputs, asked = (nodes.facts[places] & fact > 0 for fact in (NodeFacts.HAS_INPUTS, NodeFacts.ASKED))
        bound, required = has_inputs & asked, has_inputs & ~asked
        output = Branch(rows[ran], _parsed(nodes.texts("output", places[ran])))
        bindings = Branch(rows[bound], _parsed(nodes.texts("inputs", places[bound])), 0) if bound.any() else None
        decisions[decision_id] = _Decision(places, rows, output, bindings)
        readers, reader_rows = places[required], rows[required]
        for name, (at, values) in entries(_parsed(nodes.texts("inputs", readers)).tolist()).items():
            names.setdefault(name, _Name()).add(reader_rows[at], readers[at], values)

    by_frequency = sorted(names, key=lambda name: (-names[name].count, name))
    found = {name: names[name].first() for name in sorted(by_frequency[:MAX_PATHS])}
    inputs = {name: Branch(rows, values) for name, (rows, _, values) in found.items()}
    others = _as_one_object({name: names[name] for name in by_frequency[MAX_PATHS:]})
    roots = [*inputs.values(), *_branches(decisions), *others]
    limit_paths(roots)
    for root in roots:
        root.fill(np.zeros(columns.size, np.uint8))
    _compare_names(inputs, {name: places for name, (_, places, _) in found.items()}, decisions, columns.size)
    _compare_bindings(inputs, decisions)
    return Layout(
        {name: columns.values(branch) for name, branch in inputs.items()},
        {key: _stored_decision(key, each, nodes, columns) for key, each in decisions.items()},
        {key: columns.numbers(counts) for key, counts in nodes.agent_calls(traces)},
        columns.values(others[0]) if others else None,
    )


def _parsed(texts: pa.Array) -> Objects:
    """Texts that repeat are decoded once."""
    if len(pc.unique(texts[:_SAMPLE])) > _SAMPLE // 2:
        return decoded(texts)
    codes, distinct = dictionary_codes(texts)
    return decoded(distinct).take(codes)


def _branches(decisions: dict[str, _Decision]) -> Iterator[Branch]:
    for decision in decisions.values():
        yield decision.output
        if decision.bindings:
            yield decision.bindings


def _as_one_object(names: dict[str, _Name]) -> list[Branch]:
    objects: dict[int, dict[str, Any]] = {}
    for name, seen in names.items():
        rows, _, values = seen.first()
        for row, value in zip(rows.tolist(), values, strict=True):
            objects.setdefault(row, {})[name] = value
    order = sorted(objects)
    return [Branch(np.array(order), object_array([objects[row] for row in order]), sys.maxsize)] if order else []


def _compare_names(
    inputs: dict[str, Branch], first_readers: dict[str, Integers], decisions: dict[str, _Decision], size: int
) -> None:
    """Without the model, a name is known as a decision's by being read only after it, and always with its value."""
    for decision_id, decision in decisions.items():
        made_at = np.full(size, -1)
        made_at[decision.rows] = decision.places
        for name, branch in inputs.items():
            read_at = first_readers[name]
            if read_at[0] > made_at[branch.rows[0]] and (read_at > made_at[branch.rows]).all():
                branch.compare(("output", decision_id), decision.output)


def _compare_bindings(inputs: dict[str, Branch], decisions: dict[str, _Decision]) -> None:
    """A binding is often a copy of an input or a result, and then `cases` needs no column for it."""
    paths = [each for name, branch in inputs.items() for each in branch.walk(("input", name))]
    paths += [each for key, decision in decisions.items() for each in decision.output.walk(("output", key))]
    for decision_id, decision in decisions.items():
        for root in decision.bindings.members.values() if decision.bindings else ():
            for _, binding in root.walk(()):
                for address, other in paths:
                    if address[:2] != ("output", decision_id):
                        binding.compare(address, other)


def _stored_decision(decision_id: str, decision: _Decision, nodes: DecisionNodes, columns: _Columns) -> StoredDecision:
    def numbers(of_nodes: Integers) -> Numbers:
        spread = np.zeros(columns.size, of_nodes.dtype)
        spread[decision.rows] = of_nodes[decision.places]
        return columns.numbers(spread)

    places = np.full(columns.size, -1)
    places[decision.rows] = decision.places
    return StoredDecision(
        name=pc.max(nodes.texts("decision_name", decision.places)).as_py() or decision_id,
        position=int(nodes.node_ids[decision.places].max()),
        status=numbers(nodes.status),
        always_has_node=len(decision.rows) == columns.size,
        facts=numbers(nodes.facts),
        is_agent=bool((nodes.facts[decision.places] & NodeFacts.IS_AGENT).any()),
        attempts=numbers(nodes.attempts),
        output=columns.values(decision.output),
        bindings=columns.values(decision.bindings) if decision.bindings else None,
        rules=columns.add(nodes.rules.take(pa.array(places, mask=places < 0))),
        error=columns.add(nodes.texts("error", places)),
        agent_error=columns.add(nodes.texts("agent_error", places)),
    )
