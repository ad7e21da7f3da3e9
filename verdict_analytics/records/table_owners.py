"""Which decision or BKM a table's run belongs to.

A table annotates the node of its owner, except when it is called from FEEL text. It then annotates the root or a
service, and its owner is the one decision or BKM of the model whose callable table fits what the run recorded.
"""

UNKNOWN_OWNER = "(called from FEEL)"
# Under these a table collects all its matches, so that having none is an answer and not a gap in the rules.
COLLECTING = ("C", "R", "O", "C#", "C+", "C<", "C>")
COLLECTING_POLICIES = str(COLLECTING)  # the same, as SQL

_ANNOTATED = "if(run_kind in ('evaluation', 'decisionService'), null, run_decision)"

# A row for each way in which a run can describe its table. A cached call records no policy, count or rule.
TABLE_KEYS = """
select
  model_hash, annotated, policy, size, a_rule, count(distinct decision_id) = 1 as is_certain,
  max(decision_id) as decision_id, max(decision_name) as decision_name, max(table_index) as table_index,
  bool_or(nested or called_from_feel) as hides_runs
from (select *, unnest(if(called_from_feel, [decision_id, null], [decision_id])) as annotated from (
  select *, unnest([hit_policy, null]) as policy from (
    select *, unnest([rule_count, null]) as size from (select *, unnest([rule_id, null]) as a_rule from rules))))
group by model_hash, annotated, policy, size, a_rule"""

# `_table_owner(model_hash, node_kind, decision_id, hit_policy, rule_count, matched_rules[1])` is a table of one row,
# for a lateral join: `owner`, `called_from_feel`, `collects`, `owner_name`, `table_index` and `hides_runs`.
# Where one decision holds several tables that fit, the last overwrote the annotations of the others.
TABLE_OWNER = f"""
create temp macro _table_owner(run_hash, run_kind, run_decision, run_policy, run_size, run_rule) as table
select
  coalesce({_ANNOTATED}, max(k.decision_id) filter (k.is_certain), '{UNKNOWN_OWNER}') as owner,
  {_ANNOTATED} is null as called_from_feel,
  run_policy in {COLLECTING_POLICIES} as collects,
  max(k.decision_name) filter (k.is_certain) as owner_name,
  max(k.table_index) filter (k.is_certain) as table_index,
  coalesce(bool_or(k.hides_runs), false) as hides_runs
from _table_keys as k
where k.model_hash = run_hash and k.annotated is not distinct from {_ANNOTATED}
  and k.policy is not distinct from run_policy and k.size is not distinct from run_size
  and k.a_rule is not distinct from run_rule"""
