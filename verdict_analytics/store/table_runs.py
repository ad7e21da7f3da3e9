"""Table evaluations, counted when their nodes are written, so that counting rules need not read every node."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.store.schemas import INT, TABLES, TIME
from verdict_analytics.store.source import Selection
from verdict_analytics.times import EARLIEST, LATEST

_PERIOD_NS = 15 * 60 * 10**9  # every time zone's days start on a quarter hour

_SCHEMA = TABLES["table_runs"].schema
_COPIED = [name for name in _SCHEMA.names if name not in ("period_start", "runs")]
IS_TABLE_RUN = "(hit_policy is not null or cache_hit) and not is_rerun"  # SQL on `nodes`


def table_runs(nodes: pa.Table) -> pa.Table:
    counts = pc.and_not(pc.or_(nodes["hit_policy"].is_valid(), nodes["cache_hit"]), nodes["is_rerun"])
    rows = nodes.select([*_COPIED, "trace_started_at"]).filter(counts).combine_chunks()
    periods = rows["trace_started_at"].cast(INT).to_numpy() // _PERIOD_NS * _PERIOD_NS
    rows = rows.drop_columns("trace_started_at").add_column(0, "period_start", pa.array(periods, TIME))
    # Arrow cannot group by a list.
    rules = rows["matched_rules"]
    keys = {name: rows[name] for name in rows.column_names} | {"matched_rules": pc.binary_join(rules, "\0")}
    keys["matches"] = pc.list_value_length(rules)
    groups = pa.table(keys | {"row": np.arange(len(rows))}).group_by(list(keys), use_threads=False)
    counted = groups.aggregate([("row", "min"), ("row", "count")]).sort_by("row_min")
    return rows.take(counted["row_min"]).append_column("runs", counted["row_count"])


def from_nodes(nodes: str) -> str:
    """SQL for the same rows, one for each run, where a selection cuts through what was counted together."""
    return f"""
    select trace_started_at as period_start, {", ".join(_COPIED)}, 1::bigint as runs
    from {nodes} where {IS_TABLE_RUN}"""


def whole_periods(selection: Selection) -> Selection:
    """The selection without the parts of a quarter hour at its two ends. What is left may be empty."""
    since, until = selection.since, selection.until
    return replace(
        selection,
        since=None if since is None else min(since + -since % _PERIOD_NS, LATEST),
        until=None if until is None else max(until - until % _PERIOD_NS, EARLIEST),
    )
