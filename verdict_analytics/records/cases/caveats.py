"""Warnings about what the columns of `cases` do not show."""

from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.errors import warn
from verdict_analytics.records.case_table.column_types import MIXED
from verdict_analytics.records.case_table.kinds import Kind
from verdict_analytics.records.case_table.limits import MAX_PATHS
from verdict_analytics.records.cases.columns import CaseColumn, ModelCases
from verdict_analytics.records.cases.session import SharedColumn

_MAY_HOLD_A_MARKER = {Kind.REDACTED, Kind.MAP, Kind.TEXT_LIST, Kind.OTHER_LIST}


def warn_of_unseen_inputs(model: ModelCases) -> None:
    """For an answer that rests on all of a model's inputs."""
    for name, decision_id in model.guessed_variables.items():
        warn(
            f"`{name}` always equals the output of the decision {decision_id}, so it is not listed as an input. "
            "Ingest the model to settle which names are inputs."
        )
    if model.lacks_names:
        warn(f"Left out: input names past the limit of {MAX_PATHS:,} for one model. `nodes.inputs` has them all.")
    _warn_of_summaries(model)
    roots = [root for root in (*model.names, *model.bindings) if any(c.kinds & _MAY_HOLD_A_MARKER for c in root.walk())]
    _warn_of_redaction(model, {root.name: int(model.values(root).holds_redacted().sum()) for root in roots})


def warn_of_named_columns(columns: Mapping[str, SharedColumn]) -> None:
    """For a query or condition that names these columns. Their unknown values look like any other null in SQL."""
    inputs: dict[ModelCases, dict[str, CaseColumn]] = {}
    for name, shared in columns.items():
        warn_of_mixed_types(shared.of_model.values())
        if len(shared.types) > 1 and shared.type == "VARCHAR":
            warn(f"`{name}` has different types in different models, so it is text here. Filter by model_id first.")
        for model, column in shared.of_model.items():
            if column.kind == "input":
                inputs.setdefault(model, {})[name] = column
    for model, named in inputs.items():
        if any(Kind.NOT_RECORDED in each.kinds or len(each.origins) < len(model.groups) for each in named.values()):
            _warn_of_summaries(model)
        hidden = {name: column for name, column in named.items() if Kind.REDACTED in column.kinds}
        _warn_of_redaction(model, {name: int(model.values(c).are(Kind.REDACTED).sum()) for name, c in hidden.items()})


def warn_of_mixed_types(columns: Iterable[CaseColumn]) -> None:
    for column in columns:
        if column.only_members:
            warn_of_mixed_types(column.members.values())
        elif column.type == MIXED:
            warn(f"No one type holds all the values of `{column.name}`, so the column has the JSON text of each.")


def _warn_of_summaries(model: ModelCases) -> None:
    modes = pa.array(["summary", "unknown"] if model.inputs else ["summary"])
    if bare := sum(pc.is_in(piece.trace("mode"), modes).true_count for piece in model.pieces):
        warn(f"{bare:,} of {model.size:,} traces are in summary mode or record no inputs, so their inputs are unknown.")


def _warn_of_redaction(model: ModelCases, counts: Mapping[str, int]) -> None:
    if redacted := [f"`{name}` in {count:,}" for name, count in sorted(counts.items()) if count]:
        warn(f"Redacted values are unknown, and not taken as data: {', '.join(redacted)} of {model.size:,} traces.")
