"""The archive's cases again, with the candidate's results in place of the recorded ones."""

from collections.abc import Iterator

import polars as pl

from verdict_analytics.analysis.explore.cases import cases_frame
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.errors import counted, warn
from verdict_analytics.records.cases.columns import TRACE_COLUMNS
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.replay.kept.state import State
from verdict_analytics.replay.results.typed import typed_series


def replayed_cases(state: State, *, flat: bool) -> pl.DataFrame:
    with CaseSession.open(state.job.source) as session:
        recorded, labels = cases_frame(session, flat=flat), session.label_names
        columns = session.case_columns(flat=flat).values()
        inputs = [each.name for each in columns if all(own.kind == "input" for own in each.of_model.values())]
    traces = state.scan("traces").select("trace_id", "status", error="error_after").collect()
    frame = recorded.select(TRACE_COLUMNS).drop("error").with_row_index("row")
    frame = frame.join(traces, on="trace_id", maintain_order="left")
    if gone := len(traces) - len(frame):
        warn(f"Left out: {counted(gone, 'replayed trace')} that the archive no longer has.")
    recorded, frame = recorded[frame["row"]], frame.select(*TRACE_COLUMNS, "status")
    results = list(_results(state, frame.select("trace_id"), flat))
    # As in `cases`, a label keeps its name before a result does, and a result before an input.
    taken, named = set(frame.columns), {}
    groups = {"label": [recorded[n] for n in labels], "output": results, "input": [recorded[n] for n in inputs]}
    for kind, group in groups.items():
        named[kind] = [column.alias(_free_name(column.name, kind, taken)) for column in group]
    return frame.hstack([*named["input"], *named["output"], *named["label"]])


def _free_name(name: str, kind: str, taken: set[str]) -> str:
    while name in taken:
        name = f"{kind}.{name}"
    taken.add(name)
    return name


def _results(state: State, trace_ids: pl.DataFrame, flat: bool) -> Iterator[pl.Series]:
    """A column for each of the candidate's decisions that the replayed entries run, upstream first."""
    graph, replayed = state.job.candidate.graph, {row[0] for row in state.tally.rows("decision")}
    for decision in sorted(state.job.candidate.decisions, key=graph.depth):
        if decision.id in replayed or not replayed:
            after = state.scan("decisions", decisions=[decision.id]).select("trace_id", "after").collect()
            texts = trace_ids.join(after, on="trace_id", how="left", maintain_order="left")["after"]
            values = Documents(texts)
            column = typed_series(values).alias(decision.id)
            yield from _flattened(column, values) if flat else [column]


def _flattened(column: pl.Series, values: Documents) -> Iterator[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        for member in column.struct.unnest():
            yield from _flattened(member.alias(f"{column.name}.{member.name}"), values.member(member.name))
    else:
        yield values.only(~values.is_null).texts.alias(column.name) if column.dtype.is_nested() else column
