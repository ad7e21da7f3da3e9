"""The stored tables. A change here is a change of format: see docs/reference/format.md."""

from dataclasses import dataclass

import pyarrow as pa

FORMAT_VERSION = 2

TEXT, INT, BOOL = pa.string(), pa.int64(), pa.bool_()
JSON = TEXT  # free-form values stay text, so that no reader infers a type for them
TIME = pa.timestamp("ns", "UTC")
TEXTS = pa.list_(TEXT)


@dataclass(frozen=True)
class Table:
    schema: pa.Schema
    key: str | None = None  # rows with an equal key are one record, and are stored once
    time: str | None = None  # the column whose range the manifest keeps, so that filters can skip parts
    sorted_by: str | None = None


def _table(
    *, key: str | None = None, time: str | None = None, sorted_by: str | None = None, **columns: pa.DataType
) -> Table:
    return Table(pa.schema(columns.items()), key, time, sorted_by)


# fmt: off
TABLES = {
    "traces": _table(
        key="trace_id", time="started_at",
        trace_id=TEXT, model_id=TEXT, model_hash=TEXT, entry=TEXT, started_at=TIME, duration_ns=INT, mode=TEXT,
        output=JSON, error=TEXT, source=TEXT, utc_offset_s=pa.int32(), extra=JSON,
    ),
    "nodes": _table(
        time="trace_started_at",
        trace_id=TEXT, node_id=pa.int32(), parent_id=pa.int32(), depth=pa.int32(), model_id=TEXT, model_hash=TEXT,
        decision_id=TEXT, decision_name=TEXT, node_kind=TEXT, started_at=TIME, duration_ns=INT, inputs=JSON,
        output=JSON, error=TEXT, is_rerun=BOOL,
        hit_policy=TEXT, rule_count=INT, matched_rules=TEXTS, input_values=JSON, aggregation=TEXT, defaulted=BOOL,
        invoked_bkm=TEXT, cache_hit=BOOL, agent_prompt=TEXT, agent_session_ref=TEXT, agent_attempts=INT,
        agent_tokens_in=INT, agent_tokens_out=INT, agent_tokens_total=INT, agent_model=TEXT, fallback_used=BOOL,
        fallback_from=TEXT, agent_error=TEXT, nexus_session=TEXT, annotations=JSON,
        prompt_digest=TEXT, trace_started_at=TIME, extra=JSON,
    ),
    "table_runs": _table(
        time="period_start",
        period_start=TIME, model_id=TEXT, model_hash=TEXT, decision_id=TEXT, decision_name=TEXT, node_kind=TEXT,
        invoked_bkm=TEXT, hit_policy=TEXT, rule_count=INT, matched_rules=TEXTS, defaulted=BOOL, cache_hit=BOOL,
        runs=INT,
    ),
    # `node_key` and `prompt_key` are 64 bits of the trace's id and of the prompt's digest: see agent_calls.py.
    "agent_calls": _table(
        time="timestamp",
        node_key=pa.uint64(), timestamp=TIME, model=TEXT, tokens_in=INT, tokens_out=INT, attempts=INT, failed=BOOL,
        fallback_used=BOOL, prompt_key=pa.uint64(),
    ),
    "trace_refs": _table(
        time="started_at",
        trace_id=TEXT, file=TEXT, line=INT, request_id=TEXT, container=TEXT, started_at=TIME,
    ),
    # The first 64 bits of each trace id, with its start: finds a duplicate or a trace's part without a scan.
    "trace_keys": _table(time="started_at", sorted_by="id_prefix", id_prefix=pa.uint64(), started_at=TIME),
    "forgotten": _table(time="started_at", sorted_by="id_prefix", id_prefix=pa.uint64(), started_at=TIME),
    # The ids of other erased records, and of the statements that were paired with erased traces and not `erased`.
    "forgotten_ids": _table(id=TEXT, erased=BOOL),
    "untraced": _table(
        key="report_id", time="reported_at",
        report_id=TEXT, reported_at=TIME, model_id=TEXT, request_id=TEXT, container=TEXT, failed=BOOL, file=TEXT,
    ),
    "agent_events": _table(
        key="event_id", time="timestamp",
        event_id=TEXT, timestamp=TIME, kind=TEXT, call_id=TEXT, agent_id=TEXT, decision_name=TEXT, attempt=INT,
        prompt_digest=TEXT, session_ref=TEXT, model=TEXT, tokens_in=INT, tokens_out=INT, failed=BOOL,
    ),
    "statement_copies": _table(
        key="statement_id", time="timestamp",
        statement_id=TEXT, type_=TEXT, timestamp=TIME, actor=TEXT, parent_id=TEXT, model=TEXT, model_version=TEXT,
        provider=TEXT, tokens_in=INT, tokens_out=INT, prompt_digest=TEXT, summary=TEXT, confidence=pa.float64(),
        alternatives=TEXTS, meta=JSON, flags=TEXT, enveloped=BOOL, content_id=TEXT,
    ),
    "artifact_copies": _table(
        key="copy_id", time="timestamp",
        copy_id=TEXT, artifact_id=TEXT, type=TEXT, timestamp=TIME, actor=TEXT, signed_parent_id=TEXT,
        record_parent_id=TEXT, payload_type=TEXT, statement=JSON,
        signatures=pa.list_(pa.struct([("keyid", TEXT), ("sig", TEXT)])), content_id=TEXT,
    ),
    "event_copies": _table(
        key="copy_id", time="timestamp",
        copy_id=TEXT, event_id=TEXT, session_id=TEXT, timestamp=TIME, actor=TEXT, artifact_ref=TEXT, model=TEXT,
        provider=TEXT, tokens_in=INT, tokens_out=INT, summary=TEXT, confidence=pa.float64(), meta=JSON, flags=TEXT,
    ),
    # Every span has its key, "trace id/span id", and its parent's. Only one that may be an LLM call has the rest.
    "spans": _table(
        key="span_key", time="timestamp",
        span_key=TEXT, parent_key=TEXT, timestamp=TIME, provider=TEXT, model=TEXT, tokens_in=INT, tokens_out=INT,
        cache_read_tokens=INT, cache_write_tokens=INT, failed=BOOL, meta=JSON, flags=TEXT, instrumentation=TEXT,
    ),
    "models": _table(
        key="model_hash",
        model_id=TEXT, model_hash=TEXT, name=TEXT, version=TEXT, format=TEXT, file=TEXT, source=pa.binary(),
    ),
    "decisions": _table(
        model_id=TEXT, model_hash=TEXT, decision_id=TEXT, decision_name=TEXT, variable=TEXT, element=TEXT, kind=TEXT,
        hit_policy=TEXT, rule_count=INT, has_default=BOOL, question=TEXT, description=TEXT, requires=TEXTS,
    ),
    "rules": _table(
        model_id=TEXT, model_hash=TEXT, decision_id=TEXT, decision_name=TEXT, table_index=INT, hit_policy=TEXT,
        rule_count=INT, rule_id=TEXT, position=INT, input_labels=TEXTS, input_cells=TEXTS, output_labels=TEXTS,
        output_cells=TEXTS, conditions=TEXT, outputs=TEXT, annotation=TEXT, nested=BOOL, called_from_feel=BOOL,
    ),
    # A label's values are text, which `type` says how to read. A key of several fields has U+001F between them.
    "label_columns": _table(column_id=INT, label=TEXT, fields=TEXTS, type=TEXT),
    "label_values": _table(column_id=INT, case_key=TEXT, value=TEXT, generation=INT),
    "rejects": _table(file=TEXT, line=INT, reason=TEXT, unfinished=BOOL, offset=INT),
    # Hashes of the bytes around each reject, by which it clears once its file has been renamed or deleted.
    "reject_hashes": _table(
        reject=TEXT, start=INT, end=INT, window=TEXT, needs_more=BOOL, line_length=INT, line_hash=TEXT,
    ),
    # What each file looked like when it was read. The row of the latest ingest holds.
    "files": _table(
        file=TEXT, ingest=INT, reader=TEXT, size=INT, mtime_ns=INT, ctime_ns=INT, recognised=BOOL,
        resume_offset=INT, resume_line=INT, segment_ends=pa.list_(INT), segment_checksums=pa.list_(INT),
    ),
    "ingests": _table(
        ingest=INT, finished_at=TIME, paths=TEXTS, version=TEXT, files=INT, unchanged_files=INT, traces=INT,
        statements=INT, models=INT, artifacts=INT, events=INT, untraced=INT, duplicates=INT, rejected=INT,
        skipped=INT,
    ),
}
# fmt: on

# Rows that come and go with a row of another table, whose key they carry. Their parts share its part's name.
# `cases` is not among the tables above, because its columns differ from part to part.
DEPENDENTS = {"traces": ("nodes", "table_runs", "agent_calls", "cases"), "models": ("decisions", "rules")}
