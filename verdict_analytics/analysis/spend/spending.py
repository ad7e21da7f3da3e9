"""What the bill pays for: decisions, outcomes, waste, and the same traffic on another model."""

import numpy as np
import polars as pl

from verdict_analytics.analysis.ranked_values import Scale
from verdict_analytics.costs.caveats import warn_of_doubtful_costs
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.records import caveats
from verdict_analytics.records.case_table.values import Values
from verdict_analytics.records.cases.columns import cases_by_model, outputs_named
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.store.database import instant, literal
from verdict_analytics.store.source import Source
from verdict_analytics.times import LATEST

COST = "count(*) as calls, round(fsum(cost_usd), 10) as cost_usd, count(*) - count(cost_usd) as unpriced_calls"
NO_OUTPUT = "(no output)"

_PER_DECISION = f"""
with spent as (select model_id, decision_id, {COST} from _calls group by all),
runs as (
  select model_id, decision_id, count(*) as evaluations from nodes
  where node_kind = 'agentDecision' and not is_rerun group by all
)
select model_id, decision_id, evaluations, calls, cost_usd, unpriced_calls,
  cost_usd / evaluations as cost_per_evaluation_usd
from spent left join runs using (model_id, decision_id)
order by cost_usd desc nulls last, model_id, decision_id
"""
_PER_TRACE = """
select trace_id, count(*) as calls, sum(cost_usd) as cost_usd, count(*) - count(cost_usd) as unpriced_calls
from _calls group by all
"""
# A call that failed left no answer to reuse, so asking again after it is no waste.
_NUMBERED = """
select *, count(*) filter (not failed) over (
  partition by prompt_digest, provider, model order by "timestamp", trace_id, node_id, statement_id, event_id
  rows between unbounded preceding and 1 preceding) > 0 as is_repeat
from _calls semi join (select prompt_digest from _calls group by all having count(*) > 1) using (prompt_digest)
"""
_WASTE = f"""
with calls as (
  select *, cost_usd / greatest(attempts - unrecorded_attempts, 1) as attempt_usd from _calls
), dearest as (
  select model_id, decision_id, max(attempt_usd) as dearest_usd from calls group by all
), wasted as (
  select if(fallback_used, 'fallback', 'failed') as kind, cost_usd from calls where failed or fallback_used
  union all
  select 'repeated_prompts', cost_usd from ({_NUMBERED}) where is_repeat
  union all
  select 'unrecorded_retries',
    unrecorded_attempts * if(coalesce(tokens_in, tokens_out) is null, dearest_usd, attempt_usd)
  from calls left join dearest using (model_id, decision_id)
  where unrecorded_attempts > 0 and (attempts > 1 or failed)
), kinds(place, kind, explanation) as (values
  (1, 'fallback', 'the fallback decision stood in, so the answer was not used'),
  (2, 'failed', 'the agent failed, and nothing stood in'),
  (3, 'repeated_prompts', 'the same model had already answered the same prompt'),
  (4, 'unrecorded_retries', 'not in the bill: an upper bound for attempts whose tokens no record has')
)
select kind, coalesce(w.calls, 0) as calls, if(w.calls is null, 0, w.cost_usd) as cost_usd,
  coalesce(unpriced_calls, 0) as unpriced_calls,
  if(w.calls is null, 0, w.cost_usd) / (select nullif(fsum(cost_usd), 0) from calls) as cost_share, explanation
from kinds left join (select kind, {COST} from wasted group by all) as w using (kind)
order by place
"""
_REPEATED = f"""
select prompt_digest, min(decision_id) as decision_id, provider, model, count(*) as calls,
  count(*) filter (is_repeat) as repeats, round(fsum(cost_usd) filter (is_repeat), 10) as repeat_cost_usd,
  repeats - count(cost_usd) filter (is_repeat) as unpriced_repeats,
  nullif(count(distinct output) filter (not failed), 0) as distinct_answers,
  min("timestamp") as first_seen, max("timestamp") as last_seen, min(trace_id) as example_trace_id
from ({_NUMBERED})
left join (select trace_id, node_id, output from nodes where node_kind = 'agentDecision') using (trace_id, node_id)
group by prompt_digest, provider, model
having repeats > 0
order by repeat_cost_usd desc nulls last, repeats desc, prompt_digest, provider, model
"""
_REPRICED = """
select
  was_provider as provider, was_model as model, count(*) as calls, coalesce(sum(was_in), 0)::bigint as tokens_in,
  coalesce(sum(tokens_out), 0)::bigint as tokens_out, round(fsum(was_usd), 10) as cost_usd,
  round(fsum(p.cost_usd), 10) as repriced_usd, round(fsum(p.cost_usd - was_usd), 10) + 0 as change_usd,
  count(*) - count(was_usd) as unpriced_calls, count(*) - count(p.cost_usd) as unrepriced_calls
from ({priced}) as p group by all order by all
"""


def read_calls(session: PricedSession, columns: str) -> None:
    """Makes `_calls`, the ledger worked out once, and warns of what `token_cost` would show in a column."""
    sql = f"select cost_usd, possible_duplicate, {columns} from llm_calls"
    session.register("_calls", session.arrow(session.reading_named_columns(sql)))
    caveats.warn_of_gaps(session)
    caveats.warn_of_impossible_values(session)
    warn_of_doubtful_costs(session)
    [(doubtful,)] = session.rows("select count(*) from _calls where possible_duplicate")
    if doubtful:
        warn(f"{counted(doubtful, 'call')} may be recorded twice, and are all counted. `reconcile` lists them.")


def cost_per_decision(source: Source) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        read_calls(session, "model_id, decision_id")
        return session.frame(_PER_DECISION)


def cost_per_outcome(source: Source, decision_id: str | None) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        read_calls(session, "trace_id")
        spent = session.frame(_PER_TRACE)
        if untraced := int(spent.filter(pl.col("trace_id").is_null())["calls"].sum()):
            warn(f"Left out: {counted(untraced, 'LLM call')} with no trace, and so with no outcome.")
        warn_of_gaps(session)
        frames = []
        for model, outputs in outputs_named(cases_by_model(session), decision_id).items():
            traces = pl.DataFrame({"trace_id": pl.Series(model.trace("trace_id")), "model_id": model.model_id})
            traces = traces.join(spent, "trace_id", "left", maintain_order="left")
            leaves = [leaf for output in reversed(outputs) for leaf in output.leaves()]
            frames += [_by_outcome(traces, leaf.name, model.values(leaf)) for leaf in leaves]
    nothing = spent.clear().with_columns(model_id=pl.lit(None, pl.String))
    return pl.concat(frames or [_by_outcome(nothing, "", Values.not_recorded(0))])


def _by_outcome(traces: pl.DataFrame, name: str, values: Values) -> pl.DataFrame:
    scale = Scale.of_values(values)
    counts = scale.counts(scale.codes >= 0)
    places, names = scale.bins(counts, counts)
    bins = pl.Series("bin", np.append(places, len(names))[scale.codes])
    calls, unpriced = pl.sum("calls"), pl.sum("unpriced_calls")
    cost = pl.when((calls > unpriced) | (calls == 0)).then(pl.sum("cost_usd").round(10))
    groups = traces.with_columns(bins).group_by("model_id", "bin")
    totals = groups.agg(traces=pl.len().cast(pl.Int64), calls=calls, cost_usd=cost, unpriced_calls=unpriced).sort("bin")
    return totals.select(
        "model_id",
        pl.lit(name).alias("decision_id"),
        pl.Series("outcome", [*names, NO_OUTPUT]).gather(totals["bin"]),
        pl.exclude("model_id", "bin"),
        cost_per_trace_usd=pl.col("cost_usd") / pl.col("traces"),
    )


def cost_waste(source: Source) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        _read_prompted(session, "model_id, tokens_in, tokens_out, attempts, unrecorded_attempts, fallback_used")
        return session.frame(_WASTE)


def repeated_prompts(source: Source) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        _read_prompted(session, "")
        return session.frame(_REPEATED)


def _read_prompted(session: PricedSession, more: str) -> None:
    order = '"timestamp", trace_id, node_id, statement_id, event_id'
    read_calls(session, f"{order}, decision_id, provider, model, prompt_digest, failed, {more}")
    [(count,)] = session.rows("select count(*) from _calls where prompt_digest is null")
    if count:
        warn(f"{counted(count, 'LLM call')} recorded no prompt or digest, so repeats among them cannot be seen.")


def reprice(source: Source, model: str, provider: str | None) -> pl.DataFrame:
    target = f"{literal(provider) if provider else 'null::varchar'} as provider, {literal(model)} as model"
    cached, names = "cache_read_tokens, cache_write_tokens", [(provider, model)]
    calls = f"""
        select "timestamp", if(unpriced_reason = 'cached tokens above input', null, c.tokens_in) as tokens_in,
          tokens_out, {cached}, {target}, c.provider as was_provider, c.model as was_model, c.tokens_in as was_in,
          cost_usd as was_usd
        from _calls as c"""
    with PricedSession.open(source) as session:
        counts = "1 as tokens_in, 1 as tokens_out, 0 as cache_read_tokens, 0 as cache_write_tokens"
        probe = f'select {instant(LATEST)} as "timestamp", {counts}, {target}'
        [(reason,)] = session.rows(f"select unpriced_reason from ({session.priced(probe, names)})")
        if reason:
            remedy = "Name its provider" if reason == "no provider" else "Check the name"
            raise VerdictAnalyticsError(
                f"No price is known for {model!r}{f' from {provider!r}' if provider else ''}. {remedy}, or give its "
                "price with `prices` (--prices)."
            )
        read_calls(session, f'"timestamp", provider, model, tokens_in, tokens_out, {cached}, unpriced_reason')
        return session.frame(_REPRICED.format(priced=session.priced(calls, names)))
