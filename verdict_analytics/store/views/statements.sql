-- A bare statement is hidden by an enveloped one with the same field values, whichever came first. Written as two
-- halves, so that an archive with no bare statement compares no content.
with bare as (from _statement_copies where not enveloped)
select * exclude (content_id) from _statement_copies where enveloped
union all
select * exclude (content_id) from bare
anti join (from _statement_copies semi join bare using (content_id) where enveloped) using (content_id)
