"""One erasure, from a selection or a value to a commit and an account of it."""

from dataclasses import dataclass, replace
from functools import partial

import polars as pl
import pyarrow as pa

from verdict_analytics.analysis.explore.find import count_unsearchable, matched_an_id, search, text_of
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.erasure import records, remains
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.messages import tell
from verdict_analytics.records.case_table.derive import CASES
from verdict_analytics.records.labels.storing import erase_labels
from verdict_analytics.store import tombstones, upkeep
from verdict_analytics.store.backends.address import Bucket
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.store.transaction import Cleanup, Transaction, transact

_MANY_TRACES = 10
_NOT_ERASED = "trace_id not in (select trace_id from _erased)"
_OUT_OF_REACH = "Source files, backups, saved replays and reports are not touched"


@dataclass(frozen=True)
class _Outcome:
    traces: int
    untraced: int
    statements: int
    labels: int
    span_labels: int
    journal_ids: int
    file_names: int
    statements_left: int
    untraced_left: int
    events_left: int
    unsearchable: int
    parts_still_read: int = 0


def forget(source: Source, value: object, *, statements: bool) -> int:
    text = None if value is None else text_of(value)
    if text is None and source.selection == Selection() and not statements:
        raise VerdictAnalyticsError(
            "Say which traces to forget: by id, value, model, time or condition. To remove everything, delete the "
            "archive's folder."
        )
    outcome = transact(source.root, partial(_erase, source, text, statements))
    tell(f"Erased {_erased(outcome)}. {_OUT_OF_REACH}{_also_out_of_reach(source)}.")
    if left := _remaining(source, text, outcome):
        warn("Not erased:\n  " + "\n  ".join(left))
    return outcome.traces


def _erase(source: Source, text: str | None, statements: bool, change: Transaction) -> _Outcome:
    only_statements = text is None and source.selection == Selection()
    with PricedSession.of_manifest(source, change.manifest) as session:
        traces, is_an_id = _chosen_traces(session, text, only_statements)
        session.register("_erased", traces)
        requests = set() if text is None else records.untraced_requests(session, text)
        paired = records.paired_statements(session) if traces.num_rows else set()
        if statements and text is not None:
            paired |= records.statements_mentioning(session, text)
        if only_statements:
            paired = records.statements_left(change)
        statement_ids = records.with_twins(session, paired) if statements else set()
        files = records.emptied_files(session, requests)
        outcome = _Outcome(
            traces=traces.num_rows,
            untraced=len(requests),
            statements=len(paired) if statements else 0,
            labels=erase_labels(change, source, traces["trace_id"].to_pylist(), [] if text is None else [text]),
            span_labels=0 if text is None else records.erase_span_labels(change, text),
            journal_ids=0 if text is None else records.hide_journal_ids(session, change, text),
            file_names=len(files),
            statements_left=0 if statements else len(paired),
            untraced_left=len(remains.related_requests(session, traces.num_rows) - requests),
            events_left=remains.related_events(session, traces.num_rows, text),
            unsearchable=0 if text is None or is_an_id else count_unsearchable(session, _NOT_ERASED),
        )
    upkeep.remove_traces(change, traces, CASES)
    records.erase(change, requests | statement_ids)
    if not statements:
        records.remember(change, paired, erased=False)
    tombstones.hide_files(change, files)
    if change.added or change.removed:
        change.commit(erasing=True)
    return replace(outcome, parts_still_read=upkeep.sweep_patiently(change, Cleanup.ERASE).still_read)


def _chosen_traces(session: Session, text: str | None, only_statements: bool) -> tuple[pa.Table, bool]:
    """The traces in order of time, and whether the text is a trace id or request id, which no redaction hides."""
    if text is None:
        sql = f"select trace_id, started_at from traces where {not only_statements} order by started_at"
        return session.arrow(sql), False
    found = search(session, text)
    _refuse_a_field_name(session, text, found)
    return found.select("trace_id", "started_at").sort("started_at").to_arrow(), matched_an_id(found)


def _refuse_a_field_name(session: Session, text: str, found: pl.DataFrame) -> None:
    """An id may be an object's key, but a key that most of a model's traces have is more likely a field's name."""
    is_key = pl.col("matched_in").list.eval(pl.element().str.ends_with(f".{text}")).list.any()
    totals = dict(session.rows("select model_id, count(*) from traces group by all")) if found.height else {}
    for model_id, count in found.filter(is_key).group_by("model_id").len().rows():
        if count >= _MANY_TRACES and 2 * count > totals[model_id] and not any(map(str.isdigit, text)):
            raise VerdictAnalyticsError(
                f"Nothing was erased: {text!r} is a key in {count:,} of the {totals[model_id]:,} traces of {model_id}, "
                "so it may be the name of a field. If it is an id, forget the trace ids that find gives for it."
            )


def _erased(outcome: _Outcome) -> str:
    others = {
        "untraced request": outcome.untraced,
        "statement": outcome.statements,
        "label value": outcome.labels,
        "span label": outcome.span_labels,
        "journal id": outcome.journal_ids,
        "source file name": outcome.file_names,
    }
    return ", ".join([counted(outcome.traces, "trace"), *(counted(n, noun) for noun, n in others.items() if n)])


def _also_out_of_reach(source: Source) -> str:
    if not isinstance(source.root, Bucket):
        return ""
    return ", nor are old versions that the bucket keeps. Other machines clear their caches when they next open it"


def _remaining(source: Source, text: str | None, outcome: _Outcome) -> list[str]:
    left = []
    if outcome.statements_left:
        left.append(
            f"{counted(outcome.statements_left, 'Treeship statement')} paired with these traces, in `statements`. "
            "forget(statements=True) (--statements), with nothing else, erases the statements of all forgotten traces."
        )
    if outcome.untraced_left:
        left.append(
            f"{counted(outcome.untraced_left, 'untraced request')} whose untraced.request_id is a request id or an "
            "input of these traces. Give that id as value= (--value)."
        )
    if outcome.events_left:
        left.append(
            f"{counted(outcome.events_left, 'journal event')} in `agent_events` whose ids hold a request id of these "
            "traces. Give that id as value= (--value)."
        )
    if text is not None:
        with Session.open(Source(source.root)) as session:
            if places := remains.places_of(session, text):
                left.append(f"The value still appears in {', '.join(places)}.")
    if outcome.unsearchable:
        left.append(
            f"{counted(outcome.unsearchable, 'trace')} whose inputs are redacted or were not recorded could not be "
            "searched. Forget any that belong to this value by trace id or request id."
        )
    if outcome.parts_still_read:
        left.append(
            f"{counted(outcome.parts_still_read, 'old part')}, still on disk because someone is reading them. New "
            "answers leave the traces out. Run `compact` when the readers have finished."
        )
    return left
