"""The decision that a user named, the results that it has given, and the one among them that the user means."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.feel.convert import from_python, to_wire
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.records.case_table.reader import RecordedDecision
from verdict_analytics.records.cases.columns import ModelCases, outputs_named, require_one_model
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.node_status import Status
from verdict_analytics.replay.compare import same_value
from verdict_analytics.store.source import Selection, Source

_LISTED = 12


def recorded_field(session: CaseSession, decision: str) -> tuple[ModelCases, DecisionField]:
    """As `named_field`, with the model's selected traces. A view that has none is refused."""
    model_id, field = named_field(session, decision)
    for model in session.models:
        if model.model_id == model_id:
            return model, field
    raise VerdictAnalyticsError(f"{no_traces(session.source)} Widen its filters.")


def named_field(session: CaseSession, decision: str) -> tuple[str, DecisionField]:
    """The id of the one model that has this decision, and the decision or the field of it.

    A few traces may all lack a field that others have, so a name that the view does not know is looked up without its
    filters.
    """
    if not isinstance(decision, str):
        raise VerdictAnalyticsError("`decision` is one decision's id or name. Pass it as text.")
    try:
        found = outputs_named(session.models, decision)
    except VerdictAnalyticsError:
        model_ids = frozenset(model.model_id for model in session.models) or session.selection.model_ids
        unfiltered = replace(session.source, selection=Selection(model_ids=model_ids))
        with CaseSession.of_manifest(unfiltered, session.manifest) as whole:
            found = outputs_named(whole.models, decision)
    require_one_model(model.model_id for model in found)
    [(model, [column])] = found.items()
    return model.model_id, DecisionField(column.address[1], column.keys)


def no_traces(source: Source) -> str:
    return f"There are no traces in this view ({source.selection.describe(source.tz)})."


def recorded_results(model: ModelCases, field: DecisionField) -> pl.Series:
    """Each trace's result as JSON text. It is null where the decision gave none, and "null" where it gave null."""
    recorded = RecordedDecision(model.pieces, field.decision_id)
    codes, texts = recorded.output(field.path).coded()
    spelled = pl.Series(texts).fill_null("null").gather(codes)
    return spelled.scatter(np.flatnonzero(recorded.status != Status.RAN), None)


def whole_model(source: Source, model_id: str) -> Source:
    """All the traces of one model, whatever the view's filters."""
    return replace(source, selection=Selection(model_ids=frozenset([model_id])))


def results_ever_given(source: Source, model_id: str, field: DecisionField) -> list[str]:
    """The distinct results in all the archive's traces of the model."""
    with CaseSession.open(whole_model(source, model_id)) as session:
        return [text for model in session.models for text in recorded_results(model, field).drop_nulls().unique()]


def texts_meant(value: object, given: Collection[str]) -> set[str]:
    """Those of the JSON texts that the user's value stands for. It is empty if the value, or one of several, is none.

    A list is one result if the decision gives that list, and otherwise several results. Text that is no result is also
    read as JSON, because a command's arguments are all text.

    Example:
        >>> sorted(texts_meant(["yes", "5"], ['"yes"', '"no"', "5"]))
        ['"yes"', '5']
    """
    spellings = [] if isinstance(value, set | frozenset) else spellings_of(value)
    for spelling in spellings:
        if found := {text for text in given if same_value(json.loads(text), spelling)}:
            return found
    if isinstance(value, list | tuple | set | frozenset):
        several = [texts_meant(each, given) for each in value]
        return set().union(*several) if all(several) else set()
    return set()


def spellings_of(value: object) -> list[object]:
    """The value as a trace would write it, and then what it says as JSON if it is such a text."""
    try:
        spellings = [to_wire(from_python(value, as_written=True))]
    except FeelError as error:
        raise VerdictAnalyticsError(f"{value!r} cannot be a decision's result. {error}") from None
    try:
        return [*spellings, json.loads(value)] if isinstance(value, str) else spellings
    except (ValueError, RecursionError):
        return spellings


def never_given(field: DecisionField, value: object, given: Iterable[str]) -> VerdictAnalyticsError:
    texts = sorted(set(given), key=lambda text: (Decimal(text) if text[0] in "-0123456789" else 0, text))
    listed = ", ".join(text if len(text) <= 80 else f"{text[:80]}…" for text in texts[:_LISTED])
    more = f" and {len(texts) - _LISTED:,} more" if len(texts) > _LISTED else ""
    message = f"{field.name} never gives {value!r}. It gives: {listed or 'no result in any trace'}{more}."
    if keys := next((json.loads(text) for text in texts if text.startswith('{"')), None):
        message += f" To ask about one field, name it, as in {field.name}.{next(iter(keys))}."
    return VerdictAnalyticsError(message)
