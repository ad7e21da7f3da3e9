-- Each agent node that asked, or may have asked, an LLM. A fallback's re-run of an agent asks again, so it counts.
-- store/agent_calls.py works out the same rows and keys when nodes are written.
select
  xor(('0x' || trace_id[:16])::ubigint, node_id::ubigint) as key,
  trace_id,
  node_id,
  trace_started_at,
  model_id,
  model_hash,
  decision_id,
  decision_name,
  coalesce(started_at, trace_started_at) as "timestamp",
  duration_ns,
  nullif(agent_model, '') as model,
  -- Verdict leaves out a count of zero, which the total then reveals.
  coalesce(agent_tokens_in, if(agent_tokens_total >= agent_tokens_out, agent_tokens_total - agent_tokens_out, null))
    as tokens_in,
  coalesce(agent_tokens_out, if(agent_tokens_total >= agent_tokens_in, agent_tokens_total - agent_tokens_in, null))
    as tokens_out,
  prompt_digest,
  xor(('0x' || substr(prompt_digest, 8, 16))::ubigint, ('0x' || substr(prompt_digest, 56, 16))::ubigint) as prompt_key,
  agent_session_ref as session_ref,
  coalesce(agent_attempts, 1) as attempts,
  error is not null or agent_error is not null or fallback_used as failed,
  fallback_used
from {nodes}
where node_kind = 'agentDecision'
  and coalesce(
    agent_attempts > 0,
    -- With no count of attempts: not if it never started, nor if a binding failed before the call.
    coalesce(output, error, agent_error, agent_model, agent_tokens_in::varchar, agent_tokens_out::varchar) is not null
      and not contains(coalesce(error, agent_error, ''), 'VERDICT_EVAL_005')
  )
