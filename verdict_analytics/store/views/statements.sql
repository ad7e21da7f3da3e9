-- A bare statement is hidden by an enveloped one with the same field values, whichever came first.
select * exclude (content_id)
from _statement_copies
where enveloped or content_id not in (select content_id from _statement_copies where enveloped)
