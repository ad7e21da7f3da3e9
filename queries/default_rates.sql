-- How often no rule of a table matched: with the table's default used, and with no default to use.
-- by: day, week, month
--
-- These are not loan defaults. evaluations leaves out a fallback's re-run.
-- defaulted: no rule matched, and the table's default was used.
-- unmatched: no rule matched and there is no default, so the result was null or empty.
-- lower_bound: the table is nested, cached or called from FEEL text, so some of its runs left no record.
with patterns as (
  select
    /*by*/ /*end*/
    model_id,
    model_hash,
    -- A table called from FEEL text annotates the root or a service, not its owner.
    if(node_kind in ('evaluation', 'decisionService'), null, decision_id) as owner,
    if(owner is null, null, decision_name) as owner_name,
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
tables as (
  select model_hash, decision_id, decision_name, hit_policy, rule_count, nested, called_from_feel, list(rule_id) as rule_ids
  from rules
  group by all
),
placed as (
  select
    p.* replace (p.hides_runs or coalesce(fit.hides_runs, false) as hides_runs),
    coalesce(p.owner, if(fit.owners = 1, fit.decision_id, null), '(called from FEEL)') as decision_id,
    coalesce(p.owner_name, if(fit.owners = 1, fit.decision_name, null)) as name
  from patterns as p, lateral (
    select
      count(distinct t.decision_id) as owners, max(t.decision_id) as decision_id, max(t.decision_name) as decision_name,
      bool_or(t.nested or t.called_from_feel) as hides_runs
    from tables as t
    where t.model_hash = p.model_hash
      and coalesce(t.decision_id = p.owner, t.called_from_feel)
      and coalesce(t.hit_policy = p.hit_policy, true)
      and coalesce(t.rule_count = p.rule_count, true)
      and coalesce(list_contains(t.rule_ids, p.a_rule), true)
  ) as fit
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
    bool_or(hides_runs) as lower_bound
  from placed
  group by all
)
select
  * exclude (lower_bound),
  defaulted / evaluations as default_rate,
  unmatched / evaluations as unmatched_rate,
  lower_bound
from totals
where evaluations > 0
order by /*by*/ /*end*/ model_id, model_hash, decision_id
