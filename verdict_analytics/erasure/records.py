"""Erasing the records around a trace: untraced requests, statements, spans' labels and the names of source files."""

import re
from collections.abc import Collection, Iterable

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.erasure.remains import whole_word
from verdict_analytics.store import tombstones
from verdict_analytics.store.parts import read_parts
from verdict_analytics.store.schemas import TABLES, TEXT
from verdict_analytics.store.session import Session
from verdict_analytics.store.transaction import Transaction

# `_erased` holds the ids of the traces that are being erased.
_PAIRED = """
with calls as (from _all_llm_calls where trace_id in (select trace_id from _erased))
select statement_id from calls where statement_id is not null
union
select copy_id from _event_copies semi join (from calls where statement_id is null) using (session_id, event_id)
"""
_ANY_CALL = """
select 1 from nodes where node_kind = 'agentDecision' and trace_id in (select trace_id from _erased) limit 1
"""
_MENTIONING = """
select artifact_id from _all_artifacts
where type like 'treeship/decision/%' and regexp_matches(statement, $word)
union
select coalesce(artifact_ref, copy_id) from _event_copies where regexp_matches(concat(summary, ' ', meta), $word)
"""
_TWINS = """
select content_id from _statement_copies where statement_id in (from _ids)
union
select statement_id from _statement_copies
where content_id in (select content_id from _statement_copies where statement_id in (from _ids))
"""
_JOURNAL_IDS = """
select id from (select unnest([call_id, session_ref]) as id from _all_agent_events) where regexp_matches(id, $word)
except
select agent_session_ref from _all_nodes where trace_id not in (select trace_id from _erased)
except
select request_id from _all_trace_refs where trace_id not in (select trace_id from _erased)
"""
_EMPTIED_FILES = """
select file from trace_refs where trace_id in (select trace_id from _erased)
union
select file from _all_untraced where report_id in (from _ids)
except
select file from _all_trace_refs where trace_id not in (select trace_id from _erased)
"""


def untraced_requests(session: Session, text: str) -> set[str]:
    return _column(session.rows("select report_id from untraced where request_id = $text", {"text": text}))


def paired_statements(session: Session) -> set[str]:
    """The statements, and the events that stand in for one, which record a call of an erased trace."""
    has_records = session.count("statement_copies") or session.count("event_copies")
    return _column(session.rows(_PAIRED)) if has_records and session.rows(_ANY_CALL) else set()


def statements_mentioning(session: Session, text: str) -> set[str]:
    return _column(session.rows(_MENTIONING, {"word": whole_word(text)}))


def statements_left(change: Transaction) -> set[str]:
    """The paired statements that earlier calls left, which nothing else links to their erased traces any more."""
    rows = read_parts(change.root, "forgotten_ids", change.parts("forgotten_ids"))
    return set(rows["id"].to_pylist()) - set(rows.filter(rows["erased"])["id"].to_pylist())


def with_twins(session: Session, statement_ids: set[str]) -> set[str]:
    """A statement can also be stored bare, or in an envelope, under another id."""
    _register_ids(session, statement_ids)
    return statement_ids | _column(session.rows(_TWINS)) if statement_ids else set()


def emptied_files(session: Session, report_ids: set[str]) -> set[str]:
    _register_ids(session, report_ids)
    return {name for name in _column(session.rows(_EMPTIED_FILES)) if not name.startswith(tombstones.HIDDEN)}


def erase(change: Transaction, ids: Collection[str]) -> None:
    wanted = pa.array(sorted(ids), TEXT)
    for table in tombstones.ID_COLUMNS if ids else ():
        _erase_from(change, table, wanted)
    remember(change, ids, erased=True)


def erase_span_labels(change: Transaction, text: str) -> int:
    """Remove each label of a span that mentions the text, such as `user.id`. The call stays in the bill."""
    word, erased = whole_word(text), 0

    def without_them(meta: str) -> str:
        nonlocal erased
        labels = msgspec.json.decode(meta, type=dict[str, msgspec.Raw])
        kept = {name: value for name, value in labels.items() if not re.search(word, bytes(value).decode())}
        erased += len(labels) - len(kept)
        return msgspec.json.encode(kept).decode()

    def mentions(rows: pa.Table) -> pa.Array:
        return pc.match_substring_regex(rows["meta"], word).fill_null(False).combine_chunks()

    def edit(rows: pa.Table) -> pa.Table:
        found, metas = mentions(rows), rows["meta"].combine_chunks()
        edited = pa.array([without_them(meta) for meta in metas.filter(found).to_pylist()], TEXT)
        return rows.set_column(rows.column_names.index("meta"), "meta", pc.replace_with_mask(metas, found, edited))

    tombstones.rewrite(change, "spans", ["meta"], lambda rows: mentions(rows).true_count, edit)
    return erased


def hide_journal_ids(session: Session, change: Transaction, text: str) -> int:
    """Replace with their hashes the call and session ids of journal events that mention the text.

    The events stay, because their tokens are part of the bill. So does an id that links one to a trace that is kept.
    """
    if not session.count("agent_events"):
        return 0
    ids = sorted(_column(session.rows(_JOURNAL_IDS, {"word": whole_word(text)})))
    wanted, hashes = pa.array(ids, TEXT), pa.array([tombstones.hidden_name(each) for each in ids], TEXT)
    columns = ["call_id", "session_ref"]

    def edit(rows: pa.Table) -> pa.Table:
        for name in columns:
            hidden = pc.coalesce(hashes.take(pc.index_in(rows[name], wanted)), rows[name])
            rows = rows.set_column(rows.column_names.index(name), name, hidden)
        return rows

    if ids:
        tombstones.rewrite(change, "agent_events", columns, lambda rows: not edit(rows).equals(rows), edit)
    return len(ids)


def remember(change: Transaction, ids: Collection[str], *, erased: bool) -> None:
    rows = {"id": sorted(ids), "erased": [erased] * len(ids)}
    change.append("forgotten_ids", pa.table(rows, TABLES["forgotten_ids"].schema))


def _erase_from(change: Transaction, table: str, ids: pa.Array) -> None:
    tombstones.rewrite(
        change,
        table,
        tombstones.ID_COLUMNS[table],
        lambda rows: pc.any(tombstones.is_erased(table, rows, ids)).as_py(),
        lambda rows: rows.filter(pc.invert(tombstones.is_erased(table, rows, ids))),
    )


def _register_ids(session: Session, ids: set[str]) -> None:
    session.register("_ids", pa.table({"id": pa.array(sorted(ids), TEXT)}))


def _column(rows: Iterable[tuple[str | None, ...]]) -> set[str]:
    return {row[0] for row in rows if row[0] is not None}
