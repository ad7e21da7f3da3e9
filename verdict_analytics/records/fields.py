"""One model's traces as columns: each input and each decision's output, still in JSON text.

Text keeps apart what a typed column cannot: `null` is a value that was null or missing, and SQL's null one that the
trace does not show (summary mode, redaction, a decision that did not finish).
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.store.session import Session

REDACTED = '"[redacted]"'
# Past these an object is a map of data, such as prices by product id, and stays one column.
MAX_KEYS, MAX_DEPTH = 500, 12

_TRACES = """
select trace_id, started_at, model_id, model_hash, entry, mode, request_id, error
from traces left join (select trace_id, min(request_id) as request_id from trace_refs group by all) using (trace_id)
order by started_at, trace_id
"""
# A service's node holds a call's arguments and results, not the request's.
_DECISIONS = "from nodes join _rows using (trace_id) where depth = 1 and node_kind <> 'decisionService'"
# A failure leaves its siblings unrun, with neither output nor error.
_OUTPUTS = f"""
select row, node_id, decision_id,
  case when error is null and (output is not null or not failed or duration_ns > 0) then coalesce(output, 'null') end
    as value
{_DECISIONS}
"""
# Once an agent is asked, its node holds its bindings in place of its requirements.
_INPUTS = f"""
select row, node_id,
  case when node_kind = 'agentDecision' and (agent_prompt is not null or agent_attempts is not null or error is null
    and agent_error is null) then decision_id end as agent,
  unnest(json_keys(inputs)) as name, unnest(json_extract(inputs, '$.*')::varchar[]) as value
{_DECISIONS} and inputs is not null
"""
_TITLES = "select distinct decision_id, decision_name from nodes where depth = 1"
_MEMBERS = """
select row, 0 as node_id, unnest(json_keys(value)) as name, unnest(json_extract(value, '$.*')::varchar[]) as value
from _objects
"""


@dataclass(frozen=True, eq=False)
class Field:
    kind: str  # input or output
    path: tuple[str, ...]
    values: pl.Series
    members: tuple["Field", ...] = ()
    only_members: bool = False  # every value is an object or null, so the members say it all

    @property
    def name(self) -> str:
        return ".".join(self.path)

    def leaves(self) -> Iterator["Field"]:
        if not self.only_members:
            yield self
        for member in self.members:
            yield from member.leaves()


@dataclass(frozen=True, eq=False)
class Fields:
    traces: pl.DataFrame  # in the order of every field's values
    inputs: list[Field]  # objects are taken apart
    outputs: list[Field]  # one per decision, upstream first


@dataclass(frozen=True, eq=False)
class _Seen:
    """A name's value in each trace, and the first node that has it."""

    values: pl.Series
    nodes: pl.Series


def pointer(keys: Sequence[str]) -> str:
    """A path for `json_extract` in which any key is only a key."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) or "$"


def only_model(session: Session) -> str | None:
    """The selection's model id; None where it has no traces."""
    ids = [model_id for (model_id,) in session.rows("select distinct model_id from traces order by all")]
    if len(ids) > 1:
        raise VerdictAnalyticsError(
            f"These traces are of {len(ids)} models, each with inputs of its own: {', '.join(ids[:12])}. "
            "Choose one with where(model_id=...), or --model-id."
        )
    return ids[0] if ids else None


def read_fields(session: Session, *, with_inputs: bool = True) -> Fields:
    warn_of_gaps(session)
    traces = session.frame(_TRACES)
    session.register("_rows", traces.select("trace_id", failed=pl.col("error").is_not_null()).with_row_index("row"))
    decisions = {key[0]: seen for key, seen in _spread(_long(session, _OUTPUTS), len(traces), "decision_id")}
    order = sorted(decisions, key=lambda decision_id: (decisions[decision_id].nodes.mean(), decision_id))
    outputs = [_field(session, "output", (each,), decisions[each].values) for each in order]
    return Fields(traces, _inputs(session, traces, decisions, outputs) if with_inputs else [], outputs)


def _inputs(session: Session, traces: pl.DataFrame, decisions: dict[str, _Seen], outputs: list[Field]) -> list[Field]:
    names: dict[str, _Seen] = {}
    bindings: dict[tuple[str, ...], pl.Series] = {}
    for (agent, name), seen in _spread(_long(session, _INPUTS), len(traces), "agent", "name"):
        if agent is None:
            names[name] = seen
        else:
            bindings[agent, name] = seen.values
    requested = _without_decisions(session, traces["model_hash"], names, decisions)
    fields = [_field(session, "input", (name,), requested[name]) for name in sorted(requested)]
    inputs = [leaf for field in fields for leaf in field.leaves()]
    known = [*inputs, *(leaf for field in outputs for leaf in field.leaves())]
    # A binding that repeats no other column is the only record of what an agent alone reads.
    for path in sorted(bindings):
        if not any(_same(bindings[path], other.values) for other in (*fields, *outputs)):
            leaves = _field(session, "input", path, bindings[path]).leaves()
            inputs += [leaf for leaf in leaves if not any(_same(leaf.values, other.values) for other in known)]
    hidden = {path: values for path, values in bindings.items() if any(each.path[:2] == path for each in inputs)}
    _warn_of_unseen(traces, hidden | {(name,): values for name, values in requested.items()}, any_inputs=bool(inputs))
    return inputs


def _long(session: Session, sql: str) -> pl.DataFrame:
    """Millions of rows, without the copy that would put them in one piece."""
    return pl.DataFrame(pl.from_arrow(session.arrow(sql), rechunk=False))


def _spread(long: pl.DataFrame, height: int, *by: str) -> Iterator[tuple[tuple[Any, ...], _Seen]]:
    """A column per group, with each trace's value from its first node."""
    rows, nodes, absent = long["row"].to_numpy(), long["node_id"].to_numpy(), np.iinfo(np.int64).max
    groups = long.select(by).with_row_index("place").group_by(by).agg("place").sort(by)
    for key, group in zip(groups.select(by).rows(), groups["place"], strict=True):
        places, first = group.to_numpy(), np.full(height, absent)
        np.minimum.at(first, rows[places], nodes[places].astype(np.int64) << 32 | places)
        chosen = _unless(pl.Series(first == absent), pl.Series(first & 0xFFFFFFFF))
        yield key, _Seen(long["value"].gather(chosen), long["node_id"].gather(chosen))


def _field(session: Session, kind: str, path: tuple[str, ...], values: pl.Series) -> Field:
    values = _unless(values == REDACTED, values)
    objects = values.to_frame("value").with_row_index("row").filter(pl.col("value").str.starts_with("{"))
    if objects.is_empty() or len(path) > MAX_DEPTH:
        return Field(kind, path, values)
    session.register("_objects", objects)
    entries = _long(session, _MEMBERS)
    if not 0 < entries["name"].n_unique() <= MAX_KEYS:
        return Field(kind, path, values)
    members, unseen = [], values.is_null()
    for key, seen in _spread(entries, len(values), "name"):
        members.append(_field(session, kind, path + key, _unless(unseen, seen.values.fill_null("null"))))
    return Field(kind, path, values, tuple(members), len(objects) == (values != "null").sum())


def _unless(hidden: pl.Series, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(~hidden).then(values)).to_series() if hidden.any() else values


def _same(one: pl.Series, other: pl.Series) -> bool:
    """Whether they agree wherever both show, and do both show somewhere."""
    if not (one.head(50) == other.head(50)).all():  # settles nearly every pair
        return False
    equal = (_unless(one == REDACTED, one) == other).drop_nulls()
    return not equal.is_empty() and equal.all()


def _without_decisions(
    session: Session, hashes: pl.Series, names: dict[str, _Seen], decisions: dict[str, _Seen]
) -> dict[str, pl.Series]:
    """The values that came with the request. A decision's does where the caller supplied it, and it has no node."""
    declared: dict[str, dict[str, str]] = {}
    sql = "select model_hash, variable, decision_id from decisions where element = 'decision'"
    for model_hash, variable, decision_id in session.rows(sql):
        declared.setdefault(model_hash, {})[variable] = decision_id
    computed: dict[str, pl.Series] = {}
    for model_hash in hashes.unique().sort():
        version = hashes.eq_missing(model_hash)
        for name, decision_id in (declared.get(model_hash) or _variables(session, version, names, decisions)).items():
            if name in names and decision_id in decisions:
                ran = version & decisions[decision_id].nodes.is_not_null()
                computed[name] = computed[name] | ran if name in computed else ran
    values = {name: _unless(computed[name], s.values) if name in computed else s.values for name, s in names.items()}
    return {name: column for name, column in values.items() if column.count()}


def _variables(
    session: Session, version: pl.Series, names: dict[str, _Seen], decisions: dict[str, _Seen]
) -> dict[str, str]:
    """Without the model: the decision behind each name, which only later nodes read, and always with its value."""

    def holds(name: str, decision_id: str, rows: pl.Series) -> bool:
        read, made = names[name], decisions[decision_id]
        value, later = read.values.gather(rows), read.nodes.gather(rows) > made.nodes.gather(rows)
        return later.all() and ((value == made.values.gather(rows)) | (value == REDACTED)).all()

    found: dict[str, str] = {}
    titles = {(each, plain(title or each)) for each, title in session.rows(_TITLES)}
    used = {name: (version & seen.nodes.is_not_null()).arg_true() for name, seen in names.items()}
    for by_name, decision_id, name in product((True, False), sorted(decisions), sorted(names)):
        alike = plain(name) == plain(decision_id) or (decision_id, plain(name)) in titles
        if alike != by_name or name in found or decision_id in found.values():
            continue
        rows = used[name]
        if holds(name, decision_id, rows.head(20)) and holds(name, decision_id, rows):
            shown = names[name].values.gather(rows) == decisions[decision_id].values.gather(rows)
            if shown.any() or (by_name and shown.count()):
                found[name] = decision_id
                if not by_name:
                    warn(
                        f"`{name}` always equals the output of the decision {decision_id}, so it is not listed as an "
                        "input. Ingest the model to settle which names are inputs."
                    )
    return found


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _warn_of_unseen(traces: pl.DataFrame, inputs: dict[tuple[str, ...], pl.Series], *, any_inputs: bool) -> None:
    modes: Sequence[str] = ("summary", "unknown") if any_inputs else ("summary",)
    if bare := traces["mode"].is_in(modes).sum():
        warn(
            f"{bare:,} of {len(traces):,} traces are in summary mode or record no inputs, so their inputs are unknown."
        )
    counts = {".".join(path): values.str.contains(REDACTED, literal=True).sum() for path, values in inputs.items()}
    if redacted := [f"`{name}` in {count:,}" for name, count in sorted(counts.items()) if count]:
        warn(f"Redacted values are unknown, and not taken as data: {', '.join(redacted)} of {len(traces):,} traces.")
