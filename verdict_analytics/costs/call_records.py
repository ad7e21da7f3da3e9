"""The table of call records: what each source says of each LLM call, in one shape. A new source is a reader here.

A record holds only what counting and pricing need, and a 64-bit key by which its ids and texts are found when a
query asks for them. Records are always read from the whole archive, so that no filter changes which are one call.
"""

import numpy as np
import numpy.typing as npt
import polars as pl

from verdict_analytics.costs.model_names import comparable_name
from verdict_analytics.costs.pairing import pair
from verdict_analytics.costs.sql_files import view
from verdict_analytics.store.session import Session

TOKENS = ("tokens_in", "tokens_out")
CACHED = ("cache_read_tokens", "cache_write_tokens")
RECORD = pl.Schema(
    {
        "source": pl.Categorical(),
        "key": pl.UInt64(),
        "timestamp": pl.Datetime("ns", "UTC"),
        "provider": pl.Categorical(),
        "model": pl.Categorical(),
        **dict.fromkeys((*TOKENS, *CACHED, "attempts"), pl.Int64()),
        "failed": pl.Boolean(),
        "fallback_used": pl.Boolean(),
        "prompt_key": pl.UInt64(),  # a hash of the prompt's digest
        "owner_key": pl.UInt64(),  # of a journal's attempt: the agent node that made it
        "is_bare": pl.Boolean(),  # a statement without its envelope
        "is_stray_mirror": pl.Boolean(),  # an event that names a statement which the archive lacks
    }
)
_DEFAULTS = {"attempts": 1, "failed": False, "fallback_used": False, "is_bare": False, "is_stray_mirror": False}
_SAME_START_NS = 10**9
_SHARED = 'key, "timestamp", model, tokens_in, tokens_out'


def agent_nodes(session: Session) -> pl.DataFrame:
    columns = f"{_SHARED}, attempts, failed, fallback_used, prompt_key"
    stored = {part.name for part in session.manifest.parts if part.table == "agent_calls"}
    sql = f"select {columns} from (select *, node_key as key from _all_agent_calls)"
    if lacking := [part for part in session.parts("nodes", selected=False) if part.name not in stored]:
        sql += f" union all select {columns} from ({view('agent_nodes', nodes=session.scan('nodes', lacking))})"
    return _records(session.frame(sql), "trace")


def treeship(session: Session) -> pl.DataFrame:
    """Statements, and the events that mirror none."""
    if not (session.count("statement_copies") or session.count("event_copies")):
        return RECORD.to_frame()
    columns = f"source, {_SHARED}, provider, prompt_key, is_bare, is_stray_mirror"
    return _records(session.frame(f"select {columns} from _treeship_records"))


def journal(session: Session) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The attempts in Nexus journals that no node's own figure repeats, and how many of them each node made."""
    if not session.count("agent_events"):
        return RECORD.to_frame(), pl.DataFrame(schema={"owner_key": pl.UInt64, "attempts_told": pl.Int64})
    session.register("_own_attempts", _own_attempts(session).to_arrow())
    attempts = _records(session.frame(view("fitted_attempts")), "journal")
    told = attempts.drop_nulls("owner_key").group_by("owner_key").agg(attempts_told=pl.len().cast(pl.Int64))
    return attempts.filter(pl.col("owner_key").is_null() | pl.col("tokens_in").is_not_null()), told


def spans(session: Session) -> pl.DataFrame:
    """The spans that are calls: those that may be one, and have no descendant that may be."""
    if not session.count("spans"):
        return RECORD.to_frame()
    columns = f"{_SHARED}, provider, {', '.join(CACHED)}, failed, hash(parent_key) as parent"
    columns += ", if(parent_key is not null and instrumentation is not null, hash(instrumentation), null) as writer"
    every = session.frame(f"select {columns} from (select *, hash(span_key) as key from _all_spans)")
    rows = every.select("key").with_row_index()
    parents = every.select("parent").join(rows, left_on="parent", right_on="key", how="left", maintain_order="left")
    may_be_call = every["timestamp"].is_not_null().to_numpy()
    is_above_a_call = _ancestors(parents["index"].cast(pl.Int64).fill_null(-1).to_numpy(), may_be_call)
    return _records(_without_repeats(every.filter(may_be_call & ~is_above_a_call)), "span")


def _without_repeats(calls: pl.DataFrame) -> pl.DataFrame:
    """Two instrumentations of one client each write a span for a call, side by side where neither sees the other.

    One instrumentation's spans are never merged, since a program may well ask the same thing twice at once.
    """
    if calls["writer"].drop_nulls().n_unique() < 2:
        return calls
    usage = pl.struct("parent", *TOKENS).hash()
    named = calls.select("key", "writer", "model", *CACHED, usage=usage, at=pl.col("timestamp").to_physical())
    named = named.drop_nulls("writer").filter(pl.col("usage").is_duplicated())
    named = named.filter(pl.col("writer").min().over("usage") != pl.col("writer").max().over("usage"))
    if named.is_empty():
        return calls
    plain = {model: comparable_name(model) for model in named["model"].unique().drop_nulls()}
    model = pl.col("model").replace_strict(plain, default=None, return_dtype=pl.String)
    # The span that stays is the one that tells more of the price, or else the later, which is nearer the provider.
    worth = pl.struct(pl.col("model").is_not_null(), pl.sum_horizontal(CACHED), "at", "key").rank("ordinal")
    named = named.with_columns(model=model, worth=worth, tie="key")
    kept, *others = named.sort("writer").partition_by("writer")
    repeats = []
    for theirs in others:
        found = pair(kept, theirs, ["usage"], ["model"])
        first, second = kept[found["left"]], theirs[found["right"]]
        same, first_stays = (first["at"] - second["at"]).abs() <= _SAME_START_NS, first["worth"] > second["worth"]
        repeats += [first.filter(same & ~first_stays)["key"], second.filter(same & first_stays)["key"]]
        kept = pl.concat([kept, theirs]).filter(~pl.col("key").is_in(pl.concat(repeats).implode()))
    return calls.filter(~pl.col("key").is_in(pl.concat(repeats).implode()))


def _ancestors(parents: npt.NDArray[np.int64], chosen: npt.NDArray[np.bool_]) -> npt.NDArray[np.bool_]:
    """Which rows are above a chosen row. `parents` has each row's parent, or -1."""
    # One more row stands for "no parent" and is its own. Each round doubles how far a jump reaches.
    parents = np.append(parents, -1)
    jumps = parents
    for _ in range(len(parents).bit_length()):
        if (jumps < 0).all():
            break
        jumps = jumps[jumps]
    # A jump that never ends lands on a circle of parents. No real trace has one, and it must not hide its calls.
    parents[jumps[jumps >= 0]] = -1
    above = np.zeros(len(parents), np.bool_)
    above[parents[:-1][chosen]] = True
    while (parents >= 0).any():
        above[parents[above]] = True
        parents = parents[parents]
    return above[:-1]


def _own_attempts(session: Session) -> pl.DataFrame:
    """The journal event that each node's own figure repeats: the last one that reported tokens."""
    names = ["decision_name", "session_ref", "model"]
    shared = f"key, {', '.join(names)}, coalesce(tokens_in, 0) tokens_in, coalesce(tokens_out, 0) tokens_out"
    known = "coalesce(tokens_in, tokens_out) is not null"
    events = session.frame(f'select epoch_ns("timestamp") as at, {shared} from _attempts where {known}')
    ended = 'epoch_ns("timestamp") + least(duration_ns, 86400e9::bigint)'
    nodes = session.frame(f"select {ended} as at, {shared} from _all_agent_nodes where {known}")
    found = pair(nodes.rename({"key": "tie"}), events.rename({"key": "tie"}), TOKENS, names)
    return pl.DataFrame({"node_key": nodes["key"][found["left"]], "attempt_key": events["key"][found["right"]]})


def _records(given: pl.DataFrame, source: str | None = None) -> pl.DataFrame:
    defaults = _DEFAULTS | {"source": source}
    columns = [
        (pl.col(name) if name in given.columns else pl.lit(defaults.get(name))).cast(kind).alias(name)
        for name, kind in RECORD.items()
    ]
    return given.with_columns(columns).select(RECORD.names())
