-- One row per event id. Should two copies disagree, the choice does not depend on which came first.
select * exclude (copy_id)
from _event_copies
qualify row_number() over (partition by session_id, event_id order by copy_id) = 1
