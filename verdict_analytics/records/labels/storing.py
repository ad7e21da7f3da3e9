"""Adding labels to an archive, and erasing those of forgotten traces."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial

import polars as pl
import pyarrow as pa

from verdict_analytics.errors import counted, warn
from verdict_analytics.records.cases.columns import TRACE_COLUMNS
from verdict_analytics.records.cases.label_joins import KEY_SEPARATOR, Fields, LabelColumn, keys_of_traces
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.labels.reading import LabelKey, NewLabels, read_labels
from verdict_analytics.store.parts import read_parts
from verdict_analytics.store.schemas import TABLES
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.store.transaction import Transaction, transact


def add_labels(source: Source, given: object, key: LabelKey, *, drop_earlier: bool) -> dict[str, int]:
    counts, warnings = transact(source.root, partial(_add, source, given, key, drop_earlier))
    for message in warnings:
        warn(message)
    return counts


def _add(
    source: Source, given: object, key: LabelKey, drop_earlier: bool, change: Transaction
) -> tuple[dict[str, int], list[str]]:
    with CaseSession.of_manifest(replace(source, selection=Selection()), change.manifest) as whole:
        columns, whole_columns = whole.label_columns, whole.case_columns()
        input_types = {name: whole_columns[name].type for name in whole.key_texts}
        stored_types = {column.label: None if drop_earlier else column.type for column in columns}
        new = read_labels(
            given, key, input_types, [*TRACE_COLUMNS, *whole_columns, *whole.case_columns(flat=True)], stored_types
        )
    with CaseSession.of_manifest(source, change.manifest) as session:
        counts, warnings = _partners(session, new)

    kept = [column for column in columns if not (drop_earlier and column.label in new.values)]
    replaced, emptied = _store(change, kept, new)
    if emptied:
        warnings.append(f"Empty cells replaced {counted(emptied, 'stored value')}, which now count as unlabelled.")
    change.commit()
    change.sweep()
    return counts | {"replaced_values": replaced}, warnings


def _store(change: Transaction, columns: list[LabelColumn], new: NewLabels) -> tuple[int, int]:
    """Write the values of `columns` with the new ones over them. Counts the replaced, and those replaced by nothing."""
    ids = {(column.label, column.fields): column.column_id for column in columns}
    earlier = _stored_values(change).filter(pl.col("column_id").is_in(list(ids.values())))
    frames = []
    for label, texts in new.values.items():
        column_id = ids.setdefault((label, new.fields), max(ids.values(), default=0) + 1)
        rows = {"column_id": column_id, "case_key": new.keys, "value": texts, "generation": change.manifest.generation}
        frames.append(pl.DataFrame(rows, earlier.schema).drop_nulls("case_key"))
    later, key = pl.concat(frames), ["column_id", "case_key"]
    values = pl.concat([earlier.join(later, on=key, how="anti"), later.drop_nulls("value")])
    _rewrite(change, "label_values", values.sort(key).to_arrow())

    types = {column.label: column.type for column in columns} | new.types
    described = [asdict(LabelColumn(number, label, fields, types[label])) for (label, fields), number in ids.items()]
    _rewrite(change, "label_columns", pa.Table.from_pylist(described, TABLES["label_columns"].schema))
    replacing = later.join(earlier, on=key, how="semi")
    return len(replacing), replacing["value"].null_count()


def _partners(session: CaseSession, new: NewLabels) -> tuple[dict[str, int], list[str]]:
    """How the rows and the selected traces pair up, and what a user should be told about that."""
    pairs = session.frame(keys_of_traces(new.fields, session.key_texts)).cast(pl.String)
    pairs = pairs.filter(pl.col("case_key").is_in(new.keys.drop_nulls().implode()))
    [(traces,)] = session.rows("select count(*) from traces")
    unmatched = new.keys.drop_nulls().filter(~new.keys.drop_nulls().is_in(pairs["case_key"].implode()))
    shared = pairs["case_key"].filter(pairs["case_key"].is_duplicated())
    labelled, keyless = pairs["trace_id"].n_unique(), new.keys.null_count()
    counts = {
        "rows": len(new.keys),
        "unmatched_rows": len(unmatched) + keyless,
        "rows_with_several_traces": shared.n_unique(),
        "labelled_traces": labelled,
        "unmatched_traces": traces - labelled,
    }
    warnings = []
    if len(unmatched):
        warnings.append(
            f"{len(unmatched):,} of {counted(len(new.keys), 'row')} of labels match no trace, such as "
            f"{_shown(new.fields, unmatched[0])}. They are stored, and will join traces that arrive later. "
            f"{traces - labelled:,} of {counted(traces, 'trace')} match no row."
        )
    if keyless:
        warnings.append(f"Left out: {counted(keyless, 'row')} of labels with an empty key.")
    if len(shared):
        warnings.append(
            f"Several traces share one row of labels: {counted(len(shared), 'trace')} and "
            f"{counted(shared.n_unique(), 'row')}, such as {_shown(new.fields, shared.sort()[0])}. That suits a fact "
            "about a customer, but not one about a single application. If it is the latter, add a field to the key "
            "and store the labels again with replace=True (--replace)."
        )
    return counts, warnings


def erase_labels(change: Transaction, source: Source, trace_ids: Iterable[str], keys: Iterable[str] = ()) -> int:
    """Remove the labels that only these traces use, and those keyed by one of `keys`. Gives their number.

    Call it before the transaction commits, while the traces are still there to show their keys.
    """
    if not change.parts("label_values"):
        return 0
    values = _stored_values(change)
    unwanted = pl.col("case_key").str.split(KEY_SEPARATOR).list.eval(pl.element().is_in(list(keys))).list.any()
    with CaseSession.of_manifest(replace(source, selection=Selection()), change.manifest) as whole:
        whole.register("_erased", pa.table({"trace_id": pa.array(list(trace_ids), pa.string())}))
        for fields, ids in _ids_by_key(whole.label_columns).items():
            pairs = keys_of_traces(fields, whole.key_texts)
            unused = whole.frame(
                f"select case_key from ({pairs}) group by case_key having bool_and(trace_id in (from _erased))"
            )
            unwanted |= pl.col("column_id").is_in(ids) & pl.col("case_key").is_in(
                unused["case_key"].cast(pl.String).implode()
            )
    kept = values.filter(~unwanted)
    if len(kept) < len(values):
        _rewrite(change, "label_values", kept.to_arrow())
    return len(values) - len(kept)


def _ids_by_key(columns: list[LabelColumn]) -> Mapping[Fields, list[int]]:
    return {column.fields: [each.column_id for each in columns if each.fields == column.fields] for column in columns}


def _stored_values(change: Transaction) -> pl.DataFrame:
    return pl.DataFrame(read_parts(change.root, "label_values", change.parts("label_values")))


def _rewrite(change: Transaction, table: str, rows: pa.Table) -> None:
    """The whole table is written again, so that a value which was replaced does not stay on disk."""
    change.remove(change.parts(table))
    change.append(table, rows)


def _shown(fields: Fields, key: str) -> str:
    return ", ".join(f"{field} {part}" for field, part in zip(fields, key.split(KEY_SEPARATOR), strict=False))
