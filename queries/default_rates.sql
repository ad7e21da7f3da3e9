-- How often no rule of a table matched: with the table's default used, and with no default to use.
-- by: day, week, month
--
-- These are not loan defaults. evaluations leaves out a fallback's re-run.
-- defaulted: nothing matched, and the table's default was used.
-- unmatched: nothing matched and there is no default, so the result was null or empty.
-- empty: those of `unmatched` in which the table collects all its matches. Finding none is one of its answers.
-- gaps: `defaulted` and `unmatched` together, except in a table that collects all its matches, which has no gaps.
-- lower_bound: the table is nested, cached or called from FEEL text, so some of its runs left no record.
with patterns as (
  select
    /*by*/ /*end*/
    model_id,
    model_hash,
    node_kind,
    decision_id,
    decision_name,
    hit_policy,
    rule_count,
    matched_rules[1] as a_rule,
    len(matched_rules) = 0 as no_match,
    defaulted,
    cache_hit or (node_kind <> 'decisionTable' and invoked_bkm is null) as hides_runs,
    sum(if(hit_policy is null, 0, runs)) as runs
  from (
    select *, period_start::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
    from table_runs
  )
  group by all
),
-- A table called from FEEL text annotates the root or a service, so `_table_owner` finds whose it is.
placed as (
  select
    p.* replace (p.hides_runs or fit.hides_runs as hides_runs, fit.owner as decision_id),
    coalesce(if(fit.called_from_feel, null, p.decision_name), fit.owner_name) as name,
    fit.collects
  from patterns as p,
    lateral _table_owner(p.model_hash, p.node_kind, p.decision_id, p.hit_policy, p.rule_count, p.a_rule) as fit
),
totals as (
  select
    /*by*/ /*end*/
    model_id,
    model_hash,
    decision_id,
    max(name) as decision_name,
    sum(runs)::bigint as evaluations,
    -- An earlier nested table can leave `defaulted` behind, so it counts only where nothing matched.
    coalesce(sum(runs) filter (defaulted and no_match is not false), 0)::bigint as defaulted,
    coalesce(sum(runs) filter (no_match and not defaulted), 0)::bigint as unmatched,
    coalesce(sum(runs) filter (no_match and not defaulted and collects), 0)::bigint as empty,
    coalesce(sum(runs) filter (coalesce(no_match, defaulted) and not collects), 0)::bigint as gaps,
    bool_or(hides_runs) as lower_bound
  from placed
  group by all
)
select
  * exclude (lower_bound, empty, gaps),
  defaulted / evaluations as default_rate,
  unmatched / evaluations as unmatched_rate,
  lower_bound,
  empty,
  gaps
from totals
where evaluations > 0
order by /*by*/ /*end*/ model_id, model_hash, decision_id
