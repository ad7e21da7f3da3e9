"""The ledger: call records joined so that each LLM call has one row, whichever systems recorded it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from verdict_analytics.costs import call_records
from verdict_analytics.costs.call_records import CACHED, TOKENS
from verdict_analytics.costs.model_names import comparable_name
from verdict_analytics.costs.pairing import pair
from verdict_analytics.store.manifest import Manifest
from verdict_analytics.store.session import Session

_NO_KEY = pl.lit(None, pl.UInt64)
# The key of a call's record in each source, and of another call that may be the same one.
_KEYS = ("node_key", "treeship_key", "span_key", "twin_key")
_PRICED_BY = ("timestamp", "provider", "model", *TOKENS, *CACHED)
_HAS_NO_PROMPT = pl.col("prompt_key").is_null()


@dataclass(frozen=True)
class Ledger:
    calls: pl.DataFrame
    # Every attempt with known tokens, of each node whose journal tells more than the node's own figure does.
    attempts: pl.DataFrame

    @cached_property
    def names(self) -> list[tuple[str | None, str | None]]:
        """Each provider and model, as recorded."""
        distinct = [rows.select("provider", "model").unique() for rows in (self.calls, self.attempts)]
        return pl.concat(distinct).unique().rows()


# A ledger depends on the archive's parts alone, and a notebook asks many questions of the same parts.
_latest: dict[Manifest, Ledger] = {}
_building = threading.Lock()  # a thread that needs the ledger waits for one that is building it


def is_needed(session: Session) -> bool:
    """False where traces are the only source, since then each agent node is a call as it stands."""
    return any(map(session.count, ("agent_events", "statement_copies", "event_copies", "spans")))


def ledger_of(session: Session) -> Ledger:
    with _building:
        if (ledger := _latest.get(session.manifest)) is None:
            _latest.clear()
            ledger = _latest[session.manifest] = _build(session)
        return ledger


def _build(session: Session) -> Ledger:
    nodes = _keyed(call_records.agent_nodes(session), "node_key")
    treeship = _keyed(call_records.treeship(session), "treeship_key")
    spans = _keyed(call_records.spans(session), "span_key")
    journal, told = call_records.journal(session)

    found = _pairs(nodes, treeship, ["prompt_key"], TOKENS)
    nodes, treeship = _merged(nodes, treeship, found, filled=["provider", "model", *TOKENS, "treeship_key"])
    calls = pl.concat([nodes, treeship, _keyed(journal, None)])
    twins = _treeship_twins(calls, treeship, told) if treeship.height else []
    if spans.height:
        found = _pairs_by_usage(calls, spans)
        # A span has the name that the provider answered with, which is the one on the invoice.
        calls, spans = _merged(calls, spans, found, filled=[*CACHED, "span_key"], replaced=["provider", "model"])
        twins += _span_twins(calls, spans)
        calls = pl.concat([calls, spans])
    if twins:
        marks = pl.concat(twins).group_by("key").agg(pl.min("twin_key"))
        calls = calls.drop("twin_key").join(marks, on="key", how="left", maintain_order="left")
    attempts = _attempts(calls, told)
    if attempts.height:
        calls = calls.filter(pl.col("owner_key").is_null())
    return Ledger(calls.select("source", *_PRICED_BY, "attempts", "failed", "fallback_used", *_KEYS), attempts)


def _keyed(records: pl.DataFrame, own_key: str | None) -> pl.DataFrame:
    return records.with_columns(**{name: pl.col("key") if name == own_key else _NO_KEY for name in _KEYS})


def _pairs(left: pl.DataFrame, right: pl.DataFrame, equal: Sequence[str], agreeing: Sequence[str] = ()) -> pl.DataFrame:
    sides = (side.select(*equal, *agreeing, at=pl.col("timestamp").to_physical(), tie="key") for side in (left, right))
    return pair(next(sides), next(sides), equal, agreeing)


def _pairs_by_usage(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """Records whose token counts agree, and whose models agree once dates and hosts are removed."""

    def named(records: pl.DataFrame) -> pl.DataFrame:
        models = records["model"].unique().drop_nulls().to_list()
        plain = {model: comparable_name(model) for model in models} if left.height and right.height else {}
        name = pl.col("model").cast(pl.String).replace_strict(plain, default=None, return_dtype=pl.String)
        return records.with_columns(model=name if plain else pl.lit(None, pl.String))

    return _pairs(named(left), named(right), ["model", *TOKENS])


def _merged(
    calls: pl.DataFrame, records: pl.DataFrame, found: pl.DataFrame, filled: Sequence[str], replaced: Sequence[str] = ()
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The calls with what their paired records add, and the records that found no call."""
    if not found.height:
        return calls, records
    rows = pl.repeat(None, calls.height, dtype=pl.get_index_type(), eager=True).scatter(found["left"], found["right"])
    partners = records.select(*filled, *replaced).select(pl.all().gather(rows))
    calls = calls.with_columns(
        *(pl.coalesce(name, partners[name]) for name in filled),
        *(pl.coalesce(partners[name], name) for name in replaced),
    )
    unpaired = pl.repeat(True, records.height, eager=True).scatter(found["right"].sort(), False)
    return calls, records.filter(unpaired)


def _attempts(calls: pl.DataFrame, told: pl.DataFrame) -> pl.DataFrame:
    if not told.height:
        return calls.select("node_key", *_PRICED_BY).clear()
    nodes = calls.join(told, left_on="node_key", right_on="owner_key")
    has_tokens = pl.any_horizontal(pl.col(TOKENS).is_not_null())
    last = nodes.filter(has_tokens, pl.col("attempts_told") < pl.col("attempts"))
    owners = nodes.select(owner_key="node_key", node_provider="provider", node_model="model")
    earlier = calls.join(owners, on="owner_key").with_columns(
        node_key="owner_key",
        provider=pl.coalesce("provider", "node_provider"),
        model=pl.coalesce("model", "node_model"),
    )
    return pl.concat([rows.select("node_key", *_PRICED_BY) for rows in (earlier, last)])


def _treeship_twins(calls: pl.DataFrame, unpaired: pl.DataFrame, told: pl.DataFrame) -> list[pl.DataFrame]:
    """Calls whose model, tokens and time agree, where nothing can prove them the same or different."""
    columns = ("key", "timestamp", "model", *TOKENS, "prompt_key")
    # A statement may also describe one attempt of several, or their sum.
    sums = (
        _attempts(calls, told)
        .group_by(key="node_key")
        .agg(pl.min("timestamp"), pl.col("model").sort_by("timestamp").last(), pl.sum(*TOKENS), count=pl.len())
        .filter(pl.col("count") > 1)
        .with_columns(prompt_key=_NO_KEY)
    )
    verdict = calls.select(pl.coalesce("owner_key", "key").alias("key"), *columns[1:], "treeship_key")
    verdict = verdict.filter(
        pl.col("treeship_key").is_null(), pl.col("tokens_in").is_in(unpaired["tokens_in"].implode())
    )
    verdict = pl.concat([verdict.select(columns), sums.select(columns)])
    twins = []
    for ours, theirs in ((_HAS_NO_PROMPT, pl.lit(True)), (~_HAS_NO_PROMPT, _HAS_NO_PROMPT)):
        twins += _twins(verdict.filter(ours), unpaired.filter(theirs))
        unpaired = unpaired.join(twins[-1], on="key", how="anti")
    # An event names its statement by the signed id, which a bare copy of that statement lacks.
    return twins + _twins(unpaired.filter("is_bare"), unpaired.filter("is_stray_mirror"))


def _span_twins(calls: pl.DataFrame, unpaired: pl.DataFrame) -> list[pl.DataFrame]:
    """Anthropic's own input count leaves cached tokens out, and a node or statement may have copied that count."""
    if not calls.height:
        return []
    cached = pl.sum_horizontal(CACHED)
    uncached = unpaired.filter(cached > 0).with_columns(tokens_in=pl.col("tokens_in") - cached)
    others = calls.filter(pl.col("span_key").is_null()).with_columns(key=pl.coalesce("owner_key", "key"))
    return _twins(others, uncached)


def _twins(left: pl.DataFrame, right: pl.DataFrame) -> list[pl.DataFrame]:
    """The `key` and `twin_key` of the left records that have a twin, and then of the right ones."""
    found = _pairs_by_usage(left, right)
    ours, theirs = left["key"][found["left"]], right["key"][found["right"]]
    return [pl.DataFrame({"key": ours, "twin_key": theirs}), pl.DataFrame({"key": theirs, "twin_key": ours})]
