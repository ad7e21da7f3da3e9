"""Agent calls before and after, and what they would cost."""

import polars as pl

from verdict_analytics.costs.session import PricedSession
from verdict_analytics.replay.kept.state import State

_RECORDED = """
select model_hash, decision_id as recorded_id, sum(cost_usd) as cost, count(distinct (trace_id, node_id))
  filter (cost_usd is not null) as priced
from _all_llm_calls semi join _replayed using (trace_id) group by all
"""


def agent_calls(state: State) -> pl.DataFrame:
    counts = {"before": "calls_before", "after": "calls_after", "stale": "stale_calls", "recorded": "recorded"}
    calls = state.tally.pivot("calls", {"decision_id": pl.String}, counts)
    schema = {"model_hash": pl.String, "recorded_id": pl.String, "decision_id": pl.String, "calls": pl.Int64}
    names = pl.DataFrame(state.tally.rows("recorded_as"), schema, orient="row").drop("calls")
    with PricedSession.open(state.job.source) as session:
        replayed = state.scan("traces").filter(pl.col("status") != "unreplayable").select("trace_id")
        session.register("_replayed", replayed.collect().to_arrow())
        recorded = session.frame(_RECORDED).join(names, on=["model_hash", "recorded_id"], nulls_equal=True)
    priced = recorded.group_by("decision_id").agg(pl.col("cost", "priced").sum())
    # Calls with no price are in no cost, on either side.
    each = pl.when(pl.col("priced") > 0).then(pl.col("cost") / pl.col("recorded"))
    before, after = (
        pl.when(pl.col(n) == 0).then(0.0).otherwise(each * pl.col(n)) for n in ("calls_before", "calls_after")
    )
    return (
        calls.join(priced, on="decision_id", how="left")
        .with_columns(
            cost_before_usd=before,
            cost_after_usd=after,
            cost_delta_usd=after - before,
            unpriced_calls=pl.col("recorded") - pl.col("priced").fill_null(0),
        )
        .drop("recorded", "cost", "priced")
        .sort("decision_id")
    )
