"""Treeship's statements of every type, linked by their parents."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from verdict_analytics.analysis.ranked_values import Integers, Mask
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.records.caveats import warn_of_rejects
from verdict_analytics.store.source import Source

# A bundle drops the record's parent, but a handoff and a receipt name theirs in what they sign.
_LINKS = """
with named as (
  select artifact_id, signed_parent_id, record_parent_id, type, "timestamp", actor, case
    when record_parent_id is not null then null
    when type = 'treeship/handoff/v1' then statement ->> '$.artifacts[0]'
    when type = 'treeship/receipt/v1' then statement ->> '$.subject.artifactId' end as content_parent_id
  from _all_artifacts
), linked as (
  select
    artifact_id,
    coalesce(signed_parent_id, if($signed, null, coalesce(record_parent_id, content_parent_id))) as parent_id,
    case parent_id when signed_parent_id then 'signed' when record_parent_id then 'record'
      when content_parent_id then 'content' end as link,
    regexp_replace(type, '^treeship/(.*)/v1$', '\\1') as type, "timestamp", actor
  from named
)
select linked.*, model, tokens_in, tokens_out, cost_usd, trace_id, summary, statement_id is not null as is_call,
  coalesce({selected}, false) as selected
from linked left join (
  select statement_id, model, tokens_in, tokens_out, cost_usd, trace_id, summary from _all_llm_calls
) as calls on artifact_id = statement_id
order by "timestamp", artifact_id
"""


@dataclass(frozen=True, eq=False)
class _Forest:
    artifacts: pl.DataFrame
    parents: Integers  # a row of `artifacts`, or -1

    @classmethod
    def read(cls, source: Source, signed_only: bool) -> "_Forest":
        with PricedSession.open(source) as session:
            if session.selection.by_trace:
                selected = "trace_id in (select trace_id from traces)"
            else:
                selected = session.within('"timestamp"')
            artifacts = session.frame(_LINKS.format(selected=selected), {"signed": signed_only})
            warn_of_rejects(session)
        rows = artifacts.select(parent_id="artifact_id").with_row_index("row")
        parents = artifacts.select("parent_id").join(rows, on="parent_id", how="left", maintain_order="left")["row"]
        return cls(artifacts, parents.cast(pl.Int64).fill_null(-1).to_numpy())

    def climb(self) -> tuple[Integers, Integers, Mask]:
        """Each artifact's root, its number of ancestors, and whether its parents lead round in a circle."""
        parents, rows = self.parents, np.arange(len(self.parents))
        tops, depths, least = _doubled(parents)
        circling = parents[tops] >= 0
        if not circling.any():
            return tops, depths, circling
        # Such a climb ends on the cycle, whose earliest member stands in for a root.
        members = np.unique(tops[circling])
        sizes = np.bincount(least[members], minlength=len(rows))
        on_cycle = np.isin(rows, members)
        entries, depths, _ = _doubled(np.where(on_cycle, -1, parents))
        roots = np.where(circling, least[entries], entries)
        return roots, depths + np.where(circling, sizes[roots] - 1, 0), circling


def _doubled(parents: Integers) -> tuple[Integers, Integers, Integers]:
    """Where a climb of at least as many steps as there are rows ends, its length, and the least row on the way."""
    least = np.arange(len(parents))
    tops, depths = np.where(parents < 0, least, parents), (parents >= 0).astype(np.int64)
    for _ in range(len(parents).bit_length()):
        tops, depths, least = tops[tops], depths + depths[tops], np.minimum(least, least[tops])
    return tops, depths, least


def chains(source: Source, signed_only: bool) -> pl.DataFrame:
    forest = _Forest.read(source, signed_only)
    roots, depths, circling = forest.climb()
    rows = forest.artifacts.with_columns(
        root_id=forest.artifacts["artifact_id"].gather(roots),
        missing=pl.when(pl.Series(~circling)).then(forest.artifacts["parent_id"].gather(roots)),
        depth=pl.Series(depths),
        cycle=pl.Series(circling),
        size=pl.Series(np.bincount(roots)[roots]),
    )
    priced, calls = pl.col("cost_usd").count().cast(pl.Int64), pl.sum("is_call").cast(pl.Int64)
    found = rows.filter("selected").group_by("root_id")
    return found.agg(
        artifacts=pl.len().cast(pl.Int64),
        longest_line=pl.max("depth") + 1,
        max_ancestors=pl.col("depth").filter("is_call").max(),
        calls=calls,
        tokens_in=pl.sum("tokens_in"),
        tokens_out=pl.sum("tokens_out"),
        cost_usd=pl.when((priced > 0) | (calls == 0)).then(pl.sum("cost_usd").round(10)),
        unpriced_calls=calls - priced,
        first_seen=pl.min("timestamp"),
        last_seen=pl.max("timestamp"),
        missing_parent_id=pl.first("missing"),
        cycle=pl.first("cycle"),
        outside_view=pl.first("size") - pl.len(),
    ).sort("cost_usd", "artifacts", "root_id", descending=[True, True, False], nulls_last=True)


def chain(source: Source, statement_id: str, signed_only: bool) -> pl.DataFrame:
    forest = _Forest.read(source, signed_only)
    start = _row_of(forest.artifacts, statement_id)
    parents: list[int] = forest.parents.tolist()
    distances, top = {start: 0}, start
    while parents[top] >= 0 and parents[top] not in distances:
        distances[parents[top]] = distances[top] - 1
        top = parents[top]
    distances = dict(reversed(distances.items()))
    order = np.argsort(forest.parents, kind="stable")
    bounds: list[int] = forest.parents[order].searchsorted(np.arange(len(parents) + 1)).tolist()
    children: list[int] = order.tolist()
    waiting = children[bounds[start] : bounds[start + 1]][::-1]
    while waiting:
        if (row := waiting.pop()) not in distances:
            distances[row] = distances[parents[row]] + 1
            waiting += children[bounds[row] : bounds[row + 1]][::-1]
    problem = "cycle" if parents[top] >= 0 else forest.artifacts["parent_id"][top] and "missing parent"
    rows = forest.artifacts[list(distances)].with_columns(distance=pl.Series(distances.values(), dtype=pl.Int64))
    if outside := len(rows) - int(rows["selected"].sum()):
        warn(f"The chain is shown whole, with {counted(outside, 'statement')} outside the view's filters.")
    return rows.select(
        pl.col("distance").sign().replace_strict({-1: "ancestor", 0: "self", 1: "descendant"}).alias("relation"),
        "distance",
        pl.exclude("distance", "is_call", "selected"),
        problem=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(problem or None, pl.String)),
    )


def _row_of(artifacts: pl.DataFrame, typed: str) -> int:
    ids, text = artifacts["artifact_id"], str(typed).strip().lower()
    rows = (ids.str.starts_with(text) | ids.str.starts_with(f"art_{text}")).arg_true()
    if len(rows) > 1:
        raise VerdictAnalyticsError(
            f"More than one statement id starts with {typed!r}: {', '.join(ids.gather(rows[:5]))}. Give more."
        )
    if rows.is_empty():
        near = ids.filter(ids.str.starts_with(text[:7]) | ids.str.ends_with(text[-6:]))
        raise unknown("statement id", typed, (ids if near.is_empty() else near).head(100))
    return int(rows[0])
