"""Which records are the same inference. Always worked out on the whole archive, so that no filter changes a pair."""

from collections.abc import Callable

import polars as pl

from verdict_analytics.costs.pairing import pair
from verdict_analytics.store.session import Session

_TOKENS = ("tokens_in", "tokens_out")
_AT = 'epoch_ns("timestamp")'


def own_attempts(session: Session) -> pl.DataFrame:
    """The journal event that each node's own figure repeats: the last one that reported tokens."""
    shared = "decision_name, session_ref, model, coalesce(tokens_in, 0) tokens_in, coalesce(tokens_out, 0) tokens_out"
    known = "coalesce(tokens_in, tokens_out) is not null"
    events = session.frame(f"select event_id, {_AT} as at, hash(event_id) tie, {shared} from _attempts where {known}")
    ended = f"{_AT} + least(duration_ns, 86400e9::bigint)"
    nodes = session.frame(
        f"select trace_id, node_id, {ended} as at, hash(trace_id, node_id) tie, {shared} from _all_agent_nodes "
        f"where {known} and {'true' if events.height else 'false'}"
    )
    found = pair(nodes, events, _TOKENS, ["decision_name", "session_ref", "model"])
    return nodes[found["left"], ["trace_id", "node_id"]].with_columns(events["event_id"][found["right"]])


def attempt_owners(session: Session) -> pl.DataFrame:
    return session.frame(f"from _fitted_attempts where {'true' if session.count('agent_events') else 'false'}")


def pairs(session: Session) -> pl.DataFrame:
    """Each agent node with the statement about the same prompt."""
    shared = f"{_AT} as at, hash(prompt_digest) digest, tokens_in, tokens_out"
    records = session.frame(
        f"select record, hash(record) tie, {shared} from _treeship_calls where prompt_digest is not null"
    )
    nodes = session.frame(
        f"select trace_id, node_id, hash(trace_id, node_id) tie, {shared} from _all_agent_nodes "
        f"where prompt_digest is not null and {'true' if records.height else 'false'}"
    )
    found = pair(nodes, records, ["digest"], _TOKENS)
    return nodes[found["left"], ["trace_id", "node_id"]].with_columns(records["record"][found["right"]])


def twins(session: Session) -> pl.DataFrame:
    """Unpaired calls whose model, tokens and time agree, where nothing can prove them the same or different.

    Each has a row, keyed by `record` or by `verdict_id` and `node_id`, in which `twin` names the other.
    """
    shared = f"{_AT} as at, lower(model) model, tokens_in, tokens_out"
    records = session.frame(
        f"select record, hash(record) tie, {shared}, prompt_digest is null blind, is_bare, is_stray_mirror "
        "from _treeship_calls anti join _pairs using (record) where model is not null and tokens_in + tokens_out >= 0"
    )
    session.register("_unpaired", records.select("model", *_TOKENS))
    # A statement may also describe one attempt of several, or their sum.
    calls = session.frame(f"""
        select *, hash(verdict_id, node_id) tie from (
          select trace_id verdict_id, node_id, {shared}, prompt_digest is null blind
          from _all_agent_nodes anti join _pairs using (trace_id, node_id)
          union all
          select attempt_id, -1, {shared}, true from _journal_calls
          union all
          select trace_id, node_id, {shared}, true from _attempt_owners join _attempts using (event_id)
          where trace_id is not null
          union all
          select trace_id, node_id, min({_AT}), max(lower(model)), sum(tokens_in), sum(tokens_out), true
          from _recorded_attempts group by all having count(*) > 1
        ) semi join _unpaired using (model, tokens_in, tokens_out) where {"true" if records.height else "false"}""")
    rows = []
    for ours, theirs in ((pl.col("blind"), pl.lit(True)), (~pl.col("blind"), pl.col("blind"))):
        left, right = _alike(calls.filter(ours), records.filter(theirs))
        rows.append(left.select("verdict_id", "node_id", twin=right["record"]))
        rows.append(right.select("record", twin=left["verdict_id"]))
        records = records.join(right, on="record", how="anti")
    # An event names its statement by the signed id, which a bare copy of that statement lacks.
    left, right = _alike(records.filter("is_bare"), records.filter("is_stray_mirror"))
    rows += [left.select("record", twin=right["record"]), right.select("record", twin=left["record"])]
    return pl.concat(rows, how="diagonal").group_by("verdict_id", "node_id", "record").agg(pl.col("twin").min())


def _alike(left: pl.DataFrame, right: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    found = pair(left, right, ["model", *_TOKENS])
    return left[found["left"]], right[found["right"]]


LINKS: dict[str, Callable[[Session], pl.DataFrame]] = {
    "_own_attempts": own_attempts,
    "_attempt_owners": attempt_owners,
    "_pairs": pairs,
    "_twins": twins,
}
