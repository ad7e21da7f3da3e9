-- Each attempt in a journal that no node accounts for. One with no tokens that fits several nodes is already among
-- their attempts.
select 'journal' as source, a.* exclude (event_id), event_id as attempt_id, 1 as attempts, false as fallback_used
from _attempts as a
anti join _own_attempts using (event_id)
anti join (from _attempt_owners where trace_id is not null or not has_tokens) using (event_id)
