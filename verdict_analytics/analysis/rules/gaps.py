"""The input values for which a table has no rule, gathered into a few regions that could each become one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.analysis.ranked_values import Integers, Scale
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_gaps, warn_of_unknown_versions
from verdict_analytics.records.decision_names import resolve_decision
from verdict_analytics.store.source import Source

MAX_REGIONS = 20  # for one table
UNRECORDED = "(inputs not recorded)"
_TABLE = ["model_id", "model_hash", "decision_id"]
_TIME = pl.Datetime("ns", "UTC")
_SCHEMA: dict[str, Any] = dict.fromkeys([*_TABLE, "result", "conditions"], pl.String)
_SCHEMA |= {"evaluations": pl.Int64, "share": pl.Float64, "matched_inside": pl.Int64}
_SCHEMA |= {"first_seen": _TIME, "last_seen": _TIME, "example_trace_id": pl.String}

_RUNS = """
with tables as (
  select *, matched_rules[1] as a_rule from nodes where hit_policy is not null and not is_rerun
), owners as (
  select t.*, fit.owner, fit.collects, coalesce(fit.owner_name, if(fit.called_from_feel, null, t.decision_name)) as name
  from (select distinct model_hash, node_kind, decision_id, decision_name, hit_policy, rule_count,
    matched_rules[1] as a_rule from table_runs) as t,
    lateral _table_owner(t.model_hash, t.node_kind, t.decision_id, t.hit_policy, t.rule_count, t.a_rule) as fit
  where t.hit_policy is not null
), runs as (
  select
    t.model_id, t.model_hash, trace_id, trace_started_at, input_values, owner as table_id, name,
    -- An empty result of a collecting table is an answer.
    -- An earlier nested table can leave `defaulted` behind, so it counts only where nothing matched.
    case when len(matched_rules) > 0 or collects then 'matched' when defaulted then 'defaulted'
      when len(matched_rules) = 0 then 'unmatched' end as result
  from tables as t join owners as o
    on t.decision_id = o.decision_id and t.node_kind = o.node_kind and t.hit_policy = o.hit_policy
    and t.model_hash is not distinct from o.model_hash and t.decision_name is not distinct from o.decision_name
    and t.rule_count is not distinct from o.rule_count and t.a_rule is not distinct from o.a_rule
)
"""
_TABLES = f"{_RUNS} select table_id, max(name), bool_or(result <> 'matched') from runs group by all"
_POINTS = f"""{_RUNS}
select
  * exclude (input_values), json_keys(input_values) as keys, json_extract(input_values, '$.*')::varchar[] as cells
from (
  select
    model_id, model_hash, table_id as decision_id, result, input_values, count(*) as evaluations,
    min(trace_started_at) as first_seen, max(trace_started_at) as last_seen,
    min(trace_id) filter (result <> 'matched') as example_trace_id
  from runs where list_contains($tables, table_id) group by all
)
"""


def rule_gaps(source: Source, decision_id: str | None, detail: bool) -> pl.DataFrame:
    with CaseSession.open(source) as session:
        tables = session.rows(_TABLES)
        if decision_id is not None:
            names = {table: name for table, name, _ in tables}
            decision_id = resolve_decision(decision_id, names, "decision id (of a table that ran)").decision_id
        chosen = [table for table, _, has_gaps in tables if has_gaps and decision_id in (None, table)]
        warn_of_gaps(session)
        warn_of_unknown_versions(session, lists_rules=False)
        if not chosen:
            return pl.DataFrame(schema=_SCHEMA)
        points = session.frame(_POINTS, {"tables": chosen})
    points = points.with_columns(runs=pl.sum("evaluations").over(_TABLE), columns=pl.col("keys").list.join("\0"))
    rows = _each(points) if detail else _gathered(points)
    return rows.sort("evaluations", *_TABLE, "conditions", descending=[True, *[False] * 4], nulls_last=True)


def _each(points: pl.DataFrame) -> pl.DataFrame:
    gaps = points.filter(pl.col("result") != "matched").with_row_index()
    cells = gaps.select("index", "keys", "cells").filter(pl.col("keys").list.len() > 0).explode("keys", "cells")
    texts = cells.group_by("index").agg(conditions=pl.concat_str("keys", "cells", separator=": ").str.join("; "))
    gaps = gaps.join(texts, on="index", how="left").with_columns(pl.col("conditions").fill_null(UNRECORDED))
    gaps = gaps.with_columns(share=pl.col("evaluations") / pl.col("runs"), matched_inside=None)
    return gaps.select(pl.col(name).cast(dtype) for name, dtype in _SCHEMA.items())


def _gathered(points: pl.DataFrame) -> pl.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for table in points.partition_by(*_TABLE, "columns"):
        for result in ("defaulted", "unmatched"):
            if (table["result"] == result).any():
                rows += _rows(table, result)
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _rows(table: pl.DataFrame, result: str) -> Iterator[tuple[Any, ...]]:
    keys = table["keys"][0]
    space = _Space(
        {key: Scale.of(table["cells"].list.get(n)) for n, key in enumerate(() if keys is None else keys)},
        table["evaluations"].to_numpy(),
    )
    gaps, matched = (np.flatnonzero((table["result"] == each).fill_null(False)) for each in (result, "matched"))
    for region in space.regions(gaps, matched):
        inside = table[region.gaps]
        count = int(inside["evaluations"].sum())
        times = (inside[column].dt.epoch("ns") for column in ("first_seen", "last_seen"))
        yield (
            *table.select(_TABLE).row(0),
            result,
            space.describe(region.gaps) or UNRECORDED,
            count,
            count / table["runs"][0],
            int(space.weights[region.matched].sum()) if space.scales else None,
            next(times).min(),
            next(times).max(),
            inside["example_trace_id"].min(),
        )


@dataclass(frozen=True, eq=False)
class _Region:
    """The smallest box around some points with no rule, and the points inside it that did match one."""

    gaps: Integers
    matched: Integers


@dataclass(frozen=True, eq=False)
class _Space:
    scales: dict[str, Scale]
    weights: Integers

    def regions(self, gaps: Integers, matched: Integers) -> list[_Region]:
        """Splits boxes until none holds a matched point, so that a rule for one would overlap no recorded match."""
        done: list[_Region] = []
        waiting = [self._boxed(gaps, matched)]
        while waiting and len(done) + len(waiting) < MAX_REGIONS:
            waiting.sort(key=lambda region: self.weights[region.gaps].sum())
            region = waiting.pop()
            if halves := self._split(region) if len(region.matched) else None:
                waiting += [self._boxed(half, region.matched) for half in halves]
            else:
                done.append(region)
        return done + waiting

    def describe(self, gaps: Integers) -> str:
        cells = []
        for key, scale in self.scales.items():
            counts = self._counts(scale, gaps)
            ordered, loose = np.flatnonzero(counts[: scale.ordered]), np.flatnonzero(counts[scale.ordered :])
            loose = loose[np.argsort(-counts[scale.ordered + loose], kind="stable")] + scale.ordered
            texts = [scale.between(ordered[0], ordered[-1])] if len(ordered) else []
            cells.append(f"{key}: {', '.join(texts + [scale.listed(loose)] * bool(len(loose)))}")
        return "; ".join(cells)

    def _counts(self, scale: Scale, points: Integers) -> Integers:
        return np.bincount(scale.codes[points], self.weights[points], len(scale.texts)).astype(np.int64)

    def _boxed(self, gaps: Integers, matched: Integers) -> _Region:
        for scale in self.scales.values():
            inside = scale.counts(gaps) > 0
            if len(ordered := np.flatnonzero(inside[: scale.ordered])):
                inside[ordered[0] : ordered[-1]] = True
            matched = matched[inside[scale.codes[matched]]]
        return _Region(gaps, matched)

    def _split(self, region: _Region) -> tuple[Integers, Integers] | None:
        """By the threshold, or the one value, that leaves the least Gini impurity."""
        best, halves = np.inf, None
        for scale in self.scales.values():
            counts = np.array([self._counts(scale, points) for points in (region.gaps, region.matched)], np.float64)
            left = np.hstack([counts[:, : scale.ordered].cumsum(1), counts[:, scale.ordered :]])
            right = counts.sum(1, keepdims=True) - left
            impurity = sum(side.prod(0) / np.maximum(side.sum(0), 1) for side in (left, right))
            impurity = np.where((left[0] > 0) & (right[0] > 0), impurity, np.inf)
            if impurity[code := impurity.argmin()] < best:
                codes = scale.codes[region.gaps]
                chosen = codes <= code if code < scale.ordered else codes == code
                best, halves = impurity[code], (region.gaps[chosen], region.gaps[~chosen])
        return halves
