-- How often each rule matched, per model version, with the rules that never did.
-- by: day, week, month
--
-- position, conditions, outputs, annotation: the rule as written; null where its model is not in the archive.
-- hits: appearances in matched_rules. Under PRIORITY a rule can match and still lose.
-- evaluations: runs of the rule's table. A fallback's re-run is not one.
-- lower_bound: the table is nested, cached or called from FEEL text, so some of its runs left no record.
-- dead: its table ran, every run was recorded, and it never matched.
with patterns as (
  select
    /*by*/ /*end*/
    model_id,
    model_hash,
    node_kind,
    decision_id,
    hit_policy,
    rule_count,
    matched_rules,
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
  select p.* replace (fit.owner as decision_id), fit.table_index
  from patterns as p,
    lateral _table_owner(p.model_hash, p.node_kind, p.decision_id, p.hit_policy, p.rule_count, p.matched_rules[1]) as fit
),
versions as (
  select distinct /*by*/ /*end*/ model_hash
  from (
    select *, started_at::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
    from traces
  )
),
-- Three kinds of row: a table's runs, a rule's hits, and a rule as written.
facts as (
  select /*by*/ /*end*/ model_id, model_hash, decision_id, table_index, runs, hides_runs from placed
  union all by name
  select /*by*/ /*end*/ model_id, model_hash, decision_id, table_index, unnest(matched_rules) as rule_id, runs as hits
  from placed
  union all by name
  select
    /*by*/ /*end*/ model_id, model_hash, decision_id, table_index, rule_id, nested or called_from_feel as hides_runs,
    {'position': position, 'name': decision_name, 'conditions': conditions, 'outputs': outputs, 'note': annotation} as text
  from rules join versions using (model_hash)
),
totals as (
  select
    /*by*/ /*end*/ model_id, model_hash, decision_id, table_index, rule_id,
    min(text) as text, coalesce(sum(hits), 0) as hits, sum(runs) as runs, bool_or(hides_runs) as hides_runs
  from facts
  group by all
)
select
  /*by*/ /*end*/
  model_id,
  model_hash,
  decision_id,
  text.name as decision_name,
  rule_id,
  text.position as position,
  text.conditions as conditions,
  text.outputs as outputs,
  text.note as annotation,
  hits::bigint as hits,
  coalesce(sum(runs) over same_table, 0)::bigint as evaluations,
  hits / nullif(evaluations, 0) as hit_rate,
  coalesce(bool_or(hides_runs) over same_table, false) as lower_bound,
  hits = 0 and evaluations > 0 and not lower_bound as dead
from totals
window same_table as (partition by /*by*/ /*end*/ model_id, model_hash, decision_id, table_index)
qualify rule_id is not null
order by /*by*/ /*end*/ model_id, model_hash, table_index, decision_id, position, rule_id
